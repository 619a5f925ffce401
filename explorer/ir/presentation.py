"""How to read a graph whose file holds more than one inference, such as code to save and restore it."""

from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, NodeId, ValueId
from explorer.plugins.dialect import dialect_named


class Presentation(NamedTuple):
    """It changes only what is drawn and counted."""

    # The values that stand for a variable which the inference only reads, each with its saved constant.
    weights: Mapping[ValueId, ValueId] = EMPTY
    # The nodes that the inference does not need, bodies included, each with the title of its group.
    aside: Mapping[NodeId, str] = EMPTY
    titles: Mapping[NodeId, str] = EMPTY  # For calls, whose op does not say what they call.
    # The nodes whose scope is not known, and whose names say nothing of it. They go with their readers.
    unplaced: frozenset[NodeId] = frozenset()
    # Those that only hand each input on as the output in its place, such as a tuple. They need no box.
    wires: frozenset[NodeId] = frozenset()


_known: WeakKeyDictionary[Graph, Presentation] = WeakKeyDictionary()


def presentation_of(graph: Graph) -> Presentation:
    if (known := _known.get(graph)) is None:
        known = _known[graph] = dialect_named(graph.header.dialect).presentation(graph) or Presentation()
    return known
