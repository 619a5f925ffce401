"""onnxscript's optimiser is a tree of pass objects, whose calls are watched."""

from __future__ import annotations

import time
from difflib import get_close_matches
from typing import Any
from unittest import mock

import onnx
import onnxscript.optimizer
import onnxscript.rewriter.rules.common as rules
from onnxscript import ir

from explorer.tracers import events
from explorer.tracers.onnx_dumps import Dumps, save


def trace(path: str, settings: object) -> None:
    dumps, model = Dumps(), ir.from_proto(onnx.load(path))
    dumps.run("read_model", lambda: ir.to_proto(model))
    call, running = ir.passes.PassBase.__call__, list[str]()

    def watched(self: Any, given: Any) -> Any:
        if isinstance(self, ir.passes.Sequential) or running:  # A list of passes, or a part of one pass.
            return call(self, given)
        running.append(type(self).__name__)
        events.started(running[0])
        start = time.perf_counter()
        result = call(self, given)
        dumps.finish(running.pop(), time.perf_counter() - start, ir.to_proto(result.model))
        return result

    with mock.patch.object(ir.passes.PassBase, "__call__", watched):
        onnxscript.optimizer.optimize(model)
    events.started("an untraced run")
    events.untraced(save(onnxscript.optimizer.optimize(onnx.load(path))))


def apply(path: str, settings: object, name: str) -> str:
    """`name` is that of a rewrite rule, with or without `_rule`, or of a pass class."""
    from onnx_ir.passes import common

    known = {each: getattr(module, each) for module in (rules, common) for each in module.__all__}
    known["FoldConstantsPass"] = lambda: onnxscript.optimizer.fold_constants
    known["RewritePass"] = lambda: onnxscript.rewriter.rewrite
    found = next((each for each in (name, f"{name}_rule", f"{name}_rules") if each in known), None)
    if found is None:
        close = get_close_matches(name, known, 3) or known
        raise ValueError(f"onnxscript has no pass or rule '{name}'; try {', '.join(close)}")
    model, wanted = ir.from_proto(onnx.load(path)), known[found]
    if found.endswith("Pass"):
        wanted()(model)
    else:
        made = wanted() if callable(wanted) else wanted
        is_single = isinstance(made, onnxscript.rewriter.RewriteRule)
        onnxscript.rewriter.rewrite(model, [made] if is_single else made)
    return str(save(ir.to_proto(model)))
