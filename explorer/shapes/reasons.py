"""Why a size cannot be told: because only a run can tell it, or because a rule of ours falls short."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from explorer.ir import dims
from explorer.ir.dtypes import Array
from explorer.ir.facts import UNKNOWN_FACT, Fact, Origin
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ops.apply import NO_ANSWER
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Meaning, Trait, meaning
from explorer.ops.op import Op, is_symbolic
from explorer.ops.passthrough import is_taken_on_trust

STATE_REASON = "it is state, which changes from one inference to the next"
LOOP_REASON = "it is not known to stay the same from one iteration to the next"
_NO_RULE = "the op has no shape rule"
_WEAK_RULE = "the op's shape rule cannot tell it"
_UNFOLLOWED = "which inference does not follow through"


class _Watched(Op):
    """Notes the inputs whose elements its rule asks for."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.asked: list[int] = []

    def input(self, port: int) -> Any:
        self.asked.append(port)
        return super().input(port)

    def array(self, operand: int = 0) -> Array:
        self.asked += self.meaning.pick(range(len(self.inputs)))[operand : operand + 1]
        return super().array(operand)


class Reasons:
    """Why a size cannot be told: because only a run can tell it, or because a rule of ours falls short."""

    def __init__(self, graph: Graph, facts: Mapping[ValueId | None, Fact | None]) -> None:
        self._graph, self._facts = graph, facts
        self._gaps: dict[ValueId, Node | None] = {}

    def at(self, node: Node, about: Meaning, inputs: Sequence[Fact | None]) -> str:
        """For a size, or the rank, of an output of a node without bodies."""
        values = self._graph.values
        if about.category == "state":
            return STATE_REASON
        if about.category == "interface":
            return "it is an input, of a size that the file leaves open"
        if about.sized_by_data:
            return "it depends on the data"
        if about.rule is None or is_taken_on_trust(node):
            return _NO_RULE
        if about.category == "control":
            return "it differs between the paths or iterations that meet here"
        for value, fact in zip(node.inputs, inputs, strict=True):
            if value is not None and fact is not None and fact.type.shape is None:
                return f"the rank of '{values[value].name}' is unknown"
        op = _Watched(self._graph, node, about, inputs)
        with suppress(*NO_ANSWER):
            about.infer(op)
        asked = (node.inputs[port] for port in op.asked if port is not None and port < len(inputs))
        vague = [value for value in asked if value is not None and self._is_vague(value)]
        if not vague:
            return _WEAK_RULE
        value = next((each for each in vague if self._gap(each) is None), vague[0])
        gap = self._gap(value)
        cause = "known only at run time" if gap is None else f"{_UNFOLLOWED} {gap.label}"
        return f"it depends on the elements of '{values[value].name}', {cause}"

    def inside(self, about: Meaning, origins: Iterable[Origin]) -> str:
        """For a size that comes out of a body, given the origins in there."""
        for origin in origins:
            if any(words in origin.reason for words in (_NO_RULE, _WEAK_RULE, _UNFOLLOWED)):
                producer = self._graph.producer(origin.value)
                return f"inference loses a size inside, at {producer.label}" if producer else origin.reason
        return "it depends on the branch taken" if about.family == "if" else "it depends on how its body runs"

    def _is_vague(self, value: ValueId) -> bool:
        fact = self._facts[value] or UNKNOWN_FACT
        return fact.content is None or (is_symbolic(fact) and any(map(_is_blank, fact.content.flat)))

    def _gap(self, start: ValueId) -> Node | None:
        """The node at which inference loses these elements. None if they really come from the data."""
        gaps, waiting, entered = self._gaps, [start], set()
        while waiting:
            value = waiting[-1]
            node = self._graph.producer(value)
            about = node and meaning(node.kind)
            if value in gaps:
                waiting.pop()
            elif node is None or about is None or _gives_data(about):
                gaps[value] = None
            elif about.category == "unknown" or about.family in MEASURING:
                gaps[value] = node
            else:
                read = (key for key in self._graph.reads(node) if self._graph.constant(key) is None)
                sources = [key for key in read if self._is_vague(key)]
                known = [gaps[key] for key in sources if key in gaps]
                entered.add(value)
                left = [key for key in sources if key not in gaps and key not in entered]
                if None in known or not left:
                    gaps[value] = None if None in known else known[0] if known else node
                else:
                    waiting.append(left[0])
        return gaps[start]


def _gives_data(about: Meaning) -> bool:
    return about.category in ("interface", "state") or (
        Trait.RANDOM in about.traits and about.family != "dropout"
    )


def _is_blank(element: object) -> bool:
    return isinstance(element, dims.SymbolicDim) and dims.is_anonymous(element)
