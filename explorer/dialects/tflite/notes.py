"""What a file says beside the computation: scopes in the names of tensors, titles, and quantisation."""

import re
from functools import lru_cache

import numpy as np

from explorer.dialects.name_stacks import jax_scope
from explorer.dialects.tflite.records import SUBGRAPH, Blocks, OpNotes, TensorNotes, is_op
from explorer.ir.dtypes import FLOAT32
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Module, Place, Provenance, module_place
from explorer.ir.quantization import Quantization, limits_of, quantization
from explorer.ir.records import Node, NodeId, ValueId

# PyTorch's converter names a tensor after its modules: `models.Net/torch.nn.modules.conv.Conv2d_conv1;`.
_MODULE = re.compile(r"((?:\w+\.)+_?[^\W_]+)(?:_(\w+))?")
# Where the converter has lost a name it gives that of its own op, whose dialect is no scope.
_CONVERTER_OP = re.compile(r"(?:tfl|vhlo|stablehlo|arith)\.[^/]+")


def node_name(tensor: str) -> str:
    """A converter joins the names of all the ops that it has fused. The first is that of the last op."""
    return tensor.partition(";")[0] or tensor


def writer_name(variable: str) -> str:
    scope = variable.partition(".")[2] if _CONVERTER_OP.fullmatch(variable) else variable
    return f"{scope}/Assign"


def place(graph: GraphReader, node: Node) -> Place | None:
    if node.name.startswith(("jit(", "pjit(")):
        return Place(jax_scope(node.name))
    return _module_place(node.name) if "." in node.name and "/" in node.name else None


@lru_cache(maxsize=4096)
def _module_place(name: str) -> Place | None:
    modules: list[Module] = []
    for depth, level in enumerate(name.split("/")):
        found = _MODULE.fullmatch(level)
        if found is None or (depth and not found[2]):
            return None
        outer = modules[-1].path if modules else ""
        modules.append(Module(f"{outer}.{found[2]}".removeprefix(".") if depth else "", found[1]))
    return module_place(tuple(modules))


def provenance(graph: GraphReader, node: Node) -> Provenance:
    metadata = {"operator index": str(node.meta.number)} if isinstance(node.meta, OpNotes) else {}
    for value in map(graph.values.__getitem__, node.results[:1]):
        if len(parts := [each for each in value.name.split(";") if each]) > 1:
            metadata["fused from"] = "\n".join(parts)
        if isinstance(value.meta, TensorNotes) and value.meta.calibrated:
            metadata["calibrated range"] = "{:.6g} … {:.6g}".format(*value.meta.calibrated)
    found = place(graph, node)
    return Provenance(metadata, (), *found) if found else Provenance(metadata)


def presentation(graph: Graph) -> Presentation:
    titles, aside = dict[NodeId, str](), dict[NodeId, str]()
    for node in (each for each in graph.nodes if each.bodies):
        if is_op(node, "STABLEHLO_COMPOSITE") and node.attrs.get("name"):
            titles[node.id] = str(node.attrs["name"])
        elif node.kind == SUBGRAPH:
            titles[node.id] = node.name
            inner = (each for body in node.bodies.values() for each in graph.walk(body))
            aside |= {each.id: "other subgraphs" for each in (node, *inner)}
    unplaced = frozenset(node.id for node in graph.nodes if _CONVERTER_OP.fullmatch(node.name))
    return Presentation(aside=aside, titles=titles, unplaced=unplaced)


def tensor_notes(graph: GraphReader, key: ValueId) -> TensorNotes:
    """A value that stands in for another has none of its own, but its readers know what they expect."""
    if isinstance(own := graph.values[key].meta, TensorNotes):
        return own
    for node in graph.readers(key):
        if isinstance(node.meta, OpNotes):
            for read, notes in zip(node.inputs, node.meta.inputs, strict=False):
                if read == key and notes is not None:
                    return notes
    return TensorNotes()


def quantization_of(graph: GraphReader, key: ValueId) -> Quantization | None:
    notes, dtype = tensor_notes(graph, key), graph.type(key).dtype
    if notes.grid is None or not notes.grid.is_understood or dtype is None or dtype == FLOAT32:
        return None
    shape = notes.shape
    if notes.grid.blocks is not None:
        found = _by_blocks(notes.grid.blocks, shape)
    else:
        scale, zero_point = (
            np.frombuffer(notes.grid.scale, "<f4"),
            np.frombuffer(notes.grid.zero_point, "<i8"),
        )
        axis = 0 if len(shape) == 1 else notes.grid.axis  # Old files give a bias the axis of its weights.
        if scale.size > 1 and (axis < 0 or shape[axis : axis + 1] != (scale.size,)):
            return None
        found = quantization(scale, zero_point if zero_point.size else np.zeros(1, np.int64), axis)
    return found and found._replace(limits=limits_of(dtype))


def _by_blocks(blocks: Blocks, shape: tuple[int, ...]) -> Quantization | None:
    parts = [each for each in (blocks.scales, blocks.zero_points) if each is not None]
    if not shape or any(each.missing or each.dtype.hasobject for each in parts):
        return None
    try:
        scale, *zeros = (each.array().reshape(*shape[:-1], -(-shape[-1] // blocks.size)) for each in parts)
    except ValueError:
        return None
    return quantization(
        scale, zeros[0] if zeros else np.zeros(scale.shape, np.int8), len(shape) - 1, blocks.size
    )
