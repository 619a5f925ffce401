"""What is reported of an inferred graph: its types, and where the sizes that are not numbers come from."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterator, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from explorer.ir import dims
from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph
from explorer.ir.polynomial import Atom
from explorer.ir.records import MAIN, NodeId, ValueId
from explorer.ir.text import aligned, counted
from explorer.ir.types import UNKNOWN_TYPE, Shape, Type
from explorer.shapes.reasons import STATE_REASON
from explorer.support.walking import reachable

Kind = Literal["input", "size", "rank"]
# "new": nothing was stored. "changed": the stored type belongs to other input shapes than those asked for.
Status: TypeAlias = Literal["same", "new", "refined", "changed", "conflict", "unknown"]

_LISTED = 20
_MAX_COLUMN = 60


class Unknown(NamedTuple):
    """A symbol of an input, a size that arises inside, or an unknown rank."""

    kind: Kind
    name: str
    value: ValueId  # Where it first appears.
    axis: int | None
    node: NodeId | None
    reason: str
    affected: tuple[ValueId, ...]


def ranked_origins(graph: Graph) -> list[Unknown]:
    """Of an inferred graph; the most tensors first."""
    if (inference := graph.inference) is None:
        return []
    by_shape: defaultdict[Shape, list[ValueId]] = defaultdict(list)
    for value, fact in enumerate(graph.facts.flat()):
        if fact is not None and fact.type.shape:
            by_shape[fact.type.shape].append(value)
    affected: defaultdict[Atom, list[ValueId]] = defaultdict(list)
    for shape, values in by_shape.items():
        for part in frozenset().union(*map(dims.symbol_atoms, shape)):
            affected[part] += values

    found: list[Unknown] = []

    def add(kind: Kind, dim: dims.Dim, value: ValueId, axis: int | None, reason: str) -> None:
        for part in sorted(dims.symbol_atoms(dim) & affected.keys(), key=lambda part: part.key):
            reached = tuple(sorted(affected.pop(part)))
            found.append(Unknown(kind, part.text, value, axis, graph.values[value].producer, reason, reached))

    def add_rank(value: ValueId, reason: str) -> None:
        record = graph.values[value]
        reached = tuple(_rankless_after(graph, value, inference.origins))
        found.append(Unknown("rank", f"rank of {record.name}", value, None, record.producer, reason, reached))

    shapes = {value: graph.type(value).shape or () for value in graph.main.inputs}
    inputs = [(value, axis, dim) for value, shape in shapes.items() for axis, dim in enumerate(shape)]
    for value, axis, dim in sorted(inputs, key=lambda entry: dims.symbol_name(entry[2]) is None):
        add("input", dim, value, axis, "it is a size of an input")
    for value in graph.main.inputs:
        if graph.type(value).shape is None and not graph.type(value).containers:
            add_rank(value, "the input has no stored shape")
    for value, origins in sorted(inference.origins.items()):
        for origin in origins if value in graph.values else ():
            if origin.symbol is None:
                add_rank(value, origin.reason)
            else:
                add("size", origin.symbol, value, origin.axis, origin.reason)
    for value in sorted(inference.pinned):
        for axis, dim in enumerate(graph.type(value).shape or () if value in graph.values else ()):
            add("size", dim, value, axis, STATE_REASON)
    return sorted(found, key=lambda unknown: -len(unknown.affected))


def _rankless_after(graph: Graph, start: ValueId, origins: Container[ValueId]) -> list[ValueId]:
    def onward(value: ValueId) -> list[ValueId]:
        made = (key for reader in graph.readers(value) for key in reader.results)
        # One with an origin of its own would be unknown anyway.
        return [key for key in made if key not in origins and graph.type(key).shape is None]

    return reachable([start], onward)


class Row(NamedTuple):
    value: ValueId
    name: str
    node: NodeId | None
    stored: Type
    inferred: Type
    status: Status


def is_resolved(type_: Type) -> bool:
    """Whether every dim is a number or an expression of the inputs' symbols."""
    return type_.shape is not None and all(map(dims.is_resolved, type_.shape))


def computed_values(graph: Graph) -> Iterator[ValueId]:
    """The outputs of nodes, bodies included, that are neither constants nor the model's inputs."""
    inputs = set(graph.main.inputs)
    for node in graph.walk(MAIN):
        for key in node.results:
            if key not in inputs and graph.constant(key) is None:
                yield key


def resolved_share(graph: Graph) -> tuple[int, int]:
    """How many computed values are resolved, and how many there are."""
    types = [graph.type(value) for value in computed_values(graph)]
    return sum(map(is_resolved, types)), len(types)


