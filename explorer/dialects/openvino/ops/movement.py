"""Rows for ops that reshape, pick, join and cut."""

from collections.abc import Callable, Sequence
from typing import Any

from explorer.dialects.openvino.ops.rows import named_type, own, row, word
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL, INT32, STRING, UINT8
from explorer.ops import indexing, reshaping
from explorer.ops.elementwise import broadcast_shapes, same_shape
from explorer.ops.indexing import STRIDED_SLICE
from explorer.ops.meaning import Attribute, Fixed, Meaning
from explorer.ops.op import Each, Op, Undecided, only_if


def _squeeze(op: Op) -> Any:
    """An axis that cannot be 1 is left alone; with `allow_axis_skip`, so is one that turns out not to be."""
    shape = op.shape()
    axes = op.axes(len(shape))
    if not axes:
        return reshaping.SQUEEZE.infer(op)
    squeezed = {axis for axis in axes if dims.merge(shape[axis], 1) is not None}
    if op.node.attrs.get("allow_axis_skip") and any(shape[axis] != 1 for axis in squeezed):
        raise Undecided
    return [dim for axis, dim in enumerate(shape) if axis not in squeezed]


def _distinct_axes(op: Op) -> Any:
    """An axis that is given twice counts once."""
    axes = op.input(1)
    if isinstance(axes, tuple) and all(isinstance(axis, int) for axis in axes):
        return tuple(set(axes))
    return axes


def _repeats(op: Op) -> tuple[Dim, ...]:
    """A negative number counts as 0."""
    return tuple(dims.maximum(count, 0) for count in op.input(1))


def _broadcast(op: Op) -> Any:
    mode = word(op, "mode", "numpy")
    if mode == "bidirectional":
        return reshaping.EXPAND.infer(op)
    target = op.dims("shape")
    if mode == "numpy" and not any(map(dims.is_anonymous, target)):
        broadcast_shapes(op.fact().type.shape or (), target)
    return list(target)


def _gather_nd_flat(op: Op) -> Sequence[Dim]:
    """Before opset 8, the batch dims come out as one."""
    shape = indexing.GATHER_ND.infer(op)
    batch = op.integer("batch_dims")
    return [dims.product(shape[:batch]), *shape[batch:]] if batch > 1 else list(shape)


def _marked(mask: str) -> Callable[[Op], tuple[int, ...]]:
    return lambda op: tuple(at for at, flag in enumerate(op.node.attrs.get(mask, ())) if flag)


def _embedding_bags(count: Callable[[Op], Dim], ports: str) -> Meaning:
    return own("data", lambda op: [count(op), *op.shape()[1:]], ports)


def _unpacked_strings(op: Op) -> Each:
    shape = op.fact().type.shape
    return Each([shape, shape, [dims.UNKNOWN_DIM]])


_GATHER_ND = row(indexing.GATHER_ND, "data indices")
_BAGS_BY_OFFSETS = _embedding_bags(
    lambda op: op.shape(2, 1)[0], "table indices offsets default_index weights"
)
_PACKED_BAGS = _embedding_bags(lambda op: op.shape(1, 2)[0], "table indices weights")

