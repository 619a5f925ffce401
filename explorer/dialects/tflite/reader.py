"""A file's subgraphs as one graph. A subgraph becomes a body of each op that calls it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import tflite

from explorer.dialects.names import UniqueNames
from explorer.dialects.tflite.emit import TFLiteEmitter
from explorer.dialects.tflite.notes import node_name, writer_name
from explorer.dialects.tflite.ops import usual_types
from explorer.dialects.tflite.ops.layers import RECURRENT
from explorer.dialects.tflite.properties import read_properties
from explorer.dialects.tflite.records import DIALECT_NAME, OUTPUT_TYPE, SUBGRAPH, UPDATED_INPUTS, OpNotes
from explorer.dialects.tflite.subgraphs import (
    Operator,
    Signature,
    Subgraph,
    read_buffers,
    read_signatures,
    read_subgraphs,
)
from explorer.dialects.tflite.tables import Damaged, Source
from explorer.dialects.tflite.tensors import Entry, absent
from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, Block, BlockId, Header, Node, NodeId, OpKind, Problem, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.validate import check_acyclic
from explorer.ir.weight_file import WeightFile
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import ModelError

_IDENTIFIER = b"TFL3"
_DEEPEST = 64
# Subgraphs that call each other many times could otherwise expand without end.
_MOST_COPIES, _ALWAYS_ALLOWED = 16, 200_000


def read_file(path: Path) -> Graph:
    file = WeightFile(path)
    if file.missing:
        raise ModelError(f"{path}: the file {file.fault}")
    if file.size < 8 or file.read(4, 4) != _IDENTIFIER:
        raise ModelError(f"{path}: not a TFLite model: it does not have TFL3 in its bytes 4 to 7")
    source = Source(file)
    try:
        model = source.root(tflite.Model)
        buffers = read_buffers(source, model)
        subgraphs = read_subgraphs(source, model, buffers)
        signatures = read_signatures(source, model, subgraphs)
        properties = read_properties(source, model, buffers, signatures)
        main = next((each.key for each in signatures if each.subgraph == 0), None)
        header = Header(DIALECT_NAME, path.stem, path, properties=MappingProxyType(properties), meta=main)
        return _Model(file, subgraphs, signatures).graph(header)
    except Damaged as error:
        raise ModelError(f"{path}: the file is cut off or damaged: {error}") from None


class _Model:
    def __init__(
        self, file: WeightFile, subgraphs: Sequence[Subgraph], signatures: Sequence[Signature]
    ) -> None:
        self.file, self.subgraphs, self.signatures = file, subgraphs, signatures
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks: list[Block] = []
        self.problems: list[Problem] = []
        self.is_ordered = True
        self.initializer: NodeId | None = None  # The latest CALL_ONCE.
        self.states_ranks = any(entry.states_rank for each in subgraphs for entry in each.tensors)
        self._attrs: dict[str, Mapping[str, Any]] = {}
        self._calling: list[int] = []
        self._read: set[int] = set()
        self._budget = _ALWAYS_ALLOWED + _MOST_COPIES * sum(map(_size, subgraphs))

    def graph(self, header: Header) -> Graph:
        self.block(0, None)
        keys = {each.subgraph: each.key for each in reversed(self.signatures)}
        operators = (each for subgraph in self.subgraphs for each in subgraph.operators)
        called = {index for each in operators for index in each.subgraphs.values()}
        for index in sorted(range(len(self.subgraphs)), key=called.__contains__):
            if index not in self._read or (index in keys and index in called and index):
                self.initializer = None
                attrs = {"signature": keys[index]} if index in keys else EMPTY
                name = keys.get(index) or self.subgraphs[index].name or f"subgraph_{index}"
                self.call(self.node(name, SUBGRAPH, (), (), attrs, 0), {"body": index})
        graph = Graph.build(header, self.nodes, self.values, self.blocks, self.problems)
        if not self.is_ordered:
            check_acyclic(graph)
        return graph

    def block(self, index: int, owner: NodeId | None) -> BlockId:
        self._budget -= _size(self.subgraphs[index])
        if index in self._calling:
            raise Damaged(f"subgraph {index} calls itself")
        if len(self._calling) >= _DEEPEST or self._budget < 0:
            raise ModelError(f"{self.file.path}: its subgraphs call each other too deeply or too often")
        self._read.add(index)
        self._calling.append(index)
        key = len(self.blocks)
        self.blocks.append(Block(key))
        inputs, outputs = _Block(self, index, key).read()
        self.blocks[key] = Block(key, self.subgraphs[index].name, inputs, outputs, owner)
        self._calling.pop()
        return key

    def call(self, key: NodeId, subgraphs: Mapping[str, int]) -> None:
        bodies = {name: self.block(index, key) for name, index in subgraphs.items()}
        self.nodes[key] = self.nodes[key]._replace(bodies=MappingProxyType(bodies))

    def node(
        self,
        name: str,
        kind: OpKind,
        inputs: tuple[ValueId | None, ...],
        outputs: tuple[ValueId | None, ...],
        attrs: Mapping[str, Any],
        block: BlockId,
        meta: object = None,
    ) -> NodeId:
        key = len(self.nodes)
        # Inference works once for all nodes that share their attributes.
        if attrs and not (isinstance(meta, OpNotes) and meta.fixed):
            attrs = self._attrs.setdefault(repr(attrs), attrs)
        # A table is filled by the subgraph that runs once, so a part of the model that has it needs that too.
        controls = (self.initializer,) if kind.name == "HASHTABLE" and self.initializer is not None else ()
        self.nodes.append(Node(key, name, kind, inputs, outputs, attrs, block, key, EMPTY, controls, meta))
        for each in outputs:
            if each is not None:
                self.values[each] = self.values[each]._replace(producer=key)
        return key


def _size(subgraph: Subgraph) -> int:
    return 1 + len(subgraph.tensors) + len(subgraph.operators)


class _Block:
    """An op that changes a variable tensor in place gets an output for the new value."""

    def __init__(self, model: _Model, index: int, key: BlockId) -> None:
        self._model, self._key = model, key
        self._subgraph = subgraph = model.subgraphs[index]
        self._names = UniqueNames()
        self._latest: dict[int, ValueId] = {}  # By tensor.
        self._awaited: set[int] = set()  # Tensors that are read before the op that makes them.
        self._variables: dict[int, ValueId] = {}  # What each is read as.
        self._made = {each for operator in subgraph.operators for each in operator.outputs}
        self._aliases: dict[int, list[str]] = {}
        taken = {entry.name for entry in subgraph.tensors}
        for signature in (each for each in model.signatures if each.subgraph == index):
            for name, tensor in (*signature.inputs.items(), *signature.outputs.items()):
                if name and name not in taken:
                    taken.add(name)
                    self._aliases.setdefault(tensor, []).append(name)

    def read(self) -> tuple[tuple[ValueId, ...], tuple[ValueId, ...]]:
        inputs = tuple(map(self._input, self._subgraph.inputs))
        for operator in self._subgraph.operators:
            self._operator(operator)
        outputs = tuple(self._read(each, None) for each in self._subgraph.outputs)
        for tensor, first in self._variables.items():
            name = self._model.values[first].name
            kind, attrs, _ = _emitter().variable_writer(name)
            self._model.node(writer_name(name), kind, (self._latest[tensor],), (), attrs, self._key)
        return inputs, outputs

    def _value(self, tensor: int, data: Tensor | None = None) -> ValueId:
        """A new value, which the tensor holds from now on."""
        entry, values = self._subgraph.tensors[tensor], self._model.values
        is_first = tensor not in self._latest
        name = self._names.claim(entry.name if is_first else f"{entry.name}@1")
        aliases = tuple(self._aliases.get(tensor, ())) if is_first else ()
        key = self._latest[tensor] = len(values)
        declared = entry.type if data is None or entry.tensor else data.type
        values.append(Value(key, name, None, self._key, declared, data, False, aliases, entry.notes))
        return key

    def _input(self, tensor: int) -> ValueId:
        entry, values = self._subgraph.tensors[tensor], self._model.values
        key = self._value(tensor, entry.tensor)
        if entry.tensor is not None:
            values[key] = values[key]._replace(overridable=True)
        elif entry.type.shape is None and not self._model.states_ranks and self._key == 0:
            values[key] = values[key]._replace(declared=Type(entry.type.dtype, Shape()))
        return key

    def _read(self, tensor: int, reader: Operator | None) -> ValueId:
        if (key := self._latest.get(tensor)) is not None:
            return key
        entry, model = self._subgraph.tensors[tensor], self._model
        if entry.is_variable and entry.type.dtype is not None:
            return self._variable(tensor, entry)
        if entry.tensor is None and tensor in self._made:
            model.is_ordered = False
            self._awaited.add(tensor)
            return self._value(tensor)
        fault = f"holds no data for '{entry.name}'"
        data = entry.tensor or absent(model.file, entry.type.dtype, entry.notes.shape, fault)
        key = self._value(tensor, data)
        is_scratch = entry.tensor is None and reader is not None and reader.kind.domain  # As an NPU's is.
        if data.stored and data.missing and not is_scratch and not model.problems:
            model.problems.append(Problem("weights", f"{model.file.path.name} {data.stored.file.fault}"))
        return key

    def _variable(self, tensor: int, entry: Entry) -> ValueId:
        """It starts as zero, which for i8 is the zero point."""
        values, grid, initial = self._model.values, entry.notes.grid, entry.tensor
        held = Type(entry.type.dtype, Shape(max(size, 0) for size in entry.notes.shape))
        if initial is None and grid and any(grid.zero_point) and same_dtype(held.dtype, np.dtype(np.int8)):
            zero = np.frombuffer(grid.zero_point, np.int8, 1).reshape(())  # Its lowest byte.
            sizes = tuple(max(size, 0) for size in entry.notes.shape)
            initial = Tensor(zero.dtype, sizes, lambda _: np.full(sizes, zero))
        inputs: tuple[ValueId, ...] = ()
        if initial is not None:
            inputs, name = (len(values),), self._names.claim(f"{entry.name}/initial")
            values.append(Value(len(values), name, None, self._key, initial.type, initial, meta=entry.notes))
        key = self._variables[tensor] = self._value(tensor)
        kind, attrs, _ = _emitter().variable_reader(values[key].name, held)
        self._model.node(node_name(values[key].name), kind, inputs, (key,), attrs, self._key)
        return key

    def _written(self, tensor: int) -> ValueId:
        if tensor in self._awaited:
            self._awaited.remove(tensor)
            return self._latest[tensor]
        if self._subgraph.tensors[tensor].is_variable:
            self._read(tensor, None)
        return self._value(tensor)

    def _operator(self, operator: Operator) -> None:
        model, tensors, attrs = self._model, self._subgraph.tensors, operator.attrs
        inputs = tuple([None if each < 0 else self._read(each, operator) for each in operator.inputs])
        outputs = [None if each < 0 else self._written(each) for each in operator.outputs]
        given, made = (
            [None if each < 0 else tensors[each].type.dtype for each in side]
            for side in (operator.inputs, operator.outputs)
        )
        usual = usual_types(operator.kind, given, len(made))
        if usual is not None and not all(map(same_dtype, usual, made)):
            attrs = MappingProxyType({**attrs, OUTPUT_TYPE: made[0] if len(made) == 1 else tuple(made)})
        if updated := self._updated_inputs(operator):
            attrs = MappingProxyType({**attrs, UPDATED_INPUTS: updated})
            outputs += [self._value(operator.inputs[port]) for port in updated]
        name = next((node_name(model.values[each].name) for each in outputs if each is not None), "")
        key = model.node(name, operator.kind, inputs, tuple(outputs), attrs, self._key, operator.notes)
        if operator.subgraphs:
            model.call(key, operator.subgraphs)
            if operator.kind.name == "CALL_ONCE":
                model.initializer = key

    def _updated_inputs(self, operator: Operator) -> tuple[int, ...]:
        may_write = bool(operator.kind.domain) or operator.kind.name in RECURRENT
        if not (may_write or operator.mutating):
            return ()
        writes = [True] * len(operator.inputs) if may_write else operator.mutating
        ports = enumerate(zip(operator.inputs, writes, strict=False))
        tensors = self._subgraph.tensors
        return tuple(
            port for port, (each, is_set) in ports if is_set and each >= 0 and tensors[each].is_variable
        )


def _emitter() -> TFLiteEmitter:
    return TFLiteEmitter(dialect_named(DIALECT_NAME))
