"""Relative links in Markdown."""

import re
from urllib.parse import unquote, urlsplit

from lxml import html
from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt().enable("table")


def broken_links(text, page):
    """The links and images in `text`, which is at the path `page`, that lead to no file or heading."""
    return [link for *_, link, _ in _document(text).iterlinks() if not _resolves(urlsplit(link), page)]


def _document(text):
    return html.fromstring(f"<div>{MARKDOWN.render(text)}</div>")


def _resolves(link, page):
    if link.scheme or link.netloc:
        return True
    target = page.parent / unquote(link.path) if link.path else page
    if not link.fragment or target.suffix != ".md" or not target.exists():
        return target.exists()
    headings = _document(target.read_text(encoding="utf-8")).xpath("h1|h2|h3|h4|h5|h6")
    anchors = (re.sub(r"[^\w\- ]", "", each.text_content().lower()).replace(" ", "-") for each in headings)
    return unquote(link.fragment) in anchors
