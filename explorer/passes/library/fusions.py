"""Replacing a spelt-out formula by the one op that computes it, where the model's opset has that op."""

import math
from collections.abc import Iterator

import numpy as np

from explorer.ir import dims
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ops.meaning import meaning
from explorer.ops.reduction import reduced_axes
from explorer.passes.base import graph_pass
from explorer.passes.emitter import Operand
from explorer.passes.journal import Decline
from explorer.passes.library.compression import dequantizes
from explorer.passes.library.proofs import (
    dtype_of,
    has_one_reader,
    known,
    result,
    same_shape,
    shape_of,
)
from explorer.passes.pattern import Found, Pattern, small_constant
from explorer.passes.rewriter import Rewriter

_fusion_pass = graph_pass(stage="Middle", needs_shapes=True, run_after=("fold_constants",))

_LINEAR = "add(matmul(x, weight), bias)"
_CENTRED = "(centred := subtract(x, (mean := reduce_mean(x, ...))))"
_VARIANCE = "(variance := reduce_mean(power(again, 2) | multiply(again, again), ...))"
_NORMALIZED = f"divide({_CENTRED}, sqrt(add({_VARIANCE}, epsilon)))"
_CUBIC = "add(x, multiply(power(x, 3) | multiply(x, multiply(x, x)), 0.044715))"
_GATES = {
    "none": f"add(erf(divide(x, {math.sqrt(2)}) | multiply(x, {math.sqrt(0.5)})), 1)",
    "tanh": f"add(tanh(multiply({_CUBIC}, {math.sqrt(2 / math.pi)})), 1)",
}
_GELU = "multiply(multiply(x, {0}), 0.5) | multiply(multiply(x, 0.5), {0}) | multiply(x, multiply({0}, 0.5))"


def _matches(rewriter: Rewriter, text: str) -> Iterator[tuple[Node, Found]]:
    pattern = Pattern(text)
    for node in rewriter.nodes(where=pattern.starts_at):
        if (found := next(pattern.match(rewriter.graph, node), None)) is not None:
            yield node, found


def _check_private(graph: GraphReader, found: Found, *also: Node) -> None:
    """Fusing would not spare the inner nodes if anything else read them."""
    inside = {node.id for node in (*found.nodes, *also)}
    for node in found.nodes[1:]:
        if graph.is_output(result(node)) or not inside.issuperset(graph.users(result(node))):
            raise Decline(f"{node.label} has a second reader")


def _check_float(graph: GraphReader, value: ValueId, *allowed: type) -> None:
    dtype = dtype_of(graph, value)
    if dtype is None or dtype not in allowed:
        raise Decline("runtimes do not all have the fused op for this element type")


@_fusion_pass
def fuse_matmul_add(rewriter: Rewriter) -> None:
    """Turn a product of two matrices and the Add of its bias into one Gemm."""
    graph = rewriter.graph
    for node, found in _matches(rewriter, _LINEAR):
        with rewriter.rewrite("Gemm multiplies and adds", *found.nodes):
            x, weight, bias = (found.values[name] for name in ("x", "weight", "bias"))
            if rewriter.emit.spell(graph, "linear", {}) is None:
                raise Decline
            if any(len(shape_of(graph, each) or ()) != 2 for each in (x, weight)):
                raise Decline("Gemm takes matrices, and these are not known to be")
            product, added = shape_of(graph, result(found.nodes[1])), shape_of(graph, bias)
            if product is None or added is None or not _fits_into(added, product):
                raise Decline("the bias may be larger than the product")
            _check_float(graph, x, np.float32, np.float64)
            _check_private(graph, found)
            if dequantizes(graph, graph.producer(x)) or dequantizes(graph, graph.producer(weight)):
                raise Decline("runtimes have integer kernels for the MatMul")
            rewriter.replace(node, "linear", [x, weight, bias])


def _fits_into(small: Shape, large: Shape) -> bool:
    pairs = zip(large[::-1], small[::-1], strict=False)
    return len(small) <= len(large) and all(b == 1 or dims.same(a, b) for a, b in pairs)


