"""The models that the worker has compiled, by the key that the kernel gave each."""

from __future__ import annotations

import ctypes
import platform
import shutil
from typing import Any

from explorer.runtime.remote.serve import script

compiled: dict[int, Any] = {}  # What each script's `load` gave.


def load(key: int, path: str, model: object, settings: dict[str, Any]) -> str:
    """Compile the model with the backend's script. Returns the runtime's name and version."""
    compiled[key] = script(path).load(model, settings)
    return str(script(path).version())


def run(key: int, inputs: list[Any]) -> list[Any]:
    outputs: list[Any] = compiled[key](inputs)
    return outputs


def unload(key: int, folder: str) -> None:
    """The model goes first: Windows removes no file that it maps."""
    compiled.pop(key, None)
    shutil.rmtree(folder, ignore_errors=True)
    if platform.libc_ver()[0] == "glibc":  # It would keep most of what the model has freed.
        ctypes.CDLL(None).malloc_trim(0)
