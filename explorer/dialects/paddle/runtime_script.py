"""Runs in the worker: a Paddle program on Paddle, or else on OpenVINO."""

from __future__ import annotations

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

_Run = Callable[[list[Any]], list[Any]]
# Paddle's messages start with a C++ trace.
_SUMMARY = re.compile(r".*Error Message Summary:\s*-*", re.DOTALL)


def version() -> str:
    if find_spec("paddle"):
        import paddle

        return f"Paddle {paddle.__version__}"
    import openvino

    return f"OpenVINO {openvino.get_version().partition('-')[0]} (Paddle front end)"


def load(model: dict[str, Any], settings: dict[str, Any]) -> _Run:
    if (settings["device"].upper(), settings["precision"]) != ("CPU", "f32"):
        raise ValueError("Paddle programs run on the CPU, at their own precision")
    if find_spec("paddle") is None and "portable" in model and find_spec("openvino"):
        compute = _on_openvino(model)
    else:
        compute = _on_paddle(model, settings["extensions"])

    def run(inputs: list[Any]) -> list[Any]:
        outputs = compute(inputs)
        for index in model["blank"]:
            outputs.insert(index, np.zeros(0, np.uint8))
        return outputs

    return run


def _on_paddle(model: dict[str, Any], extensions: list[str]) -> _Run:
    import paddle
    from paddle import inference

    for library in extensions:
        paddle.utils.cpp_extension.load_op_meta_info_and_register_op(library)
    is_pir = model["program"].endswith(".json")
    paddle.set_flags({"FLAGS_enable_pir_api": is_pir})
    config = inference.Config(model["program"], model["parameters"])
    config.disable_glog_info()
    config.disable_gpu()
    config.disable_mkldnn()
    config.switch_ir_optim(False)
    for name in "common_subexpression_elimination", "constant_folding", "dead_code_elimination":
        config.delete_pass(f"{name}_pass")  # These run on PIR even so, and lose outputs and writes in place.
    config.enable_new_ir(is_pir)
    config.enable_new_executor(is_pir)
    predictor = _plainly(inference.create_predictor, config)

    def run(inputs: list[Any]) -> list[Any]:
        paddle.set_flags({"FLAGS_enable_pir_api": is_pir})
        for name, array in zip(predictor.get_input_names(), inputs, strict=True):
            predictor.get_input_handle(name).copy_from_cpu(np.array(array, order="C"))
        _plainly(predictor.run)
        return [predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()]

    return run


def _plainly(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:
        raise RuntimeError(" ".join(_SUMMARY.sub("", str(error)).split())) from error


def _on_openvino(model: dict[str, Any]) -> _Run:
    import openvino

    core, (program, input_names, output_names) = openvino.Core(), model["portable"]
    Path(model["program"]).write_bytes(program)
    try:
        network = core.read_model(model["program"])
        compiled = core.compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    except Exception as error:
        raise ModuleNotFoundError("OpenVINO's front end refuses the program", name="paddle") from error
    request = compiled.create_infer_request()
    sources = [compiled.input(name) for name in input_names]
    # A tensor loses its name when an op that copies it follows, but its Result node keeps that.
    ends = {port.get_node().get_friendly_name(): index for index, port in enumerate(network.outputs)}
    results = [ends[f"{name}/Result"] for name in output_names]

    def run(inputs: list[Any]) -> list[Any]:
        computed = request.infer(dict(zip(sources, inputs, strict=True)))
        return [computed[port] for port in results]

    return run
