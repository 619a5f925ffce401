"""An op's named slots, laid out as a node's ports, and where it keeps its parameters.

A signature such as `X Shape ShapeTensor*` gives each slot one port in turn, and the first that holds a
list all the rest. A node that does not fit names the slot of each port in an attribute. A parameter is in a
tensor, a list of tensors or an attribute, by form and version.
"""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.dialects.paddle.records import PIR, SEQUENCE, dtype_of
from explorer.ir import dims
from explorer.ir.facts import Fact
from explorer.ir.records import OpKind
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import Meaning
from explorer.ops.op import MAX_CONTENT, Each, Op, Undecided, is_small
from explorer.support.grouping import grouped

INPUT_SLOTS, OUTPUT_SLOTS = "input_slots", "output_slots"  # The attributes that do so.
CARRIED = "carried"  # The slot of variables that an op may leave as they were.
REFERENCE = "@"  # Before the name of an attribute that a variable supplies.
WRITTEN = "written_in_place"  # In PIR: how many of the last ports are outer tensors that a body changes.
Getter = Callable[[Op], Any]

_MAX_PARTS = 1 << 16  # Of a list whose parts are inferred.


class Signature(NamedTuple):
    """A slot that holds a list ends in `*`, and an output that may be left out in `?`."""

    inputs: tuple[str, ...] = ("X*",)
    outputs: tuple[str, ...] = ("Out*",)

    @property
    def required_outputs(self) -> list[str]:
        return [slot for slot in self.outputs if slot[-1] not in "*?"]


def usual_slots(listed: Sequence[str], count: int) -> tuple[str, ...]:
    slots: list[str] = []
    for slot in listed:
        slots += [slot.rstrip("*?")] * (max(count - len(slots), 0) if slot.endswith("*") else 1)
    return (*slots, *[""] * (count - len(slots)))[:count]


def arrange(listed: Sequence[str], filled: Sequence[str]) -> tuple[list[int | None], tuple[str, ...] | None]:
    """For each port, its place in `filled`; and the ports' slots, if those are not the usual ones."""
    slots = grouped((slot, place) for place, slot in enumerate(filled))
    ports: list[tuple[str, int | None]] = []
    used = 0
    for spelling in listed:
        slot = spelling.rstrip("*?")
        if slot in slots:
            ports += [(slot, place) for place in slots.pop(slot)]
            used = len(ports)
        elif not spelling.endswith("*"):
            ports.append((slot, None))
    ports = ports[:used] + [(slot, place) for slot in slots for place in slots[slot]]
    names = tuple(slot for slot, _ in ports)
    return [place for _, place in ports], None if names == usual_slots(listed, len(names)) else names


def changed_operand(kind: OpKind) -> int | None:
    """The operand that a PIR op writes its first result into."""
    if not kind.name.endswith("_") or kind.name in ("batch_norm_", "sync_batch_norm_"):
        return None
    return 1 if kind.name == "assign_out_" else 0


def slots_of(op: Op) -> Sequence[str]:
    """The slot of each input."""
    return op.node.attrs.get(INPUT_SLOTS) or usual_slots(op.meaning.defaults["slots"], len(op.inputs))


def ports(op: Op, slot: str) -> list[int]:
    """The ports that a slot fills, but for omitted ones."""
    return [port for port, name in enumerate(slots_of(op)) if name == slot and op.inputs[port] is not None]


def given(*names: str, default: Any = None) -> Getter:
    """The first of these slots and attributes that the node has. An empty list counts as absent."""

    def get(op: Op) -> Any:
        for name in names:
            found = ports(op, name) or ports(op, REFERENCE + name) or ports(op, f"{REFERENCE}{name}[]")
            if found:
                parts = [op.input(port) for port in found]
                if len(parts) == 1:
                    return parts[0]
                return tuple(
                    each for part in parts for each in (part if isinstance(part, tuple) else (part,))
                )
            if op.node.attrs.get(name) not in (None, (), ""):
                return op.node.attrs[name]
        return default

    return get


def listed(op: Op, *names: str) -> tuple[Any, ...]:
    found = given(*names, default=())(op)
    return found if isinstance(found, tuple) else (found,)


def element(*names: str, default: Any = None, like: int | None = None) -> Getter:
    """An element type. Where none is named, that of the input `like`."""

    def get(op: Op) -> Any:
        dtype = dtype_of(given(*names, default=default)(op))
        return op.dtype(like) if dtype is None and like is not None else dtype

    return get


def is_channels_last(op: Op) -> bool:
    return given("data_format", "data_layout")(op) in ("NLC", "NHWC", "NDHWC")


def vector(parts: Sequence[Fact]) -> Fact:
    """A PIR list. Its content is that of all its parts in a row, which is how shapes are put together."""
    dtypes = {part.type.dtype for part in parts}
    dtype, content = dtypes.pop() if len(dtypes) == 1 else None, None
    whole = all(part.type.dtype is not None and part.type.dtype.kind in "iu" for part in parts)
    if whole and all(is_small(part.type, MAX_CONTENT) for part in parts):
        rows = [
            [dims.ANY_INTEGER] * _size(part.type) if part.content is None else part.content.ravel().tolist()
            for part in parts
        ]
        content = np.array([each for row in rows for each in row], object)
    return Fact(Type(dtype, None, SEQUENCE), content, tuple(part.type for part in parts))


def parts_of(fact: Fact) -> list[Fact]:
    if fact.items is None:
        raise Undecided
    parts, start = [], 0
    for item in fact.items:
        content = None
        if fact.content is not None:
            size, shape = _size(item), tuple[Any, ...](item.shape or ())
            content, start = fact.content[start : start + size].reshape(shape), start + size
            content = (
                content.astype(item.dtype) if all(type(each) is int for each in content.flat) else content
            )
        parts.append(Fact(item, content))
    return parts


def _size(type_: Type) -> int:
    return math.prod(dim for dim in type_.shape or () if isinstance(dim, int))


def with_operands(about: Meaning, operands: Callable[[Op], Sequence[Fact | None]]) -> Meaning:
    """A shared meaning, for an op whose operands must first be put in the shape that it expects."""

    def adapted(function: Any) -> Any:
        def run(op: Op) -> Any:
            inner = copy.copy(op)
            inner.operands = operands(op)
            return function(inner)

        return function and run

    return about.but(rule=adapted(about.rule), kernel=adapted(about.kernel))


def over_list(about: Meaning) -> Meaning:
    """For an op on a list of tensors. It has no family: shared passes would take a list for a tensor."""

    def operands(op: Op) -> Sequence[Fact | None]:
        if op.node.kind.version == PIR:
            return parts_of(op.fact())
        return [op.inputs[port] for port in ports(op, "X")]

    return with_operands(about, operands).but(family="")


def into_list(about: Meaning, count: Callable[[Op], int]) -> Meaning:
    """For an op with several results, which PIR returns as one list."""

    def rule(op: Op) -> Any:
        if op.node.kind.version != PIR:
            return about.infer(op)
        inner = copy.copy(op)
        if not 0 < (size := count(op)) <= _MAX_PARTS:
            raise Undecided
        inner.node = op.node._replace(outputs=(None,) * size)
        answer = about.infer(inner)
        shapes: Any = answer.outputs if isinstance(answer, Each) else [answer] * size
        return vector([Fact(Type(op.dtype(), Shape(shape))) for shape in shapes])

    return about.but(family="", rule=rule, kernel=None)
