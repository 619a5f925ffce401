"""From a program as torch lists it to a graph."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import takewhile
from types import MappingProxyType
from typing import Any, NamedTuple

from explorer.dialects.pytorch import aliasing
from explorer.dialects.pytorch.aliasing import Cell, Pending, Step
from explorer.dialects.pytorch.program import Argument, Call, Function, Layout, Name, Program
from explorer.dialects.pytorch.records import (
    AUTOCAST,
    DIALECT_NAME,
    HIGHER_ORDER,
    MEMORY_ORDER,
    SHARES_MEMORY,
    UPDATED,
    WRAPPERS,
    Notes,
    Port,
    op_kind,
    ports_in,
    stem,
    varied,
)
from explorer.ir.dtypes import FLOAT32, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import EMPTY, MAIN, Block, BlockId, Header, Node, OpKind, Problem, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import ModelError

# The names of the arguments that torch leaves unnamed. Those marked * are operands, as are any further ones.
_PARAMETERS = {
    "cond": ("*pred", "true_graph", "false_graph"),
    "while_loop": ("cond_graph", "body_graph"),
    "map_impl": ("body_graph", "*num_mapped"),
    "scan": ("body_graph", "*num_carried", "*num_mapped"),
    "wrap_with_set_grad_enabled": ("enabled", "body"),
    "wrap_with_autocast": ("device_type", "dtype", "enabled", "cache_enabled", "body"),
}
_RUN_ONCE = ("cond", *WRAPPERS)
_NEVER_AUTOCAST = ("type_as", "copy", "to", "_to_copy", "view_as", "reshape_as", "expand_as")
_FACTORIES = ("zeros", "ones", "full", "empty", "arange", "linspace", "eye", "rand", "randn", "scalar_tensor")
_ADDRESS_MEMORY = ("as_strided", "as_strided_", "as_strided_copy", "as_strided_scatter")


def read_program(program: Program, header: Header, problems: Sequence[Problem] = ()) -> Graph:
    tables = _Tables()
    main = _BlockReader(tables, program.main)
    own = {name.text for call in program.main.calls for name in call.results if name}
    taken = own | {name.text for name in program.main.inputs if name}
    for name, (path, tensor) in program.weights.items():
        shown = name if path in taken else path
        main.define_constant(name, tensor, shown)
        taken.add(shown)
    main.define_inputs(skipped=program.weights)
    firsts = {name: main.read(name) for name in main.cells}
    main.read_calls()
    returned = [
        (index, main.operand(each)) for index, each in enumerate(program.main.outputs) if each is not None
    ]
    outputs = [key for index, key in returned if index not in program.mutations]
    lasts = {name: main.read(name) for name in firsts if main.cells[name].version}
    lasts |= {program.mutations[index]: key for index, key in returned if index in program.mutations}
    for name, last in lasts.items():
        if name in program.weights:
            main.make_variable(program.weights[name].path, firsts[name], last)
        elif last not in outputs and tables.values[firsts.get(name, last)].tensor is None:
            outputs.append(last)  # The caller's tensor would hold it.
    main.close(outputs)
    return Graph.build(header, tables.nodes, tables.values, tables.blocks, problems)


class _Tables:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks: list[Block] = []
        self._attrs: dict[str, Mapping[str, Any]] = {}

    def shared(self, attrs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Inference remembers its answers by the identity of attributes."""
        if not attrs:
            return EMPTY
        key = f"{attrs!r}{[port.is_number for port in ports_in(tuple(attrs.values()))]}"
        return self._attrs.get(key) or self._attrs.setdefault(key, MappingProxyType(dict(attrs)))


class _Ports(NamedTuple):
    names: list[Name | None]
    attrs: dict[str, Any]
    bodies: dict[str, Function]


