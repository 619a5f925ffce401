"""Made-up inputs that real models accept. Names tell ids, masks, positions and caches apart."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, dtype_name, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import meaning
from explorer.ops.op import MAX_RANK
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.slots import Slot
from explorer.shapes.infer import infer
from explorer.shapes.required import required_sizes

T = TypeVar("T")


class Recipe(NamedTuple):
    """One way to choose the sizes that a model leaves open."""

    batch: int
    length: int
    distinct: bool = False  # Each named symbol gets a size of its own, so that swapped axes show.
    timid: bool = False  # Floats are positive, and integers 0 or 1.
    samples: int = 0  # The size of a float input's last axis, for models that take sound.
    frames: int = 0  # That of the first, for models that take one long sequence and no batch.


# Nothing says which sizes a model accepts, so callers try these in turn.
RECIPES = (
    Recipe(2, 5, distinct=True),
    Recipe(1, 6),
    Recipe(4, 4, timid=True),
    Recipe(1, 64, timid=True),
    Recipe(1, 224),
    Recipe(1, 1, timid=True),
    Recipe(1, 6, samples=16_000),
    Recipe(1, 6, frames=256),
)

_PAST = 3  # The length of a made-up cache.
_MAX_ELEMENTS = 1 << 27
_CACHE = re.compile(r"^(?!.*(encoder|cross|position|use_)).*(past|cache)", re.IGNORECASE)
_MASK = re.compile(r"^(?!.*(encoder|cross)).*mask", re.IGNORECASE)
_RANKS = 2, 3, 4, 1, 5

_ranked: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()


def first_accepted(recipes: Sequence[Recipe], run: Callable[[Recipe], T]) -> tuple[Recipe, T]:
    """The first recipe on which `run` succeeds, and its result."""
    failures: list[RunError] = []
    for recipe in recipes:
        try:
            return recipe, run(recipe)
        except RunError as error:
            if type(error) is not RunError and not failures:
                raise  # Other sizes would fare no better.
            failures.append(error)
    raise RunError(f"{failures[0]} (the inputs were generated; try real ones)") from failures[0]


def generate_inputs(
    graph: Graph,
    random: np.random.Generator,
    recipe: Recipe,
    slots: Mapping[str, Slot],
    state: Mapping[str, Array],
) -> dict[str, Array]:
    """Inputs by name for the inference that follows `state`."""
    graph = _with_ranks(graph)
    carried = {key for slot in slots.values() for key in slot.reads}
    keys = [key for key in graph.required_inputs if key not in carried]
    sizer = _Sizer(graph, keys, recipe, slots, state)
    # Masks come last, since they are as long as the cache and the new tokens together.
    shapes = {
        key: sizer.shape(key) for key in sorted(keys, key=lambda key: bool(_MASK.match(_name(graph, key))))
    }
    inputs = {}
    for key in keys:
        name, wanted = _name(graph, key), graph.type(key)
        too_large = len(shapes[key]) > MAX_RANK or math.prod(filter(None, shapes[key])) > _MAX_ELEMENTS
        if wanted.dtype is None or wanted.dtype.names or too_large:
            raise CompileError(
                f"{graph.header.title}: no value can be made up for '{name}' ({wanted}); give one"
            )
        data: Any = _values(graph, key, shapes[key], random, recipe, sizer).astype(wanted.dtype)
        for _ in range(wanted.containers.count("sequence")):
            data = [data, data]
        inputs[name] = data
    return inputs


def _with_ranks(graph: Graph) -> Graph:
    """Inputs of unknown rank get the likeliest one under which inference finds fewest conflicts."""
    names = [_name(graph, key) for key in graph.required_inputs if _lacks_rank(graph.type(key))]
    if not names:
        return graph
    if graph not in _ranked:
        tried = (infer(graph, dict.fromkeys(names, [None] * rank)) for rank in _RANKS)
        _ranked[graph] = min(tried, key=lambda each: len(each.problems))
    return _ranked[graph]


def _lacks_rank(type_: Type) -> bool:
    return type_.shape is None and not type_.containers


def _name(graph: Graph, key: ValueId) -> str:
    return graph.values[key].name


class _Sizer:
    """Chooses the shapes of one inference's inputs, so that they agree with each other and the state."""

    def __init__(
        self,
        graph: Graph,
        keys: Collection[ValueId],
        recipe: Recipe,
        slots: Mapping[str, Slot],
        state: Mapping[str, Array],
    ) -> None:
        self._graph, self._recipe = graph, recipe
        self.batch = recipe.batch
        self.length: int | None = None  # That of the first sequence met.
        self.past = _PAST if any(_CACHE.match(_name(graph, key)) for key in keys) else 0
        self._named = 0
        held = [(name, slot.type.shape, state[name].shape) for name, slot in slots.items() if name in state]
        self._sizes: dict[str, int] = {}
        self._required = required_sizes(graph)
        for name, shape, sizes in reversed(held):
            free = [axis for axis, dim in enumerate(shape or ()) if not isinstance(dim, int)]
            if 0 in free:
                self.batch = sizes[0]
            if free and free[-1] > 0 and _CACHE.match(name):
                self.past = sizes[free[-1]]
        for slot in slots.values():
            for dim in (slot.type.shape or ())[1:]:
                if (symbol := dims.symbol_name(dim)) and _CACHE.match(symbol):
                    self._sizes[symbol] = self.past

    def shape(self, key: ValueId) -> tuple[int, ...]:
        value = self._graph.values[key]
        shape, dtype = self._graph.type(key).shape, self._graph.type(key).dtype
        if shape is None:  # The items of a sequence.
            return self.batch, self._recipe.length
        holds_floats = dtype is not None and is_float(dtype)
        sizes = []
        for axis, dim in enumerate(shape):
            unnamed = _was_anonymous(value.declared, shape, axis)
            size = dim if isinstance(dim, int) else self._size(value.name, shape, axis, unnamed)
            if self._recipe.samples and 0 < axis == len(shape) - 1 and holds_floats:
                size = self._recipe.samples
            if self._recipe.frames and axis == 0 and len(shape) <= 2 and holds_floats:
                size = self._recipe.frames
            low, high = dims.bounds(dim)
            sizes.append(max(low, size if high is None else min(size, high)))
        if self.length is None and len(sizes) > 1 and not _CACHE.match(value.name):
            self.length = sizes[1]
        return tuple(sizes)

    def _size(self, name: str, shape: Shape, axis: int, unnamed: bool) -> int:
        dim = shape[axis]
        symbol = dims.symbol_name(dim)
        if required := self._required.get(symbol or f"{name}_{axis}"):
            return required
        if symbol in self._sizes:
            return self._sizes[symbol]
        if _MASK.match(name) and axis == len(shape) - 1 > 0 and self.length is not None:
            return self.past + self.length
        if symbol is None and not dims.is_anonymous(dim):
            for part in sorted(dims.symbols(dim) - self._sizes.keys()):
                self._sizes[part] = self._fresh(name, part, axis, unnamed)
        size = None if dims.is_anonymous(dim) else dims.evaluate(dim, self._sizes)
        if size is None:
            size = self._fresh(name, symbol or "", axis, unnamed)
        return size if symbol is None else self._sizes.setdefault(symbol, size)

    def _fresh(self, name: str, symbol: str, axis: int, unnamed: bool) -> int:
        if "batch" in symbol.lower() or (axis == 0 and (unnamed or not self._sizes)):
            return self.batch
        if _CACHE.match(name) or _CACHE.match(symbol):
            return self.past
        if unnamed or not self._recipe.distinct:
            return self._recipe.length
        self._named += 1
        return self._recipe.length + (self._named - 1) % 8


