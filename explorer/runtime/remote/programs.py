"""The models that the worker has compiled, by the key that the kernel gave each."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from explorer.runtime.remote.serve import script

_compiled: dict[int, Callable[[list[Any]], list[Any]]] = {}


def load(key: int, path: str, model: object, settings: dict[str, Any]) -> str:
    """Compile the model with the dialect's script. Returns the runtime's name and version."""
    _compiled[key] = script(path).load(model, settings)
    return str(script(path).version())


def run(key: int, inputs: list[Any]) -> list[Any]:
    return _compiled[key](inputs)


def unload(keys: list[int]) -> None:
    for key in keys:
        _compiled.pop(key, None)
