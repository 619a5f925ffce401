"""Finding the tensor or node that an edit names. Where several share a name, `name#2` is the second."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from itertools import chain, count
from typing import Any, TypeVar

from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import MAIN, BlockId, Node, Value
from explorer.support.arguments import expect, listed
from explorer.support.errors import UnknownNameError

Named = TypeVar("Named", Node, Value)

_LISTED = 8


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of a sentence that refuses the name."""
    names = list(dict.fromkeys(filter(None, known)))
    if close := [each for each in names if each.lower() == name.lower()] or get_close_matches(name, names, 1):
        return f"; did you mean '{close[0]}'?"
    return f"; choose from {', '.join(names)}" if 0 < len(names) <= _LISTED else ""


def find_node(graph: Graph, name: Any) -> Node:
    expect(name, str, "a node is given by its name")
    if (found := _pick(name, lambda each: nodes_named(graph, each))) is None:
        raise UnknownNameError(
            f"there is no node named '{name}'{nearest(name, map(graph.name_of, graph.nodes))}"
        )
    return found


def find_tensor(graph: Graph, name: Any, seen_from: BlockId | None = None) -> Value:
    """Of several with the name, one that a node of the block `seen_from` can read."""
    expect(name, str, "a tensor is given by its name")
    scope = () if seen_from is None else tuple(graph.enclosing(seen_from))
    visible = (each for each in tensors_named(graph, name) if each.block in scope) if scope else iter(())
    if (found := next(visible, None) or _pick(name, lambda each: tensors_named(graph, each))) is None:
        results = [graph.values[key].name for node in nodes_named(graph, name) for key in node.results]
        hint = (
            f"; the node of that name makes '{results[0]}'" if results else nearest(name, tensor_names(graph))
        )
        raise UnknownNameError(f"there is no tensor named '{name}'{hint}")
    if scope and found.block not in scope:
        raise UnknownNameError(f"'{name}' is inside a body, and cannot be reached from outside it")
    return found


def find_tensors(graph: Graph, names: Any, option: str) -> list[Value]:
    """Of the main graph, each once."""
    given = listed(names, str, f"`{option}` is a list of the names of tensors")
    return list({(found := find_tensor(graph, name, MAIN)).id: found for name in given}.values())


def find_port(graph: Graph, name: Any, role: str) -> Value:
    """`role` is "input" or "output"."""
    expect(name, str, f"an {role} is given by its name")
    ports = graph.by_name(graph.main.inputs if role == "input" else graph.main.outputs)
    if name not in ports:
        raise UnknownNameError(f"there is no {role} named '{name}'{nearest(name, ports)}")
    return graph.values[ports[name]]


def node_reference(graph: Graph, node: Node) -> str:
    """The text by which an edit finds the node."""
    return _reference(graph.name_of(node), nodes_named(graph, graph.name_of(node)), node)


def tensor_reference(graph: Graph, value: Value) -> str:
    return _reference(value.name, tensors_named(graph, value.name), value)


def unused_name(graph: GraphReader, stem: str) -> str:
    taken = {each.name for each in graph.nodes if each.name.startswith(stem)}
    taken.update(each for each in tensor_names(graph) if each.startswith(stem))
    return next(name for name in chain([stem], (f"{stem}_{n}" for n in count(2))) if name not in taken)


def tensor_names(graph: GraphReader) -> list[str]:
    return [value.name for value in graph.values] + [name for value in graph.values for name in value.aliases]


def nodes_named(graph: Graph, name: str) -> list[Node]:
    """In the order of the graph. A nameless node goes by its first output."""
    found = [node for node in graph.nodes if node.name == name]
    if len(found) > 1:
        ranks = {node.id: rank for rank, node in enumerate(graph.walk()) if node.name == name}
        found.sort(key=lambda node: ranks.get(node.id, math.inf))
    if not found or not name:
        makers = (graph.producer(value.id) for value in tensors_named(graph, name))
        found += [node for node in makers if node and not node.name]
    return found


def tensors_named(graph: Graph, name: str) -> list[Value]:
    """First the one that `graph.value` gives."""
    found = [value for value in graph.values if value.name == name or name in value.aliases]
    if len(found) > 1:
        first = graph.find_value(name)
        found.sort(key=lambda value: value is not first)
    return found


def _pick(name: str, named: Callable[[str], Sequence[Named]]) -> Named | None:
    if found := named(name):
        return found[0]
    if match := re.fullmatch(r"(.*)#([1-9]\d{0,8})", name, re.DOTALL):
        return next(iter(named(match[1])[int(match[2]) - 1 :]), None)
    return None


def _reference(name: str, namesakes: Sequence[Named], wanted: Named) -> str:
    place = [each.id for each in namesakes].index(wanted.id)
    return f"{name}#{place + 1}" if place else name
