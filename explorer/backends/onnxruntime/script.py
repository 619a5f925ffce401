"""Runs in the worker: ONNX models on onnxruntime."""

from __future__ import annotations

import ctypes
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import onnxruntime

from explorer.runtime.remote.packing import packed, unpacked
from explorer.runtime.remote.serve import working_in

_CPU = "CPUExecutionProvider"
# Types that onnxruntime cannot hand over as numpy arrays: ml_dtypes' name, and the bits.
_BITS = {
    "bfloat16": 16,
    **{f"float8_{kind}": 8 for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")},
    **dict.fromkeys(("float4_e2m1fn", "int4", "uint4"), 4),
    **dict.fromkeys(("int2", "uint2"), 2),
}
_NARROW = {
    **{f"tensor({name.replace('_', '')})": name for name in _BITS},
    "tensor(float8e8m0)": "float8_e8m0fnu",
    "tensor(float4e2m1)": "float4_e2m1fn",
}


def version() -> str:
    return f"onnxruntime {onnxruntime.__version__}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return runner(open_session(model, settings, options), model)


def open_session(model: dict[str, Any], settings: dict[str, Any], options: Any) -> Any:
    provider = provider_for(settings)
    options.log_severity_level = 4
    protos = [model["as_stored"]] if settings["as_saved"] else [model["untyped"], model["as_stored"]]
    if settings["optimize"]:
        protos.reverse()  # Fusions go by the stored types.
    else:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Planning memory from symbolic shapes is slow on large graphs, and fails where a name was reused.
        options.enable_mem_reuse = options.enable_mem_pattern = False
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", model["root"])
    options.add_session_config_entry("session.record_ep_graph_assignment_info", str(int(provider != _CPU)))
    for library in settings["extensions"]:
        options.register_custom_ops_library(library)
    with working_in(model["root"]):  # Older versions lack that entry, and look in the working folder.
        session = _first_that_loads(list(dict.fromkeys(protos)), options, provider)
    check_loaded(session, provider)
    if settings["is_whole"] and provider != _CPU:
        _check_used(session, provider)
    return session


def runner(session: Any, model: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    ports, names = model["inputs"], model["outputs"]
    types = {port.name: port.type for port in session.get_outputs()}
    # Only one of onnxruntime's two calls gives narrow types, and only the other gives what is no tensor.
    is_narrow = any(types[name] in _NARROW for name in names)
    raw = {name: _NARROW.get(types[name]) for name in names if is_narrow and types[name].startswith("tensor")}
    plain = [name for name in names if name not in raw]

    def feed(inputs: list[Any], wraps: Callable[[object], bool]) -> dict[str, Any]:
        return {
            name: _wrapped(inputs[index], code) if wraps(inputs[index]) else inputs[index]
            for index, (name, code) in enumerate(ports.items())
        }

    def run(inputs: list[Any]) -> list[Any]:
        given = iter(session.run(plain, feed(inputs, _is_narrow)) if plain else ())
        values = iter(session.run_with_ort_values(list(raw), feed(inputs, lambda _: True)) if raw else ())
        return [_unwrapped(next(values), raw[name]) if name in raw else next(given) for name in names]

    return run


def _first_that_loads(protos: list[bytes], options: Any, provider: str) -> Any:
    for proto in protos[:-1]:
        with suppress(Exception):
            return _session(proto, options, provider)
    return _session(protos[-1], options, provider)


def _session(proto: bytes, options: Any, provider: str) -> Any:
    try:
        return onnxruntime.InferenceSession(proto, options, [provider], enable_fallback=False)
    except Exception as error:
        newest = re.search(r"max supported IR version: (\d+)", str(error))
        if newest is None:
            raise
    # Exporters stamp the newest IR version on models that use nothing of it. The later field 1 wins.
    restamped = proto + bytes([1 << 3, int(newest[1])])
    return onnxruntime.InferenceSession(restamped, options, [provider], enable_fallback=False)


def provider_for(settings: dict[str, Any]) -> str:
    if settings["precision"] != "f32":
        raise ValueError(f"onnxruntime computes in the model's own types, not in {settings['precision']!r}")
    device = settings["device"]
    available = {
        name.lower().removesuffix("executionprovider"): name for name in onnxruntime.get_available_providers()
    }
    wanted = device.lower().removesuffix("executionprovider")
    provider = available.get("cuda" if wanted == "gpu" else wanted)
    if provider is None:
        raise ValueError(f"{version()} has no device {device!r} (it has: {', '.join(available)})")
    return str(provider)


def check_loaded(session: Any, provider: str) -> None:
    """Where a provider cannot load, onnxruntime takes the CPU and says so only in its log."""
    if provider not in session.get_providers():
        raise ValueError(
            f"{version()} could not load its {provider}, and would run on the CPU; "
            "check the device's driver and libraries"
        )


def _check_used(session: Any, provider: str) -> None:
    """It also takes the CPU for every node that the provider declines. Older versions do not tell which."""
    if hasattr(session, "get_provider_graph_assignment_info"):
        used = {part.ep_name for part in session.get_provider_graph_assignment_info()}
        if used == {_CPU}:
            raise ValueError(f"the {provider} takes none of its nodes, so it would run on the CPU")


def _is_narrow(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.names is not None


def _wrapped(array: Any, code: int) -> Any:
    if not _is_narrow(array):
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    if (bits := _BITS.get(array.dtype.names[0])) is None:
        raise ValueError(f"an input of type {array.dtype.names[0]} cannot be handed to onnxruntime")
    # The array gives the shape, and the packed codes fill only the start of it.
    data = np.resize(packed(array, bits), array.nbytes).view(f"u{array.itemsize}").reshape(array.shape)
    return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(data, code)


def _unwrapped(value: Any, narrow: str | None) -> Any:
    if narrow is None:
        return value.numpy().copy()
    shape, bits = tuple(value.shape()), _BITS[narrow]
    data = ctypes.string_at(value.data_ptr(), math.ceil(math.prod(shape) * bits / 8))
    return unpacked(np.frombuffer(data, np.uint8), narrow, bits, shape)
