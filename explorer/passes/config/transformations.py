"""The pass that applies a transformations config."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.ir.graph import Graph
from explorer.passes import registry
from explorer.passes.base import Condition, Pass, graph_pass
from explorer.passes.config.entries import ConfigError, Entry, read_config
from explorer.passes.config.matching import find
from explorer.passes.config.replacing import replace_matches
from explorer.passes.config.selection import Selection, Survey
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer
from explorer.support.errors import PassError


def _has_path(graph: Graph, options: Mapping[str, Any]) -> bool:
    return options["path"] is not None


@graph_pass(
    run_after=("LoadFinish",),
    run_before=("FrontStart",),
    conditions=(Condition(_has_path, "no transformations config was given"),),
    needs_shapes=True,
)
def transformations_config(rewriter: Rewriter, *, path: str | os.PathLike[str] | None = None) -> None:
    """Apply the entries of a transformations config, in order.

    An entry with `op` turns each match into one node. Any other goes to the pass named by its id.
    """
    assert path is not None
    survey, count = Survey(rewriter.start), 0
    for entry in read_config(path):
        if len(rewriter.rewrites) > count:
            survey, count = Survey(infer(rewriter.graph.freeze())), len(rewriter.rewrites)
            for value in survey.graph.facts.changed_keys(rewriter.graph.facts):
                if value in survey.graph.values and value in survey.graph.facts:
                    rewriter.graph.put_fact(value, survey.graph.facts[value])
        try:
            finding = find(survey, entry)
        except ConfigError as error:
            raise ConfigError(f"{path}: the entry '{entry.id}': {error}") from None
        for miss in finding.misses:
            rewriter.decline(None, f"the entry '{entry.id}' matches nothing: {miss}")
        if entry.op is not None:
            replace_matches(rewriter, survey, entry, finding.matches)
        else:
            _hand_over(rewriter, survey.graph, entry, finding.matches)


def _hand_over(rewriter: Rewriter, graph: Graph, entry: Entry, matches: Sequence[Selection]) -> None:
    """Run the pass named by the entry's id, and take its rewrites as our own."""
    wanted = registry.available(graph.header.dialect).get(entry.id)
    if wanted is None or wanted is transformations_config:
        found = "" if entry.match_kind == "general" else f" for its {len(matches)} matches"
        rewriter.decline(None, f"the entry '{entry.id}' has no 'op', and no pass of that name exists{found}")
        return
    if entry.match_kind != "general" and not matches:
        return
    wanted = _given(wanted, entry, matches)
    if (reason := wanted.skip_reason(graph)) is not None:
        rewriter.decline(None, f"the pass '{entry.id}' was skipped: {reason}")
        return
    if entry.match_kind != "general":
        wanted = replace(wanted, at=frozenset(key for each in matches for key in each.nodes))
    inner = Rewriter(graph, rewriter.evaluator)
    try:
        whole = inner.run(wanted)
    finally:
        rewriter.at = inner.at
    if whole is not None:
        raise PassError(f"the pass '{entry.id}' makes a whole new graph, so a config cannot call it")
    rewriter.declined += inner.declined
    for made in inner.rewrites:
        rewriter.adopt(made)


def _given(wanted: Pass, entry: Entry, matches: Sequence[Selection]) -> Pass:
    """Each option of the pass takes the custom attribute of its name. Two names get more."""
    offered = {
        **entry.custom_attributes,
        "custom_attributes": entry.custom_attributes,
        "matches": None if entry.match_kind == "general" else matches,
    }
    return wanted.with_options(**{name: offered[name] for name in wanted.defaults if name in offered})
