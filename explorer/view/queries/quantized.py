"""A tensor's quantisation in words, and the table of all that have one."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from explorer.ir.dtypes import Array, dtype_name, is_float
from explorer.ir.graph import Graph
from explorer.ir.quantization import Quantization, limits_of
from explorer.ir.records import ValueId
from explorer.ir.text import aligned
from explorer.ops.meaning import family, meaning
from explorer.passes.library.precision import holds_quantization
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import WeightsError
from explorer.support.walking import postorder
from explorer.view.layout.folding import find_folds
from explorer.view.layout.wiring import find_inlined
from explorer.view.queries.listing import Row

_holding: WeakKeyDictionary[Graph, bool] = WeakKeyDictionary()


class Grid(NamedTuple):
    """Where there are many scales or zero points, each gives its least and its greatest."""

    type: str
    scale: str
    zero_point: str
    range: str
    shared_by: str  # What has a scale of its own.

    @property
    def line(self) -> str:
        parts = f"scale {self.scale}", f"zero point {self.zero_point}", self.range and f"range {self.range}"
        return " · ".join(part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts if part)


def quantization_of(graph: Graph, value: ValueId) -> Quantization | None:
    if not has_grids(graph):
        return None
    try:
        found = dialect_named(graph.header.dialect).quantization(graph, value)
    except WeightsError:  # Its file has changed; the inspector says so.
        return None
    return found if found is not None and found.scale.size else None


def grid_of(graph: Graph, value: ValueId) -> Grid | None:
    """Of the value's codes, or of those that it has just been dequantised from."""
    if not has_grids(graph):
        return None
    found, node = quantization_of(graph, value), graph.producer(value)
    if found is None and node and family(node) == "dequantize" and node.inputs and node.inputs[0] is not None:
        value = node.inputs[0]
        found = quantization_of(graph, value)
    if found is None:
        return None
    ends = found.range
    return Grid(
        _code_type(graph, value, found),
        _span(found.scale),
        _span(found.zero_point, ".10g" if found.zero_point.dtype.kind in "iu" else ".4g"),
        "" if ends is None else f"{_number(ends[0].min())} … {_number(ends[1].max())}",
        _shared_by(found),
    )


def edge_note(graph: Graph, value: ValueId) -> str:
    """What a code q stands for, as in `0.02·(q−128) ∈ [−2.56, 2.54]`."""
    if (found := quantization_of(graph, value)) is None:
        return ""
    ends = found.range
    within = "" if ends is None else f" ∈ [{_number(ends[0].min())}, {_number(ends[1].max())}]"
    if found.scale.size > 1:
        return f"{found.scale.size:,} scales{within}"
    zero = float(found.zero_point.item())
    code = f"(q{'−' if zero > 0 else '+'}{abs(zero):.6g})" if zero else "q"
    return f"{_number(found.scale.item())}·{code}{within}"


def quantized_values(graph: Graph) -> list[ValueId]:
    """In the order of the graph. A weight comes with the layer that reads it, wherever it is unpacked."""
    if not has_grids(graph):
        return []
    hidden = find_inlined(graph, quantizers={fold.nodes[0].id for fold in find_folds(graph)})[1]

    def unpacked_from(key: ValueId) -> list[ValueId]:
        node = graph.producer(key)
        return graph.reads(node) if node is not None and node.id in hidden else []

    nodes = (node for block in graph.blocks for node in graph.order(block.id) if node.id not in hidden)
    ports = (key for node in nodes for key in (*graph.reads(node), *node.results))
    return [key for key in postorder(ports, unpacked_from) if quantization_of(graph, key)]


def quantized_row(graph: Graph, value: ValueId) -> Row:
    grid, record = grid_of(graph, value), graph.values[value]
    assert grid is not None
    # A weight has no wire, so its readers stand for it.
    nodes = graph.users(value) if record.tensor else ()
    detail = grid.line + f" · {grid.shared_by}" * (grid.shared_by != "per tensor")
    return Row(
        grid.type, tag=_role(graph, value), name=record.name, detail=detail, nodes=nodes, values=[value]
    )


def quantization_text(graph: Graph) -> str:
    grids = ((key, grid_of(graph, key)) for key in quantized_values(graph))
    rows = [(_role(graph, key), *grid, graph.values[key].name) for key, grid in grids if grid]
    if not rows:
        return "no tensor has a fixed quantisation"
    return "\n".join(aligned([("", "type", "scale", "zero point", "range", "scales", "tensor"), *rows]))


def has_grids(graph: Graph) -> bool:
    """Asking after each tensor of a float model would slow its pages down."""
    if (found := _holding.get(graph)) is None:
        found = _holding[graph] = holds_quantization(graph)
    return found


def _role(graph: Graph, value: ValueId) -> str:
    """A weight may be stored as codes, or be quantised as the model runs."""
    while (node := graph.producer(value)) and node.inputs and node.inputs[0] is not None:
        if family(node) != "cast" and meaning(node.kind).category != "quantize":
            break
        value = node.inputs[0]
    return "weight" if graph.values[value].tensor else "activation"


def _code_type(graph: Graph, value: ValueId, found: Quantization) -> str:
    """A FakeQuantize gives floats, and a packed weight has several codes in each element."""
    if found.packing is not None:
        return f"u{found.packing.bits}"
    dtype = tensor.dtype if (tensor := graph.values[value].tensor) else graph.type(value).dtype
    if (
        dtype is None
        and found.zero_point.dtype.kind != "f"
        and found.limits == limits_of(found.zero_point.dtype)
    ):
        dtype = found.zero_point.dtype
    if dtype is not None and not (is_float(dtype) and dtype.itemsize > 1):
        return dtype_name(dtype)
    return "codes" if found.limits is None else f"{found.limits[1] - found.limits[0] + 1:,.0f} levels"


def _shared_by(found: Quantization) -> str:
    if found.scale.size == 1:
        return "per tensor"
    if found.block_size:
        return f"per block of {found.block_size:,} along axis {found.axis}"
    return f"{found.scale.size:,} " + ("groups" if found.axis is None else f"along axis {found.axis}")


def _span(array: Array, form: str = ".3g") -> str:
    wide = array.astype(np.float64)
    return " … ".join(dict.fromkeys(_number(each, form) for each in (wide.min(), wide.max())))


def _number(number: float, form: str = ".3g") -> str:
    return (
        format(float(number) + 0.0, form)
        .replace("e-0", "e-")
        .replace("e+0", "e")
        .replace("e+", "e")
        .replace("-", "−")
    )
