"""How shared passes spell their ops in the canonical dialect."""

from collections.abc import Mapping
from typing import Any

from explorer.dialects.tensorflow.canonical.ops import canonical_kind, is_canonical
from explorer.ir.graph import GraphReader
from explorer.ir.tensor import Tensor
from explorer.passes.emitter import Emitter, NodeTemplate


class CanonicalEmitter(Emitter):
    def constant(self, graph: GraphReader, tensor: Tensor) -> NodeTemplate | None:
        return NodeTemplate(canonical_kind("ConstGen"), {"value": tensor})

    def spell(self, graph: GraphReader, family: str, parameters: Mapping[str, Any]) -> NodeTemplate | None:
        if family == "transpose":
            return NodeTemplate(canonical_kind("TensorTranspose"), {"perm": tuple(parameters["perm"])})
        return NodeTemplate(canonical_kind("Forward")) if family == "identity" else None


def has_pushes(graph: GraphReader) -> bool:
    """Whether canonicalisation is over, so that new nodes must be canonical too."""
    return any(is_canonical(node, "Push") for key in graph.main.outputs[:1] for node in graph.readers(key))
