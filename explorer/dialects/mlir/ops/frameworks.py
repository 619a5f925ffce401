"""The ops of TOSA and of the frameworks' own dialects that need more than their word says."""

from math import prod

from explorer.dialects.mlir.ops.rows import Rows, broadcast, rows, stated
from explorer.ops import costs, elementwise, linear
from explorer.ops.meaning import Attribute


def _filters_first(op: costs.Sized) -> int:
    """Each element of the result meets one filter."""
    return 2 * prod(op.result) * prod(op.input(1)[1:])


def _depthwise(first: int) -> costs.Cost:
    return lambda op: 2 * prod(op.result) * prod(op.input(1)[first : first + 2])


def _torch_convolution(op: costs.Sized) -> int:
    if (transposed := op.graph.constant(op.node.inputs[6])) is None:
        return costs.unknown(op)
    return _torch_transposed(op) if transposed.array() else _filters_first(op)


def _torch_transposed(op: costs.Sized) -> int:
    return 2 * prod(op.input(0)) * prod(op.input(1)[1:])


def _attention(op: costs.Sized) -> int:
    query, key, value = map(op.input, range(3))
    return 2 * prod(query[:-1]) * key[-2] * (query[-1] + value[-1])


def _gemm(op: costs.Sized) -> int:
    return 2 * prod(op.input(0)) * op.result[-1]


_MATMUL = stated(linear.MATMUL).but(operands=slice(2))

TOSA: Rows = {
    "matmul": _MATMUL,
    **rows("conv2d conv3d", "layer", flops=_filters_first),
    **rows("depthwise_conv2d", "layer", flops=_depthwise(0)),
    **rows("transpose_conv2d", "layer", flops=lambda op: 2 * prod(op.input(0)) * prod(op.input(1)[:-1])),
    **rows("rescale", "quantize", rule=elementwise.same_shape),
    **rows("table", "math", rule=elementwise.same_shape),
    # Their further operands are zero points and shifts.
    "mul": stated(elementwise.MULTIPLY).but(rule=broadcast, operands=slice(2)),
    "negate": stated(elementwise.NEGATE),
}
TORCH: Rows = {
    **dict.fromkeys(["matmul", "mm", "bmm"], _MATMUL),
    **rows("linear", "layer", flops=costs.by_last_axis),
    **rows("addmm baddbmm", "layer", flops=lambda op: 2 * prod(op.result) * op.input(1)[-1]),
    **rows("conv1d conv2d conv3d", "layer", flops=_filters_first),
    **rows("conv_transpose1d conv_transpose2d conv_transpose3d", "layer", flops=_torch_transposed),
    **rows("convolution _convolution", "layer", flops=_torch_convolution),
    **rows("scaled_dot_product_attention", "layer", flops=_attention),
    **rows("max min", "reduce"),
    **rows("select", "data"),
    **rows("to type_as _to_copy", "math", family="cast", rule=elementwise.same_shape),
    **rows("clone contiguous detach alias", "layout", rule=elementwise.same_shape),
}
ONNX: Rows = {
    "MatMul": _MATMUL,
    "MatMulInteger": _MATMUL,
    **rows("Gemm", "layer", flops=_gemm),
    **rows("Conv ConvInteger", "layer", flops=_filters_first),
    **rows("ConvTranspose", "layer", flops=_torch_transposed),
    **rows("Max Min Sum", "math", elementwise.POINTWISE, rule=broadcast),
}
TFLITE: Rows = {
    "batch_matmul": _MATMUL.reading(transpose_a=Attribute("adj_x"), transpose_b=Attribute("adj_y")),
    **rows("conv_2d fully_connected", "layer", flops=_filters_first),
    **rows("depthwise_conv_2d", "layer", flops=_depthwise(1)),
    **rows("select select_v2 where", "data"),
}
