"""A row for each op: a shared meaning or a rule of its own, and where TFLite keeps its parameters."""

from typing import Any

from explorer.dialects.tflite.ops import control, layers
from explorer.dialects.tflite.records import OUTPUT_TYPE
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, INT32, INT64, UINT8
from explorer.ops import costs, creation, elementwise, general, indexing, linear, reduction, reshaping
from explorer.ops.elementwise import broadcast_all, same_shape
from explorer.ops.meaning import Attribute, Category, Fixed, Input, Meaning, Source
from explorer.ops.op import Each, Op, Rule, Undecided, only_if, unknown_dims


def _rule(rule: Rule, category: Category = "data") -> Meaning:
    return Meaning("", category, rule=rule)


def _stored(category: Category) -> Meaning:
    """Its shapes are those that the file stores, until an input is resized."""
    return _rule(lambda op: None, category)


def _first(row: Meaning, **sources: Source) -> Meaning:
    """For an op whose first input is its data, and whose others are parameters."""
    return row.reading(**sources).but(operands=(0,), inputs=("input", *_ports(sources)))


def _ports(sources: dict[str, Source]) -> list[str]:
    return [name for name, source in sources.items() if isinstance(source, Input)]


def _reducing(row: Meaning) -> Meaning:
    return _first(
        row, axes=Input(1), keepdims=Attribute("keep_dims", False), noop_with_empty_axes=Fixed(True)
    )


def _padding(mode: str, value: Source) -> Meaning:
    row = indexing.PAD.reading(
        pads_begin=lambda op: op.input(1)[::2],
        pads_end=lambda op: op.input(1)[1::2],
        mode=Fixed(mode),
        value=value,
    )
    return row.but(operands=(0,), inputs=("input", "paddings"))


def _target_shape(op: Op) -> Any:
    """The second input counts only if it is a vector. Old files write a scalar's shape as [0]."""
    if len(op.inputs) > 1 and (given := op.inputs[1]) is not None:
        if given.type.shape is None:
            raise Undecided
        if len(given.type.shape) == 1 and given.type.dtype == INT32:
            return op.input(1)
    shape = op.node.attrs.get("new_shape", ())
    return () if shape == (0,) else shape


def _strided_slice(op: Op) -> Any:
    """With `offset` the ends are lengths, which LiteRT neither clamps nor gets right beside a mask."""
    if not op.param("offset"):
        return indexing.MASKED_SLICE.infer(op)
    lengths, steps = op.dims("ends"), op.ints("steps")
    is_masked = any(each for name, each in op.node.attrs.items() if name.endswith("_mask"))
    if (
        is_masked
        or len(lengths) != len(op.shape())
        or min(map(dims.lowest, (*lengths, *steps)), default=0) < 0
    ):
        raise Undecided
    return [dims.ceil_divide(length, step) for length, step in zip(lengths, steps, strict=True)]


