"""Finding nodes by name, op, attribute, type and shape.

Each node is described by one line of tab-separated `field:text` entries, and each term of a query is a
pattern for such lines. An exported page carries the lines, and `offline/finding.ts` makes the same patterns.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from weakref import WeakKeyDictionary

from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId
from explorer.ir.types import Type
from explorer.ops.meaning import meaning
from explorer.view.labels import attribute_text

_TERM = re.compile(r'(-?)(?:(name|op|category|dtype|shape|attr):)?(?:"([^"]*)"?|(\S+))')
_ANYTHING = r"[^\t]*"
_latest_lines: WeakKeyDictionary[Graph, dict[NodeId, str]] = WeakKeyDictionary()


def search(graph: Graph, query: str) -> list[Node]:
    """The nodes, in any block, that match every term. Case does not matter.

    A bare word is looked for in names and ops. `op:Conv`, `category:layer`, `dtype:f16`, `shape:1x3x*`,
    `shape:384` (any dim), `attr:axis` and `group=2` match whole, with `*` for any text. `dynamic`,
    `constant` and `problem` are conditions, and `-term` excludes.
    """
    if (lines := _latest_lines.get(graph)) is None:
        _latest_lines.clear()
        lines = _latest_lines[graph] = search_lines(graph, graph.nodes)
    terms = _TERM.findall(query.lower())
    found = list(lines) if terms else []
    for negated, field, quoted, plain in terms:
        matches = re.compile(_pattern(field, quoted or plain)).search
        found = [node for node in found if bool(matches(lines[node])) != bool(negated)]
    return sorted((graph.nodes[node] for node in found), key=lambda node: (node.block, node.position))


def _pattern(field: str, text: str) -> str:
    field = field or ("attr" if "=" in text else "")
    if field in ("shape", "attr"):
        text = re.sub(r"[\[\]() ]", "", text)
    if field == "shape":
        text = re.sub(r"×|(?<=[\d*?])x|x(?=[\d*?])", ",", text)
    wanted = _ANYTHING.join(map(re.escape, re.split(r"\*+", text)))
    if not field:
        return rf"\t(name|op):{_ANYTHING}{wanted}|\tis:{wanted}\t"
    return rf"\tname:{_ANYTHING}{wanted}" if field == "name" else rf"\t{field}:{wanted}\t"


def search_lines(graph: Graph, nodes: Iterable[Node]) -> dict[NodeId, str]:
    troubled = {problem.node for problem in graph.problems}
    attribute_texts: dict[int, str] = {}  # Readers share equal sets of attributes.
    lines = {}
    for node in nodes:
        if id(node.attrs) not in attribute_texts:
            attribute_texts[id(node.attrs)] = "".join(
                f"\tattr:{name}\tattr:{name}={_compact(attribute_text(attribute))}"
                for name, attribute in node.attrs.items()
            )
        line = f"\top:{node.op}\tcategory:{meaning(node.kind).category}\tname:{node.name}"
        for result in node.results:
            value = graph.values[result]
            line += f"\tname:{value.name}{_type_entries(graph.type(result))}"
            line += "".join(f"\tname:{alias}" for alias in value.aliases)
            line += "" if value.tensor is None else "\tis:constant"
        # Inputs and initializers are no nodes, so they are found through their readers.
        for key in node.inputs:
            if key is not None and (value := graph.values[key]).producer is None:
                line += f"\tname:{value.name}{_type_entries(value.tensor.type) if value.tensor else ''}"
        line += attribute_texts[id(node.attrs)] + ("\tis:problem\t" if node.id in troubled else "\t")
        lines[node.id] = line.lower()
    return lines


def _compact(text: str) -> str:
    return re.sub(r"[\[\]()\s]", "", text)


@lru_cache(maxsize=4096)
def _type_entries(known: Type) -> str:
    entries = [] if known.dtype is None else [f"dtype:{dtype_name(known.dtype)}", f"dtype:{known.dtype.name}"]
    if known.shape is not None:
        dims = [_compact(str(dim)) for dim in known.shape]
        entries += [f"shape:{text}" for text in dict.fromkeys((",".join(dims) or "scalar", *dims))]
    if known.shape is None or not known.shape.is_static:
        entries.append("is:dynamic")
    return "".join(f"\t{entry}" for entry in entries)
