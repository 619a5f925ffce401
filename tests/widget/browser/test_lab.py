"""The widget in real JupyterLab, served under a base URL."""

import onnxruntime
import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen
from tests.helpers.lab import BASE_URL

pytestmark = pytest.mark.browser


def test_open_step_inspect_and_watch_a_variable(notebook):
    assert BASE_URL in notebook.page.url
    notebook.run("session = explorer.explore(examples.accumulator())\nsession")
    screen = Screen(notebook.page)
    assert screen.painted == 0 and {"x", "ReadValue", "Add", "Assign", "sum"} <= set(screen.texts())

    screen.click("Next pass").shows_step(2)
    assert notebook.run("print(session.index, session.widget.step)") == "2 2"
    last = int(notebook.run("print(len(session.run().steps) - 1)"))
    screen.shows_step(last).press("P").shows_step(last - 1).click("Previous pass").shows_step(2)
    assert "1×4" in screen.texts()

    screen.wait_for_text("not written yet")
    for total in 1, 2:
        notebook.run("session.runner.infer({'x': np.ones((1, 4), 'f4')});")
        screen.wait_for_text(f"[{total}, {total}, {total}, {total}]")

    screen.click_text("ReadValue")
    expect(screen.panel("Node")).to_contain_text("variable_id")
    assert notebook.run("print(session.graph.node(session.widget.selected).op)") == "ReadValue"


def test_python_drives_two_views_of_one_session(notebook):
    notebook.run(
        "import ipywidgets\nsession = explorer.explore(examples.conv_net())\nother = session.new_widget()\n"
        "ipywidgets.VBox([session.widget, other])"
    )
    first, second = Screen(notebook.page), Screen(notebook.page, 1)
    second.click("Next pass")
    first.shows_step(2)
    notebook.run("session.widget.selected = session.graph.search('op:Softmax')[0].name")
    first.wait_for_text("Softmax")
    expect(first.panel("Node").locator("h3")).to_contain_text("Softmax")
    notebook.run(
        "session.widget.overlay({node: 7 for node in session.graph.search('op:Softmax')}, 'Time', unit='s')"
    )
    first.wait_for_text("7 s")
    notebook.run("other.close()")
    expect(notebook.page.locator(".explorer")).to_have_count(1)


def test_keys_stay_in_the_widget_and_a_region_is_isolated_and_exported(notebook, tmp_path):
    notebook.run("session = explorer.explore(examples.conv_net())\nsession")
    screen, cells = Screen(notebook.page), notebook.page.locator(".jp-Cell").count()
    notebook.run("session.widget.selected = session.graph.search('op:Conv')[0].name")
    expect(screen.panel("Node").locator("h3")).to_contain_text("Conv")
    screen.press("b", "d", "u", "i")
    assert notebook.page.locator(".jp-Cell").count() == cells + 1  # To JupyterLab, b means a new cell.
    assert "Conv" in screen.texts() and "scores" not in screen.press("f").texts()

    with notebook.page.expect_download() as download:
        screen.click("Export").click("Picture (SVG)")
    download.value.save_as(tmp_path / "region.svg")
    svg = (tmp_path / "region.svg").read_text(encoding="utf-8")
    assert ">Conv<" in svg and "Softmax" not in svg


def test_a_plain_wheel_is_the_notebooks_until_the_graph_has_focus(notebook):
    notebook.run("explorer.explore(examples.conv_net())")
    screen = Screen(notebook.page)
    taken = """(canvas, ctrlKey) =>
      !canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: 9, ctrlKey, cancelable: true }))"""
    assert [screen.canvas.evaluate(taken, ctrl) for ctrl in (False, True)] == [False, True]
    assert screen.press().canvas.evaluate(taken, False)


def test_a_pass_that_raises_shows_a_message_and_loses_nothing(notebook):
    notebook.run(
        "@explorer.rewrite('Relu(x)')\ndef broken(match, x):\n    raise ValueError('no luck')\n"
        "session = explorer.explore(examples.conv_net(), pipeline=[broken])\nsession"
    )
    screen = Screen(notebook.page).click("Next pass")
    expect(screen.root.get_by_role("alert")).to_contain_text("no luck")
    assert screen.painted == 0
    assert notebook.run("explorer.remove_pass('broken')\nprint(len(session.steps))") == "1"


def test_save_as_writes_what_is_lit_now(notebook, tmp_path):
    notebook.run("session = explorer.explore(examples.conv_net())\nsession")
    screen = Screen(notebook.page)
    notebook.run("session.widget.selected = 'block2/Relu'")
    screen.panel("Node")
    screen.click("Highlight producers").press("w")
    screen.root.get_by_label("File to save the region in").fill(str(tmp_path / "region.onnx"))
    screen.click_button("Save as")
    expect(screen.panel("Node")).to_contain_text("Saved")
    onnxruntime.InferenceSession(tmp_path / "region.onnx")
    expected = {node.name for node in examples.conv_net().consumers("block2/Relu")}
    assert {node.name for node in explorer.load(tmp_path / "region.onnx").nodes} == expected
