"""Turns ops that write variables in place into dataflow.

Each write makes a new value. The outer variables that a sub-block writes are its owner's `carried`
ports: they enter the body as inputs, and their last values leave it as outputs.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from explorer.dialects.paddle import schema
from explorer.dialects.paddle.legacy import attributes
from explorer.dialects.paddle.ops.ports import CARRIED, LAYOUTS, REFERENCE, arrange
from explorer.dialects.paddle.ops.table import signature
from explorer.dialects.paddle.parameters import read_parameters
from explorer.dialects.paddle.records import (
    DIALECT,
    LEGACY,
    MAX_NESTING,
    SEQUENCE,
    Attributes,
    OpMeta,
    dtype_of,
    op_kind,
    read_shape,
)
from explorer.ir.errors import ModelError
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Header, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ops.meaning import meaning

NO_VARIABLE = "@EMPTY@"
# Slots that only repeat what a body reads and writes, or hold Paddle's bookkeeping.
DERIVED_INPUTS = {"feed": ("X",), "while": ("X", "Condition"), "conditional_block": ("Input",)}
DERIVED_OUTPUTS = {"fetch": ("Out",), "while": ("Out", "StepScopes"), "conditional_block": ("Out", "Scope")}

_Variable = tuple[int, str]  # The index of the block that declares it, and its name.


def read_program(data: bytes, path: Path) -> Graph:
    try:
        program = schema.messages.Program.FromString(data)
        if not program.blocks or not program.blocks[0].ops:
            raise ModelError(f"{path}: not a Paddle program: it holds no ops")
        return _Reader(program, path).read()
    except (DecodeError, UnicodeDecodeError):
        raise ModelError(f"{path}: not a Paddle program, or one that is cut short or damaged") from None


def declared_type(variable: Any) -> Type:
    """Raises ValueError."""
    kind = variable.type.kind
    if kind == schema.ARRAY:  # Its stored shape is that of one element, if of any.
        return Type(containers=SEQUENCE)
    if kind != schema.TENSOR:
        return UNKNOWN_TYPE
    tensor = variable.type.dense.tensor
    return Type(dtype_of(tensor.data_type), read_shape(tensor.dims))


def block_indexes(op: Any) -> dict[str, int]:
    found = {}
    for each in op.attrs:
        if each.type == attributes.BLOCK:
            found[each.name] = each.block_idx
        elif each.type == attributes.BLOCKS:
            found |= {f"{each.name}[{at}]": index for at, index in enumerate(each.blocks_idx)}
    return found


class _Reader:
    def __init__(self, program: Any, path: Path) -> None:
        self._program, self._path = program, path
        self._nodes: list[Node] = []
        self._values: list[Value] = []
        self._blocks: list[Block] = []
        self._declarations: dict[_Variable, Any] = {}
        self._types: dict[_Variable, Type] = {}
        self._parents: dict[int, int] = {}
        self._written: dict[int, dict[_Variable, None]] = {}  # By block: what it writes of those around it.
        self._writes: Counter[_Variable] = Counter()
        self._current: dict[_Variable, ValueId] = {}
        self._versions: dict[str, list[ValueId]] = {}
        self._free: dict[BlockId, list[ValueId]] = {}  # Read before anything writes them.
        self._homes: dict[int, BlockId] = {}
        self._shared: dict[tuple[object, ...], Attributes] = {}

    def read(self) -> Graph:
        self._survey(0, 0)
        fed = {
            name for op in self._program.blocks[0].ops if op.type == "feed" for _, name in _listed(op.outputs)
        }
        stored = {
            name: self._types[index, name]
            for (index, name), variable in self._declarations.items()
            if variable.persistable and variable.type.kind == schema.TENSOR and name not in fed
        }
        tensors, problems = read_parameters(self._path, stored)
        updated = []
        for name, tensor in tensors.items():
            key = self._define((0, name), None, MAIN)
            # One that the program updates is an input with a default, so that no pass takes it as fixed.
            changes = self._writes[0, name] > 0
            self._values[key] = self._values[key]._replace(
                declared=tensor.type, tensor=tensor, overridable=changes
            )
            updated += [key] if changes else []
        self._read_block(0, "", None, ())
        self._mark_interface(updated)
        version = self._program.version.version
        properties = {"format": "ProgramDesc"}
        if version:
            properties["Paddle version"] = f"{version // 10**6}.{version // 1000 % 1000}.{version % 1000}"
        name = self._path.stem if self._path.suffix else self._path.parent.name
        header = Header(DIALECT, name, self._path, properties=properties, meta=self._program)
        return Graph.build(header, self._nodes, self._values, self._blocks, problems)

    def _survey(self, index: int, depth: int) -> None:
        """Find what each block declares and writes."""
        block = self._program.blocks[index]
        for variable in block.vars:
            key = (0 if variable.persistable else index, _text(variable.name))
            try:
                self._types.setdefault(key, declared_type(variable))
            except ValueError as error:
                raise ModelError(f"{self._path}: the variable '{variable.name}': {error}") from None
            self._declarations.setdefault(key, variable)
        written: dict[_Variable, None] = {}
        for place, op in enumerate(block.ops):
            try:
                inner = self._survey_bodies(op, index, depth)
                own = [
                    self._resolve(name, index)
                    for _, name in _listed(op.outputs, DERIVED_OUTPUTS.get(op.type))
                ]
            except ValueError as error:
                raise self._refusal(op, index, place, error) from None
            for target in (*inner, *own):
                if target is not None and not self._is_statistic(op, target):
                    self._writes[target] += 1
                    written[target] = None
        self._written[index] = {key: None for key in written if key[0] != index}

    def _survey_bodies(self, op: Any, index: int, depth: int) -> list[_Variable]:
        found: list[_Variable] = []
        for inner in block_indexes(op).values():
            if not 0 < inner < len(self._program.blocks) or inner in self._parents:
                raise ValueError(f"its block {inner} does not exist, or belongs to another op too")
            if depth >= MAX_NESTING:
                raise ValueError(f"blocks are nested more than {MAX_NESTING} deep")
            self._parents[inner] = index
            self._survey(inner, depth + 1)
            found += self._written[inner]
        return found

    def _is_statistic(self, op: Any, variable: _Variable) -> bool:
        """Batch norm names its running statistics as outputs even where it leaves them alone."""
        return op.type in ("batch_norm", "sync_batch_norm") and bool(self._declarations[variable].persistable)

    def _resolve(self, name: str, index: int) -> _Variable | None:
        if name == NO_VARIABLE:
            return None
        while (index, name) not in self._declarations:
            if index not in self._parents:
                raise ValueError(f"no block declares its variable '{name}'")
            index = self._parents[index]
        return index, name

    def _read_block(
        self, index: int, name: str, owner: NodeId | None, carried: Sequence[_Variable]
    ) -> BlockId:
        key = self._homes[index] = len(self._blocks)
        self._blocks.append(Block(key))
        before = {variable: self._current.get(variable) for variable in carried}
        inputs = [self._define(variable, None, key) for variable in carried]
        for place, op in enumerate(self._program.blocks[index].ops):
            try:
                self._read_op(op, index, place)
            except ValueError as error:
                raise self._refusal(op, index, place, error) from None
        outputs = tuple(self._current[variable] for variable in carried)
        for variable, value in before.items():
            if value is None:
                del self._current[variable]
            else:
                self._current[variable] = value
        meta = self._program.blocks[index]
        self._blocks[key] = Block(key, name, (*inputs, *self._free.get(key, ())), outputs, owner, meta)
        return key

    def _read_op(self, op: Any, index: int, place: int) -> None:
        kind, block, key = op_kind(_text(op.type), LEGACY), self._homes[index], len(self._nodes)
        self._nodes.append(Node(key, "", kind, (), ()))
        named = [*_listed(op.inputs, DERIVED_INPUTS.get(op.type)), *_references(op)]
        reads = [(slot, self._read(self._resolve(name, index))) for slot, name in named]
        targets = [
            (slot, self._resolve(name, index))
            for slot, name in _listed(op.outputs, DERIVED_OUTPUTS.get(op.type))
        ]
        indexes = block_indexes(op)
        carried = self._carried(op, index, indexes, targets)
        reads += [(CARRIED, self._current.get(variable)) for variable in carried]
        bodies = {name: self._read_block(inner, name, key, carried) for name, inner in indexes.items()}
        targets = [each for each in targets if each[1] not in carried] + [(CARRIED, each) for each in carried]
        made = [
            (
                slot,
                None
                if variable is None
                else self._define(variable, key, block, self._is_statistic(op, variable)),
            )
            for slot, variable in targets
        ]
        ports = signature(kind)
        (inputs, input_slots), (outputs, output_slots) = (
            arrange(ports.inputs, reads),
            arrange(ports.outputs, made),
        )
        if op.type in ("feed", "fetch") and (None in (*inputs, *outputs) or len((*inputs, *outputs)) != 1):
            raise ValueError("it should name one variable")
        if op.type in ("feed", "fetch") and block != MAIN:
            raise ValueError("it belongs in the main block")
        self._drop_default_types(kind, outputs)
        attrs = self._attributes(op, input_slots, output_slots)
        self._nodes[key] = Node(
            key,
            self._name(op, outputs),
            kind,
            inputs,
            outputs,
            attrs,
            block,
            place,
            bodies,
            (),
            OpMeta(op, attrs),
        )

    def _drop_default_types(self, kind: OpKind, outputs: Sequence[ValueId | None]) -> None:
        """A variable is f32 until something says otherwise, and early versions seldom did for indices."""
        for key, fixed in zip(outputs, meaning(kind).dtypes, strict=False):
            if (
                key is not None
                and isinstance(fixed, np.dtype)
                and self._values[key].declared.dtype == np.float32
            ):
                value = self._values[key]
                self._values[key] = value._replace(declared=Type(shape=value.declared.shape))

    def _carried(
        self, op: Any, index: int, bodies: dict[str, int], targets: Sequence[tuple[str, _Variable | None]]
    ) -> list[_Variable]:
        """The variables that the op changes in part, or only in some runs. A loop's condition comes first."""
        found: list[_Variable | None] = []
        if op.type == "write_to_array":
            found = [variable for _, variable in targets]
        elif op.type == "while":
            found = [self._resolve(name, index) for slot, name in _listed(op.inputs) if slot == "Condition"]
            if len(found) != 1:
                raise ValueError("it should have one condition")
        found += (variable for inner in bodies.values() for variable in self._written[inner])
        return [variable for variable in dict.fromkeys(found) if variable is not None]

    def _read(self, variable: _Variable | None) -> ValueId | None:
        if variable is not None and variable not in self._current:
            home = self._homes[variable[0]]
            self._free.setdefault(home, []).append(self._define(variable, None, home))
        return None if variable is None else self._current[variable]

    def _define(
        self, variable: _Variable, node: NodeId | None, block: BlockId, aside: bool = False
    ) -> ValueId:
        key, declared, declaration = len(self._values), self._types[variable], self._declarations[variable]
        versions = self._versions.setdefault(variable[1], [])
        name = f"{variable[1]}@{len(versions)}" if versions else variable[1]
        versions.append(key)
        is_result = node is not None and self._nodes[node].op != "feed"
        is_input = not is_result and block == MAIN
        if not (declared.containers or is_input) and self._writes[variable] > 1:
            declared = UNKNOWN_TYPE  # The file has one type for all that the variable holds in turn.
        elif is_result and declared.shape in ((), (1,)):
            declared = Type(
                declared.dtype
            )  # Early versions have no scalars, and no dims where they know none.
        self._values.append(Value(key, name, node, block, declared, meta=declaration))
        if not aside:
            self._current[variable] = key
        return key

    def _attributes(self, op: Any, *layouts: tuple[str, ...] | None) -> Attributes:
        skipped = (attributes.BLOCK, attributes.BLOCKS, attributes.VARIABLE, attributes.VARIABLES)
        shown = [each for each in op.attrs if each.name not in attributes.HIDDEN and each.type not in skipped]
        key = (*layouts, *[each.SerializeToString() for each in shown])
        if key not in self._shared:
            decoded = {_text(each.name): attributes.decode(each) for each in shown}
            decoded |= {
                name: layout for name, layout in zip(LAYOUTS, layouts, strict=True) if layout is not None
            }
            self._shared[key] = Attributes(decoded, {each.name: each for each in shown})
        return self._shared[key]

    def _name(self, op: Any, outputs: Sequence[ValueId | None]) -> str:
        """Ops have no names, so each goes by its first result, within its name scope."""
        first = next((self._values[key].name for key in outputs if key is not None), "")
        scope = next((_text(each.s) for each in op.attrs if each.name == "op_namescope"), "").strip("/")
        return f"{scope}/{first}" if scope and first else first

    def _mark_interface(self, updated: Sequence[ValueId]) -> None:
        nodes = [node for node in self._nodes if node.block == MAIN]

        def listed(op: str) -> list[Node]:
            found = [node for node in nodes if node.op == op]
            if not all(isinstance(node.attrs.get("col", 0), int) for node in found):
                raise ModelError(f"{self._path}: a {op} op has a 'col' that is no number")
            return sorted(found, key=lambda node: node.attrs.get("col", 0))

        fed = [key for node in listed("feed") for key in node.outputs if key is not None]
        fetched = [key for node in listed("fetch") for key in node.inputs if key is not None]
        if not fetched:  # A program that was not saved for inference gives whatever nothing reads.
            read = {key for node in self._nodes for key in node.inputs} | {None}
            fetched = [
                key for node in nodes for key in node.outputs[:1] if key is not None and key not in read
            ]
        main = self._blocks[MAIN]
        self._blocks[MAIN] = main._replace(inputs=(*fed, *main.inputs, *updated), outputs=tuple(fetched))
        for key in fetched:  # An output goes by its variable's plain name.
            last = self._values[key]
            first = self._values[self._versions[last.meta.name][0]]
            if (
                first.producer is not None
                and first.name == last.meta.name
                and first.id not in (*fed, *fetched)
            ):
                self._values[first.id] = first._replace(name=f"{first.name}@0")
                self._values[key] = last._replace(name=first.name)

    def _refusal(self, op: Any, index: int, place: int, cause: object) -> ModelError:
        return ModelError(f"{self._path}: op {place} of block {index} ({op.type}): {cause}")


def _listed(slots: Any, skipped: Sequence[str] | None = None) -> Iterator[tuple[str, str]]:
    for slot in slots:
        if not skipped or slot.parameter not in skipped:
            yield from ((_text(slot.parameter), name) for name in slot.arguments)


def _references(op: Any) -> Iterator[tuple[str, str]]:
    """An attribute may name a variable in place of holding a number."""
    for each in op.attrs:
        if each.type == attributes.VARIABLE:
            yield REFERENCE + _text(each.name), each.var_name
        elif each.type == attributes.VARIABLES:
            yield from ((f"{REFERENCE}{_text(each.name)}[]", name) for name in each.vars_name)


def _text(field: str | bytes) -> str:
    """protobuf hands out bytes where a string is not UTF-8."""
    if isinstance(field, bytes):
        raise DecodeError
    return field
