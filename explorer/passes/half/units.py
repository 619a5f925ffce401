"""Which nodes of a graph could compute in a narrow type, and why the others cannot."""

from collections.abc import Callable, Collection, Iterator

from explorer.ir.dtypes import DType, dtype_name
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ir.variables import variables
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import UNKNOWN_OP, Trait, family, meaning
from explorer.passes.float_types import Ports
from explorer.passes.half.floats import Floats, float_types, is_cast


class Units:
    """A unit is what changes its type as one: a node, or all the nodes of a variable.

    Constants and casts are none, since they follow their readers.
    """

    def __init__(
        self, floats: Floats, dtype: DType, is_chosen: Callable[[NodeId], bool], sizing: Collection[NodeId]
    ) -> None:
        self.floats, self.dtype, self._sizing = floats, dtype, sizing
        self.ports: dict[NodeId, Ports] = {}  # Only those that hold f32, in the order of the graph.
        self.pinned: dict[NodeId, str] = {}  # Why each must stay.
        for node in floats.graph.walk():
            is_follower = meaning(node.kind).category in ("interface", "constant") or is_cast(node)
            if is_follower or family(node) in MEASURING or not is_chosen(node.id):
                continue
            if any(map(floats.is_wide, (*node.inputs, *node.outputs))):
                self._add(node)
        self.unit: dict[NodeId, NodeId] = {key: key for key in self.ports}  # Each goes by its first node.
        for variable in variables(floats.graph).values():
            members = *variable.readers, *variable.writers
            if all(key in self.ports for key in members):
                self.unit |= dict.fromkeys(members, members[0])
            else:
                for key in filter(self.ports.__contains__, members):
                    del self.ports[key], self.unit[key]
        self.all = list(dict.fromkeys(self.unit.values()))

    def touching(self, value: ValueId) -> Iterator[NodeId]:
        """The units that would round the value."""
        graph = self.floats.graph
        if (source := graph.producer(value)) and source.id in self.ports:
            yield from [self.unit[source.id]] * (source.outputs.index(value) in self.ports[source.id].outputs)
        for reader in graph.readers(value):
            if reader.id in self.ports and any(
                reader.inputs[at] == value for at in self.ports[reader.id].inputs
            ):
                yield self.unit[reader.id]

    def _add(self, node: Node) -> None:
        floats, types = self.floats, float_types(node.kind.dialect)
        if reason := self._obstacle(node):
            self.pinned[node.id] = reason
            return
        inputs, outputs = (types and types.ports(node, self.dtype)) or Ports((), ())
        found = Ports(
            [at for at in inputs if floats.is_wide(node.inputs[at]) and at not in floats.parameters(node)],
            [at for at in outputs if floats.is_wide(node.outputs[at])],
        )
        if found.inputs or found.outputs:
            self.ports[node.id] = found
        else:
            self.pinned[node.id] = f"this version of {node.op} is not known to take {dtype_name(self.dtype)}"

    def _obstacle(self, node: Node) -> str | None:
        graph, about = self.floats.graph, meaning(node.kind)
        bodies = [graph.blocks[key] for key in node.bodies.values()]
        ends = *node.inputs, *node.outputs, *(key for body in bodies for key in (*body.inputs, *body.outputs))
        if about is UNKNOWN_OP:
            return "the types that this op takes are not known"
        if about.category == "quantize":
            return "it quantises or dequantises, with scales in f32"
        if node.id in self._sizing or about.family == "range":
            return "it works out sizes or indices, which rounding may spoil at other sizes"
        if draws(node) or Trait.READS_TYPE_ONLY in about.traits:
            return "it makes its numbers itself"
        if any(graph.type(key).containers for key in ends if key is not None):
            return "it handles a sequence or an optional"
        if any(self.floats.dtype(key) is None for key in ends if key is not None and graph.is_used(key)):
            return "the type of one of its tensors is not known"
        return None


def draws(node: Node) -> bool:
    return Trait.RANDOM in meaning(node.kind).traits and family(node) != "dropout"
