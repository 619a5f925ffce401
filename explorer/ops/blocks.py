"""Ops that move blocks of space into the batch and back."""

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ops.meaning import Meaning
from explorer.ops.op import Op, Undecided, unknown_dims


def _blocked(op: Op, into_batch: bool) -> list[Dim]:
    try:
        blocks, before, after = op.ints("blocks"), op.dims("before"), op.dims("after")
    except Undecided:
        return unknown_dims(len(op.shape()))
    batch, *sizes = op.shape(0, len(blocks))
    spatial = zip(sizes, blocks[1:], before[1:], after[1:], strict=True)
    if into_batch:
        return [
            batch * dims.product(blocks),
            *(dims.floor_divide(size + a + b, by) for size, by, a, b in spatial),
        ]
    return [
        dims.floor_divide(batch, dims.product(blocks)),
        *(size * by - a - b for size, by, a, b in spatial),
    ]


# Parameters of these two, each with an entry for every axis: blocks; before and after, the pads or crops.
SPACE_TO_BATCH = Meaning("space_to_batch", "layout", rule=lambda op: _blocked(op, into_batch=True))
BATCH_TO_SPACE = Meaning("batch_to_space", "layout", rule=lambda op: _blocked(op, into_batch=False))
