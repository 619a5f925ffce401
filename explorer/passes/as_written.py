"""The nodes that a runtime does better with just as the exporter wrote them.

Runtimes fuse an attention or an embedding by matching the exporter's own spelling, down to the shape
arithmetic of its mask. Tidying that saves a node or two, and loses a fusion of dozens.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import Node, NodeId, OpKind, ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.apply import proven_fact
from explorer.ops.control import LOOP
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Trait, meaning
from explorer.support.walking import reachable

FUSED = "runtimes fuse the attention or embedding that it is part of, if that stays as written"
_CHECKED = "a runtime that saw its sizes would refuse the model, or shape an empty result otherwise"
_MISTAKEN = "a runtime that saw its sizes would take them for others of the same name"

_PRODUCTS = ("matmul", "integer_matmul", "einsum", "dot_product_attention")
_MOST_BETWEEN = 6  # Nodes between a softmax and its product, or between that and the next layer.


def kept_as_written(graph: Graph) -> dict[NodeId, str]:
    """Each with the reason."""
    by_kind: defaultdict[OpKind, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        by_kind[node.kind].append(node)

    def having(*families: str) -> list[Node]:
        return [node for kind, nodes in by_kind.items() if meaning(kind).family in families for node in nodes]

    ends = [
        *(end for node in having("softmax") for end in _attention_ends(graph, node)),
        *(end for node in having("dot_product_attention") for end in _joined_heads(graph, node)),
    ]
    if ends:
        ends += [node for node in having("gather") if _is_embedding(graph, node)]
    fused = upstream(graph, ends, partial(_bounds_attention, graph))
    fragile = [node for node in having("loop", "if", "reshape", "concat") if is_fragile(graph, node)]
    inner = [each for node in fragile for body in node.bodies.values() for each in graph.walk(body)]
    checked = upstream(graph, [*fragile, *inner], lambda _: False)
    mistaken = _mistakable(graph, having("reshape", "expand"))
    return dict.fromkeys(fused, FUSED) | dict.fromkeys(checked, _CHECKED) | dict.fromkeys(mistaken, _MISTAKEN)


def _mistakable(graph: Graph, nodes: Sequence[Node]) -> Iterator[NodeId]:
    """Those whose result looks, by the file's names, like a tensor that is sized by another input.

    onnxruntime gives two such tensors one buffer once it can infer both, and fails if their sizes differ.
    """
    nodes = [
        node for node in nodes if node.outputs and node.inputs[1:] and not graph.constant(node.inputs[1])
    ]
    if not nodes or not graph.inference or not graph.inference.proven:
        return
    if all(proven_fact(graph, key).type == type_ for key, type_ in graph.inference.seeds.items()):
        return  # No name is shared.
    proven = graph.inference.proven()
    shown_facts = list(graph.facts.flat())
    for value in filter(graph.facts.__contains__, graph.main.inputs):  # The caller brings their buffers.
        shown_facts[value] = None
    pairs = {(id(a), id(b)): (a, b) for a, b in zip(shown_facts, proven.flat(), strict=False)}
    lookalikes: defaultdict[Type, set[Shape]] = defaultdict(set)
    for shown, sure in pairs.values():
        if shown and sure and sure.type.shape and shown.type != sure.type:
            lookalikes[shown.type].add(sure.type.shape)

    @cache
    def is_mistakable(shown: Type, own: Shape | None) -> bool:
        others = lookalikes.get(shown, ())
        return any(any(map(_are_unrelated, own or (), other)) for other in others)

    for node in nodes:
        key = node.outputs[0]
        if key is not None and is_mistakable(graph.type(key), proven_fact(graph, key).type.shape):
            yield node.id


def _are_unrelated(a: Dim, b: Dim) -> bool:
    """Whether they follow from different sizes of the inputs. Any in common means that the two have met."""
    ours, theirs = dims.symbol_atoms(a), dims.symbol_atoms(b)
    return bool(ours and theirs) and dims.is_resolved(a) and dims.is_resolved(b) and ours.isdisjoint(theirs)


def _attention_ends(graph: Graph, softmax: Node) -> list[Node]:
    """The product that weighs the values by this softmax, and the nodes that join its heads."""
    after = _following(graph, softmax, _is_pointwise)
    products = [node for node in _readers(graph, after) if _is_product(graph, node)]
    return [end for product in products for end in _joined_heads(graph, product)]


def _joined_heads(graph: Graph, product: Node) -> list[Node]:
    return _following(graph, product, lambda kind: meaning(kind).category == "layout")


def _following(graph: Graph, start: Node, passes: Callable[[OpKind], bool]) -> list[Node]:
    found = latest = [start]
    for _ in range(_MOST_BETWEEN):
        latest = [node for node in _readers(graph, latest) if passes(node.kind)]
        found = found + latest
    return found


def _readers(graph: Graph, nodes: Iterable[Node]) -> list[Node]:
    return list({each.id: each for node in nodes for each in graph.consumers(node)}.values())


def _is_pointwise(kind: OpKind) -> bool:
    about = meaning(kind)
    moves_or_masks = about.category in ("layout", "quantize") or about.family == "dropout"
    return moves_or_masks or Trait.ELEMENTWISE in about.traits


def _is_product(graph: Graph, node: Node) -> bool:
    """Whether it multiplies two activations, and is no layer with weights."""
    about = meaning(node.kind)
    factors = about.pick(node.inputs)[:2]
    return about.family in _PRODUCTS and not any(_is_weight(graph, each) for each in factors)


def _is_weight(graph: Graph, value: ValueId | None, depth: int = _MOST_BETWEEN) -> bool:
    """Whether it is a constant, perhaps still to be transposed or unpacked."""
    node = graph.producer(value)
    if value is None or graph.constant(value) is not None:
        return True
    if node is None or not depth or not node.inputs or not _is_pointwise(node.kind):
        return False
    return all(_is_weight(graph, each, depth - 1) for each in node.inputs)


def _is_embedding(graph: Graph, gather: Node) -> bool:
    shape = graph.type(gather.inputs[0]).shape if gather.inputs and gather.inputs[0] is not None else None
    return len(shape or ()) == 2 and _is_weight(graph, gather.inputs[0])


def _bounds_attention(graph: Graph, node: Node) -> bool:
    """Whether what the node reads lies outside: it is a projection, or it only measures its input."""
    about = meaning(node.kind)
    is_layer = about.category in ("layer", "normalization") and about.family != "dropout"
    return about.family in MEASURING or (is_layer and not _is_product(graph, node))


def is_fragile(graph: Graph, node: Node) -> bool:
    """Whether it would fare otherwise if the runtime could infer more shapes when it loads the model."""
    about = meaning(node.kind)
    if about.family == "reshape":  # Inference refuses a -1 beside a size of 0, which the kernel takes.
        target = node.inputs[1] if node.attrs.get("allowzero") and len(node.inputs) > 1 else None
        sizes = None if target is None else proven_fact(graph, target).content
        return sizes is not None and {0, -1} <= set(sizes.ravel().tolist())
    if about.family == "concat":  # Inference holds an empty part to the others' sizes; the kernel does not.
        shapes = [proven_fact(graph, key).type.shape or () for key in node.inputs if key is not None]
        columns = ({dim for dim in sizes if isinstance(dim, int)} for sizes in zip(*shapes, strict=False))
        return any(0 in shape for shape in shapes) and sum(len(column) > 1 for column in columns) > 1
    at_fault = {problem.node for problem in graph.problems if problem.kind == "conflict"}
    if at_fault and any(each.id in at_fault for body in node.bodies.values() for each in graph.walk(body)):
        return True
    if about.rule is not LOOP.rule or "body" not in node.bodies:
        return False
    # What a skipped Loop stacks has the sizes that could be inferred, and 0 for the others.
    carried = max(len(node.inputs) - 2, 0)
    parts = graph.blocks[node.bodies["body"]].outputs[carried + 1 :]
    return any(
        stacked is not None
        and proven_fact(graph, stacked).type.shape is None
        and _fixed(proven_fact(graph, part).type) != _fixed(graph.values[part].declared)
        for stacked, part in zip(node.outputs[carried:], parts, strict=False)
    )


def _fixed(type_: Type) -> list[int | None] | None:
    return None if type_.shape is None else [dim if isinstance(dim, int) else None for dim in type_.shape]


def upstream(graph: GraphReader, ends: Iterable[Node], is_last: Callable[[Node], bool]) -> set[NodeId]:
    """The nodes and all that they depend on, but not what one that `is_last` reads."""

    def sources(key: NodeId) -> list[NodeId | None]:
        node = graph.nodes[key]
        return [] if is_last(node) else [each and each.id for each in map(graph.producer, node.inputs)]

    return set(reachable((node.id for node in ends), sources))
