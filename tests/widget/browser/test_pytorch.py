import re

import pytest
from playwright.sync_api import expect

import explorer
from tests.dialects.pytorch.stored import FOLDER

pytestmark = pytest.mark.browser


def test_a_program_shows_its_modules_its_source_and_its_buffers(show):
    screen = show(explorer.explore(FOLDER / "state.pt2"))
    expect(screen.panel("State").get_by_role("option", name="ring")).to_have_attribute(
        "title", re.compile(r"f32\[4, 3\]")
    )
    screen.press("e", "f")
    assert "norm" in screen.texts()
    screen.click_text("write_back")
    expect(screen.panel("Node")).to_contain_text("self.ring[1:] = self.ring[:-1].clone()")
