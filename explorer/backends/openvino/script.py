"""Runs in the worker: models on OpenVINO."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import openvino
from openvino import passes
from openvino.op.util import Variable, VariableInfo

from explorer.runtime.remote.packing import packed, unpacked
from explorer.runtime.remote.serve import working_in

# Types that numpy lacks: OpenVINO's name, and the kernel's.
_NARROW = {
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e8m0": "float8_e8m0fnu",
    "f4e2m1": "float4_e2m1fn",
    "i4": "int4",
    "u4": "uint4",
    "u2": "uint2",
    **{name: name for name in ("u1", "u3", "u6", "nf4")},
}
_VIRTUAL = "AUTO", "BATCH", "HETERO", "MULTI"  # They hand the model to real devices.
_PRECISION = "INFERENCE_PRECISION_HINT"
# OpenVINO's messages are mostly a trail of source locations.
_NOISE = re.compile(r"(Caught exception: )?(Exception from|Check '.*?' failed at) \S+:\d+:?\s*")


def version() -> str:
    return f"OpenVINO {openvino.get_version().partition('-')[0]}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    with plain_errors():
        core = core_with(tuple(settings["extensions"]))
        device = settings["device"].upper()
        options = configuration(core, device, settings)
        network, places, weights = read(core, model)
        folded = {} if network.inputs else _fold(network)
        count = len(network.outputs)
        if len(folded) == count:
            return lambda _: list(folded.values())
        if settings["had_variables"] and device == "CPU":
            # OpenVINO keeps f16 weights packed only in a model that has a variable, which is far faster.
            network.add_variables([Variable(VariableInfo())])
        compiled = core.compile_model(network, device, options)
        check_precision(compiled, device, settings["precision"])
        if settings["is_whole"]:
            _check_device(compiled, device)
        request = compiled.create_infer_request()
        types = [port.get_element_type() for port in compiled.inputs]

    def run(inputs: list[Any], _mapped: object = weights) -> list[Any]:
        with plain_errors():
            _borrowed = infer(request, [inputs[place] for place in places], types)
            if settings["is_whole"]:
                _check_device(compiled, device)  # AUTO moves on from one that fails.
            return [
                folded[at] if at in folded else _array(request.get_output_tensor(at)) for at in range(count)
            ]

    return run


def read(core: Any, model: dict[str, Any]) -> tuple[Any, list[int], object]:
    """The network, the place of each input that it reads, and the weights, which must outlive it."""
    if "xml" not in model:
        return *_converted(core, model), None
    path = model["weights"]
    weights = np.memmap(path, np.uint8, "c") if os.path.getsize(path) else np.zeros(1, np.uint8)
    network = core.read_model(model["xml"], openvino.Tensor(weights, shared_memory=True))
    return network, list(range(len(network.inputs))), weights


def infer(request: Any, inputs: list[Any], types: list[Any]) -> object:
    """Returns what holds the memory that the request has borrowed."""
    tensors = [_tensor(array, element) for array, element in zip(inputs, types, strict=True)]
    for index, tensor in enumerate(tensors):
        request.set_input_tensor(index, tensor)
    request.start_async()  # On one core, `infer` swallows errors and leaves the last outputs.
    request.wait()
    return tensors


def _converted(core: Any, model: dict[str, Any]) -> tuple[Any, list[int]]:
    """Another format's model with its results in order, and the place of each input that it reads."""
    if "root" in model:
        with working_in(model["root"]):  # Where ONNX's external data is looked for.
            # This front end keeps every port in its place, though not always under its name.
            return core.read_model(model["untyped"]), list(range(len(model["inputs"])))
    try:
        network = core.read_model(model["path"])
    except Exception as error:
        cause = str(error).rpartition("Summary:")[2].partition("To facilitate")[0].strip()[-300:]
        # It knows too few of Paddle's ops for a refusal to mean that the program is wrong.
        kind = NotImplementedError if model["path"].endswith(".pdmodel") else RuntimeError
        raise kind(f"OpenVINO refuses it ({cause})") from error
    results = {node.get_friendly_name().removesuffix(":0"): node for node in network.get_results()}
    network = openvino.Model([results[name] for name in model["outputs"]], network.get_parameters())
    places = {name: place for place, name in enumerate(model["inputs"])}
    names = ((port.get_node().get_friendly_name().removesuffix(":0"), *port.names) for port in network.inputs)
    return network, [next(places[name] for name in each if name in places) for each in names]


