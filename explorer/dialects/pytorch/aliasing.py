"""Following writes in place, so that every value of the graph is written once.

In torch, `x[0] += 1` changes `x` through a view, and no edge says so. Here the op that writes yields the
view's new value, and a `write_back` node yields the new `x`. A view that was taken before the write is taken
again. Such nodes are added only where something reads their result.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from explorer.dialects.pytorch.program import Layout
from explorer.dialects.pytorch.records import (
    UNFOLLOWED_WRITE,
    VIEW,
    VIEW_RESULT,
    WRITE_BACK,
    Notes,
    Port,
    stem,
)
from explorer.ir.records import OpKind, ValueId
from explorer.ir.types import Type

# These return their operand, or all of its memory in the same shape.
_SAME = frozenset(
    {"alias", "detach", "lift_fresh", "positive", "resolve_conj", "resolve_neg", "requires_grad"}
)
_DROPOUTS = frozenset({"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"})
_VIEWS = frozenset({
    "view", "view_as", "_unsafe_view", "_reshape_alias", "unflatten", "squeeze", "unsqueeze", "permute", "t",
    "transpose", "swapaxes", "swapdims", "movedim", "moveaxis", "numpy_T", "matrix_H", "mT", "mH", "adjoint",
    "expand", "expand_as", "broadcast_to", "select", "slice", "narrow", "diagonal", "linalg_diagonal",
    "unfold", "split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes", "chunk", "unsafe_chunk",
    "tensor_split", "hsplit", "vsplit", "dsplit", "unbind", "as_strided", "view_as_real", "view_as_complex",
    "real", "imag", "conj", "_conj", "_neg_view", "atleast_1d", "atleast_2d", "atleast_3d",
})  # fmt: skip
# These copy, unless the operand already is what they would make.
_RESHAPES = frozenset({"reshape", "reshape_as", "flatten", "ravel"})
_CONVERSIONS = frozenset({"to", "type_as", "contiguous"})
VIEWS_OF_EACH = frozenset({"broadcast_tensors", "meshgrid"})
# Their schemas do not say that they update the statistics. By op: the flag that makes them.
_STATISTICS = {
    "batch_norm": "training", "native_batch_norm": "training", "_native_batch_norm_legit": "training",
    "cudnn_batch_norm": "training", "_batch_norm_impl_index": "training", "instance_norm": "use_input_stats",
    "_batch_norm_with_update": "",
}  # fmt: skip
_OBSERVERS = frozenset({"fused_moving_avg_obs_fake_quant", "_fused_moving_avg_obs_fq_helper"})


def out_of_place(name: str) -> str:
    """`add` for `add_`, and `__and__` for `__iand__`."""
    if name.startswith("__i") and name != "__invert__":
        return f"__{name[3:]}"
    return name if name.endswith("__") else name.removesuffix("_")


def writes_operand(kind: OpKind) -> bool:
    """Whether it changes the elements of its first input. `unsqueeze_` changes only how they are seen."""
    plain = out_of_place(stem(kind))
    return plain != stem(kind) and plain not in _VIEWS and plain not in _SAME


def written_arguments(kind: OpKind, arguments: Mapping[str, Any]) -> Sequence[str]:
    """The names of those that an ATen op writes to."""
    name = stem(kind)
    if writes_operand(kind):
        return list(arguments)[:1]
    if name in _STATISTICS and arguments.get(_STATISTICS[name], True):
        return "running_mean", "running_var"
    if name in _OBSERVERS:
        return "running_min", "running_max", "scale", "zero_point"
    return ("out",) if name else ()


def may_share(kind: OpKind) -> bool:
    """Whether a result of the op may lie in the memory of an input."""
    groups = _SAME, _DROPOUTS, _VIEWS, _RESHAPES, _CONVERSIONS, VIEWS_OF_EACH
    return (
        writes_operand(kind) or kind == WRITE_BACK or any(out_of_place(stem(kind)) in each for each in groups)
    )


def sharing(
    kind: OpKind, attrs: Mapping[str, Any], layouts: Callable[[], tuple[Layout, Layout] | None]
) -> Literal["same", "view"] | None:
    """How an op's results share the memory of its first input. `layouts` are None if their types differ."""
    name = out_of_place(stem(kind))
    if name in _SAME or (name in _DROPOUTS and not (attrs.get("train") and attrs.get("p"))):
        return "same"
    if name in _VIEWS:
        return "view"
    if (name in _RESHAPES or name in _CONVERSIONS) and not attrs.get("copy"):
        both = layouts()
        if both is not None and _runs(both[0]) == _runs(both[1]):
            return "view" if name in _RESHAPES else "same"
    return None


