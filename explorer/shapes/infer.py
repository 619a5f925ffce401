"""Shape inference, and its proof: the facts that hold in every run, on which alone a pass may rest.

The facts that are shown take things on trust, to be readable: that dims of one name are one size, that the
file's stored shapes are right, that variables grow in step, and that no size is a freak. The proof is a
second inference that trusts none of this. It is made when first asked for, from the last one that was.
"""

import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from weakref import WeakKeyDictionary

from explorer.ir.facts import Fact, Inference
from explorer.ir.graph import Graph
from explorer.ir.table import Table
from explorer.ops.passthrough import languages
from explorer.shapes.propagation import propagate
from explorer.shapes.seeds import ShapeRequest, requested_types, seed, stated_names
from explorer.shapes.state import propagate_with_state

_KEPT_ASIDE = 3
_aside: WeakKeyDictionary[Graph, Graph] = WeakKeyDictionary()
_aside_lock = threading.Lock()


def infer(
    graph: Graph,
    inputs: Mapping[str, ShapeRequest] | None = None,
    variable_rule: str | None = None,
    equal: Iterable[str] | str | None = None,
) -> Graph:
    """The graph with the type of every value inferred, and conflicts among its problems.

    `inputs` gives inputs other shapes, and `equal` the names of dims that are one size wherever they stand.
    They and `variable_rule` hold for the graphs made from this one, until they are given again. On a graph
    that was inferred before, the cost follows what has changed.
    """
    settings = graph.inference or Inference()
    tables = graph.nodes, graph.values, graph.blocks, graph.facts
    is_current = settings.tables == tables and settings.languages is languages()
    if is_current and inputs is None and variable_rule is None and equal is None:
        return graph
    if inputs is not None:
        asked = {**settings.inputs, **requested_types(graph, inputs)}
        kept = {value: type_ for value, type_ in asked.items() if type_ is not None}
        settings = replace(settings, inputs=kept)
    if equal is not None:
        settings = replace(settings, equal=stated_names(graph, settings, equal))
    if variable_rule is not None:
        settings = replace(settings, variable_rule=variable_rule)
    return _with_proof(propagate_with_state(graph, settings))


def inferred_aside(graph: Graph) -> Graph:
    """The graph itself if a step has inferred it. Otherwise an inferred copy, which no step holds."""
    if graph.inference is not None:
        return graph
    with _aside_lock:
        _aside[graph] = found = _aside.pop(graph, None) or infer(graph)
        if len(_aside) > _KEPT_ASIDE:
            del _aside[next(iter(_aside))]
        return found


def _with_proof(graph: Graph) -> Graph:
    """The graph has just been inferred, and still holds the proof of the one that it was made from."""
    assert graph.inference is not None
    earlier = graph.inference.proven
    plain = _with(graph, replace(graph.inference, proven=None))
    proof = _Proof(plain, earlier.latest if isinstance(earlier, _Proof) else None)
    return _with(graph, replace(graph.inference, proven=proof))


def _with(graph: Graph, inference: Inference) -> Graph:
    return replace(graph, inference=inference, known_uses=graph.uses_if_known)


class _Proof:
    def __init__(self, graph: Graph, latest: Graph | None) -> None:
        self._graph = graph
        self.latest = latest  # The last graph that was proven: an earlier one, until this one is.
        self._facts: Table[Fact] | None = None

    def __call__(self) -> Table[Fact]:
        if self._facts is None:
            self.latest = _proven(self._graph, self.latest)
            self._facts = self.latest.facts
        return self._facts


def _proven(graph: Graph, earlier: Graph | None) -> Graph:
    shown = graph.inference
    assert shown is not None
    before = (earlier and earlier.inference) or Inference()
    settings = replace(before, inputs=shown.inputs, equal=shown.equal, exact=True)
    is_trusting = shown.assumed or shown.stored or shown.pinned
    if not is_trusting and seed(graph, settings, shown.inputs).types == shown.seeds:
        return graph
    start = replace(graph, facts=earlier.facts if earlier else Table(), problems=(), inference=before)
    return propagate(start, settings, {})
