import base64

import numpy as np
import pytest

import explorer
from explorer import examples
from explorer.runtime.history import InferenceHistory
from explorer.view.queries.state import series
from tests.runtime.test_repeat import DECODER, PROMPT, cache

ONES = np.ones((1, 4), np.float32)


def values(found):
    return np.frombuffer(base64.b64decode(found["data"]), "<f8" if found["wide"] else "<f4").tolist()


def test_what_was_read_and_written_at_each_inference(page_of):
    session = explorer.explore(examples.accumulator())
    page = page_of(session)
    for amount in 1, 2, 0:
        session.runner.infer({"x": ONES * amount})
    sides = {
        side: values(page.ask("state_slice", name="total", inference=1, side=side, view=None))
        for side in ("read", "written", "difference")
    }
    assert sides == {"read": [1] * 4, "written": [3] * 4, "difference": [2] * 4}
    held = [page.ask("state_moment", inference=at)["variables"]["total"] for at in range(3)]
    assert [each["changed"] for each in held] == [True, True, False]
    assert (held[0]["type"], held[0]["bytes"]) == ("1×4", 16)
    assert [point["norm"][0] for point in page.ask("state_series", name="total")] == [2, 6, 6]


def test_now_follows_assignment_reset_and_rewind(page_of):
    session = explorer.explore(examples.accumulator())
    page = page_of(session)
    session.runner.infer({"x": ONES})
    page.ask("run_inference")
    assert session.runner.state["total"].tolist() == [[2] * 4]
    session.runner.state["total"] = ONES * 7
    assert page.ask("state_moment", inference=None)["variables"]["total"]["statistics"].startswith("7 to 7")
    page.ask("reset_state")
    assert page.ask("state_moment", inference=None)["variables"] == {}
    page.ask("rewind_state", inference=1)
    assert session.runner.state["total"].tolist() == [[1] * 4]
    assert page.ask("state_moment", inference=5)["count"] == 1


def test_dropped_values_are_said_to_be_gone(page_of):
    session = explorer.explore(examples.accumulator(), budget=2000)
    for _ in range(10):
        session.runner.infer({"x": ONES})
    page = page_of(session)
    assert "dropped" in page.ask("state_slice", name="total", inference=0, side="written", view=None)
    assert page.ask("state_moment", inference=0)["variables"]["total"]["statistics"].startswith("1 to 1")


def test_a_long_history_is_plotted_in_few_points_with_its_spikes():
    history, graph = InferenceHistory(0), examples.accumulator().ir
    for index in range(3000):
        array = np.array([{1234: 1e6, 2999: np.nan}.get(index, 1.0)])
        history.add(graph, 0.0, ({}, {}, {}), {}, {"v": array}, {"v": array})
    points = series(history, "v")
    assert len(points) <= 240
    assert max(point.norm[1] for point in points) == 1e6
    assert [point for point in points if point.nonfinite] == points[-1:]


def test_a_watched_tensor_stays_watched(page_of):
    session = explorer.explore(examples.conv_net())
    page = page_of(session)
    name = next(node for node in session.graph.nodes if node.op == "Relu").outputs[0].name
    params = {"graph": page.graph, "value": session.graph.value(name).id}
    assert page.ask("captured", **params) == {"name": name}
    image = np.random.default_rng(0).random((1, 3, 32, 32), np.float32)
    expected = session.runner.infer({"image": image}, watch=[name])[name]
    page.ask("run_inference")
    assert page.ask("captured", **params)["inference"] == 1
    assert values(page.ask("captured_slice", **params, view=None)) == pytest.approx(expected[0, 0].ravel())


def test_a_capture_belongs_to_the_step_that_ran(page_of):
    @explorer.rewrite("Neg(x)")
    def to_abs(match, x):
        return match.op("Abs", x)

    b = explorer.GraphBuilder()
    b.output(b.op("Relu", b.op("Neg", b.input("x", "f32", [1, 4]))), "y")
    session = explorer.explore(b.build())
    page, inner = page_of(session), session.graph.nodes[0].outputs[0]
    first = {"graph": page.graph, "value": inner.id}
    session.runner.infer({"x": ONES}, watch=inner.name)
    session.apply(to_abs)
    second = {"graph": page.graph, "value": inner.id}
    assert page.ask("captured", **second) == {"name": inner.name}
    assert page.ask("watched", graph=page.graph) == []
    assert {graph for (graph, _), _ in page.recorded("captured")} == {first["graph"]}

    page.ask("run_inference")
    assert page.ask("watched", graph=page.graph) == [[inner.name, inner.id]]
    assert values(page.ask("captured_slice", **second, view=None)) == [1] * 4
    assert values(page.ask("captured_slice", **first, view=None)) == [-1] * 4


def test_a_page_stores_a_growing_cache_once(page_of):
    session = explorer.explore(examples.tiny_decoder(layers=1))
    for token in range(12):
        session.runner.infer({"token": [[token]]})
    shapes = [array["shape"] for _, array in page_of(session).recorded("arrays")]
    assert [shape for shape in shapes if len(shape) == 4 and shape[2]] == [[1, 2, 12, 8]] * 2


def test_the_origin_of_a_nan_is_named_until_a_reset(page_of):
    session = explorer.explore(examples.accumulator())
    page = page_of(session)
    session.runner.infer({"x": ONES * np.nan})
    assert page.ask("state_moment", inference=None)["origin"] == "total"
    page.ask("reset_state")
    assert page.ask("state_moment", inference=None)["first_nonfinite"] == {}


def test_run_once_goes_on_after_a_look_at_an_earlier_step(page_of):
    session = explorer.explore(DECODER)
    session.apply("make_stateful")
    page = page_of(session)
    session.runner.infer(PROMPT)
    session.undo()
    assert page.ask("state_moment", inference=None)["variables"] == {}
    session.redo()
    page.ask("run_inference")
    assert cache(session.runner).tolist() == [[7, 108, 209, 307, 408, 509]]
