"""The ranges of a model's tensors, as users see them."""

from typing import Any

from explorer.api.elements import Node, Value
from explorer.session.measurements import ranges


class Ranges:
    """How large each float tensor got. Lists are in the order of the graph."""

    def __init__(self, ir: ranges.Ranges) -> None:
        self.ir = ir

    def overflowing(self, dtype: Any = "f16") -> list[Value]:
        """Those that would overflow in "f16", "bf16", "f8" (e4m3) or "f8e5m2". Masks do not count."""
        return self._values(self.ir.overflowing(dtype))

    def vanishing(self, dtype: Any = "f16") -> list[Value]:
        """Those that, in some inference, are not all 0 but would be."""
        return self._values(self.ir.vanishing(dtype))

    @property
    def masks(self) -> list[Value]:
        """Those that hold a number which stands for an infinity, such as −3e38."""
        return self._values(self.ir.masks)

    @property
    def first_nonfinite(self) -> Node | None:
        """The first node that gives a NaN, or an infinity that is no mask."""
        return self.ir.nonfinite and Value(self.ir.graph, self.ir.nonfinite.value).producer

    @property
    def largest(self) -> dict[str, float]:
        """Each tensor's largest magnitude, by name. Masks and NaNs are left out."""
        found: dict[str, float] = {}
        for key, extent in self.ir.extents.items():
            name = self.ir.graph.values[key].name  # The branches of an If may share one.
            found[name] = max(found.get(name, 0.0), extent.largest)
        return found

    @property
    def unmeasured(self) -> list[Node]:
        """The nodes that no input reached, or whose results cannot be watched."""
        return [Node(self.ir.graph, self.ir.graph.nodes[key]) for key in self.ir.unmeasured]

    def __repr__(self) -> str:
        return repr(self.ir)

    def _values(self, keys: list[int]) -> list[Value]:
        return [Value(self.ir.graph, key) for key in keys]
