"""Removing nodes that hand their input on unchanged."""

from collections.abc import Callable

import numpy as np

from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ops.apply import NO_ANSWER, op_of
from explorer.ops.indexing import slice_spans
from explorer.ops.meaning import meaning
from explorer.ops.op import Op
from explorer.ops.reshaping import permutation
from explorer.passes.base import graph_pass
from explorer.passes.journal import Decline
from explorer.passes.library.precision import borders_on_quantization, check_roundings, dequantizes
from explorer.passes.library.proofs import data, dtype_of, known, result, same_shape, shape_of, source
from explorer.passes.pattern import holds_only, small_constant
from explorer.passes.rewriter import Rewriter


def _keeps_shape(op: Op, operand: int = 0) -> bool:
    return same_shape(op.shape(operand), shape_of(op.graph, result(op.node)))


def _keeps_dtype(op: Op, operand: int = 0) -> bool:
    dtype = op.dtype(operand)
    return dtype is not None and same_dtype(dtype, dtype_of(op.graph, result(op.node)))


def _only_if(test: Callable[[Op], bool]) -> Callable[[Op], int | None]:
    return lambda op: 0 if test(op) else None


def _takes_all(op: Op) -> bool:
    return _keeps_shape(op) and all(step == 1 for _, _, step in slice_spans(op).values())


def _sole_part(op: Op) -> int | None:
    if len(op.operands) == 1:
        return 0
    shapes = [op.shape(index) for index in range(len(op.operands))]
    filled = [index for index, shape in enumerate(shapes) if shape[op.axis(len(shape))] != 0]
    if len(filled) != 1 or not _keeps_shape(op, filled[0]):
        return None
    # An empty part may still promote the type.
    return filled[0] if op.dtype(filled[0]) is None or _keeps_dtype(op, filled[0]) else None


_QUANTIZED = "it is part of a quantised op"
_NEUTRAL = {"add": 0, "subtract": 0, "multiply": 1, "divide": 1, "power": 1}


def _beside(*sides: int) -> Callable[[Op], int | None]:
    """The operand whose partner, on one of these sides, is the op's neutral element."""

    def find(op: Op) -> int | None:
        neutral = _NEUTRAL[op.meaning.family]
        for side in sides if len(op.operands) == 2 else ():
            if holds_only(op.graph, data(op.node, side), neutral) and _keeps_dtype(op, 1 - side):
                if neutral == 0 and _changes_negative_zero(op, side):
                    continue
                if op.meaning.family == "power" and np.dtype(op.dtype()).kind in "iu":
                    continue  # Runtimes take it through floats, which round large numbers.
                if op.shape(side) == () or _keeps_shape(op, 1 - side):
                    return 1 - side
        return None

    return find


def _changes_negative_zero(op: Op, side: int) -> bool:
    """Adding 0.0 or subtracting -0.0 makes it 0.0, which a later division or Atan2 can tell apart."""
    zeros = small_constant(op.graph, data(op.node, side))
    if zeros is None or zeros.dtype.kind in "iub":
        return False
    return op.meaning.family == "add" or bool(np.signbit(zeros).any())


# By family: which operand the node hands on, if any, and why.
_RULES: dict[str, tuple[Callable[[Op], int | None], str]] = {
    "identity": (lambda op: 0, "it copies its input"),
    "cast": (_only_if(_keeps_dtype), "its input already has that type"),
    **dict.fromkeys(
        ("reshape", "flatten", "squeeze", "unsqueeze", "expand", "tile"),
        (_only_if(_keeps_shape), "its input already has that shape"),
    ),
    "slice": (_only_if(_takes_all), "it takes every element, in order"),
    "pad": (_only_if(lambda op: not any(op.ints("pads_begin") + op.ints("pads_end"))), "it pads by nothing"),
    "transpose": (
        _only_if(lambda op: permutation(op) == sorted(permutation(op))),
        "it keeps the order of axes",
    ),
    "concat": (_sole_part, "there is only one part to join"),
    "split": (_only_if(lambda op: len(op.node.outputs) == 1), "it splits into one part"),
    "add": (_beside(1, 0), "it adds 0"),
    "subtract": (_beside(1), "it subtracts 0"),
    "multiply": (_beside(1, 0), "it multiplies by 1"),
    "divide": (_beside(1), "it divides by 1"),
    "power": (_beside(1), "it raises to the power of 1"),
}


