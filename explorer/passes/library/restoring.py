"""Putting a quantised layer back as the float model has it."""

from collections.abc import Iterator

import numpy as np

from explorer.ir.dtypes import is_float
from explorer.ir.graph import Graph
from explorer.ir.records import Node, NodeId, ValueId
from explorer.ops.meaning import family, meaning
from explorer.passes.base import graph_pass
from explorer.passes.counterparts import Counterparts, Signal, nodes_between
from explorer.passes.library.precision import is_quantization
from explorer.passes.rewriter import Rewriter
from explorer.shapes.infer import infer
from explorer.support.errors import Decline, ExplorerError, UnknownNameError

_STEADY = ("relu", "add", "multiply", "gather")  # Like the layers, they are spelt alike in every opset.


@graph_pass(changes_results=True)
def restore_float(rewriter: Rewriter, *, node: str = "") -> None:
    """In a comparison, put a quantised layer back as the first model has it.

    `node` names a node of the layer, or its result. The layer gets its float weights, and its result is no
    longer rounded, except for readers that take nothing but codes. Its inputs stay as they are.
    """
    before, after = rewriter.first, infer(rewriter.start)  # For types alone, which are no part of the step.
    if before.header.dialect != after.header.dialect:
        raise ExplorerError(f"{before.header.title} is in another format, so its layers do not fit here")
    pairs = Counterparts(before, after)
    borders = {key: each for each in pairs.signals if _is_certain(pairs, each) for key in each.values}
    signal = _layer_named(pairs, borders, node)
    nodes, inputs = pairs.layer(signal, borders) if signal.source in borders else ([], [])
    is_changed = pairs.has_new_weights(nodes) or signal.is_folded or any(map(is_quantization, nodes))
    is_changed |= bool(nodes) and not all(_is_real(after, key) for key in (signal.source, *inputs))
    if not (is_changed or signal.links):
        raise ExplorerError(f"'{node}' is not quantised: it is as {before.header.title} has it already")
    reason = f"it is as {before.header.title} has it"
    if any(not _is_real(after, key) for key in _read(after, signal)):
        reason += ", but its readers take codes, so its result is still rounded"
    repeaters = list(_repeaters(pairs, signal))
    with rewriter.rewrite(reason, *nodes, *signal.links):
        if is_changed:
            _Copy(rewriter, pairs, borders, signal).make(inputs)
        else:
            _unround(rewriter, after, signal)
        for each in repeaters:
            _unround(rewriter, after, each)
    for declined in rewriter.declined:
        raise ExplorerError(declined.reason)


def _is_certain(pairs: Counterparts, signal: Signal) -> bool:
    """Matching by place alone may pair an integer op's inner results with anything."""
    if signal.partner is None:
        return False
    ours, theirs = pairs.after.producer(signal.source), pairs.before.producer(signal.partner)
    is_named = pairs.before.values[signal.partner].name == pairs.after.values[signal.source].name
    return is_named or (ours and ours.op) == (theirs and theirs.op) or any(map(pairs.grid, signal.ends))


def _layer_named(pairs: Counterparts, borders: dict[ValueId, Signal], name: str) -> Signal:
    """The first that the node, or the value, is a part of."""
    graph = pairs.after
    keys = [key for each in graph.nodes if each.name == name and name for key in each.results[:1]]
    keys = keys or [value.id for value in graph.values if name in (value.name, *value.aliases)]
    if not keys:
        raise UnknownNameError(f"node names a node or a tensor of the layer, and there is no {name!r}")
    for key in keys:  # It grows as the walk goes on.
        if (signal := pairs.signal_of.get(key)) is not None and (key in borders or signal.links):
            return signal
        keys += [each for reader in graph.readers(key) for each in reader.results if each not in keys]
    raise ExplorerError(f"{pairs.before.header.title} has nothing that stands for '{name}'")


def _is_real(graph: Graph, key: ValueId) -> bool:
    """Whether it is anything but codes."""
    dtype = graph.type(key).dtype
    return dtype is None or dtype.kind == "b" or dtype.itemsize > (1 if is_float(dtype) else 2)


def _read(graph: Graph, signal: Signal) -> list[ValueId]:
    links = {node.id for node in signal.links}
    return [key for key in signal.values if graph.is_output(key) or not links.issuperset(graph.users(key))]


def _repeaters(pairs: Counterparts, signal: Signal) -> Iterator[Signal]:
    """The results of reshapes and the like that are rounded again, in the same way."""
    waiting = [signal]
    while waiting:
        for reader in (node for key in waiting.pop().ends for node in pairs.after.readers(key)):
            later = pairs.signal_of.get(reader.results[0]) if reader.results else None
            if later and pairs.repeats_grid(later) and _is_real(pairs.after, later.source):
                waiting.append(later)
                yield later


def _unround(rewriter: Rewriter, typed: Graph, signal: Signal) -> None:
    for key in signal.ends:
        if key in rewriter.graph.values and key != signal.source and _is_real(typed, key):
            rewriter.forward(key, signal.source)


