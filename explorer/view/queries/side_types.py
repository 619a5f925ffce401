"""What can be said of a value's type beyond what its step holds."""

from collections.abc import Iterable

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Type
from explorer.shapes.infer import inferred_aside
from explorer.view.symbols import spelling

_LONGEST_FORMULA = 60  # Of one dim. Past it, a type reads better in short names.


class SideType(Struct, omit_defaults=True):
    text: str
    is_inferred: bool = False  # On the side, since no step has inferred the graph.
    is_assumed: bool = False  # The user's assumption changes it.
    full: str = ""  # If `text` is in short names: the type in full ones, with nothing assumed.


def side_types(graph: Graph, values: Iterable[ValueId]) -> dict[ValueId, SideType]:
    """Only of the values for which there is more to say."""
    inferred = inferred_aside(graph)
    spelt = spelling(inferred)

    def described(held: Type, known: Type) -> SideType | None:
        is_inferred = held != known and held.with_dims(spelt.as_stated) != known
        is_assumed = known.with_dims(spelt.assumed) != known.with_dims(spelt.as_stated)
        if known.shape and (is_assumed or max(len(str(dim)) for dim in known.shape) > _LONGEST_FORMULA):
            short = f"[{', '.join(map(spelt.dim, known.shape))}]"
            return SideType(
                repr(known).replace(repr(known.shape), short), is_inferred, is_assumed, repr(known)
            )
        return SideType(repr(known), is_inferred) if is_inferred else None

    answers: dict[tuple[int, int], SideType | None] = {}  # Types are few, and shared.
    found = {}
    for value in filter(graph.values.__contains__, values):
        types = graph.type(value), inferred.type(value)
        if (key := (id(types[0]), id(types[1]))) not in answers:
            answers[key] = described(*types)
        if (answer := answers[key]) is not None:
            found[value] = answer
    return found
