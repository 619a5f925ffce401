"""Passes work for one signature, and remove what only the others need. Saving brings that back."""

from explorer.dialects.tensorflow.messages import Message
from explorer.dialects.tensorflow.records import PLACEHOLDERS
from explorer.dialects.tensorflow.variables import HOLDERS
from explorer.support.walking import reachable

_SHARED = HOLDERS | PLACEHOLDERS


def restore_signatures(meta_graph: Message, original: Message, shown: str) -> None:
    """Add what a signature other than `shown` lacks of the `original` graph, unless variables were frozen."""
    old = {node.name: node for node in original.node}
    present = {node.name: node for node in meta_graph.graph_def.node}
    copies: dict[str, str] = {}

    def is_at_hand(name: str) -> bool:
        """A pass may have changed what any other node of that name computes."""
        return name not in old or (name in present and old[name].op in _SHARED)

    for entry in (each for each in meta_graph.signature_def if each.key != shown):
        ports = [_node(port.value.name) for port in (*entry.value.outputs, *entry.value.inputs)]
        lost = [name for name in ports if name in old and name not in present]
        needed = reachable(lost, lambda name: () if is_at_hand(name) else map(_node, old[name].input))
        if any(
            old[name].op in HOLDERS and _op(present, name) not in HOLDERS for name in needed if name in old
        ):
            continue
        for name in needed:
            if not is_at_hand(name) and name not in copies:
                copies[name] = name
                while copies[name] in present or (copies[name] != name and copies[name] in old):
                    copies[name] += "_original"
    for name, renamed in copies.items():
        node = meta_graph.graph_def.node.add()
        node.CopyFrom(old[name])
        node.name = renamed
        node.input[:] = [
            each.replace(_node(each), copies.get(_node(each), _node(each)), 1) for each in node.input
        ]


def _op(nodes: dict[str, Message], name: str) -> str:
    return str(nodes[name].op) if name in nodes else ""


def _node(reference: str) -> str:
    return reference.removeprefix("^").partition(":")[0]
