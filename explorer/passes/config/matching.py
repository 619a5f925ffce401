"""Finding what an entry selects, or why it selects nothing."""

import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import takewhile
from operator import itemgetter
from typing import NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import BlockId, Node, NodeId, ValueId
from explorer.ops.meaning import Trait, meaning
from explorer.passes.config.entries import ConfigError, Entry, Expression, Port, grouped, read_config
from explorer.support.errors import UnknownNameError
from explorer.support.walking import reachable

# A scope ends where a part of a name does: `b1` takes `b1/conv` and `b1.conv`, but neither `b10` nor `b1_1`.
_BOUNDARY = r"(?:(?<=[/.:_-])|(?=[/.:])|$)"
_PLAIN_START = re.compile(r"\^?((?:(?:[\w/:.\-]|\\[^\w\n])(?![*?{]))*)")
_HINT_CANDIDATES = 2000


class Selection(NamedTuple):
    """One match of an entry. Its nodes are of one block, and in order."""

    label: str
    nodes: tuple[NodeId, ...]
    inputs: tuple[ValueId, ...]  # Those that the entry lists, then any other that is not constant.
    outputs: tuple[ValueId, ...]  # Those that the entry lists, then any other that is read outside.


class Survey:
    """Look-ups on one graph that all entries share."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.rank = {node.id: rank for rank, node in enumerate(graph.walk())}

    @cached_property
    def by_name(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for node in self.graph.walk():
            found.setdefault(self.graph.name_of(node), []).append(node)
        return found

    @cached_property
    def sorted_names(self) -> list[str]:
        return sorted(self.by_name)

    def readers(self, value: ValueId) -> list[Node]:
        """The nodes of the value's own block that read it, themselves or in a body."""
        graph, home = self.graph, self.graph.values[value].block
        return [graph.lifted(reader, home) for reader in graph.readers(value)]

    def is_constant(self, node: Node) -> bool:
        return not node.inputs and bool(node.outputs) and self.graph.constant(node.outputs[0]) is not None

    def selection(
        self,
        label: str,
        members: Iterable[NodeId],
        inputs: Sequence[ValueId] = (),
        outputs: Sequence[ValueId] = (),
    ) -> Selection:
        """Completes the ports that an entry lists, so that replacing the nodes never severs the graph."""
        graph, inside = self.graph, set(members)
        for key in inputs:  # A constant that is listed as an input stays outside.
            if graph.constant(key) is not None:
                inside.discard(graph.values[key].producer)
        nodes = [graph.nodes[key] for key in sorted(inside, key=self.rank.__getitem__)]
        read = dict.fromkeys(key for node in nodes for key in graph.reads(node))
        entering = (key for key in read if not (graph.constant(key) or graph.values[key].producer in inside))
        made = [key for node in nodes if not self.is_constant(node) for key in node.results]
        leaving = [key for key in made if self._leaves(key, inside)]
        if not leaving and not outputs:  # Nothing reads the results, as in code that is dead.
            leaving = [key for key in made if not graph.users(key)]
        listed = set(inputs)
        return Selection(
            label,
            tuple(node.id for node in nodes),
            (*inputs, *(key for key in entering if key not in listed)),
            tuple(dict.fromkeys((*outputs, *leaving))),
        )

    def _leaves(self, value: ValueId, inside: Collection[NodeId]) -> bool:
        return self.graph.is_output(value) or any(node.id not in inside for node in self.readers(value))


def common_scope(names: Iterable[str]) -> str:
    """The longest run of whole parts that all the names start with."""
    columns = zip(*(name.split("/") for name in names), strict=False)
    return "/".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, columns))


def is_selectable(node: Node) -> bool:
    """Nodes that mark the interface or hold state stay where they are."""
    about = meaning(node.kind)
    return about.category not in ("interface", "state") and Trait.SINK not in about.traits


class Finding(NamedTuple):
    entry: Entry
    matches: list[Selection]
    misses: list[str]  # For each instance that matches nothing, why.


class _Miss(Exception):
    """The graph does not hold what an instance describes."""


def preview(graph: Graph, path: str | os.PathLike[str]) -> list[Finding]:
    """What each entry would select in this graph. Nothing is applied."""
    survey, findings = Survey(graph), []
    for entry in read_config(path):
        try:
            findings.append(find(survey, entry))
        except ConfigError as error:
            findings.append(Finding(entry, [], [str(error)]))
    return findings