ROWS: dict[str, Meaning] = {
    "Reshape": row(reshaping.RESHAPE, "data shape=", allowzero=lambda op: not op.param("special_zero")),
    "Squeeze": row(reshaping.SQUEEZE.but(rule=_squeeze), "data axes=", empty_means_all=Fixed(True)),
    "Unsqueeze": row(reshaping.UNSQUEEZE, "data axes=", axes=_distinct_axes),
    "Transpose": row(reshaping.TRANSPOSE, "data order=perm"),
    "Broadcast": row(
        only_if(
            lambda op: word(op, "mode", "numpy") in ("numpy", "bidirectional"),
            reshaping.EXPAND.but(rule=_broadcast),
        ),
        "data target_shape=shape axes_mapping=",
    ),
    "Tile": row(reshaping.TILE, "data repeats=", repeats=_repeats, pads_rank=Fixed(True)),
    "DepthToSpace": row(reshaping.DEPTH_TO_SPACE, "data", blocksize=Attribute("block_size", 1)),
    "SpaceToDepth": row(reshaping.SPACE_TO_DEPTH, "data", blocksize=Attribute("block_size", 1)),
    "SpaceToBatch": row(reshaping.SPACE_TO_BATCH, "data block_shape=blocks pads_begin=before pads_end=after"),
    "BatchToSpace": row(
        reshaping.BATCH_TO_SPACE, "data block_shape=blocks crops_begin=before crops_end=after"
    ),
    "ShuffleChannels": own("layout", same_shape, "data"),
    "Reverse": own("layout", same_shape, "data axes"),
    "ReverseSequence": own("layout", same_shape, "data lengths"),
    "Roll": own("layout", same_shape, "data shift axes"),
    "Concat": indexing.CONCAT,
    "Split": row(indexing.SPLIT, "data axis="),
    "VariadicSplit": row(indexing.SPLIT, "data axis= split_lengths=sizes"),
    "Slice": row(indexing.SLICE, "data start=starts stop=ends step=steps axes=", keeps_first=Fixed(True)),
    "StridedSlice": row(
        STRIDED_SLICE,
        "data begin=starts end=ends stride=steps",
        from_start=_marked("begin_mask"),
        to_end=_marked("end_mask"),
        ellipsis=_marked("ellipsis_mask"),
        new_axes=_marked("new_axis_mask"),
        single_indices=_marked("shrink_axis_mask"),
        keeps_first=Fixed(True),
    ),
    "Gather": row(indexing.GATHER, "data indices axis="),
    "GatherElements": row(indexing.GATHER_ELEMENTS, "data indices"),
    "GatherND": _GATHER_ND.but(family="", rule=_gather_nd_flat),
    "GatherND-8": _GATHER_ND,
    "GatherTree": own("data", same_shape, "step_ids parent_ids max_seq_len end_token"),
    "ScatterUpdate": row(indexing.SCATTER_SLICES, "data indices updates axis="),
    "ScatterElementsUpdate": row(indexing.SCATTER_ELEMENTS, "data indices updates axis="),
    "ScatterNDUpdate": row(indexing.SCATTER, "data indices updates"),
    "SliceScatter": row(indexing.SCATTER, "data updates start stop step axes"),
    "Pad": row(
        indexing.PAD, "data pads_begin= pads_end= pad_value=value", mode=lambda op: word(op, "pad_mode")
    ),
    "TopK": row(
        indexing.TOP_K.but(dtypes=(0, "index")),
        "data k=",
        clamps=Fixed(True),
        index=named_type("index_element_type", "i32"),
    ),
    "OneHot": row(indexing.ONE_HOT.but(dtypes=(1,)), "indices depth= on_value off_value"),
    "EmbeddingBagOffsets": _BAGS_BY_OFFSETS,
    "EmbeddingBagOffsetsSum": _BAGS_BY_OFFSETS,
    "EmbeddingBagPacked": _PACKED_BAGS,
    "EmbeddingBagPackedSum": _PACKED_BAGS,
    "EmbeddingSegmentsSum": _embedding_bags(
        lambda op: op.dim("num_segments"), "table indices segment_ids num_segments= default_index weights"
    ),
    "SegmentMax": _embedding_bags(
        lambda op: dims.UNKNOWN_DIM if op.param("num_segments") is None else op.dim("num_segments"),
        "data segment_ids num_segments=",
    ).but(category="reduce", sized_by_data=True),
    "SparseFillEmptyRows": own(
        "data",
        lambda op: Each([[count := op.fresh(), 2], [count], [op.dims("dense_shape")[0]]]),
        "values dense_shape= indices default_value",
        *(1, 0, BOOL),
    ).but(sized_by_data=True),
    "StringTensorPack": own("data", same_shape, "begins ends symbols", STRING),
    "StringTensorUnpack": own("data", _unpacked_strings, "strings", INT32, INT32, UINT8).but(
        sized_by_data=True
    ),
}
