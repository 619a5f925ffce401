"""OpenVINO's LowLatency2: a recurrence goes on from one inference to the next."""

import numpy as np

from explorer.dialects.openvino.records import BackEdge, PortLink, PortMap, op_kind
from explorer.ir import dims
from explorer.ir.errors import PassError
from explorer.ir.graph import GraphReader
from explorer.ir.records import MAIN, Node, Value, ValueId
from explorer.ir.types import Shape, Type
from explorer.passes.base import Condition, graph_pass
from explorer.passes.rewriter import Rewriter
from explorer.passes.stateful import add_read, add_write, copy_into

_LOOPS = "TensorIterator", "Loop"


def _recurrent_loops(graph: GraphReader) -> list[Node]:
    return [
        node
        for node in graph.nodes
        if node.op in _LOOPS and node.block == MAIN and node.attrs.get("back_edges")
    ]


@graph_pass(
    dialects=("openvino",),
    changes_results=True,
    conditions=(
        Condition(
            lambda graph, _: bool(_recurrent_loops(graph)), "no TensorIterator or Loop has a back edge"
        ),
    ),
)
def low_latency(rewriter: Rewriter, *, use_const_initializer: bool = True) -> None:
    """Keep what a TensorIterator or Loop carries between iterations in variables, across inferences.

    Each variable starts from zeros: shaped like the old initial value or, without
    `use_const_initializer`, like the variable. A loop of one iteration is replaced by its body.
    """
    graph = rewriter.graph
    for key in [node.id for node in _recurrent_loops(graph)]:
        loop = graph.nodes[key]
        edges = {edge.parameter: edge for edge in loop.attrs["back_edges"]}
        carried = [(index, link) for index, link in enumerate(_fed_links(loop)) if link.inner in edges]
        sources = [graph.producer(_outer_input(loop, link)) for _, link in carried]
        if any(source is not None and source.op == "ReadValue" for source in sources):
            rewriter.decline(loop, "it already reads a variable")
            continue
        once = _runs_once(graph, loop)
        for index, link in carried:
            parameter = graph.producer(graph.blocks[loop.bodies["body"]].inputs[link.inner])
            name = f"{loop.name}/{parameter.name if parameter else link.inner}/variable_{index}"
            with rewriter.rewrite(f"a back edge becomes the variable '{name}'", loop):
                _read_variable(rewriter, graph.nodes[key], link, name, use_const_initializer)
                add_write(rewriter, name, _last_value(rewriter, graph.nodes[key], edges[link.inner]), loop)
        if once:
            with rewriter.rewrite("a loop of one iteration is its body", loop):
                _unroll(rewriter, graph.nodes[key])


def _fed_links(loop: Node) -> list[PortLink]:
    links = [link for link in loop.attrs["port_map"].inputs if link.outer is not None]
    return sorted(links, key=lambda link: link.outer)


def _outer_input(loop: Node, link: PortLink) -> ValueId:
    assert link.outer is not None
    value = loop.inputs[link.outer]
    if value is None:
        raise PassError(f"its input {link.outer} is not connected")
    return value


def _read_variable(rewriter: Rewriter, loop: Node, link: PortLink, name: str, with_initializer: bool) -> None:
    graph, first = rewriter.graph, _outer_input(loop, link)
    outer, inner = graph.type(first), graph.type(graph.blocks[loop.bodies["body"]].inputs[link.inner])
    dtype = outer.dtype if inner.dtype is None else inner.dtype
    if dtype is None:
        raise PassError(f"the element type of '{graph.values[first].name}' is unknown")
    shape = outer.shape if inner.shape is None else inner.shape
    held = Type(dtype, shape and Shape(dims.interval(*dims.bounds(dim)) for dim in shape))
    zeros = None
    if with_initializer:
        operands = np.zeros((), dtype), rewriter.build("shape_of", [first], loop)
        zeros = rewriter.add_node(
            op_kind("Broadcast", "opset3"), operands, {"mode": "numpy"}, near=loop
        ).outputs[0]
    read = add_read(rewriter, name, held, zeros, loop)
    rewriter.update(loop, [read if port == link.outer else each for port, each in enumerate(loop.inputs)])


def _last_value(rewriter: Rewriter, loop: Node, edge: BackEdge) -> ValueId:
    """The loop's output that holds what the edge carries after the last iteration. It is added if need be."""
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
    sliced = [
        (link.slicing, graph.type(_outer_input(loop, link)).shape)
        for link in _fed_links(loop)
        if link.slicing
    ]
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
            zero = np.zeros(
                [1] * len(counter.shape or ()), np.int64 if counter.dtype is None else counter.dtype
            )
            sources[inner] = rewriter.operand(zero, loop, graph.values[inner].name)
        else:
            sources[inner] = _outer_input(loop, link)
    for node in rewriter.members(body.id):
        if node.op in ("Parameter", "Result"):
            rewriter.remove(node)
            continue
        inputs = tuple(None if each is None else sources.get(each, each) for each in node.inputs)
        name = f"{loop.name}/{node.name}"
        rewriter.put_node(
            node.id, node._replace(name=name, inputs=inputs, block=MAIN, position=loop.position)
        )
        for output in node.outputs:
            if output is not None:
                rewriter.put_value(output, graph.values[output]._replace(block=MAIN))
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
