"""The Profile panel."""

import pytest
from playwright.sync_api import expect

import explorer
from tests.helpers.browser import Screen
from tests.session.test_profile import profiled_elsewhere, residual_net, saved
from tests.session.test_unfused import norms

pytestmark = pytest.mark.browser


def test_a_page_keeps_the_profile_and_a_kernel_lights_its_nodes(show):
    session = explorer.explore(residual_net())
    session.profile(threads=1, repeats=7)
    screen = show(session)
    panel = screen.root.get_by_role("tabpanel", name="Profile")
    expect(screen.root.get_by_label("Legend")).to_contain_text("Time")
    first = panel.locator(".row").first
    expect(first).to_contain_text("block.1/first")
    expect(first).to_contain_text("FLOP/s")
    first.click()
    expect(first).to_contain_text("Conv + Relu")
    expect(screen.root.locator(".chip")).to_have_text("Conv")
    panel.get_by_role("button", name="block.1: ").click()
    expect(screen.root.locator(".chip")).to_have_text("block.1")
    expect(panel.get_by_role("button", name="block.1/first: ")).to_be_visible()
    panel.get_by_role("button", name="all: ").click()
    expect(screen.root.locator(".chip")).to_have_count(0)
    screen.click_button("By op type")
    expect(first).to_contain_text("×6")


def test_a_block_that_did_not_fuse_is_one_click_away(show):
    session = explorer.explore(norms("axis"))
    session.profile(repeats=1)
    screen = show(session)
    screen.panel("Profile").get_by_text("3 of 4 became LayerNormalization").click()
    screen.wait_for_text("ReduceMean")


def test_profiling_comparing_and_reading_in_a_notebook(notebook, tmp_path):
    path = saved(residual_net(), tmp_path / "net.onnx")
    notebook.run(f"session = explorer.explore({str(path)!r}).run()\nsession")
    screen = Screen(notebook.page)
    panel = screen.panel("Profile")
    panel.get_by_label("Runtime").select_option("openvino")
    panel.get_by_label("Time against").select_option(index=1)
    screen.click_button("Run and profile")
    expect(panel.locator("h3")).to_contain_text("OpenVINO")
    expect(panel.locator(".verdict")).to_contain_text("the baseline takes")
    notebook.run("session.goto(0);")
    panel.get_by_text("Profile again").click()
    panel.get_by_label("Inputs or a profile").set_input_files(profiled_elsewhere(path, "onnxruntime"))
    expect(panel.locator("h3")).to_contain_text("onnxruntime, from net_")
