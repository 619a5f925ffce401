"""A graph as a ModelProto. Each proto starts as a copy of the one that was read, if there was one."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import onnx
from google.protobuf.internal.containers import RepeatedCompositeFieldContainer as Repeated
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto

from explorer.dialects.names import UniqueNames
from explorer.dialects.onnx.attributes import holds_graphs, write_attribute
from explorer.dialects.onnx.names import ValueNames
from explorer.dialects.onnx.notes import add_notes, write_value_notes
from explorer.dialects.onnx.records import OVERRIDABLE_SINCE, domain_key, origin_of, read_opsets
from explorer.dialects.onnx.tensor_writer import TensorWriter
from explorer.dialects.onnx.tensors import Sparse
from explorer.dialects.onnx.types import text
from explorer.dialects.onnx.value_info import ValueInfoWriter
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Node, OpKind, Value
from explorer.support.errors import ModelError
from explorer.support.grouping import grouped

_FUNCTIONS_SINCE = 8


def serialize(graph: Graph, tensors: TensorWriter) -> ModelProto:
    """The model, except for the data of the tensors left pending in `tensors`."""
    return _Serializer(graph, tensors).model()


class _Serializer:
    def __init__(self, graph: Graph, tensors: TensorWriter) -> None:
        self._graph = graph
        self._tensors = tensors
        self._names = ValueNames(graph)
        self._types = ValueInfoWriter(graph, self._names)
        self._members = grouped((value.block, value) for value in graph.values)
        self._original = graph.header.meta if isinstance(graph.header.meta, ModelProto) else None
        self._lists_initializers = self._keeps_old_ir()
        self._used_opsets: dict[str, int] = {}
        # By the identity of `attrs`, which equal nodes share.
        self._attribute_sets: dict[tuple[int, OpKind], Sequence[AttributeProto]] = {}
        self._overloads = {  # The domain and overload that an `OpKind.domain` stands for.
            domain: (origin.domain, origin.overload)
            for (domain, _), block in graph.header.functions.items()
            if isinstance(origin := origin_of(graph.blocks[block]), FunctionProto) and origin.overload
        }

    def model(self) -> ModelProto:
        header, model = self._graph.header, ModelProto()
        if self._original is not None:
            model.CopyFrom(self._original)
            del model.functions[:]
        self._write_graph(model.graph, self._graph.main)
        opsets = self._used_opsets  # The main graph's: each function starts a dict of its own.
        for (domain, name), block in header.functions.items():
            self._write_function(model.functions.add(), self._graph.blocks[block], domain, name)
        if self._original is None or self._original.opset_import:
            _write_opsets(model.opset_import, {**(opsets or {"": self._default_opset}), **header.opsets})
        if self._original is None:
            model.producer_name = "ir-explorer"
            needed = onnx.helper.find_min_ir_version_for(model.opset_import, ignore_unknown=True)
            model.ir_version = max(needed, _FUNCTIONS_SINCE if header.functions else OVERRIDABLE_SINCE)
        elif model.ir_version < OVERRIDABLE_SINCE and not self._lists_initializers:
            model.ir_version = OVERRIDABLE_SINCE
            _write_opsets(model.opset_import, {**opsets, **header.opsets})
        return model

    def _keeps_old_ir(self) -> bool:
        """Before IR version 4 each initializer is listed as an input, which a body has no room for."""
        if self._original is None or self._original.ir_version >= OVERRIDABLE_SINCE:
            return False
        return not any(
            value.overridable or value.block != MAIN
            for value in self._graph.values
            if value.producer is None and value.tensor is not None
        )

    @property
    def _default_opset(self) -> int:
        return self._graph.header.opsets.get("") or onnx.defs.onnx_opset_version()

    @cached_property
    def _fresh_node_names(self) -> UniqueNames:
        return UniqueNames(node.name for node in self._graph.nodes)

    def _write_graph(self, proto: GraphProto, block: Block) -> None:
        origin = origin_of(block)
        if not isinstance(origin, GraphProto):
            origin = GraphProto(name=block.name or ("main" if block.id == MAIN else "body"))
        proto.CopyFrom(origin)
        for field in "node", "initializer", "sparse_initializer", "input", "output", "value_info":
            proto.ClearField(field)
        if block.name and block.name != text(origin.name):
            proto.name = block.name
        scope = self._names.assign(block, self._members.get(block.id, ()))
        names, values, types = self._names.of, self._graph.values, self._types
        initializers = self._initializers(block)
        for value in initializers:
            self._write_initializer(proto, value)
        inputs = [values[key] for key in block.inputs]
        if self._lists_initializers:
            inputs = _in_file_order(inputs, initializers, origin)
        types.write_ports(proto.input, origin.input, block.id, ((value, names[value.id]) for value in inputs))
        self._write_nodes(proto.node, block)
        returned = self._write_returns(proto.node, block, [entry.name for entry in origin.output])
        outputs = zip((values[key] for key in block.outputs), returned, strict=True)
        types.write_ports(proto.output, origin.output, block.id, outputs)
        types.write_inner(proto.value_info, origin.value_info, block, scope)
        write_value_notes(proto, block, scope, self._names)

    def _write_function(self, proto: FunctionProto, block: Block, domain: str, name: str) -> None:
        origin = origin_of(block)
        if not isinstance(origin, FunctionProto):
            origin = FunctionProto(domain=domain, name=name)
        proto.CopyFrom(origin)
        for field in "node", "input", "output", "value_info":
            proto.ClearField(field)
        scope = self._names.assign(block, self._members.get(block.id, ()))
        self._used_opsets = {}
        proto.input.extend(self._names.of[key] for key in block.inputs)
        for value in self._initializers(block):  # A function has none, only Constant nodes.
            node = self._add_standard_node(proto.node, "Constant", [], self._names.of[value.id])
            entry = node.attribute.add(name="value")
            write_attribute(entry, value.tensor, OpKind("onnx", "Constant"), self._tensors)
        self._write_nodes(proto.node, block)
        proto.output.extend(self._write_returns(proto.node, block, ()))
        self._types.write_inner(proto.value_info, origin.value_info, block, scope)
        for entry in proto.attribute_proto:
            if not holds_graphs(entry):
                default = block.meta.defaults[text(entry.name)]
                write_attribute(entry, default, OpKind("onnx", name), self._tensors)
        _write_opsets(proto.opset_import, self._used_opsets | read_opsets(proto.opset_import))

    def _initializers(self, block: Block) -> list[Value]:
        found = [
            value for value in self._members.get(block.id, ()) if value.producer is None and value.tensor
        ]
        origin = origin_of(block)
        if isinstance(origin, GraphProto) and any(value.meta for value in found):
            # Those that are inputs too took their ids from the order of the inputs.
            ranks = {entry.name: rank for rank, entry in enumerate(origin.initializer)}
            found.sort(key=lambda value: ranks.get(value.name, len(ranks)))
        return found

    def _write_initializer(self, graph: GraphProto, value: Value) -> None:
        assert value.tensor is not None
        if isinstance(value.tensor.meta, Sparse) and not self._lists_initializers:
            self._tensors.write_sparse(sparse := graph.sparse_initializer.add(), value.tensor)
            proto = sparse.values
        else:
            self._tensors.write(proto := graph.initializer.add(), value.tensor)
        proto.name = self._names.of[value.id]
        add_notes(proto, value.tensor.inherited)

    def _write_nodes(self, protos: "Repeated[NodeProto]", block: Block) -> None:
        # Only what differs is set: that is faster, and a field that the file left out stays out.
        name_of = self._names.of.__getitem__
        taken: set[str] = set()
        domains: dict[OpKind, tuple[str, str]] = {}
        for node in self._graph.order(block.id):
            proto, name, kind = protos.add(), node.name, node.kind
            if kind not in domains:
                domains[kind] = self._use_kind(node)
            if isinstance(node.meta, NodeProto):
                proto.CopyFrom(node.meta)
            if node.inherited:
                add_notes(proto, node.inherited)
            if name and name in taken:  # onnxruntime refuses two nodes of one name.
                name = self._fresh_node_names.claim(name)
            taken.add(name)
            if proto.name != name:
                proto.name = name
            proto.op_type = kind.name
            domain, overload = domains[kind]
            if proto.domain != domain and domain_key(proto.domain) != domain:
                proto.domain = domain
            if self._overloads and proto.overload != overload:
                proto.overload = overload
            if proto.input[:] != (inputs := list(map(name_of, node.inputs))):
                proto.input[:] = inputs
            if proto.output[:] != (outputs := list(map(name_of, node.outputs))):
                proto.output[:] = outputs
            if node.attrs or node.bodies or proto.attribute:
                self._write_attributes(proto, node)

    def _use_kind(self, node: Node) -> tuple[str, str]:
        """Note the opset that the node needs, and return its domain and overload."""
        kind = node.kind
        if kind.dialect != "onnx":
            if kind.name in ("ReadValue", "Assign"):
                raise ModelError(
                    f"ONNX has no variables, and the graph holds {node.label}; "
                    "apply the pass make_stateless first"
                )
            raise ModelError(f"{node.label} is an op of the {kind.dialect} dialect, which ONNX lacks")
        domain, overload = self._overloads.get(kind.domain, (kind.domain, ""))
        if kind.version or not isinstance(node.meta, NodeProto):
            self._used_opsets.setdefault(domain, kind.version or (1 if domain else self._default_opset))
        return domain, overload

    def _write_attributes(self, proto: NodeProto, node: Node) -> None:
        proto.ClearField("attribute")
        key = id(node.attrs), node.kind
        if not node.bodies and key in self._attribute_sets:
            proto.attribute.extend(self._attribute_sets[key])
            return
        originals = {text(e.name): e for e in node.meta.attribute} if isinstance(node.meta, NodeProto) else {}
        bodies = _group_bodies(node.bodies)
        pending = len(self._tensors.pending)
        for name in dict.fromkeys((*originals, *node.attrs, *bodies)):
            original = originals.get(name)
            # An empty list of graphs is neither an attribute nor a body in the IR.
            no_graphs = original is not None and original.type == original.GRAPHS and not original.graphs
            if name not in node.attrs and name not in bodies and not no_graphs:
                continue
            entry = proto.attribute.add(name=name)
            if original is not None:
                entry.CopyFrom(original)
            if name in bodies:
                self._write_bodies(entry, bodies[name])
            elif name in node.attrs:
                try:
                    write_attribute(entry, node.attrs[name], node.kind, self._tensors)
                except (ModelError, ValueError) as error:
                    raise ModelError(f"{node.label}: {error}") from error
        if not bodies and pending == len(self._tensors.pending):
            self._attribute_sets[key] = proto.attribute[:]

    def _write_bodies(self, entry: AttributeProto, bodies: BlockId | list[BlockId]) -> None:
        entry.type = entry.GRAPHS if isinstance(bodies, list) else entry.GRAPH
        entry.ClearField("graphs")
        for body in bodies if isinstance(bodies, list) else [bodies]:
            proto = entry.graphs.add() if isinstance(bodies, list) else entry.g
            self._write_graph(proto, self._graph.blocks[body])

    def _write_returns(self, nodes: "Repeated[NodeProto]", block: Block, in_file: Sequence[str]) -> list[str]:
        """The names of the block's outputs. One that it does not define, or repeats, gets an Identity."""
        names = [self._names.of[key] for key in block.outputs]
        may_repeat = block.id == MAIN and names == in_file
        unusable = set() if block.id == MAIN or block.owner is not None else set(block.inputs)
        for index, key in enumerate(block.outputs):
            if key in unusable or self._graph.values[key].block != block.id:
                copy = self._names.fresh.claim(names[index])
                self._add_standard_node(nodes, "Identity", [names[index]], copy)
                names[index] = copy
            elif not may_repeat:
                unusable.add(key)
        return names

    def _add_standard_node(
        self, nodes: "Repeated[NodeProto]", op: str, inputs: list[str], output: str
    ) -> NodeProto:
        self._used_opsets.setdefault("", self._default_opset)
        return nodes.add(op_type=op, input=inputs, output=[output])


