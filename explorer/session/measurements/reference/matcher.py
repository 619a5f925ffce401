"""One run of the eager model, in which the tensors at modules' borders are paired with the graph's."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from explorer.ir.dtypes import Array, is_float
from explorer.ir.records import ValueId
from explorer.runtime.distance import ROUNDING, Distance
from explorer.runtime.eager import Call, Handed, Side
from explorer.session.measurements.reference.borders import Borders
from explorer.support.cancelling import check_cancelled

NOISE = 0.25  # More than quantisation does to one layer. A pair that differs by more is doubted.
_RESHAPED = 0.1  # Below this error, a tensor of another shape is the same one, reshaped.
_BLIND_CANDIDATES = 24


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


@dataclass
class _Seen:
    first: Sighting
    maker: Call
    match: Match | None = None
    near: Sequence[ValueId] = ()  # What it was last compared with.


class Matcher:
    def __init__(
        self,
        borders: Borders,
        values: Mapping[ValueId, Array],
        limits: Mapping[object, float],
        trusted: Container[tuple[Sighting, ValueId]] | None,
    ) -> None:
        """Of the pairs that differ by more than noise, it takes those that are `trusted`; with None, all."""
        self.matches: list[Match] = []
        self.doubts: list[Match] = []  # The eager model goes on with its own numbers there.
        self.returned: set[ValueId] = set()  # The values that equal one of the model's results.
        self._trusted = trusted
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
        if call.caller is None and side == "output":
            results = filter(None, (self._seen[tensor].match for tensor in tensors))
            self.returned = {each.value for each in results if each.is_exact and not each.is_second}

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
        if (
            match.local.error > NOISE
            and self._trusted is not None
            and (match.sighting, match.value) not in self._trusted
        ):
            self.doubts.append(match)
            return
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
