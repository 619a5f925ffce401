"""onnxoptimizer runs any one of its passes on request."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from functools import partial

import onnx
import onnxoptimizer

from explorer.tracers import events
from explorer.tracers.onnx_dumps import Dumps, save


def trace(path: str, settings: object, passes: Sequence[str] | None) -> None:
    listed = [passes] if isinstance(passes, str) else passes
    names = onnxoptimizer.get_fuse_and_elimination_passes() if listed is None else list(map(_checked, listed))
    dumps, total = Dumps(), len(names) + 1
    model = dumps.run("read_model", partial(onnxoptimizer.optimize, onnx.load(path), []), total)
    for name in names:
        model = dumps.run(name, partial(onnxoptimizer.optimize, model, [name]), total)
    events.started("an untraced run")
    events.untraced(save(onnxoptimizer.optimize(onnx.load(path), names)))


def apply(path: str, settings: object, name: str) -> str:
    return str(save(onnxoptimizer.optimize(onnx.load(path), [_checked(name)])))


def _checked(name: str) -> str:
    known = onnxoptimizer.get_available_passes()
    if name not in known:
        close = get_close_matches(name, known, 3) or known
        raise ValueError(f"onnxoptimizer has no pass '{name}'; try {', '.join(close)}")
    return name
