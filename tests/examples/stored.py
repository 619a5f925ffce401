"""Write the tutorials' files again: `python -m tests.examples.stored [int8] [pytorch] [mlir]`.

Each needs the tool that it shows: the extra `run`, `torch` or `mlir`.
"""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import explorer
from explorer.examples.stored import FOLDER
from explorer.examples.weights import Weights

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def mobile_net():
    """One channel of its second depthwise convolution dwarfs the rest, as a folded norm can make it."""
    b, w = explorer.GraphBuilder("onnx", "mobile"), Weights(0)

    def conv(x, weight, name, **attributes):
        weight, bias = b.constant(weight, f"{name}.weight"), w.normal(len(weight), scale=0.01)
        x = b.op("Conv", x, weight, b.constant(bias, f"{name}.bias"), name=name, **attributes)
        return b.op("Relu", x, name=f"{name}_relu")

    x = conv(b.input("image", "f32", [1, 3, 16, 16]), w.normal(16, 3, 3, 3), "stem", pads=[1] * 4)
    for block in 1, 2, 3:
        with b.scope(f"block{block}"):
            weight = w.normal(16, 1, 3, 3, scale=0.45)
            if block == 2:
                weight[5] = -80 * np.abs(weight[5])  # Negative, so that the ReLU silences it.
            x = conv(x, weight, "depthwise", pads=[1] * 4, group=16)
            x = conv(x, w.normal(16, 16, 1, 1, scale=0.35), "pointwise")
    with b.scope("head"):
        x = b.op("Flatten", b.op("GlobalAveragePool", x))
        x = b.op("MatMul", x, b.constant(w.normal(16, 10), "weight"))
    b.output(x, "scores", "f32", [1, 10])
    return b.build()


def int8():
    from onnxruntime.quantization import quantize_static

    mobile_net().save(FOLDER / "mobile.onnx")
    for name, per_channel in ("mobile_int8.onnx", False), ("mobile_per_channel.onnx", True):
        images = iter(np.random.default_rng(1).random((32, 1, 3, 16, 16), np.float32))
        feeds = ({"image": image} for image in images)
        reader = SimpleNamespace(get_next=lambda feeds=feeds: next(feeds, None))
        quantize_static(FOLDER / "mobile.onnx", FOLDER / name, reader, per_channel=per_channel)


def pytorch():
    import torch

    from tests.examples.spotter import Spotter

    torch.manual_seed(0)
    model = Spotter()
    model(torch.randn(8, 13, 100))  # So that its norms have statistics.
    sizes = {"sound": {0: torch.export.Dim("batch"), 2: torch.export.Dim("frames", min=8)}}
    program = torch.export.export(model.eval(), (torch.zeros(2, 13, 100),), dynamic_shapes=sizes)
    program.example_inputs = None
    torch.export.save(program, whole := io.BytesIO())
    folders = [Path(__file__).parent, Path(torch.__file__).parents[1]]
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(FOLDER / "spotter.pt2", "w") as target:
        for member in source.namelist():
            data = source.read(member)
            for folder in folders:
                data = data.replace(f"{folder}{os.sep}".encode(), b"")
            target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 9)


def mlir():
    import jax
    from iree.compiler.tools.binaries import find_tool

    from tests.examples.perceptron import perceptron

    shapes = (8, 64), (64, 32), (32,), (32, 10), (10,)
    jax.config.update("jax_hlo_source_file_canonicalization_regex", r".*/")
    lowered = jax.jit(perceptron).lower(*(np.zeros(shape, np.float32) for shape in shapes))
    (FOLDER / "perceptron.mlir").write_text(lowered.as_text(debug_info=True), encoding="utf-8")
    command = [
        *(find_tool("iree-compile"), "perceptron.mlir", "--compile-to=flow", "-o", os.devnull),
        *("--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"),
        *("--mlir-print-ir-after-all", "--mlir-print-ir-after-change", "--mlir-disable-threading"),
    ]
    with (FOLDER / "perceptron.log").open("wb") as log:
        subprocess.run(command, cwd=FOLDER, stderr=log, check=True)


if __name__ == "__main__":
    makers = {each.__name__: each for each in (int8, pytorch, mlir)}
    for wanted in sys.argv[1:] or makers:
        makers[wanted]()
