"""Comparing what two runs of whole graphs give."""

from collections.abc import Sequence

from explorer.ir.records import ValueId
from explorer.runtime.inputs import by_name
from explorer.session.verification.tolerance import Mismatch, Tolerance
from explorer.session.verification.trial import Run


def paired_outputs(old: Run, new: Run) -> list[tuple[str, ValueId, ValueId | None]]:
    """Each output and stored value of the old run, by name, with its counterpart if there is one."""
    pairs = []
    stored = [slot.written for slot in new.slots.values() if slot.written is not None]
    offered = by_name(new.graph, (*stored, *new.graph.main.outputs))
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


def _first_mismatch(
    old: Run, new: Run, pairs: Sequence[tuple[str, ValueId, ValueId | None]], tolerance: Tolerance
) -> Mismatch | None:
    for index, (before, after) in enumerate(zip(old.turns, new.turns, strict=True)):
        for name, was, now in pairs:
            if now is None:
                return Mismatch(name, "is no longer returned or stored")
            if how := tolerance.difference(before.values[was], after.values[now]):
                return Mismatch(name, f"{how} in inference {index}" if len(old.turns) > 1 else how)
    return None
