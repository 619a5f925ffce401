"""Sizes for a model's symbols that a real input might have, for estimates to start from."""

import re
from bisect import bisect_right
from collections.abc import Iterator

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN
from explorer.ir.types import Type
from explorer.ir.variables import variables
from explorer.ops.meaning import Trait, meaning
from explorer.shapes.required import required_sizes

_LENGTH, _SIDE, _FRAMES, _SAMPLES = 128, 224, 16, 16_000
_LONGEST = 1 << 20
_SOUND = re.compile(r"audio|wav|samples|speech|pcm|signal|input_values", re.IGNORECASE)
_SEQUENCE = re.compile(r"seq|len|time|past|token", re.IGNORECASE)


def usual_sizes(graph: Graph) -> dict[str, int]:
    """For the symbols of an inferred graph's inputs and variables: one short text, image or sound."""
    state = (node for found in variables(graph).values() for node in found.readers)
    given = [*graph.required_inputs, *(value for node in state for value in graph.nodes[node].results)]
    axes = [(value, *axis) for value in given for axis in enumerate(graph.type(value).shape or ())]
    sizes: dict[str, int] = {}
    for value, axis, dim in sorted(axes, key=lambda each: dims.symbol_name(each[2]) is None):
        for part in sorted(dims.symbol_atoms(dim), key=lambda part: part.key):
            usual = _usual(part.text, graph.values[value].name, graph.type(value), axis)
            sizes.setdefault(part.text, int(min(max(usual, part.low), part.high)))
    if not sizes:
        return sizes
    for dim, size in dict.fromkeys(_stretched_to_numbers(graph)):
        (name,) = dims.symbols(dim)
        if sizes.get(name, 1) > 1 and (fitting := _largest_giving(dim, name, size)):
            sizes[name] = fitting
    return sizes | {name: size for name, size in required_sizes(graph).items() if name in sizes}


def _usual(symbol: str, holder: str, known: Type, axis: int) -> int:
    shape, holds_floats = known.shape or (), known.dtype is not None and is_float(known.dtype)
    is_named_sequence = _SEQUENCE.search(symbol.removeprefix(re.sub(r"\W+", "_", holder)))
    is_sound = holds_floats and axis == len(shape) - 1 < 3 and _SOUND.search(f"{holder} {symbol}")
    if "batch" in symbol.lower() or (axis == 0 and not is_named_sequence and not is_sound):
        return 1
    if "channel" in symbol.lower():
        return 3
    if len(shape) > 3 and not is_named_sequence and sum(not isinstance(dim, int) for dim in shape[1:]) > 1:
        return _FRAMES if len(shape) > 4 and axis < len(shape) - 2 else _SIDE
    return _SAMPLES if is_sound and (axis < 2 or 1 in shape[1:2]) else _LENGTH


def _stretched_to_numbers(graph: Graph) -> Iterator[tuple[Dim, int]]:
    """Dims of one symbol that are broadcast with a fixed size, as a length is with a table of positions."""
    for node in graph.order(MAIN):
        if len(node.inputs) == 2 and Trait.ELEMENTWISE in meaning(node.kind).traits:
            a, b = (() if value is None else graph.type(value).shape or () for value in node.inputs)
            for pair in zip(reversed(a), reversed(b), strict=False) if a is not b else ():
                for dim, size in pair, pair[::-1]:
                    if isinstance(size, int) and size > 1 and len(dims.symbols(dim)) == 1:
                        yield dim, size


def _largest_giving(dim: Dim, name: str, size: int) -> int | None:
    found = bisect_right(range(_LONGEST), size, key=lambda tried: dims.evaluate(dim, {name: tried}) or 0) - 1
    return found if found < _LONGEST - 1 and dims.evaluate(dim, {name: found}) == size else None
