"""Reading an ONNX model."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, ValueInfoProto

from explorer.dialects.onnx.attributes import constant_tensor, field_of, holds_graphs, read_attribute
from explorer.dialects.onnx.encodings import decode
from explorer.dialects.onnx.records import OVERRIDABLE_SINCE, BlockOrigin, domain_key, read_opsets
from explorer.dialects.onnx.skim import DAMAGED, MAX_NESTING, TOO_DEEP
from explorer.dialects.onnx.tensors import TensorReader
from explorer.dialects.onnx.types import TypeReader, text
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, Block, BlockId, Header, Node, NodeId, OpKind, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ir.validate import check_acyclic
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError, model_errors

_MAX_CALL_DEPTH = 100
_MAX_CALLED_NODES = 2_000_000


def read_file(path: Path) -> Graph:
    file = WeightFile(path)
    with model_errors(path):
        if file.missing:
            raise ModelError(f"it {file.fault}")
        model = decode(file)
    return _read_model(model, file)


def read_object(model: object) -> Graph:
    if not isinstance(model, ModelProto):
        raise ModelError(f"cannot read a {type(model).__name__}: expected an onnx.ModelProto")
    own = ModelProto()  # The caller may go on editing theirs.
    own.CopyFrom(model)
    return _read_model(own, None)


def _read_model(model: ModelProto, file: WeightFile | None) -> Graph:
    with model_errors(file.path if file else text(model.graph.name) or "model"):
        if not model.HasField("graph"):
            raise ModelError(f"{DAMAGED}: it holds no graph")
        if model.ir_version >= 3 and not model.opset_import:
            raise ModelError("the model imports no opset; the file may be truncated")
        reader = _ModelReader(model, file)
        graph = reader.read()
    if reader.may_have_cycle:
        check_acyclic(graph)
    return graph


class _Scope(NamedTuple):
    block: BlockId
    names: dict[str, ValueId | None]  # The empty name, of an omitted port, stands for None.
    outer: "_Scope | None"
    depth: int
    opsets: Mapping[str, int]
    kinds: dict[tuple[str, ...], OpKind]  # By op, domain and overload.

    def find(self, name: str) -> ValueId | None:
        return self.names[name] if name in self.names else self.outer.find(name) if self.outer else None


_Declarations = dict[str, tuple[Type, ValueInfoProto | None]]
_UNDECLARED = (UNKNOWN_TYPE, None)


class _Attributes(NamedTuple):
    """What follows from a node's op and attributes alone. Nodes that agree in both share it."""

    attrs: Mapping[str, Any] = EMPTY
    constant: Tensor | None = None
    undeclared: tuple[Type, ValueInfoProto | None] = _UNDECLARED  # For an output that has no value_info.
    has_bodies: bool = False


_NO_ATTRIBUTES = _Attributes()


