"""How shared passes spell their ops in ATen."""

from collections.abc import Iterator, Mapping
from typing import Any

from explorer.dialects.pytorch.aliasing import may_share
from explorer.dialects.pytorch.ops.flow import BRANCHES
from explorer.dialects.pytorch.records import (
    HIGHER_ORDER,
    PYTHON,
    QUANTIZED,
    SHARES_MEMORY,
    WRITE_BACK,
    op_kind,
)
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, NodeId, OpKind, ValueId
from explorer.passes.emitter import Branch, Emitter, NodeTemplate
from explorer.passes.journal import Decline
from explorer.passes.library.proofs import shape_of
from explorer.support.walking import reachable

_FOLLOWED = ("", "prims", QUANTIZED, HIGHER_ORDER, PYTHON, WRITE_BACK.domain)
_PLAIN = {"identity": "alias", "add": "add.Tensor", "multiply": "mul.Tensor"}


def _may_write(node: Node) -> bool:
    return SHARES_MEMORY in node.attrs or node.kind.domain not in _FOLLOWED


class PyTorchEmitter(Emitter):
    has_control_edges = False
    has_aliases = True
    borrows_state_from = "openvino"

    def kind(self, graph: GraphReader, op: str, domain: str) -> OpKind:
        """`aten.relu.default` and `relu` are the same op."""
        if domain:
            return OpKind(self.dialect.name, op, "" if domain == "aten" else domain)
        return op_kind(f"torch.ops.aten.{op.removeprefix('torch.ops.').removeprefix('aten.')}")

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        if family == "transpose":
            return NodeTemplate(self.kind(graph, "permute", ""), {"dims": tuple(parameters["perm"])})
        if family == "biased_convolution":
            like = parameters["like"]
            data, weights = (shape_of(graph, key) for key in like.inputs[:2])
            if data is None or weights is None or len(data) != len(weights):
                raise Decline("its input is not known to have a batch, and so its channels second")
            is_plain = "bias" not in like.attrs and len(like.inputs) <= 3
            return NodeTemplate(like.kind, like.attrs) if is_plain else None
        if family == "cast":
            return NodeTemplate(self.kind(graph, "to.dtype", ""), {"dtype": parameters["to"]})
        return NodeTemplate(self.kind(graph, _PLAIN[family], "")) if family in _PLAIN else None

    def off_limits(self, graph: Graph) -> Mapping[NodeId, str]:
        """An archive does not say whether an op of another library writes to its inputs."""

        def sharing(key: ValueId) -> Iterator[ValueId | None]:
            for node in filter(None, (graph.producer(key), *graph.readers(key))):
                if may_share(node.kind) or node.bodies or _may_write(node):
                    blocks = [graph.blocks[body] for body in node.bodies.values()]
                    yield from (*node.inputs, *node.outputs)
                    yield from (each for block in blocks for each in (*block.inputs, *block.outputs))
            if (owner := graph.blocks[graph.values[key].block].owner) is not None:
                yield from graph.nodes[owner].inputs

        exposed = reachable((key for node in graph.nodes if _may_write(node) for key in node.inputs), sharing)
        touching = (node for key in exposed for node in (graph.producer(key), *graph.readers(key)) if node)
        return {node.id: "an op of unknown meaning may write to its tensors" for node in touching}

    def branch(self, graph: GraphReader, node: Node, taken: bool) -> Branch:
        if SHARES_MEMORY in node.attrs:
            raise Decline("a branch writes to memory that its operands share")
        return Branch(BRANCHES[not taken], node.inputs[1:], range(len(node.outputs)))
