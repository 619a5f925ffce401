"""Turns dataflow back into ops on variables.

A value goes back into the variable that it was read from, unless that still holds one that is needed.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from explorer.dialects.names import UniqueNames
from explorer.dialects.paddle.legacy import attributes
from explorer.dialects.paddle.legacy.attributes import AttrType
from explorer.dialects.paddle.legacy.survey import NO_VARIABLE
from explorer.dialects.paddle.ops.arguments import CARRIED, INPUT_SLOTS, OUTPUT_SLOTS, REFERENCE
from explorer.dialects.paddle.ops.layers import is_training
from explorer.dialects.paddle.ops.table import input_slots, output_slots, signature
from explorer.dialects.paddle.records import (
    OpMeta,
    as_read,
    check_dialect,
    element_of,
    is_set_aside,
    write_shape,
)
from explorer.dialects.paddle.schema import VarType, messages
from explorer.dialects.paddle.updates import ASSIGN, Updates
from explorer.ir.dtypes import FLOAT32
from explorer.ir.graph import Graph
from explorer.ir.provenance import metas_of
from explorer.ir.records import MAIN, BlockId, Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import meaning
from explorer.ops.passthrough import keeps_sub_graph
from explorer.support.errors import ModelError
from explorer.support.grouping import grouped

# The slot that lists what the body reads, and the one for its scope.
_BODY_SLOTS = {"while": ("X", "StepScopes"), "conditional_block": ("Input", "Scope")}

_Slots = dict[str, list[str]]  # The names of the variables in each.


def write_program(graph: Graph, updates: Updates) -> tuple[bytes, dict[str, Tensor]]:
    writer = _Writer(graph)
    return writer.write(updates).SerializeToString(), writer.tensors


class _Writer:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.tensors: dict[str, Tensor] = {}
        self._program = messages.ProgramDesc()
        self._original = graph.header.meta
        self._blocks_in_file = getattr(self._original, "blocks", ())
        self._in_file = {each.name: each for block in self._blocks_in_file for each in block.vars}
        self._names = UniqueNames([*self._in_file, "feed", "fetch", NO_VARIABLE])
        self._variables: dict[ValueId, str] = {}
        self._holders: dict[str, ValueId] = {}  # The value that each variable holds now.
        self._declared: list[dict[str, Any]] = []  # By the index of a block in the file.
        # The place of each value's last reader in its block. Fractions order what happens within one op.
        self._last_reads: dict[ValueId, float] = {}
        self._place = 0  # Of the op being written, in its block.
        self._index = 0  # Of that block, in the file.
        self._writable: set[str] = set()  # The current block's own variables, and those that it carries.

    def write(self, updates: Updates) -> Any:
        graph, program = self._graph, self._program
        if self._original is not None:
            program.CopyFrom(self._original)
            del program.blocks[:]
        block = self._add_block(MAIN, -1)
        self._note_reads(MAIN)
        for name, kind in ("feed", VarType.FEED_MINIBATCH), ("fetch", VarType.FETCH_LIST):
            self._declared[0][name] = messages.VarDesc(name=name, type={"type": kind}, persistable=True)
        for value in graph.values:
            if value.tensor is not None and not is_set_aside(graph, value.block):
                self.tensors[self._new_variable(value.id)] = value.tensor
        for key in graph.required_inputs:
            self._new_variable(key)
        fed = [key for key in graph.required_inputs if not graph.type(key).containers]
        for column, key in enumerate(fed):
            _add_marker(block, "feed", graph.producer(key), column, "feed", self._variables[key])
        self._write_ops(MAIN, block)
        self._move_into({self._variables[first]: last for first, last in updates.items()}, block)
        fetches = {node.inputs[0]: node for node in graph.order() if node.op == "fetch" and node.inputs}
        for column, key in enumerate(graph.main.outputs):
            _add_marker(block, "fetch", fetches.get(key), column, self._variables[key], "fetch")
        for written, declared in zip(program.blocks, self._declared, strict=True):
            self._write_variables(written, declared)
        return program

    def _write_variables(self, block: Any, declared: dict[str, Any]) -> None:
        """In the file's order, and with those that none of its ops ever named."""
        listed = messages.BlockDesc(vars=block.vars).vars
        idle = {each.name: each for each in listed if not each.persistable and each.name not in self._named}
        kept = idle | declared
        del block.vars[:]
        block.vars.extend(
            kept[name] for name in dict.fromkeys((*(each.name for each in listed), *kept)) if name in kept
        )

    @cached_property
    def _named(self) -> set[str]:
        ops = (op for block in self._blocks_in_file for op in block.ops)
        return {name for op in ops for slot in (*op.inputs, *op.outputs) for name in slot.arguments}

    def _add_block(self, key: BlockId, parent: int) -> Any:
        block, original = self._program.blocks.add(), self._graph.blocks[key].meta
        if original is not None:
            block.CopyFrom(original)
            del block.ops[:]
        block.idx, block.parent_idx = len(self._declared), parent
        self._declared.append({})
        return block

    def _note_reads(self, key: BlockId) -> None:
        graph = self._graph
        for place, node in enumerate(graph.order(key)):
            # A body reads what it captures while it writes, so that lasts beyond the node.
            for moment, values in (place, node.inputs), (place + 0.5, graph.captures(node.id)):
                for value in values:
                    if value is not None and graph.values[value].block == key:
                        self._last_reads[value] = moment
        for value in graph.blocks[key].outputs:
            if graph.values[value].block == key:
                self._last_reads[value] = math.inf

    def _write_ops(self, key: BlockId, block: Any) -> None:
        for place, node in enumerate(self._graph.order(key)):
            self._place = place
            try:
                if node.kind != ASSIGN and node.op not in ("feed", "fetch"):
                    check_dialect(node)
                    self._write_op(node, block)
            except ValueError as error:
                raise ModelError(f"{self._graph.header.title}: {node.label}: {error}") from None

    def _write_op(self, node: Node, block: Any) -> None:
        record = node.meta.record if isinstance(node.meta, OpMeta) else messages.OpDesc()
        in_place = {name for slot in record.inputs for name in slot.arguments}
        reads = list(zip(input_slots(node), node.inputs, strict=True))
        results = list(zip(output_slots(node), node.outputs, strict=True))
        initial = [key for slot, key in reads if slot == CARRIED]
        finals = [key for slot, key in results if slot == CARRIED and key is not None]
        inputs = _filled_slots((slot, self._name(key)) for slot, key in reads if slot != CARRIED)
        carried = [self._carry(node, first, last, block) for first, last in zip(initial, finals, strict=True)]
        tied = self._statistics(node, inputs, block) if meaning(node.kind).family == "batch_norm" else {}
        self._variables |= {key: tied[slot][0] for slot, key in results if slot in tied and key is not None}
        outputs = tied | _filled_slots(
            (slot, NO_VARIABLE if key is None else self._assign(key, in_place))
            for slot, key in results
            if slot != CARRIED and slot not in tied
        )
        indexes = {}
        for name, body in () if keeps_sub_graph(node) else node.bodies.items():
            indexes[name] = self._write_body(body, carried)
        self._holders |= zip(carried, finals, strict=True)
        if node.op in _BODY_SLOTS:
            self._add_body_slots(node, record, inputs, outputs, carried)
        elif node.op == "write_to_array":
            outputs["Out"] = carried
        elif carried:  # An op of unknown meaning lists what its body writes.
            for slot in record.outputs:
                written = [*outputs.get(slot.parameter, ()), *(n for n in slot.arguments if n in carried)]
                outputs[slot.parameter] = _as_listed(written, slot.arguments)
        if not isinstance(node.meta, OpMeta):
            self._add_unread_results(node, outputs)
        _add_op(block, node, record, inputs, outputs, indexes)

    def _statistics(self, node: Node, inputs: _Slots, block: Any) -> _Slots:
        """Paddle insists that a batch norm write its running statistics where it reads them."""
        tied = {}
        for slot, key in zip(input_slots(node), node.inputs, strict=True):
            if slot in ("Mean", "Variance") and key is not None:
                readers = (each.op for each in self._graph.readers(key))
                if is_training(node) and (node.inputs.count(key) > 1 or any(op != node.op for op in readers)):
                    inputs[slot] = [self._spare_copy(key, block)]
                tied[f"{slot}Out"] = inputs[slot]
        return tied

    def _spare_copy(self, key: ValueId, block: Any) -> str:
        name = self._names.claim(self._name(key))
        self._declared[self._index][name] = self._declaration(key, name)
        _add_copy(block, self._name(key), name)
        return name

    def _add_body_slots(
        self, node: Node, record: Any, inputs: _Slots, outputs: _Slots, carried: list[str]
    ) -> None:
        """A loop or branch lists what its body reads and writes, and names a variable for its scope."""
        listed = {slot.parameter: list(slot.arguments) for slot in (*record.inputs, *record.outputs)}
        reading, scope = _BODY_SLOTS[node.op]
        (body,) = node.bodies.values()
        ports = zip(self._graph.blocks[body].inputs, carried, strict=False)
        read = [name for key, name in ports if self._graph.users(key)]
        read += map(self._name, self._graph.captures(node.id))
        inputs[reading] = _as_listed(read, listed.get(reading, []), carried)
        if node.op == "while":
            inputs["Condition"] = carried[:1]
        outputs["Out"] = _as_listed(carried, listed.get("Out", []))
        name = next(iter(listed.get(scope, ())), None)
        if name is None or any(name in declared for declared in self._declared):
            name = self._names.claim("scopes")
        plain = messages.VarDesc(name=name, type={"type": VarType.STEP_SCOPES})
        self._declared[self._index][name] = self._in_file.get(name, plain)
        outputs[scope] = [name]

    def _add_unread_results(self, node: Node, outputs: _Slots) -> None:
        """Paddle wants a variable even for a result that a new node leaves out."""
        for slot in signature(node.kind).required_outputs:
            if slot not in outputs:
                outputs[slot] = [name := self._names.claim(f"{node.op}.{slot}")]
                self._declared[self._index][name] = self._declaration(node.outputs[0] or 0, name)

    def _write_body(self, key: BlockId, carried: Sequence[str]) -> int:
        body, outer = self._graph.blocks[key], (self._index, self._place, self._writable)
        block = self._add_block(key, self._index)
        self._index, self._writable = block.idx, set(carried)
        self._note_reads(key)
        for value, name in zip(body.inputs, carried, strict=False):
            self._variables[value], self._holders[name] = name, value
        for value in body.inputs[len(carried) :]:
            self._new_variable(value)
        self._write_ops(key, block)
        self._move_into(dict(zip(carried, body.outputs, strict=True)), block)
        self._index, self._place, self._writable = outer
        return int(block.idx)

    def _move_into(self, finals: dict[str, ValueId], block: Any) -> None:
        """End the block by putting each value in its variable, unless it is there."""
        # One move may overwrite the source of another.
        sources = {
            name: self._spare_copy(value, block) if self._name(value) in finals else self._name(value)
            for name, value in finals.items()
            if self._name(value) != name
        }
        for name, source in sources.items():
            _add_copy(block, source, name)

    def _carry(self, node: Node, first: ValueId | None, last: ValueId, block: Any) -> str:
        """The variable that holds `first` before the node and `last` after it."""
        if first is not None:
            name, record = self._name(first), self._graph.values[first]
            is_free = self._last_reads.get(first) == self._place and node.inputs.count(first) == 1
            is_free = is_free and self._graph.constant(first) is None  # The next run needs it again.
            if is_free and name in self._writable and record.meta is self._graph.values[last].meta:
                self._variables[last] = name
                return name
        name = self._assign(last, ())
        if first is not None:
            _add_copy(block, self._name(first), name)
        return name

    def _assign(self, key: ValueId, in_place: Iterable[str]) -> str:
        """The variable for a result: its own if that is free, or is one of `in_place` and read last here."""
        meta = self._graph.values[key].meta
        name = getattr(meta, "name", None)
        if name in self._writable and self._graph.values[holder := self._holders[name]].meta is meta:
            read = self._last_reads.get(holder, -1)
            is_stored = self._graph.constant(holder) is not None  # The next run needs it again.
            if (read < self._place and not is_stored) or (read == self._place and name in in_place):
                self._variables[key], self._holders[name] = name, key
                self._last_reads[key] = max(self._last_reads.get(key, -1), self._place + 0.25)
                return str(name)
        return self._new_variable(key)

    def _new_variable(self, key: ValueId) -> str:
        value = self._graph.values[key]
        name = getattr(value.meta, "name", None)
        if name is None or name in self._holders:
            name = self._names.claim(value.name or "value")
        self._variables[key], self._holders[name] = name, key
        self._declared[0 if value.tensor else self._index][name] = self._declaration(key, name, value.tensor)
        self._writable.add(name)
        return str(name)

    def _declaration(self, key: ValueId, name: str, tensor: Tensor | None = None) -> Any:
        value, known = self._graph.values[key], tensor.type if tensor else self._graph.type(key)
        variable = messages.VarDesc()
        if value.meta is None:
            variable.type.type = VarType.DENSE_TENSOR_ARRAY if known.containers else VarType.DENSE_TENSOR
        else:
            variable.CopyFrom(value.meta)
        variable.name = name
        if variable.persistable != (tensor is not None):
            variable.persistable = tensor is not None
        if value.meta is None or (not known.containers and known != value.declared):
            stored = (variable.type.tensor_array if known.containers else variable.type.dense_tensor).tensor
            if known.dtype is not None or value.meta is None:
                stored.data_type = element_of(FLOAT32 if known.dtype is None else known.dtype).code
            if known.shape is not None:
                stored.dims[:] = write_shape(known.shape)
        return variable

    def _name(self, key: ValueId | None) -> str:
        return NO_VARIABLE if key is None else self._variables[key]


