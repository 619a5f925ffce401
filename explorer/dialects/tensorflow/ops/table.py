"""A row for each op: a shared meaning or a rule of its own, and where TensorFlow keeps its parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.dialects.tensorflow.ops import control, images
from explorer.dialects.tensorflow.variables import WRITERS
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.types import Shape, Type
from explorer.ops import costs, creation, elementwise, indexing, linear, reduction, reshaping
from explorer.ops.elementwise import same_shape
from explorer.ops.meaning import Attribute, Category, Fixed, Input, Meaning, Source, Trait
from explorer.ops.op import Each, Op, Rule, Undecided, only_if, unknown_dims


def _stated_shape(op: Op) -> Shape | None:
    shape = op.param("shape")
    return shape if isinstance(shape, Shape) and (shape or op.node.op != "Placeholder") else None


def _constant_type(op: Op) -> Type | None:
    """Only a constant whose data is never made comes to its rule."""
    value = op.param("value")
    return value if isinstance(value, Type) else None


def _equality(op: Op) -> Any:
    """Python's `==` asks for one scalar answer, in place of an error, where the shapes do not broadcast."""
    if op.param("incompatible_shape_error") is False:
        pairs = list(zip(op.shape(0)[::-1], op.shape(1)[::-1], strict=False))
        if any(dims.broadcast(a, b) is None for a, b in pairs):
            return ()
        if not all(1 in (a, b) or dims.same(a, b) for a, b in pairs):
            raise Undecided
    return elementwise.EQUAL.infer(op)


def _shapes_of(op: Op) -> Each:
    shapes = (fact and fact.type.shape for fact in op.operands)
    return Each([[dims.UNKNOWN_DIM if shape is None else len(shape)] for shape in shapes])


def _resource_gather(op: Op) -> list[Dim]:
    batch = op.integer("batch_dims")
    if batch < 0:
        raise Undecided
    return [*op.shape(1), *control.held(op)[batch + 1 :]]


def _last_axes(op: Op, *sizes: Dim) -> list[Dim]:
    """The first operand's shape, with its last axes of these sizes."""
    return [*op.shape()[: -len(sizes)], *sizes]


def _real_fft(op: Op) -> list[Dim]:
    *lengths, last = op.input(1)
    return _last_axes(op, *lengths, dims.choose(last, dims.floor_divide(last, 2) + 1, 0))


