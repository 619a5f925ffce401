"""Sequences of tensors, and optional values."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import BOOL, INT64, DType
from explorer.ir.facts import Fact
from explorer.ir.types import Shape, Type
from explorer.ops import costs
from explorer.ops.control import stacked
from explorer.ops.meaning import UNTOLD, Meaning
from explorer.ops.op import Each, Op, Undecided, normal_axis, replaced

_MAX_ITEMS = 256


def _sequence(items: Sequence[Type], dtype: DType | None = None) -> Fact:
    common = reduce(Type.join, items) if items else Type(dtype)
    return Fact(_many(common), items=tuple(items) if len(items) <= _MAX_ITEMS else None)


def _many(item: Type) -> Type:
    return Type(item.dtype, item.shape, ("sequence", *item.containers))


def _position(op: Op, default: int) -> int | None:
    position = op.dim("position") if op.param("position") is not None else default
    return position if isinstance(position, int) else None


def _at(op: Op) -> Type:
    items, position = op.fact().items, _position(op, 0)
    return op.fact().type.inner if items is None or position is None else items[position]


def _insert(op: Op) -> Fact:
    items, added = op.fact().items, op.fact(1).type
    position = None if items is None else _position(op, len(items))
    if items is None or position is None:
        return Fact(_many(added if items == () else added.join(op.fact().type.inner)))
    return _sequence([*items[:position], added, *items[position:]])


def _erase(op: Op) -> Fact:
    items, position = op.fact().items, _position(op, -1)
    if items is None or position is None:
        return Fact(op.fact().type)
    position = normal_axis(position, len(items))
    return _sequence([*items[:position], *items[position + 1 :]], op.dtype())


def _length(op: Op) -> int:
    items = op.fact().items
    if items is None:
        raise Undecided
    return len(items)


def _split(op: Op) -> Fact:
    shape, dtype = op.fact().type.shape, op.dtype()
    if shape is None:
        return Fact(_many(Type(dtype)))
    axis = op.axis(len(shape))
    total = shape[axis]

    def part(*size: Dim) -> Type:
        return Type(dtype, Shape(replaced(shape, axis, *size)))

    try:
        split: Any = op.param("sizes")
    except Undecided:
        split = dims.UNKNOWN_DIM
    if split is None:
        item = part(1) if op.param("keepdims") else part()
        if isinstance(total, int) and total <= _MAX_ITEMS:
            return _sequence([item] * total, dtype)
        return Fact(_many(item))
    if isinstance(split, int) and isinstance(total, int) and 0 < total <= split * _MAX_ITEMS:
        split = tuple(min(split, total - at) for at in range(0, total, split))
    if isinstance(split, tuple):
        parts = [part(dims.UNKNOWN_DIM if dims.is_anonymous(size) else size) for size in split]
        return _sequence(parts, dtype)
    return Fact(_many(part(dims.UNKNOWN_DIM)))


def _concat(op: Op) -> Type | list[Dim]:
    items, common = op.fact().items, op.fact().type.inner
    if op.param("new_axis"):
        return stacked(Fact(common), len(items) if items else dims.UNKNOWN_DIM, op.integer("axis"))
    shape = op.shape()
    axis = op.axis(len(shape))
    total = sum(item.shape[axis] for item in items if item.shape) if items else dims.UNKNOWN_DIM
    return replaced(shape, axis, total)


def _map(op: Op) -> Each:
    types = [op.fact(index).type for index in range(len(op.operands))]
    inputs = [Fact(type_.inner if type_.containers[:1] == ("sequence",) else type_) for type_ in types]
    return Each([_many(fact.type) for fact in op.run_body("body", inputs)])


def _optional(op: Op) -> Type:
    inner: Type = op.fact().type if op.has(0) else op.param("type")
    return Type(inner.dtype, inner.shape, ("optional", *inner.containers))


def _unwrap(op: Op) -> Type:
    type_ = op.fact().type
    return type_.inner if type_.containers[:1] == ("optional",) else type_


def _container(rule: Any, **defaults: Any) -> Meaning:
    return Meaning("", "data", rule=rule, defaults=defaults)


# Parameter: dtype.
EMPTY = _container(lambda op: _sequence((), op.param("dtype")))
CONSTRUCT = _container(lambda op: _sequence([op.fact(index).type for index in range(len(op.operands))]))
# Parameter of these three: position.
AT = _container(_at)
INSERT = _container(_insert)
ERASE = _container(_erase)
LENGTH = _container(lambda op: ()).but(kernel=_length, dtypes=(INT64,))
# Parameters: sizes, axis, keepdims.
SPLIT = _container(_split, axis=0, keepdims=1)
# Parameters: axis, new_axis.
CONCAT = _container(_concat)
MAP = _container(_map).but(category="control", dtypes=(UNTOLD,), iterations=costs.unknown)
# Parameter: type, for an empty one.
OPTIONAL = _container(_optional)
UNWRAP = _container(_unwrap)
HAS_ELEMENT = _container(lambda op: ()).but(dtypes=(BOOL,))
