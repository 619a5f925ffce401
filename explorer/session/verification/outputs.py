"""Comparing what two runs of whole graphs give."""

from collections.abc import Sequence

import numpy as np

from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.plugins.dialect import dialect_named
from explorer.runtime.inputs import fits, input_names, listing, type_of
from explorer.session.verification.tolerance import Mismatch, Tolerance, same_form
from explorer.session.verification.trial import Run

Disagreement = tuple[Run, Run, Mismatch]  # Two runs on the same inputs, and how an output differs.


def paired_outputs(old: Run, new: Run) -> list[tuple[str, ValueId, ValueId | None]]:
    """Each output and stored value of the old run, by name, with its counterpart if there is one."""
    pairs = []
    stored = [slot.written for slot in new.slots.values() if slot.written is not None]
    offered = new.graph.by_name((*stored, *new.graph.main.outputs))
    as_many = len(old.graph.main.outputs) == len(new.graph.main.outputs)
    if as_many and not dialect_named(old.graph.header.dialect).has_named_outputs:
        offered = {}
    for index, key in enumerate(old.graph.main.outputs):
        value = old.graph.values[key]
        match = next((offered[name] for name in (value.name, *value.aliases) if name in offered), None)
        if match is None and as_many:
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
