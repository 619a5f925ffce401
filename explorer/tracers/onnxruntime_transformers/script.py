"""The optimiser is a list of method calls on one model. Each outermost call is a step."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any
from unittest import mock

from onnxruntime.transformers import optimizer

from explorer.tracers import events
from explorer.tracers.onnx_dumps import Dumps, save

_STEP = re.compile(r"(fuse|remove|convert|merge|adjust|clean|prune)_\w+|(pre|post)process|gelu_approximation")
_LEVELS = -1, 0, 1, 2, 99


def trace(
    path: str, settings: object, model_type: str, num_heads: int, hidden_size: int, opt_level: int
) -> None:
    if model_type not in optimizer.MODEL_TYPES:
        raise ValueError(
            f"there is no model_type '{model_type}': choose from {', '.join(optimizer.MODEL_TYPES)}"
        )
    if opt_level not in _LEVELS:
        raise ValueError(f"there is no opt_level {opt_level}: choose from 0, 1, 2 and 99")
    dumps, family = Dumps(), optimizer.MODEL_TYPES[model_type][0]
    optimize, is_inside = family.optimize, False
    level = optimizer.MODEL_TYPES[model_type][2] if opt_level < 0 else opt_level
    first = f"onnxruntime, level {level}" if level else "read_model"

    def watched(model: Any, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **keywords: Any) -> Any:
            nonlocal is_inside
            if is_inside:
                return method(*arguments, **keywords)
            results, is_inside = [], True
            dumps.run(name, lambda: results.append(method(*arguments, **keywords)) or model.model)  # type: ignore[func-returns-value]
            is_inside = False
            return results[0]

        return call

    def in_steps(model: Any, *arguments: Any, **keywords: Any) -> None:
        dumps.finish(first, None, model.model)
        with ExitStack() as stack:
            for owner in filter(None, (model, getattr(model, "utils", None))):
                for name in filter(_STEP.fullmatch, dir(owner)):
                    stack.enter_context(
                        mock.patch.object(owner, name, watched(model, name, getattr(owner, name)))
                    )
            optimize(model, *arguments, **keywords)

    def without_torch(*arguments: Any, **keywords: Any) -> Any:
        """It imports torch only to ask whether the GPU is AMD's."""
        with mock.patch.dict(sys.modules, torch=SimpleNamespace(version=SimpleNamespace(hip=None))):
            return by_onnxruntime(*arguments, **keywords)

    by_onnxruntime = optimizer.optimize_by_onnxruntime
    events.started(first)
    with (
        mock.patch.object(family, "optimize", in_steps),
        mock.patch.object(optimizer, "optimize_by_onnxruntime", without_torch),
    ):
        model = optimizer.optimize_model(path, model_type, num_heads, hidden_size, opt_level=level).model
    dumps.finish("topological_sort", None, model)
    events.untraced(save(model))  # It was only watched.