def _in_file_order(inputs: list[Value], initializers: list[Value], origin: GraphProto) -> list[Value]:
    """Both, interleaved as the file had them unless that would reorder the inputs."""
    ranks = {entry.name: rank for rank, entry in enumerate(origin.input)}
    listed = inputs + initializers
    merged = sorted(listed, key=lambda value: ranks.get(value.name, len(ranks)))
    return merged if [value for value in merged if value.tensor is None] == inputs else listed


def _group_bodies(bodies: Mapping[str, BlockId]) -> dict[str, BlockId | list[BlockId]]:
    """By attribute: the bodies `name[0]`, `name[1]`, ... are one list of graphs."""
    lists: dict[str, list[BlockId]] = {}
    single: dict[str, BlockId | list[BlockId]] = {}
    for name, block in bodies.items():
        if listed := re.fullmatch(r"(.*)\[\d+\]", name):
            lists.setdefault(listed[1], []).append(block)
        else:
            single[name] = block
    return single | lists


def _write_opsets(imports: "Repeated[OperatorSetIdProto]", opsets: Mapping[str, int]) -> None:
    present = {domain_key(entry.domain): entry for entry in imports}
    for domain, version in opsets.items():
        if domain not in present:
            imports.add(domain=domain, version=version)
        elif present[domain].version != version:
            present[domain].version = version
