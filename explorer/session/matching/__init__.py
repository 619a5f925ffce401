"""Giving a graph the ids of another that it shares none with, so that the two can be diffed."""

from collections.abc import Callable, Mapping
from functools import partial

from explorer.ir.diff import diff_graphs
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, ValueId
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named
from explorer.session.matching.fusions import match_through_fusions
from explorer.session.matching.pairing import Pairing, Side, pair_by_name, pair_by_origin
from explorer.session.matching.renumber import Renumbering
from explorer.session.matching.repair import repair
from explorer.session.matching.structure import pair_by_structure, pair_in_order
from explorer.session.matching.values import Match, complete
from explorer.support.garbage_collection import collector_paused

__all__ = ["Match", "align", "find_match", "renumbered"]

_FEW = 100  # Among so few nodes, shuffled names can agree by chance.


def align(
    before: Graph,
    after: Graph,
    keep: Callable[[Tensor], Tensor] = lambda tensor: tensor,
    descends: bool = False,
    origins: Mapping[str, str] = EMPTY,
) -> Graph:
    """`after`, in the lineage of `before`: what matches has the same id, and what is equal is shared.

    `keep` replaces each tensor that is not shared. If `after` `descends` from `before`, its nodes keep their
    provenance. `origins` gives, by name, the result in `before` that each of some results is known to be.
    """
    with collector_paused():
        return renumbered(before, after, find_match(before, after, origins), keep, descends)


def renumbered(
    before: Graph,
    after: Graph,
    match: Match,
    keep: Callable[[Tensor], Tensor] = lambda tensor: tensor,
    descends: bool = False,
) -> Graph:
    """The second half of `align`."""
    graph = Renumbering(before, after, match, keep, descends).graph()
    is_ordered = dialect_named(graph.header.dialect).has_ordered_ports
    return graph if is_ordered else _with_ports_as_in(before, graph)


def find_match(before: Graph, after: Graph, origins: Mapping[str, str] = EMPTY) -> Match:
    """The first half of `align`."""
    return match_through_fusions(before, after, partial(_match, origins=origins))


def _match(before: Graph, after: Graph, renamed: int, origins: Mapping[str, str]) -> Match:
    """So many nodes are known to have been `renamed`, which casts no doubt on the names of the others."""
    old, new = Side(before), Side(after)
    if old.is_renamed and new.is_renamed:
        pairing = Pairing(old, new, trusts_names=False)
        pair_in_order(pairing)
        pair_by_structure(pairing)
        repair(pairing, ())
        pair_in_order(pairing)  # Repairing gives up on an op whose neighbours have all changed.
        return complete(pairing)
    named, size = Pairing(old, new, trusts_names=True), min(len(old.vertices), len(new.vertices))
    pair_by_origin(named, origins)
    pair_by_name(named)
    few_names = 2 * len(named.old_of) < size - renamed

    def finish(pairing: Pairing) -> Match:
        settled = set(pairing.old_of)
        pair_by_structure(pairing)
        if few_names or size < _FEW:
            repair(pairing, settled)
        return complete(pairing)

    def cost(match: Match) -> int:
        return _edits(before, Renumbering(before, after, match, lambda tensor: tensor, False).graph())

    result = finish(named)
    may_be_equal = size < _FEW and len(old.vertices) == len(new.vertices)
    if origins or not (few_names or may_be_equal) or not (edits := cost(result)):
        return result
    # Exporters number their nodes, so a name may well have passed to another node.
    nameless = finish(Pairing(old, new, trusts_names=False))
    return nameless if cost(nameless) < (edits if few_names else 1) else result


def _edits(before: Graph, after: Graph) -> int:
    """New names for the inputs and outputs do not speak against a match."""
    diff, old, new = diff_graphs(before, after), before.main, after.main
    moved = (old.inputs, old.outputs) != (new.inputs, new.outputs)
    return len(diff.added) + len(diff.removed) + len(diff.changed) + moved


def _with_ports_as_in(before: Graph, after: Graph) -> Graph:
    """Where a model is fed and read by name alone, the order of its nodes is no change."""

    def ordered(old: tuple[ValueId, ...], new: tuple[ValueId, ...]) -> tuple[ValueId, ...]:
        places = {key: place for place, key in enumerate(old)}
        return tuple(sorted(new, key=lambda key: places.get(key, len(old))))

    old, new = before.main, after.main
    main = new._replace(inputs=ordered(old.inputs, new.inputs), outputs=ordered(old.outputs, new.outputs))
    if main == new:
        return after
    draft = Draft(after)
    draft.put_block(MAIN, main)
    return draft.freeze()
