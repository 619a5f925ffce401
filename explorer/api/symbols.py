"""The short names of a model's sizes, as users see them."""

from collections.abc import Iterator, Mapping
from numbers import Integral

from explorer.api.elements import Value
from explorer.ir.graph import Graph
from explorer.ir.text import aligned
from explorer.ir.types import Shape
from explorer.shapes.infer import inferred_aside
from explorer.support.arguments import expect, listed
from explorer.view.symbols import legend, spelling, stated, symbols_of

_LONGEST_MEANING = 200


class Symbols(Mapping[str, str]):
    """What each short name in the pictures stands for. It prints as the legend.

    Names and assumptions hold for every step of the model. They change only what is displayed.
    """

    def __init__(self, graph: Graph) -> None:
        self._symbols = symbols_of(graph)
        self._symbols.spelling(graph)  # As in a session, the file's names are the first to get letters.
        self._graph = inferred_aside(graph)
        self._symbols.spelling(self._graph)

    def short(self, value: Value | Shape | str) -> str:
        """A shape, or that of a value or its name, as an edge shows it: "B×3×(P+S)×64"."""
        expect(value, Value | Shape | str, "a shape is shortened from a Shape, a Value or its name")
        if not isinstance(value, Shape):
            is_here = isinstance(value, Value) and value._graph.lineage is self._graph.lineage
            name = value if isinstance(value, str) else value.name
            record = self._graph.values.get(value.id) if isinstance(value, Value) and is_here else None
            if (shape := self._graph.type((record or self._graph.find_value(name)).id).shape) is None:
                return "unknown rank"
            value = shape
        return spelling(self._graph).shape(value)

    def rename(self, names: Mapping[str, str] | None = None, /, **more: str) -> None:
        """`rename(B="N")`. A size goes by its short or its full name; "" takes the first name back."""
        expect(names, Mapping | None, "names are a dict such as {'B': 'N'}")
        given = {**(names or {}), **more}
        listed([*given, *given.values()], str, "the names of sizes are text")
        self._symbols.rename(given)

    @property
    def likely(self) -> dict[str, str]:
        """For a language model: what its symbols equal if all inputs are of one batch and one text."""
        return {name: str(size) for name, size in self._symbols.likely(self._graph).items()}

    @property
    def assumed(self) -> dict[str, str]:
        return {name: str(size) for name, size in spelling(self._graph).equalities.items()}

    def assume(self, equalities: bool | Mapping[str, str | int] = True) -> "Symbols":
        """Display shapes as if the `likely` equalities held, or those given. False assumes nothing again."""
        expect(equalities, bool | Mapping, "equalities are True, False or a dict such as {'T': 'P + S'}")
        if isinstance(equalities, bool):
            self._symbols.assume(self._graph, equalities)
        else:
            listed([*equalities, *equalities.values()], str | Integral, "a size is text or a whole number")
            self._symbols.assume(self._graph, {name: str(size) for name, size in equalities.items()})
        return self

    def __getitem__(self, name: str) -> str:
        return dict(legend(self._graph))[name]

    def __iter__(self) -> Iterator[str]:
        return (entry.name for entry in legend(self._graph))

    def __len__(self) -> int:
        return len(legend(self._graph))

    def __repr__(self) -> str:
        lines = [*aligned(legend(self._graph), _LONGEST_MEANING)] or ["No size is symbolic."]
        likely = [] if self.assumed else stated(self._graph, self._symbols.likely(self._graph))
        if assumed := stated(self._graph):
            lines += ["Assumed, not proven:", *(f"  {each}" for each in assumed)]
        return "\n".join(lines + ["assume() would state:"] * bool(likely) + [f"  {each}" for each in likely])
