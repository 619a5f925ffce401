"""Whether a runtime takes a graph as it would be saved: with its stored types, unread nodes and variables."""

from collections.abc import Sequence
from contextlib import closing

from explorer.ir.graph import Graph
from explorer.ops.passthrough import is_passthrough, keeps_sub_graph
from explorer.runtime.errors import RunError
from explorer.runtime.program import Compiled, Settings, has_unread_nodes
from explorer.session.verification.trial import Run
from explorer.support.errors import WeightsError


def is_at_risk(graph: Graph, reference: Graph, settings: Settings) -> bool:
    """Whether it may fare worse than the reference, though what its outputs need has run."""
    if any(is_passthrough(node) or keeps_sub_graph(node) for node in graph.nodes):
        return False  # They are meant for another runtime.
    return settings.backend(graph).may_refuse_saved(graph, reference)


def refusals(graph: Graph, runs: Sequence[Run], settings: Settings) -> dict[int, RunError]:
    """By the index of each run on whose inputs it fails, or of all if it does not load."""
    names, errors = [graph.values[key].name for key in graph.main.inputs], {}
    with closing(Compiled(graph, settings, as_saved=True)) as compiled:
        try:
            compiled.load()
        except WeightsError:
            return {}
        except RunError as error:
            return dict.fromkeys(range(len(runs)), error)
        is_worth_running = settings.backend(graph).runs_unread_nodes and has_unread_nodes(graph)
        for index, run in enumerate(runs if is_worth_running else ()):
            try:
                if all(name in run.inputs[0] for name in names):
                    compiled.run([run.inputs[0][name] for name in names])
            except RunError as error:
                errors[index] = error
    return errors
