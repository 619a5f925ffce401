import pytest

import explorer
from explorer import examples
from explorer.shapes.why import why
from tests.helpers.language_models import stateful_decoder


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


def test_side_types_are_only_those_that_say_more(page_of):
    session = explorer.explore(stateful_decoder())
    page, keys = page_of(session), session.graph.node("keys").outputs[0].id
    (found,) = page.ask("side_types", graph=page.graph, values=[keys, 10_000]).values()
    assert found == {"text": "f32[c_0, 3, b_1 + past, 4]", "is_inferred": True}
    assert page.ask("likely_equalities", graph=page.graph) == ["B = a_0 = c_0 = batch", "P+S = a_1"]
    session.apply("infer_shapes")
    assert page.ask("side_types", graph=page.graph, values=[keys]) == {}
    session.goto(0)
    page.ask("assume", likely=True)
    (found,) = page.ask("side_types", graph=page.graph, values=[keys]).values()
    assert found == {"text": "f32[B, 3, P+S, 4]", "is_assumed": True, "full": "f32[c_0, 3, b_1 + past, 4]"}
    assert (session.index, len(session.branches)) == (1, 1)


def test_assuming_takes_the_pipelines_own_inference_step_if_that_is_next(page_of):
    for pipeline, left in (None, 0), (["fold_constants", "infer_shapes"], 1):
        session = explorer.explore(stateful_decoder(), pipeline)
        page_of(session).ask("assume", likely=True)
        assert session.steps[-1].name == "infer_shapes" and not session.diff().removed
        assert [each.name for each in session.ir.upcoming].count("infer_shapes") == left


def test_a_long_formula_is_shown_in_short_names_with_the_full_type_beside(page_of):
    b = explorer.GraphBuilder()
    pooled = b.op(
        "MaxPool",
        b.input("x", "f32", [1, 1, "image_height", "image_width"]),
        kernel_shape=[9, 9],
        strides=[8, 8],
    )
    b.output(b.op("Reshape", pooled, [-1]), "y")
    session = explorer.explore(b.build(), ["infer_shapes"]).run()
    page, y = page_of(session), session.graph.value("y")
    (found,) = page.ask("side_types", graph=page.graph, values=[y.id]).values()
    assert found == {"text": f"f32[{session.graph.symbols.short(y)}]", "full": f"f32{y.shape!r}"}
    assert len(found["text"]) < 15 < len(found["full"])


def flattening(shape, rest=(-1,)):
    """It works out the Reshape's target from its input's first two sizes."""
    b = explorer.GraphBuilder()
    x = b.input("x", "f32", shape)
    target = b.op("Concat", b.op("Gather", b.op("Shape", x), [0, 1]), list(rest), axis=0)
    b.output(b.op("Reshape", x, target), "y")
    b.output(b.op("Neg", b.input("z", "f32", [5])), "other")
    return b.build()


def test_what_if_after_folding_names_the_step_and_branches_from_before_it(page_of):
    session = explorer.explore(flattening([2, 3, 4, 5]), ["infer_shapes", "fold_constants"]).run()
    page = page_of(session)
    assert page.ask("sizes_fixed", step=1) is None
    assert page.ask("sizes_fixed", step=2) == [2, ["x 2×3×4×5"]]
    with pytest.raises(explorer.ExplorerError, match="the shape of input 'x'"):
        page.ask("what_if", inputs={"x": "7, -3"}, after=1)
    assert session.sizes_fixed_by is session.steps[2] and session.index == 2
    page.ask("what_if", inputs={"x": "7, 3, 4, 5"}, after=1)
    assert session.sizes_fixed_by is None and len(session.branches) == 2
    assert session.run().graph.value("y").shape == (7, 3, 20)


def test_sizes_that_no_step_used_are_not_said_to_be_fixed():
    session = explorer.explore(flattening(["n", "m", 4, 5], rest=[10, 2])).run()
    assert session.diff().removed and session.sizes_fixed_by is None
    session.apply("infer_shapes", inputs={"x": [1, 3, 4, 5]})
    assert session.sizes_fixed_by is None
