"""Running two steps on the same inputs, and keeping every tensor that both have."""

from typing import Any, NamedTuple

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, ValueId
from explorer.ops.meaning import is_source
from explorer.runtime.inputs import GivenInputs, input_sequence
from explorer.runtime.program import Settings
from explorer.session.verification.change import Pair
from explorer.session.verification.outputs import paired_outputs
from explorer.session.verification.trial import Run, Trial
from explorer.support.arguments import whole_number


class Capture(NamedTuple):
    old: Run
    new: Run
    pairs: list[Pair]  # The outputs come last.

    def arrays(self, pair: Pair) -> list[tuple[Any, Any]]:
        """For each inference."""
        inferences = zip(self.old.values, self.new.values, strict=True)
        return [(was[pair[0]], now[pair[1]]) for was, now in inferences]


def capture(
    before: Graph,
    after: Graph,
    inputs: GivenInputs,
    seed: int,
    settings: tuple[Settings, Settings],
) -> Capture:
    """Tensors made of constants alone are left out: unpacked weights would fill the memory."""
    later = varying_values(after)
    shared = [key for key in varying_values(before) if key in later]
    first, second = (Trial([before, after], each) for each in settings)
    old = first.start(before, input_sequence(before, inputs), shared, whole_number(seed, "seed"))
    new = second.follow(after, old, shared)
    outputs = [(was, now) for _, was, now in paired_outputs(old, new) if now is not None]
    both = [(key, key) for key in shared if key in old.values[0] and key in new.values[0]]
    return Capture(old, new, [pair for pair in both if pair not in outputs] + outputs)


def varying_values(graph: Graph) -> dict[ValueId, None]:
    """The values of the main block that depend on inputs, state or chance, in order."""
    found = dict.fromkeys(graph.required_inputs)
    for node in graph.order(MAIN):
        if is_source(node) or any(key in found for key in graph.reads(node)):
            found |= dict.fromkeys(node.results)
    return found
