"""Handlers that give Passthrough nodes a meaning."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.types import Type
from explorer.ops.passthrough import Language, set_language
from explorer.passes.parsing import to_type
from explorer.support.errors import ExplorerError

Handler = Callable[..., Any]


def register_language(language: str, *, infer: Handler | None = None, compute: Handler | None = None) -> None:
    """Handle Passthrough nodes written in `language`. With neither function, forget its handler.

    `infer(function, *types)` gets the function text and the inputs' types, each with `dtype` and `shape`.
    It returns such a type or a (dtype, shape) pair, or a list of them for several outputs.
    `compute(function, *arrays)` returns an array, or a list or tuple of them.
    """
    if not isinstance(language, str) or not all(each is None or callable(each) for each in (infer, compute)):
        raise ExplorerError("register_language takes a language's name, and functions for infer and compute")

    def infer_types(function: str, types: Sequence[Type | None]) -> list[Type]:
        assert infer is not None
        answer = infer(function, *types)
        return [to_type(each) for each in (answer if isinstance(answer, list) else [answer])]

    def compute_arrays(function: str, arrays: Sequence[Array | None]) -> list[Array]:
        assert compute is not None
        answer = compute(function, *arrays)
        return [np.array(each) for each in (answer if isinstance(answer, list | tuple) else [answer])]

    handler = Language(infer_types if infer else None, compute_arrays if compute else None)
    set_language(language, handler if any(handler) else None)