def _bitcast(op: Op) -> list[Dim]:
    source, target, shape = op.dtype(), op.param(OUTPUT_TYPE), op.shape()
    if source is None:
        raise Undecided
    if target is None or target.itemsize == source.itemsize:
        return list(shape)
    return (
        [*shape, source.itemsize // target.itemsize] if source.itemsize > target.itemsize else [*shape[:-1]]
    )


def _kept_boxes(op: Op) -> Each:
    """The lists are padded to the most that may be kept."""
    return Each([*[[op.dim("most")]] * (len(op.node.outputs) - 1), ()])


def _detections(op: Op) -> Each:
    count = op.integer("max_detections") * op.integer("max_classes_per_detection")
    return Each([[1, count, 4], [1, count], [1, count], [1]])


def _hashes(op: Op) -> list[Dim]:
    functions, bits = op.shape(0, 2)
    return [functions * bits if op.param("type") == "DENSE" else functions]


def _looked_up(op: Op) -> Each:
    count = op.shape(0, 1)
    return Each([[*count, *op.shape(2)[1:]], count])


def _dilated(op: Op) -> list[Dim]:
    return [(size - 1) * by + 1 for size, by in zip(op.shape(), op.input(1), strict=True)]


def _padded_within(op: Op) -> list[Dim]:
    pads = (op.ints(name) for name in ("edge_padding_low", "edge_padding_high", "interior_padding"))
    return [
        size + low + high + dims.maximum(size - 1, 0) * inner
        for size, low, high, inner in zip(op.shape(), *pads, strict=True)
    ]


_ELEMENTWISE = {
    "ADD STABLEHLO_ADD": elementwise.ADD,
    "SUB STABLEHLO_SUBTRACT": elementwise.SUBTRACT,
    "MUL STABLEHLO_MULTIPLY": elementwise.MULTIPLY,
    "DIV STABLEHLO_DIVIDE": elementwise.DIVIDE,
    "ADD_N": elementwise.SUM,
    "FLOOR_DIV": elementwise.FLOOR_DIVIDE,
    "FLOOR_MOD": elementwise.MODULO.reading(floored=Fixed(True)),
    "POW": elementwise.POWER,
    "MINIMUM STABLEHLO_MINIMUM": elementwise.MINIMUM,
    "MAXIMUM STABLEHLO_MAXIMUM": elementwise.MAXIMUM,
    "SQUARED_DIFFERENCE ATAN2 RIGHT_SHIFT STABLEHLO_AND STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER "
    "STABLEHLO_SHIFT_LEFT STABLEHLO_COMPARE": elementwise.binary(""),
    "EQUAL": elementwise.EQUAL,
    "NOT_EQUAL": elementwise.NOT_EQUAL,
    "LESS": elementwise.LESS,
    "LESS_EQUAL": elementwise.LESS_EQUAL,
    "GREATER": elementwise.GREATER,
    "GREATER_EQUAL": elementwise.GREATER_EQUAL,
    "LOGICAL_AND": elementwise.AND,
    "LOGICAL_OR": elementwise.OR,
    "LOGICAL_NOT": elementwise.NOT,
    "BITWISE_XOR": elementwise.BITWISE_XOR,
    "SELECT_V2 STABLEHLO_SELECT": elementwise.SELECT,
    "SELECT": _rule(lambda op: op.shape(1), "math").but(dtypes=(1,)),  # Its condition may pick whole rows.
    "CAST": elementwise.CAST.reading(to=lambda op: op.node.attrs.get(OUTPUT_TYPE, op.dtype())),
    "STABLEHLO_CONVERT": elementwise.unary("", "data"),
    "NEG STABLEHLO_NEGATE": elementwise.NEGATE,
    "ABS STABLEHLO_ABS": elementwise.ABS,
    "SIGN": elementwise.SIGN,
    "FLOOR STABLEHLO_FLOOR": elementwise.FLOOR,
    "CEIL": elementwise.CEIL,
    "ROUND": elementwise.ROUND,
    "SQRT": elementwise.SQRT,
    "EXP STABLEHLO_EXPONENTIAL": elementwise.EXP,
    "LOG STABLEHLO_LOG": elementwise.LOG,
    "SIN": elementwise.SIN,
    "COS STABLEHLO_COSINE": elementwise.COS,
    "RSQRT SQUARE REAL IMAG COMPLEX_ABS BUCKETIZE STABLEHLO_RSQRT STABLEHLO_CBRT": elementwise.unary(""),
    "RELU": elementwise.RELU,
    "RELU6": elementwise.CLIP.reading(min=Fixed(0), max=Fixed(6)),
    "RELU_0_TO_1": elementwise.CLIP.reading(min=Fixed(0), max=Fixed(1)),
    "RELU_N1_TO_1": elementwise.CLIP.reading(min=Fixed(-1), max=Fixed(1)),
    "TANH STABLEHLO_TANH": elementwise.TANH,
    "LOGISTIC STABLEHLO_LOGISTIC": elementwise.SIGMOID,
    "GELU": elementwise.GELU,
    "ELU LEAKY_RELU HARD_SWISH": elementwise.ACTIVATION,
    "PRELU STABLEHLO_CLAMP": elementwise.ACTIVATION.but(rule=broadcast_all),
    "QUANTIZE": linear.QUANTIZE.but(dtypes=(0,)),
    "DEQUANTIZE": linear.DEQUANTIZE.but(dtypes=(FLOAT32,)),
    "FAKE_QUANT": _rule(same_shape, "quantize"),
    "DENSIFY": _rule(
        same_shape, "quantize"
    ),  # It unpacks a weight, and so is no more to be folded than those.
}

_LAYOUT = {
    "RESHAPE": reshaping.RESHAPE.reading(shape=_target_shape, allowzero=Fixed(True)).but(
        operands=(0,), inputs=("input", "shape")
    ),
    "SQUEEZE": reshaping.SQUEEZE.reading(axes=Attribute("squeeze_dims"), empty_means_all=Fixed(True)),
    "EXPAND_DIMS": _first(reshaping.UNSQUEEZE, axes=Input(1)),
    "TRANSPOSE": _first(reshaping.TRANSPOSE, perm=Input(1)),
    "STABLEHLO_TRANSPOSE": reshaping.TRANSPOSE.reading(perm=Attribute("permutation")),
    "TILE": _first(reshaping.TILE, repeats=Input(1)),
    "BROADCAST_TO": _first(reshaping.EXPAND, shape=Input(1)).but(rule=creation.given_shape, family=""),
    "BITCAST": _rule(_bitcast),
    "CONCATENATION": indexing.CONCAT.reading(axis=Attribute("axis", 0)),
    "STABLEHLO_CONCATENATE": indexing.CONCAT.reading(axis=Attribute("dimension", 0)),
    "SPLIT": indexing.SPLIT.reading(axis=Input(0)).but(operands=(1,), inputs=("axis", "input")),
    "SPLIT_V": _first(indexing.SPLIT, sizes=Input(1), axis=Input(2)),
    "PACK": indexing.STACK,
    "UNPACK": indexing.UNSTACK,
    "SLICE": _first(indexing.SLICE_BY_SIZE, begin=Input(1), size=Input(2)),
    "STRIDED_SLICE": only_if(
        lambda op: not op.param("offset"),
        _first(indexing.MASKED_SLICE, starts=Input(1), ends=Input(2), steps=Input(3)).but(
            rule=_strided_slice
        ),
    ),
    "STABLEHLO_SLICE": indexing.SLICE.reading(
        starts=Attribute("start_indices"), ends=Attribute("limit_indices"), steps=Attribute("strides")
    ).but(family=""),
    "STABLEHLO_DYNAMIC_SLICE": _rule(lambda op: op.ints("slice_sizes")),
    "PAD": _padding("constant", Fixed(0)),
    "PADV2": _padding("constant", Input(2)),
    "MIRROR_PAD": _padding("mirror", Fixed(0)),
    "STABLEHLO_PAD": _rule(_padded_within),
    "DILATE": _rule(_dilated),
    "GATHER": indexing.GATHER.but(inputs=("input", "indices")),
    "GATHER_ND": indexing.GATHER_ND,
    "EMBEDDING_LOOKUP": _rule(lambda op: [*op.shape(0, 1), *op.shape(1)[1:]]).but(
        dtypes=(1,), inputs=("ids", "table")
    ),
    "HASHTABLE_LOOKUP": _rule(_looked_up).but(dtypes=(2, UINT8)),
    "SCATTER_ND": _rule(creation.given_shape).reading(shape=Input(2)).but(dtypes=(1,)),
    "SPARSE_TO_DENSE": _rule(creation.given_shape).reading(shape=Input(1)).but(dtypes=(2,)),
    "REVERSE_V2 REVERSE_SEQUENCE MATRIX_SET_DIAG DYNAMIC_UPDATE_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE "
    "STABLEHLO_SCATTER STABLEHLO_SORT": indexing.SCATTER,
    "MATRIX_DIAG": _rule(lambda op: [*op.shape(), op.shape()[-1]]),
    "ONE_HOT": indexing.ONE_HOT.reading(depth=Input(1), axis=Attribute("axis", 0)).but(dtypes=(2,)),
    "TOPK_V2": _first(indexing.TOP_K, k=Input(1)).but(dtypes=(0, INT32)),
    "WHERE": creation.NON_ZERO_ROWS,
    "UNIQUE": creation.UNIQUE_WITH_COUNTS.but(dtypes=(0, INT32)),
    "NON_MAX_SUPPRESSION_V4": _rule(_kept_boxes).reading(most=Input(2)).but(dtypes=(INT32,)),
    "NON_MAX_SUPPRESSION_V5": _rule(_kept_boxes).reading(most=Input(2)).but(dtypes=(INT32, 0, INT32)),
    "STABLEHLO_RESHAPE STABLEHLO_BROADCAST_IN_DIM": _stored("layout"),
    "STABLEHLO_GATHER EMBEDDING_LOOKUP_SPARSE CONCAT_EMBEDDINGS": _stored("data"),
    "SKIP_GRAM": _rule(lambda op: unknown_dims(1)).but(sized_by_data=True),
    "LSH_PROJECTION": _rule(_hashes).but(dtypes=(INT32,)),
}

_SIZES = {
    "SHAPE": creation.SHAPE_OF.but(dtypes=(INT32,)),
    "RANK": creation.RANK_OF.but(dtypes=(INT32,)),
    "FILL": creation.FILL.reading(shape=Input(0), value=Input(1)).but(dtypes=(1,), inputs=("shape", "value")),
    "ZEROS_LIKE": creation.filled_like(0),
    "RANGE": creation.RANGE.reading(start=Input(0), stop=Input(1), step=Input(2)),
    "BROADCAST_ARGS": _rule(lambda op: [dims.maximum(*op.shape(0, 1), *op.shape(1, 1))], "shape"),
    "STABLEHLO_IOTA": _stored("shape"),
    "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL": creation.RANDOM.reading(shape=Input(0)).but(dtypes=(FLOAT32,)),
    "MULTINOMIAL": creation.MULTINOMIAL.reading(samples=Input(1)).but(dtypes=(INT64,)),
    "STABLEHLO_RNG_BIT_GENERATOR": _stored("data"),  # Its state is an input, so it draws nothing by itself.
}

_MATH = {
    "SUM": _reducing(reduction.REDUCE_SUM),
    "REDUCE_PROD": _reducing(reduction.REDUCE_PRODUCT),
    "REDUCE_MAX": _reducing(reduction.REDUCE_MAX),
    "REDUCE_MIN": _reducing(reduction.REDUCE_MIN),
    "MEAN": _reducing(reduction.REDUCE_MEAN),
    "REDUCE_ALL": _reducing(reduction.REDUCE_ALL),
    "REDUCE_ANY": _reducing(reduction.REDUCE_ANY),
    "ARG_MAX ARG_MIN": _first(reduction.ARG_REDUCE, axis=Input(1)),
    "CUMSUM": _first(reduction.CUMULATIVE_SUM, axis=Input(1)),
    "SEGMENT_SUM": _rule(lambda op: [dims.UNKNOWN_DIM, *op.shape()[1:]], "reduce").but(sized_by_data=True),
    "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN": _rule(
        lambda op: [op.dim("count"), *op.shape()[len(op.shape(1)) :]], "reduce"
    ).reading(count=Input(2)),
    "SOFTMAX": linear.SOFTMAX.but(family=""),  # It has a factor of its own.
    "LOG_SOFTMAX": _rule(same_shape, "activation"),
    "L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION": linear.NORMALIZATION,
    "RFFT2D": _rule(
        lambda op: [*op.shape()[:-2], op.input(1)[0], dims.floor_divide(op.input(1)[1], 2) + 1], "math"
    ).but(flops=costs.unknown),
    "REDUCE_WINDOW": _stored("pool"),
    "STABLEHLO_DOT_GENERAL": general.DOT_GENERAL.but(dtypes=(0,)),
    "STABLEHLO_CONVOLUTION": general.GENERAL_CONVOLUTION.but(dtypes=(0,)),
    "STABLEHLO_REDUCE": general.GENERAL_REDUCE,
    "STABLEHLO_REDUCE_WINDOW": general.REDUCE_WINDOW,
}

_ROWS = _ELEMENTWISE | _LAYOUT | _SIZES | _MATH | layers.ROWS | control.ROWS

OPS = {name: row for names, row in _ROWS.items() for name in names.split()}
CUSTOM_OPS = {"TFLite_Detection_PostProcess": _rule(_detections).but(dtypes=(FLOAT32,))}
