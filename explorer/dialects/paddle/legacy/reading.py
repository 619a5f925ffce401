"""Turns ops that write variables in place into dataflow.

Each write makes a new value. The outer variables that a sub-block writes are its owner's `carried`
ports: they enter the body as inputs, and their last values leave it as outputs.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from explorer.dialects.paddle.legacy.attributes import OpAttributes
from explorer.dialects.paddle.legacy.survey import Statement, Survey, Variable, is_statistic
from explorer.dialects.paddle.ops.arguments import CARRIED, INPUT_SLOTS, OUTPUT_SLOTS, arrange
from explorer.dialects.paddle.ops.table import signature
from explorer.dialects.paddle.parameters import read_parameters
from explorer.dialects.paddle.records import DIALECT_NAME, LEGACY, Attributes, OpMeta, op_kind, unread_results
from explorer.dialects.paddle.schema import messages
from explorer.dialects.paddle.updates import with_variables
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Header, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ops.meaning import meaning
from explorer.support.errors import ModelError, model_errors

_PENDING = Node(-1, "", op_kind("", LEGACY), (), ())  # Keeps a node's place while its bodies are read.


def read_program(data: bytes, path: Path) -> Graph:
    with model_errors(path):
        try:
            program = messages.ProgramDesc.FromString(data)
            if not program.blocks or not program.blocks[0].ops:
                raise ModelError("not a Paddle program: it holds no ops")
            survey = Survey(program)
        except DecodeError:
            raise ModelError("not a Paddle program, or one that is cut short or damaged") from None
    return _Reader(program, survey, path).read()


class _Form(NamedTuple):
    """What ops with the same name, attributes and slots share."""

    kind: OpKind
    attrs: Attributes
    inputs: Sequence[int | None]  # For each port, its place among those that the file lists.
    outputs: Sequence[int | None]
    of_fixed_type: Sequence[int]  # Output ports whose element type is not the file's to say.


class _Reader:
    def __init__(self, program: Any, survey: Survey, path: Path) -> None:
        self._program, self._survey, self._path = program, survey, path
        self._nodes: list[Node] = []
        self._values: list[Value] = []
        self._blocks: list[Block] = []
        self._current: dict[Variable, ValueId] = {}
        self._versions: dict[str, list[ValueId]] = {}
        self._free: dict[BlockId, list[ValueId]] = {}  # Read before anything writes them.
        self._homes: dict[int, BlockId] = {}  # By the index of a block in the file.
        self._forms: dict[tuple[object, ...], _Form] = {}

    def read(self) -> Graph:
        parameters = self._survey.parameters()
        tensors, problems = read_parameters(self._path, {name: v.type for name, v in parameters.items()})
        updated = {}
        for name, tensor in tensors.items():
            variable = parameters[name]
            key = self._current[variable] = len(self._values)
            self._versions[name] = [key]
            # One that is written is an input with a default, so that no pass takes it as fixed.
            is_written = variable.writes > 0
            self._values.append(
                Value(key, name, None, MAIN, tensor.type, tensor, is_written, (), variable.record)
            )
            if is_written:
                updated[key] = variable
        self._read_block(0, "", None, ())
        self._mark_interface(list(updated))
        graph = Graph.build(self._header(), self._nodes, self._values, self._blocks, problems)
        return with_variables(graph, {key: self._current[variable] for key, variable in updated.items()})

    def _header(self) -> Header:
        properties = {"format": "ProgramDesc"}
        if version := self._program.version.version:
            properties["Paddle version"] = f"{version // 10**6}.{version // 1000 % 1000}.{version % 1000}"
        name = self._path.stem if self._path.suffix else self._path.parent.name
        return Header(DIALECT_NAME, name, self._path, properties=properties, meta=self._program)

    def _read_block(
        self, index: int, name: str, owner: NodeId | None, carried: Sequence[Variable]
    ) -> BlockId:
        key = self._homes[index] = len(self._blocks)
        self._blocks.append(Block(key))
        before = {variable: self._current[variable] for variable in carried if variable in self._current}
        inputs = [self._define(variable, None, key) for variable in carried]
        for place, statement in enumerate(self._survey.statements[index]):
            self._read_op(statement, key, place)
        outputs = tuple(self._current.pop(variable) for variable in carried)
        self._current |= before
        meta = self._program.blocks[index]
        self._blocks[key] = Block(key, name, (*inputs, *self._free.get(key, ())), outputs, owner, meta)
        return key

    def _read_op(self, statement: Statement, block: BlockId, place: int) -> None:
        record, op, scope, attributes, reads, results, carried = statement
        key = len(self._nodes)
        self._nodes.append(_PENDING)
        read = [None if variable is None else self._read(variable) for _, variable in reads]
        if carried:
            read += map(self._current.get, carried)
            ports, changed = [(CARRIED, variable) for variable in carried], set(carried)
            reads, results = [*reads, *ports], [*(each for each in results if each[1] not in changed), *ports]
        bodies = {
            name: self._read_block(each, name, key, carried) for name, each in attributes.bodies.items()
        }
        made = [
            None if variable is None else self._define(variable, key, block, op) for _, variable in results
        ]
        form = self._form(op, attributes, tuple([slot for slot, _ in reads]), tuple([s for s, _ in results]))
        inputs = tuple([None if at is None else read[at] for at in form.inputs])
        outputs = tuple([None if at is None else made[at] for at in form.outputs])
        for port in form.of_fixed_type:
            self._drop_default_type(outputs[port])
        name, meta = self._name(scope, outputs), OpMeta(record, form.attrs)
        self._nodes[key] = Node(
            key, name, form.kind, inputs, outputs, form.attrs, block, place, bodies, (), meta
        )

    def _form(self, op: str, given: OpAttributes, reads: tuple[str, ...], results: tuple[str, ...]) -> _Form:
        key = op, id(given), reads, results
        if key not in self._forms:
            kind = op_kind(op, LEGACY)
            inputs, input_slots = arrange(signature(kind).inputs, reads)
            outputs, output_slots = arrange(signature(kind).outputs, results)
            layouts = {INPUT_SLOTS: input_slots, OUTPUT_SLOTS: output_slots}
            unusual = {name: slots for name, slots in layouts.items() if slots is not None}
            dtypes = meaning(kind).dtypes[: len(outputs)]
            fixed = [port for port, each in enumerate(dtypes) if isinstance(each, np.dtype)]
            attrs = Attributes(given.values | unusual, given.values.spellings)
            self._forms[key] = _Form(kind, attrs, inputs, outputs, fixed)
        return self._forms[key]

    def _drop_default_type(self, key: ValueId | None) -> None:
        """A variable is f32 until something says otherwise, and early versions seldom did for indices."""
        if key is not None and (value := self._values[key]).declared.dtype == np.float32:
            self._values[key] = value._replace(declared=Type(shape=value.declared.shape))

    def _read(self, variable: Variable) -> ValueId:
        if variable not in self._current:
            home = self._homes[variable.block]
            self._free.setdefault(home, []).append(self._define(variable, None, home))
        return self._current[variable]

    def _define(self, variable: Variable, node: NodeId | None, block: BlockId, op: str = "") -> ValueId:
        """The variable's next value."""
        key, declared = len(self._values), variable.type
        versions = self._versions.setdefault(variable.name, [])
        name = f"{variable.name}@{len(versions)}" if versions else variable.name
        versions.append(key)
        is_result = node is not None and op != "feed"
        if variable.writes > 1 and not declared.containers and (is_result or block != MAIN):
            declared = UNKNOWN_TYPE  # The file has one type for all that the variable holds in turn.
        elif is_result and declared.shape in ((), (1,)):
            # Early versions have no scalars, and write no dims where they know none.
            declared = Type(declared.dtype)
        self._values.append(Value(key, name, node, block, declared, None, False, (), variable.record))
        if not is_statistic(op, variable):
            self._current[variable] = key
        return key

    def _name(self, scope: str, outputs: Sequence[ValueId | None]) -> str:
        """Ops have no names, so each goes by its first result, within its name scope."""
        for key in outputs:
            if key is not None:
                return f"{scope}/{self._values[key].name}" if scope else self._values[key].name
        return ""

    def _mark_interface(self, updated: Sequence[ValueId]) -> None:
        fed = [key for node in self._in_column_order("feed") for key in node.results]
        fetched = [key for node in self._in_column_order("fetch") for key in node.inputs if key is not None]
        fetched = fetched or unread_results(self._nodes)
        main = self._blocks[MAIN]
        self._blocks[MAIN] = main._replace(inputs=(*fed, *main.inputs, *updated), outputs=tuple(fetched))
        ports = {*fed, *fetched}
        for key in fetched:  # An output goes by its variable's plain name.
            last = self._values[key]
            first = self._values[self._versions[last.meta.name][0]]
            if first.producer is not None and first.name == last.meta.name and first.id not in ports:
                self._values[first.id] = first._replace(name=f"{first.name}@0")
                self._values[key] = last._replace(name=first.name)

    def _in_column_order(self, op: str) -> list[Node]:
        kind = op_kind(op, LEGACY)
        found = [node for node in self._nodes if node.kind == kind]
        if not all(isinstance(node.attrs.get("col", 0), int) for node in found):
            raise ModelError(f"{self._path}: a {op} op has a 'col' that is no number")
        return sorted(found, key=lambda node: node.attrs.get("col", 0))
