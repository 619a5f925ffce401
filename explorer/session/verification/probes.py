"""Choosing the inputs that could tell two graphs apart: several sizes, each with elements of another style.

A probe counts only if the baseline runs on it. Nothing else says which sizes a model accepts.
"""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import IntEnum
from functools import cache, partial
from itertools import chain, combinations, count, islice, zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape
from explorer.ops.meaning import family, meaning
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.generate import PAST, RECIPES, Axis, Recipe, Sizes, first_accepted
from explorer.runtime.inputs import bind_sizes
from explorer.runtime.program import Settings
from explorer.runtime.slots import Slot
from explorer.session.verification.flow import Mark
from explorer.session.verification.tolerance import Strain
from explorer.session.verification.trial import Attempt, Run
from explorer.session.verification.values import PLAIN, InputValues, Style, endless_styles
from explorer.shapes.seeds import seed as seed_types

_STYLES = (
    Style("normal", 300),
    Style("marked"),
    Style("spiky", 1e5),
    Style("normal", 1e-3),
    Style("positive", 8),
    Style("normal", 5),
)
_SHARE = 0.7  # Of the cost of one compilation and one run: what the further probes may add.
_SEARCH_PROBES = 48
_BRIEF_SEARCH_SECONDS, _LONG_SEARCH_SECONDS = 0.01, 6.0
_MOST_SPLITS = 7  # Of one name. Four axes can be parted in so many ways.
_MOST_INFERENCES = 130

Chosen = dict[str, int]
Scope = Literal["nothing", "regions", "whole"]
_UNKNOWN_SIZE = 24


class Clues(NamedTuple):
    """Where a change is likely to show."""

    marks: Sequence[Mark] = ()  # Elements.
    sizes: Sequence[int] = ()  # Each is to be exceeded.


class Search(IntEnum):
    """For inputs that bear out a doubt."""

    BRIEF = 1
    LONG = 2


