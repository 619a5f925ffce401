"""Telling whether rounding could account for a difference in outputs, by adding some and watching.

An error can be as small as rounding and still be real: dropping the 1e-6 from Log(x + 1e-6), say. Relative
noise leaves such a model's outputs where they were, and throws those of a chaotic one about.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Type
from explorer.passes.editor import Editor
from explorer.runtime.errors import CompileError
from explorer.session.verification.flow import is_lookup
from explorer.session.verification.outputs import Disagreement, paired_outputs
from explorer.session.verification.tolerance import NOISE_MARGIN, Mismatch, distance
from explorer.session.verification.trial import Run, Trial
from explorer.shapes.infer import infer

_LEAST_NOISE = 1e-5  # Generous: a long sum in f32 is off by about a tenth of this.

Sites = Mapping[ValueId, Type]  # The values to add noise to.


def rounding_explains(trial: Trial, run: Run, other: Run, output: Mismatch, sites: Sites) -> bool:
    return not unexplained(trial, [(run, other, output)], sites)


def unexplained(trial: Trial, found: Sequence[Disagreement], sites: Sites) -> list[Disagreement]:
    """Those that noise in the inputs and at `sites` falls far short of."""
    left = list(found)
    for sign in 1, -1:  # A value beside a threshold crosses it in one direction only.
        if not left:
            break
        noise = Noise(sign)
        noisy = [replace(run, inputs=[noise.added_to(given) for given in run.inputs]) for run, _, _ in left]
        try:
            shaken = trial.follow_each(noise.put_into(left[0][0].graph, sites), noisy)
        except CompileError:
            break
        left = [
            (run, other, output)
            for (run, other, output), moved in zip(left, shaken, strict=True)
            # If it fails, the noise has even changed a size.
            if isinstance(moved, Run)
            and NOISE_MARGIN * output_distance(run, moved, output) < output_distance(run, other, output)
        ]
    return left


def looked_up_rows(graph: Graph) -> dict[ValueId, Type]:
    """Where floats start in a model that is given integers: the rows that it looks up."""
    found = (node.outputs[0] for node in graph.order() if is_lookup(node) and graph.constant(node.inputs[0]))
    return {key: infer(graph).type(key) for key in found if key is not None}


class Noise:
    def __init__(self, sign: int) -> None:
        self._sign, self._random = sign, np.random.default_rng(0)

    def added_to(self, data: Any) -> Any:
        """To all the floats in an array, or in lists and dicts of them."""
        if isinstance(data, dict):
            return {key: self.added_to(each) for key, each in data.items()}
        if isinstance(data, list):
            return [self.added_to(each) for each in data]
        if not isinstance(data, np.ndarray) or not is_float(data.dtype):
            return data
        with np.errstate(over="ignore"):
            return np.asarray(data * self._factors(data.dtype, data.shape))

    def put_into(self, graph: Graph, sites: Sites) -> Graph:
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


def output_distance(run: Run, other: Run, output: Mismatch) -> float:
    pairs = [(ours, theirs) for name, ours, theirs in paired_outputs(run, other) if name == output.tensor]
    turns = zip(run.values, other.values, strict=True)
    gaps = (
        np.inf if theirs is None else distance(first[ours], second[theirs])
        for first, second in turns
        for ours, theirs in pairs
    )
    return max(gaps, default=np.inf)
