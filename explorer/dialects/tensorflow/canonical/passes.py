"""TensorFlow's third phase: cancelling what the canonicalisers, each seeing one op, had to spell out."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from explorer.dialects.tensorflow.canonical import ops
from explorer.dialects.tensorflow.canonical.ops import canonical_kind, is_canonical
from explorer.ir.records import Node, ValueId
from explorer.passes.base import Pass, Phase, graph_pass
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.duplicates import eliminate_common_subexpressions, merge_duplicate_constants
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.identities import remove_if_idle
from explorer.passes.library.inference import infer_shapes
from explorer.passes.library.proofs import data, has_one_reader, result
from explorer.passes.rewriter import Rewriter

_back_pass = graph_pass(stage="Back", dialects=("tensorflow", ops.DIALECT_NAME), needs_shapes=True)


def _nodes(rewriter: Rewriter, *names: str) -> Iterator[Node]:
    return rewriter.nodes(where=set(map(canonical_kind, names)).__contains__)


def _after(rewriter: Rewriter, firsts: tuple[str, ...], *seconds: str) -> Iterator[tuple[Node, Node]]:
    """The pairs in which one of `seconds` reads one of `firsts`."""
    for node in _nodes(rewriter, *seconds):
        first = rewriter.graph.producer(node.inputs[0])
        if first is not None and is_canonical(first, *firsts) and rewriter.graph.is_used(node.outputs[0]):
            yield first, node


def _replace(rewriter: Rewriter, node: Node, op: str, value: ValueId, **attrs: object) -> None:
    rewriter.add_node(canonical_kind(op), [value], attrs, near=node, outputs=node.outputs, name=node.name)


@_back_pass
def fold_canonical_constants(rewriter: Rewriter) -> None:
    """Fold constants, but for encodes, which say what a weight's axes are, and broadcasts, which grow it."""
    kept = (node.id for node in rewriter.graph.nodes if is_canonical(node, "TensorBroadcast", *ops.ENCODES))
    rewriter.off_limits = {**rewriter.off_limits, **dict.fromkeys(kept, "it is kept")}
    fold_constants.function(rewriter)


@_back_pass
def move_decodes(rewriter: Rewriter) -> None:
    """Move a FeatureDecode past a bias or an activation, towards the encode that will cancel it."""
    for decode, node in _after(rewriter, ("FeatureDecode",), "TensorBiasAdd", *ops.ACTIVATIONS):
        layout, is_bias = decode.attrs["layout"], node.op == "TensorBiasAdd"
        if is_bias and node.attrs["axis"] != layout.index("C"):
            continue
        with rewriter.rewrite(f"{node.op} works on features as well", node, decode):
            kind = canonical_kind("FeatureBiasAdd") if is_bias else node.kind
            moved = rewriter.add_node(kind, [data(decode), *node.inputs[1:]], near=node)
            name = f"{node.name}_{decode.op}"
            rewriter.add_node(
                decode.kind, moved.outputs, decode.attrs, near=node, outputs=node.outputs, name=name
            )
            rewriter.put_node(moved.id, moved._replace(name=node.name))


@_back_pass
def cancel_encode_decode(rewriter: Rewriter) -> None:
    """Remove an encode of a decode, or a decode of an encode. A Transpose beside either joins its layout."""
    graph = rewriter.graph
    for first, node in _after(rewriter, ("TensorTranspose",), "FeatureEncode", "MatrixEncode"):
        with rewriter.rewrite("the encode can reorder the axes itself", node, first):
            by_source = sorted(zip(first.attrs["perm"], node.attrs["layout"], strict=True))
            rewriter.update(node, first.inputs, {"layout": "".join(axis for _, axis in by_source)})
    for first, node in _after(rewriter, tuple(ops.DECODES), "TensorTranspose"):
        if has_one_reader(graph, result(first)):
            with rewriter.rewrite("the decode can reorder the axes itself", node, first):
                layout = "".join(first.attrs["layout"][axis] for axis in node.attrs["perm"])
                _replace(rewriter, node, first.op, data(first), layout=layout)
    for domain in "Feature", "Matrix":
        encode, decode = f"{domain}Encode", f"{domain}Decode"
        for first, node in _after(rewriter, (decode,), encode):
            if first.attrs["layout"] == node.attrs["layout"]:
                with rewriter.rewrite("the encode undoes the decode", node, first):
                    rewriter.forward(result(node), data(first))
        for first, node in _after(rewriter, (encode,), decode):
            with rewriter.rewrite("the decode undoes the encode", node, first):
                order = ops.reordering(first.attrs["layout"], node.attrs["layout"])
                _replace(rewriter, node, "TensorTranspose", data(first), perm=tuple(order))


@_back_pass
def remove_forwards(rewriter: Rewriter) -> None:
    """Remove Forward, and a TensorTranspose that keeps the order of axes."""
    for node in _nodes(rewriter, "Forward", "TensorTranspose"):
        remove_if_idle(rewriter, node)


@_back_pass
def drop_redundant_reshapes(rewriter: Rewriter) -> None:
    """Skip a FixedReshape that another follows, and remove one that changes nothing or repeats another."""
    for first, node in _after(rewriter, ("FixedReshape",), "FixedReshape"):
        with rewriter.rewrite("only the last shape matters", node, first):
            rewriter.update(node, first.inputs)
    seen: dict[object, Node] = {}
    for node in _nodes(rewriter, "FixedReshape"):
        remove_if_idle(rewriter, node)
        if node.id in rewriter.graph.nodes:
            twin = seen.setdefault((node.inputs, node.attrs["shape"]), node)
            if twin is not node and twin.id in rewriter.graph.nodes:
                with rewriter.rewrite(f"{twin.label} computes the same", node, twin):
                    rewriter.forward(result(node), result(rewriter.graph.nodes[twin.id]))


def in_phase(phase: Phase, stage: Literal["Front", "Middle", "Back"], *passes: Pass) -> tuple[Pass, ...]:
    """The passes in this order, whatever they declare for other pipelines."""
    return tuple(replace(each, phase=phase, stage=stage, run_after=(), run_before=()) for each in passes)


DEFAULT = in_phase(
    Phase("clean up", "saturate"),
    "Back",
    eliminate_dead_code,
    fold_canonical_constants,
    move_decodes,
    cancel_encode_decode,
    remove_forwards,
    drop_redundant_reshapes,
)
OTHERS = (infer_shapes, merge_duplicate_constants, eliminate_common_subexpressions)