def _filled_slots(ports: Iterable[tuple[str, str]]) -> _Slots:
    return {slot: names for slot, names in grouped(ports).items() if names != [NO_VARIABLE]}


def _as_listed(needed: Sequence[str], listed: Sequence[str], allowed: Sequence[str] = ()) -> list[str]:
    """The needed names, and the allowed ones that the file listed, in the file's order."""
    keep = {*needed, *allowed}
    return list(dict.fromkeys((*(name for name in listed if name in keep), *needed)))


def _add_op(
    block: Any, node: Node, record: Any, inputs: _Slots, outputs: _Slots, bodies: dict[str, int]
) -> None:
    """All else that `record` holds is kept."""
    op = block.ops.add()
    op.CopyFrom(record)
    op.type = node.op
    references = {slot: names for slot, names in inputs.items() if slot.startswith(REFERENCE)}
    _write_slots(op.inputs, {slot: names for slot, names in inputs.items() if slot not in references})
    _write_slots(op.outputs, outputs)
    _write_attributes(op, node, bodies, references)


def _add_marker(block: Any, name: str, node: Node | None, column: int, source: str, target: str) -> None:
    """A feed or a fetch."""
    op = block.ops.add()
    if node is not None and isinstance(node.meta, OpMeta):
        op.CopyFrom(node.meta.record)
    op.type = name
    _write_slots(op.inputs, {"X": [source]})
    _write_slots(op.outputs, {"Out": [target]})
    numbered = next((each for each in op.attrs if each.name == "col"), None) or op.attrs.add()
    numbered.CopyFrom(attributes.encode("col", column))


