"""Reading and writing XML attributes."""

import re
from collections.abc import Mapping
from functools import lru_cache

from lxml import etree
from lxml.etree import _Element

_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "\t\n\r"} | str.maketrans(
    {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;"}
)
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NAME = re.compile(r"[^\W\d][\w.-]*")
_SPECIAL = re.compile('[\x00-\x1f&<>"\ud800-\udfff\ufffe\uffff]')


def integer(element: _Element, attribute: str) -> int:
    try:
        return int(element.get(attribute, ""))
    except ValueError:
        text = element.get(attribute)
        found = "is missing" if text is None else f"is '{text[:40]}', not a whole number"
        raise ValueError(f"{attribute} of <{element.tag}> on line {element.sourceline} {found}") from None


def attributes_of(element: _Element) -> list[tuple[str, str]]:
    return element.items()  # type: ignore[return-value]  # The stubs allow bytes, which lxml never gives.


def children(element: _Element) -> list[_Element]:
    """Slicing takes half the time of iterating."""
    return element[:]  # type: ignore[index, return-value]  # The stubs lack slices.


def source_text(element: _Element) -> str:
    return etree.tostring(element, encoding="unicode", with_tail=False)


def quoted(text: str) -> str:
    """Raises ValueError."""
    if _SPECIAL.search(text):
        if _FORBIDDEN.search(text):
            raise ValueError(f"{text!r} holds a character that XML cannot store")
        text = text.translate(_ESCAPES)
    return f'"{text}"'


def attributes_text(attributes: Mapping[str, object]) -> str:
    """Each with a space before it. Raises ValueError."""
    return "".join([f" {_checked_name(name)}={quoted(str(value))}" for name, value in attributes.items()])


@lru_cache(maxsize=1024)
def _checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"XML cannot store an attribute named {name!r}")
    return name
