"""Attributes between their messages and Python's values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from explorer.dialects.paddle.ops.ports import REFERENCE
from explorer.dialects.paddle.records import Attributes
from explorer.dialects.paddle.schema import messages

# By an attribute's type: the field that holds it, and the Python type of its elements.
_FIELDS: dict[int, tuple[str, type]] = {
    0: ("i", int),
    1: ("f", float),
    2: ("s", str),
    3: ("ints", int),
    4: ("floats", float),
    5: ("strings", str),
    6: ("b", bool),
    7: ("bools", bool),
    9: ("l", int),
    11: ("longs", int),
    12: ("float64s", float),
    15: ("float64", float),
}
_LISTS = frozenset({3, 4, 5, 7, 11, 12})
_SCALAR, _SCALARS = 16, 17
_SCALAR_FIELDS = {1: "b", 2: "i", 3: "r"}
BLOCK, BLOCKS, VARIABLE, VARIABLES = 8, 10, 13, 14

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
        if each.type == BLOCK:
            found.bodies[name] = each.block_idx
        elif each.type == BLOCKS:
            found.bodies.update((f"{name}[{at}]", index) for at, index in enumerate(each.blocks_idx))
        elif each.type == VARIABLE:
            found.references.append((REFERENCE + name, each.var_name))
        elif each.type == VARIABLES:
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
    if attribute.type == _SCALAR:
        return _scalar(attribute.scalar)
    if attribute.type == _SCALARS:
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
        too_wide = fits and code in (0, 3) and not all(-(1 << 31) <= each < 1 << 31 for each in elements)
        if fits and not too_wide and is_list == (code in _LISTS):
            return messages.OpDesc.Attr(name=name, type=code, **{field: value})
    raise ValueError(f"its attribute '{name}' holds {value!r}, which Paddle cannot store")


def _scalar(scalar: Any) -> Any:
    field = _SCALAR_FIELDS.get(scalar.type)
    return scalar.SerializeToString() if field is None else getattr(scalar, field)
