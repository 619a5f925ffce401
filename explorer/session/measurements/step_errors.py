"""Measuring the errors of one step against another."""

from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.runtime.distance import Distance, decibels
from explorer.runtime.inputs import GivenInputs
from explorer.runtime.program import Settings
from explorer.session.measurements.capture import capture
from explorer.session.measurements.errors import Errors, LayerError


def measure_errors(
    before: Graph, after: Graph, inputs: GivenInputs, seed: int, settings: tuple[Settings, Settings]
) -> Errors:
    """Run two graphs of one lineage, each with its settings, on the same inputs."""

    def measure(inner: bool) -> dict[ValueId, Distance]:
        runs = capture(before, after, inputs, seed, settings, inner)
        found = {pair[1]: Distance() for pair in runs.pairs}
        for pair in runs.pairs:
            for was, now in runs.arrays(pair):
                found[pair[1]].add(was, now)
        return found

    measured = measure(inner=True)
    errors = {key: each.error for key, each in measured.items() if each.is_comparable}
    layers = []
    for node in after.order():
        upstream = max((errors.get(key, 0.0) for key in after.reads(node)), default=0.0)
        for key in filter(errors.__contains__, node.results):
            added = errors[key] - upstream if errors[key] > upstream else 0.0
            name, cosine = after.values[key].name, measured[key].cosine
            layers.append(LayerError(node, name, key, added, errors[key], decibels(added), cosine))
    if any(each.optimize for each in settings):  # Nothing is fused across a tensor that is handed out.
        errors |= {key: each.error for key, each in measure(inner=False).items() if each.is_comparable}
    return Errors(after, errors, layers, len(measured) - len(errors))
