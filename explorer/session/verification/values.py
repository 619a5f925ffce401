"""Elements for inputs and regions, in styles that each bring out another kind of fault."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from itertools import chain, cycle, islice
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir import dims
from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.runtime.generate import Sizes, in_containers, is_length, is_mask, ordinary_values
from explorer.runtime.inputs import bind_sizes
from explorer.session.verification.flow import Mark, integer_use, steering, thresholds
from explorer.shapes.infer import infer

Shape = tuple[int, ...]

_ROUND_NUMBERS = 0, 0, 1, -1, 2, -2, 3, 0.5, -0.5, 1.5, 2.5, -2.5
_WORDS = "", "a", "A", "red fox", " The end. ", "42", "-1.5", "Größe"
_MOST_DRAWN = 16_381  # Floats repeat after so many. It is prime, so that they follow no axis.
_LARGEST = 1e15  # Its square is still an f32.
_MOST_WORDS = 64


class Style(NamedTuple):
    """`spiky` spreads magnitudes up to the scale, `marked` takes the constants that ops compare with and
    their neighbours, and `flat` is all but the same everywhere.
    """

    form: Literal["normal", "positive", "negative", "spiky", "marked", "flat"] = "normal"
    scale: float = 1.0

    @property
    def is_extreme(self) -> bool:
        return self.scale != 1 or self.form in ("spiky", "marked", "flat")


PLAIN = Style()


def endless_styles(random: "np.random.Generator", marks: Sequence[Mark]) -> Iterator[Style]:
    """The most telling first."""
    largest = max([1e8, *(1e4 * abs(each) for each in _numbers(marks) if math.isfinite(each))])
    yield from (Style("marked"), Style("normal", 1e3), Style("normal", largest), Style("spiky", 1e5))
    yield from (Style("normal", 1e-5), Style("positive", largest), Style("negative", largest))
    yield Style("normal", 10)
    forms: Any = "marked", "marked", "normal", "normal", "normal", "spiky", "positive", "negative", "flat"
    while True:
        form = forms[random.integers(len(forms))]
        # Most thresholds are near 1, and a few far from it.
        power = random.uniform(-1, 3) if random.random() < 0.5 else random.uniform(-6, math.log10(largest))
        yield Style(form, 1.0 if form == "marked" else float(10**power))


def draw(
    style: Style, shape: Shape, dtype: DType, marks: Sequence[Mark], random: "np.random.Generator"
) -> Array:
    """For a value that may be anything of its type."""
    if dtype.hasobject:
        words = [each for each in marks if isinstance(each, str)]
        return _mixed(np.array(words, object), np.array(_WORDS, object), shape, random)
    if dtype.kind == "b":
        return np.asarray(
            random.random(shape) < random.choice([0.1, 0.5, 0.9] if style.is_extreme else [0.5])
        )
    if dtype.kind == "c":
        return np.asarray(random.standard_normal(shape) + 1j * random.standard_normal(shape), dtype)
    if is_float(dtype):
        return _floats(style, shape, dtype, _numbers(marks), random)
    limits = ml_dtypes.iinfo(dtype)
    return _integers(style, shape, int(limits.min), int(limits.max), marks, random).astype(dtype)


def _integers(
    style: Style, shape: Shape, low: int, high: int, marks: Sequence[Mark], random: "np.random.Generator"
) -> Array:
    """From `low` to `high`, both included."""
    high = min(high, 2**63 - 1)
    if style.form == "marked":
        near = [int(each) + step for each in _numbers(marks) if math.isfinite(each) for step in (0, 0, 1, -1)]
        often, seldom = (
            np.array([each for each in pool if low <= each <= high], np.int64)
            for pool in (near, (low, high, *range(-3, 4)))
        )
        return _mixed(often, seldom, shape, random)
    if high - low < 256 or style.form == "spiky":
        powers = random.integers(0, high.bit_length(), shape) if high - low >= 256 else 0
        return np.asarray(random.integers(low, high, shape, endpoint=True) >> powers)
    most = max(2, int(9 * style.scale))
    least = 1 if style.form == "positive" else -most
    return np.asarray(random.integers(max(low, least), min(high, most), shape, endpoint=True))


def _indices(
    style: Style, shape: Shape, low: int, high: int, marks: Sequence[Mark], random: "np.random.Generator"
) -> Array:
    """Rows of a table: in no order, with as few repeats as there is room for, and with the first and last."""
    count, rows = math.prod(shape), high - low + 1
    if style.form == "marked" and any(low <= each <= high for each in _numbers(marks)):
        return _integers(style, shape, low, high, marks, random)
    if style.is_extreme or count < 2:
        return np.asarray(random.integers(low, high, shape, endpoint=True))
    inner = low + 1 + random.choice(max(rows - 2, 0), max(min(rows, count) - 2, 0), replace=False)
    picked = random.permutation(np.resize(np.concatenate([[low, high], inner]), count))
    return np.reshape(np.roll(picked, 1) if np.all(picked[:-1] <= picked[1:]) else picked, shape)


def _mask(style: Style, shape: Shape, random: "np.random.Generator") -> Array:
    """Padded rows and holes. Each row keeps its first place: attention over nothing has no right answer."""
    if math.prod(shape) <= 1:
        is_always_set = len(shape) > 1 or not style.is_extreme
        return np.full(shape, is_always_set or (style.form != "normal" and random.random() < 0.5))
    kept = random.random(shape) < 0.7
    if not style.is_extreme:
        kept = np.arange(shape[-1]) < random.integers(1, shape[-1], (*shape[:-1], 1), endpoint=True)
        rows = kept.reshape(-1, shape[-1])
        rows[0] = True
        rows[-1, min(1, shape[-1] - 1)] = False
    kept[..., 0] = True
    return kept


def _floats(
    style: Style, shape: Shape, dtype: DType, marks: Sequence[float], random: "np.random.Generator"
) -> Array:
    if math.prod(shape) > _MOST_DRAWN:
        return np.resize(_floats(style, (_MOST_DRAWN,), dtype, marks, random), shape)
    largest = min(_LARGEST, math.sqrt(float(ml_dtypes.finfo(dtype).max)))
    scale = min(style.scale, largest / 4)
    data: Any = random.standard_normal(shape, np.float64 if dtype.itemsize > 4 else np.float32)
    if style.form == "marked":
        near = [each * factor for each in marks for factor in (1, 1, 1, 0.9, 1.1, 3, -3)]
        data = _mixed(np.array(near), np.array(_ROUND_NUMBERS), shape, random)
    elif style.form == "spiky":
        data = data * scale * 1e-8 ** random.random(shape) ** 0.5
    elif style.form == "flat":
        data = scale * (random.choice([-1, 1]) + 0.1 * data)
    elif style.form == "normal":
        data = scale * data
    else:
        data = (scale if style.form == "positive" else -scale) * (np.abs(data) + 0.05)
    with np.errstate(over="ignore"):
        return np.asarray(data).astype(dtype)


def _numbers(marks: Sequence[Mark]) -> list[float]:
    """The largest of a type stands for no limit at all."""
    numbers = (each for each in marks if not isinstance(each, str))
    return [each for each in numbers if abs(each) <= _LARGEST or not math.isfinite(each)]


def _mixed(often: Array, seldom: Array, shape: Shape, random: "np.random.Generator") -> Array:
    """As many of the first as fit in two thirds of the places."""
    count = math.prod(shape)
    picked = random.choice(seldom, count)
    if often.size:
        places = random.permutation(count)[: (2 * count + 2) // 3]
        picked = picked.astype(np.result_type(picked, often))
        picked[places] = np.resize(random.permutation(often), places.size)
    return np.reshape(picked, shape)


class InputValues:
    """Elements for each input, as wide as its use allows."""

    def __init__(
        self, graph: Graph, marks: Sequence[Mark], random: "np.random.Generator", widest: float
    ) -> None:
        self.is_tame = False  # Whether integers stay small and plausible.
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

    def inputs(self, sizes: Sizes, style: Style, is_tame: bool) -> dict[str, Any]:
        inputs, items = {}, next(self._items)
        for key in sizes.shapes:
            wanted = sizes.graph.type(key)
            make = partial(self._values, sizes, key, style, is_tame or self.is_tame)
            data = in_containers(wanted, lambda: make().astype(wanted.dtype), items)  # noqa: B023
            if isinstance(data, dict):
                known = chain(self._marks, thresholds(self._graph, self._graph.readers(key)))
                kind = type(next(iter(data)))
                data |= {each: make().flat[0] for each in known if type(each) is kind}
            is_absent = wanted.containers[:1] == ("optional",) and items == 3
            inputs[sizes.graph.values[key].name] = None if is_absent else data
        return inputs

    def _values(self, sizes: Sizes, key: ValueId, style: Style, is_tame: bool) -> Array:
        name, shape, random = sizes.graph.values[key].name, sizes.shapes[key], self._random
        dtype = sizes.graph.type(key).dtype
        assert dtype is not None
        if is_mask(name):
            return _mask(style, shape, random)
        if dtype.kind in "iu" and not is_tame:
            return self._integers(sizes, key, style)
        if dtype.kind in "iu" or (is_float(dtype) and (key in self._steering or style == PLAIN)):
            return ordinary_values(sizes, key, random)
        return draw(style, shape, dtype, self._words if dtype.hasobject else self._marks, random)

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
                return _indices(style, shape, low, high, self._marks, random)
        if key in self._steering or use.is_parameter or use.rows or is_length(name):
            tame = ordinary_values(sizes, key, random)
            if is_length(name) and tame.size > 1:
                tame.flat[1:] = random.integers(1, np.maximum(tame.flat[1:], 1), endpoint=True)
            elif style.is_extreme and not is_length(name):
                counts = [each for each in self._marks if isinstance(each, int) and each < 1000]
                most = max([12, *counts]) + 2 if tame.size == 1 and key in self._steering else 4
                form = style if style.form == "marked" else PLAIN
                return _integers(form, shape, 0, most, counts, random)
            return tame
        low, high = int(max(limits.min, -self._widest)), int(min(limits.max, self._widest))
        if re.search("position|ids", name):
            low = 0
        data = _integers(style, shape, low, high, self._marks, random)
        return np.where((data == 0) | (data == -1), 1, data) if use.divides else data