def _spectrogram(op: Op) -> list[Dim]:
    (samples, channels), window = op.shape(0, 2), op.integer("window_size")
    frames = dims.maximum(dims.floor_divide(samples - window, op.integer("stride")) + 1, 0)
    return [channels, frames, (1 << (window - 1).bit_length()) // 2 + 1]


def _decoded_wav(op: Op) -> Each:
    asked = op.integer("desired_samples"), op.integer("desired_channels")
    return Each([[size if size >= 0 else dims.UNKNOWN_DIM for size in asked], ()])


def _segments(op: Op, count: Dim = dims.UNKNOWN_DIM, taken: int = 1) -> list[Dim]:
    return [count, *op.shape()[taken:]]


def _cross_entropy(op: Op) -> Each:
    """The labels of the dense form may broadcast the logits."""
    logits, labels = op.shape(0, 2), op.fact(1).type.shape
    if op.node.op.startswith("Sparse") or logits.same(labels):
        return Each([logits[:1], logits])
    shape: Sequence[Dim] = [dim if dims.lowest(dim) > 1 else dims.UNKNOWN_DIM for dim in logits]
    return Each([shape[:1], shape])


def _rule(rule: Rule, category: Category = "data") -> Meaning:
    return Meaning("", category, rule=rule)


def _first(row: Meaning, **sources: Source) -> Meaning:
    """For an op whose first input is its data, and whose others are parameters."""
    return row.reading(**sources).but(operands=(0,))


def _reducing(row: Meaning) -> Meaning:
    return _first(
        row, axes=Input(1), keepdims=Attribute("keep_dims", False), noop_with_empty_axes=Fixed(True)
    )


def _padding(mode: str, value: Source) -> Meaning:
    begin, end = (lambda op: op.input(1)[::2]), (lambda op: op.input(1)[1::2])
    return _first(indexing.PAD, pads_begin=begin, pads_end=end, mode=Fixed(mode), value=value)


def _select(op: Op) -> Shape:
    """The condition may be a scalar, or pick whole rows."""
    return op.shape(2) if op.fact(1).type.shape is None else op.shape(1)


_COPY = elementwise.IDENTITY.but(family="")
_MATMUL = linear.GEMM.but(family="matmul", operands=(0, 1))
_RANDOM = creation.RANDOM.reading(shape=Input(0))

_INTERFACE = {
    "Placeholder PlaceholderV2 _Arg": creation.INPUT.but(rule=_stated_shape),
    "PlaceholderWithDefault": Meaning("", "interface", Trait.NONE, rule=_stated_shape),
    "_Retval": creation.OUTPUT,
    "Const": creation.CONSTANT.but(rule=_constant_type),
}

_ELEMENTWISE = {
    "Identity Snapshot": elementwise.IDENTITY,
    "IdentityN StopGradient PreventGradient": _COPY,
    "CheckNumerics EnsureShape Print RefIdentity": _COPY.but(traits=Trait.NONE, kernel=None, operands=(0,)),
    # With Truncate it cuts a float's last bits off, where numpy rounds.
    "Cast": only_if(lambda op: not op.param("Truncate"), elementwise.CAST.reading(to=Attribute("DstT"))),
    "Add AddV2": elementwise.ADD.but(traits=elementwise.POINTWISE),  # It also joins strings.
    "AddN": elementwise.SUM,
    "Sub": elementwise.SUBTRACT,
    "Mul": elementwise.MULTIPLY,
    "RealDiv Div": elementwise.DIVIDE,
    "FloorDiv": elementwise.FLOOR_DIVIDE,
    "FloorMod": elementwise.MODULO.reading(floored=Fixed(True)),
    "Mod TruncateMod": elementwise.MODULO,
    "Pow": elementwise.POWER,
    "Minimum": elementwise.MINIMUM,
    "Maximum": elementwise.MAXIMUM,
    "SquaredDifference": elementwise.binary("", lambda a, b: (a - b) * (a - b)),
    "DivNoNan MulNoNan TruncateDiv Atan2 Xlogy Xlog1py Xdivy Complex LeftShift "
    "RightShift": elementwise.binary(""),
    "Equal": elementwise.EQUAL.but(rule=_equality),
    "NotEqual": elementwise.NOT_EQUAL.but(rule=_equality),
    "Less": elementwise.LESS,
    "LessEqual": elementwise.LESS_EQUAL,
    "Greater": elementwise.GREATER,
    "GreaterEqual": elementwise.GREATER_EQUAL,
    "LogicalAnd": elementwise.AND,
    "LogicalOr": elementwise.OR,
    "LogicalNot": elementwise.NOT,
    "BitwiseAnd": elementwise.BITWISE_AND,
    "BitwiseOr": elementwise.BITWISE_OR,
    "BitwiseXor": elementwise.BITWISE_XOR,
    "Invert": elementwise.BITWISE_NOT,
    "SelectV2": elementwise.SELECT,
    "Select": _rule(_select, "math"),
    "ClipByValue": elementwise.unary("", "activation"),
    "Neg": elementwise.NEGATE,
    "Abs": elementwise.ABS,
    "Sign": elementwise.SIGN,
    "Floor": elementwise.FLOOR,
    "Ceil": elementwise.CEIL,
    "Round Rint": elementwise.ROUND,
    "Sqrt": elementwise.SQRT,
    "Rsqrt": elementwise.unary("", "math", lambda x: 1 / np.sqrt(x)),
    "Square": elementwise.unary("", "math", np.square),
    "Reciprocal Inv": elementwise.RECIPROCAL,
    "Exp": elementwise.EXP,
    "Log": elementwise.LOG,
    "Sin": elementwise.SIN,
    "Cos": elementwise.COS,
    "Erf": elementwise.ERF,
    "IsNan": elementwise.IS_NAN,
    "Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Erfc Expm1 Log1p Lgamma Digamma IsInf IsFinite Real Imag "
    "Conj Angle ComplexAbs": elementwise.unary(""),
    "Relu": elementwise.RELU,
    "Tanh": elementwise.TANH,
    "Sigmoid": elementwise.SIGMOID,
    "Relu6 LeakyRelu Elu Selu Softplus Softsign": elementwise.ACTIVATION,
    "ReluGrad Relu6Grad TanhGrad SigmoidGrad": elementwise.SHAPE_PRESERVING,
}

_LAYOUT = {
    "Reshape": _first(reshaping.RESHAPE, shape=Input(1), allowzero=Fixed(True)),
    "Squeeze": reshaping.SQUEEZE.reading(axes=Attribute("squeeze_dims"), empty_means_all=Fixed(True)),
    "ExpandDims": _first(reshaping.UNSQUEEZE, axes=Input(1)),
    "Transpose": _first(reshaping.TRANSPOSE, perm=Input(1)),
    "Tile": _first(reshaping.TILE, repeats=Input(1)),
    "BroadcastTo": _first(reshaping.EXPAND, shape=Input(1)).but(rule=creation.given_shape, family=""),
    "ConcatV2": indexing.CONCAT.reading(axis=lambda op: op.input(len(op.inputs) - 1)).but(operands=slice(-1)),
    "Concat": indexing.CONCAT.reading(axis=Input(0)).but(operands=slice(1, None)),
    "Split": indexing.SPLIT.reading(axis=Input(0)).but(operands=(1,)),
    "SplitV": _first(indexing.SPLIT, sizes=Input(1), axis=Input(2)),
    "Pack": indexing.STACK,
    "Unpack": indexing.UNSTACK,
    "Slice": _first(indexing.SLICE_BY_SIZE, begin=Input(1), size=Input(2)),
    "StridedSlice": _first(indexing.MASKED_SLICE, starts=Input(1), ends=Input(2), steps=Input(3)),
    "Pad": _padding("constant", Fixed(0)),
    "PadV2": _padding("constant", Input(2)),
    "MirrorPad": _padding("mirror", Fixed(0)),
    "Gather GatherV2": indexing.GATHER.reading(axis=Input(2)).but(operands=(0, 1)),
    "GatherNd": indexing.GATHER_ND,
    "ResourceGather": control.stateful(_resource_gather),
    "ScatterNd": _rule(creation.given_shape).reading(shape=Input(2)),
    "SparseToDense": _rule(creation.given_shape).reading(shape=Input(1)),
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorStridedSliceUpdate Reverse ReverseV2 "
    "ReverseSequence Roll MatrixBandPart InvertPermutation": indexing.SCATTER,
    "OneHot": _first(indexing.ONE_HOT, depth=Input(1)),
    "TopK TopKV2": _first(indexing.TOP_K, k=Input(1)),
    "Where": creation.NON_ZERO_ROWS,
    "Unique UniqueWithCounts": creation.UNIQUE_WITH_COUNTS,
}

_SIZES = {
    "Shape": creation.SHAPE_OF,
    "ShapeN": _rule(_shapes_of, "shape"),
    "Size": creation.SIZE_OF,
    "Rank": creation.RANK_OF,
    "Fill": creation.FILL.reading(shape=Input(0), value=Input(1)),
    "ZerosLike": creation.filled_like(0),
    "OnesLike": creation.filled_like(1),
    "Range": creation.RANGE.reading(start=Input(0), stop=Input(1), step=Input(2)),
    "LinSpace": _rule(lambda op: [op.input(2)], "shape"),
    "BroadcastArgs BroadcastGradientArgs": _rule(lambda op: unknown_dims(1), "shape"),
    "RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal": _RANDOM,
    "StatelessRandomUniform StatelessRandomUniformV2 StatelessRandomNormal StatelessRandomNormalV2": _RANDOM,
    "Multinomial": creation.MULTINOMIAL.reading(samples=Input(1)),
    "RandomShuffle": creation.RANDOM_LIKE,
}

_MATH = {
    "Sum": _reducing(reduction.REDUCE_SUM),
    "Prod": _reducing(reduction.REDUCE_PRODUCT),
    "Max": _reducing(reduction.REDUCE_MAX),
    "Min": _reducing(reduction.REDUCE_MIN),
    "Mean": _reducing(reduction.REDUCE_MEAN),
    "All": _reducing(reduction.REDUCE_ALL),
    "Any": _reducing(reduction.REDUCE_ANY),
    "EuclideanNorm": _reducing(reduction.REDUCE),
    "ArgMax ArgMin": _first(reduction.ARG_REDUCE, axis=Input(1)),
    "Cumsum": _first(reduction.CUMULATIVE_SUM, axis=Input(1)),
    "Cumprod": _rule(same_shape, "reduce"),
    "L2Loss": _rule(lambda op: (), "reduce"),
    "SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd SparseSegmentSum SparseSegmentMean "
    "SparseSegmentSqrtN": _rule(_segments, "reduce"),
    "UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd": _rule(
        lambda op: _segments(op, op.input(2), len(op.shape(1))), "reduce"
    ),
    "MatMul": _MATMUL,
    "_FusedMatMul": _MATMUL.but(family=""),
    "BatchMatMul BatchMatMulV2 BatchMatMulV3": linear.MATMUL.reading(
        transpose_a=Attribute("adj_x"), transpose_b=Attribute("adj_y")
    ),
    "Einsum": linear.EINSUM,
    "Softmax": linear.SOFTMAX.reading(axis=Fixed(-1)),
    "LogSoftmax": _rule(same_shape, "activation"),
    "LRN": linear.NORMALIZATION,
    "SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits": _rule(_cross_entropy, "layer"),
    "FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel "
    "QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 Dequantize": _rule(
        same_shape, "quantize"
    ),
}

_SPEECH_AND_TEXT = {
    "FFT IFFT FFT2D IFFT2D": elementwise.SHAPE_PRESERVING.but(flops=costs.unknown),
    "RFFT RFFT2D": _rule(_real_fft, "math").but(flops=costs.unknown),
    "IRFFT IRFFT2D": _rule(lambda op: _last_axes(op, *op.input(1)), "math").but(flops=costs.unknown),
    "DecodeWav": _rule(_decoded_wav),
    "AudioSpectrogram": _rule(_spectrogram, "layer"),
    "Mfcc": _rule(lambda op: [*op.shape(0, 3)[:2], op.integer("dct_coefficient_count")], "layer"),
    "LSTMBlockCell": _rule(lambda op: op.shape(1), "layer").but(flops=costs.weighted(0, 3)),
    "GRUBlockCell": _rule(lambda op: op.shape(1), "layer").but(flops=costs.weighted(0, 2, 3)),
    "BlockLSTM BlockLSTMV2": _rule(lambda op: [*op.shape(1, 3)[:2], op.shape(2, 2)[1]], "layer").but(
        flops=costs.weighted(1, 4)
    ),
    "CTCGreedyDecoder": _rule(
        lambda op: Each([[count := op.fresh(), 2], [count], [2], [op.shape(0, 3)[1], 1]]), "layer"
    ),
    "StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber AsString StringLower "
    "StringUpper StringStrip StringLength StaticRegexReplace StaticRegexFullMatch "
    "RegexReplace Bucketize": _rule(same_shape),
    "StringSplit StringSplitV2": _rule(lambda op: Each([[count := op.fresh(), 2], [count], [2]])),
    "DecodeRaw": _rule(lambda op: [*op.shape(), *unknown_dims(1)]),
}

_ROWS = _INTERFACE | _ELEMENTWISE | _LAYOUT | _SIZES | _MATH | _SPEECH_AND_TEXT | images.ROWS | control.ROWS

OPS = {
    **dict.fromkeys(WRITERS, control.stateful(same_shape)),
    **{name: row for names, row in _ROWS.items() for name in names.split()},
}
