"""Running the eager model in step with the graph.

At each module's border, a tensor is compared with the graph's and then replaced by it. So both sides of every
module get the same inputs, and what differs at its end is its own doing.
"""

import math
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from explorer.ir.dtypes import Array, is_float
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node, ValueId
from explorer.ops.frames import own_frames
from explorer.ops.places import provenance_of
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.eager import Call, Eager, Handed, OnOperation, Side
from explorer.runtime.errors import RunError
from explorer.session.measurements.reference.borders import Borders
from explorer.support.cancelling import check_cancelled
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_ROUNDS = 8
_NOISE = 0.25  # More than quantisation does to one layer.
_WORSE = 1.5  # Noise moves an error by less.
_RESHAPED = 0.1  # Below this error, a tensor of another shape is the same one, reshaped.
_BLIND_CANDIDATES = 24
_HUGE = 1e6  # Stands for an infinite error in a sum.


class Sighting(NamedTuple):
    path: str
    call: int
    side: Side
    port: int


@dataclass(eq=False)
class Match:
    sighting: Sighting
    first_seen: Sighting  # Of the eager tensor.
    maker: Call  # Whose own code made it.
    value: ValueId
    local: Distance
    shape: tuple[int, ...]  # The eager tensor's.
    time: int  # How many matches were made before it.
    is_second: bool = False  # Whether another tensor was matched to the value before.
    fused: Sequence[str] = ()  # The modules without nodes whose results its maker was given.

    @property
    def is_exact(self) -> bool:
        return self.local.is_comparable and self.local.error <= ROUNDING


class Followed(NamedTuple):
    matches: list[Match]
    misfits: list[Match]  # Tensors for which the graph has only values of other shapes.


@dataclass
class _Seen:
    first: Sighting
    maker: Call
    match: Match | None = None
    near: Sequence[ValueId] = ()  # What it was last compared with.


@dataclass
class Follower:
    """One inference, of which the graph's `values` are known."""

    eager: Eager
    borders: Borders
    inputs: Mapping[str, Array]
    values: Mapping[ValueId, Array]
    # The most that a match may differ: by sighting, by value, or by a pair of a first sighting and a value.
    _limits: dict[object, float] = field(default_factory=dict)

    def follow(self) -> Followed:
        """An optimiser can leave a module's name on a node that does more, so each difference is tested."""
        for rounds_left in reversed(range(_ROUNDS)):
            matcher = _Matcher(self.borders, self.values, self._limits)
            try:
                self.eager.run(self.inputs, matcher.visit)
            except RunError:  # It chokes on the graph's numbers. What was matched so far stands.
                break
            if not rounds_left or all(each.is_exact for each in matcher.matches):
                break
            matches = matcher.matches
            # Large differences first, since in a quantised model nothing agrees to rounding.
            if harmless := self._harmless(matches, _NOISE) or self._harmless(matches, ROUNDING):
                self._limits |= harmless
            elif wrong := self._misleading(matches):
                keys = (key for each in wrong for key in (each.sighting, (each.first_seen, each.value)))
                self._limits |= dict.fromkeys(keys, ROUNDING)
            else:
                break
        return Followed(matcher.matches, matcher.misfits)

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
                    if match not in left and match.local.error:
                        tensor.replace(array)

        self.eager.run(self.inputs, visit, on_operation, keep_state)
        return found

    def line_of(self, node: Node) -> SourceFrame | None:
        """The user's line that the export names."""
        return next(reversed(own_frames(provenance_of(self.borders.graph, node).source)), None)

    def next_matches(self, starts: Collection[Match], matches: Sequence[Match]) -> dict[Match, list[Match]]:
        """For each start, the nearest matches downstream."""
        graph, by_value = self.borders.graph, grouped((each.value, each) for each in matches)

        def made_of(value: ValueId) -> list[ValueId]:
            return [key for reader in graph.readers(value) for key in graph.lifted(reader).results]

        def after(start: Match) -> list[Match]:
            reached = reachable(made_of(start.value), lambda key: () if key in by_value else made_of(key))
            found = (each for key in (start.value, *reached) for each in by_value.get(key, ()))
            return [each for each in found if each.value != start.value or each.time > start.time]

        return {start: after(start) for start in starts}

    def _harmless(self, matches: Sequence[Match], limit: float) -> dict[object, float]:
        """The differences over the limit after which the two models agree again, unaided and as closely."""
        suspects = {each for each in matches if each.local.error > limit}
        try:
            again = self.replay(matches, suspects) if suspects else {}
        except RunError:
            return {}
        graph = self.borders.graph
        agreed = {each.value for each, found in again.items() if found.error <= limit}
        ends = [
            each
            for each in again
            if each not in suspects or again[each].error <= limit or graph.is_output(each.value)
        ]

        def agrees(match: Match) -> bool:
            return again[match].error <= min(limit, _WORSE * match.local.error + ROUNDING / 100)

        # What is matched by a tensor that no longer differs is right, whichever other tensor claimed it.
        found = [each for each in suspects if each.value in agreed and not each.is_second]
        following = self.next_matches(suspects, ends)
        found += [each for each, after in following.items() if after and all(map(agrees, after))]
        return {each.value: limit for each in found}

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


