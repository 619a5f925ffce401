"""One place where a graph changed."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.meaning import meaning
from explorer.support.walking import postorder

CONSTANT, NOTHING = "constant", "nothing"
RETYPED = "retyped"


class Instance(NamedTuple):
    """The ops that stood there and those that stand there now. Constants and mere readers are left out."""

    before: Sequence[Node]
    after: Sequence[Node]
    reason: str = ""
    words: tuple[str, str] = (NOTHING, NOTHING)  # What to call a side that has no ops.
    values: Sequence[ValueId] = ()  # What it is about, where no op changed.
    rewrite: int | None = None  # Its place in the step's journal.

    @property
    def nodes(self) -> list[NodeId]:
        return list(dict.fromkeys(node.id for node in (*self.after, *self.before)))


def is_constant(node: Node) -> bool:
    return not node.inputs and meaning(node.kind).category == CONSTANT


def in_order(nodes: Iterable[Node]) -> list[Node]:
    """Each after those that it reads."""
    by_id = {node.id: node for node in sorted(nodes, key=lambda node: node.position)}
    makers = {value: node.id for node in by_id.values() for value in node.results}
    order = postorder(by_id, lambda key: [makers[value] for value in by_id[key].inputs if value in makers])
    return [by_id[key] for key in order]
