"""The pass list and the side panels, in pages with no kernel."""

import numpy as np
import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from explorer.shapes.why import why

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="throw 1">'


def cells(panel):
    return panel.locator(".plane span")


def test_idle_passes_fold_away_and_skipped_ones_say_why(show):
    session = explorer.explore(examples.conv_net()).run()
    screen = show(session)
    names = screen.root.locator(".passes .pass b")
    acted = [step.name for step in session.steps if step.diff or step.skipped]
    expect(names).to_have_text(["load", *acted])
    expect(screen.root.locator(".passes")).to_contain_text(f"skipped: {session.steps[1].skipped}")
    screen.press("h")
    expect(names).to_have_text([step.name for step in session.steps])
    screen.press("p")
    assert screen.painted == max(at for at, step in enumerate(session.steps[:-1]) if step.diff)


def test_a_step_that_changes_nothing_says_why(show):
    passes = ["transformations_config", "eliminate_dead_code", "eliminate_dead_code", "infer_shapes"]
    session = explorer.explore(examples.conv_net(), pipeline=passes).run()
    session.goto(0)
    screen = show(session)
    notice = screen.root.locator(".notice")
    expect(notice).to_be_hidden()
    screen.press("N").shows_step(1)
    expect(notice).to_contain_text(f"transformations_config was skipped: {session.steps[1].skipped}")
    screen.click_button("To the next change ›").shows_step(2)
    expect(notice).to_be_hidden()
    screen.press("N").shows_step(3)
    expect(notice).to_contain_text("eliminate_dead_code made no change")


def test_the_change_list_moves_the_camera_and_names_the_rule(show):
    session = explorer.explore(examples.conv_net(), pipeline=["infer_shapes", "fuse_matmul_add"]).run()
    screen = show(session).press("c")
    assert "Gemm" not in screen.texts()
    screen.press("j").wait_for_text("Gemm")
    chosen = screen.panel("Changes").locator('.row[aria-selected="true"]')
    rewrite = session.steps[2].rewrites[0]
    expect(chosen).to_contain_text(rewrite.reason)
    expect(chosen.locator(".source")).to_contain_text(f"fusions.py:{rewrite.source.line}")
    screen.click_text("Gemm")
    expect(screen.panel("Node")).to_contain_text("made by fuse_matmul_add")


def test_any_two_steps_are_listed_against_each_other(show):
    session = explorer.explore(examples.conv_net()).run()
    screen = show(session, width=700)
    panel = screen.panel("Changes")
    panel.get_by_label("Compare with").select_option(label="step 0: load")
    expect(panel.locator(".row:has(i.removed)", has_not_text="constant")).to_have_count(
        len(session.diff(0, -1).removed)
    )
    panel.get_by_label("Filter changes").fill("BATCHNORMALIZATION")
    expect(panel.locator(".row:has(i.removed) b", has_not_text="constant")).to_have_text(
        ["BatchNormalization"] * 2
    )


def test_why_gives_the_same_chain_as_python(show):
    session = explorer.explore(examples.conv_net(), pipeline=["infer_shapes"]).run()
    screen = show(session)
    panel = screen.panel("Shapes")
    screen.click_button("types")
    panel.get_by_label("Filter shapes").fill("softmax")
    expect(panel.locator(".row")).to_have_count(1)
    panel.locator(".row").click()
    screen.panel("Node")
    screen.click_button("Why this shape? ›")
    graph = session.ir.graph
    for axis, dim in enumerate(["batch", "10"]):
        screen.click_button(dim)
        expect(screen.root.locator(".chip")).to_have_text(f"Axis {axis} is {dim}")
        for folded in panel.locator(".chain summary").all():
            folded.click()
        expected = [link.text for link in why(graph, graph.main.outputs[0], axis).links]
        expect(panel.locator(".chain .row")).to_have_count(len(expected))
        assert [row.get_attribute("title") for row in panel.locator(".chain .row").all()] == expected


def test_recorded_state_is_sliced_on_any_axes(show):
    session = explorer.explore(examples.tiny_decoder(layers=1))
    for token in range(5):
        session.runner.infer({"token": [[token]]})
    cache = session.runner.state["0.value"]
    screen = show(session, color_scheme="dark")
    panel = screen.panel("State")
    panel.get_by_role("option", name="0.value").click()
    panel.get_by_label("Inference", exact=True).fill("2")
    expect(panel.get_by_role("option", name="0.value")).to_contain_text("1×2×3×8")
    panel.get_by_label("Axis of the columns").select_option(index=1)
    panel.get_by_label("Index on axis 3").fill("6")
    for side, rows in ("written", [1, 1, 1]), ("read", [1, 1]), ("difference", [0, 0, 1]):
        screen.click_button(side)
        expected = cache[0, :, : len(rows), 6].T * np.array(rows)[:, None]
        assert list(map(float, cells(panel).all_inner_texts())) == pytest.approx(expected.ravel(), rel=0.01)