def type_rows(graph: Graph, text: str = "", statuses: Collection[Status] | None = None) -> list[Row]:
    """The inputs and computed values, in order, whose name, op or types hold `text` in any case."""
    conflicts = [problem for problem in graph.problems if problem.kind == "conflict"]
    at_fault = {problem.value for problem in conflicts}
    for problem in conflicts:
        if problem.value is None and problem.node is not None:
            at_fault.update(graph.nodes[problem.node].outputs)
    reshaped = graph.inference is not None and bool(graph.inference.inputs)
    known: dict[tuple[int, int], tuple[Status, bool]] = {}  # Types are few, and shared.
    wanted, rows = text.strip().casefold(), []
    for value in (*graph.required_inputs, *computed_values(graph)):
        record, inferred = graph.values[value], graph.type(value)
        key = id(record.declared), id(inferred)
        if key not in known:
            spelt = f"{record.declared} {record.declared.shape} {inferred} {inferred.shape}" if wanted else ""
            known[key] = _status(record.declared, inferred, reshaped), wanted in spelt.casefold()
        status, matches = known[key]
        status = "conflict" if value in at_fault else status
        if not matches:
            producer = graph.producer(value)
            matches = wanted in f"{record.name} {producer.label if producer else ''}".casefold()
        if matches and (statuses is None or status in statuses):
            rows.append(Row(value, record.name, record.producer, record.declared, inferred, status))
    return rows


def _status(stored: Type, inferred: Type, reshaped: bool) -> Status:
    if inferred.shape is None and not inferred.containers:
        return "unknown"
    if repr(stored) == repr(inferred):  # A stored `past + 1` is a name, and an inferred one a sum.
        return "same"
    if stored.shape is None:
        return "new"
    return "changed" if reshaped and not stored.compatible(inferred) else "refined"


def report_json(graph: Graph) -> dict[str, Any]:
    """Plain data. A dim is a number, or text for an expression; a shape of unknown rank is None."""

    def port(value: ValueId) -> dict[str, Any]:
        return {"name": graph.values[value].name, **_type_json(graph.type(value))}

    def node_json(key: int | None) -> dict[str, str | None]:
        node = None if key is None else graph.nodes[key]
        return {"node": node and node.name, "op": node and node.op}

    resolved, total = resolved_share(graph)
    return {
        "model": graph.header.title,
        "resolved": resolved,
        "total": total,
        "inputs": [port(value) for value in graph.required_inputs],
        "outputs": [port(value) for value in graph.main.outputs],
        "origins": [
            {
                "name": unknown.name,
                "kind": unknown.kind,
                "value": graph.values[unknown.value].name,
                "axis": unknown.axis,
                **node_json(unknown.node),
                "reason": unknown.reason,
                "affected": len(unknown.affected),
            }
            for unknown in ranked_origins(graph)
        ],
        "problems": [
            {"kind": problem.kind, "message": problem.message, **node_json(problem.node)}
            for problem in graph.problems
        ],
        "values": [
            {**port(row.value), **node_json(row.node), "stored": _type_json(row.stored), "status": row.status}
            for row in type_rows(graph)
        ],
    }


def _type_json(type_: Type) -> dict[str, Any]:
    shape = (
        None if type_.shape is None else [dim if isinstance(dim, int) else str(dim) for dim in type_.shape]
    )
    plain = {"dtype": None if type_.dtype is None else dtype_name(type_.dtype), "shape": shape}
    return {**plain, "containers": list(type_.containers)} if type_.containers else plain


def report_text(graph: Graph, everything: bool = False) -> str:
    """The interface, the origins of unknown sizes and the problems; with `everything`, each value too."""
    resolved, total = resolved_share(graph)
    share = f" ({resolved * 1000 // total / 10:g}%)" if total else ""
    sections: dict[str, Sequence[Sequence[str]]] = {
        "Inputs": [(graph.values[value].name, repr(graph.type(value))) for value in graph.required_inputs],
        "Outputs": [(graph.values[value].name, repr(graph.type(value))) for value in graph.main.outputs],
        "Origins of unknown sizes": [_origin_row(graph, unknown) for unknown in ranked_origins(graph)],
        "Problems": [(problem.message,) for problem in graph.problems],
    }
    if everything:
        sections["Values, stored and inferred"] = [
            (name, "-" if stored == UNKNOWN_TYPE else repr(stored), repr(inferred), status)
            for _, name, _, stored, inferred, status in type_rows(graph)
        ]
    lines = [f"{graph.header.title}: {resolved:,} of {total:,} tensors resolved{share}"]
    for title, rows in sections.items():
        shown = rows if everything else rows[:_LISTED]
        lines += ["", title, *(f"  {line}" for line in aligned(shown, _MAX_COLUMN))] if rows else []
        lines += [f"  … and {len(rows) - len(shown):,} more"] if len(shown) < len(rows) else []
    return "\n".join(lines)


def _origin_row(graph: Graph, unknown: Unknown) -> tuple[str, ...]:
    count, name = len(unknown.affected), graph.values[unknown.value].name
    if unknown.kind == "input":
        where = f"axis {unknown.axis} of input '{name}'"
    else:
        where = f"{repr(name) if unknown.node is None else graph.nodes[unknown.node].label}: {unknown.reason}"
    return unknown.name, counted(count, "tensor"), where
