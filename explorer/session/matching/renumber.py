"""Rebuilding a graph under the ids of the one that it was matched with.

The loops here run for every record of every step of a trace, so they unpack and build plain tuples.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from operator import attrgetter
from types import MappingProxyType
from typing import Any, TypeVar

from explorer.ir.diff import same_attributes
from explorer.ir.facts import Fact
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, Node, Value, ValueId
from explorer.ir.table import Table, TableDraft
from explorer.ir.tensor import Tensor
from explorer.ops.places import place_of, provenance_of
from explorer.plugins.dialect import dialect_named
from explorer.session.matching.pairing import unique
from explorer.session.matching.values import Match
from explorer.session.matching.weights import same_data

Record = TypeVar("Record", Node, Value, Block)
_Ids = dict[Any, Any]  # None, an omitted port, stays None.


class Renumbering:
    def __init__(
        self, before: Graph, after: Graph, match: Match, keep: Callable[[Tensor], Tensor], descends: bool
    ) -> None:
        self._before, self._after, self._descends = before, after, descends
        self._node_ids = _all_ids(after.nodes, match.nodes, before.lineage.node_ids)
        self._value_ids = _all_ids(after.values, match.values, before.lineage.value_ids)
        self._block_ids = _all_ids(after.blocks, match.blocks, before.lineage.block_ids)
        self._same, self._keep = cache(same_data), cache(keep)

    def graph(self) -> Graph:
        before, after = self._before, self._after
        values = _table(before.values, list(self._values()))
        facts: TableDraft[Fact] = TableDraft(Table())
        for key, fact in enumerate(after.facts.flat()):
            if fact is not None:
                facts.put(self._value_ids[key], fact)
        functions = {name: self._block_ids[block] for name, block in after.header.functions.items()}
        return Graph(
            after.header._replace(functions=MappingProxyType(functions)),
            _table(before.nodes, list(self._nodes(values))),
            values,
            _table(before.blocks, list(self._blocks())),
            before.lineage,
            facts.freeze(),
            tuple(
                each._replace(node=self._node_ids[each.node], value=self._value_ids[each.value])
                for each in after.problems
            ),
        )

    def _values(self) -> Iterator[Value]:
        earlier, new = self._before.values.get, tuple.__new__
        value_ids, node_ids, block_ids = self._value_ids, self._node_ids, self._block_ids
        for key, name, producer, block, declared, tensor, overridable, aliases, meta in self._after.values:
            key = value_ids[key]
            old = earlier(key)
            if tensor is not None:
                tensor = self._tensor(old.tensor if old else None, tensor)
            producer, block = node_ids[producer], block_ids[block]
            value = new(Value, (key, name, producer, block, declared, tensor, overridable, aliases, meta))
            yield old if old is not None and old == value else value

    def _tensor(self, old: Tensor | None, new: Tensor) -> Tensor:
        return old if old is not None and self._same(old, new) else self._keep(new)

    def _nodes(self, values: Table[Value]) -> Iterator[Node]:
        """A matched node keeps its place, and a new one follows the node before it in its file."""
        earlier, new, value_id = self._before.nodes.get, tuple.__new__, self._value_ids.__getitem__
        node_ids, block_ids = self._node_ids, self._block_ids
        equal_attrs: dict[tuple[int, int], bool] = {}
        with_tensors: dict[int, bool] = {}
        dialect, position = dialect_named(self._after.header.dialect), 0
        is_first = not any(self._before.blocks)  # With nothing before it, the order is the file's.
        for node in sorted(self._after.nodes, key=attrgetter("block", "position")):
            key, name, kind, inputs, outputs, attrs, block, _, bodies, controls, meta, inherited = node
            key, inputs, outputs = node_ids[key], tuple(map(value_id, inputs)), tuple(map(value_id, outputs))
            old, position = earlier(key), node.position if is_first else position
            if (holds := with_tensors.get(id(attrs))) is None:
                holds = with_tensors[id(attrs)] = any(isinstance(each, Tensor) for each in attrs.values())
            if holds:
                attrs = self._attrs(node, old, values)
                meta = dialect.meta_with_attributes(meta, attrs)  # It would hold the weight file open.
            if bodies:
                bodies = MappingProxyType({name: block_ids[body] for name, body in bodies.items()})
            if controls:
                controls = tuple(map(node_ids.__getitem__, controls))
            block = block_ids[block]
            if old is not None and old.block == block:
                position = old.position
                if attrs is not old.attrs:
                    pair = id(old.attrs), id(node.attrs)
                    if (same := equal_attrs.get(pair)) is None:
                        same = equal_attrs[pair] = same_attributes(old.attrs, attrs)
                    attrs = old.attrs if same else attrs
                if controls and set(controls) == set(old.controls):
                    controls = old.controls
                inherited = inherited or (old.inherited if self._descends else ())
                wiring = old.name, old.kind, old.inputs, old.outputs, old.bodies, old.controls, old.inherited
                same_wiring = wiring == (name, kind, inputs, outputs, bodies, controls, inherited)
                if attrs is old.attrs and same_wiring and dialect.same_meta(old.meta, meta):
                    yield old
                    continue
            if self._descends:
                inherited = node.inherited or self._dropped(node, old, outputs)
            yield new(
                Node,
                (key, name, kind, inputs, outputs, attrs, block, position, bodies, controls, meta, inherited),
            )

    def _dropped(self, node: Node, old: Node | None, results: tuple[ValueId | None, ...]) -> tuple[Any, ...]:
        """Where the node that it stands for came from, since most tools forget that."""
        before = self._before
        makers = (before.producer(key) for key in results if key is not None and key in before.values)
        ancestor = old or next(filter(None, makers), None) or self._named.get(node.name)
        if ancestor is None or place_of(self._after, node).modules:
            return ()
        told = provenance_of(before, ancestor)
        return (told,) if told.source or told.modules else ()

    @cached_property
    def _named(self) -> dict[str, Node]:
        return unique((node.name, node) for node in self._before.nodes if node.name)

    def _attrs(self, node: Node, old: Node | None, values: Table[Value]) -> Mapping[str, Any]:
        """A constant node holds the very tensor that its value does."""
        attrs, result = dict(node.attrs), next(iter(node.outputs), None)
        for name, each in attrs.items():
            if not isinstance(each, Tensor):
                continue
            if result is not None and self._after.values[result].tensor is each:
                attrs[name] = values[self._value_ids[result]].tensor
            else:
                was = old.attrs.get(name) if old else None
                attrs[name] = self._tensor(was if isinstance(was, Tensor) else None, each)
        return MappingProxyType(attrs)

    def _blocks(self) -> Iterator[Block]:
        value_id = self._value_ids.__getitem__
        for block in self._after.blocks:
            new = block._replace(
                id=self._block_ids[block.id],
                inputs=tuple(map(value_id, block.inputs)),
                outputs=tuple(map(value_id, block.outputs)),
                owner=self._node_ids[block.owner],
            )
            old = self._before.blocks.get(new.id)
            # A function's defaults are in its `meta`. That of a body only repeats its nodes.
            if old is None or new.id == MAIN or old._replace(meta=new.meta) != new:
                yield new
            else:
                yield old if new.owner is not None or old.meta == new.meta else new


def _all_ids(table: Table[Record], matched: Mapping[int, int], fresh: Iterator[int]) -> _Ids:
    return {None: None, **matched, **{each.id: next(fresh) for each in table if each.id not in matched}}


def _table(base: Table[Record], records: list[Record]) -> Table[Record]:
    """A table of the records, which shares with `base` every page that it can."""
    draft, left = TableDraft(base), {each.id: each for each in base}
    for record in records:
        if left.pop(record.id, None) is not record:
            draft.put(record.id, record)
    for key in left:
        draft.put(key, None)
    return draft.freeze()
