"""Timing models that a profiler's script has loaded."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from explorer.runtime.remote.serve import script

_programs = script(str(Path(__file__).with_name("programs.py")))

# How long to go on, and the fewest and most repeats.
_WARMING = 0.1, 0, 3
_PROFILING = 0.3, 3, 10
_TIMING = 0.3, 3, 30
_COMPARING = 4.0, 12, 200


def measure(keys: list[int], inferences: list[list[list[Any]]], repeats: int | None) -> list[dict[str, Any]]:
    """Each model runs its inferences in a row, from empty state. With the profiler off, they take turns."""
    models, results = [_programs.compiled[key] for key in keys], []
    quickest = 0.0
    for model, feeds in zip(models, inferences, strict=True):
        states, seconds = [], 0.0
        for feed in feeds:  # Not through `_run`: looking at the state may copy it, so it is done once.
            states.append(model.state_shapes())
            seconds += _infer(model, feed)
            model.note()
        for _ in range(_count(_WARMING, seconds)):
            seconds = min(seconds, sum(_run(model, feeds)))
        count, quickest = repeats or _count(_PROFILING, seconds), quickest + seconds
        for _ in range(count):
            _run(model, feeds)
        results.append(
            {"report": model.report(), "runs": count * len(feeds), "states": states, "seconds": []}
        )
    turns = list(zip(models, inferences, results, strict=True))
    for _ in range(repeats or _count(_COMPARING if len(keys) > 1 else _TIMING, quickest)):
        for model, feeds, result in turns:
            result["seconds"] += _run(model, feeds, is_profiled=False)
        turns.reverse()  # So that neither always finds the caches as the other left them.
    return results


def _run(model: Any, feeds: list[list[Any]], is_profiled: bool = True) -> list[float]:
    model.reset()
    seconds = []
    for feed in feeds:
        seconds.append(_infer(model, feed))
        if is_profiled:
            model.note()
    return seconds


def _infer(model: Any, feed: list[Any]) -> float:
    start = time.perf_counter()
    model.run(feed)
    return time.perf_counter() - start


def _count(plan: tuple[float, int, int], seconds: float) -> int:
    budget, fewest, most = plan
    return max(fewest, min(most, int(budget / max(seconds, 1e-9))))
