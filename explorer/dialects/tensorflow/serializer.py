"""Building a GraphDef. A node that was read and not changed is written as it was."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from explorer.dialects.names import UniqueNames
from explorer.dialects.tensorflow.attributes import FunctionName, write_attribute
from explorer.dialects.tensorflow.forms import known_ports
from explorer.dialects.tensorflow.messages import Message, messages
from explorer.dialects.tensorflow.notes import add_inherited, trace_of
from explorer.dialects.tensorflow.records import (
    CALLEE,
    COLOCATION,
    DIALECT_NAME,
    FUNCTION,
    OUTPUT_SHAPES,
    GraphOrigin,
    NodeOrigin,
    is_op,
    named_functions,
    op_kind,
)
from explorer.dialects.tensorflow.signatures import signature, spread
from explorer.dialects.tensorflow.tensors import code_of
from explorer.dialects.tensorflow.variables import HOLDERS
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, Node, NodeId, ValueId
from explorer.ops.passthrough import DOMAIN as OUR_DOMAIN
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError
from explorer.support.grouping import grouped

_GRAPH_VERSION = 27  # For a graph that came from no file.
_UNFIT = re.compile(r"^[^A-Za-z0-9.]|[^A-Za-z0-9_./-]")


class Serialized(NamedTuple):
    proto: Message
    inputs: list[str]  # The names of their tensors.
    outputs: list[str]


def serialize(graph: Graph, to_run: bool = False) -> Serialized:
    """`to_run` leaves out what a session would trip over: devices, stored shapes and odd names."""
    has_new_nodes = any(node.inputs and not isinstance(node.meta, NodeOrigin) for node in graph.nodes)
    return _Serializer(infer(graph) if has_new_nodes else graph, to_run).write()


def _without_nodes(graph: Graph, to_run: bool) -> Message:
    """The GraphDef to add the nodes to."""
    proto, origin = messages.GraphDef(), graph.header.meta
    if not isinstance(origin, GraphOrigin):
        proto.versions.producer = _GRAPH_VERSION
    elif to_run:  # Not its library: only functions that are bodies were checked for what they may touch.
        proto.versions.CopyFrom(origin.contents.graph_def.versions)
    else:
        proto.CopyFrom(origin.contents.graph_def)
        proto.ClearField("node")
        if origin.had_calls and not any(node.bodies or named_functions(node.attrs) for node in graph.nodes):
            proto.ClearField("library")
    return proto


def _valid(name: str) -> str:
    return _UNFIT.sub(lambda found: "_" if found.start() else "n", name) or "node"


class _Serializer:
    def __init__(self, graph: Graph, to_run: bool) -> None:
        self._graph, self._to_run = graph, to_run
        self._reshaped = graph.inference.inputs if graph.inference else {}
        self._tensors: dict[ValueId | None, str] = {}
        self._nodes: dict[NodeId, str] = {}
        in_order = sorted(graph.nodes, key=lambda node: (node.position, node.id))
        self._members = grouped((node.block, node) for node in in_order)
        self._sourceless = grouped((value.block, value) for value in graph.values if value.producer is None)
        self._proto = _without_nodes(graph, to_run)
        library = self._proto.library.function
        self._function_names = UniqueNames(each.signature.name for each in library)
        self._functions = {each.SerializeToString(): each.signature.name for each in library}

    def write(self) -> Serialized:
        main, names = self._graph.main, UniqueNames()
        self._write_block(main, self._proto.node, names)
        self._write_traces(main, "")
        inputs = [self._tensors[key] for key in main.inputs]
        return Serialized(self._proto, inputs, [self._output(key, names) for key in main.outputs])

    def _output(self, key: ValueId, names: UniqueNames) -> str:
        """An output whose name is not its tensor's gets an Identity of that name."""
        tensor, wanted = self._tensors[key], self._graph.values[key].name.removesuffix(":0")
        dtype = self._graph.type(key).dtype
        if dtype is None or not (self._to_run or (wanted != tensor and ":" not in wanted)):
            return tensor
        name = names.claim("output" if self._to_run else _valid(wanted))
        copy = self._proto.node.add(name=name, op="Identity", input=[tensor])
        write_attribute(copy.attr.add(key="T").value, dtype)
        return name

    def _write_block(self, block: Block, protos: Any, names: UniqueNames) -> None:
        nodes = [*self._stand_ins(block), *self._members.get(block.id, ())]
        self._name_nodes(block, nodes, names)
        for node in nodes:
            try:
                is_reshaped = node.outputs and node.outputs[0] in self._reshaped
                self._write_node(self._as_input(node) if is_reshaped else node, protos.add(), names)
            except (ModelError, ValueError) as error:
                raise ModelError(f"{node.label}: {error}") from None

    def _name_nodes(self, block: Block, nodes: Sequence[Node], names: UniqueNames) -> None:
        """Where names clash, inputs and outputs keep theirs first, and then the file's own nodes."""
        graph, ports = self._graph, {*block.inputs, *block.outputs}

        def precedence(node: Node) -> tuple[bool, bool]:
            return ports.isdisjoint(node.outputs), not isinstance(node.meta, NodeOrigin)

        for node in sorted(nodes, key=precedence):
            # A tensor is known by its node's name, so a node takes that of its only output.
            only = node.outputs[0] if len(node.outputs) == 1 else None
            wanted = node.name if only is None else graph.values[only].name.removesuffix(":0")
            as_read = (
                isinstance(node.meta, NodeOrigin) and node.meta.proto.name == wanted and not self._to_run
            )
            name = self._nodes[node.id] = names.claim(wanted if as_read else _valid(wanted))
            if block.id == MAIN:
                spelt = [f"{name}:{port}" if port else name for port in range(len(node.outputs))]
            else:
                spelt = [f"{name}:{port}" for port in self._ports(node)]
            self._tensors.update(zip(node.outputs, spelt, strict=False))

    def _stand_ins(self, block: Block) -> Iterable[Node]:
        """Nodes for the inputs and constants that have none, as in a part cut out of a graph."""
        graph = self._graph
        for value in self._sourceless.get(block.id, ()):
            node = Node(-1 - value.id, value.name, op_kind("Const"), (), (value.id,))
            is_read = any(each.op not in HOLDERS for each in graph.readers(value.id))
            if value.id in block.inputs:
                if block.id == MAIN:
                    yield self._as_input(node)
            elif value.tensor and (graph.is_output(value.id) or is_read):
                yield node._replace(attrs={"dtype": value.tensor.dtype, "value": value.tensor})

    def _as_input(self, node: Node) -> Node:
        type_ = self._graph.type(node.results[0])
        if type_.dtype is None:
            raise ModelError(f"the element type of the input '{node.name}' is not known")
        if node.inputs:  # It has a default.
            return node._replace(attrs={**node.attrs, "shape": type_.shape})
        attrs = {"dtype": type_.dtype, "shape": type_.shape}
        return node._replace(kind=op_kind("Placeholder"), inputs=(), attrs=attrs, meta=None)

    def _ports(self, node: Node) -> Iterable[str]:
        if node.kind.domain == FUNCTION and CALLEE in node.bodies:
            function = self._graph.blocks[node.bodies[CALLEE]].meta
            return [f"{arg.name}:0" for arg in function.signature.output_arg]
        known = None if node.kind.domain else known_ports(node.op, node.attrs)
        spelt = (None if key is None else self._graph.values[key].meta for key in node.outputs)
        return known or [
            each if isinstance(each, str) else f"output:{port}" for port, each in enumerate(spelt)
        ]

    def _write_node(self, node: Node, proto: Message, names: UniqueNames) -> None:
        if node.kind.dialect != DIALECT_NAME and node.kind.domain != OUR_DOMAIN:
            raise ModelError(f"it is an op of the {node.kind.dialect} dialect")
        origin = node.meta if isinstance(node.meta, NodeOrigin) else None
        # A variable's saved value has no place in a GraphDef.
        inputs = () if node.op in HOLDERS else node.inputs
        if None in inputs:
            raise ModelError("TensorFlow has no way to omit an input")
        if origin is not None:
            proto.CopyFrom(origin.proto)
        add_inherited(proto, node)
        proto.name, proto.op = self._nodes[node.id], node.op
        spelt = [*(self._tensors[key] for key in inputs), *(f"^{self._nodes[key]}" for key in node.controls)]
        if [each.removesuffix(":0") if node.block == MAIN else each for each in proto.input] != spelt:
            proto.input[:] = spelt
        changed = self._changed_attributes(node, inputs, origin)
        for index in reversed(range(len(proto.attr))):
            entry = proto.attr[index]
            if entry.key in changed or self._is_stale(entry, node, names):
                del proto.attr[index]
        for name, value in changed.items():
            write_attribute(proto.attr.add(key=name).value, value)
        if self._to_run:
            proto.device = ""
        for label, body in node.bodies.items():
            _name_function(proto, node, label, self._write_function(self._graph.blocks[body]))

    def _changed_attributes(
        self, node: Node, inputs: Sequence[ValueId | None], origin: NodeOrigin | None
    ) -> dict[str, Any]:
        """Those that the NodeDef, as it was read, lacks or has otherwise."""
        before = origin.attrs if origin else {}
        changed = {
            name: each for name, each in node.attrs.items() if name not in before or before[name] is not each
        }
        if origin is None or origin.inputs != inputs:
            changed |= self._implied(node)
        if origin is None and (node.kind.domain or signature(node.op) is None):
            changed[OUTPUT_SHAPES] = tuple(
                None if key is None else self._graph.type(key).shape for key in node.outputs
            )
        return changed

    def _is_stale(self, entry: Message, node: Node, names: UniqueNames) -> bool:
        if entry.key == COLOCATION:
            partners = (each.decode(errors="replace").removeprefix("loc:@") for each in entry.value.list.s)
            return self._to_run or not all(each in names for each in partners)
        if entry.key == OUTPUT_SHAPES:
            return self._to_run or bool(self._reshaped)
        return entry.key not in node.attrs

    def _implied(self, node: Node) -> Mapping[str, Any]:
        """The attributes that repeat the types and the number of the inputs."""
        known = signature(node.op) if is_op(node) else None
        implied: dict[str, Any] = {}
        for port, taken in spread(known.inputs if known else (), len(node.inputs)):
            dtypes = [None if key is None else self._graph.type(key).dtype for key in node.inputs[taken]]
            if port.count:
                implied[port.count] = len(dtypes)
            found = [each for each in dtypes if each is not None]
            if not isinstance(port.type, str):
                continue
            if port.is_list and len(found) == len(dtypes):
                implied[port.type] = tuple(found)
            elif found and not port.is_list:
                implied.setdefault(port.type, found[0])
        return implied

    def _write_function(self, block: Block) -> str:
        """The body's function. One that a pass has changed is added under a new name."""
        function = messages.FunctionDef()
        if isinstance(block.meta, messages.FunctionDef):
            function.CopyFrom(block.meta)
            function.ClearField("node_def")
        else:
            self._sign(function, block)
        arguments = [arg.name for arg in function.signature.input_arg]
        self._tensors.update(zip(block.inputs, arguments, strict=True))
        names = UniqueNames(arguments)
        self._write_block(block, function.node_def, names)
        returned = {entry.key: entry for entry in function.ret}
        for arg, key in zip(function.signature.output_arg, block.outputs, strict=True):
            entry = returned[arg.name] if arg.name in returned else function.ret.add(key=arg.name)
            entry.value = self._tensors[key]
        from_file = (node for node in self._members.get(block.id, ()) if isinstance(node.meta, NodeOrigin))
        _rename_effects(function, {node.meta.proto.name: self._nodes[node.id] for node in from_file})
        content = function.SerializeToString()
        if content not in self._functions:
            name = self._function_names.claim(function.signature.name)
            function.signature.name = self._functions[content] = name
            self._proto.library.function.append(function)
            self._write_traces(block, name)
        return str(self._functions[content])

    def _write_traces(self, block: Block, function: str) -> None:
        """They go by name, so those of new, renamed and inlined nodes are filed again."""
        origin = self._graph.header.meta
        # Those of a `debug` folder stay out: they hold the author's paths, and the model itself never did.
        has_traces = isinstance(origin, GraphOrigin) and origin.contents.graph_def.debug_info.files
        if has_traces and not self._to_run:
            for node in self._members.get(block.id, ()):
                key, trace = f"{self._nodes[node.id]}@{function}", trace_of(origin, node)
                if trace is not None and trace is not origin.traces.by_node.get(key):
                    self._proto.debug_info.traces.add(key=key, value=trace)

    def _sign(self, function: Message, block: Block) -> None:
        """Make a signature for a body that came from no function."""
        function.signature.name = "body"
        for side, keys in ("input", block.inputs), ("output", block.outputs):
            args = getattr(function.signature, f"{side}_arg")
            for index, key in enumerate(keys):
                dtype = self._graph.type(key).dtype
                args.add(name=f"{side}_{index}", type=0 if dtype is None else code_of(dtype))


def _name_function(proto: Message, node: Node, label: str, function: str) -> None:
    if node.kind.domain == FUNCTION:
        proto.op = function
        return
    key, _, index = label.removesuffix("]").partition("[")
    entry = next((each for each in proto.attr if each.key == key), None)
    if entry is None:
        write_attribute(proto.attr.add(key=label).value, FunctionName(function))
    else:
        (entry.value.list.func[int(index)] if index else entry.value.func).name = function


def _rename_effects(function: Message, renamed: Mapping[str, str]) -> None:
    """A function lists the nodes that must run though no result needs them. Drop those that are gone."""
    for index, entry in reversed(list(enumerate(function.control_ret))):
        if entry.value in renamed:
            entry.value = renamed[entry.value]
        else:
            outputs = function.signature.control_output
            outputs[:] = [each for each in outputs if each != entry.key]
            del function.control_ret[index]
