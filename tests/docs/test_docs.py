"""The manual's examples run, and its links lead somewhere."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.links import MARKDOWN, broken_links

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def script(text):
    """The ```python blocks, each line at its number in the page, so that a traceback points there."""
    lines = [""] * (text.count("\n") + 1)
    for token in MARKDOWN.parse(text):
        if token.type == "fence" and token.info.strip() == "python":
            code, first = token.content.splitlines(), token.map[0] + 1
            lines[first : first + len(code)] = code
    return "\n".join(lines).rstrip()


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if script(page.read_text("utf-8"))], ids=name)
def test_examples_run(page, tmp_path):
    # A process for each page, since examples register passes and languages.
    source = tmp_path / f"{page.stem}_page.py"
    source.write_text(script(page.read_text("utf-8")), "utf-8")
    environment = os.environ | {"PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, source], cwd=tmp_path, env=environment, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_resolve(page):
    assert broken_links(page.read_text("utf-8"), page) == []


def test_only_python_blocks_are_taken():
    assert script("# T\n```python\na\n```\n```py\nb\n```\n- item\n  ```python\n  c\n  ```\n") == (
        "\n\na" + "\n" * 7 + "c"
    )


def test_broken_links_are_found(tmp_path):
    (tmp_path / "a b.md").write_text("## The `run` extra, again")
    good = "[a](a%20b.md) [b](a%20b.md#the-run-extra-again) [c](https://example.org/x) `[d](code.md)`"
    bad = '[e](gone.md) [f](a%20b.md#gone) ![g](gone.png) <img src="lost.png">'
    found = broken_links(f"{good} {bad}", tmp_path / "page.md")
    assert found == ["gone.md", "a%20b.md#gone", "gone.png", "lost.png"]
