"""How a tensor's numbers are spread in a model and in its reference, over any number of inputs."""

import math
from collections.abc import Collection, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from explorer.ir.dtypes import Array
from explorer.ir.quantization import Quantization
from explorer.ir.records import ValueId
from explorer.runtime.distance import MASK, are_comparable
from explorer.session.measurements.paired_runs import PairedRuns


class Histograms(NamedTuple):
    """Masks, NaNs and infinities are left out."""

    edges: Array  # One more than there are bins. Both histograms share them.
    reference: Array
    result: Array
    range: tuple[float, float] | None  # What its quantisation can hold; the widest, if that is by channel.


def measure_histograms(runs: PairedRuns, keys: Collection[ValueId], bins: int) -> dict[ValueId, Histograms]:
    """Of those that have a reference. Several inputs are run twice: to find the edges, and to count."""
    spans: dict[ValueId, tuple[float, float]] = {}
    only = list(_numbers(runs, keys)) if runs.count == 1 else None
    for key, arrays, _ in _numbers(runs, keys) if only is None else only:
        low, high = spans.get(key, (math.inf, -math.inf))
        lows, highs = (each.min(initial=low) for each in arrays), (each.max(initial=high) for each in arrays)
        spans[key] = float(min(lows)), float(max(highs))
    found: dict[ValueId, Histograms] = {}
    for key, arrays, grid in _numbers(runs, keys) if only is None else only:
        if key not in found:
            limits = grid and grid.range
            held = (float(limits[0].min()), float(limits[1].max())) if limits else None
            span = spans.get(key, (0, 0))
            edges = np.histogram_bin_edges([], bins, span if span[0] <= span[1] else (0, 0))
            found[key] = Histograms(edges, np.zeros(bins, np.int64), np.zeros(bins, np.int64), held)
        edges, *counts, _ = found[key]
        for count, array in zip(counts, arrays, strict=True):
            count += np.histogram(array, bins, (edges[0], edges[-1]))[0]
    return found


def _numbers(
    runs: PairedRuns, keys: Collection[ValueId]
) -> Iterator[tuple[ValueId, list[Array], Quantization | None]]:
    with closing(runs.turns(only=keys)) as turns:
        for turn in turns:
            pairs, path = turn.counterparts, turn.new.path
            for key in keys:
                source = path.source(key)
                signal = None if source is None else pairs.signal_of.get(source)
                if (
                    signal is None
                    or (end := key if key in signal.ends else signal.ends[0]) not in turn.new.values
                ):
                    continue
                if signal.partner in turn.old.values:
                    arrays = turn.arrays(signal, end)
                elif signal.links:  # The reference lacks it, so it is shown before and after its quantiser.
                    arrays = turn.new.values[signal.source], turn.new.values[end]
                else:
                    continue
                if are_comparable(*arrays):
                    wide = (each.astype(np.float64).reshape(-1) for each in arrays)
                    yield key, [each[np.isfinite(each) & (each > MASK)] for each in wide], pairs.grid(end)
