"""Sizes that a model's inputs must have although the file leaves them open."""

from weakref import WeakKeyDictionary

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ops.apply import apply_rule, known_fact
from explorer.ops.meaning import meaning
from explorer.ops.op import AGREEMENTS, Op
from explorer.shapes.infer import infer

_known: WeakKeyDictionary[Graph, dict[str, int]] = WeakKeyDictionary()


def required_sizes(graph: Graph) -> dict[str, int]:
    """By symbol: `channels` must be 3 if it meets a convolution's weights of 3 channels."""
    if graph not in _known:
        inferred = infer(graph)
        pairs: list[tuple[Dim, Dim]] = []
        token = AGREEMENTS.set(pairs)
        try:
            for node in inferred.order():
                if meaning(node.kind).category == "layer" and not node.bodies:
                    inputs = [None if key is None else known_fact(inferred, key) for key in node.inputs]
                    apply_rule(Op(inferred, node, meaning(node.kind), inputs))
        finally:
            AGREEMENTS.reset(token)
        solved = (dims.solve(a - b, 0) or {} for a, b in pairs if a != b)
        _known[graph] = {
            part.text: size
            for each in solved
            for part, size in each.items()
            if isinstance(size, int) and size > 0
        }
    return _known[graph]
