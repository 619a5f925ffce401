"""Sizes and colours, shared with the page through style.json, and how wide text comes out."""

import json
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

STYLE: dict[str, Any] = json.loads(Path(__file__).with_name("style.json").read_bytes())
SIZE: dict[str, int] = STYLE["size"]

# In ems, a little wider than common sans-serif fonts: the viewer's font is not known here.
_NARROW = dict.fromkeys("ijlI.,:;'|!· ", 0.29) | dict.fromkeys("frt/()[]-", 0.39)
_LETTER_WIDTHS = _NARROW | dict.fromkeys("mwMW…◆", 0.92)


@lru_cache(maxsize=8192)
def text_width(text: str, size: int) -> float:
    def width(letter: str) -> float:
        return 1.0 if east_asian_width(letter) in "WF" else 0.7 if letter.isupper() else 0.61

    return size * sum(_LETTER_WIDTHS.get(letter) or width(letter) for letter in text)


def list_text(elements: Iterable[str], letters: int) -> str:
    """Cut between elements, never inside a number."""
    kept: list[str] = []
    length = 0
    for element in elements:
        length += len(element) + 2
        if length > letters and kept:
            return f"[{', '.join(kept)}, …]"
        kept.append(element)
    return f"[{', '.join(kept)}]"


def shorten(text: str, letters: int) -> str:
    """Names differ at their end as often as at their start, so the middle goes."""
    if len(text) <= letters:
        return text
    head = (letters - 1) // 2
    return f"{text[:head]}…{text[head + 1 - letters :]}"
