"""Bringing the nodes of a branch or a function into the graph around them."""

from collections.abc import Mapping, Sequence

from explorer.ir.records import Block, BlockId, Node, ValueId
from explorer.ops.meaning import meaning
from explorer.passes.base import graph_pass
from explorer.passes.branches import condition
from explorer.passes.journal import Decline
from explorer.passes.library.dead_code import remove_unused_functions
from explorer.passes.rewriter import Rewriter


@graph_pass(
    stage="Middle",
    needs_shapes=True,
    run_before=("fold_constants",),
    concerns=lambda graph: len(list(graph.blocks)) > 1,
)
def decide_ifs(rewriter: Rewriter) -> None:
    """Replace an If whose condition is the same in every run by the branch that it takes."""
    graph = rewriter.graph
    waiting = list(rewriter.nodes("if"))
    for stale in reversed(waiting):  # Inner ones first: copying a branch leaves its nodes without facts.
        node = graph.nodes.get(stale.id)
        taken = condition(graph, node) if node else None
        if node is None or taken is None:
            continue
        with rewriter.rewrite(f"its condition is always {str(taken).lower()}", node):
            if any(meaning(inner.kind).category == "state" for inner in graph.nested(node)):
                raise Decline("a branch holds a variable")
            body, arguments, results = rewriter.emit.branch(graph, node, taken)
            Inliner(rewriter, node).inline(node.bodies[body], arguments, results)


@graph_pass(stage="Front", run_before=("infer_shapes",), concerns=lambda graph: bool(graph.header.functions))
def inline_functions(rewriter: Rewriter) -> None:
    """Replace each call of a function that the model defines by the function's nodes."""
    graph = rewriter.graph
    if not graph.header.functions:
        return
    calls = list(rewriter.nodes(where=lambda kind: (kind.domain, kind.name) in graph.header.functions))
    while calls:
        call = graph.nodes[calls.pop().id]
        function = graph.header.functions[call.kind.domain, call.op]
        inliner = Inliner(rewriter, call, function)
        with rewriter.rewrite(f"'{call.op}' is defined in the model", call):
            if call.bodies:
                raise Decline("it hands a graph to the function")
            inliner.inline(function, call.inputs, range(len(call.outputs)))
            calls += [each for each in inliner.made if (each.kind.domain, each.op) in graph.header.functions]
    remove_unused_functions(rewriter)


class Inliner:
    def __init__(self, rewriter: Rewriter, host: Node, function: BlockId | None = None) -> None:
        self._rewriter, self._graph = rewriter, rewriter.graph
        self._host, self._function = host, function
        self._prefix = "" if function is None else f"{host.name or host.op}/"
        self._copies: dict[ValueId, ValueId | None] = {}
        self.made: list[Node] = []

    def inline(self, body: BlockId, arguments: Sequence[ValueId | None], results: Sequence[int]) -> None:
        """`results` gives, for each output of the host, its index among the body's outputs."""
        rewriter, graph, host = self._rewriter, self._graph, self._host
        block = graph.blocks[body]
        if len(arguments) > len(block.inputs) or max(results, default=0) >= len(block.outputs):
            raise Decline("its inputs and outputs do not fit the body")
        self._copies = dict.fromkeys(block.inputs) | dict(zip(block.inputs, arguments, strict=False))
        self._copy_nodes(body, host.block, top=True)
        made = {node.id for node in self.made}
        for output, index in zip(host.outputs, results, strict=True):
            if output is None or not graph.is_used(output):
                continue
            inner = block.outputs[index]
            value = self._copies.get(inner, inner)
            if value is None:
                raise Decline("it returns an input that is not given")
            if (
                graph.values[value].producer in made
                and graph.constant(value) is None
                and value not in host.outputs
            ):
                rewriter.take_over(output, value)
                self._copies[inner] = output
            elif rewriter.can_forward(output, value):
                rewriter.forward(output, value)
            else:
                rewriter.take_over(output, rewriter.build("identity", [value], host))
        rewriter.remove(host)

    def _copy_nodes(self, body: BlockId, into: BlockId, top: bool) -> None:
        rewriter, graph = self._rewriter, self._graph
        nodes = sorted(graph.members(body), key=lambda node: (node.position, node.id))
        if top:
            nodes = [node for node in nodes if meaning(node.kind).category != "interface"]
        keys = {node.id: next(graph.lineage.node_ids) for node in nodes}
        outputs = [value for node in nodes for value in node.outputs if value is not None]
        for value in (*graph.sourceless(body), *outputs):
            if not (top and value in self._copies):
                self._copy_value(value, into, keys)
        for node in nodes:
            bodies = {name: self._copy_block(inner, keys[node.id]) for name, inner in node.bodies.items()}
            copy = node._replace(
                id=keys[node.id],
                name=self._prefix + node.name if node.name else "",
                inputs=tuple(
                    None if value is None else self._copies.get(value, value) for value in node.inputs
                ),
                outputs=tuple(None if value is None else self._copies[value] for value in node.outputs),
                block=into,
                position=self._host.position if top else node.position,
                bodies=bodies,
                controls=tuple(keys[key] for key in node.controls if key in keys),
            )
            if self._function is not None:
                copy = rewriter.emit.bind(rewriter, copy, self._host, self._function)
            rewriter.put_node(copy.id, copy)
            self.made.append(copy)

    def _copy_block(self, body: BlockId, owner: int) -> BlockId:
        key = next(self._graph.lineage.block_ids)
        self._copy_nodes(body, key, top=False)
        old = self._graph.blocks[body]
        inputs, outputs = (
            [self._copies.get(value, value) for value in ports] for ports in (old.inputs, old.outputs)
        )
        if None in outputs:
            raise Decline("a body returns an input that is not given")
        ports = [tuple(value for value in each if value is not None) for each in (inputs, outputs)]
        self._rewriter.put_block(key, Block(key, old.name, ports[0], ports[1], owner, old.meta))
        return key

    def _copy_value(self, value: ValueId, into: BlockId, nodes: Mapping[int, int]) -> None:
        old = self._graph.values[value]
        key = self._copies[value] = next(self._graph.lineage.value_ids)
        producer = None if old.producer is None else nodes[old.producer]
        self._rewriter.put_value(
            key, old._replace(id=key, name=self._prefix + old.name, producer=producer, block=into)
        )