@_fusion_pass
def fuse_layer_norm(rewriter: Rewriter) -> None:
    """Turn a spelt-out layer normalisation into LayerNormalization (ONNX 17 and later) or MVN."""
    graph = rewriter.graph
    twin = Pattern("subtract(x, mean)")
    for node, found in _matches(rewriter, _NORMALIZED):
        with rewriter.rewrite("this is a layer normalisation", *found.nodes):
            x, again = found.values["x"], graph.producer(found.values["again"])
            # Some exporters subtract the mean twice.
            second = again and next(twin.match(graph, again), None)
            if (
                not again
                or not second
                or any(second.values[name] != found.values[name] for name in ("x", "mean"))
            ):
                raise Decline
            shape = shape_of(graph, x)
            if not shape or not same_shape(shape, shape_of(graph, result(node))):
                raise Decline("its input's shape is not known")
            axes, other = (_kept_axes(graph, found.values[name], len(shape)) for name in ("mean", "variance"))
            epsilon = small_constant(graph, found.values["epsilon"])
            if epsilon is None:
                raise Decline("epsilon is not constant")
            if axes != other or axes != list(range(len(shape) - len(axes), len(shape))) or epsilon.size != 1:
                raise Decline("it does not normalise over the last axes")
            _check_float(graph, x, np.float32)
            _check_private(graph, found, again)
            if rewriter.emit.spell(graph, "normalize", {"axes": axes, "epsilon": 0.0}) is not None:
                rewriter.replace(node, "normalize", [x], axes=axes, epsilon=epsilon.item())
            else:
                _fuse_affine(rewriter, node, x, shape[axes[0] :], epsilon.item())


def _kept_axes(graph: GraphReader, mean: ValueId, rank: int) -> list[int]:
    node = graph.producer(mean)
    assert node is not None
    with known(graph, node) as op:
        axes = sorted(reduced_axes(op))
        if not axes or len(shape_of(graph, mean) or ()) != rank:
            raise Decline("it does not keep the axes that it averages")
        return axes


def _fuse_affine(
    rewriter: Rewriter, node: Node, x: ValueId, sizes: tuple[dims.Dim, ...], epsilon: float
) -> None:
    """LayerNormalization needs a scale and takes a bias, so the Mul and Add that follow go into it."""
    graph = rewriter.graph
    fixed = [size for size in sizes if isinstance(size, int)]
    if len(fixed) != len(sizes):
        raise Decline("the normalised axes have no fixed size")
    affine: list[Operand] = []
    for family in "multiply", "add":
        value = result(node)
        reader = graph.nodes[next(iter(graph.users(value)))] if has_one_reader(graph, value) else None
        others = [each for each in reader.inputs if each != value] if reader else []
        if not reader or reader.block != node.block or meaning(reader.kind).family != family:
            break
        if len(others) != 1 or shape_of(graph, others[0]) != sizes:
            break
        rewriter.matched.append(reader)
        affine.append(others[0])
        node = reader
    inputs = [x, *(affine or [np.ones(fixed, np.float32)])]
    rewriter.replace(node, "layer_norm", inputs, axis=-len(sizes), epsilon=epsilon)


@_fusion_pass
def fuse_gelu(rewriter: Rewriter) -> None:
    """Turn a spelt-out GELU, exact or by tanh, into Gelu (ONNX 20 and later, and OpenVINO)."""
    graph = rewriter.graph
    if not any(rewriter.nodes("erf", "tanh")):
        return
    for approximate, gate in _GATES.items():
        for node, found in _matches(rewriter, _GELU.format(gate)):
            with rewriter.rewrite("this is a GELU", *found.nodes):
                x = found.values["x"]
                rewriter.spell("gelu", {"approximate": approximate})
                read = {each for inner in found.nodes for each in inner.inputs}
                inputs = [each for each in read if small_constant(graph, each) is not None]
                if any(shape_of(graph, each) != () for each in inputs) and not same_shape(
                    shape_of(graph, x), shape_of(graph, result(node))
                ):
                    raise Decline("its constants may widen the result")
                _check_float(graph, x, np.float32)
                _check_private(graph, found)
                rewriter.replace(node, "gelu", [x], approximate=approximate)
