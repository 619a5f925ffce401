"""In real JupyterLab, a session lives as long as an output shows it."""

import time

import pytest

from tests.helpers.browser import Screen

pytestmark = pytest.mark.browser

OPEN = """
def opened():
    made = explorer.explore(examples.conv_net())
    made.runner.infer()
    seen.append(weakref.ref(made.ir))
    return made
opened()"""
ALIVE = "print(*(int(each() is not None) for each in seen))"


def test_a_session_goes_with_its_output_and_outlives_a_reload(notebook):
    notebook.run("import gc, weakref\nseen = []")
    notebook.run(OPEN)
    for _ in range(2):
        Screen(notebook.page).click("Next pass").shows_step(2)
        notebook.run_again()
    assert notebook.run(ALIVE) == "0 0 1"

    notebook.reload()
    notebook.run("gc.collect();")
    Screen(notebook.page).click("Next pass").shows_step(2)
    notebook.run_again(3)
    Screen(notebook.page).shows_step(0)
    assert notebook.run(ALIVE) == "0 0 0 1"

    notebook.clear()
    deadline = time.monotonic() + 20
    while notebook.run(ALIVE) != "0 0 0 0":
        assert time.monotonic() < deadline
        time.sleep(0.5)


def test_a_named_session_is_shown_again_and_closed(notebook):
    notebook.run("session = explorer.explore(examples.conv_net())")
    notebook.run("session")
    Screen(notebook.page).click("Next pass")
    notebook.run_again()
    Screen(notebook.page).click("Next pass").shows_step(3)
    notebook.run("session.close()")
    notebook.page.locator(".explorer").wait_for(state="detached")
    assert not notebook.page.errors
