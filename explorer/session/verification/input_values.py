"""The elements of a probe's inputs: masks, rows of tables, or anything that their type holds."""

import re
from collections.abc import Sequence
from functools import cache, cached_property, partial
from itertools import chain, cycle, islice
from typing import Any

import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.runtime.generate import (
    Sizes,
    in_containers,
    is_length,
    is_mask,
    ordinary_values,
)
from explorer.runtime.inputs import bind_sizes
from explorer.session.verification import values
from explorer.session.verification.change import thresholds
from explorer.session.verification.flow import integer_use, steering
from explorer.session.verification.values import PLAIN, Mark, Style
from explorer.shapes.infer import infer

_MOST_WORDS = 64


class InputValues:
    """Elements for each input, as wide as its use allows."""

    def __init__(
        self, graph: Graph, marks: Sequence[Mark], random: np.random.Generator, widest: float
    ) -> None:
        self.is_wary = False  # Integers stay tame.
        self._graph, self._marks, self._random, self._widest = graph, marks, random, widest
        dtypes = (graph.type(key).dtype for key in graph.required_inputs)
        self.has_integers = any(dtype is not None and dtype.kind in "iu" for dtype in dtypes)
        self._steering = steering(graph, graph.nodes)
        self._use = cache(lambda key: integer_use(self.inferred, key))
        self._items = cycle((2, 3, 1))

    @cached_property
    def inferred(self) -> Graph:
        return infer(self._graph)

    @cached_property
    def _words(self) -> list[Mark]:
        """Text means something to a model only if the model holds it too."""
        known = (each for each in thresholds(self._graph, self._graph.nodes) if isinstance(each, str))
        return [*self._marks, *islice(known, _MOST_WORDS)]

    def inputs(self, sizes: Sizes, style: Style, is_wary: bool) -> dict[str, Any]:
        inputs, items = {}, next(self._items)
        for key in sizes.shapes:
            wanted = sizes.graph.type(key)
            make = partial(self._values, sizes, key, style, is_wary or self.is_wary)
            data = in_containers(wanted, lambda: make().astype(wanted.dtype), items)  # noqa: B023
            if isinstance(data, dict):
                readers = map(self._graph.nodes.__getitem__, self._graph.users(key))
                known = chain(self._marks, thresholds(self._graph, readers))
                kind = type(next(iter(data)))
                data |= {each: make().flat[0] for each in known if type(each) is kind}
            is_absent = wanted.containers[:1] == ("optional",) and items == 3
            inputs[sizes.graph.values[key].name] = None if is_absent else data
        return inputs

    def _values(self, sizes: Sizes, key: ValueId, style: Style, is_wary: bool) -> Array:
        name, shape, random = sizes.graph.values[key].name, sizes.shapes[key], self._random
        dtype = sizes.graph.type(key).dtype
        assert dtype is not None
        if is_mask(name):
            return values.mask(style, shape, random)
        if dtype.kind in "iu" and not is_wary:
            return self._integers(sizes, key, style)
        if dtype.kind in "iu" or (is_float(dtype) and (key in self._steering or style == PLAIN)):
            return ordinary_values(sizes, key, random)
        return values.draw(style, shape, dtype, self._words if dtype.hasobject else self._marks, random)

    def _integers(self, sizes: Sizes, key: ValueId, style: Style) -> Array:
        name, shape, random = sizes.graph.values[key].name, sizes.shapes[key], self._random
        use, limits = self._use(key), np.iinfo(sizes.graph.type(key).dtype)
        if use.rows:
            bound = bind_sizes((self.inferred.type(each).shape, size) for each, size in sizes.shapes.items())
            # A size that no input has is most often the batch of a state, which beam search permutes.
            ends = [(dims.evaluate(dim, bound) or (*shape, 1)[0], added) for dim, added in use.rows]
            low = max(0, *(-added for _, added in ends))
            high = min(int(limits.max), *(rows - added - 1 for rows, added in ends))
            if low <= high and not (key in self._steering and use.is_parameter):
                return values.indices(style, shape, low, high, self._marks, random)
        if key in self._steering or use.is_parameter or use.rows or is_length(name):
            tame = ordinary_values(sizes, key, random)
            if is_length(name) and tame.size > 1:
                tame.flat[1:] = random.integers(1, np.maximum(tame.flat[1:], 1), endpoint=True)
            elif style.is_extreme and not is_length(name):
                counts = [each for each in self._marks if isinstance(each, int) and each < 1000]
                most = max([12, *counts]) + 2 if tame.size == 1 and key in self._steering else 4
                return values.integers(
                    Style("marked") if style.form == "marked" else Style(), shape, 0, most, counts, random
                )
            return tame
        low, high = int(max(limits.min, -self._widest)), int(min(limits.max, self._widest))
        if re.search("position|ids", name):
            low = 0
        data = values.integers(style, shape, low, high, self._marks, random)
        return np.where((data == 0) | (data == -1), 1, data) if use.divides else data
