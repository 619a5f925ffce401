"""Attributes between their messages and Python's values."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from explorer.dialects.paddle.ops.arguments import REFERENCE
from explorer.dialects.paddle.records import Attributes
from explorer.dialects.paddle.schema import messages

_TYPES = messages.OpDesc.DESCRIPTOR.file.enum_types_by_name["AttrType"].values
AttrType = SimpleNamespace(**{each.name: each.number for each in _TYPES})

# By an attribute's type: the field that holds it, and the Python type of its elements.
_FIELDS: dict[int, tuple[str, type]] = {
    AttrType.INT: ("i", int),
    AttrType.FLOAT: ("f", float),
    AttrType.STRING: ("s", str),
    AttrType.INTS: ("ints", int),
    AttrType.FLOATS: ("floats", float),
    AttrType.STRINGS: ("strings", str),
    AttrType.BOOLEAN: ("b", bool),
    AttrType.BOOLEANS: ("bools", bool),
    AttrType.LONG: ("l", int),
    AttrType.LONGS: ("longs", int),
    AttrType.FLOAT64S: ("float64s", float),
    AttrType.FLOAT64: ("float64", float),
}
_LISTS = frozenset(each.number for each in _TYPES if each.name.endswith("S"))
_SCALAR_FIELDS = {messages.Scalar.BOOLEAN: "b", messages.Scalar.LONG: "i", messages.Scalar.FLOAT64: "r"}

# Paddle's own bookkeeping. It is saved again, but means nothing to the graph.
HIDDEN = frozenset(
    {"op_callstack", "op_device", "op_namescope", "op_role", "op_role_var", "with_quant_attr", "struct_name"}
)


class OpAttributes(NamedTuple):
    values: Attributes
    bodies: dict[str, int]  # The index of each block, by the name of the body that it becomes.
    references: list[tuple[str, str]]  # The slot and name of each variable that stands in for a value.


def read_all(listed: Iterable[Any]) -> OpAttributes:
    """Raises ValueError."""
    spellings: dict[str, Any] = {}
    found = OpAttributes(Attributes({}, spellings), {}, [])
    for each in listed:
        name = text(each.name)
        if each.type == AttrType.BLOCK:
            found.bodies[name] = each.block_idx
        elif each.type == AttrType.BLOCKS:
            found.bodies.update((f"{name}[{at}]", index) for at, index in enumerate(each.blocks_idx))
        elif each.type == AttrType.VAR:
            found.references.append((REFERENCE + name, each.var_name))
        elif each.type == AttrType.VARS:
            found.references.extend((f"{REFERENCE}{name}[]", variable) for variable in each.vars_name)
        else:
            found.values[name], spellings[name] = decode(each), each
    return found


def text(field: str | bytes) -> str:
    """protobuf hands out bytes where a string is not UTF-8."""
    if isinstance(field, bytes):
        raise DecodeError
    return field


def decode(attribute: Any) -> Any:
    if attribute.type == AttrType.SCALAR:
        return _scalar(attribute.scalar)
    if attribute.type == AttrType.SCALARS:
        return tuple(map(_scalar, attribute.scalars))
    if attribute.type not in _FIELDS:
        raise ValueError(f"its attribute '{attribute.name}' has the unknown type {attribute.type}")
    found = getattr(attribute, _FIELDS[attribute.type][0])
    return tuple(found) if attribute.type in _LISTS else found


def encode(name: str, value: Any, like: Any = None) -> Any:
    """The type of the attribute that it replaces is kept if the value fits. Raises ValueError."""
    is_list = isinstance(value, tuple)
    elements = value if is_list else (value,)
    kinds = set(map(type, elements))
    for code in (*([like.type] if like is not None and like.type in _FIELDS else []), *_FIELDS):
        field, kind = _FIELDS[code]
        widens = kind is float and (float in kinds or (like is not None and like.type == code))
        fits = kinds <= ({int, float} if widens else {kind})
        is_int32 = code in (AttrType.INT, AttrType.INTS)
        too_wide = fits and is_int32 and not all(-(1 << 31) <= each < 1 << 31 for each in elements)
        if fits and not too_wide and is_list == (code in _LISTS):
            return messages.OpDesc.Attr(name=name, type=code, **{field: value})
    raise ValueError(f"its attribute '{name}' holds {value!r}, which Paddle cannot store")


def _scalar(scalar: Any) -> Any:
    field = _SCALAR_FIELDS.get(scalar.type)
    return scalar.SerializeToString() if field is None else getattr(scalar, field)
