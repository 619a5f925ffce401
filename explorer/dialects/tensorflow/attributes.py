"""Attributes, to and from their messages.

In the graph they are numbers, text, numpy dtypes, Shapes (None for an unknown rank), Tensors, FunctionNames
and tuples of those.
"""

import json
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from explorer.dialects.raw import text_or_bytes
from explorer.dialects.tensorflow import tensors
from explorer.dialects.tensorflow.messages import Message
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape


class FunctionName(str):
    __slots__ = ()


_READERS: dict[str, Callable[[Any], Any]] = {
    "i": int,
    "f": float,
    "b": bool,
    "s": text_or_bytes,
    "type": tensors.dtype_of,
    "shape": tensors.read_shape,
    "tensor": tensors.read_tensor,
    "func": lambda call: FunctionName(call.name),
}


def read_attribute(proto: Message) -> Any:
    field = proto.WhichOneof("value")
    if field == "list":
        listed = proto.list.ListFields()
        return tuple(_READERS[described.name](each) for described, values in listed for each in values)
    if field == "placeholder":
        return f"${proto.placeholder}"
    return None if field is None else _READERS[field](getattr(proto, field))


def write_attribute(proto: Message, value: Any) -> None:
    """What TensorFlow has no form for, such as the nested objects of a config, is written as JSON."""
    proto.Clear()
    if isinstance(value, list | tuple) and not isinstance(value, Shape):
        fields = set(map(_field, value))
        fields = {"f"} if fields == {"i", "f"} else fields
        if len(fields) <= 1 and None not in fields:
            proto.list.SetInParent()
            for field in filter(None, fields):
                _write_list(getattr(proto.list, field), field, value)
            return
    kind = _field(value)
    if kind is None:
        proto.s = json.dumps(value, default=_for_json).encode()
    elif kind in _FILLERS:
        _FILLERS[kind](getattr(proto, kind), value)
    else:
        setattr(proto, kind, _PLAIN[kind](value))


def _write_list(listed: Any, field: str, values: Iterable[Any]) -> None:
    for each in values:
        if field in _FILLERS:
            _FILLERS[field](listed.add(), each)
        else:
            listed.append(_PLAIN[field](each))


def _for_json(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


# How each field is written: those that hold a plain value, and those that hold a message.
_PLAIN: dict[str, Callable[[Any], Any]] = {
    "b": bool, "i": int, "f": float, "s": tensors.bytes_of, "type": tensors.code_of,
}  # fmt: skip
_FILLERS: dict[str, Callable[[Message, Any], None]] = {
    "shape": tensors.write_shape,
    "tensor": tensors.write_tensor,
    "func": lambda call, name: setattr(call, "name", str(name)),
}
_FIELDS: tuple[tuple[Any, str], ...] = (
    (bool | np.bool_, "b"), (Integral, "i"), (Real, "f"), (FunctionName, "func"), (str | bytes, "s"),
    (np.dtype, "type"), (Shape | None, "shape"), (Tensor, "tensor"),
)  # fmt: skip


def _field(value: Any) -> str | None:
    return next((field for kinds, field in _FIELDS if isinstance(value, kinds)), None)
