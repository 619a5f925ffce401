"""Turns nodes back into PIR's operations."""

import json
from collections.abc import Sequence
from itertools import count
from typing import Any

from explorer.dialects.names import UniqueNames
from explorer.dialects.paddle.ops.arguments import WRITTEN, changed_operand
from explorer.dialects.paddle.pir.encoding import CPU, DOMAINS, encode_attribute, encode_type
from explorer.dialects.paddle.pir.reading import INPUT_OPS, PARAMETER, SCOPE, YIELD
from explorer.dialects.paddle.records import (
    OpMeta,
    as_read,
    check_dialect,
    element_of,
    is_set_aside,
    write_shape,
)
from explorer.dialects.paddle.updates import ASSIGN, Updates
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.provenance import metas_of
from explorer.ir.records import Block, BlockId, Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops import passthrough
from explorer.support.errors import ModelError

_PREFIXES = {domain: prefix for prefix, domain in DOMAINS.items()} | {passthrough.DOMAIN: "3"}
# How a constant of our making spells what Python's types leave open.
_SPELLINGS = {
    ("full", "shape"): {"#": "1.a_intarray"},
    ("full", "value"): {"#": "0.a_f64"},
    ("full_int_array", "value"): {"#": "0.a_array", "D": [{"#": "0.a_i64"}]},
    ("data", "shape"): {"#": "1.a_intarray"},
}


def write_document(graph: Graph, updates: Updates) -> tuple[bytes, dict[str, Tensor]]:
    writer = _Writer(graph, updates)
    try:
        regions = [writer.main_region()]
    except ValueError as error:
        raise ModelError(f"{graph.header.title}: {writer.place}: {error}") from None
    document = {**graph.header.meta, "program": {**graph.header.meta["program"], "regions": regions}}
    return json.dumps(document, separators=(",", ":")).encode(), writer.tensors


