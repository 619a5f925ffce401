"""Finding nodes by name, op, module, attribute, type and shape.

Each node is described by one line of tab-separated `field:text` entries, and each term of a query is a
pattern for such lines. An exported page carries the lines, and `offline/finding.ts` makes the same patterns.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph
from explorer.ir.provenance import Module, Scope
from explorer.ir.records import MAIN, BlockId, Node, NodeId, ValueId
from explorer.ir.types import Type
from explorer.ops.meaning import meaning
from explorer.ops.places import place_of
from explorer.shapes.infer import inferred_aside
from explorer.view.labels import attribute_text
from explorer.view.symbols import spelling, symbols_of

# Spaces inside brackets or around an equals sign do not end a term.
_TERM = re.compile(
    r"(-?)(?:(name|op|category|scope|module|class|dtype|shape|attr):)?"
    r'(?:"([^"]*)"?|((?:\s*=\s*(?:"[^"]*"?)?|\[[^\]]*\]?|\([^)]*\)?|\S)+))'
)
_PRINTED_TYPE = re.compile(r"(\w*)(\[.*)|(.*×.*|\d+(?:x[\d*]+)+)")
_ANYTHING = r"[^\t]*"

# Of the graph last searched: its lines without types, and with them as of a revision of its symbols.
_latest_lines: WeakKeyDictionary[Graph, dict[int | None, dict[NodeId, str]]] = WeakKeyDictionary()


class Matches(NamedTuple):
    nodes: list[Node]
    is_aside: bool  # The query is about types, and no step has inferred them.


def search(graph: Graph, query: str) -> Matches:
    """The nodes, in any block, that match every term. Case does not matter. See docs/viewer.md."""
    terms = [
        (bool(minus), field, quoted or plain) for minus, field, quoted, plain in _TERM.findall(query.lower())
    ]
    reads_types = any(_is_about_types(field, text) for _, field, text in terms)
    if (known := _latest_lines.get(graph)) is None:
        _latest_lines.clear()
        known = _latest_lines[graph] = {None: _untyped_lines(graph, graph.nodes)}
    # A query by name need not wait for inference.
    if (edition := symbols_of(graph).revision if reads_types else None) not in known:
        known = _latest_lines[graph] = {None: known[None], edition: _with_types(graph, known[None])}
    lines = known[edition]
    found = list(lines) if terms else []
    for is_negated, field, text in terms:
        matches = re.compile(_pattern(field, text)).search
        found = [node for node in found if bool(matches(lines[node])) != is_negated]
    nodes = sorted((graph.nodes[node] for node in found), key=lambda node: (node.block, node.position))
    return Matches(nodes, reads_types and graph.inference is None)


def whereabouts(graph: Graph, node: Node) -> tuple[Scope, str]:
    """Its scope, after the branches, bodies or function that it lies in; and the end of its name."""
    scope = (*_bodies_around(graph, node.block), *place_of(graph, node).scope)
    return scope, graph.name_of(node).rpartition("/")[2]


def _bodies_around(graph: Graph, block: BlockId) -> Scope:
    names = []
    for each in graph.enclosing(block):
        if (key := graph.blocks[each].owner) is not None:
            owner = graph.nodes[key]
            role = next(name for name, body in owner.bodies.items() if body == each)
            names.append(f"{role} of {graph.name_of(owner) or owner.op}")
        elif each != MAIN:
            names += [
                f"function {name}" for (_, name), body in graph.header.functions.items() if body == each
            ]
    return tuple(reversed(names))


def _is_about_types(field: str, text: str) -> bool:
    if field or "=" in text:
        return field in ("dtype", "shape")
    return bool(_PRINTED_TYPE.fullmatch(text) or re.fullmatch(_wildcards(text), "dynamic"))


def _pattern(field: str, text: str) -> str:
    field = field or ("attr" if "=" in text else "")
    if field == "attr":
        # With brackets it is the whole list. Without, it may be any one element.
        return rf"\t{'attr' if '[' in text else '(attr|item)'}:{_wildcards(_compact(text))}\t"
    if field == "shape":
        return rf"\t(shape|dim):{_dims(text)}\t" if "[" not in text else rf"\tshape:{_dims(text)}\t"
    wanted = _wildcards(text)
    if field == "name":
        return rf"\tname:{_ANYTHING}{wanted}"
    path = _wildcards(text.replace("/", "."))
    if field in ("scope", "module"):
        return rf"\tscope:({_ANYTHING}\.)?{path}[.\t]"
    if field:
        return rf"\t{field}:{wanted}\t"
    word = rf"\t(name|op|class):{_ANYTHING}{wanted}|\tscope:{_ANYTHING}{path}|\tis:{wanted}\t"
    if printed := _PRINTED_TYPE.fullmatch(text):
        return rf"{word}|\tshape:{_dims(printed[2] or printed[3])}\tof:{printed[1] or _ANYTHING}\t"
    return word


def _wildcards(text: str) -> str:
    return _ANYTHING.join(map(re.escape, re.split(r"\*+", text)))


def _dims(text: str) -> str:
    """An x may part two dims, or be a letter of a name."""
    return _wildcards(_compact(text).replace("×", ",") or "scalar").replace("x", "[x,]")


def search_lines(graph: Graph, nodes: Iterable[Node]) -> dict[NodeId, str]:
    return _with_types(graph, _untyped_lines(graph, nodes))


def _untyped_lines(graph: Graph, nodes: Iterable[Node]) -> dict[NodeId, str]:
    troubled = {problem.node for problem in graph.problems}
    attribute_texts: dict[int, str] = {}  # Readers share equal sets of attributes.
    values = graph.values.flat()

    @cache
    def body_entries(block: BlockId) -> str:
        return "".join(f"\tscope:{each.partition(' of ')[0]}" for each in _bodies_around(graph, block))

    @cache
    def class_entries(modules: tuple[Module, ...]) -> str:
        names = (name for each in modules for name in (each.class_name, each.class_name.rpartition(".")[2]))
        return "".join(f"\tclass:{name}" for name in dict.fromkeys(names) if name)

    lines = {}
    for node in nodes:
        if id(node.attrs) not in attribute_texts:
            attribute_texts[id(node.attrs)] = _attribute_entries(node.attrs)
        scope, modules = place_of(graph, node)
        line = f"\top:{node.op}\tcategory:{meaning(node.kind).category}\tname:{node.name}"
        line += f"{body_entries(node.block)}\tscope:{'.'.join(scope)}{class_entries(modules)}"
        for key in node.outputs:
            if key is not None and (value := values[key]):
                line += "\tname:" + "\tname:".join((value.name, *value.aliases))
                line += "" if value.tensor is None else "\tis:constant"
        # Inputs and initializers are no nodes, so they are found through their readers.
        for key in node.inputs:
            if key is not None and (value := values[key]) and value.producer is None:
                line += f"\tname:{value.name}"
        line += attribute_texts[id(node.attrs)] + ("\tis:problem\t" if node.id in troubled else "\t")
        lines[node.id] = line.lower()
    return lines


def _with_types(graph: Graph, lines: Mapping[NodeId, str]) -> dict[NodeId, str]:
    """Both those that the graph shows and the inferred ones, each in full names and in short ones."""
    inferred = inferred_aside(graph)
    spellings = spelling(graph).dim, spelling(inferred).dim
    texts: dict[tuple[int, int], str] = {}

    def entries(value: ValueId) -> str:
        types = graph.type(value), inferred.type(value)
        if (key := (id(types[0]), id(types[1]))) not in texts:
            spelt = [
                (each, spell) for each, short in zip(types, spellings, strict=True) for spell in (str, short)
            ]
            found = dict.fromkeys(
                _type_entries(each, [*map(spell, each.shape or ())]) for each, spell in spelt
            )
            is_dynamic = types[1].shape is None or not types[1].shape.is_static
            texts[key] = "".join(found).lower() + "is:dynamic\t" * is_dynamic
        return texts[key]

    weights = {value.id for value in graph.values if value.producer is None and value.tensor is not None}
    typed = {}
    for key, line in lines.items():
        node = graph.nodes[key]
        read = [value for value in node.inputs if value in weights]
        typed[key] = line + "".join([entries(value) for value in (*node.outputs, *read) if value is not None])
    return typed


def _compact(text: str) -> str:
    return re.sub(r"""[\[\]()\s"']""", "", text)


def _attribute_entries(attributes: Mapping[str, Any]) -> str:
    entries = []
    for name, attribute in attributes.items():
        text = _compact(attribute_text(attribute))
        items = [short for item in text.split(",") for short in (item, item.removesuffix(".0"))]
        entries += [f"attr:{name}", f"attr:{name}={text}"]
        entries += [f"item:{name}={item}" for item in dict.fromkeys(items) if item != text]
    return "".join(f"\t{entry}" for entry in entries)


def _type_entries(known: Type, dims: list[str]) -> str:
    dtype = "" if known.dtype is None else dtype_name(known.dtype)
    entries = [] if known.dtype is None else [f"dtype:{dtype}", f"dtype:{known.dtype.name}"]
    if known.shape is not None:
        dims = list(map(_compact, dims))
        entries += [f"shape:{','.join(dims) or 'scalar'}", f"of:{dtype}"]
        entries += [f"dim:{dim}" for dim in dict.fromkeys(dims) if len(dims) > 1]
    return "".join(f"{entry}\t" for entry in entries)
