"""What the rows share: reading an op's arguments, and torch's rules for element types."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from explorer.dialects.pytorch.records import UPDATED, Port, ports_in
from explorer.ir.dtypes import BOOL, FLOAT32, INT64, DType, is_float
from explorer.ir.facts import Fact
from explorer.ops.meaning import Meaning
from explorer.ops.op import Each, Op, Output, Undecided, normal_axis

FLOAT64, COMPLEX64 = np.dtype(np.float64), np.dtype(np.complex64)
_BOOLEAN, _WHOLE, _REAL, _COMPLEX = range(4)
_PYTHON_TYPES = {bool: BOOL, int: INT64, float: FLOAT64, complex: COMPLEX64}
_DEFAULT_TYPES = BOOL, INT64, FLOAT32, COMPLEX64
_OPERANDS = ("self", "other", "exponent", "min", "max")  # Those that may be Python's numbers.

Typing = Callable[[Op], DType | None]


def argument(op: Op, name: str, default: Any = None) -> Any:
    """Where it is computed, dims stand for it."""
    found = op.node.attrs.get(name)
    return default if found is None else _resolved(op, found)


def _resolved(op: Op, found: Any) -> Any:
    if isinstance(found, tuple):
        return tuple([_resolved(op, each) for each in found])
    return op.input(found.index) if isinstance(found, Port) else found


def named(name: str, default: Any = None) -> Callable[[Op], Any]:
    """An argument, as the source of a parameter."""
    return lambda op: argument(op, name, default)


def listed(op: Op, name: str, default: Any = (), length: int = 1) -> tuple[Any, ...]:
    """torch repeats a single number for each of `length` axes."""
    found = argument(op, name, default)
    found = found if isinstance(found, tuple) else (found,)
    return found * length if len(found) == 1 else found


def whole(op: Op, name: str, default: int | None = None) -> int:
    found = argument(op, name, default)
    if found is None:
        raise LookupError(f"it lacks '{name}'")
    if not isinstance(found, int):
        raise Undecided
    return found


def axis_of(op: Op, name: str = "dim", default: int | None = None, extra: int = 0) -> int:
    """A scalar counts as having one axis."""
    return normal_axis(whole(op, name, default), max(len(op.shape()) + extra, 1))


def tensors(op: Op) -> list[int]:
    """The ports that hold tensors, and not Python's numbers."""
    numbers = {port.index for port in ports_in(tuple(op.node.attrs.values())) if port.is_number}
    return [port for port, fact in enumerate(op.inputs) if fact is not None and port not in numbers]


def with_updates(op: Op, results: Sequence[Output]) -> Each:
    """The results, then the new values of the inputs that the op writes to."""
    updated = [op.fact(port).type for port in op.node.attrs.get(UPDATED, ())]
    return Each([*results[: len(op.node.outputs) - len(updated)], *updated])


def strict(base: Meaning) -> Meaning:
    """torch refuses the freak sizes that the rule has to doubt for other runtimes, so its answer is exact."""

    def rule(op: Op) -> Any:
        before = op.exact, op.assumed
        op.exact, op.assumed = False, []
        try:
            return base.infer(op)
        finally:
            op.exact, op.assumed = before

    return base.but(rule=rule)


def typed(base: Meaning, first: Typing, *others: Any) -> Meaning:
    """The meaning, with its first result of the type that the function tells."""
    return base.but(dtypes=("result_type", *others)).reading(result_type=first)


def stated_or(otherwise: Typing) -> Typing:
    return lambda op: otherwise(op) if (dtype := op.node.attrs.get("dtype")) is None else dtype


def known_dtype(op: Op, port: int = 0) -> DType:
    fact = op.inputs[port]
    if fact is None or fact.type.dtype is None:
        raise Undecided
    return fact.type.dtype


def number_type(op: Op, name: str) -> DType:
    """Of an argument that is one of Python's numbers, or a tensor of one element."""
    found = op.node.attrs[name]
    return known_dtype(op, found.index) if isinstance(found, Port) else _PYTHON_TYPES[type(found)]


def default_type(op: Op, *names: str) -> DType:
    """That of a tensor which is made of these numbers."""
    given = [name for name in names if op.node.attrs.get(name) is not None]
    return _DEFAULT_TYPES[max(_category(number_type(op, name)) for name in given)]


def promoted(op: Op, first: int = 0) -> DType:
    """Tensors with axes decide. Scalars, and then Python's numbers, count only by a higher category."""
    groups: tuple[list[DType], list[DType]] = [], []
    facts: list[Fact] = [fact for port in tensors(op)[first:] if (fact := op.inputs[port])]
    is_mixed = len({fact.type.dtype for fact in facts}) > 1
    for fact in facts:
        if fact.type.dtype is None or (is_mixed and fact.type.shape is None):
            raise Undecided
        groups[not fact.type.shape].append(fact.type.dtype)
    found = [reduce(_common, group) for group in groups if group]
    given = {name: op.node.attrs.get(name) for name in _OPERANDS}
    numbers = [name for name, each in given.items() if each is not None and getattr(each, "is_number", True)]
    found += [default_type(op, *numbers)] if numbers else []
    return reduce(_overruled, found)


def floating(dtype: DType) -> DType:
    return dtype if _category(dtype) >= _REAL else FLOAT32


def real(dtype: DType) -> DType:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def complex_of(dtype: DType) -> DType:
    if dtype.itemsize < 4 and is_float(dtype):
        raise Undecided  # numpy has no such type.
    return np.promote_types(floating(dtype), COMPLEX64)


def accumulated(op: Op) -> DType:
    """Sums and products of integers are wide."""
    return dtype if _category(dtype := known_dtype(op)) >= _REAL else INT64


def _category(dtype: DType) -> int:
    return _REAL if is_float(dtype) else {"b": _BOOLEAN, "c": _COMPLEX}.get(dtype.kind, _WHOLE)


def _common(a: DType, b: DType) -> DType:
    low, high = sorted((a, b), key=_category)
    if a == b or (_category(low) < _category(high) and _category(low) != _REAL):
        return high
    if _category(high) == _REAL:
        return FLOAT32 if a.itemsize == b.itemsize else max(a, b, key=lambda dtype: dtype.itemsize)
    return np.promote_types(FLOAT32 if is_float(low) and low.itemsize < 4 else low, high)


def _overruled(strong: DType, weak: DType) -> DType:
    if _category(weak) <= _category(strong):
        return strong
    return complex_of(strong) if _category(strong) == _REAL else weak


def rows(names: str, row: Meaning) -> dict[str, Meaning]:
    return dict.fromkeys(names.split(), row)
