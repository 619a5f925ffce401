import pytest

import explorer
from explorer import examples
from explorer.shapes.why import link_at
from explorer.view.queries.shape_links import ShapeLinks
from tests.helpers.drawings import layered, tangle, with_bodies


@pytest.mark.parametrize(
    "model",
    [examples.tiny_decoder, examples.keypoint_detector, with_bodies, lambda: layered(4), lambda: tangle(0)],
)
def test_remembered_links_are_those_worked_out_one_by_one(model):
    session, links = explorer.explore(model()).run(), ShapeLinks()
    for graph in dict.fromkeys(step.graph.ir for step in session.steps if step.graph.ir.inference):
        stale = {value.id for value in graph.values} | {place.value for place in links.known}
        list(links.update(graph, stale))
        for place, found in links.known.items():
            link, sources = link_at(graph, place)
            assert found == (link.node, link.text, link.is_key, sources)
    assert links.known
