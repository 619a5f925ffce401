"""onnxruntime's own file format, `.ort`, as a ModelProto. Large tensors stay on disk."""

import struct
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto, TypeProto

from explorer.dialects.onnx.skim import MAX_NESTING, RAW_DATA, TOO_DEEP, note
from explorer.ir.tensor import SMALL_BYTES
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError

_BINDINGS = "ort_flatbuffers_py"
_DAMAGED = "not a model in onnxruntime's format, or a damaged one"
# Many references may lead to one table, so a small file could otherwise expand without end.
_MOST_EXPANSION = 64
_ENTRY_COST = 128


def read_ort(file: WeightFile) -> ModelProto:
    root, data = _table("InferenceSession"), file.read(0, file.size)
    if not root.InferenceSessionBufferHasIdentifier(data, 0):
        raise ModelError(_DAMAGED)
    try:
        return _Converter(data).model(root.GetRootAs(data, 0).Model(), file.path.stem)
    except (struct.error, LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise ModelError(_DAMAGED) from error


@cache
def _table(name: str) -> Any:
    """A class of the generated bindings. They are plain Python, and are loaded without the runtime."""
    if _BINDINGS not in sys.modules:
        runtime = find_spec("onnxruntime")
        package = Path(runtime.origin).with_name("tools") if runtime and runtime.origin else None
        source = package and package / "ort_format_model" / _BINDINGS / "__init__.py"
        spec = spec_from_file_location(_BINDINGS, source) if source and source.is_file() else None
        if spec is None:
            raise ModelError(
                "reading it needs onnxruntime, which is in the `run` extra: pip install 'ir-explorer[run]'"
            )
        sys.modules[_BINDINGS] = module_from_spec(spec)
    return getattr(import_module(f"{_BINDINGS}.fbs.{name}"), name)


class _Converter:
    def __init__(self, data: bytes) -> None:
        self._address = np.frombuffer(data, np.uint8).ctypes.data
        self._budget = _MOST_EXPANSION * len(data)

    def model(self, table: Any, name: str) -> ModelProto:
        model = ModelProto(ir_version=table.IrVersion())
        if 0 < table.ModelVersion() < 2**63 - 1:  # The largest stands for none.
            model.model_version = table.ModelVersion()
        self._texts(model, producer_name=table.ProducerName(), producer_version=table.ProducerVersion())
        self._texts(model, domain=table.Domain(), doc_string=table.DocString())
        for opset in self._each(table, "OpsetImport"):
            model.opset_import.add(domain=self._text(opset.Domain()), version=opset.Version())
        for entry in self._each(table, "MetadataProps"):
            model.metadata_props.add(key=self._text(entry.Key()), value=self._text(entry.Value()))
        # The format keeps no names of graphs, and ONNX needs them.
        self._texts(model.graph, name=name.encode(errors="replace"), doc_string=table.GraphDocString())
        self._graph(model.graph, table.Graph(), 0)
        return model

    def _graph(self, graph: GraphProto, table: Any, depth: int) -> None:
        if depth > MAX_NESTING:
            raise ModelError(TOO_DEEP)
        for tensor in self._each(table, "Initializers"):
            self._tensor(graph.initializer.add(), tensor)
        for entry in self._each(table, "SparseInitializers"):
            sparse = graph.sparse_initializer.add(dims=self._numbers(entry, "Dims"))
            self._tensor(sparse.values, entry.Values())
            self._tensor(sparse.indices, entry.Indices())
        for node in self._each(table, "Nodes"):
            self._node(graph.node.add(), node, depth)
        inputs, outputs = (self._names(table, field) for field in ("Inputs", "Outputs"))
        made = {name for node in graph.node for name in node.output}.difference(outputs, [""])
        declared = {self._text(entry.Name()): entry for entry in self._each(table, "NodeArgs")}
        inner = [name for name in declared if name in made]
        for entries, names in (graph.input, inputs), (graph.output, outputs), (graph.value_info, inner):
            for name in names:
                self._texts(entry := entries.add(name=name), doc_string=declared[name].DocString())
                self._type(entry.type, declared[name].Type())

    def _node(self, node: NodeProto, table: Any, depth: int) -> None:
        self._texts(node, name=table.Name(), doc_string=table.DocString())
        self._texts(node, op_type=table.OpType(), domain=table.Domain())
        node.input.extend(self._names(table, "Inputs"))
        node.output.extend(self._names(table, "Outputs"))
        for entry in self._each(table, "Attributes"):
            self._attribute(node.attribute.add(), entry, depth)

    def _attribute(self, attribute: AttributeProto, table: Any, depth: int) -> None:
        self._texts(attribute, name=table.Name(), doc_string=table.DocString())
        attribute.type = table.Type()
        match attribute.type:
            case AttributeProto.FLOAT:
                attribute.f = table.F()
            case AttributeProto.INT:
                attribute.i = table.I()
            case AttributeProto.STRING:
                attribute.s = self._bytes(table.S())
            case AttributeProto.TENSOR:
                self._tensor(attribute.t, table.T())
            case AttributeProto.GRAPH:
                attribute.g.name = attribute.name
                self._graph(attribute.g, table.G(), depth + 1)
            case AttributeProto.FLOATS:
                attribute.floats.extend(self._numbers(table, "Floats"))
            case AttributeProto.INTS:
                attribute.ints.extend(self._numbers(table, "Ints"))
            case AttributeProto.STRINGS:
                attribute.strings.extend(map(self._bytes, self._each(table, "Strings")))
            case AttributeProto.TENSORS:
                for tensor in self._each(table, "Tensors"):
                    self._tensor(attribute.tensors.add(), tensor)
            case _:
                raise ValueError("onnxruntime writes no other kind")

    def _tensor(self, tensor: TensorProto, table: Any) -> None:
        self._texts(tensor, name=table.Name(), doc_string=table.DocString())
        tensor.data_type = table.DataType()
        tensor.dims.extend(self._numbers(table, "Dims"))
        tensor.string_data.extend(map(self._bytes, self._each(table, "StringData")))
        if size := table.RawDataLength():
            view = table.RawDataAsNumpy()
            offset = view.ctypes.data - self._address
            tensor.raw_data = (
                note(RAW_DATA, offset, size) if size > SMALL_BYTES else self._bytes(view.tobytes())
            )

    def _type(self, type_: TypeProto, table: Any) -> None:
        if table is None:
            return
        self._texts(type_, denotation=table.Denotation())
        kinds = _table("TypeInfoValue")
        classes = {
            kinds.tensor_type: "TensorTypeAndShape",
            kinds.sequence_type: "SequenceType",
            kinds.map_type: "MapType",
        }
        inner, place = _table(classes[table.ValueType()])(), table.Value()
        inner.Init(place.Bytes, place.Pos)
        if table.ValueType() == kinds.sequence_type:
            self._type(type_.sequence_type.elem_type, inner.ElemType())
        elif table.ValueType() == kinds.map_type:
            type_.map_type.key_type = inner.KeyType()
            self._type(type_.map_type.value_type, inner.ValueType())
        else:
            type_.tensor_type.elem_type = inner.ElemType()
            if inner.Shape() is not None:
                type_.tensor_type.shape.SetInParent()
                for dim in self._each(inner.Shape(), "Dim"):
                    self._dim(type_.tensor_type.shape.dim.add(), dim)

    def _dim(self, dim: Any, table: Any) -> None:
        self._texts(dim, denotation=table.Denotation())
        size = table.Value()
        if size is not None and size.DimType() == _table("DimensionValueType").VALUE:
            dim.dim_value = size.DimValue()
        elif size is not None:
            self._texts(dim, dim_param=size.DimParam())

    def _each(self, table: Any, field: str) -> Iterator[Any]:
        count = getattr(table, f"{field}Length")()
        self._spend(count * _ENTRY_COST)
        return map(getattr(table, field), range(count))

    def _numbers(self, table: Any, field: str) -> list[Any]:
        count = getattr(table, f"{field}Length")()
        self._spend(count * 8)
        return getattr(table, f"{field}AsNumpy")().tolist() if count else []

    def _names(self, table: Any, field: str) -> list[str]:
        return list(map(self._text, self._each(table, field)))

    def _texts(self, proto: Any, **fields: bytes | None) -> None:
        for name, data in fields.items():
            if data:
                setattr(proto, name, self._text(data))

    def _text(self, data: bytes | None) -> str:
        return self._bytes(data).decode(errors="backslashreplace")

    def _bytes(self, data: bytes | None) -> bytes:
        self._spend(len(data or b""))
        return data or b""

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise ValueError("it expands to far more than its size")
