"""The pass list and the side panels, with a kernel behind them."""

import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.helpers.browser import Screen

pytestmark = pytest.mark.browser


def opened(notebook, arguments):
    notebook.run(f"session = explorer.explore({arguments})\nsession")
    return Screen(notebook.page)


def test_clicks_edit_the_pipeline_and_become_python(notebook):
    screen = opened(notebook, "examples.conv_net(), ['infer_shapes', 'fold_constants', 'fuse_pad_conv']")
    waiting = screen.root.locator(".upcoming .name")
    waiting.nth(2).press("Alt+ArrowUp")
    expect(waiting).to_have_text(["infer_shapes", "fuse_pad_conv", "fold_constants"])
    waiting.nth(2).drag_to(waiting.nth(0))
    expect(waiting).to_have_text(["fold_constants", "infer_shapes", "fuse_pad_conv"])
    screen.click("Run infer_shapes")
    screen.click_button("fold_constants")
    field = screen.root.get_by_label("max_growth")
    field.fill("lots")
    field.press("Enter")
    expect(screen.root.get_by_role("alert")).to_contain_text("max_growth is a number")
    expect(field).to_have_value("lots")
    field.fill("123")
    field.press("Enter")
    screen.settle().press("N", "N", "r")
    expect(screen.root.locator('.pass[aria-current="true"]')).to_contain_text("rewrite 1 of 2")
    screen.press("y")
    source = screen.root.get_by_label("steps.py").input_value()
    assert source.strip() == notebook.run("print(session.to_python())")
    assert "max_growth=123" in source and ".switched(False)" in source


def test_a_pass_from_a_cell_appears_branches_and_is_caught_by_verify(notebook, tmp_path):
    screen = opened(notebook, "examples.conv_net(), ['infer_shapes', 'fold_constants']").press("End", "p")
    notebook.run("@explorer.rewrite('Relu(x)')\ndef leaky(match, x):\n    return match.op('LeakyRelu', x)")
    screen.root.locator(".own", has_text="leaky").click()
    screen.click_button("Apply now").shows_step(2).press("v")
    # Padded to more than one message to the kernel can hold.
    image = np.random.default_rng(0).random((2, 3, 32, 32))
    with zipfile.ZipFile(tmp_path / "inputs.npz", "w") as archive, archive.open("image.npy", "w") as member:
        np.save(member, image)
        member.write(bytes(11 << 20))
    screen.root.get_by_label("Inputs", exact=True).set_input_files(tmp_path / "inputs.npz")
    screen.click_button("Verify the steps")
    expect(screen.root.get_by_role("dialog", name="Verify")).to_contain_text("on the given inputs")
    expect(screen.root.locator(".pass span.end")).to_have_text(["✓", "✗"])
    screen.root.get_by_label("Branch", exact=True).select_option(index=0)
    expect(screen.root.locator('.pass[aria-current="true"]')).to_contain_text("fold_constants")
    notebook.run("explorer.remove_pass(leaky)")
    expect(screen.root.locator(".own", has_text="leaky")).to_have_count(0)


def test_cancel_is_heard_while_a_pass_runs(notebook):
    notebook.run(
        "import time\n@explorer.rewrite('Relu(x)')\ndef endless(match, x):\n"
        "    session.ir.cancelled.wait(100)\n    return match.op('Tanh', x)"
    )
    screen = opened(notebook, "examples.conv_net(), ['infer_shapes', endless, 'fold_constants']")
    for _ in range(3):
        screen.root.get_by_label("Run to the end").click()
    expect(screen.root.locator(".progress")).to_contain_text("endless")
    screen.click("Cancel").shows_step(1)
    expect(screen.root.locator(".progress")).to_be_hidden()
    expect(screen.root.locator(".upcoming .name")).to_have_text(["endless", "fold_constants"])
    notebook.run("explorer.remove_pass(endless)")


def test_fast_clicks_each_count_once(notebook):
    screen = opened(notebook, "examples.conv_net()")
    screen.panel("Changes")
    screen.root.get_by_label("Next pass").evaluate(
        "button => { for (let n = 0; n < 8; n++) button.click(); }"
    )
    screen.shows_step(13)
    assert notebook.run("print(len(session.steps), session.index)") == "14 13"
    expect(screen.panel("Changes").locator("h3")).to_contain_text("step 13")
    expect(screen.root.get_by_role("alert")).to_be_hidden()


def test_what_if_shapes_make_a_step_with_its_conflicts(notebook):
    screen = opened(notebook, "examples.conv_net()")
    panel = screen.panel("Shapes")
    screen.click_button("what if")
    panel.get_by_label("Shape of image").fill("n, 4, 32, 32")
    panel.get_by_label("Shape of image").press("Enter")
    screen.shows_step(1)
    screen.click_button("1 conflict")
    expect(panel.locator(".row")).to_contain_text("block1/Conv")


def test_state_follows_cells_and_buttons(notebook):
    screen = opened(notebook, "examples.accumulator()")
    panel = screen.panel("State")
    cells = panel.locator(".plane span")
    notebook.run("for _ in range(50): session.runner.infer({'x': np.float32([[1, 2, 3, 4]])})")
    expect(cells).to_have_text(["50", "100", "150", "200"])
    screen.click_button("Run once")
    expect(cells).to_have_text(["51", "102", "153", "204"])
    panel.get_by_label("Inference", exact=True).fill("2")
    expect(cells).to_have_text(["3", "6", "9", "12"])
    screen.click_button("Rewind")
    expect(cells).to_have_text(["2", "4", "6", "8"])
    screen.click_button("Reset")
    expect(panel.get_by_role("option", name="total")).to_contain_text("empty")
    assert notebook.run("print(session.runner.state['total'])") == "None"


def test_errors_measured_in_a_cell_colour_their_own_step(notebook):
    screen = opened(notebook, "examples.conv_net(), ['fuse_pad_conv']").press("n")
    legend = screen.root.get_by_label("Legend")
    for _ in range(2):
        notebook.run("session.errors();")
        expect(legend).to_contain_text("Relative error")
        screen.click("No overlay")
        expect(legend).to_be_hidden()
    screen.click_button("by total")
    expect(legend).to_be_visible()
    screen.press("p")
    expect(legend).to_be_hidden()


def test_a_captured_tensor_follows_cells_and_steps(notebook):
    screen = opened(notebook, "examples.conv_net(), ['fold_constants']")
    notebook.run("session.widget.selected = 'scores'")
    plane = screen.panel("Node").locator(".capture .plane")
    expect(screen.root.get_by_text("Run and capture")).to_be_visible()
    notebook.run("session.runner.infer();")
    expect(plane).to_be_visible()
    screen.press("n")
    expect(plane).to_have_count(0)
    screen.press("p")
    expect(plane).to_be_visible()


def test_a_selection_becomes_a_config_whose_matches_light_up(notebook, tmp_path):
    screen = opened(notebook, "examples.conv_net()")
    notebook.run("session.widget.selected = 'block2/Conv'")
    screen.panel("Node")
    screen.click_button("Export as an entry…")
    dialog = screen.root.get_by_role("dialog", name="Config entry")
    dialog.get_by_role("combobox").select_option(label="All in block2/")
    screen.settle()
    (tmp_path / "config.json").write_text(dialog.get_by_label("config.json").input_value())
    screen.click_button("transformations_config")
    screen.root.get_by_label("path").fill(str(tmp_path / "config.json"))
    screen.click_button("Save")
    expect(screen.root.locator(".chip")).to_have_text("The config has 1 match")
    expect(screen.panel("Changes").locator(".row")).to_contain_text("block2")
