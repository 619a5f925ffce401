"""Turning what a user gives into the arrays that a model takes."""

import os
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, DType, dtype_name, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.runtime.errors import InputError
from explorer.support.arguments import user_path

# Arrays by name, the path of an .npz file, or a bare array for a model with one input.
Inputs: TypeAlias = Mapping[str, Any] | str | os.PathLike[str] | Array
# A list is a sequence of inferences, and None asks for generated inputs.
GivenInputs: TypeAlias = Inputs | Sequence[Inputs] | None
Feed: TypeAlias = dict[ValueId, Array]


def named_inputs(graph: Graph, given: object) -> dict[str, Any]:
    if isinstance(given, str | os.PathLike):
        given = read_arrays(user_path(given))
    required = [graph.values[key].name for key in graph.required_inputs]
    if isinstance(given, np.ndarray) and len(required) == 1:
        return {required[0]: given}
    if not isinstance(given, Mapping):
        raise InputError(
            f"{graph.header.title}: inputs are a dict of arrays by name ({listing(required)}) "
            f"or the path of an .npz file, not a {type(given).__name__}"
        )
    return dict(given)


def input_sequence(graph: Graph, given: GivenInputs) -> list[dict[str, Any]] | None:
    """Inputs by name, for each inference."""
    return None if given is None else list(each_inference(graph, given))


def each_inference(graph: Graph, given: GivenInputs) -> Iterator[dict[str, Any]]:
    """A file is read only when its turn comes."""
    inferences = given if isinstance(given, list | tuple) else [given]
    if not inferences:
        raise InputError("the list of inputs is empty")
    return (named_inputs(graph, each) for each in inferences)


def input_names(graph: Graph) -> dict[str, ValueId]:
    """Every name that an input answers to: its own, its aliases and its node's."""
    nodes = {node.name: key for key in graph.main.inputs if (node := graph.producer(key))}
    return nodes | graph.by_name(graph.main.inputs)


def make_feed(graph: Graph, given: Mapping[str, Any], optional: Collection[ValueId] = ()) -> Feed:
    names, title = input_names(graph), graph.header.title
    required = {key: graph.values[key].name for key in graph.required_inputs if key not in optional}
    feed: Feed = {}
    for name, data in given.items():
        key = names.get(name)
        if key is None:
            close = get_close_matches(str(name), names, 1, cutoff=0.8)
            hint = f"did you mean '{close[0]}'?" if close else f"its inputs: {listing(required.values())}"
            raise InputError(f"{title} has no input named {name!r}; {hint}")
        if key in feed:
            own = graph.values[key].name
            raise InputError(f"{title}: the input '{own}' is given twice, also as '{name}'")
        feed[key] = conform(data, graph.type(key), f"{title}: the input '{name}'")
    if missing := [f"'{name}' ({graph.type(key)})" for key, name in required.items() if key not in feed]:
        raise InputError(f"{title}: no value was given for {listing(missing)}")
    return feed


