"""Correcting pairs near an edit, which may have been made before the evidence against them was in."""

from collections.abc import Collection

from explorer.ir.records import NodeId
from explorer.session.matching.pairing import Pairing
from explorer.session.matching.structure import pair_by_structure

_REACHES = 1, 4, 16  # How far downstream of a misfit the pairs are undone, in one try after another.


def repair(pairing: Pairing, settled: Collection[NodeId]) -> None:
    """Pair the vertices around each misfit again, and keep what fits better. `settled` ones stay.

    Near an edit, a pair may have been made before the evidence against it was in.
    """
    misfits = _miswired(pairing)
    for reach in _REACHES:
        loose = _downstream(pairing, [key for key in misfits if key not in settled], reach, settled)
        if len(loose) in (0, len(pairing.old_of) - len(settled)):
            return  # Undoing every pair would only repeat the first try.
        earlier, cost = (pairing.old_of.copy(), pairing.new_of.copy()), _cost(pairing, misfits)
        for key in loose:
            del pairing.new_of[pairing.old_of.pop(key)]
        pair_by_structure(pairing)
        if _cost(pairing, found := _miswired(pairing)) < cost:
            misfits = found
        else:
            pairing.old_of, pairing.new_of = earlier


def _miswired(pairing: Pairing) -> list[NodeId]:
    """The paired vertices of the new graph that do not read what their partners do."""
    old, new, old_of = pairing.old, pairing.new, pairing.old_of
    sources = {key: (old_of.get(maker), port) for key, (maker, port) in new.makers.items()}
    return [
        key
        for key, partner in old_of.items()
        if [*map(sources.get, new.vertices[key].inputs)]
        != [*map(old.makers.get, old.vertices[partner].inputs)]
    ]


def _cost(pairing: Pairing, misfits: list[NodeId]) -> int:
    return len(misfits) - 2 * len(pairing.old_of)


def _downstream(
    pairing: Pairing, starts: list[NodeId], reach: int, settled: Collection[NodeId]
) -> list[NodeId]:
    new, found = pairing.new, dict.fromkeys(starts)
    for _ in range(reach):
        results = (key for vertex in starts for key in new.vertices[vertex].outputs)
        readers = dict.fromkeys(reader for key in results for reader, _ in new.readers.get(key, ()))
        starts = [key for key in readers if key not in found and key not in settled]
        found |= dict.fromkeys(starts)
    return [key for key in found if key in pairing.old_of]
