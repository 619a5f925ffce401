"""Running both sides of a changed region on the same captured inputs.

Rounding that the rest of a model would amplify has no room to grow here, and a wrong rewrite shows at once.
"""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import meaning
from explorer.runtime.errors import RunError
from explorer.runtime.inputs import Feed
from explorer.runtime.program import Program, Settings
from explorer.runtime.samples import identical
from explorer.session.verification.region import Pair, Region, comes_from_source
from explorer.session.verification.tolerance import Mismatch, Tolerance

Captured = Sequence[Feed]  # Values of a graph, for each inference.


class Finding(NamedTuple):
    mismatch: Mismatch | None
    rounded: Mapping[Pair, Type]  # The pairs that are not identical.
    captured: Captured  # The values that still hold after the change.
    untaken: Mismatch | None = None  # In a branch that the captured values do not lead into.


def check_region(
    region: Region, captured: Captured, tolerances: Sequence[Tolerance], settings: Settings
) -> Finding:
    """Raises RunError if a side cannot be run."""
    sides = _Sides(region, captured, tolerances, settings)
    sides.measure(region.pairs)
    failed = [pair for pair in region.pairs if sides.differences[pair]]
    if failed:
        # An op that is merely rewired may amplify rounding in what it reads. Then compare that instead.
        inner, waiting = dict[Pair, None](), failed.copy()
        while waiting:
            parts = region.unproven(region.parts(waiting.pop()) or ())
            waiting += [part for part in parts if part not in inner]
            inner |= dict.fromkeys(parts)
        sides.measure([pair for pair in inner if pair not in sides.differences])
        failed = region.unproven(failed, sides.agree)
    if failed:
        name = region.before.values[failed[0][0]].name
        return Finding(Mismatch(name, sides.differences[failed[0]] or ""), sides.rounded, ())
    # A value that the region kept for itself may have a new meaning under its old id.
    stale = region.touched - {old for (old, new), how in sides.differences.items() if old == new and not how}
    stale -= {key for key in stale if comes_from_source(region.after, key)}
    kept = [{key: array for key, array in values.items() if key not in stale} for values in sides.captured]
    return Finding(
        None, sides.rounded, kept, _check_other_branches(region, sides.captured, tolerances, settings)
    )


def _check_other_branches(
    region: Region, captured: Captured, tolerances: Sequence[Tolerance], settings: Settings
) -> Mismatch | None:
    """Run each changed If again, with its condition turned round."""
    pairs, conditions = [], set()
    for key in sorted(region.nodes):
        old, new = region.before.nodes.get(key), region.after.nodes.get(key)
        if not (old and new and meaning(old.kind).family == "if" and old.inputs[0] == new.inputs[0]):
            continue
        if (condition := old.inputs[0]) is not None and condition in captured[0]:
            conditions.add(condition)
            pairs += [(each, each) for each in old.outputs if each is not None and each in new.outputs]
    turned = [
        values | {key: np.asarray(values[key] == 0, values[key].dtype) for key in conditions}
        for values in captured
    ]
    sides = _Sides(region, turned, tolerances, settings)
    with suppress(RunError):  # A condition often guards against sizes that the other branch cannot take.
        sides.measure(pairs)
    wrong = (
        Mismatch(region.before.values[old].name, how) for (old, _), how in sides.differences.items() if how
    )
    return next(wrong, None)


class _Sides:
    """Runs the old and the new side of a region, and keeps how each measured pair differs."""

    def __init__(
        self, region: Region, captured: Captured, tolerances: Sequence[Tolerance], settings: Settings
    ) -> None:
        self.captured = captured
        self.differences: dict[Pair, str | None] = {}
        self.rounded: dict[Pair, Type] = {}
        self._region, self._tolerances, self._settings = region, tolerances, settings

    def measure(self, pairs: Sequence[Pair]) -> None:
        if not pairs:
            return
        region = self._region
        olds, news = [old for old, _ in pairs], [new for _, new in pairs]
        borders = region.borders(pairs)
        self._capture(borders[0] | borders[1])
        with (
            self._program(region.before, borders[0], olds) as before,
            self._program(region.after, borders[1], news) as after,
        ):
            runs = [
                (before.run(_only(values, borders[0])), after.run(_only(values, borders[1])))
                for values in (self.captured if any(borders) else self.captured[:1])
            ]
        for old, new in pairs:
            arrays = [(was[old], now[new]) for was, now in runs if not identical(was[old], now[new])]
            found = (each.difference(*both) for both in arrays for each in self._tolerances)
            self.differences[old, new] = next(filter(None, found), None)
            if arrays:
                self.rounded[old, new] = _common_type(region.before.type(old), [was[old] for was, _ in runs])

    def agree(self, pair: Pair) -> bool:
        return pair in self.differences and not self.differences[pair]

    def _capture(self, wanted: set[ValueId]) -> None:
        """Compute, from what was captured, the inputs that were not."""
        graph, known = self._region.before, self.captured[0]
        missing = [
            key for key in wanted - known.keys() if key in graph.values and not graph.values[key].tensor
        ]
        if missing:
            with self._program(graph, known, missing) as program:
                self.captured = [values | program.run(values) for values in self.captured]

    def _program(self, graph: Graph, inputs: Collection[ValueId], outputs: Sequence[ValueId]) -> Program:
        keys = [key for key in inputs if key in graph.values and key in self.captured[0]]
        types = {
            key: _common_type(graph.type(key), [values[key] for values in self.captured]) for key in keys
        }
        return Program(graph, types, outputs, self._settings)


def _only(values: Feed, keys: Collection[ValueId]) -> Feed:
    return {key: values[key] for key in keys if key in values}


def _common_type(stated: Type, seen: list[Any]) -> Type:
    """Sizes are taken from the data: inference is among the things being checked."""
    if not all(isinstance(each, np.ndarray) for each in seen):
        items = [item for each in seen if isinstance(each, list) for item in each]
        return Type(items[0].dtype, None, stated.containers or ("sequence",)) if items else stated
    if len({each.ndim for each in seen}) > 1:
        return Type(seen[0].dtype)
    axes = zip(*(each.shape for each in seen), strict=True)
    sizes = (axis[0] if len(set(axis)) == 1 else dims.UNKNOWN_DIM for axis in axes)
    return Type(seen[0].dtype, Shape(sizes), stated.containers)
