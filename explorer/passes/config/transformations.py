"""The pass that applies a transformations config."""

import json
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from explorer.ir.graph import Graph
from explorer.ir.provenance import inherit
from explorer.ir.records import Block, BlockId, Node, NodeId, Value, ValueId
from explorer.ops.apply import apply_rule, op_of, proven_fact
from explorer.ops.meaning import meaning
from explorer.ops.passthrough import BODY, DOMAIN
from explorer.passes import registry
from explorer.passes.base import Condition, Pass, graph_pass
from explorer.passes.config.entries import ConfigError, Entry, read_config
from explorer.passes.config.matching import Selection, Survey, find
from explorer.passes.copying import Copier
from explorer.passes.journal import Decline
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer
from explorer.support.errors import PassError

_VARIADIC = ("concat", "sum")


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
            _replace_matches(rewriter, survey, entry, finding.matches)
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


def _replace_matches(rewriter: Rewriter, survey: Survey, entry: Entry, matches: Sequence[Selection]) -> None:
    """Put one node in the place of each match, as an entry with `op` asks."""
    replacer = _Replacer(rewriter, survey, entry)
    for match, horizon in zip(matches, _horizons(survey, matches), strict=True):
        nodes = [survey.graph.nodes[key] for key in match.nodes]
        with rewriter.rewrite(f"the entry '{entry.id}' makes '{match.label}' one {entry.op}", *nodes[::-1]):
            replacer.replace(match, horizon)


def _horizons(survey: Survey, matches: Sequence[Selection]) -> list[int]:
    """For each match, the last place in the order from which a path could lead back into it."""
    spans = []
    for match in matches:
        nodes = map(survey.graph.nodes.__getitem__, match.nodes)
        ranks = [survey.rank[node.id] for node in nodes if node.inputs or node.bodies] or [0]
        spans.append((min(ranks), max(ranks)))
    horizons, group, end = [0] * len(matches), list[int](), -1
    for index in (*sorted(range(len(spans)), key=spans.__getitem__), None):
        if index is None or spans[index][0] > end:
            for member in group:
                horizons[member] = end
            group = []
        if index is not None:
            group.append(index)
            end = max(end, spans[index][1])
    return horizons