class _Copy:
    """The reference's nodes keep their ids where those are free, so that they match themselves."""

    def __init__(
        self, rewriter: Rewriter, pairs: Counterparts, borders: dict[ValueId, Signal], signal: Signal
    ) -> None:
        self._rewriter, self._pairs, self._borders, self._signal = rewriter, pairs, borders, signal
        near = pairs.after.producer(signal.source)
        assert near is not None
        self._near = near
        self._values: dict[ValueId | None, ValueId | None] = {None: None}  # From the reference's to ours.

    def make(self, inputs: list[ValueId]) -> None:
        rewriter, pairs, signal, graph = self._rewriter, self._pairs, self._signal, self._rewriter.graph
        before, after, partner = pairs.before, pairs.after, signal.partner
        assert partner is not None
        theirs = {each.partner: each for each in self._borders.values() if each.partner is not None}
        nodes, met = nodes_between(before, partner, theirs, pairs.varying_before)
        for key in met:
            self._values[key] = self._real(theirs[key], inputs)
        read = _read(after, signal)
        reals = [key for key in read if _is_real(after, key)]
        returned = [key for key in reals if after.is_output(key)]
        if len(returned) > 1 or len(self._near.results) > 1:
            raise Decline("it has several results")
        for old in self._near, *signal.links:
            rewriter.put_node(old.id, None)
        for key in signal.values:
            rewriter.put_value(key, after.values[key]._replace(producer=None) if key in read else None)
        is_free = partner not in graph.values or partner in reals
        result = next(iter(returned), partner if is_free else next(graph.lineage.value_ids))
        self._values[partner] = result
        fixed = (key for node in nodes for key in before.reads(node) if key not in pairs.varying_before)
        constants = before.upstream(fixed, lambda *_: True)
        self._copy([*nodes, *filter(None, map(before.producer, constants))], constants)
        for key in read:
            if key not in reals:
                self._convert("quantize", key, result, outputs=[key])
            elif key != result:
                rewriter.redirect(key, result)
                rewriter.put_value(key, None)
            else:  # It may be an output, whose name and type must stay.
                record = after.values[key] if returned else graph.values[key]
                rewriter.put_value(key, record._replace(producer=graph.values[key].producer))

    def _copy(self, nodes: list[Node], constants: list[ValueId]) -> None:
        rewriter, graph, before, near = self._rewriter, self._rewriter.graph, self._pairs.before, self._near
        for key in constants:  # Those that the model still has are shared.
            ours = graph.values.get(key)
            is_visible = ours is not None and ours.block in graph.enclosing(near.block)
            if ours and is_visible and ours.tensor is not None and ours.tensor is before.values[key].tensor:
                self._values[key] = key
        shared = set(constants).intersection(self._values)
        copied = {node.id: node for node in nodes if not shared.issuperset(node.results)}
        ids: dict[NodeId | None, NodeId | None] = {None: None}
        ids |= {key: next(graph.lineage.node_ids) if key in graph.nodes else key for key in copied}
        for key in (*constants, *(key for node in copied.values() for key in node.results)):
            if key not in shared:
                value = before.values[key]
                new = self._values.get(key)
                if new is None:
                    new = self._values[key] = next(graph.lineage.value_ids) if key in graph.values else key
                made = value._replace(
                    id=new, producer=ids[value.producer], block=near.block, overridable=False
                )
                rewriter.put_value(new, made)
        for node in copied.values():
            if node.bodies or any(key not in self._values for key in node.inputs):
                raise Decline(f"{node.label} of {before.header.title} has no place in this model")
            inputs, outputs = (tuple(map(self._values.get, ports)) for ports in (node.inputs, node.outputs))
            new = ids[node.id]
            assert new is not None
            copy = self._respelt(node)._replace(id=new, inputs=inputs, outputs=outputs)
            rewriter.put_node(new, copy._replace(block=near.block, position=near.position))

    def _respelt(self, node: Node) -> Node:
        """A quantiser may have raised the model's opset."""
        domain, before, after = node.kind.domain, self._pairs.before, self._pairs.after
        if before.header.opsets.get(domain) == after.header.opsets.get(domain):
            return node
        if meaning(node.kind).category not in ("layer", "constant") and family(node) not in _STEADY:
            raise Decline(f"{node.label} of {before.header.title} is in another opset")
        return node._replace(kind=self._rewriter.emit.kind(after, node.op, domain))

    def _real(self, signal: Signal, inputs: list[ValueId]) -> ValueId:
        """The signal as the layer read it, but as real numbers."""
        after = self._pairs.after
        offered = [key for key in (*inputs, *signal.ends) if key in signal.values]
        real = next((key for key in offered if _is_real(after, key)), None)
        return self._convert("dequantize", offered[0], offered[0], outputs=1) if real is None else real

    def _convert(self, way: str, codes: ValueId, given: ValueId, outputs: int | list[ValueId]) -> ValueId:
        rewriter, grid = self._rewriter, self._pairs.grid(codes)
        if grid is None or grid.block_size:
            raise Decline(f"the quantisation of '{self._pairs.after.values[codes].name}' is not a plain one")
        zero_point = np.array(grid.zero_point, self._pairs.after.type(codes).dtype)
        kind, attrs, _ = rewriter.spell(way, {"axis": grid.axis, "dtype": zero_point.dtype})
        ports = (given,) if rewriter.emit.tensors_carry_scales else (given, np.array(grid.scale), zero_point)
        name = f"{self._pairs.after.values[codes].name}_{kind.name}"
        return rewriter.add_node(kind, ports, attrs, near=self._near, outputs=outputs, name=name).results[0]