@graph_pass(stage="Middle", needs_shapes=True, run_after=("fold_constants",))
def eliminate_identities(rewriter: Rewriter) -> None:
    """Remove Identity, and every cast, reshape, slice, pad or arithmetic op that is proven to do nothing."""
    for node in rewriter.nodes(*_RULES):
        remove_if_idle(rewriter, node)


def remove_if_idle(rewriter: Rewriter, node: Node) -> None:
    found = _handed_on(rewriter.graph, node) if node.id in rewriter.graph.nodes else None
    if found is None or node.controls:
        return
    with rewriter.rewrite(found[1], node):
        graph, family = rewriter.graph, meaning(node.kind).family
        if family in _NEUTRAL and dequantizes(graph, node):
            raise Decline(_QUANTIZED)
        if _parts_two_casts(graph, node, found[0]):
            raise Decline("onnxruntime would then skip the cast before it")
        if family == "identity":  # Runtimes drop it before they look for quantised ops.
            check_roundings(rewriter, node)
        else:
            check_removable(rewriter, node)
        if family not in ("identity", "cast"):
            rewriter.check_free(node)
        rewriter.merge(result(node), found[0])


def check_removable(rewriter: Rewriter, *nodes: Node) -> None:
    """Decline to take these out of the data's path, if a quantisation or a rounding hangs on them."""
    if any(borders_on_quantization(rewriter.graph, node) for node in nodes):
        raise Decline(_QUANTIZED)
    check_roundings(rewriter, *nodes)


def _parts_two_casts(graph: GraphReader, node: Node, value: ValueId) -> bool:
    """Whether it stands between a cast to or from a float and one to a narrower integer."""
    first, between = source(graph, value, "cast"), dtype_of(graph, value)
    if first is None or between is None or meaning(node.kind).family == "cast":
        return False
    if between.kind != "f" and np.dtype(dtype_of(graph, data(first))).kind != "f":
        return False
    readers = graph.readers(result(node))
    after = [dtype_of(graph, result(each)) for each in readers if meaning(each.kind).family == "cast"]
    return any(each is not None and each.kind in "iu" and each.itemsize < between.itemsize for each in after)


def _handed_on(graph: GraphReader, node: Node) -> tuple[ValueId, str] | None:
    family = meaning(node.kind).family
    # Arithmetic is most of a graph, and this rules it out before its operands' facts are gathered.
    if family in _NEUTRAL and not any(holds_only(graph, each, _NEUTRAL[family]) for each in node.inputs):
        return None
    find, reason = _RULES[family]
    try:
        operand = find(op_of(graph, node))
        return None if operand is None else (data(node, operand), reason)
    except (Decline, *NO_ANSWER):
        return None


@graph_pass(stage="Middle", needs_shapes=True, run_after=("fold_constants",))
def eliminate_dropout(rewriter: Rewriter) -> None:
    """Remove Dropout that is not training. A mask that is read becomes all true."""
    graph = rewriter.graph
    for node in rewriter.nodes("dropout"):
        reason = "outside training, dropout passes its data through"
        with rewriter.rewrite(reason, node), known(graph, node) as op:
            if op.integer("training"):
                raise Decline("it is in training mode")
            check_roundings(rewriter, node)
            for mask in node.outputs[1:]:
                if mask is not None and graph.is_used(mask):
                    _fill_mask(rewriter, node, mask)
            if rewriter.can_forward(result(node), data(node)):
                rewriter.forward(result(node), data(node))
            else:
                rewriter.replace(node, "identity", [data(node)])


def _fill_mask(rewriter: Rewriter, node: Node, mask: ValueId) -> None:
    if not op_of(rewriter.graph, node).param("keeps_all"):
        raise Decline("its mask is read, and runtimes differ on what this opset's mask holds")
    size = rewriter.build("shape_of", [data(node)], node)
    rewriter.take_over(mask, rewriter.build("expand", [np.array(True), size], node))
