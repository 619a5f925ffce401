"""Which layers a block is saved as, and their ids. A graph may lack nodes that the format demands."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import count
from operator import attrgetter

from explorer.dialects.openvino.notes import extras_of
from explorer.dialects.openvino.records import NO_DATA, LayerMeta, op_kind
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, Block, Node, NodeId, ValueId

_NEW_LAYER = LayerMeta(-1, (), (), NO_DATA, EMPTY, "", EMPTY)


def list_layers(graph: Graph, block: Block) -> list[Node]:
    """The block's nodes, with a Parameter for each input, a Result for each output and a Const for each
    constant that has no node. Those that are made up have negative ids."""
    ids = count(-1, -1)

    def made(op: str, name: str, inputs: tuple[ValueId, ...], outputs: tuple[ValueId, ...]) -> Node:
        return Node(next(ids), name, op_kind(op, "opset1"), inputs, outputs)

    nodes = sorted(graph.order(block.id), key=attrgetter("position"))
    feeding = {node.outputs[0]: node for node in nodes if node.kind.name == "Parameter"}
    returning: defaultdict[ValueId | None, deque[Node]] = defaultdict(deque)
    for node in nodes:
        if node.kind.name == "Result":
            returning[node.inputs[0]].append(node)
    parameters = deque(
        feeding.get(key) or made("Parameter", graph.values[key].name, (), (key,)) for key in block.inputs
    )
    results = deque(
        returning[key].popleft()
        if returning[key]
        else made("Result", f"{graph.values[key].name}/sink_port_0", (key,), ())
        for key in block.outputs
    )
    layers = _with_interface(nodes, {"Parameter": parameters, "Result": results})
    produced = {key for node in layers for key in node.outputs}
    loose = dict.fromkeys(key for node in layers for key in node.inputs if key not in produced)
    constants = [
        made("Const", value.name, (), (value.id,))._replace(attrs={"value": value.tensor})
        for value in (graph.values[key] for key in loose if key is not None)
        if value.tensor is not None
    ]
    return constants + layers


def _with_interface(nodes: Sequence[Node], waiting: Mapping[str, deque[Node]]) -> list[Node]:
    """OpenVINO orders inputs and outputs as the file does, so their layers take each other's places."""
    layers = []
    for node in nodes:
        queue = waiting.get(node.kind.name)
        if queue is None:
            layers.append(node)
        elif queue:
            layers.append(queue.popleft())
    return layers + [node for queue in waiting.values() for node in queue]


def layer_meta(node: Node) -> LayerMeta:
    if isinstance(node.meta, LayerMeta):
        return node.meta
    return _NEW_LAYER._replace(extras=extras_of(node)) if node.inherited else _NEW_LAYER


def layer_ids(nodes: Sequence[Node]) -> dict[NodeId, int]:
    """The file's own ids; new ones for new layers and for copies."""
    owners = {node.meta.id: node.id for node in reversed(nodes) if isinstance(node.meta, LayerMeta)}
    kept = {node: key for key, node in owners.items()}
    fresh = count(max(owners, default=-1) + 1)
    return {node.id: kept[node.id] if node.id in kept else next(fresh) for node in nodes}


def port_ids(node: Node) -> tuple[Sequence[int], Sequence[int]]:
    """Of its inputs, less those omitted at the end, and its outputs. With bodies, they count from 0."""
    meta, inputs = layer_meta(node), len(node.inputs)
    while inputs and node.inputs[inputs - 1] is None:
        inputs -= 1
    if len(meta.input_ids) == inputs and len(meta.output_ids) == len(node.outputs) and not node.bodies:
        return meta.input_ids, meta.output_ids
    return range(inputs), range(inputs, inputs + len(node.outputs))
