"""How many multiply-adds each op that multiplies tensors takes, and how often a loop runs."""

import re
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ops import linear, windows
from explorer.ops.apply import op_of
from explorer.ops.control import truth
from explorer.ops.meaning import meaning
from explorer.ops.op import Undecided

# The ops that run a body as often as the data decide.
_OPEN_ENDED = re.compile("[Ww]hile|Search|Sampling|SequenceMap")


class Sized(NamedTuple):
    """A node whose symbols have sizes. Whatever is still not known raises Undecided."""

    graph: Graph
    node: Node
    numbers: Callable[[Shape | None], Sequence[int]]

    def shape(self, value: ValueId | None) -> Sequence[int]:
        if value is None or (known := self.graph.type(value)).containers:
            raise Undecided
        return self.numbers(known.shape)

    def has(self, port: int) -> bool:
        return port < len(self.node.inputs) and self.node.inputs[port] is not None

    def input(self, port: int) -> Sequence[int]:
        return self.shape(self.node.inputs[port])

    def operand(self, index: int) -> Sequence[int]:
        return self.shape(meaning(self.node.kind).pick(self.node.inputs)[index])

    @property
    def result(self) -> Sequence[int]:
        return self.shape(self.node.outputs[0])

    def param(self, name: str) -> Any:
        return op_of(self.graph, self.node).param(name)

    def number(self, name: str) -> int:
        """A parameter that may be worked out from sizes."""
        return self.numbers(Shape([op_of(self.graph, self.node).dim(name)]))[0]


def _matmul(op: Sized) -> int:
    data = op.operand(0)
    return prod(op.result) * data[-2 if len(data) > 1 and op.param("transpose_a") else -1]


def _flat_matmul(op: Sized) -> int:
    attrs = op.node.attrs
    return prod(op.result) * prod(op.input(0)[attrs.get("x_num_col_dims", attrs.get("in_num_col_dims", 1)) :])


def _pixels(op: Sized, image: Sequence[int]) -> int:
    return prod(image) // max(image[-1 if op.param("channels_last") else 1], 1)


def _convolution(op: Sized) -> int:
    """Every weight meets every pixel of the output."""
    return prod(op.operand(1)) * _pixels(op, op.result)


def _transposed_convolution(op: Sized) -> int:
    return prod(op.operand(1)) * _pixels(op, op.operand(0))


def _einsum(op: Sized) -> int:
    """From left to right, two operands at a time."""
    left, arrow, right = re.sub(r"\s", "", op.param("equation")).replace("...", "*").partition("->")
    terms: list[dict[str, int]] = []
    for index, term in enumerate(left.split(",")):
        shape, (first, _, last) = op.operand(index), term.partition("*")
        # The axes under an ellipsis are broadcast from the right.
        under = [f"*{axis}" for axis in range(len(shape) - len(first) - len(last), 0, -1)]
        terms.append(dict(zip([*first, *under, *last], shape, strict=True)))
    kept = set(right if arrow else (label for label in left if label == "*" or left.count(label) == 1))
    total, held = 0, terms[0]
    for index, other in enumerate(terms[1:], 2):
        both = {label: max(held.get(label, 0), other.get(label, 0)) for label in held | other}
        total += prod(both.values())
        held = {k: n for k, n in both.items() if k[0] in kept or any(k in later for later in terms[index:])}
    return total if len(terms) > 1 else (prod(held.values()) - prod(op.result)) // 2


def _attention(op: Sized) -> int:
    """Each element of the queries, and of the result, meets each position of the keys."""
    return (prod(op.input(0)) + prod(op.result)) * (op.input(1)[-2] + (op.input(4)[-2] if op.has(4) else 0))


def _dot_product_attention(op: Sized) -> int:
    """The queries may be broadcast."""
    *rows, width = op.result
    return prod(rows) * (op.input(0)[-1] + width) * op.input(1)[-2]


