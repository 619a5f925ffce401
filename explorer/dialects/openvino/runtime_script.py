"""Runs in the worker: OpenVINO IR on OpenVINO."""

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
# OpenVINO's messages are mostly a trail of source locations.
_NOISE = re.compile(r"(Caught exception: )?(Exception from|Check '.*?' failed at) \S+:\d+:?\s*")


def version() -> str:
    return f"OpenVINO {openvino.get_version().partition('-')[0]}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    with _plain_errors():
        core = _core(tuple(settings["extensions"]))
        path = model["weights"]
        weights = np.memmap(path, np.uint8, "c") if os.path.getsize(path) else np.zeros(1, np.uint8)
        network = core.read_model(model["xml"], openvino.Tensor(weights, shared_memory=True))
        folded = {} if network.inputs else _fold(network)
        count = len(network.outputs)
        if len(folded) == count:
            return lambda _: list(folded.values())
        device = settings["device"].upper()
        if settings["had_variables"] and device == "CPU":
            # OpenVINO keeps f16 weights packed only in a model that has a variable, which is far faster.
            network.add_variables([Variable(VariableInfo())])
        compiled = core.compile_model(network, device, _configuration(core, device, settings["precision"]))
        request = compiled.create_infer_request()
        types = [port.get_element_type() for port in compiled.inputs]

    def run(inputs: list[Any], _mapped: object = weights) -> list[Any]:
        with _plain_errors():
            # The request borrows their memory.
            tensors = [_tensor(array, types[index]) for index, array in enumerate(inputs)]
            for index, tensor in enumerate(tensors):
                request.set_input_tensor(index, tensor)
            request.start_async()  # On one core, `infer` swallows errors and leaves the last outputs.
            request.wait()
            return [
                folded[at] if at in folded else _array(request.get_output_tensor(at)) for at in range(count)
            ]

    return run


@cache
def _core(extensions: tuple[str, ...]) -> Any:
    core = openvino.Core()
    for library in extensions:
        core.add_extension(library)
    return core


def _configuration(core: Any, device: str, precision: str) -> dict[str, object]:
    """By default OpenVINO picks narrower types wherever the processor has them."""
    wanted = {"INFERENCE_PRECISION_HINT": precision}
    if precision == "f32":
        wanted |= {"KV_CACHE_PRECISION": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
    supported = core.get_property(device, "SUPPORTED_PROPERTIES")
    return {name: value for name, value in wanted.items() if name in supported}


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
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise RuntimeError(" ".join(_NOISE.sub("", str(error)).split())) from error
