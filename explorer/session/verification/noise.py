"""Telling whether rounding could account for a difference in outputs, by adding some and watching.

An error can be as small as rounding and still be real: dropping the 1e-6 from Log(x + 1e-6), say. Relative
noise leaves such a model's outputs where they were, and throws those of a chaotic one about.
"""

from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Type
from explorer.passes.editor import Editor
from explorer.runtime.errors import CompileError, RunError
from explorer.session.verification.outputs import paired_outputs
from explorer.session.verification.trial import Run, Trial

_LEAST_NOISE = 1e-5  # Generous: a long sum in f32 is off by about a tenth of this.
_MARGIN = 10


def rounding_explains(trial: Trial, run: Run, other: Run, output: str, sites: Mapping[ValueId, Type]) -> bool:
    """Whether noise in the inputs and at `sites` moves `run`'s output about as far as `other`'s is."""
    observed = _distance(run, other, output)
    for sign in 1, -1:  # A value beside a threshold crosses it in one direction only.
        noise = _Noise(sign)
        inputs = [{name: noise.added_to(data) for name, data in given.items()} for given in run.inputs]
        try:
            shaken = trial.follow(noise.put_into(run.graph, sites), run, inputs=inputs)
        except CompileError:
            return False
        except RunError:
            return True  # It even changed a size.
        if _MARGIN * _distance(run, shaken, output) >= observed:
            return True
    return False


class _Noise:
    def __init__(self, sign: int) -> None:
        self._sign, self._random = sign, np.random.default_rng(0)

    def added_to(self, data: Any) -> Any:
        if not isinstance(data, np.ndarray) or not is_float(data.dtype):
            return data
        return np.asarray(data * self._factors(data.dtype, data.shape))

    def put_into(self, graph: Graph, sites: Mapping[ValueId, Type]) -> Graph:
        if not sites:
            return graph
        editor = Editor(graph)
        for key, type_ in sites.items():
            source = editor.graph.producer(key) if key in graph.values else None
            if source is None or graph.constant(key) or type_.dtype is None or not is_float(type_.dtype):
                continue
            shape = tuple(dim if isinstance(dim, int) else 1 for dim in type_.shape or ())
            with editor.rewrite("noise", prune=False):
                kind, attrs, _ = editor.spell("multiply", {})
                scaled = editor.add_node(kind, (), attrs, near=source, outputs=[key])
                plain = editor.graph.nodes[source.id].outputs[source.outputs.index(key)]
                editor.update(scaled, [plain, self._factors(type_.dtype, shape)])
        return editor.graph.freeze()

    def _factors(self, dtype: DType, shape: tuple[int, ...]) -> Array:
        size = self._sign * max(_LEAST_NOISE, 2 * float(ml_dtypes.finfo(dtype).eps))
        return np.asarray(1 + size * self._random.choice([-1.0, 1.0], shape)).astype(dtype)


def _distance(run: Run, other: Run, output: str) -> float:
    """The largest change in the named output. One that cannot be measured is infinite."""
    largest = 0.0
    pairs = [(ours, theirs) for name, ours, theirs in paired_outputs(run, other) if name == output]
    for first, second in zip(run.values, other.values, strict=True):
        for ours, theirs in pairs:
            a, b = first[ours], None if theirs is None else second[theirs]
            if not (isinstance(a, np.ndarray) and isinstance(b, np.ndarray)) or a.shape != b.shape:
                return np.inf
            changed = (a != b) & ((a == a) | (b == b))
            if changed.any():
                gaps = (
                    np.abs(a[changed].astype(float) - b[changed].astype(float))
                    if is_float(a.dtype)
                    else np.inf
                )
                largest = max(largest, float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max()))
    return largest if pairs else np.inf
