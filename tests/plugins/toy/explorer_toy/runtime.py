"""Runs in the worker: an interpreter of toy models."""

from collections.abc import Callable
from typing import Any

import numpy as np

KERNELS: dict[str, Callable[..., Any]] = {
    "plus": np.add,
    "times": np.multiply,
    "minus": np.negative,
    "ramp": lambda x: np.maximum(x, np.float32(0)),
    "copy": np.copy,
    "dot": np.matmul,
}


def version() -> str:
    return "toyrun 1.0"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    if (settings["device"], settings["precision"]) != ("CPU", "f32"):
        raise ValueError("toy models run on the CPU, in f32")
    for op, _, _ in model["nodes"]:
        if op not in KERNELS:
            raise NotImplementedError(f"toyrun has no kernel for '{op}'")
    constants = {name: np.array(data, np.float32) for name, data in model["constants"].items()}

    def run(inputs: list[Any]) -> list[Any]:
        known = constants | dict(zip(model["inputs"], inputs, strict=True))
        for op, operands, result in model["nodes"]:
            known[result] = KERNELS[op](*(known[name] for name in operands))
        return [known[name] for name in model["outputs"]]

    return run
