"""What the canonical ops mean.

Layout is explicit. An encode takes a plain tensor into a domain whose axes have a fixed order, and only
there do convolutions, pools and MatMul work; a decode takes it out again. `layout` names the axes of the
plain tensor.
"""

from collections.abc import Sequence

from explorer.ir.dims import Dim
from explorer.ir.records import Node, OpKind
from explorer.ops import creation, elementwise, indexing, linear, reduction, reshaping, windows
from explorer.ops.elementwise import same_shape
from explorer.ops.meaning import Attribute, Fixed, Input, Meaning
from explorer.ops.op import Op, agree

DIALECT_NAME = "canonical"

# Each domain's order of axes. M is the multiplier of a depthwise filter.
DOMAINS = {"Feature": "NCHW", "Filter": "OIHW", "DepthwiseFilter": "CMHW", "Matrix": "HW", "Bias": "C"}
ENCODES = frozenset(f"{domain}Encode" for domain in DOMAINS)
DECODES = frozenset({"FeatureDecode", "MatrixDecode"})
ACTIVATIONS = ("ReLU", "ReLU6", "Tanh")


def canonical_kind(op: str) -> OpKind:
    return OpKind(DIALECT_NAME, op)


def is_canonical(node: Node | None, *ops: str) -> bool:
    return node is not None and node.kind.dialect == DIALECT_NAME and (not ops or node.op in ops)


def reordering(before: str, after: str) -> list[int]:
    """The permutation that takes one layout to another."""
    return [before.index(axis) for axis in after]


def permutation(node: Node) -> list[int]:
    """That of an encode or a decode."""
    fixed = DOMAINS[node.op.removesuffix("Encode").removesuffix("Decode")]
    layout = node.attrs.get("layout", fixed)
    return reordering(layout, fixed) if node.op in ENCODES else reordering(fixed, layout)


def same_padding(size: Dim, reach: int, stride: int) -> tuple[int, int] | None:
    """What TensorFlow's SAME adds before and after. None where that depends on a size not yet known."""
    if stride > 1 and reach > 1 and not isinstance(size, int):
        return None
    total = max(reach - ((size % stride or stride) if isinstance(size, int) else 1), 0)
    return total // 2, total - total // 2


def _reordered(op: Op) -> list[Dim]:
    order = permutation(op.node)
    shape = op.shape(0, len(order))
    return [shape[axis] for axis in order]


def _depthwise(op: Op) -> list[Dim]:
    (batch, channels, *spatial), (taken, multiplier, *kernel) = op.shape(0, 4), op.shape(1, 4)
    channels = agree(channels, taken, "the channels of its input and its weights", 0, 1)
    return [batch, channels * multiplier, *windows.slide(op, spatial, kernel)]


def _transposed(op: Op) -> Sequence[Dim]:
    return [op.shape(0, 4)[0], op.shape(1, 4)[0], *op.ints("output_shape")]


_CODING = Meaning("", "layout", rule=_reordered)
_BIAS_ADD = Meaning("", "math", inputs=("value", "bias"), rule=same_shape)
_CONVOLUTION = windows.CONVOLUTION.but(inputs=("feature", "filter"))
_WINDOW = Attribute("window")

_OPS = {
    "Pull": creation.INPUT,
    "Push": creation.OUTPUT,
    "ConstGen": creation.CONSTANT,
    "Forward": elementwise.IDENTITY,
    **dict.fromkeys(ENCODES | DECODES, _CODING),
    "Conv2D": _CONVOLUTION,
    "DepthwiseConv2D": _CONVOLUTION.but(family="depthwise_convolution", rule=_depthwise),
    "TransposedConv2D": windows.TRANSPOSED_CONVOLUTION.but(inputs=_CONVOLUTION.inputs, rule=_transposed),
    "MaxPool2D": windows.MAX_POOL.reading(kernel_shape=_WINDOW),
    "AvgPool2D": windows.AVERAGE_POOL.reading(kernel_shape=_WINDOW),  # Padding is not counted.
    "MatMul": linear.MATMUL,
    "FeatureBiasAdd": _BIAS_ADD,
    "TensorBiasAdd": _BIAS_ADD,
    "EltwiseAdd": elementwise.ADD,
    "EltwiseSub": elementwise.SUBTRACT,
    "EltwiseMul": elementwise.MULTIPLY,
    "EltwiseDiv": elementwise.DIVIDE,
    "EltwiseMax": elementwise.MAXIMUM,
    "EltwiseSqrt": elementwise.SQRT,
    "ReLU": elementwise.RELU,
    "ReLU6": elementwise.ACTIVATION,
    "Tanh": elementwise.TANH,
    "FixedReshape": reshaping.RESHAPE.reading(allowzero=Fixed(True)),
    "TensorBroadcast": reshaping.EXPAND,  # Its `shape` is 1 for the axes that it leaves alone.
    "TensorTranspose": reshaping.TRANSPOSE,
    "TensorConcat": indexing.CONCAT,
    "TensorConstantPad": indexing.PAD.reading(value=Input(1)).but(operands=(0,)),
    "TensorReduce": reduction.REDUCE_MEAN.reading(keepdims=Fixed(True)),
    "TensorSoftmax": linear.SOFTMAX,
}


def meaning(kind: OpKind) -> Meaning | None:
    return _OPS.get(kind.name)
