"""The equalities between a language model's sizes that its user means, and that its file does not state.

They are guesses from the graph's structure, for display alone. Inference and passes never see them.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph
from explorer.ir.polynomial import of_atom, sole_atom, terms_of
from explorer.ir.records import Node, ValueId
from explorer.ir.types import Shape
from explorer.ir.variables import variables
from explorer.ops.apply import apply_rule, known_op
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import meaning
from explorer.ops.op import AGREEMENTS
from explorer.shapes.infer import inferred_aside
from explorer.support.grouping import grouped
from explorer.support.walking import reachable

_FUSED_ATTENTION = ("dot_product_attention", "attention")
_MASK_PORT = 3  # Of a fused attention, after the query, key and value.
_PASSING = ("cast", "identity", "reshape", "squeeze", "unsqueeze")


class Cache(NamedTuple):
    """An input or variable that comes out longer than it went in."""

    value: ValueId
    shape: Shape
    axis: int
    grown: Dim


def assuming(dim: Dim, equalities: Mapping[str, Dim]) -> Dim:
    """The dim with each symbol that `equalities` names replaced."""
    found = {part: equalities[part.text] for part in dims.symbol_atoms(dim) if part.text in equalities}
    return dims.substitute(dim, found) if found else dim


def token_inputs(graph: Graph) -> list[ValueId]:
    """The integer inputs that pick rows from a table, that of the longest table first."""

    def passed_on(value: ValueId) -> list[ValueId]:
        passing = (node for node in graph.readers(value) if meaning(node.kind).family in _PASSING)
        return [result for node in passing if node.inputs[0] == value for result in node.results]

    def rows(value: ValueId) -> Iterator[int]:
        """Formats differ in the op's name, and in whether the table comes first."""
        indices = graph.type(value).dtype
        for node in graph.readers(value):
            is_lookup = meaning(node.kind).category in ("data", "layer") and value in node.inputs[:2]
            for table in (graph.type(each) for each in node.inputs[:2] if is_lookup and each is not None):
                if table.shape and len(table.shape) == 2 and table.shape.is_static and table.dtype != indices:
                    yield dims.bounds(table.shape[0])[0]

    longest = {
        value: max((size for each in reachable([value], passed_on) for size in rows(each)), default=0)
        for value in graph.required_inputs
        if (dtype := graph.type(value).dtype) is not None and dtype.kind in "iu"
    }
    return sorted(filter(longest.get, longest), key=lambda value: -longest[value])


def likely_equalities(graph: Graph) -> dict[str, Dim]:
    """By symbol, what it equals if all inputs are of one batch and one text. Empty for other models."""
    families = {meaning(kind).family for kind in {node.kind for node in graph.nodes}}
    if families.isdisjoint(("softmax", *_FUSED_ATTENTION)) and not token_inputs(graph):
        return {}
    graph = inferred_aside(graph)
    tokens, caches = token_inputs(graph)[:1], list(_caches(graph))
    if not caches and (not tokens or families.isdisjoint(("softmax", *_FUSED_ATTENTION))):
        return {}
    given = dict.fromkeys([*tokens, *graph.required_inputs, *(cache.value for cache in caches)])
    solved = _Equalities(dim for value in given for dim in _shape(graph, value))
    meetings = list(_meetings(graph))
    solved.equate_all(meetings)

    batched = [*(_shape(graph, value) for value in tokens), *(each.shape for each in caches if each.axis)]
    batch = next((shape[0] for shape in batched if len(shape) > 1), None)
    for cache in caches:
        if batch is not None and cache.axis:
            solved.equate_if_free(cache.shape[0], batch)
    for alike in grouped((solved(cache.grown - cache.shape[cache.axis]), cache) for cache in caches).values():
        for cache in alike:
            solved.equate(cache.shape[cache.axis], alike[0].shape[alike[0].axis])
    _equate_kept_caches(graph, caches, solved)
    solved.equate_all(meetings)

    for value in graph.required_inputs:
        shape = _shape(graph, value)
        if len(shape) > 1 and value not in tokens and solved.is_free(shape[-1]):
            lengths = {solved(each) for each in _masked_lengths(graph, value, caches)}
            if len(lengths) == 1:
                solved.equate_if_free(shape[-1], lengths.pop())
                solved.equate_if_free(shape[0], shape[0] if batch is None else batch)
        if len(shape) == 3 and batch is not None:  # Such as the encoded text that a decoder attends to.
            solved.equate_if_free(shape[0], batch)
    solved.equate_all(meetings)
    return {name: solved.found[name] for name in solved.ranks if name in solved.found}


