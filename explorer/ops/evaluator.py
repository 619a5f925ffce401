"""How folding reaches a runtime without depending on one."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from explorer.ir.dtypes import Array
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId


class Evaluator(Protocol):
    def __call__(
        self, graph: GraphReader, nodes: Sequence[Node], known: Mapping[ValueId, Array]
    ) -> dict[ValueId, Array]:
        """Run body-less nodes, given in order, whose inputs are constants, `known` or each other's outputs.

        Returns every output that could be computed. Those that could not are left out.
        """
        ...
