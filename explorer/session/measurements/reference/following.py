"""Running the eager model in step with the graph.

At each module's border, a tensor is compared with the graph's and then replaced by it. So both sides of every
module get the same inputs, and what differs at its end is its own doing.
"""

from collections.abc import Callable, Collection, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node, ValueId
from explorer.ops.frames import own_frames
from explorer.ops.places import provenance_of
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.eager import Call, Eager, Handed, OnOperation, Side
from explorer.runtime.errors import RunError
from explorer.session.measurements.reference.borders import Borders
from explorer.session.measurements.reference.matcher import NOISE, Match, Matcher, Sighting
from explorer.support.cancelling import check_cancelled
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_ROUNDS = 10
_TRIED = 4  # Doubted pairs in a round. Each takes a run.
_WORSE = 1.5  # Noise moves an error by less.
_HUGE = 1e6  # Stands for an infinite error in a sum.


class Followed(NamedTuple):
    matches: list[Match]
    misfits: list[Match]  # Tensors for which the graph has only values of other shapes.


@dataclass
class Follower:
    """One inference, of which the graph's `values` are known."""

    eager: Eager
    borders: Borders
    inputs: Mapping[str, Array]
    values: Mapping[ValueId, Array]
    # The most that a match may differ: by sighting, by value, or by a pair of a first sighting and a value.
    _limits: dict[object, float] = field(default_factory=dict)

    _trusted: set[tuple[Sighting, ValueId]] = field(default_factory=set)  # However much they differ.

    def follow(self) -> Followed:
        """An optimiser can leave a module's name on a node that does more, so each difference is tested."""
        run = self._match(self._trusted)
        for _ in range(_ROUNDS):
            if not (self._settle_doubts(run) or self._refute(run.matches)):
                break
            run = self._match(self._trusted)
        else:  # It differs all over. The closest pairs are the best that can be said.
            run = self._match(None)
        ends = self.next_matches(run.doubts, [*run.matches, *run.doubts], same_value=False)
        last = sorted((each for each, after in ends.items() if not after), key=lambda each: -each.local.error)
        matched = {each.value for each in run.matches if not each.is_exact}
        kept = {each.value: each for each in last if each.value not in matched and self._ends_it(each, run)}
        # What the model returns and the graph has is right, whatever else the model makes of it.
        found = (
            each for each in (*run.matches, *kept.values()) if each.is_exact or each.value not in run.returned
        )
        return Followed([*found], run.misfits)

    def _ends_it(self, doubt: Match, run: Matcher) -> bool:
        """Whether a pair that nothing follows is a difference, and not just a tensor on the way."""
        return not any(each.value == doubt.value and each.time >= doubt.time for each in run.matches)

    def _match(self, trusted: Container[tuple[Sighting, ValueId]] | None) -> Matcher:
        run = Matcher(self.borders, self.values, self._limits, trusted)
        with suppress(RunError):  # It may choke on the graph's numbers. What was matched so far stands.
            self.eager.run(self.inputs, run.visit)
        return run

    def _settle_doubts(self, run: Matcher) -> bool:
        """Trust the early doubt that most helps the rest to agree, or give them up. False without any."""
        usual = max(ROUNDING, 3 * median([each.local.error for each in run.matches] or [0]))
        doubts = [each for each in run.doubts if self._ends_it(each, run)]
        following = self.next_matches(doubts, [*run.matches, *doubts], same_value=False)
        live = [each for each in doubts if any(later.local.error > usual for later in following[each])][
            :_TRIED
        ]
        before = _closest(run)

        def gain(doubt: Match) -> float:
            after = _closest(self._match({*self._trusted, (doubt.sighting, doubt.value)}))
            return sum(before.get(key, 1.0) - after.get(key, 1.0) for key in before.keys() | after.keys())

        gains = {each: gain(each) for each in live}
        if gains and gains[best := max(gains, key=gains.__getitem__)] > usual:
            self._trusted.add((best.sighting, best.value))
        else:
            self._limits |= {(each.first_seen, each.value): NOISE for each in live}
        return bool(live)

    def _refute(self, matches: Sequence[Match]) -> bool:
        """Rule out the pairs that are of different tensors. False if there are none."""
        if harmless := self._harmless(matches):
            self._limits |= dict.fromkeys((each.value for each in harmless), ROUNDING)
            return True
        wrong = self._misleading(matches)
        keys = (key for each in wrong for key in (each.sighting, (each.first_seen, each.value)))
        self._limits |= dict.fromkeys(keys, ROUNDING)
        return bool(wrong)

    def replay(
        self,
        matches: Sequence[Match],
        left: Container[Match] = (),
        into: Callable[[Match], Distance] = lambda _: Distance(),
        on_operation: OnOperation | None = None,
        keep_state: bool = False,
    ) -> dict[Match, Distance]:
        """Measure the matches again, and replace the tensors of all but those that are `left`."""
        by_sighting, found = {each.sighting: each for each in matches}, {}

        def visit(call: Call, side: Side, tensors: Sequence[Handed]) -> None:
            check_cancelled()
            for port, tensor in enumerate(tensors):
                match = by_sighting.get(Sighting(call.path, call.number, side, port))
                if match is not None and tensor.array.shape == match.shape:
                    array = self.values[match.value].reshape(match.shape)
                    found[match] = into(match).add(tensor.array, array)
                    if match not in left and found[match].error:
                        tensor.replace(array)

        self.eager.run(self.inputs, visit, on_operation, keep_state)
        return found

    def line_of(self, node: Node) -> SourceFrame | None:
        """The user's line that the export names."""
        return next(reversed(own_frames(provenance_of(self.borders.graph, node).source)), None)

    def next_matches(
        self, starts: Collection[Match], matches: Sequence[Match], same_value: bool = True
    ) -> dict[Match, list[Match]]:
        """For each start, the nearest matches downstream, and perhaps the later ones of its own value."""
        graph, by_value = self.borders.graph, grouped((each.value, each) for each in matches)

        def made_of(value: ValueId) -> list[ValueId]:
            return [key for reader in graph.readers(value) for key in graph.lifted(reader).results]

        def after(start: Match) -> list[Match]:
            reached = reachable(made_of(start.value), lambda key: () if key in by_value else made_of(key))
            found = (each for key in (start.value, *reached) for each in by_value.get(key, ()))
            return [
                each for each in found if each.value != start.value or (same_value and each.time > start.time)
            ]

        return {start: after(start) for start in starts}

    def _harmless(self, matches: Sequence[Match]) -> list[Match]:
        """The differences after which the two models agree again, unaided and as closely."""
        suspects = {each for each in matches if not each.is_exact}
        try:
            again = self.replay(matches, suspects) if suspects else {}
        except RunError:
            return []
        graph = self.borders.graph
        agreed = {each.value for each, found in again.items() if found.error <= ROUNDING}
        ends = [
            each
            for each in again
            if each not in suspects or again[each].error <= ROUNDING or graph.is_output(each.value)
        ]

        def agrees(match: Match) -> bool:
            return again[match].error <= min(ROUNDING, _WORSE * match.local.error + ROUNDING / 100)

        # What is matched by a tensor that no longer differs is right, whichever other tensor claimed it.
        found = [each for each in suspects if each.value in agreed and not each.is_second]
        following = self.next_matches(suspects, ends)
        return found + [each for each, after in following.items() if after and all(map(agrees, after))]

    def _misleading(self, matches: Sequence[Match]) -> list[Match]:
        """Given a tensor that is truly its own, the eager model goes on more like the graph, not less."""
        suspects = [each for each in matches if not each.is_exact]
        following, depths = self.next_matches(suspects, matches), dict.fromkeys(suspects, 0)
        for match in suspects:
            depths |= {each: depths[match] + 1 for each in following[match] if each in depths}
        wrong = []
        for parity in 0, 1:  # Neighbours are tested apart.
            tested = {each for each in suspects if depths[each] % 2 == parity and following[each]}
            try:
                again = self.replay(matches, tested) if tested else {}
            except RunError:
                continue
            for match in tested:
                after = [each for each in following[match] if each in again]
                given = sum(min(each.local.error, _HUGE) for each in after)
                withheld = sum(min(again[each].error, _HUGE) for each in after)
                is_idle = given == withheld < _HUGE and not self.borders.graph.is_output(match.value)
                if after and (given > _WORSE * withheld + ROUNDING or is_idle):
                    wrong.append(match)
        return wrong


def _closest(run: Matcher) -> dict[ValueId, float]:
    """For each value, how near any eager tensor came to it."""
    pairs = sorted((*run.matches, *run.doubts), key=lambda each: -each.local.error)
    return {each.value: min(each.local.error, 1.0) for each in pairs}
