"""Named slots, laid out as a node's ports.

A signature such as `X Shape ShapeTensor*` gives each slot one port in turn, and the first that holds a
list all the rest. A node that does not fit names the slot of each port in an attribute.
"""

from collections.abc import Sequence
from typing import NamedTuple

from explorer.ir.records import OpKind

INPUT_SLOTS, OUTPUT_SLOTS = "input_slots", "output_slots"  # The attributes that do so.
CARRIED = "carried"  # The slot of variables that an op may leave as they were.
REFERENCE = "@"  # Before the name of an attribute that a variable supplies.
WRITTEN = "written_in_place"  # In PIR: how many of the last ports are outer tensors that a body changes.


class Signature(NamedTuple):
    """A slot that holds a list ends in `*`, and an output that may be left out in `?`."""

    inputs: tuple[str, ...] = ("X*",)
    outputs: tuple[str, ...] = ("Out*",)

    @property
    def required_outputs(self) -> list[str]:
        return [slot for slot in self.outputs if slot[-1] not in "*?"]


def usual_slots(listed: Sequence[str], count: int) -> tuple[str, ...]:
    slots: list[str] = []
    for slot in listed:
        slots += [slot.rstrip("*?")] * (max(count - len(slots), 0) if slot.endswith("*") else 1)
    return (*slots, *[""] * (count - len(slots)))[:count]


def arrange(listed: Sequence[str], filled: Sequence[str]) -> tuple[list[int | None], tuple[str, ...] | None]:
    """For each port, its place in `filled`; and the ports' slots, if those are not the usual ones."""
    slots: dict[str, list[int]] = {}
    for place, slot in enumerate(filled):
        slots.setdefault(slot, []).append(place)
    ports: list[tuple[str, int | None]] = []
    used = 0
    for spelling in listed:
        slot = spelling.rstrip("*?")
        if slot in slots:
            ports += [(slot, place) for place in slots.pop(slot)]
            used = len(ports)
        elif not spelling.endswith("*"):
            ports.append((slot, None))
    ports = ports[:used] + [(slot, place) for slot in slots for place in slots[slot]]
    names = tuple(slot for slot, _ in ports)
    return [place for _, place in ports], None if names == usual_slots(listed, len(names)) else names


def changed_operand(kind: OpKind) -> int | None:
    """The operand that a PIR op writes its first result into."""
    if not kind.name.endswith("_") or kind.name in ("batch_norm_", "sync_batch_norm_"):
        return None
    return 1 if kind.name == "assign_out_" else 0