def _add_copy(block: Any, source: str, target: str) -> None:
    op = block.ops.add(type="assign")
    _write_slots(op.inputs, {"X": [source]})
    _write_slots(op.outputs, {"Out": [target]})


def _write_slots(slots: Any, filled: _Slots) -> None:
    present = set()
    for slot in slots[:]:  # A slice is quicker to go through than protobuf's own list.
        present.add(name := slot.parameter)
        slot.arguments[:] = filled.get(name, ())
    for name, arguments in filled.items():
        if name not in present:
            slots.add(parameter=name, arguments=arguments)


def _write_attributes(op: Any, node: Node, blocks: dict[str, int], references: _Slots) -> None:
    read = as_read(node)
    if isinstance(node.meta, OpMeta) and node.attrs is read and not (references or blocks or node.inherited):
        return
    written: dict[str, Any] = {
        each.name: each if each.name in attributes.HIDDEN else None for each in op.attrs
    }
    for source in metas_of(node, OpMeta):
        for each in source.record.attrs:
            if each.name in attributes.HIDDEN:
                written.setdefault(each.name, each)
    for name, value in node.attrs.items():
        like = read.spellings.get(name)
        if name not in (INPUT_SLOTS, OUTPUT_SLOTS):
            is_as_read = like is not None and read[name] is value
            written[name] = like if is_as_read else attributes.encode(name, value, like)
    for label, index in blocks.items():
        name, is_list, _ = label.partition("[")
        if is_list:
            written[name] = written.get(name) or messages.OpDesc.Attr(name=name, type=AttrType.BLOCKS)
            written[name].blocks_idx.append(index)
        else:
            written[name] = messages.OpDesc.Attr(name=name, type=AttrType.BLOCK, block_idx=index)
    for slot, variables in references.items():
        name = slot.removeprefix(REFERENCE).removesuffix("[]")
        fields: dict[str, Any] = {"type": AttrType.VAR, "var_name": variables[0]}
        if slot.endswith("[]"):
            fields = {"type": AttrType.VARS, "vars_name": variables}
        written[name] = messages.OpDesc.Attr(name=name, **fields)
    kept = messages.OpDesc(attrs=[each for each in written.values() if each is not None])
    del op.attrs[:]
    op.attrs.extend(kept.attrs)
