"""Checking what a user passes, so that a slip is named at once and not deep inside."""

import os
import reprlib
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Any

from explorer.support.errors import ArgumentError, ExplorerError


def expect(given: object, kind: Any, rule: str) -> None:
    """`rule` says what is wanted, as in "a query is text"."""
    if not isinstance(given, kind):
        raise _refusal(given, rule)


def whole_number(given: Any, name: str) -> int:
    if not isinstance(given, Integral) or int(given) < 0:
        raise _refusal(given, f"{name} is a whole number that is 0 or more")
    return int(given)


def listed(given: Any, kind: Any, rule: str) -> list[Any]:
    """One thing of this kind, or any number of them."""
    several = isinstance(given, Iterable) and not isinstance(given, kind | str | bytes)
    items = list(given) if several else [given]
    for item in items:
        expect(item, kind, rule)
    return items


def check_options(caller: str, options: Mapping[str, Any], known: Iterable[str]) -> None:
    names = sorted(known)
    for name in options.keys() - names:
        raise ArgumentError(f"{caller}() has no option '{name}' (its options: {', '.join(names)})")


def user_path(given: Any) -> Path:
    """Absolute, since a notebook's working folder moves, and with `~` expanded."""
    expect(given, str | os.PathLike, "a path is text or a pathlib.Path")
    text = os.fsdecode(given)
    if not text or "\0" in text:  # An empty one would mean the working folder.
        raise ArgumentError(f"{text!r} is not a path")
    return _absolute(Path(os.path.expanduser(text)))


def _absolute(path: Path) -> Path:
    try:
        return path.absolute()
    except FileNotFoundError:
        raise ExplorerError(f"{path}: the working folder no longer exists") from None


def _refusal(given: object, rule: str) -> ArgumentError:
    return ArgumentError(f"{rule}, not {reprlib.repr(given)}")
