"""Whose fault it is when a step cannot be run, though the one before could."""

from explorer.ir.graph import Graph
from explorer.ops.meaning import UNKNOWN_OP, meaning
from explorer.ops.passthrough import is_passthrough
from explorer.runtime.errors import CompileError, InputError, MissingRuntimeError, UnsupportedError
from explorer.runtime.program import Settings
from explorer.session.step import Step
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
