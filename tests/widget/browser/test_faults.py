"""The widget when the page or the kernel is not given a quiet moment."""

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import Screen
from tests.helpers.lab import KERNEL_READY, RUN_CELL

pytestmark = pytest.mark.browser

CLICK = (
    """(root, labels) => labels.forEach((label) => root.querySelector(`[aria-label="${label}"]`).click())"""
)


def test_a_reloaded_page_goes_on_where_it_was(notebook):
    notebook.run("session = explorer.explore(examples.conv_net())\nsession")
    Screen(notebook.page).click("Next pass").shows_step(2)
    notebook.page.evaluate("() => jupyterapp.commands.execute('docmanager:save')")
    notebook.page.reload()
    notebook.page.wait_for_function(KERNEL_READY)
    screen = Screen(notebook.page).shows_step(2).click("Next pass").shows_step(3)
    assert "Conv" in screen.texts() and notebook.run("print(session.index)") == "3"


def test_fast_clicks_while_a_cell_runs_all_count(notebook, tmp_path):
    notebook.run("session = explorer.explore(examples.conv_net())\nsession")
    screen, gate = Screen(notebook.page), tmp_path / "gate"
    waiting = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    notebook.page.evaluate(f"(source) => {{ ({RUN_CELL})(source); }}", waiting)
    try:
        screen.root.evaluate(CLICK, ["Next pass"] * 6)
    finally:
        gate.touch()
    screen.shows_step(11).root.evaluate(CLICK, ["Previous pass"] * 3 + ["Next pass"])  # The sixth that acts.
    screen.shows_step(5)
    assert notebook.run("print(session.index, len(session.steps), len(session.branches))") == "5 12 1"


def test_twenty_widgets_work_and_leave_nothing(notebook):
    notebook.run(
        "import gc, threading, weakref, ipywidgets\n"
        "sessions = [explorer.explore(examples.accumulator()) for _ in range(20)]\n"
        "display(*sessions)"
    )
    expect(notebook.page.locator(".explorer")).to_have_count(20)
    for index in 0, 19:
        notebook.page.locator(".explorer").nth(index).scroll_into_view_if_needed()
        Screen(notebook.page, index).click("Next pass").shows_step(2)
    assert notebook.run("print(sum(each.index for each in sessions))") == "4"
    notebook.run(
        "kept = [weakref.ref(each.ir) for each in sessions]\n[each.widget.close() for each in sessions];"
    )
    expect(notebook.page.locator(".explorer")).to_have_count(0)
    assert notebook.run("del sessions\ngc.collect()\nprint(sum(each() is not None for each in kept))") == "0"
    assert not notebook.page.errors


def test_a_model_overwritten_under_the_widget_gives_a_message(notebook, tmp_path):
    path = tmp_path / "model.onnx"
    notebook.run(
        "b = explorer.GraphBuilder()\nb.output(b.op('Neg', np.ones(4096, 'f4')), 'y')\n"
        f"b.build().save({str(path)!r})\n"
        f"session = explorer.explore({str(path)!r}, ['fold_constants'])\nsession"
    )
    screen = Screen(notebook.page)
    path.write_bytes(b"")
    screen.click("Next pass")
    expect(screen.root.get_by_role("alert")).to_contain_text("has changed since it was opened")
    assert screen.painted == 0 and "Neg" in screen.texts()
