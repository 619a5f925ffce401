"""Made-up inputs that real models accept. Names tell ids, masks, positions and caches apart."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, dtype_name, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import meaning
from explorer.ops.op import MAX_RANK
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.slots import Slot
from explorer.shapes.infer import infer
from explorer.shapes.required import required_sizes

T = TypeVar("T")
Axis = tuple[ValueId, int]  # Of an input.


class Recipe(NamedTuple):
    """One way to choose the sizes that a model leaves open."""

    batch: int
    length: int
    distinct: bool = False  # Each named symbol gets a size of its own, so that swapped axes show.
    small_values: bool = False  # Floats are positive, and integers 0 or 1.
    samples: int = 0  # The size of a float input's last axis, for models that take sound.
    frames: int = 0  # That of the first, for models that take one long sequence and no batch.
    chosen: Mapping[str, int] = EMPTY  # Sizes in place of the above, by the names in `Sizes.groups`.
    apart: Mapping[Axis, int] = EMPTY  # Sizes of single axes, whatever the rest of their group has.


# Nothing says which sizes a model accepts, so callers try these in turn.
RECIPES = (
    Recipe(2, 5, distinct=True),
    Recipe(1, 6),
    Recipe(4, 4, small_values=True),
    Recipe(1, 64, small_values=True),
    Recipe(1, 224),
    Recipe(1, 1, small_values=True),
    Recipe(1, 6, samples=16_000),
    Recipe(1, 6, frames=256),
    Recipe(12, 12),
)

PAST = "#past"  # The group of axes along which the cache grows.
_PAST = 3  # The length of a made-up cache.
_MAX_ELEMENTS = 1 << 27
_CACHE = re.compile(r"^(?!.*(encoder|cross|position|use_)).*(past|cache)", re.IGNORECASE)
_MASK = re.compile(r"^(?!.*(encoder|cross)).*mask", re.IGNORECASE)
_WORDS = "a", "red fox", "The end.", "42"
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
    random: "np.random.Generator",
    recipe: Recipe,
    slots: Mapping[str, Slot],
    state: Mapping[str, Array],
) -> dict[str, Array]:
    """Inputs by name for the inference that follows `state`."""
    sizes = Sizes(graph, recipe, slots, state)
    inputs = {}
    for key in sizes.shapes:
        make = partial(ordinary_values, sizes, key, random)
        inputs[graph.values[key].name] = in_containers(sizes.graph.type(key), make)
    return inputs


def in_containers(wanted: Type, make: Callable[[], Array], items: int = 2) -> Any:
    """What `make` gives, inside the sequences and maps of the type."""
    if not wanted.containers:
        return make()
    kind, inner = wanted.containers[0], wanted.inner
    if kind == "sequence":
        return [in_containers(inner, make, items) for _ in range(items)]
    if kind.startswith("map"):
        return {_WORDS[at] if "string" in kind else at: make().flat[0] for at in range(items)}
    return in_containers(inner, make, items)


def _with_ranks(graph: Graph) -> Graph:
    """Inputs of unknown rank get the likeliest one under which inference finds fewest conflicts."""
    rankless = [key for key in graph.required_inputs if graph.type(key).shape is None]
    names = [graph.values[key].name for key in rankless if not graph.type(key).containers]
    if not names:
        return graph
    if graph not in _ranked:
        tried = (infer(graph, dict.fromkeys(names, [None] * rank)) for rank in _RANKS)
        _ranked[graph] = min(tried, key=lambda each: len(each.problems))
    return _ranked[graph]


class Sizes:
    """The shapes of one inference's inputs, chosen so that they agree with each other and the state."""

    def __init__(
        self, graph: Graph, recipe: Recipe, slots: Mapping[str, Slot], state: Mapping[str, Array]
    ) -> None:
        self.graph = graph = _with_ranks(graph)
        self.recipe = recipe
        carried = {key for slot in slots.values() for key in slot.reads}
        keys = [key for key in graph.required_inputs if key not in carried]
        self.batch = recipe.batch
        self.length: int | None = None  # That of the first sequence met.
        self._has_cache = any(_CACHE.match(graph.values[key].name) for key in keys)
        self.past = recipe.chosen.get(PAST, _PAST) if self._has_cache else 0
        # Axes that are given one size are a group: those of one name, or nameless ones in one place.
        self.groups: dict[str, int] = {}
        self.members: dict[Axis, str] = {}
        self._group_of: dict[str, str] = {}  # By symbol.
        self._named = 0
        held = [(name, slot.type.shape, state[name].shape) for name, slot in slots.items() if name in state]
        self._sizes: dict[str, int] = {}
        is_open = any(not (graph.type(key).shape or Shape()).is_static for key in keys)
        self._required = required_sizes(graph) if is_open else {}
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
        # Masks come last, since they are as long as the cache and the new tokens together.
        masks_last = sorted(keys, key=lambda key: bool(_MASK.match(graph.values[key].name)))
        shapes = {key: self._shape(key) for key in masks_last}
        self.shapes = {key: shapes[key] for key in keys}
        for key, chosen in self.shapes.items():
            wanted = graph.type(key)
            too_large = len(chosen) > MAX_RANK or math.prod(filter(None, chosen)) > _MAX_ELEMENTS
            if wanted.dtype is None or wanted.dtype.names or too_large:
                title, name = graph.header.title, graph.values[key].name
                raise CompileError(f"{title}: no value can be made up for '{name}' ({wanted}); give one")

    def _shape(self, key: ValueId) -> tuple[int, ...]:
        value = self.graph.values[key]
        shape, dtype = self.graph.type(key).shape, self.graph.type(key).dtype
        if shape is None:  # The items of a sequence.
            return self.batch, self.recipe.length
        holds_floats = dtype is not None and is_float(dtype)
        sizes = []
        for axis, dim in enumerate(shape):
            unnamed = _was_anonymous(value.declared, shape, axis)
            if isinstance(dim, int):
                size = dim
            elif self.recipe.samples and 0 < axis == len(shape) - 1 and holds_floats:
                size = self._chosen("#samples", self.recipe.samples)
            elif self.recipe.frames and axis == 0 and len(shape) <= 2 and holds_floats:
                size = self._chosen("#frames", self.recipe.frames)
            else:
                size = self.recipe.apart.get((key, axis), self._size(key, shape, axis, unnamed))
            low, high = dims.bounds(dim)
            sizes.append(max(low, size if high is None else min(size, high)))
        if self.length is None and len(sizes) > 1 and not _CACHE.match(value.name):
            self.length = sizes[1]
        return tuple(sizes)

    def _size(self, key: ValueId, shape: Shape, axis: int, unnamed: bool) -> int:
        name, dim = self.graph.values[key].name, shape[axis]
        symbol = dims.symbol_name(dim)
        if required := self._required.get(symbol or f"{name}_{axis}"):
            return required
        if symbol in self._sizes:
            if symbol in self._group_of:
                self.members[key, axis] = self._group_of[symbol]
            return self._sizes[symbol]
        if _MASK.match(name) and axis == len(shape) - 1 > 0 and self.length is not None:
            return self.past + self.length
        if symbol is None and not dims.is_anonymous(dim):
            for part in sorted(dims.symbols(dim) - self._sizes.keys()):
                self._sizes[part] = self.groups[self._group(name, part, axis, unnamed)]
        size = None if dims.is_anonymous(dim) else dims.evaluate(dim, self._sizes)
        if size is None:
            group = self.members[key, axis] = self._group(name, symbol or "", axis, unnamed)
            size = self.groups[group]
        return size if symbol is None else self._sizes.setdefault(symbol, size)

    def _group(self, name: str, symbol: str, axis: int, unnamed: bool) -> str:
        group = symbol if symbol and not unnamed else f"#{axis}"
        if "batch" in symbol.lower() or (axis == 0 and (unnamed or not self._sizes)):
            size = self.batch
        elif _CACHE.match(name) or _CACHE.match(symbol):
            group, size = PAST if self._has_cache else group, self.past
        elif unnamed or not self.recipe.distinct:
            size = self.recipe.length
        else:
            size = self.recipe.length + self._named % 8
            self._named += 1
        self._chosen(group, size)
        if symbol:
            self._group_of[symbol] = group
        return group

    def _chosen(self, group: str, usual: int) -> int:
        return self.groups.setdefault(group, self.recipe.chosen.get(group, usual))