class _ModelReader:
    def __init__(self, model: ModelProto, file: WeightFile | None) -> None:
        self._model = model
        self._path = file.path if file else None
        self._tensors = TensorReader(file)
        self._types = TypeReader()
        self._nodes: list[Node] = []
        self._values: list[Value] = []
        self._blocks: list[Block] = []
        self._attribute_sets: dict[tuple[object, ...], _Attributes] = {}
        self._has_overloads = any(function.overload for function in model.functions)
        self.may_have_cycle = False

    def read(self) -> Graph:
        model = self._model
        opsets = read_opsets(model.opset_import) or {"": 1}
        self._read_block(model.graph, None, None, opsets)
        functions: dict[tuple[str, str], BlockId] = {}
        for function in model.functions:
            key = domain_key(function.domain, function.overload), text(function.name)
            if key in functions:
                if self._blocks[functions[key]].meta.proto == function:
                    continue
                raise ModelError(f"function '{key[1]}' has two different definitions")
            own_opsets = opsets | read_opsets(function.opset_import)
            functions[key] = self._read_block(function, None, None, own_opsets)
        for training in model.training_info:
            self._tensors.take_in(training)
        self._decode_names()
        tables = MappingProxyType(opsets), MappingProxyType(functions), _properties(model)
        header = Header("onnx", text(model.graph.name), self._path, *tables, meta=model)
        graph = Graph.build(header, self._nodes, self._values, self._blocks, self._tensors.problems())
        _check_calls(graph)
        return graph

    def _read_block(
        self,
        proto: GraphProto | FunctionProto,
        owner: NodeId | None,
        outer: _Scope | None,
        opsets: Mapping[str, int],
    ) -> BlockId:
        key = len(self._blocks)
        self._blocks.append(Block(key))
        scope = _Scope(key, {"": None}, outer, outer.depth + 1 if outer else 0, opsets, {})
        if scope.depth > MAX_NESTING:
            raise ModelError(TOO_DEEP)
        declared = self._declarations(proto.value_info)
        defaults = EMPTY
        if isinstance(proto, GraphProto):
            returned = self._declarations(proto.output)
            declared |= returned
            inputs = self._read_sources(proto, scope, returned)
            output_names = [entry.name for entry in proto.output]
        else:
            inputs = [self._add_source(name, scope, *declared.get(name, _UNDECLARED)) for name in proto.input]
            output_names = proto.output[:]
            plain = [entry for entry in proto.attribute_proto if not holds_graphs(entry)]
            defaults = {text(entry.name): read_attribute(entry, self._tensors) for entry in plain}
        self._read_nodes(proto.node[:], scope, declared)
        outputs = []
        for name in output_names:
            if (value := scope.find(name)) is None:
                raise ModelError(f"nothing produces '{text(name)}', an output of '{text(proto.name)}'")
            outputs.append(value)
        origin = BlockOrigin(proto, defaults)
        self._blocks[key] = Block(key, text(proto.name), tuple(inputs), tuple(outputs), owner, origin)
        return key

    def _declarations(self, entries: Iterable[ValueInfoProto]) -> _Declarations:
        return {entry.name: (self._types(entry.type), entry) for entry in entries if entry.HasField("type")}

    def _read_sources(self, proto: GraphProto, scope: _Scope, returned: _Declarations) -> list[ValueId]:
        """Add the graph's inputs and initializers, and return the inputs."""
        values, names, block = self._values, scope.names, scope.block
        listed = [
            self._add_source(entry.name, scope, self._types(entry.type), entry) for entry in proto.input
        ]
        overridable = self._model.ir_version >= OVERRIDABLE_SINCE
        initializers = [(e.name, self._tensors.read(e, may_be_stripped=True)) for e in proto.initializer[:]]
        initializers += [(e.values.name, self._tensors.read_sparse(e)) for e in proto.sparse_initializer]
        for name, (tensor, type_) in initializers:
            if name not in names:
                names[name] = key = len(values)
                type_, entry = returned.get(name, (type_, None))
                values.append(Value(key, name, None, block, type_, tensor, meta=entry))
            elif (known := names[name]) is None:
                raise ModelError(f"an initializer of '{text(proto.name)}' has no name")
            elif (earlier := values[known].tensor) is None:
                values[known] = values[known]._replace(tensor=tensor, overridable=overridable)
            elif not earlier.same_content(tensor):  # Some converters write a shared weight twice.
                raise ModelError(f"two different initializers are named '{text(name)}'")
        return [key for key in listed if overridable or values[key].tensor is None]

    def _add_source(self, name: str, scope: _Scope, type_: Type, entry: ValueInfoProto | None) -> ValueId:
        if name in scope.names:
            raise ModelError(f"two inputs are named '{text(name)}'" if name else "an input has no name")
        scope.names[name] = key = len(self._values)
        self._values.append(Value(key, name, None, scope.block, type_, meta=entry))
        return key

    def _read_nodes(self, protos: Iterable[NodeProto], scope: _Scope, declared: _Declarations) -> None:
        # The hot loop. Each read of a protobuf field costs as much as a call, so none is read twice;
        # slicing is the fast way through a repeated field, and `tuple.__new__` past a record's defaults.
        nodes, values, names, kinds, block = self._nodes, self._values, scope.names, scope.kinds, scope.block
        new, look_up, declaration = tuple.__new__, names.__getitem__, declared.get
        unresolved: list[NodeId] = []
        owners: list[NodeId] = []
        for position, proto in enumerate(protos):
            key = len(nodes)
            spelling = (proto.op_type, proto.domain, proto.overload if self._has_overloads else "")
            kind = kinds.get(spelling) or _new_kind(scope, spelling, position)
            shared = self._attributes(proto, kind, position) if proto.attribute else _NO_ATTRIBUTES
            attrs, tensor, undeclared, has_bodies = shared
            if has_bodies:
                owners.append(key)
            try:
                inputs = tuple(map(look_up, proto.input[:]))
            except KeyError:
                inputs = ()
                unresolved.append(key)
            made: list[ValueId | None] = []
            for name in proto.output[:]:
                if name not in names:
                    names[name] = value = len(values)
                    type_, entry = declaration(name, undeclared)
                    values.append(new(Value, (value, name, key, block, type_, tensor, False, (), entry)))
                    made.append(value)
                elif name:
                    label = _label(proto, kind, position)
                    raise ModelError(f"{label} produces '{text(name)}', which is already defined")
                else:
                    made.append(None)
            outputs = tuple(made)
            fields = key, proto.name, kind, inputs, outputs, attrs, block, position, EMPTY, (), proto, ()
            nodes.append(new(Node, fields))
        # These may read any value of the block, so they wait until all are known.
        for key in unresolved:
            nodes[key] = nodes[key]._replace(inputs=self._resolve_inputs(nodes[key], scope))
        for key in owners:
            nodes[key] = nodes[key]._replace(bodies=self._read_bodies(nodes[key], scope))
        self.may_have_cycle |= bool(unresolved or owners)

    def _attributes(self, proto: NodeProto, kind: OpKind, position: int) -> _Attributes:
        key = (kind, *map(AttributeProto.SerializeToString, proto.attribute[:]))
        if (known := self._attribute_sets.get(key)) is None:
            known = self._read_attributes(proto, kind, position)
            if not known.has_bodies:  # Their bytes are many, and never repeat.
                self._attribute_sets[key] = known
        return known

    def _read_attributes(self, proto: NodeProto, kind: OpKind, position: int) -> _Attributes:
        try:
            plain = [entry for entry in proto.attribute[:] if not holds_graphs(entry)]
            attrs = MappingProxyType({text(each.name): read_attribute(each, self._tensors) for each in plain})
        except ModelError as error:
            raise ModelError(f"{_label(proto, kind, position)}: {error}") from None
        is_constant = kind.name == "Constant" and not kind.domain
        tensor = constant_tensor(attrs) if is_constant else None
        undeclared = _UNDECLARED if tensor is None else (tensor.type, None)
        return _Attributes(attrs, tensor, undeclared, len(plain) < len(proto.attribute))

    def _read_bodies(self, node: Node, scope: _Scope) -> Mapping[str, BlockId]:
        graphs: dict[str, GraphProto] = {}
        for entry in filter(holds_graphs, node.meta.attribute):
            if field_of(entry) == "g":
                graphs[text(entry.name)] = entry.g
            else:
                graphs |= {f"{text(entry.name)}[{index}]": body for index, body in enumerate(entry.graphs)}
        return MappingProxyType(
            {name: self._read_block(body, node.id, scope, scope.opsets) for name, body in graphs.items()}
        )

    def _resolve_inputs(self, node: Node, scope: _Scope) -> tuple[ValueId | None, ...]:
        """For a node that reads a later node's output, or a value of an outer block."""
        names = node.meta.input[:]
        inputs = tuple([scope.find(name) for name in names])
        for name, value in zip(names, inputs, strict=True):
            if name and value is None:
                raise ModelError(f"{node.label} reads '{text(name)}', which nothing produces")
        return inputs

    def _decode_names(self) -> None:
        """Protobuf gives bytes for a name that is not UTF-8. Mending those last keeps the hot loop short."""
        for node in [node for node in self._nodes if type(node.name) is not str]:
            self._nodes[node.id] = node._replace(name=text(node.name))
        for value in [value for value in self._values if type(value.name) is not str]:
            self._values[value.id] = value._replace(name=text(value.name))


