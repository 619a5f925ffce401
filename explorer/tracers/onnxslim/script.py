"""onnxslim repeats a round of optimisations until nothing changes. Each round is run one part at a time."""

from __future__ import annotations

from functools import partial
from typing import Any
from unittest import mock

import onnx
import onnxslim
from onnxslim import core

from explorer.tracers import events
from explorer.tracers.onnx_dumps import Dumps, save


def trace(path: str, settings: object) -> None:
    dumps, optimize, infer, switches = Dumps(), core.optimize, core.shape_infer, core.OptimizationSettings

    def in_parts(model: onnx.ModelProto, *arguments: Any) -> onnx.ModelProto:
        names = switches.keys()
        for name in names:
            switches.reset([other for other in names if other != name])
            model = dumps.run(name, partial(optimize, model, *arguments))
        switches.reset()
        return model

    def inferring(model: onnx.ModelProto) -> onnx.ModelProto:
        return dumps.run("shape_infer", partial(infer, model))

    dumps.run(
        "read_model", lambda: onnxslim.slim(path, skip_optimizations=switches.keys(), no_shape_infer=True)
    )
    with mock.patch.multiple(core, optimize=in_parts, shape_infer=inferring):
        model = onnxslim.slim(path)
    dumps.finish("update_outputs_dims", None, model)
    events.started("an untraced run")
    events.untraced(save(onnxslim.slim(path)))
