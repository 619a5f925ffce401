"""What a step did, told by pattern: `Conv + BatchNormalization → Conv, ×20`."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

from explorer.ir.diff import Diff
from explorer.ir.records import Node
from explorer.ir.text import counted
from explorer.passes.journal import Rewrite
from explorer.session.patterns.derived import changed_ports, edited_places, retyped_values
from explorer.session.patterns.instance import Instance, in_order
from explorer.session.patterns.journal import instance_of
from explorer.support.garbage_collection import collector_paused
from explorer.support.grouping import grouped

__all__ = ["ChangePattern", "find_patterns", "pattern_lines"]

_MOST_NAMED = 8  # Kinds of op on one side of a title.
# Names, lists and numbers, by which the reasons of one rule differ.
_PARTICULARS = re.compile(r"(?<!\w)'.*?'(?!\w)|\[.*\]|(?<![\w-])[#-]?\d[\d.,]*(?:e[+-]\d+)?(?![\w-])")


@dataclass(frozen=True, eq=False, repr=False)
class ChangePattern:
    """The places where the same ops became the same others, for the same reason."""

    instances: Sequence[Instance]  # The first stands for all.

    @property
    def count(self) -> int:
        return len(self.instances)

    @cached_property
    def sides(self) -> tuple[list[Node], list[Node]]:
        """The ops of the first instance before and after, in the order in which they run."""
        return in_order(self.instances[0].before), in_order(self.instances[0].after)

    @property
    def title(self) -> str:
        first = self.instances[0]
        old, new = (Counter(node.op for node in nodes) for nodes in self.sides)
        if old == new and len(old) > _MOST_NAMED and self.reason:
            return self.reason  # One long list, twice over, would say nothing.
        sides = [_ops_text(nodes) or word for nodes, word in zip(self.sides, first.words, strict=True)]
        return " → ".join(sides) if any(sides) else self.reason

    @cached_property
    def reason(self) -> str:
        """An example, if the names and numbers in it differ from place to place."""
        first = self.instances[0].reason
        return first if all(each.reason == first for each in self.instances) else f"e.g. {first}"

    def __repr__(self) -> str:
        told = f"{self.title}, ×{self.count:,}"
        return f"{told}: {self.reason}" if self.reason not in ("", self.title) else told


def find_patterns(diff: Diff, rewrites: Sequence[Rewrite] | None = None) -> list[ChangePattern]:
    """The commonest first, and types last. Without a journal's `rewrites`, the diff is cut into places."""
    with collector_paused():
        if rewrites is None:
            edits = [*edited_places(diff), *changed_ports(diff)]
        else:
            edits = [instance_of(each, place, diff.before, diff.after) for place, each in enumerate(rewrites)]
        return [*_grouped(edits), *_grouped(retyped_values(diff))]


def pattern_lines(patterns: Sequence[ChangePattern], most: int | None = None) -> list[str]:
    """The first `most`, and what the others come to."""
    if most is None or len(patterns) <= most + 1:
        return list(map(repr, patterns))
    rest = f"… {counted(len(patterns) - most, 'more pattern')}, ×{sum(p.count for p in patterns[most:]):,}"
    return [*map(repr, patterns[:most]), rest]


def _grouped(instances: Iterable[Instance]) -> list[ChangePattern]:
    def key(each: Instance) -> object:
        if not (each.before or each.after):
            return *each.words, _general(each.reason)
        old, new = (tuple(sorted([node.kind.name for node in side])) for side in (each.before, each.after))
        return old or each.words[0], new or each.words[1], _general(each.reason)

    groups = grouped((key(each), each) for each in instances)
    return [ChangePattern(each) for each in sorted(groups.values(), key=len, reverse=True)]


@lru_cache(maxsize=256)
def _general(reason: str) -> str:
    return _PARTICULARS.sub("…", reason)


def _ops_text(nodes: Sequence[Node]) -> str:
    counts = list(Counter(node.op for node in nodes).items())
    shown = counts if len(counts) <= _MOST_NAMED + 1 else counts[:_MOST_NAMED]
    named = [op if count == 1 else f"{count:,} {op}" for op, count in shown]
    rest = sum(count for _, count in counts[len(shown) :])
    return " + ".join([*named, f"{rest:,} more"] if rest else named)