def find(survey: Survey, entry: Entry) -> Finding:
    """Raises ConfigError where the entry's nodes are there, but do not fit what it says of them."""
    finding = Finding(entry, [], [])
    if entry.match_kind == "points":
        try:
            finding.matches.append(_between_points(survey, entry))
        except _Miss as miss:
            finding.misses.append(str(miss))
    for instance in entry.instances:
        try:
            finding.matches.extend(list(_in_scope(survey, entry, instance)))
        except _Miss as miss:
            finding.misses.append(str(miss))
    return finding


def _in_scope(survey: Survey, entry: Entry, instance: str) -> Iterator[Selection]:
    """One match, or one for each body where the scope's nodes lie in several."""
    graph, scope = survey.graph, Expression(grouped(instance) + _BOUNDARY, instance)
    names = list(filter(scope.match, _candidates(survey, instance)))
    if not names:
        raise _Miss(f"no node's name starts with '{instance}'{_scope_hint(survey, instance)}")
    named = {node.id: node for name in names for node in survey.by_name[name] if is_selectable(node)}
    blocks: dict[BlockId, list[Node]] = {}
    for node in named.values():
        if not any(graph.blocks[block].owner in named for block in graph.enclosing(node.block)):
            blocks.setdefault(node.block, []).append(node)
    working = [nodes for nodes in blocks.values() if not all(map(survey.is_constant, nodes))]
    if not working:
        raise _Miss(f"the scope '{instance}' holds only inputs, outputs, variables and constants")
    for nodes in working:
        inside = {node.id for node in nodes}
        inputs = [_listed_input(survey, instance, nodes, inside, ports) for ports in entry.inputs]
        outputs = [
            _port_value(maker, maker.outputs, port, "output")
            for port in entry.outputs
            if (maker := _port_node(survey, instance, nodes, port)) is not None
        ]
        # In names such as `conv2d_0.tmp_1` nothing is common up to a slash.
        label = common_scope(map(graph.name_of, nodes)) or scope.match(names[0])[0].rstrip("/.")
        yield survey.selection(label, inside, inputs, outputs)


def _candidates(survey: Survey, instance: str) -> list[str]:
    """The names that fit the instance's plain start. Trying all would make one for each layer quadratic."""
    names, start = survey.sorted_names, _PLAIN_START.match(instance)
    steps = re.findall(r"\\?.", start[1]) if start and "|" not in instance else []
    spans = [(0, len(names))]  # The names in each agree on all places so far.
    for place, step in enumerate(steps):
        letter = itemgetter(slice(place, place + 1))
        narrowed = []
        for low, high in spans:
            while low < high:
                wanted = letter(names[low]) if step == "." else step[-1]
                first = bisect_left(names, wanted, low, high, key=letter)
                last = bisect_right(names, wanted, first, high, key=letter)
                narrowed.append((first, last))
                low = last if step == "." else high
        spans = narrowed
    return [name for low, high in spans for name in names[low:high]]


def _scope_hint(survey: Survey, instance: str) -> str:
    loose, names = Expression(instance, instance), survey.sorted_names
    if (name := next(filter(loose.match, names), None)) is not None:
        return f" and ends a part there ('{name}' goes on; add '.*' to take it)"
    if (name := next((each for each in names if loose.match(each, "search")), None)) is not None:
        return f" ('{name}' has it further in; put '.*' in front)"
    scopes = dict.fromkeys(name.rpartition("/")[0] or name for name in names)
    return _suggestion(instance, list(scopes))


def _suggestion(wanted: str, names: Sequence[str]) -> str:
    close = get_close_matches(wanted[:200], [name[:200] for name in names[:_HINT_CANDIDATES]], 1, 0.75)
    return f"; did you mean '{close[0]}'?" if close else ""


def _port_node(survey: Survey, instance: str, nodes: Sequence[Node], port: Port) -> Node | None:
    pattern = Expression(f"{grouped(instance)}{_BOUNDARY}[/.]?{grouped(port.node)}", port.node)
    name_of = survey.graph.name_of
    hits = [node for node in nodes if pattern.match(name_of(node))]
    hits = [node for node in hits if pattern.match(name_of(node), "fullmatch")] or hits
    if len(hits) > 1:
        raise ConfigError(
            f"in the scope '{instance}', '{port.node}' names both {hits[0].label} and {hits[1].label}"
        )
    return hits[0] if hits else None


