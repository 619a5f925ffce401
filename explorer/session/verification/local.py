"""Running both sides of a changed region on the same captured inputs.

Rounding that the rest of a model would amplify has no room to grow here, and a wrong rewrite shows at once.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from explorer.ir.records import ValueId
from explorer.ir.types import Type
from explorer.runtime.program import Settings
from explorer.session.verification.region import Pair, Region, comes_from_source
from explorer.session.verification.sides import Captured, Outcome, Sample, Sides, common_type, completed
from explorer.session.verification.tolerance import Mismatch, Tolerance, is_blank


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
        inner, waiting = dict[Pair, None](), failed.copy()
        while waiting:
            parts = region.unproven(region.parts(waiting.pop()) or ())
            waiting += [part for part in parts if part not in inner]
            inner |= dict.fromkeys(parts)
        measure([pair for pair in inner if pair not in outcomes])
        failed = region.unproven(failed, lambda pair: pair in outcomes and not outcomes[pair].how)
    rounded = {
        pair: common_type(before.type(pair[0]), found.olds)
        for pair, found in outcomes.items()
        if found.how or not found.is_exact
    }
    seen = {old: found.olds for (old, _), found in outcomes.items()}
    seen |= {
        key: [each.values[key] for each in captured] for key in region.inputs if key in captured[0].values
    }
    blank = [key for key, arrays in seen.items() if all(map(is_blank, arrays))]
    if failed:
        first = min(failed, key=lambda pair: captured[outcomes[pair].at].strain)
        mismatch = Mismatch(before.values[first[0]].name, outcomes[first].how or "")
        return Finding(mismatch, outcomes[first], failed, rounded, blank, captured, ())
    # A value that the region kept for itself may have a new meaning under its old id.
    stale = region.touched - {old for (old, new), found in outcomes.items() if old == new and not found.how}
    stale -= {key for key in stale if comes_from_source(region.after, key)}
    kept = [
        Sample({key: array for key, array in values.items() if key not in stale}, strain)
        for values, strain in captured
    ]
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