def _was_anonymous(declared: Type, shape: Shape, axis: int) -> bool:
    """Inference names such dims after their inputs, which does not make them differ."""
    stated = declared.shape if declared.shape is not None and len(declared.shape) == len(shape) else shape
    return dims.is_anonymous(stated[axis])


def is_mask(name: str) -> bool:
    return "mask" in name.lower() or "use_cache" in name.lower()


def is_length(name: str) -> bool:
    return bool(re.search(r"len(gth)?s?(\b|_)", name.lower()))


def ordinary_values(sizes: Sizes, key: ValueId, random: "np.random.Generator") -> Array:
    return np.asarray(_values(sizes, key, random)).astype(sizes.graph.type(key).dtype)


def _values(sizes: Sizes, key: ValueId, random: "np.random.Generator") -> Any:
    graph, recipe, shape = sizes.graph, sizes.recipe, sizes.shapes[key]
    name, dtype = graph.values[key].name.lower(), graph.type(key).dtype
    assert dtype is not None
    if dtype_name(dtype) == "string":
        return random.choice(_WORDS, shape)
    if is_mask(name):
        mask = np.ones(shape)
        if len(shape) == 2 and shape[0] > 1 and shape[1] > 2:
            mask[-1, 1] = 0  # A mask of ones would hide any fault in how it is applied.
        return mask
    if is_float(dtype) or dtype.kind == "c":
        if re.search("scale|speed|temperature", name):
            return random.uniform(0.8, 1.2, shape)
        return random.uniform(0.1, 0.9, shape) if recipe.small_values else random.standard_normal(shape)
    if shape and re.search("position|beam", name):
        return np.broadcast_to(np.arange(shape[-1]) + (0 if "beam" in name else sizes.past), shape)
    if is_length(name):
        return np.full(shape, sizes.past if _CACHE.match(name) else sizes.length or recipe.length)
    if dtype.kind != "b" and not recipe.small_values and _counts_turns(graph, key):
        return np.full(shape, recipe.length)  # One turn would show nothing of what a loop carries.
    if rows := _table_rows(graph, key):
        return random.integers(0, min(rows, 100), shape)
    if recipe.small_values or dtype.kind == "b" or re.search("type|segment", name):
        return random.integers(0, 2, shape)
    return random.integers(1, 16 if re.search("ids|token|pixel|image", name) else 5, shape)


def _counts_turns(graph: Graph, key: ValueId) -> bool:
    return any(meaning(node.kind).family == "loop" and node.inputs[0] == key for node in graph.readers(key))


def _table_rows(graph: Graph, key: ValueId) -> int | None:
    """The size of the smallest table that the input picks rows from."""
    tables = [node.inputs[0] for node in graph.readers(key) if meaning(node.kind).family == "gather"]
    shapes = [graph.type(table).shape for table in tables if table is not None and table != key]
    return min((shape[0] for shape in shapes if shape and isinstance(shape[0], int)), default=None)
