"""Constant folding by the real runtime, for ops that have no numpy kernel."""

from collections.abc import Mapping, Sequence

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import EMPTY, MAIN, Node, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.runtime.errors import MissingRuntimeError, RunError
from explorer.runtime.program import Program, Settings
from explorer.support.errors import WeightsError


class WorkerEvaluator:
    """Where the runtime is not installed, it computes nothing."""

    def __init__(self, settings: Settings = Settings()) -> None:  # noqa: B008
        # Folded constants are saved in the model, so they depend on no chosen runtime, device or precision.
        self.settings = Settings(extensions=settings.extensions, python=settings.python)
        self._absent: set[str] = set()

    def __call__(
        self, graph: GraphReader, nodes: Sequence[Node], known: Mapping[ValueId, Array]
    ) -> dict[ValueId, Array]:
        results: dict[ValueId, Array] = {}
        dialect = graph.header.dialect
        batches = [[node for node in nodes if graph.called(node) is None]]
        while batches and dialect not in self._absent:
            batch, constants = _ready(graph, batches.pop(), {**known, **results})
            try:
                results |= self._run(graph, batch, constants) if batch else {}
            except MissingRuntimeError:
                self._absent.add(dialect)
            except (RunError, WeightsError):
                if len(batch) > 1:  # One node that the runtime refuses must not cost the others.
                    batches += batch[len(batch) // 2 :], batch[: len(batch) // 2]
        return results

    def _run(
        self, graph: GraphReader, nodes: list[Node], constants: dict[ValueId, Tensor]
    ) -> dict[ValueId, Array]:
        """The nodes may come from any block of a graph being edited, so they are copied into a new one."""
        outputs = [key for node in nodes for key in node.results]
        ids: dict[ValueId | None, int] = {key: index for index, key in enumerate((*constants, *outputs))}
        values = [
            Value(ids[key], f"v{key}", declared=tensor.type, tensor=tensor)
            for key, tensor in constants.items()
        ]
        copies = []
        for index, node in enumerate(nodes):
            reads, results = (tuple(map(ids.get, ports)) for ports in (node.inputs, node.outputs))
            copies.append(Node(index, node.name, node.kind, reads, results, node.attrs, position=index))
            values += [Value(ids[key], f"v{key}", index) for key in node.results]
        block = graph.blocks[MAIN]._replace(inputs=(), outputs=())
        part = Graph.build(graph.header._replace(functions=EMPTY), copies, values, [block])
        with Program(part, {}, [ids[key] for key in outputs], self.settings) as program:
            arrays = program.run({})
        return {key: arrays[ids[key]] for key in outputs if isinstance(arrays[ids[key]], np.ndarray)}


def _ready(
    graph: GraphReader, nodes: Sequence[Node], known: Mapping[ValueId, Array]
) -> tuple[list[Node], dict[ValueId, Tensor]]:
    """The nodes whose inputs are all to hand, and the constants that they read."""
    ready = []
    made: set[ValueId | None] = {None}
    constants: dict[ValueId, Tensor] = {}
    for node in nodes:
        outside = {
            key: graph.constant(key) or (Tensor.of(known[key]) if key in known else None)
            for key in node.inputs
            if key is not None and key not in made and key not in constants
        }
        if all(outside.values()):
            ready.append(node)
            made.update(node.outputs)
            constants |= {key: tensor for key, tensor in outside.items() if tensor}
    return ready, constants
