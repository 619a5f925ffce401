"""A small pattern language, written like the ops it matches: `Mul(x, Sigmoid(x))`.

| Pattern | Matches |
|---|---|
| `Op(a, b)` | the first output of a node with this op or family, and exactly these inputs |
| `Op(a, ...)` | the same, with any further inputs |
| `Op(a, axis=1)` | only with this attribute |
| `x` | any value; the same one wherever the name recurs |
| `_` | any value |
| `0.5` | a constant whose every element is this number, to the precision of its type |
| `(y := Op(a))` | as `Op(a)`, naming the value |
| `A(x) \\| B(x)` | either |

Commutative ops match in both orders. The text is parsed and never run.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, OpKind, ValueId
from explorer.ir.tensor import SMALL_BYTES
from explorer.ops.meaning import Trait, meaning
from explorer.support.errors import PassError


class Found(NamedTuple):
    values: dict[str, ValueId]
    nodes: tuple[Node, ...]  # The root first.


_Matcher = Callable[[GraphReader, ValueId | None, Found], Iterator[Found]]


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text
        self.names: set[str] = set()
        try:
            tree = ast.parse(f"({text})", mode="eval").body
        except SyntaxError as error:
            raise PassError(f"pattern {text!r}: {error.msg}") from None
        if isinstance(tree, ast.Name):  # A bare op name: any inputs.
            tree = ast.Call(tree, [ast.Constant(...)], [])
        self._roots = set(self._root_ops(tree))
        self._matcher = self._compile(tree)

    def starts_at(self, kind: OpKind) -> bool:
        return kind.name in self._roots or meaning(kind).family in self._roots

    def match(self, graph: GraphReader, node: Node) -> Iterator[Found]:
        """Every way in which the pattern ends at this node."""
        return self._matcher(graph, node.outputs[0] if node.outputs else None, Found({}, ()))

    def _root_ops(self, tree: ast.expr) -> Iterator[str]:
        match tree:
            case ast.Call(func=ast.Name(id=op)):
                yield op
            case ast.NamedExpr(value=inner):
                yield from self._root_ops(inner)
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                yield from (*self._root_ops(left), *self._root_ops(right))
            case _:
                raise PassError(f"pattern {self.text!r}: it must start with an op, as in Relu(x)")

    def _compile(self, tree: ast.expr) -> _Matcher:
        match tree:
            case ast.Name(id="_"):
                return _anything
            case ast.Name(id=name):
                self.names.add(name)
                return _named(name, _anything)
            case ast.NamedExpr(target=ast.Name(id=name), value=inner):
                self.names.add(name)
                return _named(name, self._compile(inner))
            case ast.BinOp(left=left, op=ast.BitOr(), right=right):
                first, second = self._compile(left), self._compile(right)
                return lambda *state: chain(first(*state), second(*state))
            case ast.Call(func=ast.Name(id=op), args=args, keywords=keywords):
                is_open = bool(args) and isinstance(args[-1], ast.Constant) and args[-1].value is ...
                inputs = [self._compile(each) for each in (args[:-1] if is_open else args)]
                attrs = {str(each.arg): self._literal(each.value) for each in keywords}
                return _op(op, inputs, is_open, attrs)
        number = self._literal(tree)
        if not isinstance(number, int | float):
            raise PassError(f"pattern {self.text!r}: {ast.unparse(tree)} is no op, name or number")
        return lambda graph, value, found: iter([found] if holds_only(graph, value, number) else ())

    def _literal(self, tree: ast.expr) -> Any:
        try:
            value = ast.literal_eval(tree)
        except ValueError:
            raise PassError(f"pattern {self.text!r}: {ast.unparse(tree)} is no op, name or literal") from None
        return tuple(value) if isinstance(value, list) else value


def small_constant(graph: GraphReader, value: ValueId | None) -> Array | None:
    """Its elements, even if a cast widens them first: a compressed model stores every number so."""
    if (tensor := graph.constant(value)) is not None:
        return None if tensor.missing or tensor.nbytes > SMALL_BYTES else tensor.array()
    fact = None if value is None else graph.facts.get(value)
    cast = graph.producer(value) if fact and fact.content is not None else None
    is_widened = cast and meaning(cast.kind).family == "cast" and graph.constant(cast.inputs[0])
    return fact.content if fact and is_widened else None


def holds_only(graph: GraphReader, value: ValueId | None, number: float) -> bool:
    """Whether the value is a small constant whose every element is `number`, as its type would store it."""
    array = small_constant(graph, value)
    if array is None or not array.size:
        return False
    if not is_float(array.dtype):
        return array.dtype.kind in "iub" and bool((array == number).all())
    # Whole numbers are exact in every type. Exporters round the others, like sqrt(2), in various ways.
    slack = 0.0 if float(number).is_integer() else abs(number) * max(_epsilon(array.dtype), 1e-7)
    if not abs(float(array.item(0)) - number) <= slack:  # Nearly always settles it, far faster.
        return False
    return array.size == 1 or bool((abs(array.astype(np.float64) - number) <= slack).all())


@cache
def _epsilon(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype).eps)


def _anything(graph: GraphReader, value: ValueId | None, found: Found) -> Iterator[Found]:
    yield found


def _named(name: str, inner: _Matcher) -> _Matcher:
    def match(graph: GraphReader, value: ValueId | None, found: Found) -> Iterator[Found]:
        if value is not None and found.values.get(name, value) == value:
            yield from inner(graph, value, Found(found.values | {name: value}, found.nodes))

    return match


def _op(op: str, inputs: Sequence[_Matcher], is_open: bool, attrs: dict[str, Any]) -> _Matcher:
    def match_inputs(
        graph: GraphReader, reads: Sequence[ValueId | None], at: int, found: Found
    ) -> Iterator[Found]:
        if at == len(inputs):
            yield found
            return
        for further in inputs[at](graph, reads[at], found):
            yield from match_inputs(graph, reads, at + 1, further)

    def match(graph: GraphReader, value: ValueId | None, found: Found) -> Iterator[Found]:
        node = graph.producer(value)
        if node is None or node.outputs[0] != value:
            return
        about, reads = meaning(node.kind), node.inputs
        if (op != about.family and op != node.kind.name) or len(reads) < len(inputs):
            return
        if not is_open and (extra := reads[len(inputs) :]) and any(each is not None for each in extra):
            return
        if attrs and not all(_is_like(node.attrs.get(name), wanted) for name, wanted in attrs.items()):
            return
        found = Found(found.values, (*found.nodes, node))
        yield from match_inputs(graph, reads, 0, found)
        if len(reads) == 2 and Trait.COMMUTATIVE in about.traits and reads[0] != reads[1]:
            yield from match_inputs(graph, reads[::-1], 0, found)

    return match


def _is_like(attribute: Any, wanted: Any) -> bool:
    if isinstance(attribute, float) and isinstance(wanted, float):
        return bool(np.float32(attribute) == np.float32(wanted))  # Files store single precision.
    return bool(attribute == wanted)
