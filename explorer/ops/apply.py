"""Putting one node's meaning to work: its parameters, its output facts, its outputs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array, DType
from explorer.ir.facts import UNKNOWN_FACT, Fact
from explorer.ir.graph import GraphReader
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.elements import mapped
from explorer.ops.meaning import meaning
from explorer.ops.op import (
    EXACT_IN_FLOAT32,
    MAX_CONTENT,
    MAX_RANK,
    UNNAMED,
    Conflict,
    Each,
    Op,
    Output,
    Undecided,
    is_small,
)
from explorer.support.errors import WeightsError

# What a rule or kernel raises on attributes and inputs of the wrong type or length.
MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError, AttributeError)
NO_ANSWER = (Undecided, Conflict, *MALFORMED)  # All that asking an Op can raise.

_MAX_INTEGER_LIST = 4096  # The sizes of a Split can be many.


def constant_fact(tensor: Tensor) -> Fact:
    kind = tensor.dtype.kind
    limit = _MAX_INTEGER_LIST if kind in "iu" and len(tensor.shape) == 1 else MAX_CONTENT
    if kind in "iufb" and tensor.size <= limit and not tensor.missing:
        try:
            return Fact(tensor.type, tensor.array())
        except WeightsError:
            pass  # Its type is all that inference needs; whoever runs or saves it hears of the fault.
    return Fact(tensor.type)


def proven_fact(graph: GraphReader, value: ValueId) -> Fact:
    """What holds of a value in every run, whatever the file names or stores. Passes go by this."""
    if (tensor := graph.constant(value)) is not None:
        return constant_fact(tensor)
    proven = graph.inference and graph.inference.proven
    if proven and (fact := proven().get(value)) is not None:
        return fact
    record = graph.values[value]
    if record.block != MAIN or value not in graph.main.inputs:
        return UNKNOWN_FACT
    return Fact(record.declared.with_dims(dims.loosened))


def known_fact(graph: GraphReader, value: ValueId) -> Fact:
    """All that is known of a value, proven or not."""
    return graph.facts.get(value) or Fact(graph.type(value))


def op_of(graph: GraphReader, node: Node) -> Op:
    """The node's operands and parameters, as far as they are proven."""
    inputs = [None if value is None else proven_fact(graph, value) for value in node.inputs]
    return Op(graph, node, meaning(node.kind), inputs, exact=True)


def known_op(graph: GraphReader, node: Node) -> Op:
    """The same by all that is known, proven or not."""
    inputs = [None if value is None else known_fact(graph, value) for value in node.inputs]
    return Op(graph, node, meaning(node.kind), inputs)


def output_facts(graph: GraphReader, node: Node) -> list[Fact]:
    """The proven facts of one node's outputs, from those of its inputs. New sizes are anonymous."""
    if node.outputs and (tensor := graph.constant(node.outputs[0])) is not None:
        return [constant_fact(tensor)]
    facts, _ = apply_rule(op_of(graph, node))
    return [forget(fact) for fact in facts]


def compute(
    graph: GraphReader, node: Node, known: Mapping[ValueId, Array] | None = None
) -> list[Array] | None:
    """A node's outputs, from inputs that are constants or `known`. None where no kernel is sure of them."""
    about = meaning(node.kind)
    if about.kernel is None:
        return None
    inputs: list[Fact | None] = []
    for value in node.inputs:
        array = None if known is None or value is None else known.get(value)
        if array is None and (tensor := graph.constant(value)) is not None and not tensor.missing:
            array = tensor.array()
        if array is not None:
            inputs.append(Fact(Type(array.dtype, Shape(array.shape)), array))
        else:
            inputs.append(None if value is None else proven_fact(graph, value))
    op = Op(graph, node, about, inputs, exact=True)
    types, conflict = _rule_facts(op)
    arrays = None if conflict else _run_kernel(op, types)
    if arrays is None or not all(a.dtype == fact.type.dtype for a, fact in zip(arrays, types, strict=True)):
        return None
    return arrays


def apply_rule(op: Op) -> tuple[list[Fact], Conflict | None]:
    """A fact for each output. After a conflict they hold element types alone."""
    facts, conflict = _rule_facts(op)
    if op.meaning.kernel is None or conflict:
        return facts, conflict
    if not all(_is_followed(fact.type) for fact in facts):
        return facts, None
    op.partial = op.meaning.symbolic
    arrays = _run_kernel(op, facts)
    if arrays is None or not all(map(partial(_is_unrounded, op), facts, arrays)):
        return facts, None
    return [Fact(fact.type, _unless_blank(array)) for fact, array in zip(facts, arrays, strict=True)], None


