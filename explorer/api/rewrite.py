"""Passes that users write in a cell."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, overload

from explorer.api.elements import Node, Value
from explorer.api.graph import Graph
from explorer.ir import graph as ir
from explorer.ir import records
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import UNKNOWN_OP, Trait, meaning
from explorer.passes import registry
from explorer.passes.base import Condition, Definition, Pass, Phase
from explorer.passes.journal import Decline, Source
from explorer.passes.parsing import to_attribute, to_constant
from explorer.passes.pattern import Found, Pattern
from explorer.passes.rewriter import Rewriter
from explorer.support.errors import ExplorerError, PassError

Rule = Callable[..., Any]
Names = str | Pass | Iterable[str | Pass]


class Match:
    """What a rule's pattern found, and the means to replace it."""

    def __init__(self, rewriter: Rewriter, found: Found) -> None:
        self._rewriter, self._root = rewriter, found.nodes[0]
        self.nodes = tuple(Node(rewriter.graph, each) for each in found.nodes)
        self.node = self.nodes[0]  # The pattern's outermost op.
        self._made: list[records.Node] = []

    def op(self, op: str, /, *inputs: Any, outputs: int = 1, domain: str | None = None, **attrs: Any) -> Any:
        """A new node's output, or a tuple of them. Arrays and numbers become constants."""
        rewriter, graph = self._rewriter, self._rewriter.graph
        if domain and domain not in graph.header.opsets:
            rewriter.put_header(graph.header._replace(opsets={**graph.header.opsets, domain: 1}))
        kind = rewriter.emit.kind(graph, op, domain or "")
        if domain is None and meaning(kind) is UNKNOWN_OP:
            raise ExplorerError(f"no op named '{op}' in this opset; give a custom op its domain=")
        operands = self._operands(inputs, Trait.ELEMENTWISE in meaning(kind).traits)
        plain = {name: to_attribute(each) for name, each in attrs.items()}
        node = rewriter.add_node(kind, operands, plain, near=self._root, outputs=outputs)
        self._made.append(node)
        results = Node(graph, node).outputs
        return results[0] if outputs == 1 else results

    def update(self, *inputs: Any, **attrs: Any) -> None:
        """Keep the matched node, with these inputs (if any) and attributes. None removes an attribute."""
        root = self._rewriter.graph.nodes[self._root.id]
        merged = {**root.attrs, **{name: to_attribute(each) for name, each in attrs.items()}}
        kept = {name: each for name, each in merged.items() if name not in attrs or each is not None}
        operands = self._operands(inputs, Trait.ELEMENTWISE in meaning(root.kind).traits) if inputs else None
        self._rewriter.update(root, operands, kept)

    def decline(self, reason: str) -> NoReturn:
        """Leave this match alone, and record why."""
        raise Decline(reason)

    def _operands(self, given: Sequence[Any], share_dtype: bool) -> list[Any]:
        dtypes = (each.dtype for each in given if isinstance(each, Value))
        beside = next((dtype for dtype in dtypes if dtype is not None and dtype.kind != "b"), None)

        def operand(each: Any) -> Any:
            if isinstance(each, Value):
                return self._own(each)
            if share_dtype and beside is not None and type(each) is int:
                return Tensor.of(each, beside)
            return None if each is None else to_constant(each, beside)

        return list(map(operand, given))

    def _own(self, value: Value) -> records.ValueId:
        graph = self._rewriter.graph
        if value.id not in graph.values or value._graph.lineage is not graph.lineage:
            raise ExplorerError(f"'{value.name}' is not a value of this graph")
        return value.id

    def _replace(self, result: Any) -> None:
        rewriter, root = self._rewriter, self._root
        if isinstance(result, bool):
            raise ExplorerError(f"the rule returned {result}; return a value, or None to change nothing")
        results = result if isinstance(result, tuple) else (result,)
        if len(results) > len(root.outputs):
            raise ExplorerError(f"the rule returned {len(results)} values for {len(root.outputs)} outputs")
        for old, new in zip(root.outputs, results, strict=False):
            if old is None or new is None:
                continue
            if not isinstance(new, Value):
                rewriter.make_constant(old, to_constant(new, rewriter.graph.type(old).dtype))
            elif self._own(new) != old:
                self._forward(old, new.id)

    def _forward(self, old: records.ValueId, new: records.ValueId) -> None:
        rewriter, graph = self._rewriter, self._rewriter.graph
        made = {each.id for each in self._made}
        if any(reader in made for reader in graph.users(old)):
            # The rule put nodes after the matched one: they read its result under another id.
            rewriter.interpose(old, made)
        if graph.values[new].producer in made and not graph.is_output(new):
            rewriter.take_over(old, new)
        else:
            rewriter.forward(old, new)


