"""The operators of the default domain."""

from math import prod

from explorer.dialects.onnx.attributes import constant_tensor
from explorer.dialects.onnx.ops import special
from explorer.dialects.onnx.ops.schemas import infer_with_onnx
from explorer.dialects.onnx.ops.special import POOL, TRANSPOSES, WINDOW, element_type, pad_amounts
from explorer.ir.dtypes import BOOL, FLOAT32, INT32, UINT8
from explorer.ir.facts import Fact
from explorer.ops import control, costs, creation, indexing, linear, reduction, reshaping, sequences, windows
from explorer.ops import elementwise as each
from explorer.ops.apply import constant_fact
from explorer.ops.meaning import UNTOLD, Attribute, Category, Fixed, Input, Meaning, Trait
from explorer.ops.op import Op

_ADDED = {
    7: "Acos Asin Atan Cos Multinomial Sin Tan",
    8: "Expand Scan",
    9: """Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool
        MeanVarianceNormalization NonZero OneHot Scatter Shrink Sign Sinh TfIdfVectorizer Where""",
    10: """ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv QLinearMatMul
        QuantizeLinear Resize ReverseSequence RoiAlign StringNormalizer ThresholdedRelu""",
    11: """BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND Range Round
        ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert
        SequenceLength SplitToSequence Unique""",
    12: "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    14: "HardSwish Trilu",
    15: "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement",
    16: "GridSample",
    17: "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT SequenceMap",
    18: "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im GroupNormalization Mish",
    19: "DeformConv",
    20: "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit",
    23: "Attention RMSNormalization RotaryEmbedding",
    24: "Swish TensorScatter",
    26: "BitCast CumProd",
    27: "CausalConvWithState LinearAttention",
    28: "SwiGLU",
    29: "DequantizePacked Expm1 GeGLU GroupedMatMul Log1p LogCumSumExp Pack Unpack",
}

# Where each operator first appears. The onnx package knows too, but takes a while to fill its registry.
FIRST_OPSET = {name: opset for opset, names in _ADDED.items() for name in names.split()}


def _constant(op: Op) -> Fact | None:
    """Reached only in a function, where the call gives the value."""
    tensor = constant_tensor(op.node.attrs)
    return None if tensor is None else constant_fact(tensor)


def _all(names: str, meaning: Meaning) -> dict[str, Meaning]:
    return dict.fromkeys(names.split(), meaning)


def _typed_like(base: Meaning, trait: Trait = Trait.NONE) -> Meaning:
    return base.but(traits=base.traits | trait, dtypes=("dtype",)).reading(dtype=element_type("dtype", 0))


def _by_onnx(category: Category) -> Meaning:
    return Meaning("", category, rule=infer_with_onnx, dtypes=(UNTOLD,))


def _reduce(meaning: Meaning) -> Meaning:
    return meaning.reading(axes=Input(1), keepdims=Attribute("keepdims", 1))


_PRELU = each.ACTIVATION.but(traits=Trait.PURE)
_CONVOLUTION = windows.CONVOLUTION.reading(**WINDOW)
_RESIZE = windows.RESIZE.reading(fit=Attribute("keep_aspect_ratio_policy"))
_SCALED = windows.RESIZE.reading(scales=Input(1))

