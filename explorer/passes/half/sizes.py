"""Whether sizes and indices that a graph works out in floats survive rounding, at sizes not in the inputs."""

from dataclasses import replace
from math import prod

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, DType
from explorer.ir.extract import extract
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family
from explorer.passes.half.floats import Floats, is_cast
from explorer.passes.half.rounding import Rounder
from explorer.passes.half.simulation import Simulation, all_narrow
from explorer.runtime.errors import RunError
from explorer.runtime.executor import Executor
from explorer.runtime.program import Settings
from explorer.support.walking import reachable

_SIZES = 67, 333, 2051  # The last is beyond the whole numbers that f16 holds.
_MOST_ELEMENTS = 1 << 23


def fragile_sizing(floats: Floats, dtype: DType, settings: Settings) -> set[NodeId]:
    """Of the nodes that work out sizes, all but those whose integers are seen to come out the same.

    They read only shapes, so they can be run on their own.
    """
    graph = floats.graph
    casts = [node for node in floats.size_readers if is_cast(node) and node.block == MAIN]
    results = _last_integers(floats, casts)
    if not (results and floats.sizing):
        return floats.sizing
    measured = {key for node in graph.order() if family(node) in MEASURING for key in node.results}
    part = extract(graph, results, graph.stops(results, measured))
    rounder = Rounder(part, settings.backend(graph).keeps_casts)
    narrowed = Simulation(rounder, part, floats, dtype, all_narrow(floats, part.walk())).graph()
    plain = replace(settings, precision="f32")
    with Executor(part, plain) as wide, Executor(narrowed, plain) as narrow:
        for size in _SIZES:
            if (feed := _shapes_at(graph, part, size)) is None:
                return floats.sizing
            try:
                expected, got = wide.compute(feed, results), narrow.compute(feed, results)
            except RunError:  # It does not take this size.
                return floats.sizing
            if not all(np.array_equal(expected[key], got[key]) for key in results):
                return floats.sizing
    return floats.sizing_for(node for node in floats.size_readers if node not in casts)


def _last_integers(floats: Floats, casts: list[Node]) -> list[ValueId]:
    """What becomes of their results before it meets data. A wrong index may be clipped on its way."""
    graph = floats.graph

    def goes_on(node: Node) -> bool:
        dtypes = (floats.dtype(key) for key in node.results)
        is_whole = all(each is not None and each.kind in "iub" for each in dtypes)
        return (
            is_whole
            and family(node) not in MEASURING
            and node.block == MAIN
            and bool(node.results)
            and floats.static.issuperset(node.results)
        )

    def onward(value: ValueId) -> list[ValueId]:
        return [key for node in graph.readers(value) if goes_on(node) for key in node.results]

    met = reachable((node.results[0] for node in casts), onward)
    return [
        key
        for key in met
        if graph.is_output(key)
        or not all(goes_on(each) or family(each) in MEASURING for each in graph.readers(key))
    ]


def _shapes_at(graph: Graph, part: Graph, size: int) -> dict[ValueId, Array] | None:
    """What the part reads when every free size is `size`. None if that is unknown, or too much to run."""
    shapes = (graph.type(key).shape or () for key in graph.main.inputs)
    symbols = {name: size for shape in shapes for dim in shape for name in dims.symbols(dim)}
    for key in (key for node in part.walk() for key in node.results if key in graph.values):
        shape = graph.type(key).shape
        sizes = (None,) if shape is None else shape.evaluate(symbols)
        if prod(_MOST_ELEMENTS + 1 if each is None else each for each in sizes) > _MOST_ELEMENTS:
            return None
    feed = {}
    for key in part.main.inputs:
        if (fact := graph.facts.get(key)) is None or fact.content is None:
            return None
        numbers = [dims.evaluate(dim, symbols) for dim in fact.content.ravel().tolist()]
        if None in numbers:
            return None
        feed[key] = np.array(numbers, fact.type.dtype).reshape(fact.content.shape)
    return feed
