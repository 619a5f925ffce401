"""Saving a model that was changed: with true declared types, and only if a runtime would take it.

Inference and the format's schemas are quick, and say which node is suspect. The runtime is slow but right,
so it is asked only then, and has the last word.
"""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from explorer.dialects.files import write_model
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Problem
from explorer.ir.variables import variables
from explorer.ops.apply import apply_rule, known_op
from explorer.ops.meaning import meaning
from explorer.passes.edits.declared import declaring, fresh_types, redeclarations
from explorer.passes.emitter import emitter
from explorer.passes.journal import Rewrite
from explorer.runtime.program import Compiled, Settings
from explorer.runtime.runner import Runner
from explorer.session.step import Step
from explorer.shapes.infer import infer, inferred_aside
from explorer.support.arguments import user_path
from explorer.support.errors import Cancelled, ExplorerError, ModelError


class Descent(NamedTuple):
    """How a graph came about."""

    loaded: Graph  # The last that a file or another tool gave. What was wrong with it is no reason to refuse.
    edits: tuple[Rewrite, ...] = ()


def descent_of(step: Step) -> Descent:
    edits: list[Rewrite] = []
    while step.applied is not None and step.parent is not None:
        edits += step.rewrites if step.applied.is_edit else ()
        step = step.parent
    return Descent(step.graph, tuple(edits))


def save_model(graph: Graph, descent: Descent, target: str | os.PathLike[str], check: bool = True) -> None:
    path, loaded = user_path(target), descent.loaded
    if graph is not loaded:
        graph = _up_to_date(graph, loaded)
        if check and (fault := _new_fault(graph, descent)):
            raise ModelError(f"{path}: not saved, since a runtime would refuse it: {fault}")
    write_model(graph, path)


def _inferred(graph: Graph) -> Graph:
    return infer(inferred_aside(graph))


def _up_to_date(graph: Graph, loaded: Graph) -> Graph:
    def contradicted(each: Graph) -> set[int]:
        found = (problem for problem in _inferred(each).problems if problem.kind == "conflict")
        return {problem.value for problem in found if problem.value is not None}

    if not (stale := contradicted(graph)) or not (stale := stale - contradicted(loaded)):
        return graph
    now = _inferred(graph)
    updated = declaring(graph, fresh_types(now, stale) | redeclarations(_inferred(loaded), now))
    return updated if graph.inference is None else infer(updated)


def _new_fault(graph: Graph, descent: Descent) -> str | None:
    loaded, doubted = descent.loaded, _unchecked(graph, descent.edits)
    suspects = list(_suspects(_inferred(graph), _is_rebuilt(graph, loaded)))
    known = {(each.kind, each.node) for each in _suspects(_inferred(loaded), True)} if suspects else set()
    new = [each for each in suspects if (each.kind, each.node) not in known]
    if not (new or doubted) or (failure := _failure(graph)) is None:
        return None
    certain = [each for each in new if each.node is None or graph.nodes[each.node].block == MAIN]
    if certain and not known:
        return certain[0].message
    if (
        _failure(loaded) is not None
    ):  # Then the runtime tells nothing: it may be missing, or want real inputs.
        return None
    return new[0].message if new else f"with the edit of {' or '.join(doubted[:3])}: {failure}"


def _unchecked(graph: Graph, edits: Sequence[Rewrite]) -> list[str]:
    """The edited nodes that no schema vouches for. None says which words an attribute takes."""
    emit, found = emitter(graph), {}
    for key, (old, new) in (change for each in edits for change in each.node_changes().items()):
        if new is None or key not in graph.nodes or (old and old.attrs is new.attrs):
            continue
        if meaning(new.kind).category not in ("interface", "constant") and not new.kind.domain:
            given = [each for name, each in new.attrs.items() if not old or old.attrs.get(name) is not each]
            if emit.attribute_examples(new.kind) is None or any(isinstance(each, str) for each in given):
                found[key] = graph.nodes[key].label
    return list(found.values())


def _is_rebuilt(graph: Graph, loaded: Graph) -> bool:
    """Whether any node may have other attributes or element types than it had."""
    for _, old, new in loaded.nodes.changes(graph.nodes):
        if new and (
            not old or (old.kind, old.inputs) != (new.kind, new.inputs) or old.attrs is not new.attrs
        ):
            return True
    changes = loaded.values.changes(graph.values)
    return any(was and now and was.declared.dtype != now.declared.dtype for _, was, now in changes)


def _suspects(graph: Graph, by_schema: bool) -> Iterator[Problem]:
    for problem in graph.problems:
        if problem.kind == "variable":
            yield problem
        elif problem.kind == "conflict" and problem.value is None and problem.node is not None:
            node = graph.nodes[problem.node]
            # One that only holds an input to one size can run.
            if node.bodies or graph.called(node) is not None or apply_rule(known_op(graph, node))[1]:
                yield problem
    emit, seen = emitter(graph), {}
    for node in graph.nodes if by_schema else ():
        dtypes = [None if key is None else graph.type(key).dtype for key in node.inputs]
        question = node.kind, id(node.attrs) if node.attrs else 0, len(node.outputs), *map(id, dtypes)
        if question not in seen:
            seen[question] = emit.fault(graph, node)
        if fault := seen[question]:
            yield Problem("failure", f"{node.label} {fault}", node.id)


def _failure(graph: Graph) -> str | None:
    try:
        if not variables(graph):  # A run leaves out what the outputs do not need.
            with Compiled(graph, Settings(), as_saved=True) as compiled:
                compiled.load()
        with Runner(graph) as runner:
            runner.infer()
    except Cancelled:
        raise
    except ExplorerError as error:
        return str(error)
    return None