class _BlockReader:
    def __init__(
        self, tables: _Tables, function: Function, around: tuple[Notes, ...] = (), autocasts: bool = False
    ) -> None:
        self.cells: dict[str, Cell] = {}
        self.block: BlockId = len(tables.blocks)
        self.inputs: list[ValueId] = []
        self._tables, self._function = tables, function
        self._around, self._autocasts = around, autocasts
        self._repeats: Counter[str] = Counter()
        tables.blocks.append(Block(self.block))
        for name, tensor in function.constants.items():
            self.define_constant(name, tensor, name)

    def define_constant(self, name: str, tensor: Tensor, shown: str) -> None:
        aliases = () if shown == name else (name,)
        self._define(name, self._value(shown, tensor.type, tensor=tensor, aliases=aliases))

    def define_inputs(self, skipped: Iterable[str] = ()) -> None:
        for index, name in enumerate(self._function.inputs):
            if name is None and self.block != MAIN:
                self.inputs.append(self._value(f"unused_{index}", UNKNOWN_TYPE))
            elif name is not None and name.text not in skipped:
                self.inputs.append(self._result(name, None))
                self._define(name.text, self.inputs[-1])

    def read_calls(self) -> None:
        for call in self._function.calls:
            try:
                self._read_call(call)
            except ModelError as error:
                raise ModelError(f"{op_kind(call.target).name} '{call.name}': {error}") from None

    def close(self, outputs: Sequence[ValueId], owner: int | None = None) -> None:
        block = Block(self.block, self._function.name, tuple(self.inputs), tuple(outputs), owner)
        self._tables.blocks[self.block] = block

    def make_variable(self, variable: str, first: ValueId, last: ValueId) -> None:
        """The weight's value becomes the result of a ReadValue, and its data that node's initial value."""
        from explorer.dialects.pytorch.emit import PyTorchEmitter

        values, nodes, emit = (
            self._tables.values,
            self._tables.nodes,
            PyTorchEmitter(dialect_named(DIALECT_NAME)),
        )
        weight, writer = values[first], values[last].producer
        initial = self._value(f"{weight.name}/initial", weight.declared, tensor=weight.tensor)
        notes = None if writer is None else nodes[writer].meta
        values[first] = weight._replace(producer=len(nodes), tensor=None)
        dtype = weight.declared.dtype
        is_spelt = dtype is not None and (dtype.kind in "iub" or (is_float(dtype) and dtype.itemsize > 1))
        kind, attrs, _ = emit.variable_reader(
            variable, Type(dtype if is_spelt else None, weight.declared.shape)
        )
        nodes.append(Node(len(nodes), weight.name, kind, (initial,), (first,), attrs, meta=notes))
        (kind, attrs, _), name = emit.variable_writer(variable), f"{weight.name}/Assign"
        nodes.append(Node(len(nodes), name, kind, (last,), (), attrs, MAIN, len(nodes), meta=notes))

    def read(self, name: str) -> ValueId:
        held = self._cell(name).current()
        return self._added(held) if isinstance(held, Pending) else held

    def operand(self, given: Any) -> ValueId:
        """A literal becomes a constant."""
        if isinstance(given, Name):
            return self.read(given.text)
        if not isinstance(given, int | float | complex | str) or (isinstance(given, int) and given >> 63 > 0):
            raise ModelError(f"{str(given)[:40]} is neither a tensor nor a number")
        tensor = Tensor.of(given)
        return self._value(self._unique("constant"), tensor.type, tensor=tensor)

    def _cell(self, name: str) -> Cell:
        if (cell := self.cells.get(name)) is None:
            raise ModelError(f"'{name}' is read before anything makes it")
        return cell

    def _define(self, name: str, key: ValueId) -> None:
        self._bind(name, Cell(name, self._tables.values[key].declared, key))

    def _bind(self, name: str, cell: Cell) -> None:
        if self.cells.setdefault(name, cell) is not cell:
            raise ModelError(f"'{name}' is made twice")

    def _unique(self, name: str) -> str:
        self._repeats[name] += 1
        return f"{name}@{self._repeats[name]}"

    def _value(self, name: str, declared: Type, producer: int | None = None, **fields: Any) -> ValueId:
        values = self._tables.values
        values.append(Value(len(values), name, producer, self.block, declared, **fields))
        return len(values) - 1

    def _result(self, name: Name, producer: int | None) -> ValueId:
        declared = self._function.types.get(name.text, UNKNOWN_TYPE)
        return self._value(name.text, declared, producer)

    def _add(
        self,
        name: str,
        kind: OpKind,
        inputs: Sequence[ValueId | None],
        outputs: Sequence[ValueId | None],
        attrs: Mapping[str, Any],
        notes: Notes,
        bodies: Mapping[str, BlockId] = EMPTY,
    ) -> Node:
        key, attrs = len(self._tables.nodes), self._tables.shared(attrs)
        place = self.block, key, bodies, (), notes, self._around
        self._tables.nodes.append(node := Node(key, name, kind, tuple(inputs), tuple(outputs), attrs, *place))
        return node

    def _added(self, wanted: Pending) -> ValueId:
        stack = [wanted]
        while wanted.value is None:
            top = stack[-1]
            if first := next(
                (each for each in top.inputs if isinstance(each, Pending) and each.value is None), None
            ):
                stack.append(first)
                continue
            name = self._unique(top.name)
            top.value = self._value(name, top.type, len(self._tables.nodes))
            inputs = [each.value if isinstance(each, Pending) else each for each in top.inputs]
            outputs = [top.value if index == top.result else None for index in range(top.results)]
            self._add(name, top.kind, inputs, outputs, top.attrs, top.notes)
            stack.pop()
        return wanted.value

    def _read_call(self, call: Call) -> None:
        kind, notes = op_kind(call.target), Notes(call.metadata)
        if kind.domain == HIGHER_ORDER and kind.name in _PARAMETERS:
            return self._read_control(call, kind, notes)
        names, attrs, functions = _ports(call.arguments)
        inputs = [None if name is None else self.read(name.text) for name in names]
        bodies = {name: self._read_body(function, notes) for name, function in functions.items()}
        returned = {name: body.returned() for name, body in bodies.items()}
        key = len(self._tables.nodes)
        for role, body in bodies.items():
            body.close(returned[role], key)
        outputs = [None if name is None else self._result(name, key) for name in call.results]
        written = _written_ports(kind, call, names)
        results = [(name, value) for name, value in zip(call.results, outputs, strict=True) if name]
        is_own_result = len(written) == len(results) == 1 and (
            aliasing.writes_operand(kind) or "out" in attrs
        )
        targets = [self._cell(name.text) for port in written if (name := names[port])]
        if written and not is_own_result:
            attrs[UPDATED] = tuple(written)
            outputs += [self._value(self._unique(cell.name), cell.type, key) for cell in targets]
        if stem(kind) in _ADDRESS_MEMORY and names and names[0]:
            attrs[MEMORY_ORDER] = aliasing.memory_order(self._function.layout(names[0].text))
        if results and attrs.get("dtype") is None:
            attrs |= _implied_type(kind, self._function.types.get(results[0][0].text, UNKNOWN_TYPE).dtype)
        if self._autocasts and outputs and not aliasing.writes_operand(kind):
            attrs |= self._autocast(kind, attrs, inputs, outputs[0])
        blocks = {name: body.block for name, body in bodies.items()}
        node = self._add(call.name, varied(kind, attrs), inputs, outputs, attrs, notes, blocks or EMPTY)
        for cell, value in zip(targets, reversed(node.results[: -len(targets) - 1 : -1]), strict=True):
            cell.write(value, notes)
        if is_own_result:
            return self._bind(results[0][0].text, targets[0])
        for index, name in enumerate(call.results):
            if name is not None:
                self._bind(name.text, self._result_cell(node, names, name, index, len(call.results)))
        return None

    def _result_cell(
        self, node: Node, names: Sequence[Name | None], name: Name, index: int, count: int
    ) -> Cell:
        made = partial(
            Cell, name.text, self._function.types.get(name.text, UNKNOWN_TYPE), node.outputs[index]
        )
        if stem(node.kind) in aliasing.VIEWS_OF_EACH and index < len(names) and (source := names[index]):
            return made(self._cell(source.text), "unknown")
        if not names or (source := names[0]) is None:
            return made()
        how = aliasing.sharing(node.kind, node.attrs, partial(self._layouts, source.text, name.text))
        if how == "view":
            step = Step(node.kind, node.attrs, node.inputs[1:], index, count, node.meta)
            return made(self._cell(source.text), step)
        return made(self._cell(source.text)) if how else made()

    def _layouts(self, *names: str) -> tuple[Layout, Layout] | None:
        a, b = (self._function.types.get(name, UNKNOWN_TYPE).dtype for name in names)
        before, after = map(self._function.layout, names) if a is b else (None, None)
        return (before, after) if before and after else None

    def _autocast(
        self, kind: OpKind, attrs: Mapping[str, Any], inputs: Sequence[ValueId | None], result: ValueId | None
    ) -> dict[str, Any]:
        """Said on the node, whose result then follows from its own inputs and attributes."""
        made, *given = (self._tables.values[key].declared for key in (result, *inputs) if key is not None)
        if (
            made.dtype is None
            or not is_float(made.dtype)
            or "dtype" in attrs
            or stem(kind) in _NEVER_AUTOCAST
        ):
            return {}
        floats = (
            each.dtype for each in given if each.shape and each.dtype is not None and is_float(each.dtype)
        )
        return {AUTOCAST: made.dtype} if any(dtype != made.dtype for dtype in floats) else {}

    def _read_body(self, function: Function, notes: Notes, autocasts: bool | None = None) -> "_BlockReader":
        autocasts = self._autocasts if autocasts is None else autocasts
        body = _BlockReader(self._tables, function, (notes, *self._around), autocasts)
        body.define_inputs()
        body.read_calls()
        return body

    def returned(self) -> list[ValueId]:
        return [self.operand(each) for each in self._function.outputs if each is not None]

    def input_cells(self) -> list[Cell | None]:
        return [self.cells[name.text] if name else None for name in self._function.inputs]

    def _read_control(self, call: Call, kind: OpKind, notes: Notes) -> None:
        operands, attrs, functions = _control_arguments(kind, call.arguments)
        inputs = [self.operand(each) for each in operands]
        autocasts = bool(attrs.get("enabled")) if kind.name == "wrap_with_autocast" else None
        bodies = {name: self._read_body(each, notes, autocasts) for name, each in functions.items()}
        first = int(kind.name == "cond")  # The operand that is a body's first input.
        given = [self._cell(each.text) if isinstance(each, Name) else None for each in operands[first:]]
        if not bodies or any(len(body.inputs) != len(given) for body in bodies.values()):
            raise ModelError("its bodies do not fit its operands")
        written = [
            (index, cell)
            for index, cell in enumerate(given)
            if cell and any((own := body.input_cells()[index]) and own.version for body in bodies.values())
        ]
        roots = Counter(id(cell.root) for cell in given if cell)
        if written and (kind.name not in _RUN_ONCE or any(roots[id(cell.root)] > 1 for _, cell in written)):
            attrs[SHARES_MEMORY] = True
        if written:
            attrs[UPDATED] = tuple(first + index for index, _ in written)
        returned = {name: body.returned() for name, body in bodies.items()}
        for name, body in bodies.items() if kind.name in _RUN_ONCE else ():
            cells = body.input_cells()
            returned[name] += [
                body.read(own.name) if (own := cells[index]) else body.inputs[index] for index, _ in written
            ]
        key = len(self._tables.nodes)
        results = [name for name in call.results if name]
        outputs = [self._result(name, key) for name in results]
        updates = [self._value(self._unique(cell.name), cell.type, key) for _, cell in written]
        for name, body in bodies.items():
            body.close(returned[name], key)
        blocks = {name: body.block for name, body in bodies.items()}
        self._add(call.name, kind, inputs, [*outputs, *updates], attrs, notes, blocks)
        for (_, cell), value in zip(written, updates, strict=True):
            cell.write(value, notes)
        views = iter(bodies["body"].returned_views(given) if "body" in bodies else ())
        for result, value in zip(results, outputs, strict=True):
            parent = next(views, None)
            self._bind(result.text, Cell(result.text, self._tables.values[value].declared, value, parent))

    def returned_views(self, given: Sequence[Cell | None]) -> Iterator[Cell | None]:
        """For each output of a wrapper's body: the same view of a tensor outside, if it is one."""
        outside: dict[Cell | None, Cell | None] = dict(zip(self.input_cells(), given, strict=True))
        for output in (each for each in self._function.outputs if each is not None):
            chain = list(self.cells[output.text].chain()) if isinstance(output, Name) else []
            parent = outside.get(chain[-1]) if chain else None
            for cell in reversed(chain[:-1]) if parent else ():
                # Sizes that the body computed cannot be read outside it.
                step = "unknown" if isinstance(cell.step, Step) and cell.step.others else cell.step
                parent = Cell(cell.name, cell.type, None, parent, step)
            yield parent


