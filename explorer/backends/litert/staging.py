"""A graph as the fields of a flatbuffer, by the names of the bindings' accessors. The worker packs them."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from explorer.dialects.tflite import schema
from explorer.dialects.tflite.notes import tensor_notes
from explorer.dialects.tflite.options import BLOB, UNIONS, option_values, table_for
from explorer.dialects.tflite.records import (
    DIALECT_NAME,
    OUTPUT_TYPE,
    RESOURCE,
    UPDATED_INPUTS,
    VARIANT,
    Grid,
    OpNotes,
    Sparsity,
    TensorNotes,
)
from explorer.dialects.tflite.tensors import encoded
from explorer.ir.diff import same_attribute
from explorer.ir.dtypes import DType, dtype_name
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node, ValueId
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.weight_file import WeightFile
from explorer.plugins.backend import Staged
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError

Fields: TypeAlias = dict[str, Any]  # Under "table" is the name of the table.


def stage(graph: Graph, folder: Path) -> Staged:
    if any(graph.type(value.id).dtype is None for value in graph.values):  # A pass has made it.
        graph = infer(graph)
    model = _Model(graph)
    main = model.subgraph(MAIN)
    is_handle = [_is_handle(graph.type(key).dtype) for key in graph.main.outputs]
    plan = {
        "path": str(folder / "model.tflite"),
        "model": _table("Model", Version=3, OperatorCodes=model.codes(), Subgraphs=model.subgraphs),
        "buffers": model.buffers,
        "inputs": [main.indices[key] for key in graph.main.inputs],
        "outputs": [
            main.indices[key] for key, skip in zip(graph.main.outputs, is_handle, strict=True) if not skip
        ],
        "initial": main.initial,
        "labels": [node.label for node in graph.order()],
    }
    return Staged(plan, model.files, [place for place, skip in enumerate(is_handle) if skip])


def _table(name: str, **fields: Any) -> Fields:
    return {"table": name, **fields}


def _is_handle(dtype: DType | None) -> bool:
    return dtype is not None and dtype in (RESOURCE, VARIANT)


class _Model:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.subgraphs: list[Fields] = []
        self.buffers: list[Any] = []  # After the empty one: each an array of bytes, or a place in a file.
        self.files: set[WeightFile] = set()
        self.kinds: dict[tuple[str, str, int], int] = {}
        self.types = {dtype: code for code, dtype in schema.dtypes().items()}
        self._buffer_of: dict[bytes | Stored, int] = {}

    def subgraph(self, block: BlockId) -> "_Subgraph":
        self.subgraphs.append(fields := _table("SubGraph"))
        made = _Subgraph(self, len(self.subgraphs) - 1)
        fields |= made.fields(block)
        return made

    def buffer(self, data: bytes | Stored) -> int:
        if data not in self._buffer_of:
            if isinstance(data, Stored) and data.file.is_at_path():
                self.files.add(data.file)
                self.buffers.append((str(data.file.path.absolute()), data.offset, data.size))
            else:
                self.buffers.append(
                    np.frombuffer(data.read() if isinstance(data, Stored) else data, np.uint8)
                )
            self._buffer_of[data] = len(self.buffers)
        return self._buffer_of[data]

    def codes(self) -> list[Fields]:
        known, found = schema.codes("BuiltinOperator"), []
        for name, domain, version in self.kinds:
            code = known["CUSTOM" if domain else name]
            old = min(code, known["PLACEHOLDER_FOR_GREATER_OP_CODES"])
            custom = name if domain else None
            found.append(
                _table(
                    "OperatorCode",
                    BuiltinCode=code,
                    DeprecatedBuiltinCode=old,
                    CustomCode=custom,
                    Version=version,
                )
            )
        return found


class _Subgraph:
    """A variable tensor is made for what an op changes in place. It holds the old value, and then the new."""

    def __init__(self, model: _Model, index: int) -> None:
        self._model, self._graph, self.index = model, model.graph, index
        self.indices: dict[ValueId, int] = {}
        self.initial: list[tuple[int, Any]] = []  # The variable tensors that start each run as a constant.
        self._tensors: list[Fields] = []
        self._overwritten: dict[ValueId, Node] = {}

    def fields(self, key: BlockId) -> Fields:
        block = self._graph.blocks[key]
        inputs = [self._index(each) for each in block.inputs]
        operators = [self._operator(node) for node in self._graph.order(key)]
        outputs = [self._index(each) for each in block.outputs]
        if key == MAIN:  # The script reaches variable tensors by their indices.
            inputs, outputs = (
                [at for at in side if not self._tensors[at].get("IsVariable")] for side in (inputs, outputs)
            )
        return {"Tensors": self._tensors, "Inputs": inputs, "Outputs": outputs, "Operators": operators}

    def _index(self, key: ValueId) -> int:
        value = self._graph.values[key]
        if key in self._overwritten:
            raise ModelError(
                f"'{value.name}' is needed after {self._overwritten[key].label} has changed it in place"
            )
        if key not in self.indices:
            known, notes = self._graph.type(key), tensor_notes(self._graph, key)
            if value.tensor is not None:
                self.indices[key] = self._constant(value.name, value.tensor, notes.grid)
                return self.indices[key]
            sizes = notes.shape if known.shape is None else known.shape
            usual = notes.shape if len(notes.shape) == len(sizes) else (1,) * len(sizes)
            shape = [dim if isinstance(dim, int) else size for dim, size in zip(sizes, usual, strict=True)]
            signature = [dim if isinstance(dim, int) else -1 for dim in sizes]
            self.indices[key] = self._tensor(
                value.name, known.dtype, shape, notes.grid, ShapeSignature=signature
            )
        return self.indices[key]

    def _tensor(self, name: str, dtype: DType | None, shape: Any, grid: Grid | None, **more: Any) -> int:
        if dtype is None or (code := self._model.types.get(dtype)) is None:
            known = "not known" if dtype is None else f"{dtype_name(dtype)}, which TFLite lacks"
            raise ModelError(f"the type of '{name}' is {known}")
        quantization = grid and self._quantization(name, grid)
        self._tensors.append(
            _table("Tensor", Name=name, Type=code, Shape=list(shape), Quantization=quantization, **more)
        )
        return len(self._tensors) - 1

    def _constant(self, name: str, tensor: Tensor, grid: Grid | None) -> int:
        data, sparsity = encoded(tensor)
        buffer = self._model.buffer(data) if data != b"" else 0
        return self._tensor(
            name, tensor.dtype, tensor.shape, grid, Buffer=buffer, Sparsity=sparsity and _sparsity(sparsity)
        )

    def _quantization(self, name: str, grid: Grid) -> Fields:
        if not grid.is_understood:
            raise ModelError(f"'{name}' is quantised in a way that is not read")
        if grid.blocks is None:
            scale, zero_point = np.frombuffer(grid.scale, "<f4"), np.frombuffer(grid.zero_point, "<i8")
            return _table(
                "QuantizationParameters", Scale=scale, ZeroPoint=zero_point, QuantizedDimension=grid.axis
            )
        size, *parts = grid.blocks
        scales, zeros = (
            -1 if each is None else self._constant(f"{name}/blocks", each, None) for each in parts
        )
        details = _table("BlockwiseQuantization", Scales=scales, ZeroPoints=zeros, BlockSize=size)
        return _table("QuantizationParameters", DetailsType=schema.BLOCKWISE, Details=details)

    def _operator(self, node: Node) -> Fields:
        kind, notes = node.kind, node.meta if isinstance(node.meta, OpNotes) else OpNotes(0)
        if kind.dialect != DIALECT_NAME or not (kind.domain or kind.name in schema.codes("BuiltinOperator")):
            raise ModelError(f"{node.label} is no op of TFLite that is known here")
        if not notes.is_understood:
            raise ModelError(f"{node.label} has options that are newer than those that are read")
        updated = node.attrs.get(UPDATED_INPUTS, ())
        own = len(node.outputs) - len(updated)
        inputs = [-1 if key is None else self._index(key) for key in node.inputs]
        for port, new in zip(updated, node.outputs[own:], strict=True):
            self._update(node, node.inputs[port], new)
        inner = (self._intermediate(*each) for each in notes.intermediates)
        return _table(
            "Operator",
            OpcodeIndex=self._model.kinds.setdefault(
                (kind.name, kind.domain, max(kind.version, 1)), len(self._model.kinds)
            ),
            Inputs=inputs,
            Outputs=[-1 if key is None else self._index(key) for key in node.outputs[:own]],
            Intermediates=list(inner) or None,
            **self._options(node, notes),
        )

    def _intermediate(self, dtype: DType | None, notes: TensorNotes) -> int:
        return self._tensor("intermediate", dtype, notes.shape, notes.grid)

    def _update(self, node: Node, old: ValueId, new: ValueId | None) -> None:
        index, value = self.indices[old], self._graph.values[old]
        tensor = self._tensors[index]
        if value.producer is not None and not tensor.get("IsVariable"):
            raise ModelError(f"the state of {node.label} has to be a variable, an input or a constant")
        if value.tensor is not None:
            self.initial.append((index, value.tensor.array()))
        tensor |= {"IsVariable": True, "Buffer": 0}
        self._overwritten[old] = node
        if new is not None:
            self.indices[new] = index

    def _options(self, node: Node, notes: OpNotes) -> Fields:
        table = "" if node.kind.domain else notes.options
        attrs = {name: each for name, each in node.attrs.items() if name != UPDATED_INPUTS}
        if not (table or node.kind.domain) and (given := frozenset(attrs) - {OUTPUT_TYPE, *notes.fixed}):
            table = table_for(node.op, given)
        known = schema.fields(table) if table else {}
        for name in (attrs.keys() | notes.fixed.keys()) - {*known, OUTPUT_TYPE}:
            if name not in notes.fixed:
                raise ModelError(f"{node.label} has no option '{name}'")
            if not same_attribute(attrs.get(name), notes.fixed[name]):
                raise ModelError(f"{node.label} is run only with the '{name}' that its file gives")
        if not table:
            return {"CustomOptions": np.frombuffer(notes.blob, np.uint8) if notes.blob else None}
        bodies = {name: self._model.subgraph(body).index for name, body in node.bodies.items()}
        try:
            values = option_values(table, attrs | ({BLOB: notes.blob} if notes.blob else {}), bodies)
        except ValueError as error:
            raise ModelError(f"{node.label} {error}") from None
        union = next(each for each in UNIONS if table in schema.codes(each))
        return {f"{union}Type": schema.codes(union)[table], union: _table(table, **values)}


def _sparsity(sparsity: Sparsity) -> Fields:
    kind = schema.codes("SparseIndexVector")["Int32Vector"]
    levels = [
        _table("DimensionMetadata", DenseSize=size)
        if segments is None
        else _table(
            "DimensionMetadata",
            Format=schema.codes("DimensionType")["SPARSE_CSR"],
            DenseSize=size,
            ArraySegmentsType=kind,
            ArraySegments=_table("Int32Vector", Values=segments.astype("<i4")),
            ArrayIndicesType=kind,
            ArrayIndices=_table("Int32Vector", Values=indices.astype("<i4")),
        )
        for size, segments, indices in sparsity.levels
    ]
    order, blocked = list(sparsity.order), list(sparsity.blocked_axes) or None
    return _table("SparsityParameters", TraversalOrder=order, BlockMap=blocked, DimMetadata=levels)