@cache
def core_with(extensions: tuple[str, ...]) -> Any:
    core = openvino.Core()
    for library in extensions:
        core.add_extension(library)
    return core


def _named_devices(device: str) -> list[str]:
    """The real ones, in the order of choice: GPU and CPU for `HETERO:GPU,CPU`, and none for `AUTO`."""
    names = [name.partition("(")[0].strip() for name in re.split("[:,]", device)]
    return [name for name in names if name not in _VIRTUAL and not name.startswith("-")]


def _is_among(name: str, devices: list[str]) -> bool:
    """`GPU` stands for any, and `GPU.0` for the only one."""
    return any(name in (each, each.partition(".")[0], f"{each}.0") for each in devices)


def configuration(core: Any, device: str, settings: dict[str, Any]) -> dict[str, object]:
    kind, named = device.partition(":")[0], _named_devices(device)
    for name in named:
        if name != "CPU" and not _is_among(name, core.available_devices):  # Listing loads every plugin.
            raise ValueError(
                f"{version()} has no device {name!r} (it has: {', '.join(core.available_devices)})"
            )
    each = {name: _hints(core, name, settings) for name in named or core.available_devices}
    if kind not in _VIRTUAL or kind == "BATCH":
        return next(iter(each.values()))
    # AUTO would run on the CPU while the chosen device compiles.
    return {"DEVICE_PROPERTIES": each, **({"ENABLE_STARTUP_FALLBACK": False} if kind == "AUTO" else {})}


def _hints(core: Any, device: str, settings: dict[str, Any]) -> dict[str, object]:
    """By default OpenVINO picks narrower types wherever the processor has them."""
    wanted = {_PRECISION: settings["precision"], "INFERENCE_NUM_THREADS": settings.get("threads")}
    if settings["precision"] == "f32" and not settings["optimize"]:
        wanted |= {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    supported = core.get_property(device, "SUPPORTED_PROPERTIES")
    return {name: value for name, value in wanted.items() if name in supported and value is not None}


def check_precision(compiled: Any, device: str, precision: str) -> None:
    """The precision is only a hint: a device that lacks the type takes another."""
    if device.partition(":")[0] in _VIRTUAL:
        devices = compiled.get_property("DEVICE_PROPERTIES")
        used = {name: each.get(_PRECISION) for name, each in devices.items()}
    else:
        tells = _PRECISION in compiled.get_property("SUPPORTED_PROPERTIES")
        used = {device: compiled.get_property(_PRECISION) if tells else None}
    for name, element in used.items():
        if element is None and precision != "f32":
            raise ValueError(f"OpenVINO does not say whether {name} computes in {precision}")
        if element is not None and element.is_static() and element.get_type_name() != precision:
            raise ValueError(
                f"OpenVINO would compute in {element.get_type_name()} on this {name}, not in {precision}"
            )


def _check_device(compiled: Any, device: str) -> None:
    """A virtual device passes over its first choice if that declines the model."""
    if device.partition(":")[0] in _VIRTUAL and (named := _named_devices(device)):
        used = list(compiled.get_property("EXECUTION_DEVICES"))
        if not _is_among(named[0], used):
            raise ValueError(f"{device} would run all of it on {', '.join(used)}, and none on {named[0]}")


def _fold(network: Any) -> dict[int, Any]:
    """The outputs that the reference kernels can compute. They keep all 64 bits, which devices do not."""
    manager = passes.Manager()
    manager.register_pass(passes.ConstantFolding())
    manager.run_passes(network)
    sources = [result.input_value(0).get_node() for result in network.get_results()]
    return {
        index: _array(node.get_tensor_view()).copy()
        for index, node in enumerate(sources)
        if node.get_type_name() == "Constant"
    }


def _tensor(array: Any, element: Any) -> Any:
    if array.dtype.hasobject:
        texts = [each if isinstance(each, bytes) else each.encode() for each in array.flat]
        return openvino.Tensor(np.array(texts, bytes).reshape(array.shape))
    if array.size == 0:
        return openvino.Tensor(element, openvino.Shape(array.shape))
    return openvino.Tensor(packed(array, element.bitwidth), openvino.Shape(array.shape), element)


def _array(tensor: Any) -> Any:
    element = tensor.get_element_type()
    if element == openvino.Type.string:
        return tensor.str_data
    narrow = _NARROW.get(element.get_type_name())
    if narrow is None:
        return tensor.data
    return unpacked(tensor.data, narrow, element.bitwidth, tuple(tensor.shape))


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise type(error)(" ".join(_NOISE.sub("", str(error)).split())) from error