def _projecting_attention(op: Sized) -> int:
    (batch, length, _), weights = op.input(0), op.input(1)
    if op.param("past_present_share_buffer"):  # How much of the buffer is filled is data.
        raise Undecided
    past = meaning(op.node.kind).pick(op.node.inputs)[2]
    keys = length + (0 if past is None else op.shape(past)[3])
    query: int = (op.param("qkv_hidden_sizes") or [weights[1] // 3])[0]
    return batch * length * (prod(weights) + (query + op.result[-1]) * keys)


def _multi_head_attention(op: Sized) -> int:
    query = op.input(0)
    if len(query) == 5:  # Keys and values are packed with the queries.
        return 2 * prod(op.result) * query[1]
    key = op.input(1)
    past = op.number("filled") if op.has(8) else op.input(6)[2] if op.has(6) else 0
    return (prod(query) + prod(op.result)) * (past + key[2 if len(key) == 4 else 1])


def _group_query_attention(op: Sized) -> int:
    return 2 * prod(op.result) * (op.number("total") if op.has(3) else op.result[1])


def _weighted(data: int, *weights: int) -> Callable[[Sized], int]:
    """Each row of one input meets all of these weights."""
    return lambda op: prod(op.input(data)[:-1]) * sum(prod(op.input(at)) for at in weights)


def _stacked_recurrent(op: Sized) -> int:
    """Its matrices are listed among states and biases, which have other ranks."""
    shapes = [op.shape(key) for key in op.node.inputs[1:] if key is not None]
    return prod(op.input(0)[:-1]) * sum(prod(shape) for shape in shapes if len(shape) == 2)


def _experts(op: Sized) -> int:
    one = sum(prod(op.input(port)[1:]) for port in (2, 4, 6) if op.has(port))
    return prod(op.input(0)[:-1]) * int(op.node.attrs.get("k", 1)) * one


def _linear_model(op: Sized) -> int:
    return prod(op.input(0)[:-1]) * len(op.node.attrs["coefficients"])


def _by_last_axis(op: Sized) -> int:
    return prod(op.result) * op.input(0)[-1]


# Ops that share a shape rule share a count, whether or not passes may treat them alike.
_BY_RULE: dict[object, Callable[[Sized], int]] = {
    linear.MATMUL.rule: _matmul,
    linear.GEMM.rule: _matmul,
    linear.EINSUM.rule: _einsum,
    linear.RECURRENT.rule: _weighted(0, 1, 2),
    windows.CONVOLUTION.rule: _convolution,
    windows.TRANSPOSED_CONVOLUTION.rule: _transposed_convolution,
}
_BY_FAMILY = {
    "matmul": _matmul,
    "convolution": _convolution,
    "depthwise_convolution": _convolution,
    "transposed_convolution": _transposed_convolution,
}
_ROWS: dict[tuple[str, str], dict[str, Callable[[Sized], int]]] = {
    ("onnx", ""): {
        "Attention": _attention,
        "GroupedMatMul": _by_last_axis,
        "CausalConvWithState": lambda op: prod(op.result) * op.input(1)[-1],
    },
    ("onnx", "ai.onnx.ml"): {"LinearClassifier LinearRegressor": _linear_model},
    ("onnx", "com.microsoft"): {
        "Attention QAttention": _projecting_attention,
        "MultiHeadAttention": _multi_head_attention,
        "GroupQueryAttention": _group_query_attention,
        "FusedMatMul FusedMatMulActivation TransposeMatMul": _matmul,
        "MatMulNBits MatMulBnb4 GemmFastGelu CDist": _by_last_axis,
        "NhwcConv": _convolution,
        "MoE": _experts,
    },
    ("openvino", ""): {
        "ScaledDotProductAttention": _dot_product_attention,
        "DeformableConvolution": lambda op: prod(op.input(2)) * _pixels(op, op.result),
        "LSTMCell GRUSequence RNNSequence": _weighted(0, 3, 4),
        "GRUCell RNNCell": _weighted(0, 2, 3),
        "LSTMSequence": _weighted(0, 4, 5),
    },
    ("tensorflow", ""): {
        "_FusedDepthwiseConv2dNative": _convolution,
        "LSTMBlockCell": _weighted(0, 3),
        "GRUBlockCell": _weighted(0, 2, 3),
        "BlockLSTM BlockLSTMV2": _weighted(1, 4),
    },
    ("paddle", ""): {
        "mul fc": _flat_matmul,
        "lstm gru": _weighted(0, 1),
        "rnn": _stacked_recurrent,
    },
}
_BY_NAME = {
    (*place, name): count
    for place, rows in _ROWS.items()
    for names, count in rows.items()
    for name in names.split()
}


def multiply_adds(op: Sized) -> int | None:
    """None for an op that is not known to multiply tensors."""
    kind, known = op.node.kind, meaning(op.node.kind)
    domain = kind.domain if kind.dialect == "onnx" else ""  # Elsewhere it tells opsets or file forms apart.
    count = _BY_NAME.get((kind.dialect, domain, kind.name)) or _BY_FAMILY.get(known.family)
    count = count or _BY_RULE.get(known.rule)
    return None if count is None else count(op)


def iterations(op: Sized) -> int:
    """How often a node runs its bodies. Each branch counts as taken."""
    graph, node, family = op.graph, op.node, meaning(op.node.kind).family
    if family not in ("loop", "scan"):
        if _OPEN_ENDED.search(node.op):
            raise Undecided
        return 1
    body = graph.blocks[node.bodies["body"]]
    if "port_map" in node.attrs:
        entering, leaving = node.attrs["port_map"]
        tests = [body.outputs[link.inner] for link in leaving if link.purpose == "execution_condition"]
        sliced = [(link.outer, link.inner) for link in entering if link.slicing]
    else:
        tests, sliced = [body.outputs[0]], [(-1, -1)]
    if family == "scan":
        outer, inner = sliced[0]
        return prod(op.input(outer)) // prod(op.shape(body.inputs[inner]))
    conditions = [*tests, node.inputs[1]] if op.has(1) else []
    if not all(key is not None and truth(graph.facts.get(key)) for key in conditions):
        raise Undecided
    return op.number("limit")
