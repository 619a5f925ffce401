"""Checking a graph's structure: for cycles, as every reader must, or in full."""

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Node, ValueId
from explorer.support.errors import ModelError


def check_acyclic(graph: Graph) -> None:
    """Raise a ModelError that names a node on a cycle, if there is one."""
    values = graph.values
    for block in graph.blocks:
        order = graph.order(block.id)
        waiting = {node.id for node in order}
        for node in order:
            for value in graph.reads(node) if node.bodies else node.inputs:
                if value is not None and values[value].producer in waiting:
                    raise _cycle(graph, node, f"reads '{values[value].name}', which depends on its result")
            for control in node.controls:
                if control in waiting:
                    raise _cycle(graph, node, f"waits for {graph.nodes[control].label}, which waits for it")
            waiting.remove(node.id)


def validate(graph: Graph, cycles: bool = False) -> None:
    """Raise a ModelError unless the records agree with each other. `cycles` allows cyclic dataflow."""
    faults = [] if MAIN in graph.blocks else ["there is no main block"]
    faults += [
        f"function {name} has no block"
        for (_, name), block in graph.header.functions.items()
        if block not in graph.blocks
    ]
    faults += [f"block {block.id} {fault}" for block in graph.blocks if (fault := _owner_fault(graph, block))]
    if not faults:  # The other checks climb from block to block.
        faults += [f"{node.label} {fault}" for node in graph.nodes if (fault := _node_fault(graph, node))]
        faults += [f"block {b.id} {fault}" for b in graph.blocks if (fault := _interface_fault(graph, b))]
        faults += _value_faults(graph)
    if faults:
        raise ModelError(f"{graph.header.title}: {'; '.join(faults[:5])}")
    if not cycles:
        check_acyclic(graph)


def _cycle(graph: Graph, node: Node, cause: str) -> ModelError:
    return ModelError(
        f"{graph.header.path or graph.header.title}: the graph has a cycle: {node.label} {cause}"
    )


def _visible(graph: Graph, value: ValueId, block: BlockId) -> bool:
    return value in graph.values and graph.values[value].block in graph.enclosing(block)


def _owner_fault(graph: Graph, block: Block) -> str | None:
    if block.owner is None:
        known = block.id == MAIN or block.id in graph.header.functions.values()
        return None if known else "is neither a body nor a function"
    owner = graph.nodes.get(block.owner)
    if owner is None or block.id not in owner.bodies.values() or owner.block not in graph.blocks:
        return "is not a body of its owner"
    return None


def _interface_fault(graph: Graph, block: Block) -> str | None:
    if not all(value in graph.values and graph.values[value].block == block.id for value in block.inputs):
        return "has an input that is not its own"
    if not all(_visible(graph, value, block.id) for value in block.outputs):
        return "returns a value that is absent or out of scope"
    return None


def _node_fault(graph: Graph, node: Node) -> str | None:
    if graph.nodes.get(node.id) is not node:
        return "is not stored under its id"
    if node.block not in graph.blocks:
        return "is in no block"
    for value in node.inputs:
        if value is not None and not _visible(graph, value, node.block):
            return f"reads value {value}, which is absent or out of scope"
        if value is not None and node.id not in graph.users(value):
            return f"is not listed among the users of value {value}"
    outputs = [graph.values.get(value) for value in node.outputs if value is not None]
    if any(value is None or (value.producer, value.block) != (node.id, node.block) for value in outputs):
        return "has an output that is absent or belongs elsewhere"
    if len({value.id for value in outputs if value}) < len(outputs):
        return "lists an output twice"
    if any(body not in graph.blocks or graph.blocks[body].owner != node.id for body in node.bodies.values()):
        return "has a body that is absent or belongs elsewhere"
    if any(control not in graph.nodes for control in node.controls):
        return "waits for a node that is absent"
    return None


def _value_faults(graph: Graph) -> list[str]:
    inputs = {value for block in graph.blocks for value in block.inputs}
    faults = []
    for value in graph.values:
        if value.block not in graph.blocks:
            faults.append(f"value '{value.name}' is in no block")
        elif value.producer is None:
            if value.tensor is None and value.id not in inputs:
                faults.append(f"value '{value.name}' has no producer and is no input or initializer")
        elif value.producer not in graph.nodes or value.id not in graph.nodes[value.producer].outputs:
            faults.append(f"value '{value.name}' is not an output of its producer")
    return faults
