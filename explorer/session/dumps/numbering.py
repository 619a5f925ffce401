"""Maps between ids, as arrays: a few bytes a node, so that they can outlive the graphs."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from explorer.ir.graph import Graph, Lineage
from explorer.session.matching import Match

NONE = -1

Column = NDArray[np.int32]


class IdMap(NamedTuple):
    """Indexed by the ids of a dump as it is parsed."""

    nodes: Column
    values: Column
    blocks: Column

    def as_match(self) -> Match:
        return Match(*(dict(enumerate(column.tolist())) for column in self))


def sizes_of(graph: Graph) -> tuple[int, ...]:
    tables = graph.nodes, graph.values, graph.blocks
    return tuple(max((record.id for record in table), default=NONE) + 1 for table in tables)


def identity(sizes: tuple[int, ...]) -> IdMap:
    return IdMap(*(np.arange(size, dtype=np.int32) for size in sizes))


def link_of(match: Match, sizes: tuple[int, ...]) -> IdMap:
    """To the ids of the dump that it was matched with, or to NONE."""
    link = _blank(sizes)
    for column, pairs in zip(link, match, strict=True):
        column[list(pairs)] = list(pairs.values())
    return link


def inverse(link: IdMap, sizes: tuple[int, ...]) -> IdMap:
    """`sizes` are those of the dump that the link leads to."""
    back = _blank(sizes)
    for column, forward in zip(back, link, strict=True):
        matched = np.flatnonzero(forward != NONE)
        column[forward[matched]] = matched
    return back


def carried(ids: IdMap, link: IdMap, lineage: Lineage) -> IdMap:
    """The ids in the lineage of a dump that is linked to one with these `ids`. What is new gets new ones."""

    def carry(known: Column, partners: Column, fresh: Iterator[int]) -> Column:
        column, is_new = partners.copy(), partners == NONE
        column[~is_new] = known[partners[~is_new]]
        column[is_new] = list(islice(fresh, int(is_new.sum())))
        return column

    return IdMap(*map(carry, ids, link, (lineage.node_ids, lineage.value_ids, lineage.block_ids)))


def _blank(sizes: tuple[int, ...]) -> IdMap:
    return IdMap(*(np.full(size, NONE, np.int32) for size in sizes))
