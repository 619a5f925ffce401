"""Sharing the keyboard with JupyterLab, and keeping the user's place through a reload."""

import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen

pytestmark = pytest.mark.browser

NOTE_COMMANDS = """() => {
  if (!window.commands) jupyterapp.commands.commandExecuted.connect((_, { id }) => window.commands.push(id));
  window.commands = [];
}"""
LEAVE = """() => {
  const notebook = jupyterapp.shell.currentWidget.content;
  notebook.activeCellIndex = notebook.widgets.length - 1;
  notebook.activeCell.editor.focus();
}"""
DECODER = "session = explorer.explore(examples.tiny_decoder(layers=6), ['infer_shapes']).run()"


def test_the_notebooks_shortcuts_work_from_the_graph_a_button_and_a_field(notebook):
    notebook.run("explorer.explore(examples.conv_net())")
    page, screen = notebook.page, Screen(notebook.page)
    for label in "Graph", "Fit", "Search":
        screen.click(label)
        page.evaluate(NOTE_COMMANDS)
        with page.expect_response(lambda reply: reply.request.method == "PUT" and ".ipynb" in reply.url):
            page.keyboard.press("Control+s")
        page.keyboard.press("x")
        assert "notebook:cut-cell" not in page.evaluate("commands")
    page.keyboard.type(" y")
    for key in "Control+Backspace", "Control+a":
        page.keyboard.press(key)
    page.keyboard.type("z")
    expect(screen.root.get_by_label("Search", exact=True)).to_have_value("z")

    screen.press("Control+Shift+c")
    expect(page.locator(".lm-CommandPalette-input")).to_be_focused()
    page.keyboard.press("Escape")
    screen.click("Next pass").shows_step(2).root.focus()
    page.keyboard.press("Control+Enter")
    screen.shows_step(0)


def test_the_focus_is_inside_after_a_click_on_anything(notebook):
    notebook.run("session = explorer.explore(examples.conv_net())\nsession.step()\nsession")
    notebook.run("pass")
    page, screen = notebook.page, Screen(notebook.page)
    screen.panel("Changes")
    targets = ".stepping .title", "[aria-label=Fit]", "aside.left", "[role=tab]", "[aria-haspopup]", "canvas"
    for selector in targets:
        page.evaluate(LEAVE)
        screen.root.locator(selector).first.click()
        screen.settle().page.wait_for_timeout(100)  # JupyterLab moves the focus a little later.
        assert screen.root.evaluate("root => root.contains(document.activeElement)"), selector


def test_escape_closes_one_thing_at_a_time(show):
    session = explorer.explore(examples.conv_net(), ["fuse_pad_conv"]).run()
    session.verify()
    screen = show(session).click("Verify").click_text("Relu")
    root, keyboard = screen.root, screen.page.keyboard
    screen.press("?")
    for name in "Keys", "Verify":
        expect(root.get_by_role("dialog", name=name)).to_be_visible()
        keyboard.press("Escape")
        expect(root.get_by_role("dialog", name=name)).to_be_hidden()
    for label, opened in (
        ("View options", "[role=menu]"),
        ("Overlay", "[role=menu]"),
        ("Search", ".results"),
        ("Text view", "> .text"),
    ):
        expect(screen.click(label).root.locator(opened)).to_be_visible()
        keyboard.press("Escape")
        expect(root.locator(opened)).to_be_hidden()
        assert root.evaluate("root => root.contains(document.activeElement)")
    expect(screen.panel("Node").locator("h3")).to_contain_text("Relu")


def arrange(screen):
    """Returns what is then on the canvas, and where one of the boxes is."""
    screen.press("c").click_text(next(text for text in screen.texts() if text.startswith("layer")))
    screen.panel("Shapes")
    screen.root.get_by_label("Search", exact=True).fill("op:MatMul")
    return screen.settle().press("o", "Shift+ArrowDown", "-").texts(), screen.place("layers.1")


def assert_as_arranged(screen, texts, place):
    expect(screen.root.get_by_label("Search", exact=True)).to_have_value("op:MatMul")
    expect(screen.root.get_by_label("Legend", exact=True)).to_contain_text("Parameters")
    expect(screen.root.get_by_role("tabpanel", name="Shapes")).to_be_visible()
    assert screen.settle().texts() == texts
    assert screen.place("layers.1") == pytest.approx(place, abs=1)


def test_an_exported_page_keeps_its_place_through_a_reload(show):
    screen = show(explorer.explore(examples.tiny_decoder(layers=6), ["infer_shapes"]).run())
    texts, place = arrange(screen.press("p"))
    screen.page.reload()
    assert_as_arranged(screen.shows_step(0), texts, place)


@pytest.mark.slow
def test_a_widget_keeps_its_place_through_a_reload_and_starts_afresh_when_shown_again(notebook):
    notebook.run(f"{DECODER}\nsession.widget.overlay({{}}, 'Mine')")
    notebook.run("session")
    texts, place = arrange(Screen(notebook.page))
    notebook.reload()
    assert_as_arranged(Screen(notebook.page), texts, place)
    notebook.run_again()
    expect(notebook.page.get_by_label("Legend", exact=True)).to_contain_text("Mine")
    expect(notebook.page.locator(".explorer").get_by_label("Search", exact=True)).to_have_value("")
