"""Sizes that a model's inputs must have although the file leaves them open."""

from weakref import WeakKeyDictionary

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ops.apply import apply_rule, known_op
from explorer.ops.meaning import meaning
from explorer.ops.op import AGREEMENTS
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
                    apply_rule(known_op(inferred, node))
        finally:
            AGREEMENTS.reset(token)
        solved = (dims.solve(a - b, 0) or {} for a, b in pairs if a != b)
        sizes = ((part.text, size) for each in solved for part, size in each.items())
        _known[graph] = {name: size for name, size in sizes if isinstance(size, int) and size > 0}
    return _known[graph]