OPS: dict[str, Meaning] = {
    "Constant": creation.CONSTANT.but(rule=_constant, dtypes=(UNTOLD,)),
    "Identity": each.IDENTITY,
    "Dropout": each.DROPOUT.reading(
        ratio=Input(1),
        training=Input(2),
        keeps_all=lambda op: op.node.kind.version >= 12,  # Before, onnxruntime's mask is all false.
    ),
    "Cast": each.CAST.reading(to=element_type("to")),
    "CastLike": each.CAST.but(family="cast_like").reading(to=element_type("", 1)),
    "BitCast": each.SHAPE_PRESERVING.but(dtypes=("to",)).reading(to=element_type("to")),
    # Arithmetic and logic.
    "Add": each.ADD,
    "Sub": each.SUBTRACT,
    "Mul": each.MULTIPLY,
    "Div": each.DIVIDE,
    "Mod": each.MODULO.reading(floored=lambda op: not op.param("fmod")),
    "Pow": each.POWER,
    "Sum": each.SUM,
    "Min": each.MINIMUM,
    "Max": each.MAXIMUM,
    "Mean": each.variadic(""),
    **_all("BitShift StringConcat", each.binary("")),
    "Where": each.SELECT,
    "Equal": each.EQUAL,
    "Less": each.LESS,
    "LessOrEqual": each.LESS_EQUAL,
    "Greater": each.GREATER,
    "GreaterOrEqual": each.GREATER_EQUAL,
    "And": each.AND,
    "Or": each.OR,
    "Xor": each.XOR,
    "Not": each.NOT,
    "BitwiseAnd": each.BITWISE_AND,
    "BitwiseOr": each.BITWISE_OR,
    "BitwiseXor": each.BITWISE_XOR,
    "BitwiseNot": each.BITWISE_NOT,
    "IsNaN": each.IS_NAN,
    **_all("IsInf RegexFullMatch", each.unary("").but(dtypes=(BOOL,))),
    "Neg": each.NEGATE,
    "Abs": each.ABS,
    "Sign": each.SIGN,
    "Floor": each.FLOOR,
    "Ceil": each.CEIL,
    "Round": each.ROUND,
    "Sqrt": each.SQRT,
    "Reciprocal": each.RECIPROCAL,
    "Exp": each.EXP,
    "Log": each.LOG,
    "Sin": each.SIN,
    "Cos": each.COS,
    "Erf": each.ERF,
    **_all("Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Expm1 Log1p", each.unary("")),
    # Activations and normalisations.
    "Relu": each.RELU,
    "Tanh": each.TANH,
    "Sigmoid": each.SIGMOID,
    "Gelu": each.GELU,
    "Clip": each.CLIP.reading(min=Input(1), max=Input(2)),
    **_all("Celu Elu HardSigmoid HardSwish LeakyRelu Mish Selu Shrink Softplus Softsign", each.ACTIVATION),
    **_all("Swish ThresholdedRelu", each.ACTIVATION),
    "PRelu": _PRELU.but(rule=each.broadcast_all),  # onnxruntime also stretches the data to the slope.
    "Softmax": linear.SOFTMAX,
    **_all("LogSoftmax Hardmax", linear.SOFTMAX.but(family="")),
    "BatchNormalization": linear.BATCH_NORM.reading(training=special.batch_norm_trains),
    "LayerNormalization": linear.LAYER_NORM.but(dtypes=(0, "stash")).reading(
        stash=element_type("stash_type", FLOAT32)
    ),
    "RMSNormalization": linear.NORMALIZATION.but(dtypes=(1,)),
    **_all("InstanceNormalization GroupNormalization LpNormalization LRN", linear.NORMALIZATION),
    "MeanVarianceNormalization": linear.NORMALIZATION,
    # Layout.
    "Reshape": reshaping.RESHAPE.reading(shape=Input(1)),
    "Squeeze": reshaping.SQUEEZE.reading(axes=Input(1)),
    "Unsqueeze": reshaping.UNSQUEEZE.reading(axes=Input(1)),
    "Flatten": reshaping.FLATTEN,
    "Transpose": reshaping.TRANSPOSE,
    "Expand": reshaping.EXPAND.reading(shape=Input(1)),
    "Tile": reshaping.TILE.reading(repeats=Input(1)),
    "DepthToSpace": reshaping.DEPTH_TO_SPACE.reading(rank=Fixed(4)),
    "SpaceToDepth": reshaping.SPACE_TO_DEPTH.reading(rank=Fixed(4)),
    # Picking and joining.
    "Concat": indexing.CONCAT,
    "Split": indexing.SPLIT.reading(
        sizes=lambda op: op.param("split"), split=Input(1), uneven=Attribute("num_outputs")
    ),
    "Slice": indexing.SLICE.reading(
        starts=Input(1), ends=Input(2), axes=Input(3), steps=Input(4), keeps_first=Fixed(True)
    ),
    "Gather": indexing.GATHER,
    "GatherElements": indexing.GATHER_ELEMENTS,
    "GatherND": indexing.GATHER_ND,
    **_all("Scatter ScatterElements ScatterND TensorScatter ReverseSequence", indexing.SCATTER),
    "Pad": indexing.PAD.reading(
        pads=Input(1), value=Input(2), axes=Input(3), pads_begin=pad_amounts(0), pads_end=pad_amounts(1)
    ),
    "TopK": indexing.TOP_K.reading(k=Input(1)),
    "OneHot": indexing.ONE_HOT.but(dtypes=(2,)).reading(depth=Input(1)),
    "Trilu": indexing.TRIANGLE.reading(k=Input(1)),
    # Sizes, and tensors made from them.
    "Shape": creation.SHAPE_OF,
    "Size": creation.SIZE_OF,
    "ConstantOfShape": creation.FILL.reading(
        shape=Input(0), value=special.fill_value, dtype=special.fill_dtype
    ),
    "Range": creation.RANGE.reading(start=Input(0), stop=Input(1), step=Input(2)),
    "EyeLike": _typed_like(each.SHAPE_PRESERVING, Trait.READS_TYPE_ONLY),
    **_all("RandomNormal RandomUniform", creation.RANDOM.reading(dtype=element_type("dtype", FLOAT32))),
    **_all("RandomNormalLike RandomUniformLike", _typed_like(creation.RANDOM_LIKE, Trait.READS_TYPE_ONLY)),
    "Bernoulli": _typed_like(creation.RANDOM_LIKE),
    "Multinomial": creation.MULTINOMIAL.reading(
        samples=Attribute("sample_size", 1), dtype=element_type("dtype", INT32)
    ),
    "NonZero": creation.NON_ZERO,
    "Compress": creation.COMPRESS,
    "Unique": creation.UNIQUE,
    # Reductions.
    "ReduceSum": _reduce(reduction.REDUCE_SUM),
    "ReduceProd": _reduce(reduction.REDUCE_PRODUCT),
    "ReduceMax": _reduce(reduction.REDUCE_MAX),
    "ReduceMin": _reduce(reduction.REDUCE_MIN),
    "ReduceMean": _reduce(reduction.REDUCE_MEAN),
    **_all("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceSumSquare", _reduce(reduction.REDUCE)),
    **_all("ArgMax ArgMin", reduction.ARG_REDUCE.reading(keepdims=Attribute("keepdims", 1))),
    "CumSum": reduction.CUMULATIVE_SUM.reading(axis=Input(1)),
    **_all("CumProd LogCumSumExp", each.SHAPE_PRESERVING),
    # Layers.
    "MatMul": linear.MATMUL,
    "MatMulInteger": linear.MATMUL.but(family="integer_matmul", dtypes=(INT32,)),
    "QLinearMatMul": linear.MATMUL.but(family="integer_matmul", operands=(0, 3, 7), dtypes=(2,)),
    "Gemm": linear.GEMM.reading(**TRANSPOSES, any_rank=lambda op: op.node.kind.version >= 29),
    "Einsum": linear.EINSUM,
    "Conv": _CONVOLUTION,
    "ConvInteger": _CONVOLUTION.but(family="integer_convolution", dtypes=(INT32,)),
    "QLinearConv": _CONVOLUTION.but(family="integer_convolution", operands=(0, 3, 7), dtypes=(2,)),
    "DeformConv": _CONVOLUTION.but(family=""),
    "ConvTranspose": windows.TRANSPOSED_CONVOLUTION.reading(**WINDOW),
    "MaxPool": windows.MAX_POOL.reading(**POOL),
    "AveragePool": windows.AVERAGE_POOL.reading(**POOL),
    "LpPool": windows.AVERAGE_POOL.but(family="").reading(**POOL),
    **_all("GlobalAveragePool GlobalMaxPool GlobalLpPool", windows.GLOBAL_POOL),
    "Resize": _RESIZE.reading(scales=special.resize_scales, sizes=Input(3)),
    "Upsample": _SCALED,
    **_all("RNN GRU LSTM", linear.RECURRENT.reading(batch_first=Attribute("layout"))),
    "RotaryEmbedding": each.SHAPE_PRESERVING.but(category="layer", flops=costs.each_element),
    "QuantizeLinear": linear.QUANTIZE.reading(dtype=element_type("output_dtype", 2, UINT8)),
    "DequantizeLinear": linear.DEQUANTIZE.reading(dtype=element_type("output_dtype", 1)),
    # Control flow and containers.
    "If": control.IF.reading(then_body=Fixed("then_branch"), else_body=Fixed("else_branch")),
    "Loop": control.LOOP.reading(limit=Input(0)),
    "Scan": control.SCAN,
    "SequenceEmpty": sequences.EMPTY.reading(dtype=element_type("dtype", FLOAT32)),
    "SequenceConstruct": sequences.CONSTRUCT,
    "SequenceAt": sequences.AT.reading(position=Input(1)),
    "SequenceInsert": sequences.INSERT.reading(position=Input(2)),
    "SequenceErase": sequences.ERASE.reading(position=Input(1)),
    "SequenceLength": sequences.LENGTH,
    "SplitToSequence": sequences.SPLIT.reading(sizes=Input(1)),
    "ConcatFromSequence": sequences.CONCAT,
    "SequenceMap": sequences.MAP,
    "Optional": sequences.OPTIONAL,
    "OptionalGetElement": sequences.UNWRAP,
    "OptionalHasElement": sequences.HAS_ELEMENT,
    **special.OPS,
    **_all("GeGLU SwiGLU", _by_onnx("activation")),
    "CausalConvWithState": _by_onnx("layer").but(flops=lambda op: 2 * prod(op.result) * op.input(1)[-1]),
    "GroupedMatMul": _by_onnx("layer").but(flops=costs.by_last_axis),
    **_all("LinearAttention TfIdfVectorizer", _by_onnx("layer")),
    **_all("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", _by_onnx("reduce")),
    **_all("DequantizePacked Pack Unpack", _by_onnx("quantize")),
    **_all("StringNormalizer StringSplit ImageDecoder", _by_onnx("data").but(sized_by_data=True)),
}

