"""Running both sides of a changed region on the same captured inputs.

Rounding that the rest of a model would amplify has no room to grow here, and a wrong rewrite shows at once.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from explorer.ir import dims
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.runtime.errors import RunError
from explorer.runtime.inputs import Feed, unsized_type_of
from explorer.runtime.program import Program, Settings
from explorer.session.verification.change import Pair, Region
from explorer.session.verification.flow import comes_from_source
from explorer.session.verification.noise import Noise
from explorer.session.verification.tolerance import (
    NOISE_MARGIN,
    Mismatch,
    Strain,
    Tolerance,
    distance,
    is_blank,
    same,
)
from explorer.session.verification.trial import Run
from explorer.support.closing import Closing
from explorer.support.walking import reachable


class Sample(NamedTuple):
    """Values of a graph in one inference."""

    values: Feed
    strain: Strain

    def only(self, keys: Iterable[ValueId]) -> "Sample":
        return Sample(_only(self.values, keys), self.strain)


Captured = Sequence[Sample]
Cuts = tuple[Collection[ValueId], Collection[ValueId]]  # Where each side starts.


def samples_of(runs: Sequence[Run]) -> list[Sample]:
    return [Sample(values, run.strain) for run in runs for values in run.values]


def completed(graph: Graph, captured: Captured, wanted: Collection[ValueId], settings: Settings) -> Captured:
    """With the wanted values that were not captured, computed from those that were."""
    known = captured[0].values
    absent = (key for key in wanted if key not in known and key in graph.values)
    missing = [key for key in absent if not graph.values[key].tensor]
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
        olds, news = [old for old, _ in pairs], [new for _, new in pairs]
        self._before = _program(graphs[0], cuts[0], [*olds, *watched], captured, settings)
        self._after = _program(graphs[1], cuts[1], news, captured, settings)

    def close(self) -> None:
        self._before.close()
        self._after.close()

    def compare(self, samples: Captured, tolerances: Sequence[Tolerance]) -> dict[Pair, Outcome]:
        """Raises RunError if a side fails."""
        samples = samples if any(self._cuts) else samples[:1]
        runs = [(each, self._old(each.values), self._new(each.values)) for each in samples]
        return self._judge(runs, tolerances)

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
        @cache
        def with_noise(at: int, sign: int) -> Feed:
            return self._old(Noise(sign).added_to(_only(runs[at][0].values, self._cuts[0])))

        def is_rounding(at: int, old: ValueId, new: ValueId) -> bool:
            sample, was, now = runs[at]
            for sign in (1, -1) if sample.strain else ():
                with suppress(RunError):
                    effect = distance(was[old], with_noise(at, sign)[old])
                    if NOISE_MARGIN * effect >= distance(was[old], now[new]):
                        return True
            return False

        outcomes = {}
        for old, new in self._pairs:
            found = {}  # By sample, where the bits differ: how it is wrong, if it is.
            for at, (sample, was, now) in enumerate(runs):
                if not same(was[old], now[new]):
                    hows = (each.under(sample.strain).difference(was[old], now[new]) for each in tolerances)
                    found[at] = next(filter(None, hows), None)
            # If no sample differs by mere rounding, the noise test is skipped: a tie would pass it.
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
    types = {key: _common_type(graph.type(key), [each.values[key] for each in captured]) for key in keys}
    return Program(graph, types, outputs, settings)


def _only(values: Feed, keys: Iterable[ValueId]) -> Feed:
    return {key: values[key] for key in keys if key in values}


def _common_type(stated: Type, seen: list[Any]) -> Type:
    """Sizes are taken from the data: inference is among the things being checked."""
    if not all(isinstance(each, np.ndarray) for each in seen):
        shown = next((found for found in map(unsized_type_of, seen) if found.dtype is not None), stated)
        return Type(shown.dtype, None, stated.containers or shown.containers)
    shapes = {each.shape for each in seen}
    if len(set(map(len, shapes))) > 1:
        return Type(seen[0].dtype)
    sizes = (axis[0] if len(set(axis)) == 1 else dims.UNKNOWN_DIM for axis in zip(*shapes, strict=True))
    return Type(seen[0].dtype, Shape(sizes), stated.containers)


class Finding(NamedTuple):
    mismatch: Mismatch | None
    outcome: Outcome | None  # Of the pair that has the mismatch.
    wrong: Sequence[Pair]
    rounded: Mapping[Pair, Type]  # The pairs that are not identical.
    blank: Sequence[ValueId]  # What the region reads or makes that was empty or NaN in every sample.
    captured: Captured  # The values of the graph before.
    kept: Captured  # Those that still hold after the change.


def check_region(
    region: Region,
    captured: Captured,
    tolerances: Sequence[Tolerance],
    settings: Settings,
    examine: Callable[[Sides, Sequence[Pair], Captured], None] | None = None,
    is_hasty: bool = False,
) -> Finding:
    """Raises RunError if a side cannot be run. `examine` gets the pairs that agree, while compiled.

    A hasty check ends with the ordinary samples if they agree.
    """
    before, outcomes = region.before, dict[Pair, Outcome]()

    def measure(pairs: Sequence[Pair]) -> None:
        nonlocal captured
        if pairs:
            cuts = region.borders(pairs)
            captured = completed(before, captured, cuts[0] | cuts[1], settings)
            with Sides((before, region.after), pairs, cuts, captured, settings) as sides:
                found = _compare_on_few_samples(sides, captured, tolerances) if is_hasty else None
                outcomes.update(found or sides.compare(captured, tolerances))
                if examine is not None:
                    examine(sides, [pair for pair in pairs if not outcomes[pair].how], captured)

    measure(region.pairs)
    failed = [pair for pair in region.pairs if outcomes[pair].how]
    if failed:
        # An op that is merely rewired may amplify rounding in what it reads. Then compare that instead.
        inner = reachable(failed, lambda pair: region.unproven(region.parts(pair) or ()))
        measure([pair for pair in inner if pair not in outcomes])
        failed = region.unproven(failed, lambda pair: pair in outcomes and not outcomes[pair].how)
    rounded = {
        pair: _common_type(before.type(pair[0]), found.olds)
        for pair, found in outcomes.items()
        if found.how or not found.is_exact
    }
    seen = {old: found.olds for (old, _), found in outcomes.items()}
    read = (key for key in region.inputs if key in captured[0].values)
    seen |= {key: [each.values[key] for each in captured] for key in read}
    blank = [key for key, arrays in seen.items() if all(map(is_blank, arrays))]
    if failed:
        first = min(failed, key=lambda pair: captured[outcomes[pair].at].strain)
        mismatch = Mismatch(before.values[first[0]].name, outcomes[first].how or "")
        return Finding(mismatch, outcomes[first], failed, rounded, blank, captured, ())
    # A value that the region kept for itself may have a new meaning under its old id.
    stale = region.touched - {old for (old, new), found in outcomes.items() if old == new and not found.how}
    stale -= {key for key in stale if comes_from_source(region.after, key)}
    kept = [each.only(key for key in each.values if key not in stale) for each in captured]
    return Finding(None, None, (), rounded, blank, captured, kept)


def _compare_on_few_samples(
    sides: Sides, captured: Captured, tolerances: Sequence[Tolerance]
) -> dict[Pair, Outcome] | None:
    """On the ordinary samples, and as many more as it takes to fill each pair. None if any differs."""
    ordinary = sum(not each.strain for each in captured)
    found: dict[Pair, Outcome] = {}
    for samples in captured[:ordinary], *([each] for each in captured[ordinary:]):
        for pair, outcome in sides.compare(samples, tolerances).items():
            if outcome.how:
                return None
            known = found.get(pair, Outcome(None, -1, True, []))
            found[pair] = Outcome(None, -1, known.is_exact and outcome.is_exact, known.olds + outcome.olds)
        if not any(all(map(is_blank, each.olds)) for each in found.values()):
            break
    return found
