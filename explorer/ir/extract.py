"""Cutting a region out of a graph, as a graph of its own."""

from collections.abc import Sequence

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Node, NodeId, Value, ValueId
from explorer.ir.table import Table, TableDraft


def extract(
    graph: Graph, outputs: Sequence[ValueId], inputs: Sequence[ValueId] = (), sinks: Sequence[NodeId] = ()
) -> Graph:
    """What `outputs` and `sinks` need, cut at `inputs`. All are of the main block, and ids are kept.

    Its inputs are those of `inputs` that it reads, then the model's own that it reaches. They and
    the outputs are declared with their latest known types. Writers add any Parameter and Result nodes.
    """
    nodes: TableDraft[Node] = TableDraft(Table())
    values: TableDraft[Value] = TableDraft(Table())
    blocks: TableDraft[Block] = TableDraft(Table())
    cut = set(inputs).difference(graph.main.inputs)
    wanted_values, wanted_nodes = list(outputs), list(sinks)

    def take_block(key: BlockId) -> None:
        if key not in blocks:
            block = graph.blocks[key]
            blocks.put(key, block)
            wanted_values.extend((*block.inputs, *block.outputs))
            wanted_nodes.extend(node.id for node in graph.order(key))

    def take_node(node: Node) -> None:
        results = list(node.outputs)
        for port, output in enumerate(results):
            if output is None:
                continue
            record = graph.values[output]
            if output in cut:  # The node is needed for another output; this one now comes from outside.
                record = record._replace(id=next(graph.lineage.value_ids), name=f"{record.name}_unused")
            results[port] = record.id
            values.put(record.id, record)
        nodes.put(node.id, node._replace(outputs=tuple(results)) if cut.intersection(node.outputs) else node)
        wanted_values.extend(value for value in node.inputs if value is not None)
        wanted_nodes.extend(node.controls)
        for body in (*node.bodies.values(), graph.called(node)):
            if body is not None:
                take_block(body)

    while wanted_values or wanted_nodes:
        if wanted_nodes:
            if (node_id := wanted_nodes.pop()) not in nodes:
                take_node(graph.nodes[node_id])
        elif (key := wanted_values.pop()) not in values:
            value = graph.values[key]
            if key in cut:
                value = Value(key, value.name, declared=graph.type(key), aliases=value.aliases)
            values.put(key, value)
            if value.producer is not None:
                wanted_nodes.append(value.producer)

    for key in outputs:
        if key not in graph.main.inputs and not graph.is_output(key):
            values.put(key, values[key]._replace(declared=graph.type(key)))
    fed = tuple(dict.fromkeys(key for key in (*inputs, *graph.main.inputs) if key in values))
    blocks.put(MAIN, graph.main._replace(inputs=fed, outputs=tuple(outputs)))
    functions = {name: block for name, block in graph.header.functions.items() if block in blocks}
    problems = tuple(problem for problem in graph.problems if problem.kind == "weights")
    return Graph(
        graph.header._replace(functions=functions),
        nodes.freeze(),
        values.freeze(),
        blocks.freeze(),
        graph.lineage,
        problems=problems if any(value.tensor and value.tensor.missing for value in values) else (),
    )