def _ports(arguments: Sequence[Argument]) -> _Ports:
    """See `records` for the order of inputs."""
    ports = _Ports([], {}, {})

    def held(name: str, value: Any) -> Any:
        if isinstance(value, Name):
            ports.names.append(value)
            return Port(len(ports.names) - 1, value.is_number)
        if isinstance(value, Function):
            ports.bodies[name] = value
            return value.name
        if isinstance(value, tuple):
            return tuple([held(f"{name}_{index}", each) for index, each in enumerate(value)])
        return value

    tensors = [at for at, each in enumerate(arguments) if each.is_positional and _is_tensors(each.value)]
    last = tensors[-1] if tensors else -1
    if tensors and isinstance(arguments[last].value, Name):
        # A bias that is None keeps its place, which a pass may fill.
        last += len(
            list(takewhile(lambda each: each.is_positional and each.value is None, arguments[last + 1 :]))
        )
    named = []
    for at, (name, value, is_positional) in enumerate(arguments):
        is_single = value is None or (isinstance(value, Name) and not value.is_number)
        if at == last and isinstance(value, tuple):
            ports.names.extend(value)
        elif is_positional and at <= last and is_single:
            ports.names.append(value)
        elif at == 0 and isinstance(value, Name):
            named.append((name or "argument_0", held(name, value)))
        else:
            named.append((name or f"argument_{at}", value))
    ports.attrs.update({name: held(name, value) for name, value in named})
    return ports


