"""Lists too long to send whole. `listing.ts` mirrors them."""

from collections.abc import Callable, Sequence
from typing import Literal, NotRequired, TypedDict, TypeVar

from explorer.ir.records import NodeId, ValueId

T = TypeVar("T")

RECORDED_ROWS = 5000  # Of each list, in an exported page.


class Row(TypedDict):
    title: str
    mark: NotRequired[Literal["added", "removed", "changed", "refined", "conflict"]]
    tag: NotRequired[str]  # A word or number at the right.
    name: NotRequired[str]  # Of a node or value.
    detail: NotRequired[str]
    old: NotRequired[str]
    new: NotRequired[str]
    source: NotRequired[str]  # Where a rule is written, and that line.
    code: NotRequired[str]
    nodes: NotRequired[Sequence[NodeId]]  # What choosing the row lights and shows.
    values: NotRequired[Sequence[ValueId]]


class Listing(TypedDict):
    rows: list[Row]
    total: int


def listing(items: Sequence[T], describe: Callable[[T], Row], text: str, most: int) -> Listing:
    """The first rows that hold `text` in any case. Without one, the rest cost nothing."""
    if not (wanted := text.strip().lower()):
        return {"rows": list(map(describe, items[:most])), "total": len(items)}
    rows = [
        row
        for row in map(describe, items)
        if any(isinstance(field, str) and wanted in field.lower() for field in row.values())
    ]
    return {"rows": rows[:most], "total": len(rows)}
