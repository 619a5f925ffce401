"""How the inputs and outputs of two graphs of one lineage differ for a caller, types apart."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeAlias

from explorer.ir.graph import Graph
from explorer.ir.records import Value, ValueId

Side: TypeAlias = Literal["input", "output"]
Verb: TypeAlias = Literal["added", "removed", "renamed", "replaced", "stored", "reordered"]
_Port: TypeAlias = tuple[ValueId, int]  # A value may be returned more than once.


class PortChange(NamedTuple):
    """A port is "replaced" if its name now stands for another tensor, and "stored" if its data differs."""

    side: Side
    verb: Verb
    old: Value | None = None
    new: Value | None = None


def port_changes(before: Graph, after: Graph) -> list[PortChange]:
    old, new = before.main, after.main
    if old is new and before.values is after.values:
        return []
    return [
        *_side_changes("input", _ports(before, old.inputs), _ports(after, new.inputs)),
        *_side_changes("output", _ports(before, old.outputs), _ports(after, new.outputs)),
    ]


def _ports(graph: Graph, keys: tuple[ValueId, ...]) -> dict[_Port, Value]:
    seen, ports = Counter[ValueId](), {}
    for key in keys:
        ports[key, seen[key]] = graph.values[key]
        seen[key] += 1
    return ports


def _side_changes(side: Side, old: dict[_Port, Value], new: dict[_Port, Value]) -> Iterator[PortChange]:
    unpaired = {port: value for port, value in new.items() if port not in old}
    named = {value.name: port for port, value in unpaired.items()}
    partners: dict[_Port, Value] = {}  # In the old order.
    for port, was in old.items():
        partner = port if port in new else named.pop(was.name, None)
        if partner is None:
            yield PortChange(side, "removed", was)
            continue
        now, partners[partner] = new[partner], was
        if partner != port:
            del unpaired[partner]
            yield PortChange(side, "replaced", was, now)
        elif was is not now and not _same_data(side, was, now):
            yield PortChange(side, "stored", was, now)
        if was is not now and {was.name, *was.aliases} != {now.name, *now.aliases}:
            yield PortChange(side, "renamed", was, now)
    yield from (PortChange(side, "added", None, value) for value in unpaired.values())
    kept = [port for port in new if port in partners]
    # Two that swap both names and places keep their order, and are told as renamed.
    if kept != list(partners) and [new[port].name for port in kept] != [v.name for v in partners.values()]:
        yield PortChange(side, "reordered")


def _same_data(side: Side, was: Value, now: Value) -> bool:
    """Of an input's default, or of an output that no node makes."""
    if was.tensor is None or now.tensor is None:
        return side == "output" or was.tensor is now.tensor
    return now.producer is not None or was.tensor.same_content(now.tensor)


def by_name(graph: Graph, keys: Iterable[ValueId]) -> dict[str, ValueId]:
    """The values by name and alias. One's name hides another's alias."""
    values = [graph.values[key] for key in keys]
    aliases = {alias: value.id for value in values for alias in value.aliases}
    return aliases | {value.name: value.id for value in values}