class _Equalities:
    """Of two symbols that are equal, the one that comes first stays."""

    def __init__(self, given: Iterable[Dim]) -> None:
        names = dict.fromkeys(name for dim in given for name in sorted(dims.symbols(dim)))
        self.ranks = {name: rank for rank, name in enumerate(names)}
        self.found: dict[str, Dim] = {}

    def __call__(self, dim: Dim) -> Dim:
        return assuming(dim, self.found)

    def is_free(self, dim: Dim) -> bool:
        """Whether it is a symbol that no equality mentions."""
        name = dims.symbol_name(dim)
        mentioned = (name in dims.symbols(size) for size in self.found.values())
        return name is not None and name not in self.found and not any(mentioned)

    def equate_all(self, pairs: list[tuple[Dim, Dim]]) -> None:
        """One equality may make another plain."""
        while sum(self.equate(a, b) for a, b in pairs):
            pass

    def equate(self, a: Dim, b: Dim) -> bool:
        """Only where a symbol is a sum of others: sizes that merely may be 0 or 1 are left as they are."""
        difference = self(a) - self(b)
        answers = {}
        for monomial, factor in terms_of(difference).items():
            if len(monomial) == 1 and abs(factor) == 1 and monomial[0].text in self.ranks:
                name, size = monomial[0].text, of_atom(monomial[0]) - difference * factor
                terms = terms_of(size)
                is_sum = all(part.function is None for each in terms for part in each) and any(terms)
                if is_sum and min(terms.values()) > 0 and self._can_stand_for(size, name):
                    answers[name] = size
        if answers:
            last = max(answers, key=self.ranks.__getitem__)
            self._add(last, answers[last])
        return bool(answers)

    def equate_if_free(self, dim: Dim, size: Dim) -> None:
        if self.is_free(dim) and self._can_stand_for(size := self(size), str(dim)):
            self._add(str(dim), size)

    def _can_stand_for(self, size: Dim, name: str) -> bool:
        return not dims.is_anonymous(size) and dims.symbols(size) <= self.ranks.keys() - {name}

    def _add(self, name: str, size: Dim) -> None:
        self.found = {each: assuming(old, {name: size}) for each, old in self.found.items()} | {name: size}


def _shape(graph: Graph, value: ValueId | None) -> Shape:
    return (None if value is None else graph.type(value).shape) or Shape()


def _caches(graph: Graph) -> Iterator[Cache]:
    state = variables(graph).values()
    reads = [value for each in state for node in each.readers for value in graph.nodes[node].results[:1]]
    written = [*graph.main.outputs, *(value for each in state for value in each.written)]
    grown = {
        (name, len(shape), axis): dim
        for shape in dict.fromkeys(_shape(graph, value) for value in written)
        for axis, dim in enumerate(shape)
        for name in dims.symbols(dim)
        if dims.symbol_name(dim) is None
    }
    for value in (*graph.required_inputs, *reads):
        shape = _shape(graph, value)
        for axis, dim in enumerate(shape if len(shape) > 2 else ()):
            longer = grown.get((dims.symbol_name(dim) or "", len(shape), axis))
            if longer is not None and dims.symbols(longer - dim).isdisjoint(dims.symbols(dim)):
                yield Cache(value, shape, axis, longer)


def _meetings(graph: Graph) -> Iterator[tuple[Dim, Dim]]:
    """Sizes that must agree in a product or a concatenation, and then those that are broadcast together."""
    pairs: list[tuple[Dim, Dim]] = []
    token = AGREEMENTS.set(pairs)
    try:
        for node in graph.nodes:
            about = meaning(node.kind)
            if (about.category == "layer" or about.family == "concat") and not node.bodies:
                apply_rule(known_op(graph, node))
    finally:
        AGREEMENTS.reset(token)
    shapes = dict.fromkeys(fact.type.shape for fact in graph.facts)

    def inner(dim: Dim) -> list[Dim]:
        calls = [part for monomial in terms_of(dim) for part in monomial if part.function]
        return [each for part in calls for each in (of_atom(part), *part.arguments)]

    for dim in reachable([dim for shape in shapes for dim in shape or ()], inner):
        if (part := sole_atom(dim)) is not None and part.function == "broadcast":
            pairs += [(a, b) for at, a in enumerate(part.arguments) for b in part.arguments[:at]]
    return (pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1])


def _equate_kept_caches(graph: Graph, caches: list[Cache], solved: _Equalities) -> None:
    """A decoder's nameless inputs that are laid out as its caches but do not grow hold one encoded text."""
    growing = {cache.value for cache in caches}
    layouts = {graph.values[cache.value].declared.shape: cache.axis for cache in caches}
    first: dict[Shape | None, Dim] = {}
    for value in graph.required_inputs:
        layout = graph.values[value].declared.shape
        if layout and layout in layouts and value not in growing:
            axis, shape = layouts[layout], _shape(graph, value)
            if len(shape) == len(layout) and dims.is_anonymous(layout[axis]):
                solved.equate(shape[axis], first.setdefault(layout, shape[axis]))


def _masked_lengths(graph: Graph, mask: ValueId, caches: list[Cache]) -> Iterator[Dim]:
    """The number of keys in each attention that the value masks: it gets there through no layer."""

    def carries(node: Node, value: ValueId) -> bool:
        about = meaning(node.kind)
        if about.family in MEASURING or about.family == "softmax" or about.category == "layer":
            return False
        return about.family != "gather" or node.inputs[0] == value

    def onward(value: ValueId) -> list[ValueId]:
        return [result for node in graph.readers(value) if carries(node, value) for result in node.results]

    grown = {cache.value: cache.grown for cache in caches}
    own = dims.symbols(_shape(graph, mask)[-1])
    for value in reachable([mask], onward):
        for node in graph.readers(value):
            about = meaning(node.kind)
            if about.family == "softmax":
                # Where the mask is cut to fit, the scores' length mentions the mask's.
                for dim in _shape(graph, value)[-1:]:
                    part = sole_atom(dim)
                    sizes = part.arguments if part and part.function == "broadcast" else (dim,)
                    yield from (size for size in sizes if own.isdisjoint(dims.symbols(size)))
            elif about.category == "layer" and value in node.inputs[_MASK_PORT:]:
                if cached := [grown[each] for each in node.inputs if each in grown]:
                    yield cached[0]
                elif about.family in _FUSED_ATTENTION:
                    yield from _shape(graph, node.inputs[1])[-2:-1]
