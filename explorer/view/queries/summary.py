"""A model at a glance."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.presentation import presentation_of
from explorer.ir.records import ValueId
from explorer.ir.variables import variables
from explorer.plugins.dialect import dialect_named
from explorer.view.queries.overlays import parameters


class Terminal(NamedTuple):
    value: ValueId
    name: str
    type: str


class Summary(Struct, frozen=True):
    title: str
    format: str
    nodes: int  # Those in bodies and functions included.
    ops: dict[str, int]  # Most common first. Without those that the picture sets aside.
    parameters: int
    constant_bytes: int
    variables: int
    inputs: list[Terminal]
    outputs: list[Terminal]
    opsets: dict[str, int]
    properties: dict[str, str]
    problems: list[str]

    def __repr__(self) -> str:
        lines = [f"{self.title} · {self.format} · {self.nodes:,} nodes · {self.parameters:,} parameters"]
        for role, terminals in ("input", self.inputs), ("output", self.outputs):
            lines += [f"{role} {each.name}: {each.type}" for each in terminals]
        lines.append("ops: " + ", ".join(f"{op} {count:,}" for op, count in self.ops.items()))
        return "\n".join(lines + [f"problem: {problem}" for problem in self.problems])


def summarize(graph: Graph) -> Summary:
    def terminals(values: tuple[ValueId, ...]) -> list[Terminal]:
        return [Terminal(value, graph.values[value].name, repr(graph.type(value))) for value in values]

    aside = presentation_of(graph).aside
    ops = Counter(node.op for node in graph.nodes if node.id not in aside)
    return Summary(
        title=graph.header.title,
        format=dialect_named(graph.header.dialect).title,
        nodes=ops.total() + len(aside),
        ops=dict(ops.most_common()),
        parameters=sum(parameters(graph).values()),
        constant_bytes=sum(value.tensor.nbytes for value in graph.values if value.tensor is not None),
        variables=len(variables(graph)),
        inputs=terminals(graph.required_inputs),
        outputs=terminals(graph.main.outputs),
        opsets=dict(graph.header.opsets),
        properties=dict(graph.header.properties),
        problems=[problem.message for problem in graph.problems],
    )
