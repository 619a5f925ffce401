"""Runs in the worker: programs on Paddle's predictor."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle import inference

# Paddle's messages start with a C++ trace.
_SUMMARY = re.compile(r".*Error Message Summary:\s*-*", re.DOTALL)


def version() -> str:
    return f"Paddle {paddle.__version__}"


def load(program: str, settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    if (settings["device"].upper(), settings["precision"]) != ("CPU", "f32"):
        raise ValueError("Paddle programs run on the CPU, at their own precision")
    for library in settings["extensions"]:
        paddle.utils.cpp_extension.load_op_meta_info_and_register_op(library)
    is_pir = program.endswith(".json")
    paddle.set_flags({"FLAGS_enable_pir_api": is_pir})
    config = inference.Config(program, str(Path(program).with_suffix(".pdiparams")))
    config.disable_glog_info()
    config.disable_gpu()
    if not settings["optimize"]:
        config.disable_mkldnn()
        config.switch_ir_optim(False)
        # These run on PIR even so, and lose outputs and writes in place.
        for name in "common_subexpression_elimination", "constant_folding", "dead_code_elimination":
            config.delete_pass(f"{name}_pass")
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
