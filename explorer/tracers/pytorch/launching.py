"""Importing torch only once a trace is asked for.

This is not in `__init__.py`, since torch records each frame of a `*torch/__init__.py` in its nodes' stacks.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from explorer.plugins.tracer import Recorder
from explorer.runtime.errors import MissingRuntimeError

REQUIREMENT = "ir-explorer[torch]"


def launcher(module: str, *packages: str) -> Callable[..., None]:
    def run(model: object, recorder: Recorder, /, **options: Any) -> None:
        if missing := [each for each in packages if find_spec(each) is None]:
            raise MissingRuntimeError(
                f"this trace runs in your own Python, which lacks {missing[0]}: pip install '{REQUIREMENT}'"
            )
        import_module(f"{__package__}.{module}").trace(model, recorder, **options)

    return run
