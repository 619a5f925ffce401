"""Telling the lines that a model's author wrote from the plumbing around them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from explorer.ir.provenance import SourceFrame
from explorer.plugins.dialect import installed_dialects

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.+)")
_PYTHONS_OWN = re.compile(r".*/(?:lib/python[\d.]+t?|Lib)/.+|<(?:frozen|eval_with_key).*")
_CELL = re.compile(r".*/ipykernel_\d+/\d+\.py|<ipython-input-.*")


def own_frames(frames: Sequence[SourceFrame]) -> list[SourceFrame]:
    """Without those of frameworks, and of whatever started the user's program. Other libraries' stay."""
    kinds = [_classified(each.file)[0] for each in frames]
    start = kinds.index("user") if "user" in kinds else 0
    return [each for each, kind in zip(frames[start:], kinds[start:], strict=True) if kind != "plumbing"]


def is_plumbing(file: str) -> bool:
    return _classified(file)[0] == "plumbing"


def file_label(file: str) -> str:
    """An installed file's path from its package on, or else the file's name."""
    return _classified(file)[1]


@lru_cache(maxsize=1024)
def _classified(file: str) -> tuple[Literal["user", "library", "plumbing"], str]:
    path = file.replace("\\", "/")
    installed = _INSTALLED.fullmatch(path)
    package, in_package, _ = (label := installed[1] if installed else path).partition("/")
    if in_package and any(package in (each.name, *each.object_packages) for each in installed_dialects()):
        return "plumbing", label
    if installed:
        return "library", label
    if _CELL.fullmatch(path):
        return "user", "notebook cell"
    return "plumbing" if _PYTHONS_OWN.fullmatch(path) else "user", path.rpartition("/")[2]
