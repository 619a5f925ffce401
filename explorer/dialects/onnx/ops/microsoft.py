"""The operators of onnxruntime that optimised and quantised models commonly hold."""

from collections.abc import Sequence
from typing import Any

from explorer.dialects.onnx.ops.parameters import FLOAT, INT32, POOL, TRANSPOSES, UINT8, WINDOW, element_type
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops import elementwise, indexing, linear, windows
from explorer.ops.meaning import UNTOLD, Input, Meaning, Trait
from explorer.ops.op import Each, Op, Rule, Undecided, replaced


def _layer(rule: Rule, ports: str = "", **changes: Any) -> Meaning:
    return Meaning("", "layer", inputs=tuple(ports.split()), rule=rule).but(**changes)


def _skip_layer_norm(op: Op) -> Each:
    shape = op.shape()
    statistics = [*shape[:-1], 1]
    return Each([shape, statistics, statistics, shape])


def _embed_layer_norm(op: Op) -> Each:
    batch, length = op.shape(0, 2)
    embedded = [batch, length, op.shape(2, 2)[1]]
    return Each([embedded, [batch], embedded])


def _attention(op: Op) -> Each:
    batch, length, _ = op.shape(0, 3)
    sizes, heads = op.ints("qkv_hidden_sizes"), op.integer("num_heads")
    hidden = sizes[2] if sizes else dims.floor_divide(op.shape(1, 2)[1], 3)
    past = op.shape(2, 5)[3] if op.has(2) else 0
    total = past if op.param("past_present_share_buffer") else past + length
    return Each([[batch, length, hidden], [2, batch, heads, total, dims.floor_divide(hidden, heads)]])


def _multi_head_attention(op: Op) -> Each:
    query, heads = op.shape(0), op.integer("num_heads")
    if len(query) == 5 or not op.has(2):  # Packed: the value's head size is the query's.
        return Each([[*query[:2], query[2] * query[4] if len(query) == 5 else query[2]]])
    batch, _, added, key_size = linear.split_heads(op.shape(1), heads)
    value_size = linear.split_heads(op.shape(2), heads)[3]
    past = op.shape(6, 4)[2] if op.has(6) else 0
    # Given how much of it is filled, the past is a buffer that keeps its size.
    kept, filled = (past, op.dim("filled")) if op.has(8) else (past + added, past)
    caches = [[batch, heads, kept, size] for size in (key_size, value_size)]
    return Each([[*query[:2], heads * value_size], *caches, [batch, heads, query[1], filled + added]])


def _group_query_attention(op: Op) -> Each:
    batch, length, width = op.shape(0, 3)
    heads, kv_heads = op.integer("num_heads"), op.integer("kv_num_heads")
    size = dims.floor_divide(width, heads if op.has(1) else heads + 2 * kv_heads)
    # The cache is a buffer. Unless it slides, it grows when the total length no longer fits in it.
    room = op.shape(3, 4)[2] if op.has(3) else 0
    total = room if op.has(3) and op.param("sliding_window_cache") else dims.maximum(op.dim("total"), room)
    cache = [batch, kv_heads, op.fresh() if dims.is_anonymous(total) else total]
    stored = dims.UNKNOWN_DIM if op.param("kv_cache_bit_width") == 4 else size
    caches = [[*cache, op.shape(past, 4)[3] if op.has(past) else stored] for past in (3, 4)]
    return Each([[batch, length, heads * size], *caches])


def _fused_matmul(op: Op) -> Any:
    if op.param("transBatchA") or op.param("transBatchB"):
        raise Undecided
    return linear.MATMUL.infer(op)


def _packed_matmul(op: Op) -> list[Dim]:
    return [*op.shape()[:-1], op.integer("N")]


def _halved(op: Op) -> list[Dim]:
    return [*op.shape()[:-1], dims.floor_divide(op.shape()[-1], 2)]


def _gather_quantized(op: Op) -> Sequence[Dim]:
    data = list(op.shape())
    if op.dtype() is None:
        raise Undecided
    if op.dtype() == UINT8:
        data[-1] *= 8 // (op.param("bits") or 4)
    return replaced(data, op.axis(len(data), "gather_axis"), *op.shape(1))


