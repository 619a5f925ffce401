"""Matrix products, normalisations and recurrent layers."""

import re
from collections import Counter
from collections.abc import Sequence

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.types import Shape
from explorer.ops import costs
from explorer.ops.elementwise import broadcast_shapes, same_shape
from explorer.ops.meaning import Meaning
from explorer.ops.op import Conflict, Each, Op, agree, normal_axis


def _matrix(shape: Sequence[Dim], transposed: object) -> Sequence[Dim]:
    return (*shape[:-2], shape[-1], shape[-2]) if transposed and len(shape) > 1 else shape


def _matmul(op: Op) -> list[Dim]:
    a, b = _matrix(op.shape(0), op.param("transpose_a")), _matrix(op.shape(1), op.param("transpose_b"))
    if not a or not b:
        raise Conflict("cannot multiply a scalar as a matrix")
    agree(a[-1], b[-2] if len(b) > 1 else b[0], "the inner dims", 0, 1)
    return [*broadcast_shapes(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ())]


def _gemm(op: Op) -> list[Dim]:
    a = _matrix(op.shape(0, None if op.param("any_rank") else 2), op.param("transpose_a"))
    b = _matrix(op.shape(1, 2), op.param("transpose_b"))
    agree(a[-1], b[0], "the inner dims", 0, 1)
    result = [*a[:-1], b[1]]
    if op.has(2):
        broadcast_shapes(result, op.fact(2).type.shape or ())
    return result


def _einsum(op: Op) -> list[Dim]:
    left, arrow, right = re.sub(r"\s", "", op.param("equation")).replace("...", "*").partition("->")
    sizes: dict[str, Sequence[Dim]] = {"*": ()}
    terms = left.split(",")
    if len(terms) != len(op.operands):
        raise Conflict(f"has {len(terms)} terms for {len(op.operands)} inputs")
    for index, term in enumerate(terms):
        shape = op.shape(index, None if "*" in term else len(term))
        at = 0
        for label in term:
            width = len(shape) - len(term) + 1 if label == "*" else 1
            part = shape[at : at + width]
            sizes[label], at = broadcast_shapes(sizes.get(label, ()), part), at + width
    if not arrow:
        right = "*" + "".join(sorted(c for c, count in Counter(left).items() if count == 1 and c.isalpha()))
    return [dim for label in right for dim in sizes[label]]


def _batch_norm(op: Op) -> Each:
    shape = op.fact().type.shape
    statistics = op.fact(3).type if op.has(3) else None
    if shape and len(shape) > 1 and statistics and statistics.shape and len(statistics.shape) == 1:
        agree(shape[-1 if op.param("channels_last") else 1], statistics.shape[0], "the channels", 0, 3)
    return Each([shape, *[statistics] * 4])


def _layer_norm(op: Op) -> Each:
    shape = op.shape()
    axis = op.axis(len(shape))
    statistics = [*shape[:axis], *[1] * (len(shape) - axis)]
    return Each([shape, statistics, statistics])


def _recurrent(op: Op) -> Each:
    first, second, _ = op.shape(0, 3)
    directions = 2 if op.param("direction") == "bidirectional" else 1
    hidden = op.param("hidden_size") or op.shape(2, 3)[2]
    batch = first if op.param("batch_first") else second
    for state in filter(op.has, (5, 6)):
        agree(batch, op.shape(state, 3)[0 if op.param("batch_first") else 1], "the batches", 0, state)
    if op.param("batch_first"):
        return Each([[first, second, directions, hidden], *[[first, directions, hidden]] * 2])
    return Each([[first, directions, second, hidden], *[[directions, second, hidden]] * 2])


def _softmax(op: Op) -> Shape:
    shape = op.shape()
    if shape and isinstance(axis := op.param("axis"), int):
        normal_axis(axis, len(shape))
    return shape


def split_heads(shape: Shape, heads: int | None) -> list[Dim]:
    """Batch, heads, length and head size, of a tensor that may have its heads packed in the last axis."""
    if len(shape) == 4:
        return list(shape)
    if len(shape) != 3 or not heads:
        raise Conflict("needs rank 4, or rank 3 and a number of heads")
    return [shape[0], heads, shape[1], dims.floor_divide(shape[2], heads)]


# Parameters of these two: transpose_a, transpose_b. Of the second: any_rank, for its first operand.
MATMUL = Meaning("matmul", "layer", rule=_matmul, flops=costs.matmul)
GEMM = Meaning("gemm", "layer", rule=_gemm, defaults={"alpha": 1.0, "beta": 1.0}, flops=costs.matmul)
# Parameter: equation.
EINSUM = Meaning("einsum", "layer", rule=_einsum, flops=costs.einsum)
# Operands: data, scale, bias, mean, variance. Parameters: epsilon, training, channels_last.
BATCH_NORM = Meaning(
    "batch_norm", "normalization", rule=_batch_norm, defaults={"epsilon": 1e-5, "training": 0}
)
LAYER_NORM = Meaning("layer_norm", "normalization", rule=_layer_norm, defaults={"axis": -1, "epsilon": 1e-5})
NORMALIZATION = Meaning("", "normalization", rule=same_shape)
SOFTMAX = Meaning("softmax", "activation", rule=_softmax)
# Operands: data, input weights, recurrent weights, bias, lengths, initial states.
# Parameters: direction, hidden_size, batch_first.
RECURRENT = Meaning("", "layer", rule=_recurrent, flops=costs.weighted(0, 1, 2))
# Operands of these two: data, scale, zero point. Parameter: dtype.
QUANTIZE = Meaning("quantize", "quantize", rule=same_shape, dtypes=("dtype",))
DEQUANTIZE = QUANTIZE.but(family="dequantize")