class _Matcher:
    def __init__(
        self, borders: Borders, values: Mapping[ValueId, Array], limits: Mapping[object, float]
    ) -> None:
        self.matches: list[Match] = []
        self._borders, self._values, self._limits = borders, values, limits
        self._seen: dict[Handed, _Seen] = {}
        self._taken: dict[ValueId, Match] = {}
        self._misfits: list[tuple[_Seen, Match]] = []
        self._near: dict[tuple[str, int], list[ValueId]] = {}  # What each call's inputs were compared with.
        self._fused: dict[tuple[str, int], list[str]] = {}

    @property
    def misfits(self) -> list[Match]:
        return [each for seen, each in self._misfits if seen.match is None and each.value not in self._taken]

    def visit(self, call: Call, side: Side, tensors: Sequence[Handed]) -> None:
        check_cancelled()
        borders, maker = self._borders, call if side == "output" else call.caller or call
        own = [key for key in borders.values(call.path, side) if key in self._values]
        # A module that has no nodes was fused into the one before it, or left out.
        is_gone = call.path not in borders.with_nodes and not borders.is_blind
        if is_gone and side == "output":
            near = borders.with_unnamed(self._near.pop((call.path, call.number), []))
            own = [key for key in near if key in self._values]
        pending = []
        for port, tensor in enumerate(tensors):
            sighting = Sighting(call.path, call.number, side, port)
            seen = self._seen.setdefault(tensor, _Seen(sighting, maker))
            if side == "input" and not seen.match and seen.maker.path not in borders.with_nodes:
                self._fused.setdefault((call.path, call.number), []).append(seen.maker.path)
            if is_gone and side == "input":
                self._near.setdefault((call.path, call.number), []).extend(seen.near)
            if own and tensor.array.size and not (seen.match and (is_gone or seen.match.value in own)):
                seen.near = own
                pending.append((sighting, tensor, self._options(sighting, tensor, seen, maker, own, is_gone)))
        # The closest first, so that a wrong tensor does not take the value of a right one.
        for sighting, tensor, options in sorted(pending, key=lambda each: _least_error(each[2])):
            seen = self._seen[tensor]
            if best := min(options, key=self._unlikeliness, default=None):
                self._take(best, tensor, seen)
            elif seen.match is None and not is_gone:
                self._note_misfit(sighting, tensor.array, seen, own)

    def _options(
        self, sighting: Sighting, tensor: Handed, seen: _Seen, maker: Call, own: list[ValueId], is_gone: bool
    ) -> list[Match]:
        array, graph = tensor.array, self._borders.graph
        maker = maker if seen.match else seen.maker  # If it was right so far, the graph did more to it here.

        def option(key: ValueId) -> Match:
            distance = Distance().add(array, self._values[key].reshape(array.shape))
            return Match(sighting, seen.first, maker, key, distance, array.shape, 0, key in self._taken)

        def is_plausible(match: Match) -> bool:
            keys = sighting, match.value, (seen.first, match.value)
            if match.local.error > min(self._limits.get(each, math.inf) for each in keys):
                return False
            if self._values[match.value].shape != array.shape:
                return match.local.error < _RESHAPED
            taker = self._taken.get(match.value)
            return taker is None or (seen.match is None and (is_gone or not taker.is_exact))

        alike = [
            key
            for key in own
            if _is_alike(self._values[key], array)
            and (self._values[key].shape == array.shape or not graph.is_output(key))
        ]
        share = self._share(sighting, alike)
        options = [option(key) for key in share]
        if not any(each.is_exact for each in options):
            others = (option(key) for key in alike if key not in share)
            options += [each for each in others if each.is_exact or each.is_second]
        return [each for each in options if each.is_exact or is_plausible(each)]

    def _share(self, sighting: Sighting, values: list[ValueId]) -> list[ValueId]:
        """Those that are likely to be of this call, and not of an earlier or a later one."""
        borders, free = self._borders, [key for key in values if key not in self._taken]
        if borders.is_blind and sighting.path:
            reached = borders.order.get(self.matches[-1].value, 0) if self.matches else 0
            return [key for key in free if borders.order[key] > reached][:_BLIND_CANDIDATES]
        calls_left = max(borders.calls[sighting.path] - sighting.call, 1)
        return free[: math.ceil(len(free) / calls_left)]

    def _unlikeliness(self, match: Match) -> tuple[bool, bool, float]:
        error = 0.0 if match.is_exact and match.local.error < ROUNDING / 100 else match.local.error
        return not match.is_exact, match.value in self._taken, error

    def _take(self, match: Match, tensor: Handed, seen: _Seen) -> None:
        if match.value in self._taken and not match.is_second and not match.is_exact:
            return  # Another tensor of this border was closer.
        match.time, match.is_second = len(self.matches), match.value in self._taken
        match.fused = self._fused.get((match.maker.path, match.maker.number), ())
        self._taken.setdefault(match.value, match)
        self.matches.append(match)
        seen.match, seen.near = match, [match.value]
        if match.local.error:
            tensor.replace(self._values[match.value].reshape(match.shape))

    def _note_misfit(self, sighting: Sighting, array: Array, seen: _Seen, own: list[ValueId]) -> None:
        if self._borders.is_blind and sighting.path:
            return
        free = [key for key in own if key not in self._taken and _is_of_kind(self._values[key], array)]
        if any(self._values[key].shape == array.shape for key in free):
            return
        of_rank = [key for key in free if self._values[key].ndim == array.ndim]
        if found := of_rank or (free if sighting.side == "output" else []):
            distance = Distance(count=1, is_comparable=False, is_broken=True)
            self._misfits.append(
                (
                    seen,
                    Match(
                        sighting, seen.first, seen.maker, found[0], distance, array.shape, len(self.matches)
                    ),
                )
            )


def _least_error(options: Sequence[Match]) -> float:
    return min((each.local.error for each in options), default=math.inf)


def _is_of_kind(value: Array, array: Array) -> bool:
    return value.dtype.kind not in "OUSc" and is_float(value.dtype) == is_float(array.dtype)


def _is_alike(value: Array, array: Array) -> bool:
    return value.size == array.size and _is_of_kind(value, array) and array.dtype.kind != "c"
