"""onnxruntime's own operators, which its optimisers and quantisers and some converters emit."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from explorer.dialects.onnx.ops.special import POOL, TRANSPOSES, WINDOW, element_type, pad_amounts
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, INT32, UINT8
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import costs, creation, elementwise, indexing, linear, reduction, reshaping, windows
from explorer.ops.meaning import UNTOLD, Fixed, Input, Meaning, Trait, meaning
from explorer.ops.op import Conflict, Each, Op, Rule, Undecided, agree, replaced

_WIDEST_BLOCK = 16  # Of channels, in the layout that onnxruntime chooses for the CPU.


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
    return Each([[batch, length, heads * size], *caches, [batch, heads, length, op.dim("total")]])


def _fused_matmul(op: Op) -> Any:
    """With `transBatch`, an operand's first axis moves behind its other batch axes."""

    def moved(operand: int, name: str) -> Fact:
        shape = op.shape(operand)
        order = Shape([*shape[1:-1], shape[0], shape[-1]]) if op.param(name) and len(shape) > 2 else shape
        return Fact(Type(op.dtype(operand), order))

    operands = moved(0, "transBatchA"), moved(1, "transBatchB")
    return linear.MATMUL.infer(Op(op.graph, op.node, op.meaning, operands))


def _packed_matmul(op: Op) -> list[Dim]:
    agree(op.shape()[-1], op.integer("K"), "its input's last axis and K", 0)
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


def _distances(op: Op) -> list[Dim]:
    (rows, width), (others, other_width) = op.shape(0, 2), op.shape(1, 2)
    agree(width, other_width, "the lengths of the vectors", 0, 1)
    return [rows, others]


def _unfold(op: Op) -> list[Dim]:
    shape, size = op.shape(), op.integer("size")
    axis = op.axis(len(shape), "dim")
    return [*replaced(shape, axis, dims.floor_divide(shape[axis] - size, op.integer("step")) + 1), size]


def _generated(op: Op) -> Each:
    return Each([[op.shape(0, 2)[0], op.dim("longest")]])


def _beam_search(op: Op) -> Each:
    batch, kept = op.shape()[0], op.dim("kept")
    kept = op.fresh(1) if dims.is_anonymous(kept) else kept
    scores = [dims.UNKNOWN_DIM, batch, op.dim("beams"), dims.UNKNOWN_DIM]
    return Each([[batch, kept, op.dim("longest")], [batch, kept], scores, None, [batch]])


def _masked_attention(op: Op) -> Each:
    """One step of decoding, into caches that keep their size."""
    batch, length, width = op.shape(0, 3)
    heads = op.integer("num_heads")
    hidden = width if op.has(1) else dims.floor_divide(width, 3)
    caches = [op.fact(past).type.shape if op.has(past) else None for past in (5, 6)]
    keys = op.shape(1, 4)[2] if not op.has(5) and op.has(1) else dims.UNKNOWN_DIM
    return Each([[batch, length, hidden], *caches, [batch, heads, length, keys]])


def _without_packed_keys(op: Op) -> list[Dim]:
    """The shape of an attention's query, whose last axis holds the key and value too if they are omitted."""
    *leading, width = op.shape()
    heads, kv_heads = op.integer("num_heads"), op.integer("kv_num_heads")
    return [*leading, width if op.has(1) else heads * dims.floor_divide(width, heads + 2 * kv_heads)]


def _buffered_attention(op: Op) -> Each:
    if op.param("v_head_size"):
        raise Undecided
    return Each([_without_packed_keys(op), op.fact(3).type, op.fact(4).type if op.has(4) else None])


def _linear_attention(op: Op) -> Each:
    (batch, length, width), values = op.shape(0, 3), op.shape(2, 3)[2]
    heads, kv_heads = op.integer("q_num_heads"), op.integer("kv_num_heads")
    state = [batch, kv_heads, dims.floor_divide(width, heads), dims.floor_divide(values, kv_heads)]
    window = [op.param("state_window")] if op.param("state_window") else []
    return Each([[batch, length, max(heads, kv_heads) * state[3]], [*window, *state]])


def _causal_convolution(op: Op) -> Each:
    if any(map(op.param, ("input_channels", "state_length", "state_channels_last"))):
        raise Undecided
    if op.has(3):
        return Each([op.shape(), op.fact(3).type])
    if op.param("channels_last") or op.param("state_window") or len(op.shape()) != 3:
        return Each([op.shape()])
    return Each([op.shape(), [*op.shape()[:2], (op.shape(1, 3)[2] - 1) * (op.param("dilation") or 1)]])


def _remove_padding(op: Op) -> Each:
    batch, length, hidden = op.shape(0, 3)
    return Each([[op.fresh(), hidden], [batch, length], [batch + 1], [1]])


