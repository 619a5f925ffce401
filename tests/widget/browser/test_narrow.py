"""Every control can be reached, and the graph keeps its room, however narrow the page is."""

import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen

pytestmark = pytest.mark.browser

PHONE = {"width": 360, "height": 680, "has_touch": True, "is_mobile": True}

# Those that reach past a side of the explorer, or of a part of it that does not scroll sideways.
CUT_OFF = """(root) => [...root.querySelectorAll("button, input, select")].filter((control) => {
  if (!control.checkVisibility()) return false;
  const { left, right } = control.getBoundingClientRect();
  for (let outer = control.parentElement; root.contains(outer); outer = outer.parentElement) {
    const frame = outer.getBoundingClientRect(), { overflowX } = getComputedStyle(outer);
    if (overflowX === "visible" || (left >= frame.left - 1 && right <= frame.right + 1)) continue;
    return overflowX === "hidden" || outer.matches(".panel");
  }
}).map((control) => control.ariaLabel ?? control.textContent)"""
COVERED = """(root) => [...root.querySelectorAll(":scope > header :is(button, input)")].filter((control) => {
  const { x, y, width, height } = control.getBoundingClientRect();
  return width && !control.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}).map((control) => control.ariaLabel)"""


def assert_all_in_reach(screen, least_graph):
    root = screen.root

    def check():
        assert screen.settle().root.evaluate(CUT_OFF) == []
        box = screen.canvas.bounding_box()
        assert box["width"] >= least_graph and box["height"] >= 200

    root.locator("header").first.scroll_into_view_if_needed()
    assert root.evaluate(COVERED) == []
    for menu in root.locator("[aria-haspopup=menu]").all():
        menu.click()
        check()
        screen.page.keyboard.press("Escape")
    screen.panel("Node")
    for tab in root.locator("aside.right .tabs").get_by_role("tab").all():
        tab.click()
        check()
    if not root.locator("aside.left").is_visible():
        screen.click("Pass list")
    check()
    screen.click("Help")
    check()
    assert screen.click("Text view").root.evaluate(CUT_OFF) == []


def stepped():
    return explorer.explore(examples.conv_net(), ["infer_shapes", "fuse_pad_conv"]).run()


@pytest.mark.parametrize("width", [320, 500, 660, 880])
def test_nothing_is_cut_off_in_an_exported_page(show, width):
    assert_all_in_reach(show(stepped(), width=width, height=660), min(width - 2, 400))


def test_a_toolbar_that_grows_wraps(show):
    screen = show(stepped(), width=700)
    screen.root.get_by_label("Fit", exact=True).evaluate(
        "button => { for (let n = 0; n < 20; n++) button.after(button.cloneNode(true)); }"
    )
    assert screen.root.evaluate(CUT_OFF) == screen.root.evaluate(COVERED) == []


def test_on_a_phone_a_tap_opens_a_panel_under_the_node(show):
    screen = show(explorer.explore(examples.conv_net()), **PHONE)
    lowest = max(screen.place("Relu", nth) for nth in range(screen.texts().count("Relu")))
    screen.canvas.tap(position=dict(zip("xy", lowest, strict=True)))
    heading = screen.settle().root.get_by_role("tabpanel", name="Node").locator("h3")
    expect(heading).to_contain_text("Relu")
    expect(heading).to_be_in_viewport(ratio=1)
    assert "Relu" in screen.texts()
    screen.root.get_by_label("Pass list").tap()
    expect(screen.root.get_by_role("tabpanel", name="Passes")).to_be_in_viewport(ratio=1)
    screen.root.get_by_label("Pass list").tap()
    whole = screen.settle().canvas.bounding_box()["height"]
    assert whole > 500
    assert screen.press("1").canvas.bounding_box()["height"] < whole
    assert screen.press("Escape").canvas.bounding_box()["height"] == whole


@pytest.mark.slow
def test_in_a_small_window_beside_the_file_browser(notebook):
    page, size = notebook.page, notebook.page.viewport_size
    toggle = "() => jupyterapp.commands.execute('application:toggle-left-area')"
    was_open = page.locator("#filebrowser").is_visible()
    try:
        page.set_viewport_size({"width": 800, "height": 900})
        page.evaluate("() => jupyterapp.shell.activateById('filebrowser')")
        expect(page.locator("#filebrowser")).to_be_visible()
        notebook.run("session = explorer.explore(examples.conv_net())\nsession.step()\nsession")
        screen = Screen(page)
        assert_all_in_reach(screen, screen.root.bounding_box()["width"] - 2)
    finally:
        page.set_viewport_size(size)
        if not was_open:
            page.evaluate(toggle)