@overload
def rewrite(pattern: Rule, /) -> Pass: ...
@overload
def rewrite(
    pattern: str | None = None,
    /,
    *,
    name: str | None = None,
    enabled: bool = True,
    conditions: Iterable[Callable[[Graph], bool]] = (),
    run_after: Names = (),
    run_before: Names = (),
    phase: Phase | None = None,
    dialects: str | Iterable[str] = (),
    needs_shapes: bool = True,
    changes_results: bool = False,
) -> Callable[[Rule], Pass]: ...
def rewrite(pattern: str | Rule | None = None, /, **declared: Any) -> Pass | Callable[[Rule], Pass]:
    """Make a pass of a function that is called at each match of `pattern`, or with none at each node.

    The function gets the Match, then the values that the pattern names. It returns what replaces the
    matched output, or None. Keyword-only parameters are the pass's options, and the docstring is the
    reason shown beside each rewrite. A pass with `run_after` or `run_before` joins default pipelines.
    """
    if callable(pattern):
        return _define(Definition("rewrite", (), {}, pattern), None)
    parsed = None if pattern is None else Pattern(pattern)
    declared |= {key: _names(declared[key]) for key in ("run_after", "run_before") if key in declared}
    return lambda rule: _define(Definition("rewrite", (pattern,), declared, rule), parsed, **declared)


def _define(
    definition: Definition,
    pattern: Pattern | None,
    name: str | None = None,
    conditions: Iterable[Callable[[Graph], bool]] = (),
    dialects: str | Iterable[str] = (),
    needs_shapes: bool = True,
    **declared: Any,
) -> Pass:
    rule = definition.function
    name = name or rule.__name__
    doc = inspect.getdoc(rule) or ""
    reason = doc.partition("\n")[0] or name
    source = Source(rule.__code__.co_filename, rule.__code__.co_firstlineno)
    wanted = inspect.getfullargspec(rule).args[1:]
    for each in wanted:
        if pattern is None or each not in pattern.names:
            raise PassError(f"pass '{name}' takes '{each}', which its pattern does not name")

    def run(rewriter: Rewriter, **options: Any) -> None:
        graph = rewriter.graph
        for node in rewriter.nodes(where=pattern.starts_at if pattern else None):
            count = len(rewriter.rewrites)
            for found in pattern.match(graph, node) if pattern else [Found({}, (node,))]:
                with rewriter.rewrite(reason, *found.nodes, source=source):
                    match = Match(rewriter, found)
                    values = [
                        Value(graph, found.values[each]) if each in found.values else None for each in wanted
                    ]
                    if (result := rule(match, *values, **options)) is not None:
                        match._replace(result)
                    elif match._made and graph.nodes[node.id] is node:
                        raise Decline  # Nothing uses the nodes that it made.
                if len(rewriter.rewrites) > count:
                    break

    made = Pass(
        name,
        run,
        doc,
        rule.__kwdefaults__ or {},
        conditions=tuple(map(_condition, [conditions] if callable(conditions) else conditions)),
        dialects=_names(dialects),
        needs_shapes=needs_shapes,
        built_in=False,
        definition=definition,
        **declared,
    )
    return registry.register(made)


def _names(given: Names) -> tuple[str, ...]:
    listed = [given] if isinstance(given, str | Pass) else given
    return tuple(each.name if isinstance(each, Pass) else each for each in listed)


def _condition(check: Callable[[Graph], bool]) -> Condition:
    def holds(graph: ir.Graph, options: Mapping[str, Any]) -> bool:
        return check(Graph(graph))

    described = (inspect.getdoc(check) or "").partition("\n")[0] or getattr(check, "__name__", repr(check))
    return Condition(holds, f"its condition does not hold: {described}")
