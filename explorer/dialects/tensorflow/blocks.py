"""Turning lists of NodeDefs into records. A function becomes a body of each node that names it."""

from collections import Counter, deque
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from explorer.dialects.tensorflow.forms import Form, Forms, Ports, guessed_ports
from explorer.dialects.tensorflow.messages import Message
from explorer.dialects.tensorflow.records import NodeOrigin
from explorer.dialects.tensorflow.tensors import dtype_of
from explorer.ir.records import EMPTY, MAIN, Block, BlockId, Node, NodeId, Value, ValueId
from explorer.ir.types import Type
from explorer.support.errors import ModelError, model_errors
from explorer.support.grouping import grouped

MAX_NESTING = 48  # Of calls.
MAX_ADDED_VALUES = 500_000  # Beyond one for each node of the main graph: further outputs, and bodies.


_Listed = tuple[Message, str, Sequence[str], Form, Ports]  # A NodeDef, with its name and inputs.


class _Listing(NamedTuple):
    """The nodes of the main graph or of a function."""

    nodes: list[_Listed]
    size: int  # In values. A node with no output counts as one.
    calls: Counter[str]


class _Call(NamedTuple):
    block: BlockId
    owner: NodeId
    callers: tuple[str, ...]  # The function last.


class BlockReader:
    def __init__(self, graph_def: Message) -> None:
        self.nodes: list[Node] = []
        self.values: list[Value] = []
        self.blocks = [Block(MAIN)]
        self._functions = {each.signature.name: each for each in graph_def.library.function}
        self._forms = Forms(self._functions)
        self._listings: dict[str, _Listing] = {}
        self._calls: deque[_Call] = deque()
        main = self._list(graph_def.node[:], None)
        self._check_expansion(main)
        self._add_nodes(main, MAIN, {}, ())
        while self._calls:
            self._add_body(self._calls.popleft())

    def _list(self, protos: Sequence[Message], results: Sequence[str] | None) -> _Listing:
        """`results` are what a function returns."""
        nodes, size, calls = list[_Listed](), 0, Counter[str]()
        read: dict[str, list[str]] | None = None
        for proto in protos:
            try:
                form = self._forms.of(proto)
                if (ports := form.ports) is None:
                    if read is None:
                        read = _ports_read(chain(results or (), *(each.input for each in protos)))
                    ports = guessed_ports(form, read.get(proto.name, ()), results is not None)
            except ModelError as error:
                raise ModelError(f"{proto.op or 'node'} '{proto.name}' {error}") from None
            nodes.append((proto, proto.name, proto.input[:], form, ports))
            size += len(ports) or 1
            if size > len(protos) + MAX_ADDED_VALUES:
                raise _too_many_values(f"{proto.op} '{proto.name}'")
            if form.functions:
                calls.update(str(name) for name in form.functions.values() if name in self._functions)
        return _Listing(nodes, size, calls)

    def _listing(self, name: str) -> _Listing:
        if name not in self._listings:
            function = self._functions[name]
            with model_errors(f"function '{name}'"):
                listing = self._list(function.node_def[:], _results(function))
            size = max(listing.size + len(function.signature.input_arg), 1)
            self._listings[name] = listing._replace(size=size)
        return self._listings[name]

    def _check_expansion(self, main: _Listing) -> None:
        """Functions that each call the next twice make a small file huge, so count before any is copied."""
        added = main.size - len(main.nodes)
        waiting: list[tuple[tuple[str, ...], int]] = [((name,), times) for name, times in main.calls.items()]
        while waiting:
            callers, times = waiting.pop()
            if len(callers) > MAX_NESTING:
                raise ModelError(f"function '{callers[0]}': calls are nested more than {MAX_NESTING} deep")
            listing = self._listing(callers[-1])
            added += times * listing.size
            if added > MAX_ADDED_VALUES:
                raise _too_many_values(f"function '{callers[0]}'")
            waiting += [
                ((*callers, name), times * n) for name, n in listing.calls.items() if name not in callers
            ]

    def _add_body(self, call: _Call) -> None:
        name = call.callers[-1]
        function, inputs = self._functions[name], {}
        for arg in function.signature.input_arg:
            inputs[arg.name] = key = len(self.values)
            self.values.append(Value(key, arg.name, None, call.block, Type(dtype_of(arg.type))))
        with model_errors(f"function '{name}'"):
            tensors = self._add_nodes(self._listing(name), call.block, inputs, call.callers)
            try:
                outputs = tuple(tensors[each] for each in _results(function))
            except KeyError as error:
                raise ModelError(f"it returns {error}, which nothing produces") from None
        fed = tuple(inputs.values())
        self.blocks[call.block] = Block(call.block, name, fed, outputs, call.owner, function)

    def _add_nodes(
        self, listing: _Listing, block: BlockId, arguments: Mapping[str, ValueId], callers: tuple[str, ...]
    ) -> dict[str, ValueId]:
        """Returns the block's values, by every name that its nodes may call them."""
        tensors, keys, made = dict(arguments), dict[str, NodeId](), []
        for key, (proto, name, _, form, ports) in enumerate(listing.nodes, len(self.nodes)):
            if keys.setdefault(name, key) != key:
                raise ModelError(f"{proto.op} '{name}' has the name of an earlier node")
            made.append(self._add_outputs(key, name, block, form, ports, tensors))
        for (proto, name, inputs, form, _), outputs in zip(listing.nodes, made, strict=True):
            key = len(self.nodes)
            try:
                data = tuple([tensors[each] for each in inputs if each[:1] != "^"])
                controls = _awaited(inputs, keys, arguments) if len(data) < len(inputs) else ()
            except KeyError as error:
                raise ModelError(f"{proto.op} '{name}' reads {error}, which nothing produces") from None
            bodies = self._bodies(key, form.functions, callers) if form.functions else EMPTY
            origin = NodeOrigin(proto, form.attrs, data, callers[-1] if callers else "")
            self.nodes.append(
                Node(key, name, form.kind, data, outputs, form.attrs, block, key, bodies, controls, origin)
            )
        return tensors

    def _add_outputs(
        self, node: NodeId, name: str, block: BlockId, form: Form, ports: Ports, tensors: dict[str, ValueId]
    ) -> tuple[ValueId, ...]:
        """The main graph says `node:index`, or `node` for the first. A function says `node:port:index`."""
        values, outputs = self.values, []
        for index, (port, type_) in enumerate(ports.items()):
            key, numbered = len(values), f"{name}:{index}"
            shown, alias = (name, numbered) if len(ports) == 1 else (numbered, name)
            aliases = (alias,) if block == MAIN and not index else ()
            for spelling in (shown, *aliases) if block == MAIN else (f"{name}:{port}",):
                tensors.setdefault(spelling, key)
            meta = None if block == MAIN else port
            values.append(Value(key, shown, node, block, type_, form.tensor, False, aliases, meta))
            outputs.append(key)
        return tuple(outputs)

    def _bodies(
        self, node: NodeId, functions: Mapping[str, str], callers: tuple[str, ...]
    ) -> dict[str, BlockId]:
        """A function that is absent, or that calls itself, stays a name."""
        bodies = {}
        for body, function in functions.items():
            if function in self._functions and function not in callers:
                bodies[body] = key = len(self.blocks)
                self.blocks.append(Block(key))
                self._calls.append(_Call(key, node, (*callers, str(function))))
        return bodies


def _results(function: Message) -> list[str]:
    returned = {each.key: each.value for each in function.ret}
    return [returned.get(arg.name, arg.name) for arg in function.signature.output_arg]


def _awaited(
    inputs: Iterable[str], keys: Mapping[str, NodeId], arguments: Container[str]
) -> tuple[NodeId, ...]:
    return tuple(keys[each[1:]] for each in inputs if each[:1] == "^" and each[1:] not in arguments)


def _ports_read(references: Iterable[str]) -> dict[str, list[str]]:
    parts = (reference.partition(":") for reference in references)
    return grouped((name, port or "0") for name, _, port in parts)


def _too_many_values(place: str) -> ModelError:
    return ModelError(f"{place}: outputs and function calls add over {MAX_ADDED_VALUES:,} values")
