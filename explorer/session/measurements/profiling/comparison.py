"""Whether one model is faster than another, beyond the noise."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Literal, NamedTuple

_Z = 2.58  # For 99% confidence.
_LEAST_RUNS = 8  # With fewer, even all of them agreeing is no such evidence.
_LOADING_NOISE = 0.03  # Two loads of one model differ by as much, by where their memory lies.


class Comparison(NamedTuple):
    """Ratios of the time to the baseline's."""

    ratio: float  # The median, over pairs of runs.
    low: float  # The true median lies between these, at 99% confidence.
    high: float
    verdict: Literal["faster", "slower", "within the noise"]

    def __repr__(self) -> str:
        bounds = f"{self.low:.2f} to {self.high:.2f}" if self.high < math.inf else "too few runs to tell"
        return f"{self.verdict}: {self.ratio:.2f} times the baseline's time ({bounds})"


def compare_times(baseline: Sequence[float], times: Sequence[float]) -> Comparison:
    """Each pair ran back to back, so whatever else slowed the machine slowed both. This is the sign test."""
    ratios = sorted(now / was for was, now in zip(baseline, times, strict=True))
    count, low, high = len(ratios), 0.0, math.inf
    if count >= _LEAST_RUNS:
        outside = max(math.floor((count - _Z * math.sqrt(count)) / 2) - 1, 0)
        low, high = ratios[outside], ratios[-1 - outside]
    if high < 1 - _LOADING_NOISE:
        return Comparison(median(ratios), low, high, "faster")
    return Comparison(median(ratios), low, high, "slower" if low > 1 + _LOADING_NOISE else "within the noise")
