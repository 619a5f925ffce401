"""Running the ops of our own, which no runtime knows."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from explorer.ir.draft import Draft
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.types import Type
from explorer.ops.meaning import meaning
from explorer.ops.passthrough import BODY, function_of, handler_of, is_passthrough, keeps_sub_graph
from explorer.runtime.errors import CompileError, RunError
from explorer.runtime.inputs import type_of, unsized_type_of

if TYPE_CHECKING:
    from explorer.runtime.program import Program


class Relay:
    """Runs a graph with Passthrough nodes: the runtime and the user's handlers take turns.

    Each node runs once: segment `n` holds those that come after `n` handlers in a row.
    """

    def __init__(self, graph: Graph, make_program: Callable[..., "Program"]) -> None:
        self._graph, self._make_program = graph, make_program
        self._segments: dict[int, tuple[dict[ValueId, Type], Program]] = {}
        self._handled: dict[int, list[Node]] = {}  # The Passthrough nodes that follow each segment.
        self._needs: dict[int, dict[ValueId, None]] = {}  # What each segment takes from before it.
        self._gives: dict[int, dict[ValueId, None]] = {}  # What it leaves for later.
        depth: dict[ValueId | None, int] = {}  # The first segment that can read each value.
        computed: set[ValueId | None] = set()  # By the runtime.
        for node in graph.order():
            reads = [key for key in graph.reads(node) if graph.constant(key) is None]
            level, handled = max((depth.get(key, 0) for key in reads), default=0), is_passthrough(node)
            for key in reads:
                if key in computed and (handled or depth[key] < level):
                    self._gives.setdefault(depth[key], {})[key] = None
                if not handled and (key not in computed or depth[key] < level):
                    self._needs.setdefault(level, {})[key] = None
            depth |= dict.fromkeys(node.outputs, level + handled)
            if handled:
                self._handled.setdefault(level, []).append(node)
            elif not set(node.outputs).intersection(graph.main.inputs):
                computed.update(node.outputs)
        for key in graph.main.outputs:
            if key in computed:
                self._gives.setdefault(depth[key], {})[key] = None

    @property
    def runtime(self) -> str | None:
        return next((segment.runtime for _, segment in self._segments.values() if segment.runtime), None)

    def run(self, feed: Mapping[ValueId, Array]) -> dict[ValueId, Array]:
        graph, known = self._graph, dict(feed)
        for node in filter(is_passthrough, graph.nodes):
            if node.block != MAIN:
                raise CompileError(f"{self._cannot(node)} is inside a body, where no handler can reach it")
            if handler_of(node).compute is None:
                raise CompileError(
                    f"{self._cannot(node)} is written in '{node.attrs.get('language', '')}', and no handler "
                    "computes that language; see explorer.register_language"
                )
        for level in range(len(self._handled) + 1):
            if level in self._gives:
                known |= self._segment(level, known).run(known)
            for node in self._handled.get(level, ()):
                known |= self._call(node, known)
        return {key: known[key] for key in graph.main.outputs}

    def close(self) -> None:
        while self._segments:
            self._segments.popitem()[1][1].close()

    def _segment(self, level: int, known: Mapping[ValueId, Array]) -> "Program":
        types = {
            key: self._graph.type(key) if key in self._graph.main.inputs else unsized_type_of(known[key])
            for key in self._needs.get(level, ())
        }
        if level in self._segments and self._segments[level][0] != types:
            self._segments.pop(level)[1].close()
        if level not in self._segments:
            self._segments[level] = types, self._make_program(self._graph, types, list(self._gives[level]))
        return self._segments[level][1]

    def _call(self, node: Node, known: Mapping[ValueId, Array]) -> dict[ValueId, Array]:
        graph, compute = self._graph, handler_of(node).compute
        assert compute is not None

        def operand(key: ValueId) -> Array:
            tensor = graph.constant(key)
            return deepcopy(known[key]) if tensor is None else tensor.array()  # A handler may write in place.

        arrays = [None if key is None else operand(key) for key in node.inputs]
        try:
            results = compute(function_of(node), arrays)
        except Exception as error:
            raise RunError(f"{self._cannot(node)} failed: {type(error).__name__}: {error}") from error
        if len(results) != len(node.outputs):
            counts = f"{len(node.outputs)} outputs, but its handler gave {len(results)}"
            raise RunError(f"{self._cannot(node)} has {counts}")
        made = {key: array for key, array in zip(node.outputs, results, strict=True) if key is not None}
        for key, array in made.items():
            actual, declared = type_of(array), graph.values[key].declared
            if not actual.compatible(declared):
                raise RunError(
                    f"{self._cannot(node)} declares '{graph.values[key].name}' as {declared}, "
                    f"but its handler gave {actual}"
                )
        return made

    def _cannot(self, node: Node) -> str:
        return f"{self._graph.header.title} cannot be run: {node.label}"


def unwrapped(graph: Graph) -> Graph:
    """With the sub-graphs put back that a config replaced. Values outside the bodies keep their ids."""
    owners = (graph.nodes[block.owner] for block in graph.blocks if block.owner is not None)
    if not any(map(keeps_sub_graph, owners)):
        return graph
    draft = Draft(graph)
    members: dict[int, list[ValueId]] = {}
    for value in graph.values:
        members.setdefault(value.block, []).append(value.id)
    for node in graph.walk():  # Outer ones first, so that each body moves once.
        if keeps_sub_graph(node):
            _inline(draft, graph, draft.nodes[node.id], members.get(node.bodies[BODY], []))
    for node in graph.nodes:
        if node.controls and node.id in draft.nodes:
            now = draft.nodes[node.id]
            controls = tuple(key for key in now.controls if key in draft.nodes)
            draft.put_node(node.id, now._replace(controls=controls))
    return draft.freeze()


def _inline(draft: Draft, graph: Graph, node: Node, members: list[ValueId]) -> None:
    body = graph.blocks[node.bodies[BODY]]
    inner, outer = (*body.inputs, *body.outputs), (*node.inputs, *node.outputs)
    fits = (len(body.inputs), len(body.outputs)) == (len(node.inputs), len(node.outputs))
    if not fits or len(set(inner)) < len(inner) or None in outer or not set(inner) <= set(members):
        raise CompileError(f"{graph.header.title} cannot be run: {node.label} does not fit its body")
    renamed: dict[Any, Any] = dict(zip(inner, outer, strict=True))
    draft.put_node(node.id, None)
    draft.put_block(body.id, None)
    for key in members:
        value, target = graph.values[key], renamed.get(key)
        draft.put_value(key, value._replace(block=node.block) if target is None else None)
        if target is not None and key not in body.inputs:
            joined = draft.values[target]._replace(producer=value.producer, tensor=value.tensor)
            draft.put_value(target, joined)
    for stale in graph.walk(body.id):
        each = draft.nodes[stale.id]
        if each.block == body.id and meaning(each.kind).category == "interface":
            draft.put_node(each.id, None)
            continue
        inputs, outputs = (tuple(map(renamed.get, side, side)) for side in (each.inputs, each.outputs))
        if each.block == body.id:
            each = each._replace(block=node.block, controls=(*each.controls, *node.controls))
        draft.put_node(each.id, each._replace(inputs=inputs, outputs=outputs))
        for block in map(draft.blocks.__getitem__, each.bodies.values()):
            returned = tuple(renamed.get(key, key) for key in block.outputs)
            draft.put_block(block.id, block._replace(outputs=returned))
