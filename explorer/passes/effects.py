"""Whether a node does anything besides computing its outputs from its inputs."""

from functools import cache

from explorer.ir.draft import Draft
from explorer.ir.records import MAIN, Node
from explorer.ops.meaning import Meaning, Trait, meaning

_HARMLESS = Trait.PURE | Trait.RANDOM


def is_pure(node: Node) -> bool:
    """Whether its results depend on its inputs alone, so that it can be folded or merged."""
    return Trait.PURE in meaning(node.kind).traits and not node.bodies


def is_droppable(graph: Draft, node: Node) -> bool:
    """Whether nothing but its outputs would miss it."""
    about = meaning(node.kind)
    if about.family == "input" and node.block == MAIN:  # Another node may have taken its place.
        return not any(value in graph.main.inputs for value in node.outputs)
    if not _is_harmless(about):
        return False
    if not node.bodies:
        return True
    inner = (meaning(each.kind) for each in graph.nested(node))
    return all(each.traits & _HARMLESS or each.category == "interface" for each in inner)


@cache
def _is_harmless(about: Meaning) -> bool:
    """Remembered, since flags are slow and this is asked of every node that loses a reader."""
    return bool(about.traits & _HARMLESS) and Trait.SINK not in about.traits and about.category != "interface"