class _Replacer:
    def __init__(self, rewriter: Rewriter, survey: Survey, entry: Entry) -> None:
        self._rewriter, self._graph, self._survey = rewriter, rewriter.graph, survey
        self._op = entry.op or ""
        self._attrs = {name: _attribute(each) for name, each in entry.custom_attributes.items()}
        self._waiting: dict[NodeId, list[NodeId]] = {}  # The nodes that have each as a control.
        for node in survey.graph.nodes:
            for key in node.controls:
                self._waiting.setdefault(key, []).append(node.id)

    def replace(self, match: Selection, horizon: int) -> None:
        rewriter, graph = self._rewriter, self._graph
        if not all(key in graph.nodes for key in match.nodes):
            raise Decline(f"'{match.label}' overlaps a match that is already replaced")
        listed = [graph.nodes[key] for key in match.nodes]
        # A constant is copied into the body, and goes if nothing else reads it.
        nodes = [
            node for node in listed if not self._survey.is_constant(node) or node.outputs[0] in match.outputs
        ]
        inside = {node.id for node in nodes}
        if (detour := self._detour(nodes, inside, horizon)) is not None:
            raise Decline(
                f"a path leaves '{match.label}' and comes back through {detour.label}, "
                "so one node in its place would form a cycle"
            )
        key, last = next(graph.lineage.node_ids), nodes[-1]
        controls = dict.fromkeys(each for node in nodes for each in node.controls if each not in inside)
        kind = rewriter.emit.kind(graph, self._op, "")
        place = last.block, last.position
        new = Node(key, match.label, kind, match.inputs, match.outputs, self._attrs, *place)
        if not self._can_stand_alone(new):
            new = self._with_body(new, nodes)
        for value in match.outputs:
            rewriter.put_value(value, graph.values[value]._replace(producer=key, tensor=None))
        rewriter.put_node(key, new._replace(controls=tuple(controls), inherited=inherit(reversed(nodes))))
        for node in nodes:
            rewriter.remove(node)
        for each in controls:
            self._waiting[each].append(key)
        self._waiting[key] = [each.id for node in nodes for each in self._waiters(node)]
        for waiter in self._waiters(new):
            kept = (key if each in inside else each for each in waiter.controls)
            rewriter.put_node(waiter.id, waiter._replace(controls=tuple(dict.fromkeys(kept))))

    def _waiters(self, node: Node) -> list[Node]:
        return [found for key in self._waiting.get(node.id, ()) if (found := self._graph.nodes.get(key))]

    def _detour(self, nodes: Sequence[Node], inside: Collection[NodeId], horizon: int) -> Node | None:
        """A node outside the match that both needs it and is needed by it."""
        graph, seen, waiting = self._graph, set(inside), list(nodes)
        while waiting:
            node = waiting.pop()
            readers = *graph.consumers(node), *self._waiters(node)
            for reader in (graph.lifted(each, node.block) for each in readers):
                if reader.id in inside and node.id not in inside:
                    return node
                if reader.id not in seen and self._survey.rank.get(reader.id, 0) <= horizon:
                    seen.add(reader.id)
                    waiting.append(reader)
        return None

    def _can_stand_alone(self, new: Node) -> bool:
        """Whether the format has an op of this name that takes these inputs and gives such outputs."""
        about = meaning(new.kind)
        takes_them = 0 < len(new.inputs) <= len(about.inputs) or about.family in _VARIADIC
        if about.rule is None or not takes_them:
            return False
        facts, conflict = apply_rule(op_of(self._graph, new))
        return conflict is None and all(
            key is not None and fact.type.compatible(proven_fact(self._graph, key).type)
            for key, fact in zip(new.outputs, facts, strict=True)
        )

    def _with_body(self, new: Node, nodes: Sequence[Node]) -> Node:
        rewriter, graph = self._rewriter, self._graph
        if DOMAIN not in graph.header.opsets:
            rewriter.put_header(graph.header._replace(opsets={**graph.header.opsets, DOMAIN: 1}))
        body = next(graph.lineage.block_ids)
        self._fill_body(body, new, nodes)
        return new._replace(kind=rewriter.emit.kind(graph, self._op, DOMAIN), bodies={BODY: body})

    def _fill_body(self, body: BlockId, owner: Node, nodes: Sequence[Node]) -> None:
        """The body reads nothing from around it: the constants that its nodes read are copied too."""
        rewriter, graph = self._rewriter, self._graph
        fed = [graph.values[key] for key in owner.inputs if key is not None]
        inputs = tuple(next(graph.lineage.value_ids) for _ in fed)
        stand_ins: dict[ValueId, ValueId] = {}
        for key, outer in zip(inputs, fed, strict=True):
            rewriter.put_value(key, Value(key, outer.name, None, body, outer.declared))
            stand_ins.setdefault(outer.id, key)
        read = (key for node in nodes for key in self._survey.graph.reads(node) if key in graph.values)
        constants = [key for key in read if key not in stand_ins and graph.constant(key)]
        holders = filter(None, map(graph.producer, constants))
        copier = Copier(rewriter, body, stand_ins)
        for copy in copier.copy(list({node.id: node for node in (*holders, *nodes)}.values()), constants):
            rewriter.put_node(copy.id, copy)
        outputs = copier.ports(owner.results)
        rewriter.put_block(body, Block(body, owner.name, inputs, outputs, owner.id))


def _attribute(given: Any) -> Any:
    """What no format can hold as an attribute is kept as JSON text."""
    if isinstance(given, str | float) or _is_integer(given):
        return given
    if isinstance(given, list):
        if all(isinstance(each, str) for each in given) or all(map(_is_integer, given)):
            return tuple(given)
        if all(isinstance(each, float) or _is_integer(each) for each in given):
            return tuple(map(float, given))
    return json.dumps(given, ensure_ascii=False)


def _is_integer(given: Any) -> bool:
    return isinstance(given, int) and -(1 << 63) <= given < 1 << 63
