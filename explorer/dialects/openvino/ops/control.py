"""Rows for the interface, variables, and the ops that have bodies."""

from collections.abc import Sequence

from explorer.dialects.openvino.ops.rows import row
from explorer.dialects.openvino.records import PORT_MAPS, PortLink, Slicing
from explorer.dialects.openvino.variables import stated_type
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import UNKNOWN_FACT, Fact
from explorer.ir.records import Node
from explorer.ir.types import Shape, Type
from explorer.ops import control, costs, creation
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, normal_axis, replaced


def _links(op: Op, body: str) -> tuple[Sequence[PortLink], Sequence[PortLink]]:
    if body not in op.node.bodies:
        raise Conflict(f"lacks its body '{body}'")
    entering, leaving = op.node.attrs[PORT_MAPS[body]]
    return entering, leaving


def _size(fact: Fact, axis: int) -> Dim:
    shape = fact.type.shape
    return shape[normal_axis(axis, len(shape))] if shape else dims.UNKNOWN_DIM


def _resized(fact: Fact, axis: int, size: Dim) -> Fact:
    shape = fact.type.shape
    shape = shape and Shape(replaced(shape, normal_axis(axis, len(shape)), size))
    return Fact(Type(fact.type.dtype, shape))


def _first_inputs(op: Op, body: str) -> list[Fact]:
    """What a body is given when it first runs."""
    parameters = op.graph.blocks[op.node.bodies[body]].inputs
    facts = [UNKNOWN_FACT] * len(parameters)
    for outer, inner, slicing, _ in _links(op, body)[0]:
        if outer is None:
            facts[inner] = Fact(op.graph.values[parameters[inner]].declared)
        elif slicing:
            facts[inner] = _resized(op.fact(outer), slicing.axis, slicing.part_size)
        else:
            facts[inner] = op.fact(outer)
    return facts


def _if(op: Op) -> Each:
    taken, branches = control.truth(op.fact()), []
    for body, when in ("then_body", True), ("else_body", False):
        leaving, live = _links(op, body)[1], taken in (None, when)
        results = op.run_body(body, _first_inputs(op, body), live)
        if live:
            by_port = {link.outer: results[link.inner] for link in leaving}
            branches.append([by_port.get(port, UNKNOWN_FACT) for port in range(len(op.node.outputs))])
    return Each(branches[0] if len(branches) == 1 else list(map(control.either, *branches)))


def _covers_axis(slicing: Slicing) -> bool:
    """Whether it takes all of the axis once. OpenVINO's core and plugins count other ranges differently."""
    _, start, end, stride, part = slicing
    return part > 0 and (start, end, stride) in ((0, -1, part), (-1, 0, -part))


def _parts(op: Op) -> list[Dim]:
    """For each sliced input, how many parts it has."""
    counts: list[Dim] = []
    for outer, _, slicing, _ in _links(op, "body")[0]:
        if outer is not None and slicing is not None:
            size = _size(op.fact(outer), slicing.axis)
            is_known = _covers_axis(slicing)
            counts.append(dims.floor_divide(size, slicing.part_size) if is_known else dims.UNKNOWN_DIM)
    return counts


def _iterate(op: Op) -> list[Fact]:
    """What holds of the body's outputs at every iteration."""
    _links(op, "body")
    first, edges = _first_inputs(op, "body"), op.node.attrs["back_edges"]
    results: list[Fact] = []

    def step(carried: Sequence[Fact]) -> list[Fact]:
        given = first.copy()
        for edge, fact in zip(edges, carried, strict=True):
            given[edge.parameter] = fact
        results[:] = op.run_body("body", given)
        return [results[edge.result] for edge in edges]

    control.settle_loop(op, [first[edge.parameter] for edge in edges], step)
    return results


def _outputs(op: Op, results: Sequence[Fact], count: Dim, may_skip: bool) -> Each:
    first = _first_inputs(op, "body")
    initial = {edge.result: first[edge.parameter] for edge in op.node.attrs["back_edges"]}
    outputs = [UNKNOWN_FACT] * len(op.node.outputs)
    for outer, inner, slicing, _ in _links(op, "body")[1]:
        fact = results[inner]
        if may_skip and inner in initial and slicing is None:
            fact = control.either(initial[inner], fact)
        elif may_skip:
            fact = control.unless_skipped(op, fact, count)
        if slicing is not None:
            fact = _resized(fact, slicing.axis, _size(fact, slicing.axis) * count)
        if outer is not None:
            outputs[outer] = fact
    return Each(outputs)


def _tensor_iterator(op: Op) -> Each:
    known = [count for count in _parts(op) if not dims.is_anonymous(count)]
    return _outputs(op, _iterate(op), known[0] if known else op.fresh(), may_skip=False)


def _loop(op: Op) -> Each:
    results, limit = _iterate(op), op.dim("limit")
    never_stops = all(control.truth(results[index]) for index in _conditions(op.node))
    starts = control.truth(op.fact(1))
    # A limit of -1 is none.
    limited = not dims.is_anonymous(limit) and dims.lowest(limit) >= 0
    if limited and starts and never_stops and all(part == limit for part in _parts(op)):
        count = limit
    else:
        enters = starts and (dims.lowest(limit) > 0 or limit == -1)
        count = 0 if starts is False else op.fresh(1 if enters else 0, limit if limited else None)
    return _outputs(op, results, count, may_skip=dims.lowest(count) < 1)


def _trip_count(op: costs.Sized) -> int:
    return control.trip_count(op, [op.body.outputs[index] for index in _conditions(op.node)])


def _conditions(loop: Node) -> list[int]:
    """The body's outputs that say whether to go on."""
    return [link.inner for link in loop.attrs["port_map"].outputs if link.purpose == "execution_condition"]


def _slice_count(op: costs.Sized) -> int:
    sliced = [link for link in op.node.attrs["port_map"].inputs if link.slicing]
    return control.slice_count(op, sliced[0].outer, sliced[0].inner)


def _read_value(op: Op) -> Type:
    """What one node can tell. The whole graph is needed to see what later inferences read."""
    stated = stated_type(op.node)
    return Type(op.dtype() if stated.dtype is None and op.has(0) else stated.dtype, stated.shape)


_LOOP = control.LOOP.but(rule=_loop, iterations=_trip_count)

ROWS: dict[str, Meaning] = {
    "Parameter": creation.INPUT,
    "Result": row(creation.OUTPUT, "data"),
    "Const": creation.CONSTANT,
    "ReadValue": Meaning("read_value", "state", Trait.NONE, ("initial",), _read_value),
    "Assign": Meaning("assign", "state", Trait.SINK, ("new_value",), lambda op: op.fact().type),
    "If": row(control.IF.but(rule=_if, defaults={name: name for name in PORT_MAPS}), "condition"),
    "Loop": row(_LOOP, "trip_count condition", limit=lambda op: op.input(0)),
    "TensorIterator": control.SCAN.but(rule=_tensor_iterator, iterations=_slice_count),
}
