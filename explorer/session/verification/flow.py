"""What a graph does with a value, which tells what can be put in its place."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from explorer.ir.dims import Dim
from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, ValueId
from explorer.ops.apply import MALFORMED, known_fact
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Meaning, Trait, meaning
from explorer.ops.op import Conflict, Op, Undecided
from explorer.session.verification.region import is_fixed, is_source

COMPARISONS = frozenset({"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"})
LIMITS = frozenset({"clip", "minimum", "maximum", "modulo"})

# By family, the inputs whose elements say how much memory or time the op takes.
_SIZE_PORTS = {
    **dict.fromkeys(("fill", "range"), slice(None)),
    **dict.fromkeys(("expand", "tile", "resize"), slice(1, None)),
    **dict.fromkeys(("pad", "one_hot"), slice(1, 2)),
    "loop": slice(0, 1),
}
_FARTHEST_USE = 64  # Nodes that are followed from an input.


class Use(NamedTuple):
    """How integers are read."""

    rows: tuple[tuple[Dim, int], ...]  # The sizes of the axes that they index, each with what is added first.
    is_parameter: bool  # Of an op that may take only some numbers.
    divides: bool


def family(node: Node) -> str:
    return meaning(node.kind).family


def varying(graph: Graph) -> set[ValueId]:
    """The values of the main block that follow the elements of inputs, state or draws, and not only sizes."""
    found = set(graph.required_inputs)
    for node in graph.order(MAIN):
        if (
            is_source(node)
            or picks_rows(graph, node)
            or (not found.isdisjoint(graph.reads(node)) and family(node) not in MEASURING)
        ):
            found.update(key for key in node.outputs if key is not None)
    return found


def picks_rows(graph: Graph, node: Node) -> bool:
    """From a table of floats, whose elements a size may then choose among."""
    table = graph.constant(node.inputs[0]) if len(node.inputs) > 1 else None
    if table is None or not is_float(table.dtype) or not (is_lookup(node) or family(node) == "slice"):
        return False
    return not all(key is None or is_fixed(graph, key) for key in node.inputs[1:])


def steering(graph: Graph, nodes: Iterable[Node]) -> set[ValueId]:
    """The values that set a size or a number of turns at these nodes. A large one could hang the runtime."""
    waiting: list[ValueId | None] = []
    for node in nodes:
        about = meaning(node.kind)  # A pool of regions takes samples by their size.
        waiting += node.inputs[
            _SIZE_PORTS.get(about.family, slice(1, None if about.category == "pool" else 1))
        ]
        if node.bodies and family(node) != "if":
            waiting += (key for test in _exit_tests(graph, node) for key in test.inputs)
    found: set[ValueId] = set()
    while waiting:
        if (key := waiting.pop()) is None or key in found:
            continue
        found.add(key)
        value, source = graph.values[key], graph.producer(key)
        if value.block != MAIN and key in graph.blocks[value.block].inputs:
            waiting += (each for owner in owners(graph, value.block) for each in owner.inputs)
            waiting += graph.blocks[value.block].outputs
        elif source is not None and family(source) not in MEASURING and family(source) not in COMPARISONS:
            waiting += graph.reads(source)
    return found


def _exit_tests(graph: Graph, loop: Node) -> Iterator[Node]:
    """The comparisons whose results a loop's bodies return."""
    waiting = [graph.producer(key) for body in loop.bodies.values() for key in graph.blocks[body].outputs]
    while waiting:
        if (node := waiting.pop()) is not None and family(node) in COMPARISONS:
            yield node
        elif node is not None and family(node) in ("identity", "cast", "squeeze", "and", "or", "not"):
            waiting += map(graph.producer, node.inputs)


def owners(graph: Graph, block: BlockId) -> list[Node]:
    """The node that has the block as a body, or those that call it."""
    if (owner := graph.blocks[block].owner) is not None:
        return [graph.nodes[owner]]
    return [node for node in graph.nodes if called(graph, node) == block]


def called(graph: Graph, node: Node) -> BlockId | None:
    return graph.header.functions.get((node.kind.domain, node.op))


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
        for node in map(graph.nodes.__getitem__, graph.users(key)):
            about, port = meaning(node.kind), node.inputs.index(key)
            onward: list[ValueId | None] = []
            now = added
            if (function := called(graph, node)) is not None:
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
    facts = [None if key is None else known_fact(graph, key) for key in node.inputs]
    op = Op(graph, node, meaning(node.kind), facts)
    try:
        return op.shape()[op.axis(len(op.shape()))] if port == 1 else None
    except (Undecided, Conflict, *MALFORMED):
        return None