def _port_value(node: Node, values: Sequence[ValueId | None], port: Port, side: str) -> ValueId:
    value = values[port.port] if port.port < len(values) else None
    if value is None:
        raise ConfigError(f"{node.label} has no {side} {port.port}")
    return value


def _listed_input(
    survey: Survey, instance: str, nodes: Sequence[Node], inside: set[NodeId], ports: Sequence[Port]
) -> ValueId:
    """What the first port that exists reads. Should the others read something else, that is added later."""
    graph = survey.graph
    for port in ports:
        if (node := _port_node(survey, instance, nodes, port)) is not None:
            value = _port_value(node, node.inputs, port, "input")
            if graph.values[value].producer in inside and graph.constant(value) is None:
                raise ConfigError(f"input {port.port} of {node.label} comes from inside '{instance}'")
            return value
    raise _Miss(f"the scope '{instance}' has no node '{ports[0].node}', which the entry lists as an input")


def _between_points(survey: Survey, entry: Entry) -> Selection:
    graph = survey.graph
    starts: list[Node] = []
    inputs: list[ValueId] = []
    for name in entry.start_points:
        node, values = _point(survey, name, "start")
        if not entry.includes_inputs:
            inputs += [key for key in values if graph.users(key)]
            starts += [reader for key in values for reader in survey.readers(key) if is_selectable(reader)]
        elif node is None or not is_selectable(node):
            raise ConfigError(
                f"the start point '{name}' is an input or variable of the model, so it cannot be inside "
                "the match; set 'include_inputs_to_sub_graph' to false"
            )
        else:
            starts.append(node)
            inputs += [key for key in node.inputs[:1] if key is not None]
    ends: list[Node] = []
    outputs: list[ValueId] = []
    for name in entry.end_points:
        node, values = _point(survey, name, "end")
        if node is not None and not (entry.includes_outputs and is_selectable(node)):
            values = [key for key in graph.reads(node) if graph.constant(key) is None]
        else:
            values = values[:1]
        sources = [source for key in values if (source := graph.producer(key)) and is_selectable(source)]
        if not values or len(sources) < len(values):
            raise ConfigError(f"no node lies between the start points and the end point '{name}'")
        ends += sources
        outputs += values
    inside = _flood(survey, starts, ends)
    for node in ends:
        if node.id not in inside:
            raise ConfigError(f"the end point {node.label} cannot be reached from the start points")
    if len({graph.nodes[key].block for key in inside}) > 1:
        raise ConfigError("its points lie in different bodies")
    outside = [key for key in inputs if graph.values[key].producer not in inside]
    return survey.selection(entry.id, inside, outside, outputs)


def _point(survey: Survey, name: str, side: str) -> tuple[Node | None, list[ValueId]]:
    """A point names a node or, failing that, a tensor."""
    nodes = survey.by_name.get(name, ())
    if len(nodes) > 1:
        raise ConfigError(f"{len(nodes)} nodes are named '{name}'; name the {side} point by its output")
    if nodes:
        return nodes[0], list(nodes[0].results)
    try:
        value = survey.graph.find_value(name)
    except UnknownNameError:
        hint = _suggestion(name, survey.sorted_names)
        raise _Miss(f"the {side} point '{name}' is not in the graph{hint}") from None
    return survey.graph.producer(value.id), [value.id]


def _flood(survey: Survey, starts: Sequence[Node], ends: Sequence[Node]) -> set[NodeId]:
    """Forward from all but the ends, backward from all but the starts. A shared constant spreads nothing."""
    graph = survey.graph
    first, last = {node.id for node in starts}, {node.id for node in ends}

    def neighbours(key: NodeId) -> list[NodeId]:
        node = graph.nodes[key]
        found = [] if key in last else [each for value in node.results for each in survey.readers(value)]
        for value in () if key in first else graph.reads(node):
            source, record = graph.producer(value), graph.values[value]
            if graph.constant(value) is not None or record.block != node.block:
                continue
            if source is not None and meaning(source.kind).category != "interface":
                found.append(source)
            elif not record.overridable:
                raise ConfigError(
                    f"the input '{record.name}' would be inside the match, since {node.label} "
                    "reads it; make that node a start point"
                )
        return [each.id for each in found if is_selectable(each)]

    return set(reachable((node.id for node in starts), neighbours))