def test_the_first_nan_is_one_click_away(show):
    session = explorer.explore(examples.accumulator())
    for index in range(400):
        session.runner.infer({"x": np.array([[1, 1, np.nan if index == 201 else 1, 1]], np.float32)})
    screen = show(session)
    panel = screen.panel("State")
    screen.click_button("total, inference 201")
    expect(cells(panel)).to_have_text(["202", "202", "NaN", "202"])
    screen.click_button("read")
    expect(cells(panel)).to_have_text(["201"] * 4)


def test_names_stay_text_in_every_panel(show):
    b = explorer.GraphBuilder("openvino", "markup")
    x = b.input(MARKUP, "f32", [1, 2])
    for variable in MARKUP, "__proto__", "constructor":
        x = b.op("Add", b.read_value(variable, np.zeros((1, 2), np.float32), dtype="f32", shape=[1, 2]), x)
        b.assign(variable, x)
    b.output(b.op("ReLU", x, name=f"{MARKUP}!"), "y")

    @explorer.rewrite("ReLU(x)", name=MARKUP)
    def to_abs(match, x):
        return match.op("Abs", x)

    session = explorer.explore(b.build(), pipeline=["infer_shapes", to_abs]).run()
    session.runner.infer({MARKUP: [[1, 2]]})
    screen = show(session)
    expect(screen.panel("Changes")).to_contain_text(f"{MARKUP}!")
    expect(screen.panel("State").get_by_role("option").filter(has_text="1×2")).to_have_count(3)
    shapes = screen.panel("Shapes")
    screen.click_button("types")
    expect(shapes).to_contain_text(MARKUP)
    expect(screen.root.locator("img")).to_have_count(0)


def test_errors_verdicts_and_watched_tensors_are_kept(show):
    @explorer.rewrite("Relu(x)")
    def leaky(match, x):
        return match.op("LeakyRelu", x, alpha=0.5)

    session = explorer.explore(examples.conv_net(), pipeline=["infer_shapes", leaky]).run()
    session.verify()
    jump = session.errors(show=False).ranked[0]
    session.runner.infer(watch=[jump.tensor])
    screen = show(session)
    expect(screen.root.locator(".passes .foot")).to_have_text("✗ Step 2 differs")
    expect(screen.root.get_by_label("Legend")).to_contain_text("Relative error")
    expect(screen.panel("Numbers").get_by_role("option").first).to_contain_text(jump.tensor)
    screen.panel("State")
    screen.click_button(jump.tensor)
    expect(screen.panel("Node").locator(".capture .plane")).to_be_visible()
    expect(screen.press("b").root.get_by_label("Legend")).to_be_hidden()  # That is another graph.
    expect(screen.press("d").root.get_by_label("Legend")).to_be_visible()
    screen.press("p")  # Neither the values nor the errors are those of this step.
    expect(screen.root.locator(".capture .plane")).to_have_count(0)
    expect(screen.root.get_by_label("Legend")).to_be_hidden()


def test_each_step_shows_its_own_errors(show):
    @explorer.rewrite("Relu(x)")
    def leaky(match, x):
        return match.op("LeakyRelu", x, alpha=0.5)

    session = explorer.explore(examples.conv_net(), pipeline=[leaky, "eliminate_dead_code"]).run()
    session.errors(after=1)
    session.errors(before=1, after=2)
    screen = show(session)
    legend = screen.root.get_by_label("Legend")
    expect(legend).to_contain_text("Relative error: 0 at most")
    screen.press("p")
    expect(legend).to_contain_text("Relative error")
    expect(legend).not_to_contain_text(": 0 at most")
    screen.press("p")
    expect(legend).to_be_hidden()
    screen.press("n")
    expect(legend).to_be_visible()


def test_a_large_plane_shows_its_one_nan_and_zooms_to_it(show):
    b = explorer.GraphBuilder("openvino", "large")
    x = b.input("x", "f32", [700, 300])
    b.assign("copy", b.op("Add", b.read_value("copy", dtype="f32", shape=[700, 300]), x))
    b.output(b.op("Abs", x), "y")
    session, data = explorer.explore(b.build()), np.ones((700, 300), np.float32)
    data[8, 4] = np.nan
    session.runner.infer({"x": data})
    screen = show(session, {"weights": True})
    panel = screen.panel("State")
    expect(panel.locator(".scale")).to_contain_text("NaN")
    for key in "ArrowDown", "ArrowRight", "Enter":
        panel.locator(".plane").press(key)
    screen.settle()
    for key in "ArrowDown", "ArrowDown", "ArrowRight":
        screen.page.keyboard.press(key)
    expect(panel.locator(".readout")).to_have_text("[8, 4] = NaN")


def test_a_trace_lists_all_of_its_idle_passes(show):
    session = explorer.trace(examples.conv_net(), "onnxruntime")
    session.apply("merge_slices")
    screen = show(session)
    folds = screen.root.locator(".fold span").all_inner_texts()
    assert sum(int(text.split()[0]) for text in folds) == len(session.idle) > 40
    listed = screen.press("h").root.locator("div.pass.idle b")
    expect(listed).to_have_text([each.name for each in session.idle])
