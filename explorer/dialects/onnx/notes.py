"""What an ONNX file says beside the computation: doc strings, metadata and annotations."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onnx import GraphProto, NodeProto, TensorAnnotation, TensorProto, ValueInfoProto

from explorer.dialects.onnx.modules import place
from explorer.dialects.onnx.names import ValueNames
from explorer.dialects.onnx.records import BlockOrigin
from explorer.dialects.onnx.types import text
from explorer.ir.provenance import Provenance, SourceFrame, traceback_frames
from explorer.ir.records import Block, Node, Value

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
    return Provenance(metadata, source, *place(node) or ())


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
