"""An HloModuleProto as a graph.

An instruction has an output for each array in its result, so that every edge has a shape. What `call`
calls is a function. Any other computation is a body, of which each instruction that uses it has a copy.
"""

import weakref
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import MappingProxyType
from typing import Any

from explorer.dialects.hlo.attributes import attributes
from explorer.dialects.hlo.records import CALL, LEFT_OUT, NAME, Notes, Original
from explorer.dialects.hlo.schema import Message
from explorer.dialects.hlo.tensors import Leaf, leaves, literal_tensors
from explorer.ir.graph import Graph
from explorer.ir.provenance import SourceFrame
from explorer.ir.records import EMPTY, MAIN, Block, BlockId, Header, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.support.errors import ModelError

_BODY_NAMES = {"while": ("body", "condition"), "select-and-scatter": ("select", "scatter")}
_MOST_NODES = 5_000_000  # Bodies that share bodies double at every level.
_DEEPEST = 100
_MOST_FRAMES = 200


def read_module(module: Message, path: Path | None) -> Graph:
    reader = _Reader(module)
    try:
        reader.read()
    except (ValueError, LookupError) as error:
        cause = f"it refers to {error}, which is not there" if isinstance(error, KeyError) else error
        raise ModelError(f"{path or module.name}: {reader.place}: {cause}") from None
    properties = {"scheduled": "yes"} if module.HasField("schedule") else {}
    functions = {(CALL, reader.blocks[key].name): key for key in reader.functions.values()}
    header = Header(NAME, module.name, path, EMPTY, MappingProxyType(functions), MappingProxyType(properties))
    graph = Graph.build(header, reader.nodes, reader.values, reader.blocks)
    original = Original(module.SerializeToString(), weakref.ref(graph.nodes))
    return replace(graph, header=header._replace(meta=original))


