"""What passes must leave as they find it: compressed weights, quantisation, and where narrow floats round.

The formats round a float narrower than 32 bits after every op. Runtimes for a CPU compute in f32 instead, and
onnxruntime rounds only beside an op for which it has a narrow kernel, unless that stands alone between two.
"""

from collections.abc import Callable, Iterable

from explorer.ir.dtypes import DType, is_float, is_narrow_float
from explorer.ir.graph import GraphReader
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ops.meaning import meaning
from explorer.passes.journal import Decline
from explorer.passes.rewriter import Rewriter

CASTS = ("cast", "cast_like")
_DEQUANTIZING = (*CASTS, "subtract", "multiply", "reshape", "transpose", "gather")
_LONGEST_CHAIN = 7
# These hand elements on as they are.
MOVING = frozenset({
    "identity", "dropout", "reshape", "flatten", "squeeze", "unsqueeze", "transpose", "expand", "tile",
    "concat", "split", "slice", "strided_slice", "gather", "gather_elements", "gather_nd", "pad", "fill",
    "depth_to_space", "space_to_depth",
})  # fmt: skip
MOVES_A_ROUNDING = "runtimes would round its narrow floats elsewhere"
_FARTHEST = 32  # Nodes that are looked at.


def is_compressed(dtype: DType) -> bool:
    return dtype.kind != "b" and dtype.itemsize <= 2


def is_quantization(node: Node | None) -> bool:
    return node is not None and meaning(node.kind).category == "quantize"


def holds_quantization(graph: GraphReader) -> bool:
    """Whether there is any to look for. Most models have none, and that is quick to see."""
    kinds = {node.kind for node in graph.nodes}
    dtypes = {value.tensor.dtype for value in graph.values if value.tensor}
    return any(meaning(kind).category == "quantize" for kind in kinds) or any(map(is_compressed, dtypes))


def borders_on_quantization(graph: GraphReader, node: Node) -> bool:
    """Whether it reads or feeds a quantisation op. Back ends run such a group as one integer kernel."""
    return any(map(is_quantization, (*map(graph.producer, node.inputs), *graph.consumers(node))))


def dequantizes(graph: GraphReader, node: Node | None, steps: int = _LONGEST_CHAIN) -> bool:
    """Whether it is a quantisation op, or a link of the chain that widens, shifts and scales a weight."""
    if node is None or is_quantization(node):
        return node is not None
    family = meaning(node.kind).family
    if family not in _DEQUANTIZING or not steps or not node.inputs:
        return False
    if family in CASTS and (tensor := graph.constant(node.inputs[0])) is not None:
        is_number = tensor.size == 1 and tensor.dtype.itemsize == 2 and is_float(tensor.dtype)
        return is_compressed(tensor.dtype) and not is_number
    varying = [value for value in node.inputs if value is not None and not _is_fixed(graph, value)]
    return bool(varying) and all(dequantizes(graph, graph.producer(each), steps - 1) for each in varying)


def _is_fixed(graph: GraphReader, value: ValueId) -> bool:
    """A constant, or one number that is widened, as a scale may be."""
    cast = graph.producer(value)
    if cast and meaning(cast.kind).family == "cast" and cast.inputs:
        tensor = graph.constant(cast.inputs[0])
        return tensor is not None and tensor.size == 1 and tensor.dtype.itemsize > 1
    return graph.constant(value) is not None


def check_roundings(rewriter: Rewriter, *nodes: Node) -> None:
    """Decline to remove or merge these nodes, if that could change where a runtime rounds."""
    check_rounding_of(rewriter, (value for node in nodes for value in (*node.inputs, *node.outputs)))


def check_rounding_of(rewriter: Rewriter, values: Iterable[ValueId | None]) -> None:
    if may_move_a_rounding(rewriter, values):
        raise Decline(MOVES_A_ROUNDING)


def may_move_a_rounding(rewriter: Rewriter, values: Iterable[ValueId | None]) -> bool:
    """Whether one of them is a narrow float that lies between two computations."""
    graph = rewriter.graph
    return rewriter.emit.rounds_by_neighbours and any(
        not (_is_only_moved(graph, value, _sources) or _is_only_moved(graph, value, _results))
        for value in values
        if value is not None and is_narrow_float(graph.type(value).dtype)
    )


def _is_only_moved(
    graph: GraphReader, value: ValueId, beyond: Callable[[GraphReader, ValueId], list[ValueId] | None]
) -> bool:
    """Whether nothing computes with it on the way from the inputs, or on the way to the outputs."""
    waiting = [value]
    for _ in range(_FARTHEST):
        further = beyond(graph, waiting.pop())
        if further is None:
            return False
        waiting += [each for each in further if is_narrow_float(graph.type(each).dtype)]
        if not waiting:
            return True
    return False


def _sources(graph: GraphReader, value: ValueId) -> list[ValueId] | None:
    node = graph.producer(value)
    if node is None or graph.constant(value) is not None:
        return []
    return [each for each in node.inputs if each is not None] if _only_moves(graph, node) else None


def _results(graph: GraphReader, value: ValueId) -> list[ValueId] | None:
    readers = graph.readers(value)
    if graph.values[value].block != MAIN or not all(_only_moves(graph, each) for each in readers):
        return None
    return [each for reader in readers for each in reader.results]


def _only_moves(graph: GraphReader, node: Node) -> bool:
    family = meaning(node.kind).family
    if family == "cast":
        return len({graph.type(key).dtype for key in (*node.inputs, *node.results) if key is not None}) == 1
    return family in MOVING
