"""Finding and ordering passes."""

from collections.abc import Iterable
from typing import NamedTuple

from explorer.ir.text import aligned
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.ordering import ANCHORS, constraints
from explorer.plugins.dialect import DIALECTS, installed_dialects
from explorer.support.arguments import expect, listed
from explorer.support.errors import UnknownNameError


class Drawing(NamedTuple):
    """DOT source that shows as a picture in a notebook, with no system Graphviz."""

    source: str

    def _repr_svg_(self) -> str:
        import pygraphviz

        return bytes(pygraphviz.AGraph(string=self.source).draw(format="svg", prog="dot")).decode()


class PassList(dict[str, Pass]):
    """Passes by name. It prints as a table of what each does, with its options."""

    def __repr__(self) -> str:
        rows = []
        for name, each in self.items():
            rows.append([name, each.summary])
            rows += [["", f"  {option}={default!r}"] for option, default in each.defaults.items()]
        return "\n".join(aligned(rows))


def list_passes(dialect: str | None = None) -> dict[str, Pass]:
    """Every pass by name, or those that suit one dialect."""
    expect(dialect, str | None, "a dialect is a name such as 'onnx'")
    if dialect is not None and dialect not in DIALECTS:
        names = ", ".join(each.name for each in installed_dialects())
        raise UnknownNameError(f"there is no dialect '{dialect}'; choose from {names}")
    return PassList(registry.available(dialect))


def get_pass(name: str) -> Pass:
    return registry.find(name)


def remove_pass(wanted: str | Pass) -> None:
    """Take a pass made by `rewrite` off the list. Steps that it made stay."""
    expect(wanted, str | Pass, "a pass is a Pass or its name")
    registry.unregister(wanted.name if isinstance(wanted, Pass) else wanted)


def draw_order(pipeline: Iterable[str | Pass]) -> Drawing:
    """The declarations that order a pipeline, without those that follow from others."""
    import graphviz
    import networkx

    passes = [registry.find(each) for each in listed(pipeline, str | Pass, "a pipeline lists passes")]
    order = networkx.transitive_reduction(networkx.DiGraph(constraints(passes)))
    picture = graphviz.Digraph(
        node_attr={"fontname": "Helvetica", "fontsize": "11", "shape": "box", "style": "rounded"}
    )
    picture.attr(rankdir="LR")
    for index, each in enumerate(passes):
        picture.node(str(index), graphviz.escape(f"{index + 1}. {each.name}"))
    for index, anchor in enumerate(ANCHORS, len(passes)):
        picture.node(str(index), anchor, shape="plaintext", fontcolor="gray40")
    picture.edges((str(earlier), str(later)) for earlier, later in sorted(order.edges))
    return Drawing(picture.source)
