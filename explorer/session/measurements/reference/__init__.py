"""Errors of a graph against a reference from outside: the eager model, or tensors that it gave."""

from collections.abc import Iterator

import numpy as np

from explorer.ir.graph import Graph
from explorer.plugins.dialect import dialects_where
from explorer.runtime.executor import Executor
from explorer.runtime.generate import RECIPES, Recipe, first_accepted, generate_inputs
from explorer.runtime.inputs import Feed, GivenInputs, input_sequence, make_feed
from explorer.runtime.program import Settings
from explorer.session.measurements.reference.arrays import measure_arrays
from explorer.session.measurements.reference.modules import measure_modules
from explorer.session.measurements.reference.result import ReferenceErrors
from explorer.support.arguments import whole_number


def measure_against(
    graph: Graph, reference: object, inputs: GivenInputs, seed: int, settings: Settings
) -> ReferenceErrors:
    model = getattr(reference, "func", reference)  # A partial fixes the arguments that are no inputs.
    owner = next(dialects_where(lambda each: each.owns(model)), None)
    inferences, seed = input_sequence(graph, inputs), whole_number(seed, "seed")
    with Executor(graph, settings) as executor:
        if owner is None:
            return measure_arrays(executor, reference, inferences)
        eager = owner.eager(reference)
        if inferences is not None:
            return measure_modules(executor, eager, (make_feed(graph, each) for each in inferences))

        def generated(recipe: Recipe) -> Iterator[Feed]:
            yield make_feed(
                graph, generate_inputs(graph, np.random.default_rng(seed), recipe, executor.slots, {})
            )

        return first_accepted(RECIPES, lambda recipe: measure_modules(executor, eager, generated(recipe)))[1]
