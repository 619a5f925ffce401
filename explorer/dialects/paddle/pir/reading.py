"""Turns PIR's operations into nodes.

An op whose name ends in an underscore changes an operand in place, so later readers of that operand get
its result. An operand from outside a body that is changed inside becomes an extra input and output of
the body and its owner.

The file's keys are short: "#" is a name or tag, "%" a value's number, "TT" its type, and "I", "O" and "A"
an op's inputs, outputs and attributes. The op "p" is a parameter.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from explorer.dialects.paddle.ops.arguments import WRITTEN, changed_operand
from explorer.dialects.paddle.parameters import read_parameters
from explorer.dialects.paddle.pir.encoding import DOMAINS, decode_attribute, decode_type
from explorer.dialects.paddle.records import (
    DIALECT_NAME,
    MAX_NESTING,
    PIR,
    Attributes,
    OpMeta,
    op_kind,
    unread_results,
)
from explorer.dialects.paddle.updates import with_variables
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, BlockId, Header, Node, NodeId, OpKind, Problem, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.ops.op import MAX_CONTENT
from explorer.support.errors import ModelError

PARAMETER = op_kind("parameter", PIR, "builtin")
YIELD = op_kind("yield", PIR, "cf")
BRANCHES = ("then_body", "else_body")
INPUT_OPS = ("data", "feed")
SCOPE = "struct_name"


def read_document(data: bytes, path: Path) -> Graph:
    try:
        document = json.loads(data)
    except ValueError as error:
        raise ModelError(f"{path}: not valid JSON: {error}") from None
    except RecursionError:
        raise ModelError(f"{path}: the JSON is nested too deeply") from None
    code = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(code, dict) or code.get("magic") != "pir":
        raise ModelError(f'{path}: not a Paddle program: it has no "base_code" with the magic "pir"')
    reader = _Reader(path)
    try:
        return reader.read(document)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        cause = str(error) if type(error) is ValueError else "a field is absent or of the wrong kind"
        raise ModelError(f"{path}: {reader.place}: {cause}") from None


def _kind(op: Any) -> OpKind:
    if op["#"] == "p":
        return PARAMETER
    prefix, _, name = _text(op["#"]).partition(".")
    return op_kind(name, PIR, DOMAINS.get(prefix, prefix))


def _text(given: Any) -> str:
    given.encode()  # JSON can hold half of a surrogate pair, which nothing can show or save.
    return str(given)


def _blocks(op: Any) -> list[Any]:
    return [block for region in op.get("regions", ()) for block in region["blocks"]]


def _results(op: Any) -> list[Any]:
    return [op["O"]] if op["#"] == "p" else list(op["O"])


def _body_names(kind: OpKind, count: int) -> Sequence[str]:
    if kind.name == "if" and count == 2:
        return BRANCHES
    return ["body"] if count == 1 else [f"body{index}" for index in range(count)]


def _name(op: Any, kind: OpKind, attrs: Attributes, key: NodeId) -> str:
    """Parameters, inputs and outputs have names. Any other op goes by its scope and first result."""
    if kind == PARAMETER:
        return _text(op["A"][3])
    if kind.name in (*INPUT_OPS, "fetch") and _text(attrs["name"]):
        return str(attrs["name"])
    scope = next((each["AT"]["D"] for each in op["A"] if each["N"] == SCOPE), "")
    return f"{_text(scope).lstrip('/')}{kind.name}_{op['O'][0]['%'] if op['O'] else key}"


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.place = "the program"
        self._nodes: list[Node] = []
        self._values: list[Value] = []
        self._blocks: list[Block] = []
        self._current: dict[int, ValueId] = {}  # By the file's number for a value.
        self._numbers: set[int] = set()  # Those defined so far.
        self._changed: set[int] = set()  # Those that some op changes in place.
        self._written: dict[int, dict[int, None]] = {}  # By id() of a block: what it changes of those around.
        self._aliases: dict[int, list[int]] = {}  # The numbers that stand for one tensor.
        self._shared: dict[str, Attributes] = {}

    def read(self, document: Any) -> Graph:
        (top,) = _blocks(document["program"]) or [None]
        self._survey(top, 0)
        self._read_block(top, "", None, ())
        parameters, problems = self._load_parameters()
        self._mark_interface()
        properties = {"format": f"PIR {document['base_code'].get('version', '')}".strip()}
        rest = {**document, "program": {**document["program"], "regions": []}}
        header = Header(DIALECT_NAME, self._path.stem, self._path, properties=properties, meta=rest)
        graph = Graph.build(header, self._nodes, self._values, self._blocks, problems)
        changed = sorted(self._changed.intersection(parameters, self._current))
        return with_variables(graph, {parameters[number]: self._current[number] for number in changed})

    def _load_parameters(self) -> tuple[dict[int, ValueId], list[Problem]]:
        """Give the parameters their data. Returns them by the file's number."""
        # A parameter that is not persistable, such as a recurrent layer's dropout state, has no data.
        stored = (n for n in self._nodes if n.kind == PARAMETER and n.meta.record.get("OA", [1])[0])
        results = {n.meta.record["O"]["%"]: self._values[key] for n in stored for key in n.results[:1]}
        declared = {each.name: each.declared for each in results.values()}
        tensors, problems = read_parameters(self._path, declared)
        results = {number: value for number, value in results.items() if value.name in tensors}
        for value in results.values():
            tensor = tensors[value.name]
            self._values[value.id] = value._replace(declared=tensor.type, tensor=tensor)
        return {number: value.id for number, value in results.items()}, problems

    def _survey(self, block: Any, depth: int) -> None:
        """Find what is changed in place."""
        if depth > MAX_NESTING:
            raise ValueError(f"blocks are nested more than {MAX_NESTING} deep")
        own, changed = {each["#"] for each in block["args"]}, dict[int, None]()
        for index, op in enumerate(block["ops"]):
            self.place = f"op {index} of {block.get('#')}"
            own.update(each["%"] for each in _results(op))
            if (port := changed_operand(_kind(op))) is not None and port < len(op["I"]) and op["O"]:
                number = op["I"][port]["%"]
                group = self._aliases.setdefault(number, [number])
                group.append(op["O"][0]["%"])
                self._aliases[group[-1]] = group
                changed[group[0]] = None
            for inner in _blocks(op):
                self._survey(inner, depth + 1)
                changed |= self._written[id(inner)]
        self._changed.update(changed)
        self._written[id(block)] = {number: None for number in changed if number and number not in own}

    def _read_block(self, block: Any, name: str, owner: NodeId | None, carried: Sequence[int]) -> BlockId:
        key, before = len(self._blocks), {number: self._value(number) for number in carried}
        self._blocks.append(Block(key))
        defined = [each["#"] for each in block["args"]]
        inputs = [
            self._define(each["#"], each["TT"], f"arg{abs(each['#'])}", None, key) for each in block["args"]
        ]
        inputs += [self._rebind(number, None, key) for number in carried]
        outputs: tuple[ValueId | None, ...] = ()
        for index, op in enumerate(block["ops"]):
            self.place = f"op {index} of {block.get('#')} ({op['#']})"
            node = self._read_op(op, key, index)
            defined += [each["%"] for each in _results(op)]
            if node.kind == YIELD:
                outputs = (*node.inputs, *map(self._value, carried))
                self._nodes[node.id] = node._replace(inputs=outputs)
        if None in outputs:
            raise ValueError("it yields no value")
        outputs = outputs or tuple(map(self._value, carried))
        for number in () if owner is None else defined:  # They go out of scope.
            self._current.pop(number, None)
        self._current |= {number: value for number, value in before.items() if value is not None}
        meta = {**block, "args": [], "ops": []}
        returned = tuple(each for each in outputs if each is not None)
        self._blocks[key] = Block(key, name, tuple(inputs), returned, owner, meta)
        return key

    def _read_op(self, op: Any, block: BlockId, position: int) -> Node:
        kind, key, blocks = _kind(op), len(self._nodes), _blocks(op)
        self._nodes.append(Node(key, "", kind, (), ()))
        inputs = [self._value(each["%"]) for each in op.get("I", ())]
        carried = list(dict.fromkeys(number for inner in blocks for number in self._written[id(inner)]))
        inputs += map(self._value, carried)
        named = zip(_body_names(kind, len(blocks)), blocks, strict=True)
        bodies = {name: self._read_block(each, name, key, carried) for name, each in named}
        attrs = self._attributes(op, len(carried))
        name = _name(op, kind, attrs, key)
        results = [] if kind.name == "fetch" else _results(op)  # That of a fetch only names the output.
        outputs = [
            self._define(each["%"], each["TT"], f"{name}:{port}" if len(results) > 1 else name, key, block)
            if each["%"]
            else None
            for port, each in enumerate(results)
        ]
        outputs += [self._rebind(number, key, block) for number in carried]
        if kind.name in ("full", "full_int_array") and outputs and results[0]["%"] not in self._changed:
            self._hold_constant(outputs[0], attrs)
        meta = OpMeta({field: each for field, each in op.items() if field != "regions"}, attrs)
        node = Node(key, name, kind, tuple(inputs), tuple(outputs), attrs, block, position, bodies, (), meta)
        self._nodes[key] = node
        return node

    def _root(self, number: int) -> int:
        return self._aliases[number][0] if number in self._aliases else number

    def _value(self, number: int) -> ValueId | None:
        if number == 0:
            return None
        if self._root(number) not in self._current:
            raise ValueError(f"it reads value {number}, which nothing before it defines")
        return self._current[self._root(number)]

    def _define(self, number: int, spelt: Any, name: str, node: NodeId | None, block: BlockId) -> ValueId:
        if type(number) is not int or number in self._numbers:
            raise ValueError(f"value {number!r} is defined twice, or is not an integer")
        self._numbers.add(number)
        key = self._current[self._root(number)] = len(self._values)
        self._values.append(Value(key, name, node, block, decode_type(spelt), meta=spelt))
        return key

    def _rebind(self, number: int, node: NodeId | None, block: BlockId) -> ValueId:
        """A new value for a tensor that a body changes in place."""
        old = self._values[self._current[number]]
        key = self._current[number] = len(self._values)
        name, declared = f"{old.name.partition('@')[0]}@{key}", Type(containers=old.declared.containers)
        self._values.append(Value(key, name, node, block, declared, meta=old.meta))
        return key

    def _attributes(self, op: Any, carried: int) -> Attributes:
        listed = [] if op["#"] == "p" else [each for each in op["A"] if each["N"] != SCOPE]
        key = f"{carried}{listed!r}"
        if key not in self._shared:
            spellings = {_text(each["N"]): each["AT"] for each in listed}
            decoded = {name: decode_attribute(each) for name, each in spellings.items()}
            self._shared[key] = Attributes(decoded | ({WRITTEN: carried} if carried else {}), spellings)
        return self._shared[key]

    def _hold_constant(self, key: ValueId | None, attrs: Attributes) -> None:
        """PIR spells even an op's axes as a node. As constants, these are drawn inside their readers."""
        value = None if key is None else self._values[key]
        if value is None or value.declared.dtype is None or value.declared.shape is None:
            return
        sizes = [dim for dim in value.declared.shape if isinstance(dim, int)]
        if len(sizes) == len(value.declared.shape) and np.prod(sizes, dtype=object) <= MAX_CONTENT:
            numbers = np.array(attrs["value"])
            if numbers.dtype.kind in "iufb" and attrs.get("shape", numbers.shape) == tuple(sizes):
                with np.errstate(all="ignore"):
                    data = np.broadcast_to(numbers, sizes).astype(value.declared.dtype)
                self._values[value.id] = value._replace(tensor=Tensor.of(data))

    def _mark_interface(self) -> None:
        nodes = [node for node in self._nodes if node.block == MAIN]
        fed = [key for node in nodes if node.op in INPUT_OPS for key in node.results]
        fetches = sorted((node for node in nodes if node.op == "fetch"), key=lambda node: node.attrs["col"])
        fetched = []
        for node in fetches:
            (key,) = node.inputs
            if key is None:
                raise ValueError(f"'{node.name}' fetches no value")
            value = self._values[key]
            if key in fed or key in fetched or value.tensor is not None:
                self._values[key] = value._replace(aliases=(*value.aliases, node.name))
            else:
                self._values[key] = value._replace(name=node.name)
            fetched.append(key)
        main, outputs = self._blocks[MAIN], fetched or unread_results(self._nodes)
        self._blocks[MAIN] = main._replace(inputs=(*main.inputs, *fed), outputs=tuple(outputs))