def _is_unrounded(op: Op, fact: Fact, array: Array) -> bool:
    """Whether sizes that are held in single precision can be taken for exact."""
    if not array.dtype.hasobject or fact.type.dtype != np.float32:
        return True
    tops = [getattr(each, "numerator", each) for each in array.flat if not isinstance(each, float)]
    return op.assumes(*(EXACT_IN_FLOAT32 + sign * top for top in tops for sign in (1, -1)))


def _is_followed(type_: Type) -> bool:
    """Whether inference keeps track of the elements of such a tensor."""
    dtype = type_.dtype
    if not is_small(type_, MAX_CONTENT) or dtype is None:
        return False
    # Between nodes, runtimes keep more precision than a narrow float has.
    return dtype.kind in "iub" or (dtype.kind == "f" and dtype.itemsize >= 4)


def _rule_facts(op: Op) -> tuple[list[Fact], Conflict | None]:
    count, rule = len(op.node.outputs), op.meaning.rule
    if rule is None:
        return [UNKNOWN_FACT] * count, None
    conflict = None
    try:
        answer = rule(op)
        outputs = [*answer.outputs, *[None] * count] if isinstance(answer, Each) else [answer] * count
        return [_as_fact(op, index, outputs[index]) for index in range(count)], None
    except Undecided:
        pass
    except Conflict as error:
        conflict = error.with_traceback(None)
    except MALFORMED as error:
        conflict = Conflict(f"has attributes or inputs that do not fit it ({error})")
    return [Fact(Type(_dtype(op, index))) for index in range(count)], conflict


def _as_fact(op: Op, index: int, output: Output) -> Fact:
    if isinstance(output, Fact):
        return output
    if isinstance(output, Type):
        return Fact(output)
    if output is None or isinstance(output, Shape):
        return Fact(Type(_dtype(op, index), output))
    if len(output) > MAX_RANK:
        raise Undecided
    return Fact(Type(_dtype(op, index), Shape(map(_size, output))))


def _size(dim: Dim) -> Dim:
    if isinstance(dim, int):
        if 0 <= dim < 1 << 63:
            return int(dim)
    elif dim.low >= 0:
        return dim
    elif dims.highest(dim) >= 0:
        return dims.loosened(dim) if dims.is_anonymous(dim) else dim
    raise Conflict(f"would make a dim of size {dim}")


def _dtype(op: Op, index: int) -> DType | None:
    sources = op.meaning.dtypes
    source = sources[index] if index < len(sources) else sources[-1]
    try:
        if isinstance(source, int):
            return op.dtype(source)
        found = op.param(source) if isinstance(source, str) else source
    except NO_ANSWER:
        return None
    return found if isinstance(found, np.dtype) else None


def _run_kernel(op: Op, facts: Sequence[Fact]) -> list[Array] | None:
    assert op.meaning.kernel is not None
    op.results = [fact.type for fact in facts]
    try:
        with np.errstate(all="ignore"):
            answer = op.meaning.kernel(op)
            answers = answer[: len(facts)] if isinstance(answer, list) else [answer]
            return [_as_array(each, type_) for each, type_ in zip(answers, op.results, strict=True)]
    except NO_ANSWER:
        return None


def _as_array(answer: Any, type_: Type) -> Array:
    array = np.asarray(answer, object if type(answer) in (int, str) else None)
    is_misshapen = type_.shape is not None and array.shape != type_.shape and type_.shape.is_static
    if type_.dtype is None or is_misshapen:
        raise Undecided
    if array.dtype == type_.dtype:
        return array
    if array.dtype.hasobject and not all(isinstance(element, int | float) for element in array.flat):
        return array
    return array.astype(type_.dtype)


def _unless_blank(array: Array) -> Array | None:
    """None for an array of which no element is known."""
    blank = array.dtype.hasobject and all(element is dims.ANY_INTEGER for element in array.flat)
    return None if blank else array


def forget(fact: Fact, is_lost: Callable[[int], bool] = lambda origin: origin == UNNAMED) -> Fact:
    """The fact with anonymous dims in place of those that hold a made-up symbol whose origin `is_lost`."""

    def kept(dim: Dim) -> Dim:
        if any(part.origin is not None and is_lost(part.origin) for part in dims.symbol_atoms(dim)):
            return dims.loosened(dim) if dims.lowest(dim) >= 0 else dims.ANY_INTEGER
        return dim

    def kept_type(type_: Type) -> Type:
        is_fixed = type_.shape is None or type_.shape.is_static
        return type_ if is_fixed else type_.with_dims(lambda dim: _size(kept(dim)))

    content = fact.content
    if content is not None and content.dtype.hasobject:
        whole = fact.type.dtype is not None and fact.type.dtype.kind in "iub"
        content = _unless_blank(mapped(kept, content)) if whole else None
    items = fact.items and tuple(map(kept_type, fact.items))
    return Fact(kept_type(fact.type), content, items)
