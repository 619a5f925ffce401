"""Attributes between their messages and Python's values."""

from typing import Any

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


def decode(attribute: Any) -> Any:
    """Raises ValueError."""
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
            return messages.Attribute(name=name, type=code, **{field: value})
    raise ValueError(f"its attribute '{name}' holds {value!r}, which Paddle cannot store")


def _scalar(scalar: Any) -> Any:
    field = _SCALAR_FIELDS.get(scalar.type)
    return scalar.SerializeToString() if field is None else getattr(scalar, field)
