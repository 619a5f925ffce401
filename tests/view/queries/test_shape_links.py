import pytest

import explorer
from benchmarks.graphs import branches
from explorer import examples
from explorer.dialects.files import read_model
from explorer.shapes import why
from explorer.shapes.infer import infer
from explorer.shapes.why import Place, link_at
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


def test_one_probe_answers_for_every_output_of_a_split(monkeypatch):
    graph, probes, probed = infer(read_model(branches(200))), [], why._probed
    monkeypatch.setattr(why, "_probed", lambda *given: probes.append(given[1].op) or probed(*given))
    links = dict(ShapeLinks().update(graph, {value.id for value in graph.values}))
    assert probes.count("Split") <= 3
    assert links[Place(graph.find_value("p199").id, 1)].sources == [Place(graph.find_value("wide").id, 1)]
