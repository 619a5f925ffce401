"""Linalg's structured ops. Each writes its results over its last operands, and so has their types."""

import re
from math import prod
from typing import Any

from explorer.dialects.mlir.ops.rows import Rows, rows
from explorer.ops import costs
from explorer.ops.meaning import Category, Meaning
from explorer.ops.op import Each, Op, Undecided

# The others have a region too, but it only spells out what their name says, and is never printed.
WITH_BODIES = ("linalg.generic", "linalg.map", "linalg.reduce")

_MAP_RESULTS = re.compile(r"affine_map<\((.*?)\).* -> \((.*)\)>")
_CONVOLUTION = re.compile(r"(depthwise_)?conv_\dd(?:_[a-z]+_([a-z]+))?(?:_q)?")


def _overwritten(op: Op) -> Each:
    count = len(op.operands)
    return Each([op.fact(at).type for at in range(count - len(op.node.outputs), count)])


def _loops(op: costs.Sized) -> int:
    """How often the body runs. Each loop's length is that of an axis which it alone indexes."""
    loops: list[str] = []
    lengths: dict[str, int] = {}
    for port, text in enumerate(op.node.attrs["indexing_maps"]):
        if not (found := _MAP_RESULTS.fullmatch(text)):
            raise Undecided
        loops = re.findall(r"\w+", found[1])
        lengths |= zip(found[2].split(", "), op.input(port), strict=False)
    return prod(lengths[loop] for loop in loops)


def _written(op: costs.Sized) -> int:
    """On buffers, an op has no result."""
    return prod(op.input(-1))


def _contraction(op: costs.Sized) -> int:
    if "indexing_maps" in op.node.attrs:
        return 2 * _loops(op)
    left = op.input(0)
    return 2 * _written(op) * left[-1] * (left[-3] if "mmt4d" in op.node.op else 1)


def _convolution(op: costs.Sized) -> int:
    found, kernel = _CONVOLUTION.search(op.node.op), op.input(1)
    assert found
    summed = "dhw" if found[1] else "dhwc"
    layout = found[2] or "w" * len(kernel)
    return 2 * _written(op) * prod(size for size, axis in zip(kernel, layout, strict=True) if axis in summed)


def _structured(names: str, category: Category, flops: costs.Cost, **more: Any) -> Rows:
    return rows(names, category, **{"rule": _overwritten, "flops": flops, **more})


OPS: Rows = {
    **_structured("generic", "math", costs.free, iterations=_loops),
    **_structured("map", "math", costs.free, iterations=_written),
    **_structured("reduce", "reduce", costs.free, iterations=lambda op: prod(op.input(0))),
    **_structured("fill copy", "data", costs.free),
    **_structured("transpose broadcast", "layout", costs.free),
    **_structured("softmax", "activation", _written),
    **_structured(
        "matmul batch_matmul batch_reduce_matmul quantized_matmul quantized_batch_matmul matvec vecmat "
        "batch_matvec batch_vecmat dot contract mmt4d batch_mmt4d",
        "layer",
        _contraction,
    ),
    **_structured(
        "elementwise add sub mul div div_unsigned max min powf exp log abs ceil floor negf reciprocal round "
        "sqrt rsqrt square tanh erf select",
        "math",
        _written,
    ),
    **rows("pack unpack", "layout"),
    **rows("index", "shape"),
}
_WINDOWED = {
    **_structured("convolution", "layer", _convolution),
    **_structured("pooling", "pool", lambda op: _written(op) * prod(op.input(1))),
}


def meaning(name: str) -> Meaning | None:
    if _CONVOLUTION.fullmatch(name):
        return _WINDOWED["convolution"]
    return _WINDOWED["pooling"] if name.startswith("pooling_") else OPS.get(name)
