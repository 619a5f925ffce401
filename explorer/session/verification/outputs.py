"""Comparing what two runs of whole graphs give, and adding noise to tell whether rounding explains it.

An error can be as small as rounding and still be real: dropping the 1e-6 from Log(x + 1e-6), say. Relative
noise leaves such a model's outputs where they were, and throws those of a chaotic one about.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array, DType, dtype_name, is_float
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.types import Type
from explorer.passes.editor import Editor
from explorer.plugins.dialect import dialect_named
from explorer.runtime.errors import CompileError
from explorer.runtime.inputs import fits, input_names, listing, type_of
from explorer.session.verification.flow import is_lookup
from explorer.session.verification.tolerance import NOISE_MARGIN, Mismatch, Tolerance, distance, same_form
from explorer.session.verification.trial import Run, Trial
from explorer.shapes.infer import infer

_LEAST_NOISE = 1e-5  # Generous: a long sum in f32 is off by about a tenth of this.

Sites = Mapping[ValueId, Type]  # The values to add noise to.
Disagreement = tuple[Run, Run, Mismatch]  # Two runs on the same inputs, and how an output differs.


def paired_outputs(old: Run, new: Run) -> list[tuple[str, ValueId, ValueId | None]]:
    """Each output and stored value of the old run, by name, with its counterpart if there is one."""
    pairs = []
    stored = [slot.written for slot in new.slots.values() if slot.written is not None]
    offered = new.graph.by_name((*stored, *new.graph.main.outputs))
    for index, key in enumerate(old.graph.main.outputs):
        value = old.graph.values[key]
        match = next((offered[name] for name in (value.name, *value.aliases) if name in offered), None)
        if match is None and len(old.graph.main.outputs) == len(new.graph.main.outputs):
            match = new.graph.main.outputs[index]
        pairs.append((value.name, key, match))
    for name, slot in old.slots.items():
        if slot.written is not None and name in new.slots:
            pairs.append((old.graph.values[slot.written].name, slot.written, new.slots[name].written))
    return list(dict.fromkeys(pairs))


def compare_runs(old: Run, new: Run, tolerance: Tolerance) -> Mismatch | None:
    """The first difference in outputs or stored state."""
    return _first_mismatch(old, new, paired_outputs(old, new), tolerance)


def compare_draws(old: Run, new: Run, tolerance: Tolerance) -> Mismatch | None:
    """Replaying a node's draws hides any change in what it reads, so that is compared apart."""
    pairs = [
        (old.graph.values[was].name, was, now)
        for key, source in new.replayed.items()
        for was, now in zip(old.graph.reads(source), new.graph.reads(new.graph.nodes[key]), strict=False)
    ]
    return _first_mismatch(old, new, pairs, tolerance)


def compare_inputs(old: Graph, new: Graph) -> Mismatch | None:
    taken = input_names(new)
    for key in old.required_inputs:
        name, was = old.values[key].name, old.type(key).dtype
        now = new.type(taken[name]).dtype if name in taken else None
        if was is not None and now is not None and was != now:
            return Mismatch(name, f"now takes {dtype_name(now)}, not {dtype_name(was)}")
    return None


def compare_interfaces(old: Run, new: Run) -> Mismatch | None:
    """What a caller would trip over, though the results agree."""
    if retyped := compare_inputs(old.graph, new.graph):
        return retyped
    for name, ours, theirs in paired_outputs(old, new):
        if theirs is not None and (how := _misdeclared(new, theirs)) and not _misdeclared(old, ours):
            return Mismatch(name, how)
    return None


def compare_order(old: Graph, new: Graph) -> Mismatch | None:
    """Callers take outputs by their place too, in formats that give them one."""
    if not dialect_named(old.header.dialect).has_ordered_ports:
        return None
    names = [[graph.values[key].name for key in graph.main.outputs] for graph in (old, new)]
    shared = set(names[0]) & set(names[1])
    orders = (dict.fromkeys(name for name in side if name in shared) for side in names)
    for was, now in zip(*orders, strict=True):
        if was != now:
            return Mismatch(now, f"is now returned before '{was}'")
    return None


def describe_inputs(run: Run) -> str:
    """The inputs of a probe that is not the ordinary one, in words to end a reason with."""
    if not run.strain:
        return ""
    given = listing((f"'{name}' {type_of(data)}" for name, data in run.inputs[0].items()), 4)
    words = f"; on {given}"
    if run.style.scale != 1:
        words += f", at a scale of {run.style.scale:.0e}"
    if names := [f"'{name}'" for name in run.unequal if not name.startswith("#")]:
        words += f", where axes named {listing(names)} differ in size"
        words += " (`equal=` of infer_shapes rules that out)"
    return words


def _misdeclared(run: Run, key: ValueId) -> str | None:
    declared = run.graph.values[key].declared
    # A declared shape is written in the file's names, so it holds only where those do.
    for values in run.values if run.graph.is_output(key) and not run.unequal else ():
        if isinstance(values[key], np.ndarray) and not fits(values[key], declared):
            return f"is declared as {declared}, but is {type_of(values[key])}"
    return None


def _first_mismatch(
    old: Run, new: Run, pairs: Sequence[tuple[str, ValueId, ValueId | None]], tolerance: Tolerance
) -> Mismatch | None:
    tolerance = tolerance.under(old.strain)
    for index, (before, after) in enumerate(zip(old.turns, new.turns, strict=True)):
        for name, was, now in pairs:
            if now is None:
                return Mismatch(name, "is no longer returned or stored")
            if how := tolerance.difference(before.values[was], after.values[now]):
                how += f" in inference {index}" * (len(old.turns) > 1)
                return Mismatch(name, how, same_form(before.values[was], after.values[now]))
    return None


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
