"""The parameters that ONNX spells in a way of its own, and rules for the operators that only it has."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from explorer.dialects.onnx.types import DTYPES
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, INT64, UINT8, DType
from explorer.ops import costs, creation, windows
from explorer.ops.linear import split_heads
from explorer.ops.meaning import Attribute, Category, Fixed, Input, Meaning, Source, Trait
from explorer.ops.op import Conflict, Each, Op, Rule, Undecided, normal_axis, replaced, unknown_dims


def element_type(attribute: str, *fallbacks: int | DType) -> Callable[[Op], DType | None]:
    """The type that an attribute names or else, in turn, that of an input that is given or a fixed one."""

    def read(op: Op) -> DType | None:
        if code := op.node.attrs.get(attribute):
            return DTYPES.get(code) if isinstance(code, int) else None
        for fallback in fallbacks:
            if not isinstance(fallback, int):
                return fallback
            if fallback < len(op.inputs) and (fact := op.inputs[fallback]) is not None:
                return fact.type.dtype
        return None

    return read


def _half(pads: tuple[Any, ...], half: int) -> tuple[Any, ...]:
    """ONNX lists the pads before all axes, and then those after."""
    return pads[len(pads) // 2 :] if half else pads[: len(pads) // 2]


def _auto_pad(op: Op) -> str:
    mode: str = op.node.attrs.get("auto_pad") or "NOTSET"
    return "explicit" if mode == "NOTSET" else mode.lower()


WINDOW: dict[str, Source] = {
    "pads_begin": lambda op: _half(op.ints("pads"), 0),
    "pads_end": lambda op: _half(op.ints("pads"), 1),
    "auto_pad": _auto_pad,
}
POOL: dict[str, Source] = WINDOW | {
    "rounding": lambda op: "ceil_inside" if op.param("ceil_mode") else "floor"
}
TRANSPOSES: dict[str, Source] = {"transpose_a": Attribute("transA"), "transpose_b": Attribute("transB")}


def pad_amounts(half: int) -> Callable[[Op], tuple[Dim, ...]]:
    """One end of a Pad's amounts, for every axis."""

    def read(op: Op) -> tuple[Dim, ...]:
        pads = op.dims("pads") or op.dims("paddings")
        if len(pads) % 2:
            raise Conflict("needs two pads for each axis")
        amounts = _half(pads, half)
        if op.param("axes") is None:
            return amounts
        rank = len(op.shape())
        by_axis = {
            normal_axis(axis, rank): amount for axis, amount in zip(op.ints("axes"), amounts, strict=True)
        }
        return tuple(by_axis.get(axis, 0) for axis in range(rank))

    return read


def fill_value(op: Op) -> Any:
    tensor = op.node.attrs.get("value")
    if tensor is not None and (tensor.missing or tensor.dtype.kind not in "iufb"):
        raise Undecided
    return 0.0 if tensor is None else tensor.array().item()


def fill_dtype(op: Op) -> DType:
    return op.node.attrs["value"].dtype if "value" in op.node.attrs else FLOAT32


def batch_norm_trains(op: Op) -> bool:
    if 0 < op.node.kind.version < 7 and not op.param("is_test"):
        return True
    return bool(op.param("training_mode")) or any(value is not None for value in op.node.outputs[1:])


def dropout_trains(op: Op) -> bool:
    return 0 < op.node.kind.version < 7 and not op.param("is_test")


