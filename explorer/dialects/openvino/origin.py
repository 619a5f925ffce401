"""The ONNX model that an IR was converted from, where it lies beside it.

The converter drops the modules and source lines that PyTorch's exporter writes as metadata. It keeps the
names of most nodes and results, and may state the name of the file. If not, the IR's own name is tried.
"""

from contextlib import suppress
from pathlib import PureWindowsPath
from typing import NamedTuple
from weakref import WeakKeyDictionary

from explorer.ir.graph import Graph, GraphReader, Lineage
from explorer.ir.records import Header, Node
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import ExplorerError

_EXPORTED = "node_"  # How the exporter's names begin.
_SAME_NAMES = 0.95


class _Origin(NamedTuple):
    graph: Graph
    nodes: dict[str, Node]
    producers: dict[str, Node]  # By the name of a result.


_origins: WeakKeyDictionary[Lineage, _Origin | None] = WeakKeyDictionary()


def original(graph: GraphReader, node: Node) -> tuple[Graph, Node] | None:
    """The ONNX node that a layer was made from, with its graph."""
    if graph.lineage not in _origins:
        _origins[graph.lineage] = _origin(graph)
    if (origin := _origins[graph.lineage]) is None or not node.outputs:
        return None
    # A layer that was fused, or that makes an output of the model, loses its name but not its result's.
    results = filter(None, map(graph.values.get, node.results))
    makers = (origin.producers.get(name) for value in results for name in (value.name, *value.aliases))
    found = origin.nodes.get(_stem(node)) or next(filter(None, makers), None)
    return found and (origin.graph, found)


def _origin(graph: GraphReader) -> _Origin | None:
    """A model that lacks many of the layers' names is not the one that was converted."""
    names = [_stem(node) for node in graph.nodes if node.name.startswith(_EXPORTED) and node.inputs]
    if not names or (source := _read_source(graph.header)) is None:
        return None
    nodes = {node.name: node for node in source.nodes if node.name}
    if sum(map(nodes.__contains__, names)) < _SAME_NAMES * len(names):
        return None
    return _Origin(source, nodes, {source.values[key].name: n for n in source.nodes for key in n.results})


def _stem(node: Node) -> str:
    return node.name.partition("/")[0]  # As in `node_conv2d/WithoutBiases`.


def _read_source(header: Header) -> Graph | None:
    if header.path is None:
        return None
    stated = header.properties.get("conversion_parameters/input_model", f"{header.path.stem}.onnx")
    with suppress(ExplorerError, OSError, ValueError):  # The IR is whole without it.
        path = header.path.with_name(PureWindowsPath(stated).name)
        if path.suffix.lower() == ".onnx" and path.is_file():
            return dialect_named("onnx").read_file(path)
    return None
