"""Trying a changed region on wide values of its own, which the probes may never bring to it.

A difference on such values proves no fault, since no input need lead to them. It is a doubt, unless it goes
when the values are put in further upstream: no Sigmoid hands a Relu anything to cut off.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from explorer.ir.dtypes import Array, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family, is_source, meaning
from explorer.runtime.errors import RunError
from explorer.runtime.generate import is_mask
from explorer.runtime.program import Settings
from explorer.session.verification.change import Change, Pair, Region
from explorer.session.verification.flow import (
    Mark,
    integer_use,
    is_fixed,
    is_lookup,
    picks_rows,
    steering,
    thresholds,
)
from explorer.session.verification.local import Captured, Sample, Sides, completed
from explorer.session.verification.tolerance import Mismatch, Strain, Tolerance, is_blank
from explorer.session.verification.values import Style, draw, endless_styles

_STYLES = Style("spiky", 1e6), Style("normal", 30)
# With few elements, no one sample holds every sign and magnitude.
_FOR_FEW = Style("positive", 1e7), Style("negative", 1e7), Style("normal", 1e-3), Style("normal", 4)
_FEW = 32
_MARKED_SAMPLES = 12
_MANY = 1 << 16  # Elements. With so many, one sample of wide values holds enough of every magnitude.
_UPSTREAM_SAMPLES = 24
_BALANCING_MOVES = 4
_NEAR = 64  # Nodes upstream whose thresholds are tried.


class WideCheck:
    def __init__(
        self,
        region: Region,
        change: Change,
        tolerance: Tolerance,
        settings: Settings,
        random: "np.random.Generator",
    ) -> None:
        self._region, self._change, self._tolerance = region, change, tolerance
        self._settings, self._random = settings, random
        self._flagged: dict[Pair, str] = {}  # They differ on values put in at the region's edge.
        self._upheld: dict[Pair, str] = {}  # They differ on values from upstream.

    def examine(self, sides: Sides, pairs: Sequence[Pair], captured: Captured) -> None:
        region = self._region
        graphs = region.before, region.after
        nodes = [node for graph in graphs for key in region.nodes if (node := graph.nodes.get(key))]
        if not pairs or all(map(_only_moves, nodes)):
            return
        cut = set[ValueId]().union(*region.borders(pairs))
        read = {key for node in nodes if not _only_moves(node) for key in node.inputs}
        if read.isdisjoint(self._change.varying) and not any(node.bodies for node in nodes):
            return
        free = self._free(cut, captured, self._change.old, self._change.new)
        sizes = [captured[0].values[key].size for key in free]
        least = max(1, min(sizes, default=_FEW))
        styles = [*_STYLES[: 1 + (sum(sizes) <= _MANY)], *(_FOR_FEW if least < _FEW else ())]
        marks, most = self._change.marks, 1 if sum(sizes) > _MANY else _MARKED_SAMPLES
        styles += [Style("marked")] * min(math.ceil(8 * len(marks) / least), most)
        found = sides.compare_made_up(self._made_up(captured, free, styles, marks), self._tolerance)
        self._flagged |= {pair: found[pair] for pair in pairs if pair in found}

    def mismatch(self, captured: Captured) -> Mismatch | None:
        """A difference that values from upstream cannot be shown to avoid."""
        flagged = self._upheld or self._flagged
        if flagged and not self._upheld:
            with suppress(RunError):
                flagged = self._from_upstream(list(flagged), (), captured)[0]
        found = (Mismatch(self._region.before.values[old].name, how) for (old, _), how in flagged.items())
        return next(found, None)

    def still_blank(self, keys: Sequence[ValueId], captured: Captured) -> list[ValueId]:
        """Of values that no probe filled, those that wide values from upstream do not fill either."""
        region, blank = self._region, set(keys)
        pairs = [
            pair for pair in region.pairs if pair[0] in blank or blank & set().union(*region.borders([pair]))
        ]
        with suppress(RunError):
            self._upheld, blank = self._from_upstream(pairs, keys, captured)
        return [key for key in keys if key in blank]

    def _from_upstream(
        self, pairs: Sequence[Pair], watched: Sequence[ValueId], captured: Captured
    ) -> tuple[dict[Pair, str], set[ValueId]]:
        """Start from the inputs, or from the nearest layers, whose results may be anything.

        Returns the pairs that differ, and the watched values that stay blank.
        """
        graphs, one_sided = (self._region.before, self._region.after), set[ValueId]()
        for _ in range(_BALANCING_MOVES):
            old, olds = _upstream(graphs[0], [*(old for old, _ in pairs), *watched], self._region, one_sided)
            new, news = _upstream(graphs[1], [new for _, new in pairs], self._region, one_sided)
            # What only one side reads may follow from what the other does.
            if (old ^ new) <= one_sided:
                break
            one_sided |= old ^ new
        captured = completed(graphs[0], captured, old | new, self._settings)
        free = self._free(old | new, captured, olds, news)
        arrays = captured[0].values
        held = (arrays.get(key) for key in old | new if key not in free)
        if any(isinstance(each, np.ndarray) and is_float(each.dtype) for each in held):
            return self._flagged, set(watched)
        heavy = sum(arrays[key].size for key in free) > _MANY
        marks = [*self._change.marks, *thresholds(graphs[0], olds[:_NEAR])]
        styles = islice(endless_styles(self._random, marks), _UPSTREAM_SAMPLES // (3 if heavy else 1))
        samples = self._made_up(captured, free, styles, marks)
        with Sides(graphs, pairs, (old, new), captured, self._settings, watched) as sides:
            return sides.compare_made_up(samples, self._tolerance), sides.blank

    def _free(
        self, cut: Collection[ValueId], captured: Captured, olds: Iterable[Node], news: Iterable[Node]
    ) -> list[ValueId]:
        """The values of the cut that can be made up without harm to these nodes."""
        before, arrays = self._region.before, captured[0].values
        kept = steering(before, olds) | steering(self._region.after, news)

        def is_free(key: ValueId) -> bool:
            if key in kept or not isinstance(array := arrays.get(key), np.ndarray) or array.dtype.names:
                return False
            if key in before.main.inputs and is_mask(before.values[key].name):
                return False
            return array.dtype.kind not in "iu" or not any(integer_use(before, key))

        return [key for key in sorted(cut) if key in self._change.varying and is_free(key)]

    def _made_up(
        self, captured: Captured, free: Sequence[ValueId], styles: Iterable[Style], marks: Sequence[Mark]
    ) -> list[Sample]:
        if not free:
            return []
        # Tiny tensors hold few values, and large ones take long.
        best = min(
            captured,
            key=lambda sample: (
                sum(is_blank(sample.values[key]) for key in free),
                abs(np.log2(1 + sum(sample.values[key].size for key in free) / len(free)) - 9),
            ),
        )

        def in_place_of(style: Style, known: Array) -> Array:
            return draw(style, known.shape, known.dtype, marks, self._random)

        drawn = ({key: in_place_of(style, best.values[key]) for key in free} for style in styles)
        return [Sample(best.values | each, Strain.EXTREME) for each in drawn]


def _only_moves(node: Node) -> bool:
    """Whether it treats all elements alike."""
    about = meaning(node.kind)
    if about.family in ("concat", "split", "slice", "dropout", *MEASURING):
        return True
    return about.category in ("layout", "constant", "interface", "state")


def _upstream(
    graph: Graph, ends: Iterable[ValueId], region: Region, one_sided: Collection[ValueId]
) -> tuple[set[ValueId], list[Node]]:
    """The values to start from, and the nodes between those and the ends."""

    def crosses(key: ValueId, node: Node) -> bool:
        if is_fixed(graph, key) or key in graph.main.inputs or meaning(node.kind).category == "state":
            return False
        return key in one_sided or not (_draws(node) or (key not in region.touched and _is_free(graph, node)))

    met = graph.upstream(ends, crosses)
    crossed = {key: node for key in met if (node := graph.producer(key)) and crosses(key, node)}
    return {key for key in met if key not in crossed and not is_fixed(graph, key)}, list(crossed.values())


def _draws(node: Node) -> bool:
    return is_source(node) and family(node) != "dropout"


def _is_free(graph: Graph, node: Node) -> bool:
    """Whether nothing simple bounds its result: it is a layer, or a row of a table."""
    about = meaning(node.kind)
    if about.category == "layer":
        return about.family != "resize"
    table = next(iter(node.inputs), None)
    return picks_rows(graph, node) or (is_lookup(node) and table is not None and is_fixed(graph, table))