def _implied_type(kind: OpKind, dtype: DType | None) -> dict[str, DType]:
    """Spelt out where it came from the operand, which a pass may exchange, or from torch's default type."""
    if dtype is None:
        return {}
    is_default = stem(kind) in _FACTORIES and is_float(dtype) and dtype != FLOAT32
    return {"dtype": dtype} if is_default or kind.name in ("_to_copy", "to.dtype_layout") else {}


def _is_tensors(value: Any) -> bool:
    """Whether it is a tensor, or a list of them."""
    if isinstance(value, Name):
        return not value.is_number
    if not isinstance(value, tuple) or not any(isinstance(each, Name) for each in value):
        return False
    return all(each is None or (isinstance(each, Name) and not each.is_number) for each in value)


def _written_ports(kind: OpKind, call: Call, names: Sequence[Name | None]) -> list[int]:
    given = {each.name: each.value for each in call.arguments}
    found = [given.get(name) for name in call.written or aliasing.written_arguments(kind, given)]
    tensors = {id(each) for value in found for each in (value if isinstance(value, tuple) else [value])}
    return [port for port, name in enumerate(names) if name is not None and id(name) in tensors]


def _control_arguments(
    kind: OpKind, arguments: Sequence[Argument]
) -> tuple[list[Any], dict[str, Any], dict[str, Function]]:
    """Operands, attributes and bodies."""
    operands: list[Any] = []
    attrs: dict[str, Any] = {}
    bodies: dict[str, Function] = {}
    names = iter(_PARAMETERS[kind.name])
    for keyword, value, _ in arguments:
        name = keyword or next(names, "*")
        if isinstance(value, Function):
            bodies[name] = value
        elif not name.startswith("*"):
            attrs[name] = value
        else:
            operands += (listed := value if isinstance(value, tuple) else (value,))
            attrs |= {name[1:]: len(listed)} if name.startswith("*num") else {}
    return operands, attrs, bodies
