"""What a graph does with its values, which tells what can be put in their place."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from explorer.ir.dims import Dim
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.apply import NO_ANSWER, known_op
from explorer.ops.creation import MEASURING
from explorer.ops.elementwise import COMPARISONS
from explorer.ops.meaning import Meaning, Trait, family, is_pure, is_source, meaning
from explorer.support.walking import reachable

Mark = int | float | str  # A constant that an op compares with.

LIMITS = frozenset({"clip", "minimum", "maximum", "modulo"})

# By family, the inputs whose elements say how much memory or time the op takes.
_SIZE_PORTS = {
    **dict.fromkeys(("fill", "range"), slice(None)),
    **dict.fromkeys(("expand", "tile", "resize"), slice(1, None)),
    **dict.fromkeys(("pad", "one_hot"), slice(1, 2)),
    "loop": slice(0, 1),
}
_CARRYING_TRUTH = "identity", "cast", "squeeze", "and", "or", "not"
_FARTHEST_USE = 64  # Nodes that are followed from an input.
_CONSTANT_CHAIN = 16  # The most nodes that are run again, rather than captured, to unpack a weight.
_FEW = 8  # Elements of a constant that may be thresholds.


class Use(NamedTuple):
    """How integers are read."""

    rows: tuple[tuple[Dim, int], ...]  # The sizes of the axes that they index, each with what is added first.
    is_parameter: bool  # Of an op that may take only some numbers.
    divides: bool


def varying(graph: Graph) -> set[ValueId]:
    """The values of the main block that follow the elements of inputs, state or draws, and not only sizes."""
    found = set(graph.required_inputs)
    for node in graph.order(MAIN):
        reads_elements = not found.isdisjoint(graph.reads(node)) and family(node) not in MEASURING
        if reads_elements or is_source(node) or picks_rows(graph, node):
            found.update(node.results)
    return found


def picks_rows(graph: Graph, node: Node) -> bool:
    """From a table of floats, whose elements a size may then choose among."""
    table = graph.constant(node.inputs[0]) if len(node.inputs) > 1 else None
    if table is None or not is_float(table.dtype) or not (is_lookup(node) or family(node) == "slice"):
        return False
    return not all(key is None or is_fixed(graph, key) for key in node.inputs[1:])


def steering(graph: Graph, nodes: Iterable[Node]) -> set[ValueId]:
    """The values that set a size or a number of turns at these nodes. A large one could hang the runtime."""
    sizes: list[ValueId | None] = []
    for node in nodes:
        if family(node) in _SIZE_PORTS:
            sizes += node.inputs[_SIZE_PORTS[family(node)]]
        elif meaning(node.kind).category == "pool":  # A pool of regions takes samples by their size.
            sizes += node.inputs[1:]
        if node.bodies and family(node) != "if":
            sizes += (key for test in _exit_tests(graph, node) for key in test.inputs)

    def sources(key: ValueId) -> Sequence[ValueId | None]:
        block, node = graph.blocks[graph.values[key].block], graph.producer(key)
        if block.id != MAIN and key in block.inputs:
            return [*(each for owner in graph.owners(block.id) for each in owner.inputs), *block.outputs]
        return graph.reads(node) if node and family(node) not in (*MEASURING, *COMPARISONS) else ()

    return set(reachable(sizes, sources))


def _exit_tests(graph: Graph, loop: Node) -> list[Node]:
    """The comparisons whose results a loop's bodies return."""
    returned = (key for body in loop.bodies.values() for key in graph.blocks[body].outputs)
    met = graph.upstream(returned, lambda _, node: family(node) in _CARRYING_TRUTH)
    return [node for node in map(graph.producer, met) if node and family(node) in COMPARISONS]


def is_lookup(node: Node) -> bool:
    """Whether it picks rows of a table. Runtimes' own ops of the kind have no family."""
    return "gather" in node.op.lower() or ("embed" in node.op.lower() and "rotary" not in node.op.lower())


