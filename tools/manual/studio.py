"""A notebook in a browser, and a camera on its widget."""

import io
import sys
from pathlib import Path
from typing import Any

from PIL import Image

from tests.helpers.browser import Screen, new_page
from tests.helpers.lab import Notebook

DOCS = Path(__file__).parents[2] / "docs"
PATIENCE_MS = 300_000
RESTART = "async () => { await jupyterapp.shell.currentWidget.sessionContext.restartKernel(); }"


class Studio:
    def __init__(self, browser: Any, url: str, home: Path) -> None:
        self.page = new_page(browser, width=1340, height=1000, device_scale_factor=1.5)
        self.page.set_default_timeout(PATIENCE_MS)
        self._notebook = Notebook(self.page, url)
        self._home = home
        self._private = [str(each) for each in (home, Path.home(), sys.prefix, DOCS.parent)]
        self._frames: list[tuple[Image.Image, int]] = []

    def clear(self) -> None:
        """Start again with a new kernel, which has none of the last guide's passes."""
        self._notebook.clear()
        self.page.evaluate(RESTART)
        self._notebook = Notebook(self.page)

    def run(self, code: str) -> str:
        """What the code prints."""
        return self._public(self._notebook.run(code).replace(str(self._home), "/path/to"))

    def show(self, code: str = "", height: int = 600) -> Any:
        """Run the code, and give the screen of a new view of its `session`."""
        self._notebook.clear()
        self.run(f"import explorer\n{code}")
        self.run(f"widget = session.new_widget()\nwidget.layout.height = '{height}px'\nwidget")
        self.screen = Screen(self.page)
        return self.screen

    def select(self, node: str) -> None:
        """`node` is Python for a node."""
        self.run(f"widget.selected = ({node}).name")
        self.page.wait_for_timeout(500)
        self.screen.settle()

    def frame(self, seconds: float = 0) -> None:
        """Take a frame of an animation."""
        self.page.mouse.move(0, 0)
        self.page.wait_for_timeout(500)  # Panels fetch their answers after the graph is drawn.
        self.screen.settle()
        self._public(self.screen.root.inner_text())
        shot = self.screen.root.screenshot(style=".explorer, .explorer * { outline: none !important }")
        self._frames.append((Image.open(io.BytesIO(shot)).convert("RGB"), round(seconds * 1000)))

    def save(self, name: str) -> None:
        """Write the frames that were taken, or else what is on screen."""
        if not self._frames:
            self.frame()
        (first, *rest), durations = zip(*self._frames, strict=True)
        options = {"save_all": True, "append_images": rest, "duration": durations} if rest else {}
        first.save(DOCS / "images" / f"{name}.webp", quality=70, method=6, **options)
        self._frames = []

    def _public(self, text: str) -> str:
        if found := [line for line in text.splitlines() if any(path in line for path in self._private)]:
            raise ValueError(f"the manual must not show this machine's paths: {found[0]}")
        return text