def _packed_attention(op: Op) -> list[Dim]:
    sizes = op.ints("qkv_hidden_sizes")
    return [op.shape(0, 2)[0], sizes[2] if sizes else dims.floor_divide(op.shape(1, 2)[1], 3)]


def _packed_multi_head_attention(op: Op) -> list[Dim]:
    if op.has(2):
        return [op.shape(0, 2)[0], op.shape(2, 2)[1]]
    tokens, heads, _, size = op.shape(0, 4)
    return [tokens, heads * size]


def _gated_position_bias(op: Op) -> list[Dim]:
    batch, length = op.shape(6, 2) if op.has(6) else op.shape(0, 3)[:2]
    return [batch, op.integer("num_heads"), length, length]


def _channels_last_convolution(op: Op) -> list[Dim]:
    """Its weights have their input channels last too."""
    outputs, *kernel, _ = op.shape(1)
    batch, _, spatial = windows.image(op, len(kernel))
    return [batch, *windows.slide(op, spatial, kernel), outputs]


def _to_blocks(op: Op) -> list[Dim]:
    """Channels are padded to whole blocks, whose size depends on the CPU."""
    batch, channels, spatial = windows.image(op)
    is_whole = isinstance(channels, int) and channels % _WIDEST_BLOCK == 0
    return [batch, channels if is_whole else dims.UNKNOWN_DIM, *spatial]


def _from_blocks(op: Op) -> list[Dim]:
    batch, _, *spatial = op.shape()
    return windows.image_shape(op, batch, op.integer("channels"), spatial)


def _crop(op: Op) -> list[Dim]:
    batch, channels, height, width = op.shape(0, 4)
    if len(border := op.ints("border")) != 4:
        raise Conflict("needs four numbers for 'border'")
    left, top, right, bottom = border
    return [batch, channels, *(op.ints("scale") or (height - top - bottom, width - left - right))]


