"""OpenVINO's LowLatency2: a recurrence goes on from one inference to the next."""

from typing import NamedTuple

import numpy as np

from explorer.dialects.openvino.records import BackEdge, PortLink, PortMap
from explorer.dialects.openvino.variables import loosened
from explorer.ir.graph import GraphReader
from explorer.ir.records import MAIN, Node, Value, ValueId
from explorer.ir.types import Type
from explorer.passes.base import Condition, graph_pass
from explorer.passes.rewriter import Rewriter
from explorer.passes.stateful import add_read, add_write, copy_into
from explorer.support.errors import PassError

_LOOPS = "TensorIterator", "Loop"
# Ops that loop over a sequence themselves, with their number of states. State n is input and output n + 1.
_SEQUENCES = {"LSTMSequence": 2, "GRUSequence": 1, "RNNSequence": 1}


def _recurrent(graph: GraphReader) -> list[Node]:
    nodes = (node for node in graph.nodes if node.block == MAIN)
    return [n for n in nodes if n.op in _SEQUENCES or (n.op in _LOOPS and n.attrs.get("back_edges"))]


@graph_pass(
    dialects=("openvino",),
    changes_results=True,
    conditions=(
        Condition(lambda graph, _: bool(_recurrent(graph)), "no loop or sequence op carries a state"),
    ),
)
def low_latency(rewriter: Rewriter, *, use_const_initializer: bool = True) -> None:
    """Keep what a TensorIterator, Loop or sequence op carries between iterations, across inferences too.

    Each variable starts from zeros or, without `use_const_initializer`, from the old initial value.
    A loop of one iteration is replaced by its body.
    """
    graph = rewriter.graph
    for key in [node.id for node in _recurrent(graph)]:
        node = graph.nodes[key]
        states = _states(graph, node)
        sources = [graph.producer(_input(node, state.port)) for state in states]
        if any(source is not None and source.op == "ReadValue" for source in sources):
            rewriter.decline(node, "it already reads a variable")
            continue
        once = node.op in _LOOPS and _runs_once(graph, node)
        for state in states:
            with rewriter.rewrite(f"a state is kept in the variable '{state.name}'", node):
                _read_variable(rewriter, graph.nodes[key], state, use_const_initializer)
                last = _last_value(rewriter, graph.nodes[key], state)
                add_write(rewriter, state.name, last, node)
        if once:
            with rewriter.rewrite("a loop of one iteration is its body", node):
                _unroll(rewriter, graph.nodes[key])


class _State(NamedTuple):
    name: str  # Of its variable, as OpenVINO names it.
    port: int  # The input that gives its initial value.
    type: Type
    edge: BackEdge | None = None  # What carries it in a loop; a sequence op has none.


def _states(graph: GraphReader, node: Node) -> list[_State]:
    if node.op in _SEQUENCES:
        ports = range(1, _SEQUENCES[node.op] + 1)
        return [
            _State(f"{node.name}/variable_{port - 1}", port, graph.type(_input(node, port))) for port in ports
        ]
    edges = {edge.parameter: edge for edge in node.attrs["back_edges"]}
    states = []
    for index, link in enumerate(_fed_links(node)):
        if link.inner in edges and link.outer is not None:
            inner = graph.blocks[node.bodies["body"]].inputs[link.inner]
            name = f"{node.name}/{(graph.producer(inner) or graph.values[inner]).name}/variable_{index}"
            states.append(_State(name, link.outer, graph.type(inner), edges[link.inner]))
    return states


def _fed_links(loop: Node) -> list[PortLink]:
    links = [link for link in loop.attrs["port_map"].inputs if link.outer is not None]
    return sorted(links, key=lambda link: link.outer)


def _input(node: Node, port: int | None) -> ValueId:
    value = node.inputs[port] if port is not None and port < len(node.inputs) else None
    if value is None:
        raise PassError(f"input {port} of {node.label} is not connected")
    return value


