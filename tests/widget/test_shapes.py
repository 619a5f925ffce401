import pytest

import explorer
from explorer import examples
from explorer.shapes.why import why


def test_a_step_that_was_not_inferred_has_answers_too(page_of):
    session = explorer.explore(examples.conv_net())
    page = page_of(session)
    summary = page.ask("shape_summary", graph=page.graph)
    assert summary["is_aside"] and summary["resolved"][0] == summary["resolved"][1]
    assert [row["title"] for row in page.ask("origin_list", graph=page.graph)["rows"]] == ["batch"]
    assert len(session.steps) == 1


def test_what_if_is_a_step_and_can_be_taken_back(page_of):
    session = explorer.explore(examples.conv_net())
    page = page_of(session)
    page.ask("what_if", inputs={"image": "2, 5, 32, 32"})
    assert page.ask("conflict_list", graph=page.graph)["rows"][0]["name"] == "block1/Conv"
    assert page.ask("type_list", graph=page.graph, tag="conflict")["rows"][0]["title"] == "Conv"
    with pytest.raises(explorer.ExplorerError, match="the shape of input 'image'"):
        page.ask("what_if", inputs={"image": "2, -7"})
    page.ask("what_if", inputs={"image": " "})
    summary = page.ask("shape_summary", graph=page.graph)
    assert (summary["conflicts"], summary["inputs"][0]["now"]) == (0, "batch, 3, 32, 32")


@pytest.mark.parametrize("model", [examples.conv_net, examples.tiny_decoder])
def test_the_links_in_a_page_join_into_every_chain_of_every_step(page_of, model):
    session = explorer.explore(model()).run()
    if model is examples.conv_net:
        session.apply("infer_shapes", inputs={"image": [2, 3, 32, 32]})
    page, links = page_of(session), {}
    recorded = page.recorded("shape links")
    for graph in dict.fromkeys(step.graph for step in session.ir.steps if step.graph.inference):
        for (number, place), link in recorded:
            if number == page.viewer.number(graph):
                links[tuple(place)] = link
        for value in graph.values:
            for axis in range(len(graph.type(value.id).shape or ())):
                reached = [(value.id, axis, None)]
                for place in reached:
                    reached += [tuple(each) for each in links[place][3] if tuple(each) not in reached]
                expected = why(graph, value.id, axis).links
                assert {links[place][1] for place in reached} == {link.text for link in expected}