# Before opset 7 these stretched their second input to the first, from an axis of their choice.
_ONE_WAY = frozenset({"Add", "Sub", "Mul", "Div", "Pow", "And", "Or", "Xor", "Equal", "Less", "Greater"})

# What an op meant before the given opset.
_OLDER: dict[str, tuple[int, Meaning]] = {
    "Resize": (11, _SCALED),
    "PRelu": (7, _PRELU),
    "Upsample": (7, _by_onnx("layer")),
    "Tile": (6, _by_onnx("layout")),
    "Scan": (9, _by_onnx("control")),
    "Concat": (4, indexing.CONCAT.reading(axis=Attribute("axis", 1))),
    "Dropout": (10, each.DROPOUT.but(dtypes=(0,)).reading(training=special.dropout_trains)),
}

# onnxruntime had ops of these names before ONNX did.
_OF_THE_RUNTIME: dict[str, Meaning] = {
    # Its result has its scale's type.
    "LayerNormalization": OPS["LayerNormalization"].but(family="", dtypes=(1, "stash")),
    "MeanVarianceNormalization": linear.NORMALIZATION,
    "ThresholdedRelu": each.ACTIVATION,
}


def meaning(name: str, version: int) -> Meaning | None:
    if 0 < version < FIRST_OPSET.get(name, 0):
        # Any other is some runtime's own too, and its name alone tells nothing for sure.
        return _OF_THE_RUNTIME.get(name) or Meaning("", OPS[name].category, Trait.NONE, dtypes=(UNTOLD,))
    if name in _ONE_WAY and 0 < version < 7:
        return each.SHAPE_PRESERVING.but(dtypes=OPS[name].dtypes)
    if name in _OLDER and 0 < version < _OLDER[name][0]:
        return _OLDER[name][1]
    return OPS.get(name)
