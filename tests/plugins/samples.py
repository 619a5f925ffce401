"""A small model for each dialect, which the conformance suite puts through everything."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

import explorer
from explorer.ir import dims
from tests.conftest import is_installed
from tests.dialects.hlo.modules import Module
from tests.dialects.pytorch.archives import Archive
from tests.dialects.tensorflow.models import Net
from tests.dialects.tflite.models import Model

X = np.float32([[1, 2, 3], [-1, 0, 4]])
WEIGHT = np.float32([[1, 0], [0, 2], [1, -1]])
Y = np.maximum(X @ WEIGHT * 2, 0)


class Sample(NamedTuple):
    """It gives `y = relu(x @ WEIGHT * (0.5 * 4))` and leaves the last product to be folded."""

    make: Callable  # From a folder to the model's file or, if the dialect reads none, to its graph.
    lacks: tuple[str, ...] = ()  # Of "read", "save", "rewrite", "passes", "run", "state" and "object".
    saved_as: str | None = None  # The suffix to save by, if not that of its file.
    needs: str | None = None  # The framework without which it does not run.
    read_by: str | None = None  # The framework without which it is not even read.

    @property
    def runs(self):
        return "run" not in self.lacks and (self.needs is None or is_installed(self.needs))


def built(dialect, suffix, matmul, multiply, relu, **attrs):
    def make(folder):
        b = explorer.GraphBuilder(dialect)
        product = b.op(matmul, b.input("x", "f32", ["n", 3]), WEIGHT)
        scale = b.op(multiply, np.float32([0.5]), np.float32([4]), **attrs)
        b.output(b.op(relu, b.op(multiply, product, scale, **attrs)), "y", "f32", [None, 2])
        b.build().save(path := folder / f"sample{suffix}")
        return path

    return make


def graph_def(folder, rows=dims.UNKNOWN_DIM):
    n = Net()
    product = n.MatMul(n.input("x", rows, 3), WEIGHT)
    n.Relu(n.Mul(product, n.Mul(0.5, 4.0)), name="y")
    (path := folder / "sample.pb").write_bytes(n.proto.SerializeToString())
    return path


def canonical(folder):
    return explorer.explore(graph_def(folder, len(X))).run().graph


def exported(folder):
    a = Archive()
    product = a.op(
        "matmul.default", "product", ["n", 2], self=a.input("x", "n", 3), other=a.weight("w", WEIGHT)
    )
    half, four = a.weight("half", np.float32([0.5])), a.weight("four", np.float32([4]))
    scaled = a.op(
        "mul.Tensor",
        "scaled",
        ["n", 2],
        self=product,
        other=a.op("mul.Tensor", "scale", [1], self=half, other=four),
    )
    return a.output(a.op("relu.default", "y", ["n", 2], self=scaled)).save(folder / "sample.pt2")


def module(folder):
    (path := folder / "sample.mlir").write_text(f"""
!rows = !torch.vtensor<[?,2],f32>
!one = !torch.vtensor<[1],f32>
func.func @main(%x: !torch.vtensor<[?,3],f32>) -> !rows {{
  %w = torch.vtensor.literal(dense<{WEIGHT.tolist()}> : tensor<3x2xf32>) : !torch.vtensor<[3,2],f32>
  %half = torch.vtensor.literal(dense<0.5> : tensor<1xf32>) : !one
  %four = torch.vtensor.literal(dense<4.0> : tensor<1xf32>) : !one
  %product = torch.aten.mm %x, %w : !torch.vtensor<[?,3],f32>, !torch.vtensor<[3,2],f32> -> !rows
  %scale = torch.aten.mul.Tensor %half, %four : !one, !one -> !one
  %scaled = torch.aten.mul.Tensor %product, %scale : !rows, !one -> !rows
  %y = torch.aten.relu %scaled : !rows -> !rows
  return %y : !rows
}}""")
    return path


def hlo(folder):
    m = Module()
    m.begin("main")
    contracted = {"lhs_contracting_dimensions": [1], "rhs_contracting_dimensions": [0]}
    x, weight = m.parameter("x", X.shape), m.constant("w", WEIGHT)
    product = m.op("dot", "product", Y.shape, x, weight, dot_dimension_numbers=contracted)
    scale = m.op("multiply", "scale", (), m.constant("half", 0.5), m.constant("four", 4))
    scaled = m.op("multiply", "scaled", Y.shape, product, m.op("broadcast", "scales", Y.shape, scale))
    m.op("maximum", "y", Y.shape, scaled, m.op("broadcast", "zeros", Y.shape, m.constant("zero", 0)))
    return m.save(folder / "sample.hlo.pb")


def flatbuffer(folder):
    g = Model().main
    product = g.op("FULLY_CONNECTED", g.input("x", [-1, 3]), WEIGHT.T, None)
    scaled = g.op("MUL", product, g.op("MUL", np.float32([0.5]), np.float32([4])))
    return g.output(g.op("RELU", scaled, out=g.tensor("y", [-1, 2]))).save(folder, "sample.tflite")


def toy(folder):
    (path := folder / "sample.toy").write_bytes((Path(__file__).parent / "toy" / path.name).read_bytes())
    return path


SAMPLES = {
    "onnx": Sample(built("onnx", ".onnx", "MatMul", "Mul", "Relu")),
    "openvino": Sample(built("openvino", ".xml", "MatMul", "Multiply", "Relu")),
    "paddle": Sample(
        built("paddle", ".pdmodel", "matmul_v2", "elementwise_mul", "relu", axis=-1), ("object",)
    ),
    "pytorch": Sample(exported, ("save", "object"), needs="torch"),
    "tensorflow": Sample(graph_def, ("state",)),
    "canonical": Sample(canonical, ("read", "state", "object"), saved_as=".onnx"),
    "mlir": Sample(module, ("save", "rewrite", "passes", "run", "state", "object"), read_by="mlir"),
    "hlo": Sample(hlo, ("save", "rewrite", "passes", "run", "state", "object")),
    "tflite": Sample(flatbuffer, ("save", "object"), needs="tflite"),
    "toy": Sample(toy, ("state", "object")),
}
