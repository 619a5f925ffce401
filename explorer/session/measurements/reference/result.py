"""Errors against a reference from outside the session, told by module where there are modules."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

from explorer.ir.text import counted
from explorer.runtime.distance import ROUNDING
from explorer.runtime.inputs import listing
from explorer.session.measurements import Overlay, TableRow
from explorer.session.measurements.errors import Errors, LayerError

_LISTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class ReferenceErrors(Errors):
    unmatched: Sequence[str] = ()  # The model's outputs, or the reference's arrays, that have no match.

    @property
    def is_healthy(self) -> bool:
        """Whether everything was matched, and nothing differs by more than rounding."""
        return not (self._differing or self.unmatched or self.incomparable)

    def overlay(self) -> Overlay:
        amounts: dict[int, float] = {}
        ceiling = max([1.0, *(each.local for each in self.layers if each.local < math.inf)])
        for layer in reversed(self.ranked):
            amounts[layer.node.id] = min(layer.local, ceiling) if layer.local > ROUNDING else 0.0
        return Overlay("Own error against the reference", amounts, combine="max")

    def table(self) -> tuple[str, list[TableRow]]:
        return self._verdict(), [
            TableRow(
                _title(each),
                ", ".join(filter(None, (_line(each), each.note))),
                f"{each.local:.2g}",
                [each.node],
            )
            for each in self._differing[:_LISTED]
        ]

    def __repr__(self) -> str:
        lines = [self._verdict()]
        for layer in self._differing[:_LISTED]:
            lines.append(f"{_title(layer)}: own error {layer.local:.2g}, at {layer.node.label}")
            code = f"{_line(layer)}: {layer.source.code}".removesuffix(": ") if layer.source else ""
            lines += [f"    {each}" for each in (code, layer.note) if each]
        if (more := len(self._differing) - _LISTED) > 0:
            lines.append(f"and {more:,} more, in .ranked")
        outputs = [key for key in self.graph.main.outputs if key in self.values]
        worst = sorted(outputs, key=self.values.__getitem__, reverse=True)[:3]
        return "\n".join(
            [*lines, *(f"output '{self.graph.values[key].name}': {self.values[key]:.2g}" for key in worst)]
        )

    @property
    def _differing(self) -> list[LayerError]:
        return [layer for layer in self.ranked if layer.local > ROUNDING]

    def _verdict(self) -> str:
        compared = counted(len(self.layers), "tensor")
        lacking = f" Nothing matches {listing([repr(name) for name in self.unmatched], most=3)}." * bool(
            self.unmatched
        )
        if self._differing:
            return f"It differs from the reference at {len(self._differing):,} of {compared}.{lacking}"
        if lacking:
            return f"It agrees with the reference on {compared}.{lacking}"
        return f"It is healthy: it agrees with the reference on {compared}, to rounding."


def _title(layer: LayerError) -> str:
    if layer.module is None:
        return layer.tensor
    return f"{layer.module} ({layer.module_class})" if layer.module else f"{layer.module_class} itself"


def _line(layer: LayerError) -> str:
    """Windows' paths take either slash."""
    return f"{PureWindowsPath(layer.source.file).name}:{layer.source.line}" if layer.source else ""
