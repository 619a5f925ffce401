"""Focus, caret, typed text and scroll positions outlast steps, selections and answers that arrive."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen

pytestmark = pytest.mark.browser

PASSES = ["infer_shapes", "fuse_pad_conv", "fuse_matmul_add", "eliminate_dropout", "eliminate_dead_code"]
STEPPED = f"session = explorer.explore(examples.conv_net(), {PASSES}).run()\nsession.goto(1)"
UNSTEPPED = f"session = explorer.explore(examples.conv_net(), {PASSES})"
DECODED = (
    "session = explorer.explore(examples.tiny_decoder(layers=6), ['infer_shapes']).run()\n"
    "for token in range(8): session.runner.infer({'token': [[token]]})"
)
EXECUTE = """(code) => {
  jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({ code });
}"""


def in_lab(notebook, source):
    notebook.run(f"{source}\nsession")
    return Screen(notebook.page)


@pytest.fixture(params=["lab", "page"])
def opened(request):
    """`opened(source)` shows the `session` that the source makes, in JupyterLab or in an exported page."""

    def in_page(source):
        names = {"explorer": explorer, "examples": examples}
        exec(source, names)
        return request.getfixturevalue("show")(names["session"], height=500)

    if request.param == "page":
        return in_page
    return lambda source: in_lab(request.getfixturevalue("notebook"), source)


def click_from_afar(screen, locator):
    """As a change from a cell or from another view does, this leaves the focus alone."""
    locator.dispatch_event("click")
    screen.settle()


def step(screen, label="Next pass"):
    before = screen.painted
    click_from_afar(screen, screen.root.get_by_label(label, exact=True))
    assert screen.painted != before


def press(screen, *keys):
    """Wherever the focus is."""
    for key in keys:
        screen.page.keyboard.press(key)
        screen.settle()


def type_around_caret(screen, field, before, after):
    field.fill(before + after)
    press(screen, *["ArrowLeft"] * len(after))


def scroll(locator, top):
    assert locator.evaluate("(element, top) => (element.scrollTop = top, element.scrollTop)", top) == top


@contextmanager
def kernel_held(screen, gate):
    screen.page.evaluate(
        EXECUTE, f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    )
    try:
        yield
    finally:
        gate.touch()
    screen.settle()


def test_enter_steps_again_and_again_on_the_toolbar_and_in_the_pass_list(opened):
    screen = opened(STEPPED)
    button = screen.root.get_by_label("Next pass")
    button.focus()
    press(screen, *["Enter"] * 5)
    assert screen.painted == 5
    expect(button).to_be_focused()
    screen.root.locator(".pass").first.focus()
    for index in 1, 2, 3:
        press(screen, "ArrowDown", "Enter")
        assert screen.painted == index
        expect(screen.root.locator('.pass[aria-current="true"]')).to_be_focused()


@pytest.mark.parametrize(
    ("title", "tab", "label"),
    [("Changes", None, "Filter changes"), ("Shapes", "types", "Filter shapes"), ("Node", None, "Search")],
)
def test_typing_goes_on_through_steps(opened, title, tab, label):
    screen = opened(STEPPED)
    screen.panel(title)
    if tab:
        screen.click_button(tab)
    field = screen.root.get_by_label(label, exact=True)
    type_around_caret(screen, field, "b", "k2")
    for letter in "loc":
        step(screen)
        press(screen, letter)
    expect(field).to_have_value("block2")
    expect(field).to_be_focused()


def test_a_long_list_keeps_its_place_and_its_row_through_selections_and_steps(opened):
    screen = opened(STEPPED)
    panel = screen.panel("Shapes")
    screen.click_button("types")
    scroll(panel, 200)
    panel.locator(".row").nth(6).focus()
    press(screen, "ArrowDown", "ArrowDown")
    expect(panel.locator(".row").nth(8)).to_have_attribute("aria-selected", "true")
    step(screen)
    expect(panel.locator(".row").nth(8)).to_be_focused()
    assert panel.evaluate("panel => panel.scrollTop") == 200


def test_the_node_panel_keeps_its_controls_through_steps(opened):
    screen = opened(STEPPED)
    screen.root.get_by_label("Search", exact=True).fill("op:Conv block2")
    screen.settle()
    press(screen, "Enter")
    panel = screen.panel("Node")
    panel.get_by_text("About Conv").click()
    depth = panel.get_by_label("How far to highlight")
    depth.focus()
    scroll(panel, 30)
    for chosen in "1", "2":
        press(screen, "ArrowDown")
        step(screen)
        expect(depth.locator("option:checked")).to_have_text(chosen)
    expect(depth).to_be_focused()
    expect(panel.locator(".doc")).to_be_visible()
    assert panel.evaluate("panel => panel.scrollTop") == 30


def test_sliders_move_by_key_and_by_drag_while_answers_arrive(opened):
    screen = opened(DECODED)
    panel = screen.panel("State")
    variables = panel.get_by_label("Variables", exact=True)
    scroll(variables, 40)
    timeline = panel.get_by_label("Inference", exact=True)
    timeline.focus()
    for _ in range(5):
        screen.page.keyboard.press("ArrowLeft")
    expect(variables.get_by_role("option").first).to_contain_text("1×2×3×8")
    step(screen, "Previous pass")
    expect(timeline).to_be_focused()
    assert variables.evaluate("list => list.scrollTop") == 40

    panel.get_by_label("Axis of the columns").select_option(index=1)
    slider, mouse = screen.settle().root.get_by_label("Index on axis 3"), screen.page.mouse
    box, places = slider.bounding_box(), []
    mouse.move(box["x"] + 4, box["y"] + box["height"] / 2)
    mouse.down()
    for share in 0.3, 0.6, 1:
        mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        screen.settle()
        places.append(int(slider.input_value()))
    mouse.up()
    assert places == [2, 4, 7]


def test_the_variable_filter_outlasts_a_step_and_another_variable(opened):
    screen = opened(DECODED)
    panel = screen.panel("State")
    type_around_caret(screen, panel.get_by_label("Filter variables"), "", "key")
    step(screen, "Previous pass")
    click_from_afar(screen, panel.get_by_role("option", name="3.key"))
    press(screen, "2", ".")
    expect(panel.get_by_label("Variables", exact=True).locator(".tail")).to_have_text(["2.key"])


def test_keys_stay_in_the_explorer_when_the_focused_control_goes(opened):
    screen = opened(STEPPED).press("j")
    screen.root.locator(".chip").focus()
    press(screen, "Enter", "n")  # The chip is removed.
    screen.root.get_by_label("Compare with").evaluate(
        "select => select.closest('.panel').querySelector('.row').focus()"
    )
    press(screen, "1", "n")  # Its panel is hidden.
    screen.root.get_by_label("Next pass").focus()
    press(screen, "x")  # To JupyterLab, x means to cut the cell.
    screen.click("View options").click("Dim shape arithmetic")
    press(screen, "n")
    assert screen.painted == 4
    press(screen, *["Escape"] * 3)
    step(screen)
    expect(screen.root.and_(screen.page.locator(":focus-within"))).to_have_count(0)  # It was left on purpose.


@pytest.mark.parametrize("has_move_before", [True, False])
def test_a_pass_is_switched_and_moved_again_and_again(notebook, has_move_before):
    screen = in_lab(notebook, UNSTEPPED)
    if not has_move_before:
        screen.root.locator(".steps").evaluate("list => { list.moveBefore = undefined; }")
    switch = screen.root.get_by_label("Run fuse_pad_conv")
    switch.focus()
    for is_on in False, True, False:
        press(screen, "Enter")
        expect(switch).to_be_checked(checked=is_on)
    press(screen, "Alt+ArrowDown", "Alt+ArrowDown", "Alt+ArrowDown", "Alt+ArrowUp")
    expect(screen.root.locator(".upcoming .name").nth(3)).to_have_text("fuse_pad_conv")
    step(screen)
    expect(switch).to_be_focused()


def test_what_is_typed_while_the_kernel_is_busy_outlasts_its_answer(notebook, tmp_path):
    screen = in_lab(notebook, UNSTEPPED)
    screen.panel("Shapes")
    field, keyboard = screen.click_button("what if").root.get_by_label("Shape of image"), screen.page.keyboard
    with kernel_held(screen, tmp_path / "gate"):
        field.fill("2,3,32,32")
        for key in "Enter", "Home", "1":
            keyboard.press(key)
    screen.shows_step(1)
    press(screen, "0")
    expect(field).to_have_value("102,3,32,32")
    press(screen, "Enter")
    expect(field).to_have_value("102, 3, 32, 32")
    step(screen, "Previous pass")
    expect(field).to_have_value("2, 3, 32, 32")
    expect(field).to_be_focused()


def test_the_page_is_busy_until_the_last_question_is_answered(notebook, tmp_path):
    screen = in_lab(notebook, STEPPED)
    panel = screen.panel("Shapes")
    screen.click_button("types")
    panel.locator(".rows").evaluate(
        """(rows) => {
          window.counts = new Set();
          new MutationObserver(() => counts.add(rows.children.length)).observe(rows, { childList: true });
        }"""
    )
    with kernel_held(screen, tmp_path / "gate"):
        panel.get_by_label("Filter shapes").fill("block")
        panel.get_by_label("Filter shapes").fill("softmax")
        assert screen.root.get_attribute("aria-busy") == "true"
    assert screen.page.evaluate("[...counts]") == [1]  # The answer for "block" was never shown.


def test_enter_waits_for_the_hits_of_what_was_typed(notebook, tmp_path):
    screen = in_lab(notebook, UNSTEPPED).press("/")
    with kernel_held(screen, tmp_path / "gate"):
        screen.page.keyboard.type("op:Conv\n\n")
    expect(screen.panel("Node").locator("p.name")).to_have_text("block2/Conv")


def test_a_card_stays_inside_a_page_that_narrows(show):
    session = explorer.explore(examples.conv_net(), ["fuse_pad_conv"]).run()
    session.verify()
    screen = show(session).click("Verify")
    screen.page.set_viewport_size({"width": 400, "height": 600})
    expect(screen.settle().root.get_by_role("dialog", name="Verify")).to_be_in_viewport(ratio=1)


def test_a_form_and_a_legend_keep_their_text_while_a_cell_steps(notebook):
    screen = in_lab(
        notebook, "session = explorer.explore(examples.conv_net(), ['infer_shapes'] * 2 + ['fold_constants'])"
    )
    screen.press("n", "o", "o")
    size = screen.root.get_by_label("Legend").get_by_label("batch")
    size.fill("2")
    screen.page.evaluate(EXECUTE, "session.step()")
    press(screen.shows_step(2), "5")
    expect(size).to_have_value("25")
    press(screen, "Enter", "ArrowUp", "ArrowUp")
    expect(size).to_have_value("27")

    growth = screen.click_button("fold_constants").root.get_by_label("max_growth")
    type_around_caret(screen, growth, "1", "3")
    screen.page.evaluate(EXECUTE, "session.goto(0)")
    press(screen.shows_step(0), "2")
    expect(growth).to_have_value("123")
    press(screen, "Escape")
    expect(screen.root.get_by_role("button", name="fold_constants", exact=True)).to_be_focused()


def test_enter_runs_one_inference_after_another(notebook):
    screen = in_lab(
        notebook, "session = explorer.explore(examples.accumulator())\nsession.widget.selected = 'sum'"
    )
    screen.panel("State").get_by_role("button", name="Run once").focus()
    press(screen, "Enter", "Enter", "Enter")
    panel = screen.panel("Node")
    panel.get_by_role("button", name="Run and capture").focus()
    press(screen, "Enter", "Enter")
    expect(panel.locator(".capture dd").first).to_have_text("4")
