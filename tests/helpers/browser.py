"""Driving the page in Chromium as a user would: by what is written on it."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

NO_BROWSER = "no Chromium found: put `chromium` on PATH, or run `python -m playwright install chromium`"
PATIENCE_MS = 40_000
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

# Notes each text that the last paint put on a canvas, and where. A paint starts by resetting the transform.
NOTE_TEXTS = """
const context = CanvasRenderingContext2D.prototype, { fillText, resetTransform } = context;
context.resetTransform = function () { this.canvas.texts = []; resetTransform.call(this); };
context.fillText = function (text, x, y) {
  const at = this.getTransform().transformPoint({ x: x + this.measureText(text).width / 2, y });
  if (at.x >= 0 && at.y >= 0 && at.x < this.canvas.width && at.y < this.canvas.height)
    this.canvas.texts?.push([text, at.x / devicePixelRatio, at.y / devicePixelRatio]);
  fillText.call(this, text, x, y);
};
"""
NEXT_FRAMES = "() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        named = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
        if named is None and not Path(playwright.chromium.executable_path).exists():
            (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_BROWSER)
        browser = playwright.chromium.launch(executable_path=named, args=[LOOPBACK_ONLY])
        expect.set_options(timeout=PATIENCE_MS / 2)
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, width=1400, height=800, noting_texts=True, **options):
    """Its `errors` lists the exceptions that scripts did not catch."""
    page = browser.new_page(viewport={"width": width, "height": height}, reduced_motion="reduce", **options)
    page.set_default_timeout(PATIENCE_MS)
    if noting_texts:
        page.add_init_script(NOTE_TEXTS)
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(error))
    return page


class Screen:
    """One explorer on a page. Every action waits until its result is drawn."""

    def __init__(self, page, index=0):
        self.page = page
        self.root = page.locator(".explorer").nth(index)
        self.canvas = self.root.locator("canvas").first
        self.settle()

    def settle(self):
        self.root.and_(self.page.locator('[data-painted][aria-busy="false"]')).wait_for()
        self.page.evaluate(NEXT_FRAMES)
        return self

    @property
    def painted(self):
        return int(self.root.get_attribute("data-painted"))

    def shows_step(self, index):
        expect(self.root).to_have_attribute("data-painted", str(index))
        return self.settle()

    def texts(self):
        """What is written in the visible part of the graph."""
        return [text for text, _, _ in self._drawn()]

    def place(self, text, nth=0):
        """The middle of a text on the canvas, counting from the top."""
        places = sorted((y, x) for each, x, y in self._drawn() if each == text)
        assert places, f"{text!r} is not among {self.texts()}"
        return places[nth][::-1]

    def wait_for_text(self, text):
        drawn = "([canvas, text]) => canvas.texts.some(([each]) => each === text)"
        self.page.wait_for_function(drawn, arg=[self.canvas.element_handle(), text])

    def click_text(self, text, nth=0):
        x, y = self.place(text, nth)
        self.canvas.click(position={"x": x, "y": y})
        return self.settle()

    def click(self, label):
        self.root.get_by_label(label, exact=True).click()
        return self.settle()

    def click_button(self, name):
        """The last by this name, which is that of a card if one is open."""
        self.root.get_by_role("button", name=name, exact=True).last.click()
        return self.settle()

    def press(self, *keys):
        self.root.focus()
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()
        return self

    def panel(self, title):
        """Show a right-hand tab, and return its content."""
        if not self.root.locator("aside.right").is_visible():
            self.click("Side panel")
        self.root.get_by_role("tab", name=title, exact=True).click()
        self.settle()
        return self.root.get_by_role("tabpanel", name=title, exact=True)

    def _drawn(self):
        return self.canvas.evaluate("canvas => canvas.texts")
