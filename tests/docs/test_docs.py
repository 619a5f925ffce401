"""The manual's examples run, and its links lead somewhere."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import explorer
from tests.helpers.links import MARKDOWN, broken_links
from tools.manual.guides import GUIDES, PART, refresh
from tools.manual.pictures import FOR_GUIDES, FOR_REFERENCE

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


def test_every_picture_is_shown_small_and_made_by_the_script():
    shown = {found for page in PAGES for found in re.findall(r"images/(\w+)\.webp", page.read_text("utf-8"))}
    stored = list((ROOT / "docs/images").iterdir())
    assert shown == {path.stem for path in stored} == {*FOR_GUIDES, *FOR_REFERENCE}
    assert [path.name for path in stored if path.stat().st_size > 400_000] == []
    assert not {*FOR_REFERENCE} & {
        path.stem for path in GUIDES.glob("*.md")
    }  # The command takes either name.


@pytest.mark.parametrize("guide", sorted(GUIDES.glob("*.md")), ids=name)
def test_a_guide_has_its_outputs_and_a_picture(guide):
    parts = list(PART.finditer(guide.read_text("utf-8")))
    assert any(part["picture"] for part in parts) and script(guide.read_text("utf-8"))
    for part in parts:
        if part["code"]:
            compile(part["code"], guide.name, "exec")
            assert bool(part["output"]) == ("print(" in part["code"])


def test_refreshing_a_guide_replaces_only_its_outputs(tmp_path):
    guide = tmp_path / "guide.md"
    first, second = "# T\n\n```py\nloud\n```\n", "\nText.\n\n```py\nquiet\n```\n"
    guide.write_text(f"{first}{second}\n```text\nstale\n```\n")
    for _ in range(2):
        refresh(guide, SimpleNamespace(run={"loud\n": "new", "quiet\n": ""}.get))
        assert guide.read_text() == f"{first}\n```text\nnew\n```\n{second}"


@pytest.mark.parametrize("public", explorer.__all__)
def test_every_public_name_is_documented(public):
    assert re.search(rf":: explorer\.{public}\b", (ROOT / "docs/python.rst").read_text("utf-8"))
    named = getattr(explorer, public)
    members = inspect.getmembers(named, lambda each: isinstance(each, property) or inspect.isfunction(each))
    is_whole = inspect.isclass(named) and named is not explorer.Pass
    assert named.__doc__
    assert not is_whole or [key for key, each in members if key[0] != "_" and not each.__doc__] == []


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
