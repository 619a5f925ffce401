"""Runs in the worker: ONNX models on onnxruntime."""

from __future__ import annotations

import ctypes
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime

from explorer.runtime.remote.wire import disguised

# Types that onnxruntime cannot hand over as numpy arrays: its name, with ml_dtypes' name and the width.
_NARROW = {
    "tensor(bfloat16)": ("bfloat16", 2),
    **{f"tensor(float8{kind})": (f"float8_{kind}", 1) for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz")},
}


def version() -> str:
    return f"onnxruntime {onnxruntime.__version__}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    if settings["precision"] != "f32":
        raise ValueError(f"onnxruntime computes in the model's own types, not in {settings['precision']!r}")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    # Planning memory from symbolic shapes is slow on large graphs, and fails where a name was reused.
    options.enable_mem_reuse = options.enable_mem_pattern = False
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", model["root"])
    for library in settings["extensions"]:
        options.register_custom_ops_library(library)
    scratch = os.getcwd()
    os.chdir(model["root"])  # Older versions lack that entry, and look in the working folder.
    try:
        session = _open(model["proto"], options, _provider(settings["device"]))
    finally:
        os.chdir(scratch)
    ports, names = model["inputs"], model["outputs"]
    types = {port.name: port.type for port in session.get_outputs()}
    narrow = [_NARROW.get(types[name]) for name in names]

    def run(inputs: list[Any]) -> list[Any]:
        feed = {
            name: _wrapped(inputs[index], code) if _is_narrow(inputs[index]) else inputs[index]
            for index, (name, code) in enumerate(ports)
        }
        if not any(narrow):
            return list(session.run(names, feed))
        feed = {name: _wrapped(inputs[index], code) for index, (name, code) in enumerate(ports)}
        results = session.run_with_ort_values(names, feed)
        return [_unwrapped(result, narrow[index]) for index, result in enumerate(results)]

    return run


def _open(proto: bytes, options: Any, provider: str) -> Any:
    try:
        return onnxruntime.InferenceSession(proto, options, [provider], enable_fallback=False)
    except Exception as error:
        newest = re.search(r"max supported IR version: (\d+)", str(error))
        if newest is None:
            raise
    # Exporters stamp the newest IR version on models that use nothing of it. The later field 1 wins.
    restamped = proto + bytes([1 << 3, int(newest[1])])
    return onnxruntime.InferenceSession(restamped, options, [provider], enable_fallback=False)


def _provider(device: str) -> str:
    available = {
        name.lower().removesuffix("executionprovider"): name for name in onnxruntime.get_available_providers()
    }
    wanted = device.lower().removesuffix("executionprovider")
    provider = available.get("cuda" if wanted == "gpu" else wanted)
    if provider is None:
        raise ValueError(f"{version()} has no device {device!r} (it has: {', '.join(available)})")
    return str(provider)


def _is_narrow(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.names is not None


def _wrapped(array: Any, code: int) -> Any:
    if not _is_narrow(array):
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    if (array.dtype.names[0], array.itemsize) not in _NARROW.values():
        raise ValueError(f"an input of type {array.dtype.names[0]} cannot be handed to onnxruntime")
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(array.view(f"u{array.itemsize}"), code)


def _unwrapped(value: Any, narrow: tuple[str, int] | None) -> Any:
    if narrow is None:
        return value.numpy().copy()
    size = int(np.prod(value.shape())) * narrow[1]
    return np.frombuffer(ctypes.string_at(value.data_ptr(), size), disguised(*narrow)).reshape(value.shape())
