"""Symbols for the sizes that inference cannot tell, each with its origin and the reason."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, count
from typing import Any

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array
from explorer.ir.facts import UNKNOWN_FACT, Fact, Origin
from explorer.ir.graph import Graph
from explorer.ir.polynomial import Atom, of_atom
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.apply import NO_ANSWER
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import Meaning, Trait, meaning
from explorer.ops.op import UNNAMED, Op, is_symbolic
from explorer.ops.passthrough import is_taken_on_trust

# The origin of a name that the file stores on an op with no rule. It may stand on several of them.
STORED = -2

# What other tools' inference calls a size that it could not tell.
_MACHINE_NAME = re.compile(r"unk_+\d*|.*_dim_\d+|_?d\d+|.*_o\d+__d\d+")
STATE_REASON = "it is state, which changes from one inference to the next"
LOOP_REASON = "it is not known to stay the same from one iteration to the next"
_NO_RULE = "the op has no shape rule"
_WEAK_RULE = "the op's shape rule cannot tell it"
_UNFOLLOWED = "which inference does not follow through"


def identifier(text: str) -> str:
    return re.sub(r"\W+|^(?=\d)", "_", text)


def numbered(stem: str) -> Iterator[str]:
    """`stem`, `stem_2`, `stem_3` and so on."""
    return chain([stem], (f"{stem}_{number}" for number in count(2)))


def belongs_to_no_value(origin: int) -> bool:
    """Whether a made-up symbol of this origin belongs to no value."""
    return origin in (UNNAMED, STORED)


def is_open(type_: Type) -> bool:
    """Whether the type has an unknown rank, or a size that needs a name."""
    if type_.shape is None:
        return True
    return any(not isinstance(dim, int) and needs_name(dim) for dim in type_.shape)


def needs_name(dim: Dim) -> bool:
    return dims.is_anonymous(dim) or any(part.origin == UNNAMED for part in dims.symbol_atoms(dim))


def _is_stored_name(dim: Dim) -> bool:
    return dims.symbol_name(dim) is not None and any(part.origin == STORED for part in dims.symbol_atoms(dim))


class Namer:
    """A size keeps the name that an earlier inference gave it."""

    def __init__(self, earlier: Mapping[ValueId, tuple[Origin, ...]], inputs: Collection[str]) -> None:
        self.origins: dict[ValueId, tuple[Origin, ...]] = {}  # Of the values named so far.
        self._earlier = earlier
        self._inputs = inputs
        self._counts: Counter[str] = Counter()

    @cached_property
    def _taken(self) -> set[str]:
        earlier = (str(origin.symbol) for origins in self._earlier.values() for origin in origins)
        return {*self._inputs, *earlier}

    def name(
        self,
        value: ValueId,
        shape: Shape,
        stem: str,
        reason: str,
        stored: Shape | None,
        shared: dict[Atom, Dim],
    ) -> Shape:
        """The shape with a symbol for each open size. `shared` carries them between one node's outputs."""
        before = {origin.axis: origin for origin in self.origins.get(value) or self._earlier.get(value, ())}
        origins, result = [], []

        def made_up(axis: int, like: Dim) -> Dim:
            old = before.pop(axis, None)
            name = old and old.symbol and dims.symbol_name(old.symbol)
            if not name or name in self._inputs:
                hint = stored[axis] if stored and len(stored) == len(shape) and like == shape[axis] else 0
                name = self._new_name(stem, dims.symbol_name(hint))
            symbol = dims.symbol(name, *dims.bounds(like), value)
            origins.append(Origin(value, axis, symbol, reason))
            return symbol

        for axis, dim in enumerate(shape):
            for part in sorted(dims.symbol_atoms(dim), key=lambda part: part.key):
                if part.origin == UNNAMED and part not in shared:
                    shared[part] = made_up(axis, of_atom(part))
            if isinstance(dim, dims.SymbolicDim) and _is_stored_name(dim):
                origins.append(Origin(value, axis, dim, reason))
            result.append(made_up(axis, dim) if dims.is_anonymous(dim) else dims.substitute(dim, shared))
        self.origins[value] = tuple(origins)
        return Shape(result)

    def _new_name(self, stem: str, stored: str | None) -> str:
        name = stored if stored and stored.isidentifier() and not _MACHINE_NAME.fullmatch(stored) else None
        stem = identifier(stem.lower())
        while name is None or name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name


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
