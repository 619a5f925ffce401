"""The old and the new way to compute some tensors, each compiled alone, to be run on the same values."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.runtime.errors import RunError
from explorer.runtime.inputs import Feed, unsized_type_of
from explorer.runtime.program import Program, Settings
from explorer.session.verification.noise import Noise
from explorer.session.verification.region import Pair
from explorer.session.verification.tolerance import NOISE_MARGIN, Strain, Tolerance, distance, is_blank, same
from explorer.session.verification.trial import Run
from explorer.support.closing import Closing


class Sample(NamedTuple):
    """Values of a graph in one inference."""

    values: Feed
    strain: Strain


Captured = Sequence[Sample]
Cuts = tuple[Collection[ValueId], Collection[ValueId]]  # Where each side starts.


def samples_of(runs: Sequence[Run]) -> list[Sample]:
    return [Sample(values, run.strain) for run in runs for values in run.values]


def completed(graph: Graph, captured: Captured, wanted: Collection[ValueId], settings: Settings) -> Captured:
    """With the wanted values that were not captured, computed from those that were."""
    known = captured[0].values
    missing = [
        key for key in wanted if key not in known and key in graph.values and not graph.values[key].tensor
    ]
    if not missing:
        return captured
    with _program(graph, known, missing, captured, settings) as program:
        return [Sample(values | program.run(values), strain) for values, strain in captured]


class Outcome(NamedTuple):
    """Of one pair, over all samples."""

    how: str | None  # The first difference.
    at: int  # The sample that shows it.
    is_exact: bool  # Whether each sample gives either the same bits or a difference, and none a rounding.
    olds: list[Any]


class Sides(Closing):
    def __init__(
        self,
        graphs: tuple[Graph, Graph],
        pairs: Sequence[Pair],
        cuts: Cuts,
        captured: Captured,
        settings: Settings,
        watched: Collection[ValueId] = (),
    ) -> None:
        """They take values of the types that `captured` has. `watched` are further values of the old side."""
        self.blank = set(watched)  # Those that have been empty or NaN in every run so far.
        self._pairs, self._cuts = pairs, cuts
        self._before = _program(
            graphs[0], cuts[0], [*(old for old, _ in pairs), *watched], captured, settings
        )
        self._after = _program(graphs[1], cuts[1], [new for _, new in pairs], captured, settings)

    def close(self) -> None:
        self._before.close()
        self._after.close()

    def compare(self, samples: Captured, tolerances: Sequence[Tolerance]) -> dict[Pair, Outcome]:
        """Raises RunError if a side fails."""
        samples = samples if any(self._cuts) else samples[:1]
        return self._judge(
            [(each, self._old(each.values), self._new(each.values)) for each in samples], tolerances
        )

    def compare_made_up(self, samples: Captured, tolerance: Tolerance) -> dict[Pair, str]:
        """The pairs that differ, on those of the samples that the old side takes."""
        runs = []
        for sample in samples:
            try:
                old = self._old(sample.values)
            except RunError:
                continue
            self.blank = {key for key in self.blank if is_blank(old[key])}
            try:
                runs.append((sample, old, self._new(sample.values)))
            except RunError as error:
                return dict.fromkeys(self._pairs, f"cannot be computed ({error})")
        return {pair: found.how for pair, found in self._judge(runs, [tolerance]).items() if found.how}

    def _judge(
        self, runs: Sequence[tuple[Sample, Feed, Feed]], tolerances: Sequence[Tolerance]
    ) -> dict[Pair, Outcome]:
        shaken: dict[tuple[int, int], Feed] = {}

        def is_rounding(at: int, old: ValueId, new: ValueId) -> bool:
            sample, was, now = runs[at]
            for sign in (1, -1) if sample.strain else ():
                with suppress(RunError):
                    if (at, sign) not in shaken:
                        shaken[at, sign] = self._old(
                            Noise(sign).added_to(_only(sample.values, self._cuts[0]))
                        )
                    if NOISE_MARGIN * distance(was[old], shaken[at, sign][old]) >= distance(
                        was[old], now[new]
                    ):
                        return True
            return False

        outcomes = {}
        for old, new in self._pairs:
            found = {
                at: next(
                    filter(
                        None,
                        (each.under(sample.strain).difference(was[old], now[new]) for each in tolerances),
                    ),
                    None,
                )
                for at, (sample, was, now) in enumerate(runs)
                if not same(was[old], now[new])
            }
            # A change that never rounds cannot plead rounding, which a tie at a threshold would pass for.
            is_exact = all(found.values())
            wrong = (at for at, how in found.items() if how and (is_exact or not is_rounding(at, old, new)))
            at = next(wrong, -1)
            outcomes[old, new] = Outcome(found.get(at), at, is_exact, [was[old] for _, was, _ in runs])
        return outcomes

    def _old(self, values: Feed) -> Feed:
        return self._before.run(_only(values, self._cuts[0]))

    def _new(self, values: Feed) -> Feed:
        return self._after.run(_only(values, self._cuts[1]))


def _program(
    graph: Graph,
    inputs: Collection[ValueId],
    outputs: Sequence[ValueId],
    captured: Captured,
    settings: Settings,
) -> Program:
    keys = [key for key in inputs if key in graph.values and key in captured[0].values]
    types = {key: common_type(graph.type(key), [each.values[key] for each in captured]) for key in keys}
    return Program(graph, types, outputs, settings)


def _only(values: Feed, keys: Collection[ValueId]) -> Feed:
    return {key: values[key] for key in keys if key in values}


def common_type(stated: Type, seen: list[Any]) -> Type:
    """Sizes are taken from the data: inference is among the things being checked."""
    if not all(isinstance(each, np.ndarray) for each in seen):
        shown = next((found for found in map(unsized_type_of, seen) if found.dtype is not None), stated)
        return Type(shown.dtype, None, stated.containers or shown.containers)
    shapes = {each.shape for each in seen}
    if len(set(map(len, shapes))) > 1:
        return Type(seen[0].dtype)
    sizes = (axis[0] if len(set(axis)) == 1 else dims.UNKNOWN_DIM for axis in zip(*shapes, strict=True))
    return Type(seen[0].dtype, Shape(sizes), stated.containers)
