"""From a parsed module to a graph."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from explorer.dialects.mlir.attributes import DATA, AttributeReader
from explorer.dialects.mlir.document import (
    Attributes,
    Document,
    Location,
    Operation,
    Region,
    parse,
    parse_file,
)
from explorer.dialects.mlir.locations import Listing, Origin, name_of
from explorer.dialects.mlir.ops.linalg import WITH_BODIES
from explorer.dialects.mlir.ops.table import BLOCK, CONSTANTS, NAMED_BY_ATTRIBUTE
from explorer.dialects.mlir.symbols import Symbol, Symbols, top_level
from explorer.dialects.mlir.types import read_type
from explorer.dialects.names import UniqueNames
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, Block, BlockId, Header, Node, NodeId, OpKind, Problem, Value
from explorer.ir.tensor import Tensor
from explorer.ir.weight_file import WeightFile
from explorer.ops.apply import MALFORMED
from explorer.support.errors import ModelError
from explorer.support.garbage_collection import collector_paused
from explorer.support.walking import postorder

_NOWHERE: Location = (), ()
_BODY_NAMES = {
    "while": ("cond", "body"), "while_loop": ("cond", "body"), "if": ("then", "else"),
    "cond_if": ("then", "else"), "If": ("then", "else"), "select_and_scatter": ("select", "scatter"),
}  # fmt: skip
_RETURNS = ("return", "yield", "Yield", "Return", "condition", "terminator", "fetch", "output", "_end")
_PORT_NAMES = (
    "jax.result_info", "jax.arg_info", "iree.abi.name", "ml_program.identifier", "onnx.name",
    "tf_saved_model.index_path",
)  # fmt: skip
_LIST = "torch.prim.ListConstruct"


def read_file(path: Path) -> Graph:
    file = WeightFile(path)
    document = parse_file(path)
    listing = Listing(str(path), document.text) if document.text else None
    with _refusing(path):
        return _Reader(document, path, file, listing).graph(path, "")


def read_text(text: str | bytes, path: Path | None = None, title: str = "") -> Graph:
    """From text or bytecode in memory. `path` is the file that it was taken from, if any."""
    source = path or Path(title or "the module")
    with collector_paused():
        document = parse(text, source)
        with _refusing(source):
            return _Reader(document, source, None, None).graph(path, title)


@contextmanager
def _refusing(source: Path) -> Iterator[None]:
    """Nothing has checked the attributes of an op that the parser does not know."""
    try:
        yield
    except RecursionError as error:
        raise ModelError(f"{source}: its regions or attributes are nested too deeply") from error
    except MALFORMED as error:
        raise ModelError(f"{source}: an op has attributes that do not fit it ({error})") from error


class _Reader:
    def __init__(self, document: Document, source: Path, file: WeightFile | None, listing: Listing | None):
        self._document, self._source, self._listing = document, source, listing
        self._attributes = AttributeReader(document.attributes, source, file)
        module = document.root
        while len(inner := top_level(module)) == 1 and inner[0][0].endswith(".module"):
            module = inner[0]
        self._module, self._symbols = module, Symbols(module, self._attributes)
        self._nodes: list[Node] = []
        self._values: list[Value] = []
        self._blocks: list[Block] = [Block(MAIN)]
        self._ids: dict[int, int] = {}  # The parser also numbers the values of what is left out.
        self._kinds: dict[tuple[str, str], OpKind] = {}
        self._origins: dict[tuple[int, bool], tuple[str, Origin]] = {}
        self._functions: dict[tuple[str, str], BlockId] = {}
        self._called: dict[int, tuple[str, BlockId]] = {}
        self._pending: list[tuple[BlockId, Symbol]] = []
        self._reshapes: dict[tuple[Attributes, str], Mapping[str, Any]] = {}
        self._names = UniqueNames()
        self._is_aside = False

    def graph(self, path: Path | None, title: str) -> Graph:
        entry, rest = self._symbols.entry, top_level(self._module)
        if not rest:
            raise ModelError(f"{self._source}: it holds no operations")
        if entry is not None:
            self._function(MAIN, Symbol(entry, self._attributes.read(entry[3])))
            self._read_called()
        self._is_aside = entry is not None
        for op in rest:
            if op is not entry:
                self._operation(op, MAIN)
        self._read_called()
        attrs = dict(self._attributes.read(self._module[3]))
        name = title or str(attrs.pop("sym_name", "")) or self._blocks[MAIN].name
        properties = {key: str(value)[:1000] for key, value in attrs.items()}
        header = Header("mlir", name, path, EMPTY, self._functions, properties)
        return Graph.build(header, self._nodes, self._values, self._blocks, self._problems())

    def _problems(self) -> list[Problem]:
        problems = []
        if count := self._attributes.missing:
            message = f"{self._source.name} leaves out the data of {count:,} of its constants"
            problems.append(Problem("weights", message))
        if self._document.fault:
            message, location = self._document.fault
            line = [frame[:2] for frame in location[1]]
            found = [node for node in self._nodes if line and node.meta.location[0] == location[0]]
            found = [node for node in found if [frame[:2] for frame in node.meta.location[1]] == line]
            found = [node for node in found if f"'{node.op}'" in message] or found
            message = f"MLIR refuses the module, so it was read unchecked: {message}"
            problems.append(Problem("failure", message, found[0].id if found else None))
        return problems

    def _read_called(self) -> None:
        while self._pending:
            self._function(*self._pending.pop())

    def _function(self, key: BlockId, function: Symbol) -> None:
        region, attrs = next(filter(None, function.op[5])), function.attrs
        block = self._region(key, str(attrs["sym_name"]), region, None)
        if key != MAIN:
            return
        for value, (_, location) in zip(block.inputs, region[0][0], strict=True):
            self._rename(value, "".join(location[0][:1]))
        for values, listed in (block.inputs, "arg_attrs"), (block.outputs, "res_attrs"):
            for value, told in zip(values, attrs.get(listed) or (), strict=False):
                if listed == "arg_attrs" or self._values[value].producer is not None:
                    self._rename(value, _port_name(told))
        for at, value in enumerate(block.outputs):
            if self._values[value].name[:1].isdigit():
                self._rename(value, f"result[{at}]" if len(block.outputs) > 1 else "result")

    def _rename(self, key: int, name: object) -> None:
        if name and isinstance(name, str) and (value := self._values[key]).name != name:
            # A result's number is no alias, since it differs in each dump.
            aliases = (*value.aliases, value.name) if value.producer is None else ()
            self._values[key] = value._replace(name=name, aliases=aliases)

    def _id(self, number: int) -> int:
        """A value may be read before it is made."""
        if (key := self._ids.get(number)) is None:
            key = self._ids[number] = len(self._values)
            self._values.append(Value(key, ""))
        return key

    def _define(self, number: int, block: BlockId, producer: NodeId | None) -> int:
        key, (name, type_) = self._id(number), self._document.values[number]
        self._values[key] = Value(key, name, producer, block, read_type(type_), None, False, (), type_)
        return key

    def _region(self, key: BlockId, name: str, region: Region, owner: NodeId | None) -> Block:
        inputs = tuple(self._define(number, key, None) for number, _ in region[0][0])
        if len(region) > 1:
            outputs = self._flow(key, region)
        else:
            ops, outputs = region[0][1], ()
            if ops and _returns(ops[-1]):
                ops, outputs = ops[:-1], tuple(map(self._id, ops[-1][1]))
            for op in ops:
                self._operation(op, key)
        self._blocks[key] = block = Block(key, name, inputs, outputs, owner)
        return block

    def _flow(self, key: BlockId, region: Region) -> tuple[int, ...]:
        """Several basic blocks make one body. Each starts with a node that gives its arguments, and that
        waits for the branches to it, except those that close a loop."""

        def successors(index: int) -> Sequence[int]:
            return region[index][1][-1][6] if region[index][1] else ()

        arrivals: dict[int, list[NodeId]] = {}
        returns: list[Node] = []
        for index in reversed(postorder(range(len(region)), successors)):
            arguments, ops = region[index]
            first = len(self._nodes)
            if index:
                numbers = tuple(number for number, _ in arguments)
                self._operation((BLOCK, (), numbers, (), _NOWHERE, (), ()), key)
                self._amend(first, name=f"^bb{index}", controls=tuple(arrivals.get(index, ())))
            last = None
            for op in ops:
                last = self._operation(op, key)
            if last is None:
                continue
            if index:
                self._amend(last, controls=(first,))
            if targets := successors(index):
                labels = tuple(f"^bb{target}" for target in targets)
                self._amend(last, attrs={**self._nodes[last].attrs, "successors": labels})
                for target in dict.fromkeys(targets):
                    arrivals.setdefault(target, []).append(last)
            elif _returns(ops[-1]):
                returns.append(self._nodes[last])
            for node in self._nodes[first:]:
                if node.block == key:
                    self._amend(node.id, name=f"^bb{index}/{node.name}")
        return self._exit(key, returns)

    def _exit(self, key: BlockId, returns: list[Node]) -> tuple[int, ...]:
        returned = [self._values[value] for node in returns[:1] for value in node.inputs if value is not None]
        if len({node.inputs for node in returns}) < 2:
            return tuple(value.id for value in returned)
        node, first = len(self._nodes), len(self._values)
        outputs = tuple(range(first, first + len(returned)))
        for at, value in enumerate(returned):
            self._values.append(Value(first + at, f"result{at}", node, key, value.declared, meta=value.meta))
        controls, meta = tuple(each.id for each in returns), Origin(_NOWHERE, None, self._is_aside)
        self._nodes.append(
            Node(node, "exit", self._kind(BLOCK), (), outputs, EMPTY, key, node, EMPTY, controls, meta)
        )
        return outputs

    def _amend(self, node: NodeId, **changes: Any) -> None:
        self._nodes[node] = self._nodes[node]._replace(**changes)

    def _kind(self, name: str, domain: str = "") -> OpKind:
        if (kind := self._kinds.get((name, domain))) is None:
            kind = self._kinds[name, domain] = OpKind("mlir", name, domain)
        return kind

    def _operation(self, op: Operation, block: BlockId) -> NodeId | None:
        if id(op) in self._symbols.absorbed:
            return None
        op_name, operands, results, attributes, location, regions, _ = op
        key, attrs, kind = len(self._nodes), self._attributes.read(attributes), self._kind(op_name)
        if (known := self._origins.get((id(location), self._is_aside))) is None:
            known = name_of(location), Origin(location, self._listing, self._is_aside)
            self._origins[id(location), self._is_aside] = known
        name, origin = known
        inputs = tuple(map(self._id, operands))
        outputs = tuple([self._define(number, block, key) for number in results])
        target = self._symbols.targets.get(id(op))
        if target is not None and target.is_function:
            kind = self._call(op_name, target) or kind
        elif target is not None and target.is_variable:
            origin = origin._replace(touches_state=True)
        elif target is not None and outputs:
            self._hold(outputs[0], target.constant, target.attrs["sym_name"])
        elif op_name == NAMED_BY_ATTRIBUTE and isinstance(attrs.get("name"), str):
            kind = self._kind(attrs["name"], op_name)
        if (kind.name in CONSTANTS or op_name == _LIST) and len(outputs) == 1:
            tensor = self._constant(kind.name, attrs, inputs, self._values[outputs[0]])
            self._hold(outputs[0], tensor, tensor and tensor.meta)
        elif op_name.endswith("hlo.reshape") and outputs:
            attrs = self._with_shape(op[3], self._values[outputs[0]])
        if "sym_name" in attrs:
            name = f"@{attrs['sym_name']}"
        node = Node(key, name, kind, inputs, outputs, attrs, block, key, EMPTY, (), origin)
        self._nodes.append(node)
        if any(regions) and (op_name in WITH_BODIES or not op_name.startswith("linalg.")):
            self._nodes[key] = node._replace(bodies=self._bodies(node, regions))
        return key

    def _with_shape(self, attributes: Attributes, result: Value) -> Mapping[str, Any]:
        """A reshape says its new shape only by its result's type, which a rule does not see."""
        if (key := (attributes, result.meta)) not in self._reshapes:
            self._reshapes[key] = {**self._attributes.read(attributes), "shape": result.declared.shape}
        return self._reshapes[key]

    def _bodies(self, node: Node, regions: Sequence[Region]) -> dict[str, BlockId]:
        names: Sequence[str] = _BODY_NAMES.get(node.op.rpartition(".")[2], ("body",))
        if len(names) != len(regions):
            names = [
                f"{'branch' if node.op.endswith('.case') else 'region'}{at}" for at in range(len(regions))
            ]
        bodies = {}
        for name, region in zip(names, regions, strict=True):
            if region:
                bodies[name] = key = self._new_block()
                self._region(key, name, region, node.id)
        return bodies

    def _new_block(self) -> BlockId:
        self._blocks.append(Block(len(self._blocks)))
        return len(self._blocks) - 1

    def _call(self, op_name: str, function: Symbol) -> OpKind | None:
        """A call goes by what it calls, and its domain is the op that does so."""
        if id(function.op) not in self._symbols.absorbed:
            return None
        if id(function.op) not in self._called:
            self._called[id(function.op)] = self._names.claim(function.attrs["sym_name"]), self._new_block()
            self._pending.append((len(self._blocks) - 1, function))
        name, block = self._called[id(function.op)]
        self._functions[op_name, name] = block
        return self._kind(name, op_name)

    def _hold(self, key: int, tensor: Tensor | None, name: object) -> None:
        if tensor is not None:
            self._values[key] = self._values[key]._replace(tensor=tensor)
            self._rename(key, name)

    def _constant(
        self, op: str, attrs: Mapping[str, Any], inputs: Sequence[int], result: Value
    ) -> Tensor | None:
        if op == _LIST:
            items = [self._values[key].tensor for key in inputs]
            if result.meta != "!torch.list<int>" or None in items:
                return None
            return Tensor.of([item.array() for item in items if item], np.dtype(np.int64))
        value = next((attrs[name] for name in DATA if name in attrs), None)
        if op in ("torch.constant.none", "tfl.no_value"):
            return Tensor.of("None")
        if isinstance(value, Tensor):
            return value
        dtype = result.declared.dtype
        if isinstance(value, str) and op.startswith("torch.constant."):
            return Tensor.of(value)
        if (
            isinstance(value, int | float)
            and dtype is not None
            and not dtype.names
            and result.declared.shape == ()
        ):
            with np.errstate(all="ignore"):
                return Tensor.of(np.array(value).astype(dtype))
        return None


def _port_name(attributes: Sequence[tuple[str, Any]]) -> str:
    name = next((value for key, value in attributes if key in _PORT_NAMES), "")
    return ".".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _returns(op: Operation) -> bool:
    return op[0].endswith(_RETURNS) and not (op[2] or op[5] or op[6])