def resize_scales(op: Op) -> Any:
    if op.param("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise Undecided  # ONNX scales the region that is cropped, and onnxruntime the whole axis.
    return op.input(2)


def _attention(op: Op) -> Each:
    batch, heads, length, _ = split_heads(op.shape(0), op.param("q_num_heads"))
    _, kv_heads, added, key_size = split_heads(op.shape(1), op.param("kv_num_heads"))
    value_size = split_heads(op.shape(2), op.param("kv_num_heads"))[3]
    total = added + (op.shape(4, 4)[2] if op.has(4) else 0)
    if dims.is_anonymous(total):
        total = op.fresh()
    packed = len(op.shape(0)) == 3
    return Each([
        [batch, length, heads * value_size] if packed else [batch, heads, length, value_size],
        [batch, kv_heads, total, key_size],
        [batch, kv_heads, total, value_size],
        [batch, heads, length, total],
    ])  # fmt: skip


def _affine_grid(op: Op) -> list[Dim]:
    batch, _, *spatial = op.dims("size")
    return [batch, *spatial, len(spatial)]


def _center_crop_pad(op: Op) -> list[Dim]:
    shape = list(op.shape())
    for axis, size in zip(op.axes(len(shape)) or range(len(shape)), op.dims("shape"), strict=True):
        shape[axis] = size
    return shape


def _max_unpool(op: Op) -> Sequence[Dim]:
    if op.has(2):
        return op.dims("output_shape")
    kernel = op.ints("kernel_shape")
    batch, channels, spatial = windows.image(op, len(kernel))
    sizes = zip(spatial, windows.windows(op, kernel), strict=True)
    return [batch, channels, *((size - 1) * w.stride + w.reach - w.before - w.after for size, w in sizes)]


def _half_spectrum(length: Dim) -> Dim:
    return dims.floor_divide(length, 2) + 1


def _dft(op: Op) -> list[Dim]:
    shape = op.shape()
    inverse, onesided = op.param("inverse"), op.param("onesided")
    parts = 1 if inverse and onesided else 2
    try:
        given = op.integer("axis") if op.param("axis") is not None else 1 if op.node.kind.version < 20 else -2
    except Undecided:
        return [*(unknown_dims(len(shape) - 1) if onesided or op.has(1) else shape[:-1]), parts]
    axis = normal_axis(given, len(shape))
    length = op.dim("length") if op.has(1) else 2 * (shape[axis] - 1) if parts == 1 else shape[axis]
    return replaced(
        [*shape[:-1], parts], axis, _half_spectrum(length) if onesided and not inverse else length
    )


def _stft(op: Op) -> list[Dim]:
    batch, samples = op.shape()[:2]
    length = op.dim("frame_length") if op.has(3) else op.shape(2, 1)[0] if op.has(2) else samples
    frames = dims.floor_divide(samples - length, op.dim("frame_step")) + 1
    return [batch, frames, _half_spectrum(length) if op.param("onesided") else length, 2]


def _attention_flops(op: costs.Sized) -> int:
    """Each element of the queries, and of the result, meets each position of the keys."""
    positions = op.input(1)[-2] + (op.input(4)[-2] if op.has(4) else 0)
    return 2 * (prod(op.input(0)) + prod(op.result)) * positions


def _op(category: Category, rule: Rule, dtypes: tuple[Any, ...] = (0,), **sources: Source) -> Meaning:
    return Meaning("", category, rule=rule, dtypes=dtypes, sources=sources)


_OUTPUT_TYPE = element_type("output_datatype", FLOAT32)
_WINDOW_FUNCTION = _op(
    "math",
    creation.given_shape,
    ("dtype",),
    shape=lambda op: op.dim("size"),
    size=Input(0),
    dtype=_OUTPUT_TYPE,
)

OPS: dict[str, Meaning] = {
    "Attention": _op("layer", _attention, (0, 1, 2, 0)).but(family="attention", flops=_attention_flops),
    "AffineGrid": _op("layer", _affine_grid, size=Input(1)),
    "GridSample": windows.GRID_SAMPLE,
    "CenterCropPad": _op("data", _center_crop_pad, shape=Input(1)),
    "Col2Im": windows.COLUMNS_TO_IMAGE.reading(sizes=Input(1), kernel_shape=Input(2), rank=Fixed(3)),
    "MaxUnpool": _op("pool", _max_unpool, output_shape=Input(2)).reading(**WINDOW),
    "RoiAlign": windows.REGION_POOL.reading(
        height=Attribute("output_height", 1), width=Attribute("output_width", 1)
    ),
    "MaxRoiPool": windows.REGION_POOL.reading(
        height=lambda op: op.ints("pooled_shape")[0], width=lambda op: op.ints("pooled_shape")[1]
    ),
    "Det": _op("math", lambda op: op.shape()[:-2]).but(flops=costs.unknown),
    "DFT": _op("math", _dft, length=Input(1), axis=Input(2)).but(flops=costs.unknown),
    "STFT": _op(
        "math", _stft, frame_step=Input(1), frame_length=Input(3), onesided=Attribute("onesided", 1)
    ).but(flops=costs.unknown),
    **dict.fromkeys(("HannWindow", "HammingWindow", "BlackmanWindow"), _WINDOW_FUNCTION),
    "MelWeightMatrix": _op(
        "math",
        lambda op: [_half_spectrum(op.dim("length")), op.dim("bins")],
        ("dtype",),
        bins=Input(0),
        length=Input(1),
        dtype=_OUTPUT_TYPE,
    ),
    "DynamicQuantizeLinear": _op(
        "quantize", lambda op: Each([op.fact().type.shape, (), ()]), (UINT8, FLOAT32, UINT8)
    ).but(traits=Trait.PURE | Trait.ROUNDS_INPUT),
    "NonMaxSuppression": _op("data", lambda op: [dims.UNKNOWN_DIM, 3], (INT64,)).but(sized_by_data=True),
}
