"""A long log, whose steps the kernel reads as the user goes."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import Screen
from tests.helpers.toy_logs import random_steps, write_log

pytestmark = pytest.mark.browser


@pytest.fixture
def screen(notebook, tmp_path):
    steps = random_steps(200)
    steps[150] = "{"
    notebook.run(f"""
import pytest
patch = pytest.MonkeyPatch()
patch.syspath_prepend({str(Path(__file__).parents[3])!r})
from tests.helpers.toy_logs import install_toy
parsed = install_toy(patch)
session = explorer.explore({str(write_log(tmp_path / "passes.log", steps))!r})
session""")
    yield Screen(notebook.page)
    notebook.run("session.close(); patch.undo()")


def go(screen, text, index):
    screen.root.get_by_label("Filter the passes").fill(text)
    screen.root.locator(f'button.pass[title^="{index}. "]').click()
    return screen.shows_step(index)


def test_a_user_jumps_steps_compares_and_follows_a_node(screen, notebook):
    go(screen, "pass10", 101)
    expect(screen.root.locator("button.pass")).to_have_count(11)
    expect(screen.panel("Changes")).to_contain_text("made101")
    assert notebook.run("print(len(parsed))") == "3"

    screen.click_text("made101").root.focus()
    for _ in range(3):  # Sooner than the kernel answers.
        screen.page.keyboard.press("n")
    panel = screen.shows_step(104).panel("Node")
    expect(panel.locator("h3")).to_contain_text("made101")
    panel.get_by_text("Follow it through the others").click()
    expect(panel).to_contain_text("made by pass101")
    expect(panel).to_contain_text("removed by pass")

    screen.panel("Changes").get_by_label("Compare with").select_option("step 20: pass20")
    expect(screen.root).to_contain_text("Compared with step 20")
    screen.press("t")
    expect(screen.root).not_to_contain_text("Compared with")

    go(screen, "150", 150)
    expect(screen.root.locator(".notice.ending")).to_contain_text("not a toy model")
    assert int(notebook.run("print(len(set(parsed)))")) < 50
