"""Elements for inputs and regions, in styles that each bring out another kind of fault."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float

Shape = tuple[int, ...]
Mark = int | float | str

_ROUND_NUMBERS = 0, 0, 1, -1, 2, -2, 3, 0.5, -0.5, 1.5, 2.5, -2.5
_WORDS = "", "a", "A", "red fox", " The end. ", "42", "-1.5", "Größe"
_MOST_DRAWN = 16_381  # Floats repeat after so many. It is prime, so that they follow no axis.
_LARGEST = 1e15  # Its square is still an f32.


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


def styles(random: np.random.Generator, marks: Sequence[Mark]) -> Iterator[Style]:
    """Without end, and the most telling first."""
    largest = max([1e8, *(1e4 * abs(each) for each in _numbers(marks) if math.isfinite(each))])
    yield from (Style("marked"), Style("normal", 1e3), Style("normal", largest), Style("spiky", 1e5))
    yield from (
        Style("normal", 1e-5),
        Style("positive", largest),
        Style("negative", largest),
        Style("normal", 10),
    )
    forms: Any = "marked", "marked", "normal", "normal", "normal", "spiky", "positive", "negative", "flat"
    while True:
        form = forms[random.integers(len(forms))]
        # Most thresholds are near 1, and a few far from it.
        power = random.uniform(-1, 3) if random.random() < 0.5 else random.uniform(-6, math.log10(largest))
        yield Style(form, 1.0 if form == "marked" else float(10**power))


def draw(
    style: Style, shape: Shape, dtype: DType, marks: Sequence[Mark], random: np.random.Generator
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
    return integers(style, shape, int(limits.min), int(limits.max), marks, random).astype(dtype)


def integers(
    style: Style, shape: Shape, low: int, high: int, marks: Sequence[Mark], random: np.random.Generator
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


def indices(
    style: Style, shape: Shape, low: int, high: int, marks: Sequence[Mark], random: np.random.Generator
) -> Array:
    """Rows of a table: in no order, with as few repeats as there is room for, and with the first and last."""
    count, rows = math.prod(shape), high - low + 1
    if style.form == "marked" and any(low <= each <= high for each in _numbers(marks)):
        return integers(style, shape, low, high, marks, random)
    if style.is_extreme or count < 2:
        return np.asarray(random.integers(low, high, shape, endpoint=True))
    inner = low + 1 + random.choice(max(rows - 2, 0), max(min(rows, count) - 2, 0), replace=False)
    picked = random.permutation(np.resize(np.concatenate([[low, high], inner]), count))
    return np.reshape(np.roll(picked, 1) if np.all(picked[:-1] <= picked[1:]) else picked, shape)


def mask(style: Style, shape: Shape, random: np.random.Generator) -> Array:
    """Padded rows and holes. Each row keeps its first place: attention over nothing has no right answer."""
    if math.prod(shape) <= 1:
        return np.full(
            shape,
            len(shape) > 1 or not style.is_extreme or (style.form != "normal" and random.random() < 0.5),
        )
    kept = random.random(shape) < 0.7
    if not style.is_extreme:
        kept = np.arange(shape[-1]) < random.integers(1, shape[-1], (*shape[:-1], 1), endpoint=True)
        rows = kept.reshape(-1, shape[-1])
        rows[0] = True
        rows[-1, min(1, shape[-1] - 1)] = False
    kept[..., 0] = True
    return kept


def _floats(
    style: Style, shape: Shape, dtype: DType, marks: Sequence[float], random: np.random.Generator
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


def _mixed(often: Array, seldom: Array, shape: Shape, random: np.random.Generator) -> Array:
    """As many of the first as fit in two thirds of the places."""
    count = math.prod(shape)
    picked = random.choice(seldom, count)
    if often.size:
        places = random.permutation(count)[: (2 * count + 2) // 3]
        picked = picked.astype(np.result_type(picked, often))
        picked[places] = np.resize(random.permutation(often), places.size)
    return np.reshape(picked, shape)
