"""How a graph reaches the `runtime` module of its dialect, until runtimes are found as backends."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from explorer.plugins.dialect import DIALECTS as DIALECTS


def dialect_part(dialect: str, part: str) -> ModuleType | None:
    if dialect not in DIALECTS:
        return None
    name = f"{type(DIALECTS[dialect]).__module__}.{part}"
    return import_module(name) if find_spec(name) else None
