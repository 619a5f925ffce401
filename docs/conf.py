"""The manual as a site: `sphinx-build -W docs build/site`."""

import re
from pathlib import Path

from sphinx.application import Sphinx

project = html_title = "IR Explorer"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_copybutton"]
myst_heading_anchors = 4
default_role = "literal"  # Docstrings mark code as Markdown does.
autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_typehints = "none"  # They would name the classes behind the public ones.
toc_object_entries_show_parents = "hide"

html_theme = "furo"  # It uses the reader's own fonts, and loads nothing from elsewhere.
html_static_path = ["style.css"]
html_css_files = ["style.css"]
html_copy_source = html_show_copyright = False


def fill_changelog(_: Sphinx, page: str, source: list[str]) -> None:
    if page == "changelog":
        source[0] = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "](")


def add_contents(_: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar lists the pages that each section of the index links to, so that is the only list."""
    if page != "index":
        return
    listed = set()
    for section in source[0].split("\n## ")[1:]:
        links = re.findall(r"\[([^]]+)\]\((\w[\w/-]*)\.(?:md|rst)\)", section)
        if pages := [f"{text} <{target}>" for text, target in links if target not in listed]:
            listed.update(target for _, target in links)
            caption = section.partition("\n")[0]
            source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])


def setup(app: Sphinx) -> None:
    app.connect("source-read", fill_changelog)
    app.connect("source-read", add_contents)