def integer_use(graph: Graph, start: ValueId) -> Use:
    """Follows the integers through ops that move them, or add a constant. `graph` is inferred."""
    rows: list[tuple[Dim, int]] = []
    is_parameter = divides = False
    waiting: list[tuple[ValueId, int | None]] = [(start, 0)]  # With what has been added, if that is known.
    seen = {start}
    while waiting:
        key, added = waiting.pop()
        for node in graph.readers(key):
            about, port = meaning(node.kind), node.inputs.index(key)
            onward: list[ValueId | None] = []
            now = added
            if (function := graph.called(node)) is not None:
                onward += graph.blocks[function].inputs[port : port + 1]
            elif about.family in MEASURING or about.family in COMPARISONS or about.category == "interface":
                pass
            elif is_lookup(node) and (port or not about.family):
                size = _indexed_size(graph, node, port)
                is_parameter |= size is None or added is None
                rows += [] if size is None or added is None else [(size, added)]
            elif about.family in LIMITS or about.family == "select":
                divides |= about.family == "modulo" and port == 1
            elif _computes(about, port):
                divides |= about.family == "divide" and port == 1
                onward, now = list(node.outputs), _shifted(graph, node, port, added)
            elif about.family == "concat" or (
                port == 0 and about.family and about.category in ("layout", "data")
            ):
                onward += node.outputs
            else:
                is_parameter = True
            for each in onward:
                dtype = None if each is None else graph.type(each).dtype
                if each is not None and each not in seen and (dtype is None or dtype.kind in "iu"):
                    seen.add(each)
                    waiting += [(each, now)] if len(seen) < _FARTHEST_USE else []
    return Use(tuple(rows), is_parameter, divides)


def _computes(about: Meaning, port: int) -> bool:
    """Whether the op takes any numbers at this input."""
    if about.family in ("cast", "identity"):
        return False
    if Trait.ELEMENTWISE in about.traits or about.category == "quantize":
        return True
    is_product = "matmul" in about.family or "convolution" in about.family
    return is_product or (port == 0 and about.category in ("reduce", "pool"))


def _shifted(graph: Graph, node: Node, port: int, added: int | None) -> int | None:
    sign = {"add": 1, "subtract": -1 if port == 0 else 0}.get(family(node))
    other = graph.constant(node.inputs[1 - port]) if sign and port < 2 else None
    if added is None or not sign or other is None or other.size != 1 or other.missing:
        return None
    return added + sign * int(other.array().item())


def _indexed_size(graph: Graph, node: Node, port: int) -> Dim | None:
    if family(node) not in ("gather", "gather_elements"):
        # The first input that is no table indexes the first table.
        is_table = [key is not None and graph.constant(key) is not None for key in node.inputs]
        if True not in is_table or port != is_table.index(False):
            return None
        table = graph.constant(node.inputs[is_table.index(True)])
        return table.shape[0] if table and len(table.shape) == 2 else None
    op = known_op(graph, node)
    try:
        return op.shape()[op.axis(len(op.shape()))] if port == 1 else None
    except NO_ANSWER:
        return None


def comes_from_source(graph: Graph, key: ValueId) -> bool:
    node = graph.producer(key) if key in graph.values else None
    return node is not None and is_source(node)


def is_fixed(graph: Graph, key: ValueId) -> bool:
    """Whether a short chain of nodes makes the value from constants."""
    waiting, left = [key], _CONSTANT_CHAIN
    while waiting:
        if graph.constant(key := waiting.pop()) is None:
            node, left = graph.producer(key), left - 1
            if not left or node is None or node.bodies or not node.inputs or not is_pure(node):
                return False
            waiting += graph.reads(node)
    return True


def thresholds(graph: Graph, nodes: Iterable[Node]) -> Iterator[Mark]:
    return (mark for node in nodes if has_thresholds(node) for mark in marks_of(graph, node))


def has_thresholds(node: Node) -> bool:
    about = meaning(node.kind)
    compares = about.family in COMPARISONS or about.family in LIMITS or _tests_for_specials(node)
    return compares or about.category in ("activation", "unknown") or Trait.HAS_THRESHOLDS in about.traits


def marks_of(graph: Graph, node: Node) -> Iterator[Mark]:
    """Its small constants and attributes."""
    if _tests_for_specials(node):
        yield from (math.nan, math.inf, -math.inf)
    for each in (*map(graph.constant, node.inputs), *node.attrs.values()):
        if isinstance(each, Tensor):
            if each.size <= _FEW and not each.missing and (each.dtype.kind in "iuO" or is_float(each.dtype)):
                array = each.array().reshape(-1)
                yield from (array.astype(float) if is_float(array.dtype) else array).tolist()
        elif isinstance(each, float) or (isinstance(each, tuple) and node.kind.domain):
            listed = each if isinstance(each, tuple) else (each,)
            yield from islice((mark for mark in listed if isinstance(mark, Mark)), 1 << 16)


def _tests_for_specials(node: Node) -> bool:
    return family(node) == "is_nan" or node.op.lower() in ("isinf", "isfinite")
