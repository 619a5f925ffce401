"""Whether two saved models give different results, asked of the runtimes directly."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from explorer.ir.dtypes import Array

Inferences = Sequence[dict[str, Array]]
Effect = Literal["none", "unloadable", "plain", "rare"]  # The last two: on every input tried, or on some.

_GAP = 5e-3  # Of an element, and of its tensor's typical size: well clear of rounding.


def effect(original: Path, mutant: Path, trials: Sequence[Inferences]) -> Effect:
    old = _load(original)
    try:
        new = _load(mutant)
    except Exception:
        return "unloadable"
    shown = []
    for inferences in trials:
        try:
            expected = old(inferences)
        except Exception:
            continue
        try:
            shown.append(any(_differs(*pair) for pair in zip(expected, new(inferences), strict=True)))
        except Exception:
            shown.append(True)
    return "none" if not any(shown) else "plain" if all(shown) else "rare"


def _differs(old: Array, new: Array) -> bool:
    if old.shape != new.shape or old.dtype != new.dtype:
        return True
    finite = np.isfinite(old)
    old, new = old[finite].astype(float), new[finite].astype(float)
    floor = _GAP * np.abs(old).mean() + 1e-4 if old.size else 0
    return not np.allclose(new, old, _GAP, floor)


def _load(path: Path) -> Callable[[Inferences], list[Array]]:
    if path.suffix == ".onnx":
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level, options.intra_op_num_threads = 4, 1
        session = onnxruntime.InferenceSession(path, options)
        names = sorted(port.name for port in session.get_outputs())
        taken = [
            port.name for port in session.get_inputs()
        ]  # An optimiser may drop those that nothing reads.
        return lambda feeds: [
            each for feed in feeds for each in session.run(names, {name: feed[name] for name in taken})
        ]
    import openvino

    exact = {
        "INFERENCE_PRECISION_HINT": "f32",
        "KV_CACHE_PRECISION": "f32",
        "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
    }
    compiled = openvino.Core().compile_model(path, "CPU", exact)

    def run(inferences: Inferences) -> list[Array]:
        request, results = compiled.create_infer_request(), []
        for feed in inferences:
            request.start_async(feed)
            request.wait()
            results += [tensor.data.copy() for tensor in request.output_tensors]
        return results

    return run
