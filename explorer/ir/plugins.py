"""How lower layers reach a dialect without importing it.

A dialect is a package whose modules are named for the protocol they fill: `reader`, `writer`, `ops`,
`passes`, `runtime`. Each is imported on first need, so drawing a model never pays for running it.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple


class Dialect(NamedTuple):
    name: str
    title: str
    package: str
    suffixes: tuple[str, ...] = ()  # Lower case; a whole file name for formats that have no extension.
    object_modules: tuple[str, ...] = ()  # Top-level modules whose in-memory models its reader accepts.
    other_suffixes: tuple[str, ...] = ()  # Of its less usual encodings. Other formats may use them too.


DIALECTS: dict[str, Dialect] = {}


def register_dialect(dialect: Dialect) -> None:
    DIALECTS[dialect.name] = dialect
    dialect_part.cache_clear()


@cache
def dialect_part(dialect: str, part: str) -> ModuleType | None:
    """The dialect's module `part`, or None if it has none."""
    if dialect not in DIALECTS:
        return None
    name = f"{DIALECTS[dialect].package}.{part}"
    return import_module(name) if find_spec(name) else None
