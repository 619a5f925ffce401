"""Adding an op's message to a block, once its variables have their names."""

from typing import Any

from explorer.dialects.paddle.legacy import attributes
from explorer.dialects.paddle.ops.ports import INPUT_SLOTS, OUTPUT_SLOTS, REFERENCE
from explorer.dialects.paddle.records import OpMeta, as_read
from explorer.dialects.paddle.schema import messages
from explorer.ir.provenance import metas_of
from explorer.ir.records import Node

Slots = dict[str, list[str]]  # The names of the variables in each.


def add_op(
    block: Any, node: Node, record: Any, inputs: Slots, outputs: Slots, bodies: dict[str, int]
) -> None:
    """All else that `record` holds is kept."""
    op = block.ops.add()
    op.CopyFrom(record)
    op.type = node.op
    references = {slot: names for slot, names in inputs.items() if slot.startswith(REFERENCE)}
    _write_slots(op.inputs, {slot: names for slot, names in inputs.items() if slot not in references})
    _write_slots(op.outputs, outputs)
    _write_attributes(op, node, bodies, references)


def add_marker(block: Any, name: str, node: Node | None, column: int, source: str, target: str) -> None:
    """A feed or a fetch."""
    op = block.ops.add()
    if node is not None and isinstance(node.meta, OpMeta):
        op.CopyFrom(node.meta.record)
    op.type = name
    _write_slots(op.inputs, {"X": [source]})
    _write_slots(op.outputs, {"Out": [target]})
    numbered = next((each for each in op.attrs if each.name == "col"), None) or op.attrs.add()
    numbered.CopyFrom(attributes.encode("col", column))


def add_copy(block: Any, source: str, target: str) -> None:
    op = block.ops.add(type="assign")
    _write_slots(op.inputs, {"X": [source]})
    _write_slots(op.outputs, {"Out": [target]})


def _write_slots(slots: Any, filled: Slots) -> None:
    present = set()
    for slot in slots:
        slot.arguments[:] = filled.get(slot.parameter, ())
        present.add(slot.parameter)
    for name, arguments in filled.items():
        if name not in present:
            slots.add(parameter=name, arguments=arguments)


def _write_attributes(op: Any, node: Node, blocks: dict[str, int], references: Slots) -> None:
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
            written[name] = (
                like if like is not None and read[name] is value else attributes.encode(name, value, like)
            )
    for label, index in blocks.items():
        name, is_list, _ = label.partition("[")
        if is_list:
            written[name] = written.get(name) or messages.OpDesc.Attr(name=name, type=attributes.BLOCKS)
            written[name].blocks_idx.append(index)
        else:
            written[name] = messages.OpDesc.Attr(name=name, type=attributes.BLOCK, block_idx=index)
    for slot, variables in references.items():
        name = slot.removeprefix(REFERENCE).removesuffix("[]")
        fields: dict[str, Any] = {"type": attributes.VARIABLE, "var_name": variables[0]}
        if slot.endswith("[]"):
            fields = {"type": attributes.VARIABLES, "vars_name": variables}
        written[name] = messages.OpDesc.Attr(name=name, **fields)
    kept = messages.OpDesc(attrs=[each for each in written.values() if each is not None])
    del op.attrs[:]
    op.attrs.extend(kept.attrs)