def _was_anonymous(declared: Type, shape: Shape, axis: int) -> bool:
    """Inference names such dims after their inputs, which does not make them differ."""
    stated = declared.shape if declared.shape is not None and len(declared.shape) == len(shape) else shape
    return dims.is_anonymous(stated[axis])


def _values(
    graph: Graph,
    key: ValueId,
    shape: tuple[int, ...],
    random: np.random.Generator,
    recipe: Recipe,
    sizer: _Sizer,
) -> Array:
    name, dtype = _name(graph, key).lower(), graph.type(key).dtype
    assert dtype is not None
    if dtype_name(dtype) == "string":
        return np.asarray(random.choice(["a", "red fox", "The end.", "42"], shape))
    if "mask" in name or "use_cache" in name:
        mask = np.ones(shape)
        if len(shape) == 2 and shape[0] > 1 and shape[1] > 2:
            mask[-1, 1] = 0  # A mask of ones would hide any fault in how it is applied.
        return mask
    if is_float(dtype) or dtype.kind == "c":
        if re.search("scale|speed|temperature", name):
            return np.asarray(random.uniform(0.8, 1.2, shape))
        return np.asarray(random.uniform(0.1, 0.9, shape) if recipe.timid else random.standard_normal(shape))
    if shape and re.search("position|beam", name):
        return np.broadcast_to(np.arange(shape[-1]) + (0 if "beam" in name else sizer.past), shape)
    if re.search(r"len(gth)?s?(\b|_)", name):
        return np.full(shape, sizer.past if _CACHE.match(name) else sizer.length or recipe.length)
    if dtype.kind != "b" and not recipe.timid and _counts_turns(graph, key):
        return np.full(shape, recipe.length)  # One turn would show nothing of what a loop carries.
    if rows := _table_rows(graph, key):
        return np.asarray(random.integers(0, min(rows, 100), shape))
    if recipe.timid or dtype.kind == "b" or re.search("type|segment", name):
        return np.asarray(random.integers(0, 2, shape))
    return np.asarray(random.integers(1, 16 if re.search("ids|token|pixel|image", name) else 5, shape))


def _counts_turns(graph: Graph, key: ValueId) -> bool:
    readers = map(graph.nodes.__getitem__, graph.users(key))
    return any(meaning(node.kind).family == "loop" and node.inputs[0] == key for node in readers)


def _table_rows(graph: Graph, key: ValueId) -> int | None:
    """The size of the smallest table that the input picks rows from."""
    gathers = [
        node for user in graph.users(key) if meaning((node := graph.nodes[user]).kind).family == "gather"
    ]
    shapes = [
        graph.type(table).shape for node in gathers if (table := node.inputs[0]) is not None and table != key
    ]
    return min((shape[0] for shape in shapes if shape and isinstance(shape[0], int)), default=None)