_SAME = _layer(elementwise.same_shape)
_GELU = elementwise.ACTIVATION.but(traits=Trait.PURE)
_SKIP_NORM = _layer(
    _skip_layer_norm, "input skip gamma", category="normalization", dtypes=(0, FLOAT, FLOAT, 0)
)
_QUANTIZED_BINARY = _layer(elementwise.broadcast_all, category="math", operands=(0, 3))
_CONVOLUTION = windows.CONVOLUTION.but(family="").reading(**WINDOW)
_MATMUL = linear.MATMUL.but(family="")

OPS: dict[str, Meaning] = {
    **dict.fromkeys(
        ("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "QLinearSigmoid", "QLinearLeakyRelu"), _GELU
    ),
    **dict.fromkeys(("RotaryEmbedding", "BiasAdd", "MoE", "QMoE", "BiasSoftmax", "QLinearSoftmax"), _SAME),
    "GroupNorm": linear.NORMALIZATION,
    "SkipGroupNorm": linear.NORMALIZATION,
    "BiasSplitGelu": _layer(_halved, category="activation"),
    "SkipLayerNormalization": _SKIP_NORM,
    "SkipSimplifiedLayerNormalization": _SKIP_NORM,
    "EmbedLayerNormalization": _layer(
        _embed_layer_norm,
        "input_ids segment_ids words positions segments gamma beta mask",
        dtypes=(2, INT32, 2),
    ),
    "Attention": _layer(_attention, "input weights bias mask_index past", operands=(0, 1, 4)),
    "QAttention": _layer(_attention, "input weights bias", operands=(0, 1, 8, 2), dtypes=(3,)),
    "MultiHeadAttention": _layer(
        _multi_head_attention,
        "query key value bias key_padding_mask attention_bias past_key past_value",
        dtypes=(0, 0, 0, UNTOLD),
    ).reading(filled=Input(8)),
    "GroupQueryAttention": _layer(
        _group_query_attention,
        "query key value past_key past_value seqlens_k total_sequence_length",
        dtypes=(0, "cache", "cache", 0),
    ).reading(total=Input(6), cache=element_type("", 3, 0)),
    "FusedConv": _CONVOLUTION,
    "FusedGemm": linear.GEMM.but(family="").reading(**TRANSPOSES),
    "FusedMatMul": _MATMUL.but(rule=_fused_matmul).reading(**TRANSPOSES),
    "MatMulNBits": _layer(_packed_matmul, "A B scales zero_points g_idx bias"),
    "MatMulBnb4": _layer(lambda op: [*op.shape()[:-1], op.integer("N" if op.param("transB") != 0 else "K")]),
    "DynamicQuantizeMatMul": _MATMUL,
    "MatMulIntegerToFloat": _MATMUL.but(dtypes=(2,)),
    "DynamicQuantizeLSTM": linear.RECURRENT,
    "QGemm": linear.GEMM.but(family="", operands=(0, 3), dtypes=("dtype",)).reading(
        dtype=element_type("", 8, FLOAT), **TRANSPOSES
    ),
    "GatherBlockQuantized": _layer(
        _gather_quantized, category="data", dtypes=(2,), defaults={"gather_axis": 0}
    ),
    "QuantizeLinear": linear.QUANTIZE.reading(dtype=element_type("", 2, UINT8)),
    "DequantizeLinear": linear.DEQUANTIZE.reading(dtype=element_type("", 1)),
    "QLinearAdd": _QUANTIZED_BINARY,
    "QLinearMul": _QUANTIZED_BINARY,
    "QLinearConv": _CONVOLUTION.but(operands=(0, 3, 7), dtypes=(2,)),
    "QLinearConcat": indexing.CONCAT.but(family="", kernel=None, operands=slice(2, None, 3)),
    "QLinearAveragePool": windows.AVERAGE_POOL.but(family="").reading(**POOL),
    "QLinearGlobalAveragePool": windows.GLOBAL_POOL,
}

# onnxruntime puts this one in the default domain.
DEFAULT_DOMAIN: dict[str, Meaning] = {
    "SimplifiedLayerNormalization": linear.LAYER_NORM.but(
        family="", dtypes=(1, FLOAT), inputs=("X", "scale")
    ),
}
