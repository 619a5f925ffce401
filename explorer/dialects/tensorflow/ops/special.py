"""Rules for the ops that only TensorFlow has in this form."""

from collections.abc import Sequence
from typing import Any

from explorer.dialects.tensorflow.ops.control import held
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.types import Shape, Type
from explorer.ops import elementwise
from explorer.ops.op import Each, Op, Undecided, unknown_dims
from explorer.ops.reshaping import result_shape


def stated_shape(op: Op) -> Shape | None:
    shape = op.param("shape")
    return shape if isinstance(shape, Shape) and (shape or op.node.op != "Placeholder") else None


def constant_type(op: Op) -> Type | None:
    """Only a constant whose data is never made comes to its rule."""
    value = op.param("value")
    return value if isinstance(value, Type) else None


def cast(op: Op) -> Any:
    if op.param("Truncate"):  # It cuts a float's last bits off, where numpy rounds.
        raise Undecided
    return elementwise.CAST.compute(op)


def equality(op: Op) -> Any:
    """Python's `==` asks for one scalar answer, in place of an error, where the shapes do not broadcast."""
    if op.param("incompatible_shape_error") is False:
        pairs = list(zip(op.shape(0)[::-1], op.shape(1)[::-1], strict=False))
        if any(dims.broadcast(a, b) is None for a, b in pairs):
            return ()
        if not all(1 in (a, b) or dims.same(a, b) for a, b in pairs):
            raise Undecided
    return elementwise.EQUAL.infer(op)


def slice_by_size(op: Op) -> list[Dim]:
    starts, sizes = op.dims("begin"), op.dims("size")
    return [
        size if dims.lowest(size) >= 0 else dim - start if size == -1 else dims.UNKNOWN_DIM
        for dim, start, size in zip(op.shape(0, len(sizes)), starts, sizes, strict=True)
    ]


def sliced_by_size(op: Op) -> Any:
    starts = op.ints("begin")
    if min(starts, default=0) < 0:
        raise Undecided
    return op.array()[tuple(slice(at, at + size) for at, size in zip(starts, result_shape(op), strict=True))]


def shapes_of(op: Op) -> Each:
    return Each(
        [
            [dims.UNKNOWN_DIM if not fact or fact.type.shape is None else len(fact.type.shape)]
            for fact in op.operands
        ]
    )


def resource_gather(op: Op) -> list[Dim]:
    batch = op.integer("batch_dims")
    if batch < 0:
        raise Undecided
    return [*op.shape(1), *held(op)[batch + 1 :]]


def unique(op: Op) -> Each:
    count = op.fresh(0, op.shape(0, 1)[0])
    return Each([[count], op.shape(0, 1), [count]])


def last_axes(op: Op, *sizes: Dim) -> list[Dim]:
    """The first operand's shape, with its last axes of these sizes."""
    return [*op.shape()[: -len(sizes)], *sizes]


def real_fft(op: Op) -> list[Dim]:
    *lengths, last = op.input(1)
    return last_axes(op, *lengths, dims.choose(last, dims.floor_divide(last, 2) + 1, 0))


def spectrogram(op: Op) -> list[Dim]:
    (samples, channels), window = op.shape(0, 2), op.integer("window_size")
    frames = dims.maximum(dims.floor_divide(samples - window, op.integer("stride")) + 1, 0)
    return [channels, frames, (1 << (window - 1).bit_length()) // 2 + 1]


def decoded_wav(op: Op) -> Each:
    asked = op.integer("desired_samples"), op.integer("desired_channels")
    return Each([[size if size >= 0 else dims.UNKNOWN_DIM for size in asked], ()])


def segments(op: Op, count: Dim = dims.UNKNOWN_DIM, taken: int = 1) -> list[Dim]:
    return [count, *op.shape()[taken:]]


def cross_entropy(op: Op) -> Each:
    """The labels of the dense form may broadcast the logits."""
    logits, labels = op.shape(0, 2), op.fact(1).type.shape
    if op.node.op.startswith("Sparse") or logits.same(labels):
        return Each([logits[:1], logits])
    shape: Sequence[Dim] = [dim if dims.lowest(dim) > 1 else dims.UNKNOWN_DIM for dim in logits]
    return Each([shape[:1], shape])


def vector(op: Op) -> list[Dim]:
    return unknown_dims(1)