def _read_variable(rewriter: Rewriter, node: Node, state: _State, from_zeros: bool) -> None:
    first = _input(node, state.port)
    outer = rewriter.graph.type(first)
    dtype = outer.dtype if state.type.dtype is None else state.type.dtype
    if dtype is None:
        raise PassError(f"the element type of '{rewriter.graph.values[first].name}' is unknown")
    shape = outer.shape if state.type.shape is None else state.type.shape
    held = loosened(Type(dtype, shape))
    initial = first
    if from_zeros:
        operands = np.zeros((), dtype), rewriter.build("shape_of", [first], node)
        initial = rewriter.build("initial_state", operands, node)
    read = add_read(rewriter, state.name, held, initial, node)
    rewriter.update(node, [read if port == state.port else each for port, each in enumerate(node.inputs)])


def _last_value(rewriter: Rewriter, loop: Node, state: _State) -> ValueId:
    """The output that holds the state after the last iteration. A loop that has none is given one."""
    if (edge := state.edge) is None:
        last = loop.outputs[state.port]
        assert last is not None
        return last
    graph, ports = rewriter.graph, loop.attrs["port_map"]
    for link in ports.outputs:
        if link.inner == edge.result and link.slicing is None and link.outer is not None:
            output: ValueId | None = loop.outputs[link.outer]
            if output is not None:
                return output
    key, port = next(graph.lineage.value_ids), len(loop.outputs)
    declared = graph.type(graph.blocks[loop.bodies["body"]].outputs[edge.result])
    rewriter.put_value(key, Value(key, f"{loop.name}:{port}", loop.id, declared=declared))
    attrs = {**loop.attrs, "port_map": PortMap(ports.inputs, (*ports.outputs, PortLink(port, edge.result)))}
    rewriter.put_node(loop.id, loop._replace(outputs=(*loop.outputs, key), attrs=attrs))
    return key


def _runs_once(graph: GraphReader, loop: Node) -> bool:
    links = [link for link in _fed_links(loop) if link.slicing]
    sliced = [(link.slicing, graph.type(_input(loop, link.outer)).shape) for link in links]
    whole = all(
        cut and shape and -len(shape) <= cut.axis < len(shape) and shape[cut.axis] == cut.part_size
        for cut, shape in sliced
    )
    if loop.op != "Loop":
        return bool(sliced) and whole
    trips, condition = (graph.constant(value) for value in loop.inputs[:2])
    return whole and all(
        each and not each.missing and each.array().ravel().tolist() == [1] for each in (trips, condition)
    )


def _unroll(rewriter: Rewriter, loop: Node) -> None:
    graph, ports = rewriter.graph, loop.attrs["port_map"]
    body = graph.blocks[loop.bodies["body"]]
    sources: dict[ValueId, ValueId | None] = {}
    for link in ports.inputs:
        inner = body.inputs[link.inner]
        if link.outer is None:  # The number of the iteration.
            counter = graph.type(inner)
            dtype = np.int64 if counter.dtype is None else counter.dtype
            zero = np.zeros([1] * len(counter.shape or ()), dtype)
            sources[inner] = rewriter.operand(zero, loop, graph.values[inner].name)
        else:
            sources[inner] = _input(loop, link.outer)
    for node in graph.members(body.id):
        if node.op in ("Parameter", "Result"):
            rewriter.remove(node)
            continue
        inputs = tuple(None if each is None else sources.get(each, each) for each in node.inputs)
        name = f"{loop.name}/{node.name}"
        rewriter.put_node(
            node.id, node._replace(name=name, inputs=inputs, block=MAIN, position=loop.position)
        )
        for key in node.results:
            rewriter.put_value(key, graph.values[key]._replace(block=MAIN))
    rewriter.remove_block(body.id)
    rewriter.put_node(loop.id, loop._replace(bodies={}))
    results = [sources.get(key, key) for key in body.outputs]
    for link in ports.outputs:
        output, result = None if link.outer is None else loop.outputs[link.outer], results[link.inner]
        if output is None or result is None:
            continue
        if not rewriter.can_forward(output, result):
            copy_into(rewriter, result, output, loop)
            continue
        rewriter.forward(output, result)
        if result not in graph.values:  # Its producer now makes the model's output itself.
            results = [output if each == result else each for each in results]
    rewriter.remove(loop)