class Prober:
    """Chooses one baseline's probes."""

    def __init__(
        self,
        graphs: Sequence[Graph],
        seed: int,
        clues: Clues,
        settings: Settings,
        *,
        search: Search | None = None,
        scope: Scope = "whole",
    ) -> None:
        """`scope` is the most that a step needs compared. Regions are given wide values of their own."""
        self.reach = 0  # The largest size that was tried.
        self._graphs, self._clues, self._kind, self._scope = graphs, clues, search, scope
        self._random, self._settings = np.random.default_rng([seed, search or 0]), settings

    def __call__(self, graph: Graph, slots: Mapping[str, Slot], attempt: Attempt) -> list[Run]:
        """The baseline's runs. The first is on ordinary inputs."""
        self._slots, self._attempt = slots, attempt
        # A later step has often inferred this very graph.
        same = (each for each in self._graphs if each.nodes is graph.nodes and each.values is graph.values)
        self._graph = next((each for each in same if each.inference and not graph.inference), graph)
        widest = self._settings.backend(graph).exact_integers
        self._values = InputValues(self._graph, self._clues.marks, self._random, widest)
        self._runs = self._ordinary()
        self._usual = Sizes(self._graph, self._recipe, slots, {})
        self.reach = max(self._usual.groups.values(), default=0)
        if self._usual.shapes and (self._scope != "nothing" or self._kind):
            self._effort = _Effort(self._values.inferred, self._usual.shapes)
            self._turns = len(self._runs[0].turns)
            one_run = self._turns * self._effort.running(self._usual.shapes)
            self._budget = _SHARE * (self._effort.compiling + one_run)
            self._first_way = 0
            if self._kind is None:
                self._survey()
            else:
                self._search()
        return self._runs

    def _ordinary(self) -> list[Run]:
        """By the first recipe that works, and first by one of small values if that gets rid of NaNs."""
        try:
            self._recipe, run = first_accepted(RECIPES, partial(self._run, style=PLAIN))
        except RunError as error:
            if type(error) is not RunError or not self._values.has_integers:
                raise
            self._values.is_tame = True
            self._recipe, run = first_accepted(RECIPES, partial(self._run, style=PLAIN))
        if run.has_nans:
            with suppress(RunError):
                calmer = self._run(self._recipe._replace(small_values=True), PLAIN)
                if run.outputs_are_blank or not calmer.has_nans:
                    run.strain = Strain.SOME
                    return [calmer, run]
        return [run]

    def _survey(self) -> None:
        styles, groups, shapes = iter(_STYLES), self._usual.groups, self._usual.shapes
        if groups:
            # Each size changes its parity and its rank among the others. Then come other remainders.
            # If only the batch is open, a heavy model makes do with the usual one and 1.
            is_batch_alone = all(axis == 0 and len(shapes[key]) > 2 for key, axis in self._usual.members)
            self._resized(self._grown(1, -3, 1), next(styles), must=not is_batch_alone)
            self._split()
            self._ones()
            self._resized(self._grown(0, 7, 27), next(styles))
            for sizes in (self._grown(2, 3, 2), self._grown(0, -1, 6))[: 1 + (len(groups) > 1)]:
                self._resized(sizes, next(styles))
        done = {run.style for run in self._runs}
        # A region's own wide values stand in for floats, but not for indices, counts or sequences.
        types = map(self._graph.type, self._usual.shapes)
        are_floats = all(
            each.dtype is not None and is_float(each.dtype) and not each.containers for each in types
        )
        for style in _STYLES[: None if self._scope == "whole" else 0 if are_floats else 3]:
            if style not in done:
                self._try(self._recipe, style, must=len(self._runs) < 2)

    def _search(self) -> None:
        if self._kind is Search.LONG:
            self._budget = max(4 * self._budget, _LONG_SEARCH_SECONDS)
        else:
            self._budget = max(self._budget, _BRIEF_SEARCH_SECONDS)
        groups, styles = self._usual.groups, endless_styles(self._random, self._clues.marks)
        for style in islice(styles, 2):
            self._try(self._recipe, style, must=True)
        for size in self._clues.sizes[:8]:
            for group in list(groups)[::-1][:4]:
                self._resized({**groups, group: size + 2}, PLAIN)
            if self._slots and size + 3 <= _MOST_INFERENCES:
                self._try(self._recipe, PLAIN, turns=size + 3)
                self.reach = max(self.reach, size + 2)
        for style in islice(styles, 6):
            self._try(self._recipe, style)
        self._split()
        for number, style in enumerate(islice(styles, _SEARCH_PROBES)):
            # In turn: the usual sizes, a larger batch, and longer axes.
            grown = list(groups)[: number % 3] if number % 3 < 2 else list(groups)[len(groups) > 1 :][:3]
            most = 1 << (3 + number // 3 % 6)
            sizes = {
                name: size + int(self._random.integers(most if name in grown else 2 + number))
                for name, size in groups.items()
            }
            if not (grown and self._resized(sizes, style if number % 4 else PLAIN)):
                self._try(self._recipe, style)

    def _grown(self, first: int, step: int, least: int) -> Chosen:
        """The first of several sizes grows by `first`. The others grow by `least` or more, `step` apart."""
        groups = self._usual.groups
        rest = list(groups)[len(groups) > 1 :][:: 1 if step > 0 else -1]
        grown = {name: size + first for name, size in groups.items()}
        for place, name in enumerate(rest):
            grown[name] = groups[name] + least + (place % 4) * abs(step)
        return grown

    def _resized(self, sizes: Chosen, style: Style, must: bool = False) -> bool:
        """Try the sizes, and then the nearest that a stricter model would take."""
        usual, tried = self._usual.groups, []
        ways = _nearest(sizes, usual)
        for way in dict.fromkeys([self._first_way, *range(len(ways))]):
            if ways[way] != usual and ways[way] not in tried:
                tried.append(ways[way])
                found = self._try(self._recipe._replace(chosen=ways[way]), style, must)
                if found is None:
                    return False
                if found:
                    self._first_way = way if must else self._first_way
                    return True
        return False

    def _ones(self) -> None:
        groups = self._usual.groups
        ones = {name: int(name != PAST) for name in groups}
        if not self._try(self._recipe._replace(chosen=ones), PLAIN, must=True):
            for name in [name for name, size in groups.items() if size > 1][:3]:
                self._try(self._recipe._replace(chosen={name: 1}), PLAIN)

    def _split(self) -> None:
        """Give axes that share a name different sizes: for all names at once, or else for each alone."""
        usual, stated = self._usual, _stated(self._graphs)
        partings = []
        for group, size in usual.groups.items():
            units: dict[object, list[Axis]] = {}
            for key, axis in (each for each, name in usual.members.items() if name == group):
                # The layers of a cache go together.
                stem = re.sub(r"\d+", "", usual.graph.values[key].name) if len(usual.shapes) > 8 else key
                units.setdefault(stated.get((key, axis), (stem, axis)), []).append((key, axis))
            partings.append(_unequal_sizes(list(units.values()), size))
        for kind in zip(*partings, strict=True):
            for together in zip_longest(*kind, fillvalue={}):
                apart = dict(chain.from_iterable(each.items() for each in together))
                alone = [each for each in together if each and each != apart]
                must = sum(bool(run.unequal) for run in self._runs) < 2
                if not self._try(self._recipe._replace(apart=apart), PLAIN, must):
                    for each in alone:
                        self._try(self._recipe._replace(apart=each), PLAIN, must)

    def _try(self, recipe: Recipe, style: Style, must: bool = False, turns: int = 0) -> bool | None:
        """Whether the baseline runs on the probe. None if it costs too much."""
        try:
            first = Sizes(self._graph, recipe, self._slots, {})
        except CompileError:
            return None
        cost = (turns or self._turns) * self._effort.running(first.shapes)
        if cost > self._budget and not must:
            return None
        self.reach = max([self.reach, *recipe.chosen.values()])
        for is_tame in (False, True)[: 1 + (self._values.has_integers and not recipe.apart)]:
            try:
                run = self._run(recipe, style, turns or max(1, self._turns - 1), is_tame, first)
            except RunError:
                self._budget -= cost / 8
                continue
            self._budget -= cost
            run.strain = Strain.EXTREME if style.is_extreme else Strain.SOME
            self._runs.append(run)
            return True
        return False

    def _run(
        self, recipe: Recipe, style: Style, turns: int = 0, is_tame: bool = False, first: Sizes | None = None
    ) -> Run:
        def make(state: Mapping[str, Array]) -> dict[str, Any]:
            sizes = first if first and not state else Sizes(self._graph, recipe, self._slots, state)
            return self._values.inputs(sizes, style, is_tame)

        run = self._attempt(make, turns)
        run.style = style
        run.unequal = sorted({self._usual.members[axis] for axis in recipe.apart})
        return run


def _nearest(sizes: Chosen, usual: Chosen) -> list[Chosen]:
    """The sizes; with the first as it was; as multiples; with equal ones kept equal; and only the first."""
    first = dict(islice(usual.items(), 1))
    units = {name: math.gcd(size, 32) if size > 16 else max(size, 1) for name, size in usual.items()}
    rounded, taken = {}, set()
    for name, size in sizes.items():
        multiples = count(-(-size // units[name]) * units[name], units[name])
        rounded[name] = next(each for each in multiples if each not in taken or size == usual[name])
        taken.add(rounded[name])
    ways = [sizes, sizes | first, rounded, rounded | first]
    alike = {name: [other for other in usual if usual[other] == size] for name, size in usual.items()}
    ways += ({name: max(each[other] for other in alike[name]) for name in usual} for each in (sizes, rounded))
    return [*ways, ways[-1] | first, usual | {name: sizes[name] for name in first}]


def _unequal_sizes(units: list[list[Axis]], size: int) -> list[list[dict[Axis, int]]]:
    """Ways to make some of the axes larger, smaller, and 1."""
    sides = (side for many in range(1, len(units) // 2 + 1) for side in combinations(units[::-1], many))
    halves = (side for side in sides if 2 * len(side) < len(units) or units[0] not in side)
    some = [list(chain(*side)) for side in islice(halves, _MOST_SPLITS)]
    rest = [[axis for axis in chain(*units) if axis not in side] for side in some]
    larger = [dict.fromkeys(side, size + 3) for side in some]
    smaller = [dict.fromkeys(side, size + 2) for side in rest]  # By making the others larger.
    return [larger, smaller, [dict.fromkeys(side, 1) for side in some + rest if size != 1]]


def _stated(graphs: Sequence[Graph]) -> dict[Axis, object]:
    """Once the user has stated anything, each axis with its proven size. Only equal ones are binding."""
    stated: dict[Axis, object] = {}
    for graph in graphs:
        if (asked := graph.inference) is not None and (asked.inputs or asked.equal):
            types = seed_types(graph, replace(asked, exact=True), asked.inputs).types
            stated |= {
                (key, axis): dim
                for key, type_ in types.items()
                for axis, dim in enumerate(type_.shape or ())
                if dims.symbols(dim)
            }
    return stated


class _Effort:
    """Rough costs, in seconds, by which to ration runs. None is measured, so a seed gives one verdict."""

    def __init__(self, graph: Graph, shapes: Mapping[ValueId, tuple[int, ...]]) -> None:
        """`graph` is inferred, and `shapes` are those of its inputs in an ordinary run."""
        bound = bind_sizes((graph.type(key).shape, shape) for key, shape in shapes.items())

        @cache
        def size(dim: dims.Dim) -> int:
            symbols = {name: bound.get(name, _UNKNOWN_SIZE) for name in dims.symbols(dim)}
            found = dims.evaluate(dim, symbols)
            return _UNKNOWN_SIZE if found is None else found

        @cache
        def count(shape: Shape | None) -> float:
            return float(math.prod(map(size, shape or ())))

        nodes, written, products = 0, 0.0, 0.0
        for node in graph.nodes:
            key, category = next(iter(node.outputs), None), meaning(node.kind).category
            nodes += 1
            if key is None or category == "constant":
                continue
            shape = graph.type(key).shape
            written += count(shape) if category != "quantize" and family(node) != "cast" else 0  # Of weights.
            if category == "layer":  # Exact for a product of matrices, and near for a convolution.
                operands = sorted(count(graph.type(each).shape) for each in node.inputs if each is not None)
                products += math.sqrt(math.prod(operands[-2:]) * count(shape))
        weights = sum(value.tensor.nbytes for value in graph.values if value.tensor is not None)
        self.compiling = 5e-3 + 1e-4 * nodes + 1e-9 * weights
        self._fixed = 4e-4 + 3e-6 * nodes + 1e-10 * weights
        self._growing = 1e-9 * written + 1e-10 * products
        self._open = [key for key in shapes if not (graph.type(key).shape or Shape()).is_static]
        self._usual = shapes

    def running(self, shapes: Mapping[ValueId, tuple[int, ...]]) -> float:
        growth = (math.prod(shapes[key]) / max(1, math.prod(self._usual[key])) for key in self._open)
        return self._fixed + self._growing * max(growth, default=1)
