"""What an ONNX file says beside the computation: doc strings, metadata and quantisation."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto, TensorAnnotation, TensorProto, ValueInfoProto

from explorer.dialects.onnx.names import ValueNames
from explorer.dialects.onnx.records import BlockOrigin
from explorer.dialects.onnx.types import text
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Provenance, Scope, SourceFrame, path_scope, traceback_frames
from explorer.ir.quantization import Quantization, numbers, quantization, stated_quantization
from explorer.ir.records import Block, Node, Value, ValueId

Noted = NodeProto | TensorProto | ValueInfoProto

# The TorchScript exporter's stack, innermost first: `model.py(18): forward`.
_SCRIPT_FRAME = re.compile(r"^(.+)\((\d{1,9})\): \S+$", re.MULTILINE)


def has_notes(proto: Any) -> bool:
    return isinstance(proto, Noted) and bool(proto.doc_string or proto.metadata_props)


def add_notes(proto: Noted, sources: Iterable[Any]) -> None:
    """Give the proto the doc string and the metadata that it lacks, from the first source that has them."""
    for source in filter(has_notes, sources):
        # Text that is not UTF-8 reads as bytes, which protobuf would not take back.
        if not proto.doc_string and source.doc_string and isinstance(source.doc_string, str):
            proto.doc_string = source.doc_string
        keys = {entry.key for entry in proto.metadata_props}
        proto.metadata_props.extend(entry for entry in source.metadata_props if entry.key not in keys)


def provenance(node: Node) -> Provenance:
    add_notes(notes := NodeProto(), (node.meta, *node.inherited))
    metadata = {text(entry.key): text(entry.value) for entry in notes.metadata_props}
    if doc := notes.doc_string:
        metadata.setdefault("doc_string", doc)
    source = traceback_frames(metadata.get("pkg.torch.onnx.stack_trace", doc)) or tuple(
        SourceFrame(file, int(line)) for file, line in reversed(_SCRIPT_FRAME.findall(doc))
    )
    return Provenance(metadata, source, _module_scope(metadata))


def _module_scope(metadata: Mapping[str, str]) -> Scope | None:
    """PyTorch lists the whole path of each module around a node, and last the node itself."""
    if paths := re.findall("'([^']*)'", metadata.get("pkg.torch.onnx.name_scopes", "")):
        return path_scope(paths[-2]) if len(paths) > 1 else None
    if not (around := metadata.get("namespace", "").rpartition("/")[0]):
        return None
    path, has_class, _ = around.rpartition("/")[2].partition(": ")
    return path_scope(path if has_class else around)


def annotations_of(block: Block) -> Sequence[TensorAnnotation]:
    origin = block.meta
    if not isinstance(origin, BlockOrigin) or not isinstance(origin.proto, GraphProto):
        return ()
    return [*origin.proto.quantization_annotation, *origin.adopted]


def write_value_notes(proto: GraphProto, block: Block, scope: Mapping[str, Value], names: ValueNames) -> None:
    """What was said of a value that has gone is now said of the equal one that has its name as an alias."""
    heirs = {alias: name for name, value in scope.items() for alias in value.aliases}
    if heirs and isinstance(block.meta, BlockOrigin):
        entries = {entry.name: entry for entry in proto.value_info}
        for original in block.meta.proto.value_info:
            if original.name in heirs and heirs[original.name] in entries:
                add_notes(entries[heirs[original.name]], [original])
    proto.ClearField("quantization_annotation")
    if not (annotations := annotations_of(block)):
        return
    saved = heirs | {value.name: name for name, value in scope.items()}
    gone = names.in_file(block).union(entry.tensor_name for entry in block.meta.adopted).difference(saved)
    described = {entry.tensor_name for entry in annotations}.intersection(scope)
    for entry in annotations:
        name, parameters = saved.get(entry.tensor_name, entry.tensor_name), entry.quant_parameter_tensor_names
        is_repeat = name != entry.tensor_name and name in described
        if not is_repeat and gone.isdisjoint([entry.tensor_name, *(each.value for each in parameters)]):
            described.add(name)
            (written := proto.quantization_annotation.add()).CopyFrom(entry)
            if written.tensor_name != name:
                written.tensor_name = name
            for each in written.quant_parameter_tensor_names:
                if saved.get(each.value, each.value) != each.value:
                    each.value = saved[each.value]


class _Ports(NamedTuple):
    codes: int | None  # An input, or None for the first output.
    scale: int
    zero_point: int
    axis: int | None = None


_UNARY = _Ports(0, 1, 2), _Ports(None, 3, 4)
_PRODUCT = _Ports(0, 1, 2, -2), _Ports(3, 4, 5, -1), _Ports(None, 6, 7, -2)
_PORTS = {
    "QLinearConv": (_Ports(0, 1, 2), _Ports(3, 4, 5, 0), _Ports(None, 6, 7)),
    "QLinearWhere": (_Ports(1, 2, 3), _Ports(4, 5, 6), _Ports(None, 7, 8)),
    "MatMulIntegerToFloat": (_Ports(0, 2, 4, -2), _Ports(1, 3, 5, -1)),
    "DynamicQuantizeMatMul": (_Ports(1, 2, 3, -1),),
    "QAttention": (_Ports(0, 3, 6), _Ports(1, 4, 7, -1)),
    **{f"QLinear{op}": _PRODUCT for op in ("MatMul", "Add", "Mul")},
    **{
        f"QLinear{op}": _UNARY
        for op in ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool", "ReduceMean")
    },
}


def quantization_of(graph: GraphReader, value: ValueId) -> Quantization | None:
    def stated_by(node: Node) -> Iterator[Quantization | None]:
        given = dict(enumerate(node.inputs))
        for codes, scale, zero_point, axis in _ports(node):
            is_about_it = value in node.outputs[:1] if codes is None else value == given.get(codes)
            if is_about_it and (step := given.get(scale)) is not None:
                yield _read(graph, step, given.get(zero_point), axis, node.attrs.get("block_size", 0))

    return stated_quantization(graph, value, stated_by) or _annotated(graph, value)


def _ports(node: Node) -> tuple[_Ports, ...]:
    match node.op if node.kind.domain in ("", "com.microsoft") else None:
        case "QuantizeLinear" | "DequantizeLinear" if isinstance(axis := node.attrs.get("axis", 1), int):
            return (_Ports(None if node.op == "QuantizeLinear" else 0, 1, 2, axis),)
        case "QGemm":
            return _Ports(0, 1, 2), _Ports(3, 4, 5, 0 if node.attrs.get("transB") else 1), _Ports(None, 7, 8)
        case "QLinearConcat":
            return _Ports(None, 0, 1), *(_Ports(at, at + 1, at + 2) for at in range(2, len(node.inputs), 3))
        case op:
            return _PORTS.get(op or "", ())


def _read(
    graph: GraphReader, scale: ValueId, zero_point: ValueId | None, axis: int | None, block_size: int = 0
) -> Quantization | None:
    offset = np.zeros((), np.int32) if zero_point is None else numbers(graph, zero_point)
    return quantization(numbers(graph, scale), offset, axis, block_size)


def _annotated(graph: GraphReader, value: ValueId) -> Quantization | None:
    """An annotation has no axis, so it tells only of a scale for the whole tensor."""
    record = graph.values[value]
    for entry in annotations_of(graph.blocks[record.block]):
        if entry.tensor_name in (record.name, *record.aliases):
            seen = set(graph.enclosing(record.block))
            named = {name: v.id for v in graph.values if v.block in seen for name in (*v.aliases, v.name)}
            roles = {each.key: named.get(each.value) for each in entry.quant_parameter_tensor_names}
            if (scale := roles.get("SCALE_TENSOR")) is not None and None not in roles.values():
                found = _read(graph, scale, roles.get("ZERO_POINT_TENSOR"), None)
                return found if found and not found.scale.ndim else None
    return None