class _Writer:
    def __init__(self, graph: Graph, updates: Updates) -> None:
        self._graph, self._updates = graph, updates
        self.tensors: dict[str, Tensor] = {}
        self.place = "the interface"
        self._numbers: dict[ValueId | None, int] = {None: 0}
        self._origins: dict[int, int] = {}  # For a result made in place, the number of the tensor it is in.
        self._results, self._arguments, self._regions = count(1), count(-1, -1), count()
        self._names = UniqueNames()
        self._rank = {node.id: rank for rank, node in enumerate(graph.walk())}

    def main_region(self) -> dict[str, Any]:
        graph, index = self._graph, next(self._regions)
        nodes, inputs = graph.order(), graph.main.inputs
        ops = self._parameters()
        # Paddle takes inputs in the order of their ops, so those stay in place only if that is ours.
        in_order = inputs == tuple(key for node in nodes if node.op in INPUT_OPS for key in node.outputs)
        ops += [] if in_order else map(self._input, inputs)
        for node in nodes:
            if node.op in INPUT_OPS:
                ops += map(self._input, node.results if in_order else ())
            elif node.op != "fetch":
                ops += self._ops(node)
        ops += self._stores()
        fetches = {node.inputs[0]: node for node in reversed(nodes) if node.op == "fetch"}
        ops += [
            self._fetch(key, column, fetches.pop(key, None)) for column, key in enumerate(graph.main.outputs)
        ]
        return _region(graph.main, index, [], ops)

    def _body_region(self, key: BlockId, carried: Sequence[int]) -> dict[str, Any]:
        """`carried` are the numbers of the tensors that the body changes in place."""
        block, nodes, index = self._graph.blocks[key], self._graph.order(key), next(self._regions)
        listed, arguments = len(block.inputs) - len(carried), []
        self._numbers |= zip(block.inputs[listed:], carried, strict=True)
        for value in block.inputs[:listed]:
            self._numbers[value] = next(self._arguments)
            arguments.append({"#": self._numbers[value], "TT": self._type(value)})
        ops = [op for node in nodes for op in self._ops(node)]
        returned = block.outputs[: len(block.outputs) - len(carried)]
        if returned or any(node.kind == YIELD for node in nodes):
            ops.append({"#": "2.yield", "A": [], "I": self._operands(returned), "O": [], "OA": []})
        return _region(block, index, arguments, ops)

    def _parameters(self) -> list[dict[str, Any]]:
        graph, ops = self._graph, []
        for value in graph.values:
            node = graph.producer(value.id)
            is_parameter = value.tensor is not None if node is None else node.kind == PARAMETER
            if is_parameter and not is_set_aside(graph, value.block):
                name = self._names.claim(node.name if node and _record(node) else value.name)
                self.tensors |= {name: value.tensor} if value.tensor else {}
                record = _record(node) or {"#": "p", "A": [0, 1, 1], "DA": [], "OA": [1, 1, 0], "QA": []}
                ops.append({**record, "A": [*record["A"][:3], name], "O": self._result(value.id)})
        return ops

    def _stores(self) -> list[dict[str, Any]]:
        """Put each updated parameter's last value in it, unless that was made there."""
        copies, stores = [], []
        for first, last in self._updates.items():
            if self._origin(self._numbers[last]) != self._numbers[first]:
                copies.append(self._copy(last))  # One store may overwrite the source of another.
                operands = [{"%": copies[-1]["O"][0]["%"]}, *self._operands([first])]
                stores.append({**self._copy(first), "#": "1.assign_out_", "I": operands})
        return copies + stores

    def _origin(self, number: int) -> int:
        return self._origins.get(number, number)

    def _copy(self, value: ValueId) -> dict[str, Any]:
        result = {"%": next(self._results), "TT": self._type(value)}
        return {"#": "1.assign", "A": [], "I": self._operands([value]), "O": [result], "OA": []}

    def _input(self, value: ValueId) -> dict[str, Any]:
        known, node = self._graph.type(value), self._graph.producer(value)
        result = self._result(value)
        name = self._names.claim(self._graph.values[value].name)
        attrs = {"name": name, "shape": (), "dtype": "", "place": CPU} if node is None else {**node.attrs}
        if "shape" in attrs and known.shape is not None:
            attrs |= {"shape": tuple(write_shape(known.shape)), "dtype": element_of(known.dtype).dtype.name}
        spelt = _attributes("data", attrs | {"name": name}, node)
        return {"#": "1.data", "I": [], "OA": [], **_record(node), "A": spelt, "O": [result]}

    def _fetch(self, value: ValueId, column: int, node: Node | None) -> dict[str, Any]:
        name = self._names.claim(self._graph.values[value].name if node is None else node.name)
        result = {"%": next(self._results), "TT": self._type(value)}
        spelt = _attributes("fetch", {"name": name, "col": column}, node)
        operands = self._operands([value])
        return {"#": "1.fetch", "OA": [], **_record(node), "A": spelt, "I": operands, "O": [result]}

    def _ops(self, node: Node) -> list[dict[str, Any]]:
        """The node, after a copy of each operand that it would change while something still needs it."""
        if node.kind in (PARAMETER, YIELD, ASSIGN):  # These are written at the start or the end of a block.
            return []
        self.place = node.label
        check_dialect(node)
        ops, hidden, port = [], node.attrs.get(WRITTEN, 0), changed_operand(node.kind)
        numbers = [self._numbers[value] for value in node.inputs]
        listed, made = len(node.inputs) - hidden, len(node.outputs) - hidden
        for at, value in enumerate(node.inputs):
            if value is None:
                continue
            is_changed = (at == port or at >= listed) and self._is_needed_after(value, node)
            if is_changed or (node.op == "while" and self._is_folded(value)):
                ops.append(self._copy(value))
                numbers[at] = ops[-1]["O"][0]["%"]
        record = _record(node)
        stated = record.get("O", []) if len(record.get("O", ())) == made else [None] * made
        results = [
            self._result(value) if value is not None else spelt or {"%": 0, "TT": {"#": "NULL"}}
            for value, spelt in zip(node.outputs[:made], stated, strict=True)
        ]
        if port is not None and port < listed and results:
            self._origins[results[0]["%"]] = self._origin(numbers[port])
        self._numbers |= zip(node.outputs[made:], numbers[listed:], strict=True)
        attrs = {name: each for name, each in node.attrs.items() if name != WRITTEN}
        op = {
            **record,
            "#": f"{_PREFIXES.get(node.kind.domain, node.kind.domain)}.{node.op}",
            "A": _attributes(node.op, attrs, node),
            "I": [{"%": number} for number in numbers[:listed]],
            "O": results,
            "OA": record.get("OA", []),
        }
        if node.bodies and not passthrough.keeps_sub_graph(node):
            op["regions"] = [self._body_region(body, numbers[listed:]) for body in node.bodies.values()]
        return [*ops, op]

    def _is_folded(self, value: ValueId) -> bool:
        """A loop works in its operands' memory, so a parameter that a pass made would last one run only."""
        node = self._graph.producer(value)
        is_ours = node is None or (node.kind == PARAMETER and not _record(node))
        return is_ours and self._graph.constant(value) is not None

    def _is_needed_after(self, value: ValueId, node: Node) -> bool:
        graph = self._graph
        if graph.constant(value) is not None or graph.values[value].block != node.block:
            return True
        is_read_later = any(self._rank[key] > self._rank[node.id] for key in graph.users(value))
        return is_read_later or graph.is_output(value)

    def _operands(self, values: Any) -> list[dict[str, int]]:
        return [{"%": self._numbers[value]} for value in values]

    def _result(self, value: ValueId) -> dict[str, Any]:
        self._numbers[value] = next(self._results)
        return {"%": self._numbers[value], "TT": self._type(value)}

    def _type(self, key: ValueId) -> Any:
        value, fact = self._graph.values[key], self._graph.facts.get(key)
        known = Fact(value.tensor.type) if value.tensor else fact or Fact(value.declared)
        return encode_type(known, value.meta)


def _region(block: Block, index: int, arguments: list[Any], ops: list[Any]) -> dict[str, Any]:
    spelt = {**(block.meta or {}), "#": f"block_{index}", "args": arguments, "ops": ops}
    return {"#": f"region_{index}", "blocks": [spelt]}


def _record(node: Node | None) -> dict[str, Any]:
    return dict(node.meta.record) if node is not None and isinstance(node.meta, OpMeta) else {}


def _attributes(op: str, attrs: dict[str, Any], node: Node | None) -> list[dict[str, Any]]:
    read = None if node is None else as_read(node)
    written = []
    for name, value in attrs.items():
        like = None if read is None else read.spellings.get(name)
        if like is None or read is None or read[name] is not value:
            like = encode_attribute(name, value, like or _SPELLINGS.get((op, name)))
        written.append({"AT": like, "N": name})
    records = [each.record for each in metas_of(node, OpMeta)] if node else []
    listed = (each for record in records if record.get("#") != "p" for each in record.get("A", ()))
    return written + [each for each in listed if each["N"] == SCOPE][:1]