def _attention_flops(op: costs.Sized) -> int:
    (batch, length, _), weights = op.input(0), op.input(1)
    if op.param("past_present_share_buffer"):  # How much of the buffer is filled is data.
        raise Undecided
    past = meaning(op.node.kind).pick(op.node.inputs)[2]
    keys = length + (0 if past is None else op.shape(past)[3])
    query: int = (op.param("qkv_hidden_sizes") or [weights[1] // 3])[0]
    return 2 * batch * length * (prod(weights) + (query + op.result[-1]) * keys)


def _multi_head_flops(op: costs.Sized) -> int:
    query = op.input(0)
    if len(query) == 5:  # Keys and values are packed with the queries.
        return 4 * prod(op.result) * query[1]
    key = op.input(1)
    past = op.number("filled") if op.has(8) else op.input(6)[2] if op.has(6) else 0
    return 2 * (prod(query) + prod(op.result)) * (past + key[2 if len(key) == 4 else 1])


def _group_query_flops(op: costs.Sized) -> int:
    return 4 * prod(op.result) * (op.number("total") if op.has(3) else op.result[1])


def _experts_flops(op: costs.Sized) -> int:
    one = sum(prod(op.input(port)[1:]) for port in (2, 4, 6) if op.has(port))
    return 2 * prod(op.input(0)[:-1]) * int(op.node.attrs.get("k", 1)) * one


def _shaped_like(meaning: Meaning) -> Meaning:
    """Only the shapes of a standard op: no pass may take it for that op, or compute it."""
    return meaning.but(family="", kernel=None, symbolic=False, traits=meaning.traits & Trait.PURE)


_SAME = _layer(elementwise.same_shape)
_LIGHT = _SAME.but(flops=costs.each_element)
_GELU = elementwise.ACTIVATION.but(traits=Trait.PURE)
_SKIP_NORM = _layer(
    _skip_layer_norm, "input skip gamma", category="normalization", dtypes=(0, FLOAT32, FLOAT32, 0)
)
_QUANTIZED_BINARY = _layer(elementwise.broadcast_all, category="math", operands=(0, 3))
_CONVOLUTION = windows.CONVOLUTION.but(family="").reading(**WINDOW)
_MATMUL = linear.MATMUL.but(family="")

OPS: dict[str, Meaning] = {
    **dict.fromkeys(
        ("Gelu", "FastGelu", "BiasGelu", "QuickGelu", "QLinearSigmoid", "QLinearLeakyRelu"), _GELU
    ),
    **dict.fromkeys(("RotaryEmbedding", "BiasAdd", "BiasSoftmax", "QLinearSoftmax"), _LIGHT),
    "MoE": _SAME.but(flops=_experts_flops),
    "QMoE": _SAME,
    "GroupNorm": linear.NORMALIZATION,
    "SkipGroupNorm": linear.NORMALIZATION,
    "BiasSplitGelu": _layer(_halved, category="activation"),
    "SkipLayerNormalization": _SKIP_NORM,
    "SkipSimplifiedLayerNormalization": _SKIP_NORM,
    "EmbedLayerNormalization": _layer(
        _embed_layer_norm,
        "input_ids segment_ids words positions segments gamma beta mask",
        dtypes=(2, INT32, 2),
        flops=costs.each_element,
    ),
    "Attention": _layer(
        _attention, "input weights bias mask_index past", operands=(0, 1, 4), flops=_attention_flops
    ),
    "QAttention": _layer(
        _attention, "input weights bias", operands=(0, 1, 8, 2), dtypes=(3,), flops=_attention_flops
    ),
    "MultiHeadAttention": _layer(
        _multi_head_attention,
        "query key value bias key_padding_mask attention_bias past_key past_value",
        dtypes=(0, 0, 0, UNTOLD),
        flops=_multi_head_flops,
    ).reading(filled=Input(8)),
    "GroupQueryAttention": _layer(
        _group_query_attention,
        "query key value past_key past_value seqlens_k total_sequence_length",
        dtypes=(0, "cache", "cache", 0),
        flops=_group_query_flops,
    ).reading(total=Input(6), cache=element_type("", 3, 0)),
    "FusedConv": _CONVOLUTION,
    "FusedGemm": linear.GEMM.but(family="").reading(**TRANSPOSES),
    "FusedMatMul": _MATMUL.but(rule=_fused_matmul).reading(**TRANSPOSES),
    "MatMulNBits": _layer(_packed_matmul, "A B scales zero_points g_idx bias", flops=costs.by_last_axis),
    "MatMulBnb4": _layer(
        lambda op: [*op.shape()[:-1], op.integer("N" if op.param("transB") != 0 else "K")],
        flops=costs.by_last_axis,
    ),
    "DynamicQuantizeMatMul": _MATMUL.but(traits=_MATMUL.traits | Trait.ROUNDS_INPUT),
    "MatMulIntegerToFloat": _MATMUL.but(dtypes=(2,)),
    "DynamicQuantizeLSTM": linear.RECURRENT.but(traits=linear.RECURRENT.traits | Trait.ROUNDS_INPUT),
    "QGemm": linear.GEMM.but(family="", operands=(0, 3), dtypes=("dtype",)).reading(
        dtype=element_type("", 8, FLOAT32), **TRANSPOSES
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

_MAX_POOL = _shaped_like(windows.MAX_POOL).reading(**POOL)
_NHWC_CONVOLUTION = _CONVOLUTION.reading(channels_last=Fixed(True))
# What their bodies do is not followed, so no pass touches them.
_SEARCH = _layer(
    _generated, category="control", traits=Trait.NONE, dtypes=(INT32, UNTOLD), iterations=costs.unknown
).reading(longest=Input(1), beams=Input(3), kept=Input(4))

_GENERATION: dict[str, Meaning] = {
    **dict.fromkeys(("GreedySearch", "Sampling"), _SEARCH),
    **dict.fromkeys(("BeamSearch", "WhisperBeamSearch"), _SEARCH.but(rule=_beam_search)),
    "NGramRepeatBlock": _layer(lambda op: op.shape(1), dtypes=(1,)),
    "DecoderMaskedMultiHeadAttention": _layer(_masked_attention, dtypes=(0, 0, 0, UNTOLD)),
    "DecoderMaskedSelfAttention": _layer(
        lambda op: Each([[*op.shape(0, 3)[:2], dims.floor_divide(op.shape(1, 2)[1], 3)], op.fact(4).type])
    ),
    # These write into the caches that they are given.
    **dict.fromkeys(("SparseAttention", "PagedAttention"), _layer(_buffered_attention, traits=Trait.NONE)),
    "LinearAttention": _layer(_linear_attention, dtypes=(0, "state")).reading(state=element_type("", 3, 0)),
    "LinearAttentionGate": _SAME,
    "CausalConvWithState": _layer(_causal_convolution),
    "DynamicTimeWarping": _layer(lambda op: [2, dims.UNKNOWN_DIM], dtypes=(INT32,), sized_by_data=True),
}

_RARE_LAYERS: dict[str, Meaning] = {
    **dict.fromkeys(("LongformerAttention", "MRotaryEmbedding", "GatedRMSNorm", "BranchwiseRMSNorm"), _SAME),
    **dict.fromkeys(("QOrderedGelu", "QOrderedLayerNormalization", "ScaledSiLU"), _SAME),
    "GemmaRotaryEmbedding": _layer(lambda op: Each([op.shape(1), op.shape(3)]), dtypes=(1,)),
    "QEmbedLayerNormalization": _layer(_embed_layer_norm, dtypes=(FLOAT32, INT32)),
    "RemovePadding": _layer(_remove_padding, dtypes=(0, INT32), sized_by_data=True),
    "RestorePadding": _layer(lambda op: [*op.shape(1, 2), op.shape(0, 2)[1]]),
    "PackedAttention": _layer(_packed_attention),
    "PackedMultiHeadAttention": _layer(_packed_multi_head_attention),
    "RelativePositionBias": _layer(
        lambda op: [1, op.shape(0, 2)[1], op.dim("queries"), op.dim("keys")]
    ).reading(queries=Input(1), keys=Input(2)),
    "GatedRelativePositionBias": _layer(_gated_position_bias),
    "GemmFastGelu": _MATMUL.but(flops=costs.by_last_axis),
    "GemmFloat8": OPS["FusedGemm"].but(dtypes=("to",)).reading(to=element_type("dtype", FLOAT32)),
    **dict.fromkeys(("TransposeMatMul", "FusedMatMulActivation"), OPS["FusedMatMul"]),
    "MatMulInteger16": _MATMUL.but(dtypes=(INT32,)),
    "QLinearWhere": _layer(elementwise.broadcast_all, category="math", operands=(0, 1, 4), dtypes=(1,)),
    "QLinearReduceMean": _shaped_like(reduction.REDUCE),
    "NhwcConv": _NHWC_CONVOLUTION.but(rule=_channels_last_convolution),
    "NhwcFusedConv": _NHWC_CONVOLUTION,
    "NhwcMaxPool": _MAX_POOL.reading(channels_last=Fixed(True)),
    "MaxpoolWithMask": _MAX_POOL,
}

# Converters used these where ONNX had no such op. Some share a name with one that it has gained since.
_GENERAL: dict[str, Meaning] = {
    "CDist": _layer(_distances, category="math", flops=costs.by_last_axis),
    "Tokenizer": _layer(lambda op: [*op.shape(), dims.UNKNOWN_DIM], category="data", sized_by_data=True),
    "MurmurHash3": _layer(elementwise.same_shape, category="math", dtypes=("dtype",)).reading(
        dtype=lambda op: INT32 if op.param("positive") == 0 else np.dtype(np.uint32)
    ),
    "Inverse": elementwise.SHAPE_PRESERVING.but(flops=costs.unknown),
    "Trilu": elementwise.SHAPE_PRESERVING,
    "Unique": creation.UNIQUE_WITH_COUNTS,
    "Range": _shaped_like(creation.RANGE)
    .but(defaults={"step": 1})
    .reading(start=Input(0), stop=Input(1), step=Input(2)),
    "Pad": _shaped_like(indexing.PAD).reading(
        pads=Input(1), pads_begin=pad_amounts(0), pads_end=pad_amounts(1)
    ),
    "GatherND": _shaped_like(indexing.GATHER_ND),
    "ExpandDims": _shaped_like(reshaping.UNSQUEEZE).reading(axes=Input(1)),
    "GridSample": _shaped_like(windows.GRID_SAMPLE),
    "CropAndResize": _layer(
        lambda op: [op.shape(1, 2)[0], op.shape(0, 4)[1], *op.dims("size")], category="pool"
    ).reading(size=Input(3)),
    "UnfoldTensor": _layer(_unfold, category="layout", defaults={"dim": -1, "step": 1}),
}

_BLOCKED: dict[str, Meaning] = {
    "ReorderInput": _layer(_to_blocks, category="layout"),
    "ReorderOutput": _layer(_from_blocks, category="layout"),
    "Conv": _CONVOLUTION,
    **dict.fromkeys(("MaxPool", "AveragePool"), _MAX_POOL),
    **dict.fromkeys(("GlobalMaxPool", "GlobalAveragePool"), windows.GLOBAL_POOL),
    "Upsample": _layer(
        lambda op: [dim * by for dim, by in zip(op.shape(0, 4), op.ints("scales"), strict=True)]
    ),
}

DOMAINS = {"com.microsoft": OPS | _GENERATION | _RARE_LAYERS | _GENERAL, "com.microsoft.nchwc": _BLOCKED}

# onnxruntime puts these in the default domain.
DEFAULT_DOMAIN: dict[str, Meaning] = {
    "SimplifiedLayerNormalization": linear.LAYER_NORM.but(
        family="", dtypes=(1, FLOAT32), inputs=("X", "scale")
    ),
    **dict.fromkeys(("Affine", "ImageScaler", "Scale"), elementwise.SHAPE_PRESERVING),
    **dict.fromkeys(("ParametricSoftplus", "ScaledTanh"), _GELU),
    **dict.fromkeys(("MemcpyFromHost", "MemcpyToHost"), _layer(lambda op: op.fact().type, traits=Trait.NONE)),
    "Crop": _layer(_crop, category="data"),
    "DynamicSlice": _shaped_like(indexing.SLICE).reading(starts=Input(1), ends=Input(2), axes=Input(3)),
}
