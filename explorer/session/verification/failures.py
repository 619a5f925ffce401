"""Whether a step that ran in parts would fail once saved, and whose fault it is when a step cannot be run."""

from collections.abc import Sequence

from explorer.ir.graph import Graph
from explorer.ops.meaning import UNKNOWN_OP, meaning
from explorer.ops.passthrough import is_passthrough, keeps_sub_graph
from explorer.runtime.errors import CompileError, InputError, MissingRuntimeError, RunError, UnsupportedError
from explorer.runtime.program import Compiled, Settings, has_unread_nodes
from explorer.session.step import Step
from explorer.session.verification.trial import Run
from explorer.support.errors import WeightsError


def is_fault(error: Exception, before: Graph, step: Step, settings: Settings) -> bool:
    """False where something is lacking on this machine, or the step is not meant for this runtime."""
    graph, cause = step.graph, error.__cause__
    if isinstance(error, InputError):
        return graph.lineage is before.lineage  # Another file may just name its inputs otherwise.
    if isinstance(error, MissingRuntimeError | UnsupportedError | WeightsError) or isinstance(cause, OSError):
        return False
    if not isinstance(error, CompileError):
        return True
    # With no cause, neither a writer nor a runtime has been asked.
    if (
        cause is None
        or graph.header.dialect != before.header.dialect
        or any(map(is_passthrough, graph.nodes))
    ):
        return False
    added = {node.kind for node in graph.nodes} - {node.kind for node in before.nodes}
    is_dump = step.applied is None and not settings.backend(graph).reads_own_dumps
    return not (is_dump and any(meaning(kind) is UNKNOWN_OP for kind in added))


def is_at_risk(graph: Graph, reference: Graph, settings: Settings) -> bool:
    """Whether it may fare worse than the reference, though what its outputs need has run."""
    if any(is_passthrough(node) or keeps_sub_graph(node) for node in graph.nodes):
        return False  # They are meant for another runtime.
    return settings.backend(graph).may_refuse_saved(graph, reference)


def refusals(graph: Graph, runs: Sequence[Run], settings: Settings) -> dict[int, RunError]:
    """With its stored types, unread nodes and variables. By failing run, or all if it does not load."""
    names, errors = [graph.values[key].name for key in graph.main.inputs], {}
    with Compiled(graph, settings, as_saved=True) as compiled:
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