def _runs(layout: Layout) -> list[tuple[int, int]]:
    """Lengths and strides, merged as far as they can be. Equal for tensors that visit the same addresses."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(layout.sizes, layout.strides, strict=True):
        if runs and size != 1 and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size != 1:
            runs.append((size, stride))
    return runs


def memory_order(layout: Layout | None) -> tuple[int, ...] | None:
    """The axes of a tensor that fills its memory from the start, outermost first. None for any other."""
    if layout is None or layout.offset:
        return None
    order = sorted(range(len(layout.sizes)), key=lambda axis: -layout.strides[axis])
    runs = _runs(Layout([layout.sizes[at] for at in order], [layout.strides[at] for at in order], 0))
    return tuple(order) if runs in ([], [(math.prod(layout.sizes), 1)]) else None


class Step(NamedTuple):
    """The call that made a view."""

    kind: OpKind
    attrs: Mapping[str, Any]
    others: Sequence[ValueId | None]  # Its inputs after the first.
    result: int
    results: int
    notes: Notes


@dataclass(eq=False, slots=True)
class Pending:
    """A node that is added if its result is ever read."""

    name: str
    kind: OpKind
    inputs: Sequence["ValueId | Pending | None"]
    attrs: Mapping[str, Any]
    type: Type
    notes: Notes
    result: int = 0
    results: int = 1
    value: ValueId | None = None


class Cell:
    """A tensor of torch's, which holds one value of the graph after another."""

    __slots__ = ("name", "parent", "root", "seen", "step", "type", "value", "version")

    def __init__(
        self,
        name: str,
        type_: Type,
        value: ValueId | None,
        parent: "Cell | None" = None,
        step: Step | Literal["same", "unknown"] = "same",
    ) -> None:
        """A view that has no value yet is taken when it is read."""
        self.name, self.type, self.parent, self.step = name, type_, parent, step
        self.value: ValueId | Pending | None = value
        self.root: Cell = self if parent is None else parent.root
        self.version = 0  # Of a root: how often its memory has been written to.
        self.seen: int = -1 if value is None else self.root.version

    def chain(self) -> Iterator["Cell"]:
        """Itself, then each that it is a view of."""
        cell: Cell | None = self
        while cell is not None:
            yield cell
            cell = cell.parent

    def current(self) -> "ValueId | Pending":
        if self.seen != self.root.version:
            stale = []
            for cell in self.chain():
                if cell.seen == self.root.version:
                    break
                stale.append(cell)
            for cell in reversed(stale):
                cell.value, cell.seen = cell._taken_again(), self.root.version
        assert self.value is not None
        return self.value

    def write(self, value: ValueId, notes: Notes) -> None:
        cells = list(self.chain())
        before = [cell.current() for cell in cells[1:]]
        self.root.version += 1
        new: ValueId | Pending = value
        for cell, old in zip(cells, before, strict=False):
            cell.value, cell.seen = new, self.root.version
            new = cell._written_back(old, new, notes)
        self.root.value, self.root.seen = new, self.root.version

    def _taken_again(self) -> "ValueId | Pending":
        assert self.parent is not None and self.parent.value is not None
        base, step = self.parent.value, self.step
        if step == "same":
            return base
        if not isinstance(step, Step):
            return Pending(self.name, UNFOLLOWED_WRITE, [base], {}, self.type, Notes({}))
        inputs = [base, *step.others]
        return Pending(
            self.name, step.kind, inputs, step.attrs, self.type, step.notes, step.result, step.results
        )

    def _written_back(
        self, base: "ValueId | Pending", part: "ValueId | Pending", notes: Notes
    ) -> "ValueId | Pending":
        assert self.parent is not None
        name, type_, step = self.parent.name, self.parent.type, self.step
        if step == "same":
            return part
        if not isinstance(step, Step):
            return Pending(name, UNFOLLOWED_WRITE, [base, part], {}, type_, notes)
        # The view's own inputs keep their places, to which its attributes refer.
        attrs = {VIEW: step.kind.name, **step.attrs, "src": Port(len(step.others) + 1)}
        attrs |= {VIEW_RESULT: step.result} if step.results > 1 else {}
        return Pending(name, WRITE_BACK, [base, *step.others, part], attrs, type_, notes)
