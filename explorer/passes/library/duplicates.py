"""Merging what is computed or stored twice."""

from collections.abc import Hashable, Mapping
from functools import cache, partial
from typing import Any

from explorer.ir.graph import GraphReader
from explorer.ir.records import MAIN, Node, Value, ValueId
from explorer.ir.tensor import SMALL_BYTES, Tensor
from explorer.ops.meaning import Trait, is_pure, meaning
from explorer.passes.base import graph_pass
from explorer.passes.editor import is_droppable
from explorer.passes.journal import Decline
from explorer.passes.library.precision import (
    borders_on_quantization,
    check_rounding_of,
    dequantizes,
    holds_quantization,
    is_compressed,
    is_quantization,
)
from explorer.passes.rewriter import Rewriter

_SAMPLES = 12


@graph_pass(stage="Back")
def merge_duplicate_constants(rewriter: Rewriter) -> None:
    """Keep one of each set of constants that are equal bit for bit.

    Large ones are read in full only when a few elements from all over them agree.
    """
    graph = rewriter.graph
    seen: dict[Hashable, list[Value]] = {}
    is_quantized = cache(partial(holds_quantization, rewriter.start))
    sample = cache(_sample)

    def are_equal(a: Tensor, b: Tensor) -> bool:
        return sample(a) == sample(b) and a.same_content(b)

    for value in graph.values:
        # A rewrite also removes the dead nodes that it touches, and their constants.
        tensor = graph.constant(value.id) if value.id in graph.values else None
        if tensor is None or tensor.missing or not graph.users(value.id) or graph.is_output(value.id):
            continue
        if rewriter.off_limits and not rewriter.off_limits.keys().isdisjoint(graph.users(value.id)):
            continue  # Such a reader may write to it.
        scopes = list(graph.enclosing(value.block))
        producer = graph.producer(value.id)
        if scopes[-1] != MAIN or (producer and (producer.controls or not is_droppable(graph, producer))):
            continue
        alike = seen.setdefault((value.block, _fingerprint(tensor)), [])
        kept = (each for each in alike if each.id in graph.values)
        if tensor.nbytes > SMALL_BYTES:
            kept = (each for each in kept if each.tensor and are_equal(each.tensor, tensor))
        first = next(kept, None)
        if first is None or not rewriter.is_shown(value.producer):
            alike.append(value)
            continue
        with rewriter.rewrite(f"it equals '{first.name}'", *filter(None, [producer])):
            if is_quantized() and _sets_a_quantization_apart(graph, value.id, tensor):
                raise Decline
            rewriter.merge(value.id, first.id)


@graph_pass(stage="Back", run_after=("merge_duplicate_constants",), run_before=("eliminate_dead_code",))
def eliminate_common_subexpressions(rewriter: Rewriter) -> None:
    """Merge nodes that apply the same op to the same inputs.

    Random ops, state, control flow, quantisation and ops of unknown meaning are left alone.
    """
    graph = rewriter.graph
    seen: dict[Hashable, Node] = {}
    is_quantized = cache(partial(holds_quantization, rewriter.start))
    attribute_keys: dict[int, tuple[Mapping[str, Any], Hashable]] = {}  # Readers share equal attribute sets.

    def input_key(value: ValueId | None) -> Hashable:
        tensor = graph.constant(value)
        return (
            value if tensor is None or tensor.missing or tensor.nbytes > SMALL_BYTES else _fingerprint(tensor)
        )

    for node in rewriter.nodes():
        if not node.inputs or node.controls or not is_pure(node):
            continue
        inputs = tuple(map(input_key, node.inputs))
        if id(node.attrs) not in attribute_keys:
            attribute_keys[id(node.attrs)] = node.attrs, _attribute_key(tuple(sorted(node.attrs.items())))
        swappable = Trait.COMMUTATIVE in meaning(node.kind).traits and len(inputs) == 2
        key = (
            node.kind,
            frozenset(inputs) if swappable else inputs,
            attribute_keys[id(node.attrs)][1],
            tuple([output is None for output in node.outputs]),
        )
        known = (seen.get((block, key)) for block in graph.enclosing(node.block))
        first = next((graph.nodes.get(each.id) for each in known if each), None)
        if first is None:
            seen[node.block, key] = node
            continue
        with rewriter.rewrite(f"{first.label} computes the same", node, first):
            if is_quantized() and (_is_quantized_op(graph, node) or _is_quantized_op(graph, first)):
                raise Decline("back ends need each op to have a quantisation of its own")
            check_rounding_of(rewriter, (*node.outputs, *first.outputs))
            for old, new in zip(node.outputs, first.outputs, strict=True):
                if old is not None and new is not None:
                    rewriter.merge(old, new)


def _sets_a_quantization_apart(graph: GraphReader, value: ValueId, tensor: Tensor) -> bool:
    """Runtimes merge the ops that read one constant, and spare only a DequantizeLinear."""
    for reader in graph.readers(value):
        family = meaning(reader.kind).family
        if is_quantization(reader) and (family != "dequantize" or reader.inputs[0] != value):
            return True
        if family == "cast" and tensor.dtype.itemsize == 1 and is_compressed(tensor.dtype):
            return True
    return False


def _is_quantized_op(graph: GraphReader, node: Node) -> bool:
    is_measure = meaning(node.kind).category == "shape"
    return not is_measure and (dequantizes(graph, node) or borders_on_quantization(graph, node))


def _fingerprint(tensor: Tensor) -> Hashable:
    """Equal for equal tensors. For small ones, only for those."""
    if tensor.dtype.hasobject:
        sample = tensor.digest()
    elif tensor.nbytes <= SMALL_BYTES:
        sample = tensor.array().tobytes()
    elif tensor.stored is not None and _is_packed(tensor):
        sample = tensor.stored.file.read(tensor.stored.offset, SMALL_BYTES)
    else:
        sample = tensor.sample([0, 1])
    return tensor.dtype, tensor.shape, sample


def _sample(tensor: Tensor) -> bytes:
    """Elements from all over a large tensor, since pruned weights often start alike."""
    if tensor.dtype.hasobject or _is_packed(tensor):
        return b""
    return tensor.sample([at * (tensor.size - 1) // _SAMPLES for at in range(1, _SAMPLES + 1)])


def _is_packed(tensor: Tensor) -> bool:
    """Whether reading one element would mean unpacking them all."""
    return tensor.nbytes < tensor.size


def _attribute_key(attribute: Any) -> Hashable:
    if isinstance(attribute, tuple):
        return tuple(map(_attribute_key, attribute))
    if isinstance(attribute, Tensor):
        return attribute if attribute.missing else (attribute.dtype, attribute.shape, attribute.digest())
    return repr(attribute)  # Tells 1 from 1.0 and 0.0 from -0.0.
