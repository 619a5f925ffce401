"""Readers for the parameters that ONNX spells in a way of its own."""

from collections.abc import Callable
from typing import Any

from explorer.dialects.onnx.types import dtype_of
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, DType
from explorer.ops.meaning import Attribute, Source
from explorer.ops.op import Conflict, Op, Undecided, normal_axis


def element_type(attribute: str, *fallbacks: int | DType) -> Callable[[Op], DType | None]:
    """The type that an attribute names or else, in turn, that of an input that is given or a fixed one."""

    def read(op: Op) -> DType | None:
        if code := op.node.attrs.get(attribute):
            return dtype_of(code) if isinstance(code, int) else None
        for fallback in fallbacks:
            if not isinstance(fallback, int):
                return fallback
            if fallback < len(op.inputs) and (fact := op.inputs[fallback]) is not None:
                return fact.type.dtype
        return None

    return read


def _window_pads(half: int) -> Callable[[Op], tuple[int, ...]]:
    def read(op: Op) -> tuple[int, ...]:
        pads = op.ints("pads")
        return pads[len(pads) // 2 :] if half else pads[: len(pads) // 2]

    return read


def _auto_pad(op: Op) -> str:
    mode: str = op.node.attrs.get("auto_pad") or "NOTSET"
    return "explicit" if mode == "NOTSET" else mode.lower()


WINDOW: dict[str, Source] = {
    "pads_begin": _window_pads(0),
    "pads_end": _window_pads(1),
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
        amounts = pads[len(pads) // 2 :] if half else pads[: len(pads) // 2]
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