def _label(proto: NodeProto, kind: OpKind, position: int) -> str:
    return Node(0, text(proto.name), kind, (), (), position=position).label


def _new_kind(scope: _Scope, spelling: tuple[str, str, str], position: int) -> OpKind:
    op, domain, overload = spelling
    if not op:
        raise ModelError(f"node #{position} has no op type")
    version = scope.opsets.get(domain_key(domain), 0)
    scope.kinds[spelling] = kind = OpKind("onnx", text(op), domain_key(domain, overload), version)
    return kind


def _properties(model: ModelProto) -> Mapping[str, str]:
    stated = {
        "producer": f"{text(model.producer_name)} {text(model.producer_version)}".strip(),
        "IR version": str(model.ir_version),
        "domain": text(model.domain),
        "model version": str(model.model_version or ""),
        "description": text(model.doc_string),
    }
    properties = {key: value for key, value in stated.items() if value}
    for entry in model.metadata_props:
        properties.setdefault(text(entry.key), text(entry.value))
    return MappingProxyType(properties)


def _check_calls(graph: Graph) -> None:
    """Drawing, inlining and running all expand calls, and a few lines can double them at every level."""
    functions = graph.header.functions
    if not functions:
        return
    ops = {block: list(map(graph.called, graph.walk(block))) for block in (MAIN, *functions.values())}
    calls = {block: [each for each in called if each is not None] for block, called in ops.items()}
    try:
        order = list(TopologicalSorter(calls).static_order())
    except CycleError as error:
        raise ModelError(f"function '{graph.blocks[error.args[1][0]].name}' calls itself") from None
    added: dict[BlockId, int] = {}
    depths: dict[BlockId, int] = {}
    for block in order:
        added[block] = sum(len(ops[each]) + added[each] for each in calls[block])
        depths[block] = max((depths[each] + 1 for each in calls[block]), default=0)
        name = graph.blocks[block].name
        if depths[block] > _MAX_CALL_DEPTH:
            raise ModelError(f"the calls in '{name}' nest more than {_MAX_CALL_DEPTH} deep")
        if added[block] > _MAX_CALLED_NODES:
            raise ModelError(f"the calls in '{name}' expand to more than {_MAX_CALLED_NODES:,} nodes")