class _Reader:
    def __init__(self, module: Message) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks: list[Block] = []
        self.functions: dict[int, BlockId] = {}
        self.place = "the module"  # For an error.
        self._module = module
        self._computations = {each.id: each for each in module.computations}
        self._waiting: deque[tuple[BlockId, Message, int]] = deque()
        self._shared: dict[str, Mapping[str, Any]] = {}  # Inference works once for like attributes.
        self._frames = cache(self._stack)

    def read(self) -> None:
        self._block(self._module.entry_computation_id, None, 0)
        while self._waiting:
            self._fill(*self._waiting.popleft())

    def _block(self, computation: int, owner: NodeId | None, depth: int) -> BlockId:
        if depth > _DEEPEST or len(self.nodes) + len(self.blocks) > _MOST_NODES:
            raise ValueError(f"its bodies nest over {_DEEPEST} deep, or hold over {_MOST_NODES:,} nodes")
        key, found = len(self.blocks), self._computations[computation]
        self.blocks.append(Block(key, found.name, owner=owner))
        self._waiting.append((key, found, depth))
        return key

    def _fill(self, block: BlockId, computation: Message, depth: int) -> None:
        results: dict[int, Sequence[tuple[Leaf, ValueId]]] = {}
        node_of: dict[int, NodeId] = {}
        parameters: dict[int, list[ValueId]] = {}
        given = _argument_names(computation) if block == MAIN else {}
        for each in computation.instructions:
            self.place = f"{each.opcode} '{each.name}'"
            parts, key = leaves(each.shape), len(self.nodes)
            # Only the model's own inputs are nodes, which can show a layout and a sharding.
            is_node = each.opcode != "parameter" or (block == MAIN and len(parts) == 1)
            tensors = list(literal_tensors(each.literal)) if each.opcode == "constant" else []
            made = self._values(
                each.name, given.get(each.id), parts, tensors, key if is_node else None, block
            )
            if is_node:
                operands = [pair for operand in each.operand_ids for pair in results[operand]]
                if each.opcode == "get-tuple-element":
                    operands = [pair for pair in operands if pair[0].path[:1] == (each.tuple_index,)]
                kind, bodies = self._callees(each, key, depth)
                inputs, attrs = tuple(value for _, value in operands), self._attrs(each, parts, tensors)
                controls = tuple(node_of[at] for at in each.control_predecessor_ids if at in node_of)
                notes = self._notes(each.metadata)
                node_of[each.id] = key
                self.nodes.append(
                    Node(
                        key, each.name, kind, inputs, tuple(made), attrs, block, key, bodies, controls, notes
                    )
                )
            if each.opcode == "parameter":
                parameters[each.parameter_number] = made
            results[each.id] = list(zip(parts, made, strict=True))
        self.place = f"the computation '{computation.name}'"
        self.blocks[block] = self.blocks[block]._replace(
            inputs=tuple(value for _, made in sorted(parameters.items()) for value in made),
            outputs=tuple(value for _, value in results[computation.root_id]),
        )

    def _values(
        self,
        name: str,
        given: str | None,
        parts: Sequence[Leaf],
        tensors: Sequence[Tensor | None],
        producer: NodeId | None,
        block: BlockId,
    ) -> list[ValueId]:
        first = len(self.values)
        for at, part in enumerate(parts):
            index = f"{{{','.join(map(str, part.path))}}}" if part.path else ""
            tensor = tensors[at] if tensors else None
            aliases = (name + index,) if given else ()
            self.values.append(
                Value(first + at, (given or name) + index, producer, block, part.type, tensor, False, aliases)
            )
        return list(range(first, len(self.values)))

    def _callees(self, each: Message, node: NodeId, depth: int) -> tuple[OpKind, Mapping[str, BlockId]]:
        op, called = each.opcode, each.called_computation_ids
        if not called:
            return OpKind(NAME, "constant" if each.custom_call_target == LEFT_OUT else op), EMPTY
        if op == "call":
            if called[0] not in self.functions:
                self.functions[called[0]] = self._block(called[0], None, 0)
            return OpKind(NAME, self._computations[called[0]].name, CALL), EMPTY
        numbered = [f"{'branch' if op == 'conditional' else 'body'}_{at}" for at in range(len(called))]
        names = _BODY_NAMES.get(op) or (numbered if len(called) > 1 else ["body"])
        bodies = {name: self._block(key, node, depth + 1) for name, key in zip(names, called, strict=True)}
        return OpKind(NAME, op), MappingProxyType(bodies)

    def _attrs(
        self, each: Message, parts: Sequence[Leaf], tensors: Sequence[Tensor | None]
    ) -> Mapping[str, Any]:
        attrs = attributes(each, self._module.payloads)
        if attrs.get("custom_call_target") == LEFT_OUT:
            attrs = {"value": "not in the file"}
        if len(parts) == 1 and parts[0].layout:
            attrs["layout"] = parts[0].layout
        if len(tensors) == 1 and tensors[0] is not None:
            return MappingProxyType({"value": tensors[0], **attrs})
        return self._shared.setdefault(repr(attrs), MappingProxyType(attrs)) if attrs else EMPTY

    def _notes(self, metadata: Message) -> Notes | None:
        source = self._frames(metadata.stack_frame_id)
        if not source and metadata.source_file:  # As XLA wrote it before it kept whole stacks.
            source = (SourceFrame(metadata.source_file, metadata.source_line),)
        notes = Notes(metadata.op_name, metadata.op_type, source)
        return notes if any(notes) else None

    def _stack(self, frame: int) -> tuple[SourceFrame, ...]:
        """Ids count from 1. An excerpt of a module may lack the tables that they refer to."""
        index, found = self._module.stack_frame_index, list[SourceFrame]()
        while 0 < frame <= len(index.stack_frames) and len(found) < _MOST_FRAMES:
            entry = index.stack_frames[frame - 1]
            location = index.file_locations[entry.file_location_id - 1]
            found.append(SourceFrame(index.file_names[location.file_name_id - 1], location.line))
            frame = entry.parent_frame_id
        return tuple(reversed(found))


def _argument_names(computation: Message) -> dict[int, str]:
    """What the user's function calls its arguments, such as `layers[0]['q']`."""
    parameters = (each for each in computation.instructions if each.opcode == "parameter")
    names = {each.id: each.metadata.op_name.replace("\\'", "'") for each in parameters}
    counts = Counter(names.values())
    return {key: name for key, name in names.items() if name and counts[name] == 1}