def conform(data: Any, wanted: Type, what: str) -> Any:
    """`data` as an array of the wanted type, or a list of them for a sequence. It may be `data` itself."""
    if wanted.containers:
        if wanted.containers[0] == "optional":
            return None if data is None else conform(data, wanted.inner, what)
        if wanted.containers[0] == "sequence" and isinstance(data, list | tuple | np.ndarray):
            return [conform(each, wanted.inner, what) for each in data]
        if wanted.containers[0].startswith("map") and isinstance(data, dict):
            return {_plain(key): _plain(each) for key, each in data.items()}
        raise InputError(f"{what} is {wanted}, but was given a {type(data).__name__}")
    try:
        array = np.asarray(data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{what} cannot be read as an array: {error}") from error
    if wanted.dtype is not None:
        array = _converted(array, wanted.dtype, what)
    if not shape_fits(array.shape, wanted.shape):
        raise InputError(f"{what} has shape {wanted.shape!r}, but was given {list(array.shape)}")
    return array


def _plain(item: object) -> object:
    return item.item() if isinstance(item, np.generic) else item


def fits(array: Array, wanted: Type) -> bool:
    return (wanted.dtype is None or array.dtype == wanted.dtype) and shape_fits(array.shape, wanted.shape)


def shape_fits(sizes: tuple[int, ...], shape: Shape | None) -> bool:
    if shape is None:
        return True
    ranges = zip(sizes, map(dims.bounds, shape), strict=False)
    return len(sizes) == len(shape) and all(
        low <= size and (high is None or size <= high) for size, (low, high) in ranges
    )


def bind_sizes(shapes: Iterable[tuple[Shape | None, tuple[int, ...]]]) -> dict[str, int]:
    """The symbols' sizes when these shapes have these sizes. `past + n` gives past, once n is known."""
    pairs = [
        (dim, size)
        for shape, sizes in shapes
        if shape is not None and len(shape) == len(sizes)
        for dim, size in zip(shape, sizes, strict=True)
        if dims.symbols(dim)
    ]
    bound = {name: size for dim, size in reversed(pairs) if (name := dims.symbol_name(dim))}
    free = {name for dim, _ in pairs for name in dims.symbols(dim)} - bound.keys()
    for dim, size in pairs:
        for name in sorted(free & dims.symbols(dim)):
            rest = dims.evaluate(dim, {**bound, name: 0})
            if rest is not None and size >= rest and dims.evaluate(dim, {**bound, name: size - rest}) == size:
                bound.setdefault(name, size - rest)
    return bound


def type_of(value: Any) -> Type:
    """That of an array or, as far as it shows, of a sequence, a map or an empty optional."""
    if isinstance(value, list):
        items = value[:1] if _holds_maps(value) else value
        inner = reduce(Type.join, set(map(type_of, items))) if items else Type()
        return Type(inner.dtype, inner.shape, ("sequence", *inner.containers))
    if isinstance(value, dict):
        key = "string" if any(isinstance(each, str) for each in value) else "i64"
        return Type(elements(value).dtype, Shape(), (f"map<{key}>",))
    return Type(containers=("optional",)) if value is None else Type(value.dtype, Shape(value.shape))


def unsized_type_of(value: Any) -> Type:
    """The value's dtype and rank, which is what a runtime must be told."""
    return type_of(value).with_dims(lambda _: dims.UNKNOWN_DIM)


def elements(value: Any) -> Array:
    """All that a value holds, as one array. Items of one shape are stacked, and others are flattened."""
    if isinstance(value, dict):
        return elements([value]).reshape(-1)
    if _holds_maps(value):
        array = np.array([item for each in value for item in each.values()])
        if len(set(map(len, value))) == 1:
            array = array.reshape(len(value), len(value[0]))
        # onnxruntime gives the f32 of a map as Python's floats.
        return array.astype({"f": np.float32, "U": object}.get(array.dtype.kind, array.dtype))
    if not isinstance(value, list | None):
        return np.asarray(value)
    items = [elements(each) for each in value or ()]
    if len({each.shape for each in items}) > 1:
        return np.concatenate(items, axis=None)
    return np.stack(items) if items else np.zeros(0, np.float32)


def _holds_maps(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def listing(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return (", ".join(names[:most]) or "none") + more


def _converted(array: Array, dtype: DType, what: str) -> Array:
    """Numbers may change width. Floats round to the model's precision; anything else must survive exactly."""
    is_number = array.dtype.kind not in "OSUTMm" and (array.dtype.kind != "c" or dtype.kind == "c")
    if dtype.hasobject:
        if all(isinstance(each, str | bytes) for each in array.flat):
            return array.astype(object)
    elif array.dtype == dtype:
        return array
    elif is_number and not dtype.names:
        with np.errstate(all="ignore"):
            result = array.astype(dtype)
            if dtype.kind == "c" or (is_float(dtype) and is_float(array.dtype)):
                lost = np.isfinite(array) & ~np.isfinite(result)
            else:
                lost = (result.astype(array.dtype) != array) | ((result < 0) != (array < 0))
        if not lost.any():
            return result
        first = array[lost].flat[0]
        raise InputError(f"{what} is {dtype_name(dtype)}, which cannot hold the given value {first}")
    given = f"{array.flat[0]!r:.40}" if array.dtype.hasobject and array.size else dtype_name(array.dtype)
    raise InputError(f"{what} is {dtype_name(dtype)}, but was given {given}")


def read_arrays(path: Path) -> dict[str, Array] | Array:
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not an .npz file of plain arrays, as numpy.savez writes them") from error
