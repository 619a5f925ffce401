"""Lists too long to send whole."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from explorer.ir.records import NodeId, ValueId

T = TypeVar("T")

RECORDED_ROWS = 5000  # Of each list, in an exported page.


class Row(Struct, omit_defaults=True):
    title: str
    mark: Literal["added", "removed", "changed", "refined", "conflict"] | None = None
    tag: str = ""  # A word or number at the right.
    name: str = ""  # Of a node or value.
    detail: str = ""
    old: str = ""
    new: str = ""
    source: str = ""  # Where a rule is written, and that line.
    code: str = ""
    nodes: Sequence[NodeId] = ()  # What choosing the row lights and shows.
    values: Sequence[ValueId] = ()


class Listing(Struct, omit_defaults=True):
    rows: list[Row]
    total: int
    summary: str = ""
    cut: tuple[int, int] | None = None  # Set by an exported page that has only so many rows, of so many.


def listing(
    items: Sequence[T], describe: Callable[[T], Row], text: str, most: int, summary: str = ""
) -> Listing:
    """The first rows that hold `text` in any case. Without one, the rest cost nothing."""
    if not (wanted := text.strip().lower()):
        return Listing(list(map(describe, items[:most])), len(items), summary)
    rows = [
        row
        for row in map(describe, items)
        if any(isinstance(field, str) and wanted in field.lower() for field in astuple(row))
    ]
    return Listing(rows[:most], len(rows), summary)
