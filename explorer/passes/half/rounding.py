"""Nodes that round f32 numbers as a narrow type would, and that no runtime optimises away."""

from typing import Any

import ml_dtypes
import numpy as np

from explorer.ir.draft import Draft
from explorer.ir.dtypes import BOOL, FLOAT32, DType
from explorer.ir.graph import Graph
from explorer.ir.records import BlockId, Node, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ir.types import Type
from explorer.passes.emitter import emitter
from explorer.runtime.errors import UnsupportedError

_OPSET = 13  # The first that has bf16.


class Rounder:
    """Adds nodes to a draft that is only run, so it keeps no journal."""

    def __init__(self, graph: Graph, keeps_casts: bool) -> None:
        """`keeps_casts` is whether the runtime carries out a cast to a narrow type and back."""
        self.draft = Draft(graph)
        if not graph.header.opsets.get(""):  # All its ops are of other domains.
            self.draft.header = graph.header._replace(opsets={**graph.header.opsets, "": _OPSET})
        self.block, self.position = graph.main.id, 0  # Of the nodes that are added next.
        self._emit = emitter(graph)
        self._keeps_casts = keeps_casts
        self._numbers: dict[tuple[BlockId, float], ValueId] = {}

    def can_spell(self, family: str, **parameters: Any) -> bool:
        return self._emit.spell(self.draft, family, parameters) is not None

    def value(self, dtype: DType, tensor: Tensor | None = None) -> ValueId:
        key = next(self.draft.lineage.value_ids)
        declared = tensor.type if tensor else Type(dtype)
        self.draft.put_value(key, Value(key, f"simulated_{key}", None, self.block, declared, tensor))
        return key

    def constant(self, tensor: Tensor) -> ValueId:
        return self.value(tensor.dtype, tensor)

    def op(
        self,
        family: str,
        *inputs: ValueId,
        made: DType = FLOAT32,
        into: ValueId | None = None,
        **parameters: Any,
    ) -> ValueId:
        """`into` is a value that the new node takes over."""
        draft = self.draft
        if (template := self._emit.spell(draft, family, parameters)) is None:
            raise UnsupportedError(f"its opset is too old to simulate rounding in: it has no {family} op")
        key, output = next(draft.lineage.node_ids), self.value(made) if into is None else into
        ports = *inputs, *(self.constant(Tensor.of(each)) for each in template.extra_inputs)
        name = f"simulated_{family}_{key}"
        draft.put_node(
            key, Node(key, name, template.kind, ports, (output,), template.attrs, self.block, self.position)
        )
        draft.put_value(output, draft.values[output]._replace(producer=key))
        return output

    def cast(self, value: ValueId, dtype: DType, into: ValueId | None = None) -> ValueId:
        return self.op("cast", value, made=dtype, into=into, to=dtype)

    def rounded(self, value: ValueId, dtype: DType, into: ValueId | None = None) -> ValueId:
        if self._keeps_casts and self.can_spell("cast", to=dtype):
            return self.cast(self.cast(value, dtype), FLOAT32, into)
        return self._by_arithmetic(value, dtype, into)

    def _by_arithmetic(self, value: ValueId, dtype: DType, into: ValueId | None) -> ValueId:
        """Veltkamp's split: adding a much larger number and taking it away again drops the last bits.

        Every product is by a power of two and so exact, which makes it immune to fused multiply-adds.
        """
        op, number, limits = self.op, self.number, ml_dtypes.finfo(dtype)
        shift, size = 2.0 ** (np.finfo(np.float32).nmant - limits.nmant), op("abs", value)

        def below(limit: float) -> ValueId:
            return op("less", size, number(limit), made=BOOL)

        if float(limits.max) * shift < float(np.finfo(np.float32).max):
            # Subnormal numbers share one spacing, which is that of a fixed larger number.
            spacer = number(1.5 * float(limits.smallest_normal) * shift)
            larger = op(
                "select", below(float(limits.smallest_normal)), spacer, op("multiply", value, number(shift))
            )
            near = self._split(value, larger)
        else:
            scale = op("select", below(2.0**100), number(1), number(2.0**-32))
            scaled = op("multiply", value, scale)
            back = op("select", below(2.0**100), number(1), number(2.0**32))
            near = op("multiply", self._split(scaled, op("multiply", scaled, number(shift))), back)
        overflow = 2.0**limits.maxexp * (1 - float(limits.eps) / 4)  # Halfway to the next power of two.
        return op("select", below(overflow), near, op("multiply", value, number(np.inf)), into=into)

    def _split(self, value: ValueId, larger: ValueId) -> ValueId:
        total = self.op("add", value, larger)
        return self.op("subtract", total, self.op("subtract", total, value))

    def number(self, number: float) -> ValueId:
        if (self.block, number) not in self._numbers:
            self._numbers[self.block, number] = self.constant(Tensor.of(number, FLOAT32))
        return self._numbers[self.block, number]
