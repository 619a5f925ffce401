"""An inference's inputs once more, with the masks and positions moved on to fit what the state holds now."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.runtime.errors import InputError
from explorer.runtime.history import Record

_MASK = re.compile(r"^(?!.*(encoder|cross)).*(mask|att\w*_bias)", re.IGNORECASE)
_POSITION = re.compile(r"position|(\b|_)pos(\b|_)", re.IGNORECASE)
_LENGTH = re.compile(r"(past|cache|total|kv).*len|seqlens_k", re.IGNORECASE)
_BEAM = re.compile("beam_i", re.IGNORECASE)


class _Cache(NamedTuple):
    """The lengths of a variable that grows with the tokens."""

    read: int  # By the inference that is repeated.
    written: int
    now: int


def continued(
    graph: Graph,
    inputs: Mapping[str, Any],
    history: Sequence[Record],
    last: Record,
    state: Mapping[str, Array],
) -> dict[str, Array]:
    """Those of `inputs`, which `last` was given, that must change for its tokens to follow `state`."""
    arrays = {name: each for name, each in inputs.items() if isinstance(each, np.ndarray)}
    whole = {name: each for name, each in arrays.items() if each.dtype.kind in "iu"}
    positions = {name: each for name, each in whole.items() if _POSITION.search(name) and each.size}
    counts = positions | {name: each for name, each in whole.items() if _LENGTH.search(name)}
    beams = {name: each for name, each in whole.items() if _BEAM.search(name) and each.ndim == 1}
    masks = {name: each for name, each in arrays.items() if each.ndim and each.size and _is_mask(graph, name)}
    if not (last.variables and (counts or beams or masks)):
        return {}
    cache = _find_cache(history, last, state)
    data = [each for name, each in arrays.items() if name not in counts | masks and each.ndim > 1]
    tokens = _count_tokens(list(positions.values()), cache, data)
    if cache is not None and (cache.written == cache.read + tokens or not positions):
        seen = cache.read
    else:
        seen = min((int(each.min()) for each in positions.values()), default=0)
    if not any(name in state for name in last.variables):
        advance = (cache.now if cache else 0) - seen
    else:
        advance = tokens + (cache.now - cache.written if cache else 0)

    # A beam's order, once applied, is part of the state.
    changed = {name: np.arange(len(each), dtype=each.dtype) for name, each in beams.items()}
    for name, mask in masks.items():
        # A mask that has just filled up no longer shows the value that hides a token.
        before = history[max(last.index - 1, 0)].inputs.get(name)
        hidden = (
            mask.min() if before is None or before.array is None else before.array.min(initial=mask.min())
        )
        if (moved := _moved_mask(graph, name, mask, hidden, cache, tokens, seen, advance)) is not None:
            changed[name] = moved
    for name, old in counts.items():
        changed[name] = (old.astype(np.int64) + advance).astype(old.dtype)
        for key in masks.keys() & changed.keys() if name in positions else ():
            if _counts_attended(old, masks[key]) and not _counts_up(old, seen, masks[key]):
                changed[name] = _attended_before(changed[key], old.shape[1]).astype(old.dtype)
    return changed


def next_token(graph: Graph, prompt: Mapping[str, Any]) -> dict[str, Array] | None:
    """A language model's inputs for one more token, the prompt's last again. None for other models."""
    arrays = {name: each for name, each in prompt.items() if isinstance(each, np.ndarray)}
    masks = [name for name, each in arrays.items() if each.ndim == 2 and _is_mask(graph, name)]
    positions = [name for name, each in arrays.items() if _POSITION.search(name) and each.dtype.kind in "iu"]
    lengths = {arrays[name].shape[-1] for name in (*masks, *positions) if arrays[name].ndim}
    found = dict(arrays)
    for name, array in arrays.items():
        shape = graph.type(graph.find_value(name).id).shape
        is_free = array.ndim > 1 and not (shape and isinstance(shape[1], int))
        if name in masks and is_free:
            found[name] = np.concatenate([array, np.ones_like(array[:, :1])], 1)
        elif name in positions and array.size:
            found[name] = array[..., -1:] + 1
        elif is_free and (array.shape[1] in lengths or (not lengths and array.dtype.kind in "iu")):
            found[name] = array[:, -1:]
    return found if any(found[name] is not each for name, each in arrays.items()) else None


def _is_mask(graph: Graph, name: str) -> bool:
    """By its own name, or by that of its length."""
    shape = graph.type(graph.find_value(name).id).shape
    symbols = dims.symbols(shape[-1]) if shape else ()
    return bool(_MASK.match(name)) or any(re.match("past|total", each) for each in symbols)


def _find_cache(history: Sequence[Record], last: Record, state: Mapping[str, Array]) -> _Cache | None:
    """It grew in the last inference or, if it is a window that has filled, in one that found it empty.

    Beams may grow the batch, and an encoder's keys come all at once, so later axes and small steps go first.
    """
    some = next(iter(last.variables))
    starts = [each for each in history if some in each.variables and each.variables[some].was_unset]
    for record in last, *starts[-1:]:
        grown = [
            (axis == 0, new - old, name, axis)
            for name, exchange in record.variables.items()
            if name in last.variables and len(exchange.read.shape) == len(exchange.written.shape)
            for axis, (old, new) in enumerate(zip(exchange.read.shape, exchange.written.shape, strict=True))
            if new > old
        ]
        if grown:
            *_, name, axis = min(grown)
            exchange, start = last.variables[name], starts[-1].variables.get(name) if starts else None
            initial = start.read.shape[axis] if start is not None and start.was_unset else 0
            now = state[name].shape[axis] if name in state else initial
            return _Cache(exchange.read.shape[axis], exchange.written.shape[axis], now)
    return None


def _count_tokens(positions: list[Array], cache: _Cache | None, data: list[Array]) -> int:
    listed = max((each.shape[-1] for each in positions if each.ndim), default=1)
    if listed > 1:
        return listed
    if cache is not None and cache.written > cache.read:
        return cache.written - cache.read
    return data[0].shape[1] if data else 1


def _moved_mask(
    graph: Graph,
    name: str,
    mask: Array,
    hidden: Any,
    cache: _Cache | None,
    tokens: int,
    seen: int,
    advance: int,
) -> Array | None:
    """Its columns are the earlier tokens, the new ones, and perhaps room to spare. None if it has no past."""
    shape, width = graph.type(graph.find_value(name).id).shape, mask.shape[-1]
    is_fixed = shape is not None and isinstance(shape[-1], int)
    is_slotted = width > tokens and width >= seen + tokens + (not is_fixed) and hidden < mask.max()
    if not is_fixed and cache is not None and width == cache.read + tokens:
        past, wanted, dropped = cache.read, cache.now, max(width - cache.written, 0)  # A window may slide.
    elif is_slotted and (mask[..., seen + tokens :] == hidden).all():
        past, wanted, dropped = seen, seen + advance, 0
        if wanted + tokens > width:
            raise InputError(
                f"{graph.header.title}: the state is full, since '{name}' has room for {width:,} tokens; "
                "rewind or reset it"
            )
    elif width == seen + tokens and (seen or cache) and not is_fixed:
        past, wanted, dropped = seen, seen + advance, 0
    else:
        return None
    # Where there is a row for each new token, the last has seen all that the next will.
    end = past + tokens
    earlier = (mask[..., -1:, dropped:end] if mask.ndim > 2 else mask[..., dropped:end])[..., :wanted]
    columns = wanted + tokens if end == width and not is_fixed else width
    moved = np.full((*mask.shape[:-1], columns), hidden, mask.dtype)
    moved[..., :wanted] = mask.max()
    moved[..., : earlier.shape[-1]] = earlier
    moved[..., wanted : wanted + tokens] = mask[..., past:end]
    return moved


def _attended_before(mask: Array, tokens: int) -> Array:
    """The positions of padded rows, which count only what the mask lets through."""
    return np.asarray(np.maximum(np.cumsum(mask != 0, axis=1) - 1, 0)[:, -tokens:])


def _counts_attended(positions: Array, mask: Array) -> bool:
    if not (positions.ndim == mask.ndim == 2 and positions.shape == mask[:, -positions.shape[1] :].shape):
        return False
    attended = mask[:, -positions.shape[1] :] != 0
    return bool(attended.any() and (positions == _attended_before(mask, positions.shape[1]))[attended].all())


def _counts_up(positions: Array, seen: int, mask: Array) -> bool:
    """Whether they go on through padding too."""
    return bool((mask == 0).any() and (positions == seen + np.arange(positions.shape[1])).all())
