"""Nodes that hold an input to one size, although the user has put a symbol in its place."""

from collections.abc import Mapping

from explorer.ir import dims
from explorer.ir.facts import Fact
from explorer.ir.polynomial import Atom
from explorer.ir.types import Shape
from explorer.ops.apply import apply_rule
from explorer.ops.elements import Ratio, mapped
from explorer.ops.op import Conflict, Op, is_symbolic

_OTHER_SIZE = 64  # Of the symbols that are not being tried.


def forced_size(op: Op, freed: Mapping[Atom, int]) -> Conflict | None:
    """The conflict of a node that holds an input to one size, although the user has put a symbol there.

    A static export bakes its batch into Reshape targets and constants. In symbols such a node fits, so its
    rule is asked again, in numbers. `freed` gives each symbol with the size that it replaces.
    """
    present = {part for fact in op.inputs if fact for part in _symbols(fact)}
    tried = sorted(present & freed.keys(), key=lambda part: part.key)
    usual = {part: freed.get(part, _within(part, _OTHER_SIZE)) for part in present}
    # Two symbols that must be equal are not each held to one size.
    if not tried or not _conflict_at(op, usual | {part: 2 * usual[part] for part in tried}):
        return None
    if _conflict_at(op, usual):
        return None
    for part in tried:
        size = usual[part]
        # Multiples get past strides, and a half past the end of a table. A 1 would broadcast.
        others = sorted({_within(part, each) for each in (2 * size, 3 * size, max(size // 2, 2))} - {size})
        conflicts = [_conflict_at(op, usual | {part: other}) for other in others]
        if conflicts and conflicts[0] and all(conflicts):
            message = f"forces {part.text} to be {size}: at {others[0]} it {conflicts[0]}"
            return Conflict(message, *conflicts[0].operands)
    return None


def _within(part: Atom, size: int) -> int:
    return int(min(max(size, part.low), part.high))


def _symbols(fact: Fact) -> set[Atom]:
    elements = fact.content.ravel().tolist() if fact.content is not None and is_symbolic(fact) else []
    sizes = [each.numerator if isinstance(each, Ratio) else each for each in elements]
    found = [each for each in (*(fact.type.shape or ()), *sizes) if isinstance(each, dims.SymbolicDim)]
    return {part for dim in found for part in dims.symbol_atoms(dim)}


def _conflict_at(op: Op, sizes: Mapping[Atom, int]) -> Conflict | None:
    def element(given: object) -> object:
        if isinstance(given, Ratio):
            return Ratio(dims.substitute(given.numerator, sizes), given.denominator)
        return dims.substitute(given, sizes) if isinstance(given, dims.SymbolicDim) else given

    def in_numbers(fact: Fact) -> Fact:
        content = fact.content
        if content is not None and is_symbolic(fact):
            content = mapped(element, content)
        return Fact(fact.type.with_dims(lambda dim: dims.substitute(dim, sizes)), content, fact.items)

    tried = Op(op.graph, op.node, op.meaning, [fact and in_numbers(fact) for fact in op.inputs])
    facts, conflict = apply_rule(tried)
    if conflict is None and op.meaning.family == "resize" and facts and tried.has(0):
        before, after = tried.fact().type.shape or Shape(), facts[0].type.shape or Shape()
        # Its definition allows this, but runtimes refuse it or drop images.
        if len(before) == len(after) > 3 and dims.merge(before[0], after[0]) is None:
            return Conflict(f"would resize a batch of {before[0]} to {after[0]}")
    return conflict
