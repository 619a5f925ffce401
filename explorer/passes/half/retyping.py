"""Making chosen nodes compute in a narrow type, with one cast wherever a tensor is needed in another."""

from collections.abc import Collection

from explorer.ir.dtypes import FLOAT32, DType, dtype_name, is_float, same_dtype
from explorer.ir.records import MAIN, Node, NodeId, ValueId
from explorer.ir.tensor import SMALL_BYTES
from explorer.ir.types import Type
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import family
from explorer.passes.editor import Editor
from explorer.passes.float_types import FloatTypes
from explorer.passes.half.floats import float_types, is_cast
from explorer.passes.half.masks import fill_of, narrowed
from explorer.passes.half.units import Units


class Retyping:
    """The model's own casts to f32 are looked through, and then reused or dropped, so no two casts meet."""

    def __init__(self, editor: Editor, units: Units, kept: Collection[NodeId]) -> None:
        self._editor, self._floats, self._dtype = editor, units.floats, units.dtype
        self._graph = units.floats.graph  # As it was.
        self._narrow = {key: ports for key, ports in units.ports.items() if units.unit[key] not in kept}
        self._versions: dict[tuple[ValueId, DType], ValueId] = {}
        self._native: dict[ValueId, ValueId] = {}  # What is now made in the narrow type, as it is made.
        self._reused: set[NodeId] = set()

    def apply(self) -> None:
        """Inside a rewrite."""
        graph, editor, floats = self._graph, self._editor, self._floats
        nodes = list(graph.walk())
        for node in nodes:
            if node.id in self._narrow:
                self._narrow_node(node)
        for key in dict.fromkeys(graph.main.outputs):
            if floats.is_wide(key) and (origin := floats.origin(key)) != key:
                self._keep_cast(key, origin)
        wants = {node.id: self._wants(node) for node in nodes if not self._is_looked_through(node)}
        returns = {
            block.id: self._returned_type(block.owner) for block in graph.blocks if block.owner is not None
        }
        needed = [
            (node.inputs[port], dtype) for node in nodes for port, dtype in wants.get(node.id, {}).items()
        ]
        needed += [(key, dtype) for block, dtype in returns.items() for key in graph.blocks[block].outputs]
        needed += [(key, FLOAT32) for key in graph.main.outputs]
        self._narrow_weights(
            [(key, dtype) for key, dtype in needed if key is not None and floats.is_wide(key)]
        )
        for node in nodes:
            if wanted := wants.get(node.id):
                inputs = [
                    self._version(key, wanted[port], node) if key is not None and port in wanted else key
                    for port, key in enumerate(node.inputs)
                ]
                if tuple(inputs) != node.inputs:
                    editor.update(node, inputs)
        for block in map(graph.blocks.__getitem__, returns):
            assert block.owner is not None
            dtype, owner = returns[block.id], graph.nodes[block.owner]
            outputs = tuple(
                self._version(key, dtype, owner) if floats.is_wide(key) else key for key in block.outputs
            )
            if outputs != block.outputs:
                editor.put_block(block.id, block._replace(outputs=outputs))
        for node in filter(is_cast, nodes):
            self._drop_if_idle(node)

    def _narrow_node(self, node: Node) -> None:
        editor, graph, types = self._editor, self._graph, _types_of(node)
        now = types.retyped(node, FLOAT32, self._dtype) or node
        if (fill := fill_of(now)) is not None and same_dtype(fill.dtype, FLOAT32):
            now = types.holding(now, narrowed(fill, self._dtype, self._floats.masks.limits(node.results[0])))
        if now is not node:
            editor.put_node(node.id, now)
        given = (key for body in node.bodies.values() for key in graph.blocks[body].inputs)
        for key in filter(self._floats.is_wide, given):
            self._declare(key)
            self._native[key] = self._versions[key, self._dtype] = key
            if (marker := graph.producer(key)) is not None:
                editor.put_node(marker.id, types.retyped(marker, FLOAT32, self._dtype))
        for port in self._narrow[node.id].outputs:
            result = node.outputs[port]
            assert result is not None
            made = self._cast_output(node, port) if result in graph.main.outputs else result
            self._declare(made)
            self._native[result] = self._versions[result, self._dtype] = made

    def _keep_cast(self, output: ValueId, origin: ValueId) -> None:
        cast = self._graph.producer(output)
        assert cast is not None
        self._reused.add(cast.id)
        if cast.inputs != (source := self._native.get(origin, origin),):
            self._editor.update(cast, [source])
        if origin in self._native or not self._floats.is_wide(origin):
            self._versions.setdefault((origin, FLOAT32), output)

    def _is_looked_through(self, node: Node) -> bool:
        is_end = family(node) == "output" and node.block == MAIN
        return is_end or (is_cast(node) and self._floats.is_wide(node.outputs[0]))

    def _wants(self, node: Node) -> dict[int, DType | None]:
        """The type that each of its f32 inputs is to have. None for any."""
        floats = self._floats
        ports = [port for port, key in enumerate(node.inputs) if floats.is_wide(key)]
        if family(node) in MEASURING:
            return dict.fromkeys(ports)
        if family(node) == "cast" and ports and (key := node.inputs[0]) is not None:
            origin = floats.origin(key)
            types = floats.dtype(origin), floats.dtype(node.outputs[0])
            has_floats = any(each is not None and is_float(each) for each in types)
            return {0: None if has_floats and not floats.weight(key) else FLOAT32}
        if family(node) == "output":
            return dict.fromkeys(ports, self._returned_type(self._graph.blocks[node.block].owner))
        narrow = self._narrow[node.id].inputs if node.id in self._narrow else ()
        return {port: self._dtype if port in narrow else FLOAT32 for port in ports}

    def _returned_type(self, owner: NodeId | None) -> DType:
        return self._dtype if owner in self._narrow else FLOAT32

    def _narrow_weights(self, needed: list[tuple[ValueId, DType | None]]) -> None:
        """One that nothing needs as it is changes in its place."""
        editor, floats, dtype = self._editor, self._floats, self._dtype
        wanted: dict[ValueId, set[DType]] = {}
        for key, type_ in needed:
            if type_ is not None and floats.weight(key):
                wanted.setdefault(floats.origin(key), set()).add(type_)
        for key, types in wanted.items():
            tensor, value = floats.weight(key), self._graph.values[key]
            assert tensor is not None
            others = (each for each in self._graph.readers(key) if not self._is_looked_through(each))
            is_shared = not floats.is_wide(key) and (self._graph.is_output(key) or any(others))
            if FLOAT32 in types:
                self._drop_holder(key)
            if types != {dtype} or tensor.dtype == dtype or is_shared or editor.is_kept(value):
                continue
            narrow = narrowed(tensor, dtype, floats.masks.limits(key))
            if (holder := self._graph.producer(key)) is not None:
                editor.put_node(holder.id, _types_of(holder).holding(holder, narrow))
            else:
                narrow = narrow.inheriting((*filter(None, [tensor.meta]), *tensor.inherited))
            editor.put_value(key, value._replace(tensor=narrow, declared=narrow.type))
            self._native[key] = self._versions[key, dtype] = key

    def _drop_holder(self, key: ValueId) -> None:
        """Where constants need no node, the nodes that are left in f32 are then just those that compute."""
        editor, value, holder = self._editor, self._graph.values[key], self._graph.producer(key)
        if holder is None or value.tensor is None or self._graph.is_output(key):
            return
        if self._floats.is_wide(key) and editor.emit.constant(editor.graph, value.tensor) is None:
            editor.put_value(key, value._replace(producer=None, declared=value.tensor.type))
            editor.put_node(holder.id, None)

    def _version(self, value: ValueId, dtype: DType | None, reader: Node) -> ValueId:
        origin = self._floats.origin(value)
        if dtype is None:
            return self._native.get(origin, origin)
        if origin not in self._native and same_dtype(self._floats.dtype(origin), dtype):
            return origin
        if (origin, dtype) not in self._versions:
            self._versions[origin, dtype] = self._new_version(origin, dtype, reader)
        return self._versions[origin, dtype]

    def _new_version(self, origin: ValueId, dtype: DType, reader: Node) -> ValueId:
        graph, editor, record = self._graph, self._editor, self._graph.values[origin]
        source, weight = self._native.get(origin, origin), self._floats.weight(origin)
        near = graph.producer(origin) or graph.lifted(reader, record.block)
        if near.block != record.block:  # A body returns what it was given, or a constant of its own.
            near = near._replace(block=record.block)
        if weight is not None and dtype == self._dtype:
            limits = self._floats.masks.limits(origin)
            if weight.nbytes <= SMALL_BYTES or limits.cover(weight.array()).any():
                name = f"{record.name}_{dtype_name(dtype)}"
                copy = editor.operand(narrowed(weight, dtype, limits), near, name, origin)
                assert copy is not None
                return copy
        for cast in graph.readers(origin):
            is_free = cast.id not in self._reused and cast.block == record.block
            if is_free and is_cast(cast) and self._is_looked_through(cast):
                return self._reuse(cast, source, dtype)
        return self._cast(source, dtype, near)

    def _reuse(self, cast: Node, source: ValueId, dtype: DType) -> ValueId:
        self._reused.add(cast.id)
        now = cast._replace(inputs=(source,))
        if dtype != FLOAT32:
            now = _types_of(cast).retyped(now, FLOAT32, dtype) or now
            self._declare(cast.results[0])
        if now != cast:
            self._editor.put_node(cast.id, now)
        return cast.results[0]

    def _cast(self, source: ValueId, dtype: DType, near: Node) -> ValueId:
        editor, record = self._editor, self._editor.graph.values[source]
        kind, attrs, _ = editor.spell("cast", {"to": dtype})
        name = f"{record.name}_{dtype_name(dtype)}"
        made = editor.add_node(kind, [source], attrs, near=near, name=f"{name}_{kind.name}").results[0]
        declared = Type(dtype, record.declared.shape)
        editor.put_value(made, editor.graph.values[made]._replace(name=name, declared=declared))
        return made

    def _cast_output(self, node: Node, port: int) -> ValueId:
        """An output keeps its name and type, so a cast takes it over. Returns what the node makes instead."""
        editor, draft, output = self._editor, self._editor.graph, node.outputs[port]
        assert output is not None
        kind, attrs, _ = editor.spell("cast", {"to": FLOAT32})
        stem = draft.values[output].name
        cast = editor.add_node(kind, (), attrs, near=node, outputs=[output], name=f"{stem}_{kind.name}")
        made = draft.nodes[node.id].outputs[port]
        assert made is not None
        editor.put_value(made, draft.values[made]._replace(name=f"{stem}_{dtype_name(self._dtype)}"))
        editor.update(cast, [made])
        self._versions[output, FLOAT32] = output
        return made

    def _declare(self, value: ValueId) -> None:
        record = self._editor.graph.values[value]
        declared = record.declared
        if declared.dtype is not None:
            declared = Type(self._dtype, declared.shape)
        self._editor.put_value(value, record._replace(declared=declared))
        self._editor.put_fact(value, None)

    def _drop_if_idle(self, node: Node) -> None:
        """The model's own cast to the narrow type, of what is now in it. Or one that nothing reads."""
        editor, floats, (made, *_) = self._editor, self._floats, node.results
        if node.id in self._reused:
            return
        if floats.is_wide(made):
            editor.put_value(made, editor.graph.values[made])  # So that pruning looks at it.
        elif floats.is_wide(read := node.inputs[0]) and read is not None:
            origin = floats.origin(read)
            now = self._dtype if origin in self._native else floats.dtype(origin)
            source = self._native.get(origin, origin)
            if same_dtype(now, floats.dtype(made)) and editor.can_forward(made, source):
                editor.forward(made, source)


def _types_of(node: Node) -> FloatTypes:
    types = float_types(node.kind.dialect)
    assert types is not None
    return types
