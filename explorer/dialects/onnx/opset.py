"""Moving a model to another opset.

ONNX's converter is given one node at a time. So weights stay on disk, values keep their ids, and a node that
cannot be converted is named.
"""

from collections.abc import Sequence
from functools import lru_cache
from numbers import Integral

import numpy as np
import onnx
from onnx import ModelProto, NodeProto, defs, helper, numpy_helper, version_converter

from explorer.dialects.onnx.attributes import constant_tensor, read_attribute, write_attribute
from explorer.dialects.onnx.ops.schemas import fault, schema_of
from explorer.dialects.onnx.tensor_writer import TensorWriter
from explorer.dialects.onnx.tensors import TensorReader
from explorer.dialects.onnx.types import write_type
from explorer.ir import dims
from explorer.ir.dtypes import INT64
from explorer.ir.facts import Fact
from explorer.ir.records import Node, NodeId, OpKind, ValueId
from explorer.ir.tensor import SMALL_BYTES, Tensor
from explorer.ir.types import Shape, Type
from explorer.ops.apply import apply_rule, constant_fact, known_fact, known_op, proven_fact
from explorer.passes.base import graph_pass
from explorer.passes.edits.base import IS_ASKED
from explorer.passes.emitter import Operand
from explorer.passes.rewriter import Rewriter
from explorer.support.errors import ArgumentError, PassError

_OLDEST = 7
# From opset 13 on, new versions of an op only add types, inputs and attributes, but for these.
_REDEFINED = ("GridSample", "RoiAlign", "GroupNormalization", "DFT")
_REDEFINED_BY_13 = ("Dropout", "QuantizeLinear", "DequantizeLinear")  # The same, from opset 11 to 13.


@graph_pass(only_if_listed=True, needs_shapes=True, conditions=(IS_ASKED,))
def set_opset(rewriter: Rewriter, *, version: int | None = None) -> None:
    """Convert the model to another version of the default opset.

    An op that the opset lacks is spelt out, if ONNX defines it by other ops.
    """
    newest, graph = defs.onnx_opset_version(), rewriter.graph
    if not isinstance(version, Integral) or not _OLDEST <= int(version) <= newest:
        raise ArgumentError(f"`version` is a whole number from {_OLDEST} to {newest}, not {version!r}")
    if graph.header.opsets.get("") == version:
        return
    if graph.header.functions:
        raise PassError("the model has functions, with opsets of their own; apply inline_functions first")
    with rewriter.rewrite(f"the model moves to opset {version}"):
        waiting = [node.id for node in reversed(list(rewriter.start.walk()))]
        while waiting:
            node = graph.nodes.get(waiting.pop())
            if (
                node
                and (node.kind.dialect, node.kind.domain) == ("onnx", "")
                and node.kind.version != version
            ):
                rewriter.at, rewriter.matched = node, [node]
                waiting += reversed(_convert(rewriter, node, int(version)))
        rewriter.put_header(graph.header._replace(opsets={**graph.header.opsets, "": int(version)}))


def _convert(rewriter: Rewriter, node: Node, version: int) -> list[NodeId]:
    """Returns the nodes that were made in its place."""
    moved = node._replace(kind=node.kind._replace(version=version))
    old, new = schema_of(node.kind), schema_of(moved.kind)
    if old is None or (new is not None and new.since_version == old.since_version):
        rewriter.put_node(node.id, moved)
        return []
    if new is None:
        return _spell_out(rewriter, node, old, version)
    is_down = version < 13 <= node.kind.version
    if (node.op.endswith("Softmax") and is_down) or (
        node.op == "Hardmax" and (version < 13) != (node.kind.version < 13)
    ):
        return _along_last_axis(rewriter, node, moved)
    if node.op == "Reshape" and version < 14 and not _is_idle(rewriter, node, "allowzero"):
        return _without_zeros(rewriter, node)
    if node.op in ("Max", "Min") and version < 12 and len(node.inputs) == 2:
        dtype = rewriter.graph.type(node.results[0]).dtype
        if dtype is not None and dtype.kind in "iu":
            return _by_comparing(rewriter, node)
    if node.op == "Resize" and version < 13 == node.kind.version:  # Its roi and scales were not optional.
        given = [*node.inputs, None, None][: max(len(node.inputs), 3)]
        filled = [
            np.zeros(0, np.float32) if key is None and port < 3 else key for port, key in enumerate(given)
        ]
        node = rewriter.update(node, filled)
        moved = node._replace(kind=moved.kind)
    if node.op == "Constant" and version < 12 and (held := constant_tensor(node.attrs)):
        moved = moved._replace(attrs={"value": held})
    if node.op == "Shape" and version < 15 and node.attrs:
        return _slice_shape(rewriter, node)
    is_additive = min(node.kind.version, version) >= 13 and node.op not in _REDEFINED
    is_additive |= 11 <= version < node.kind.version <= 13 and node.op not in _REDEFINED_BY_13
    is_additive &= node.op != "BatchNormalization" or len(node.outputs) == 1
    if node.bodies or node.op == "Constant":
        is_additive = node.op != "Scan" or min(old.since_version, new.since_version) > 8
    elif (converted := _converted(_alone(rewriter, node).SerializeToString(), version)) is not None:
        made = _splice(rewriter, node, converted.graph.node, converted.graph.initializer, version)
        for key in made:
            _check(rewriter, rewriter.graph.nodes[key], version)
        return made
    if not is_additive and version < 13 < node.kind.version:  # The converter may know the rest.
        return [*_convert(rewriter, node, 13), node.id]
    if not is_additive:
        raise PassError(f"ONNX's converter cannot take it from opset {node.kind.version} to {version}")
    reader, attrs, inputs = TensorReader(None), dict(moved.attrs), list(node.inputs)
    for name in (attrs.keys() & old.attributes.keys()) - new.attributes.keys():
        default = old.attributes[name].default_value
        if (default.type and read_attribute(default, reader) == attrs[name]) or _is_idle(
            rewriter, node, name
        ):
            del attrs[name]
    for port, formal in enumerate(old.inputs[: len(inputs)]):  # Axes were attributes before they were inputs.
        if formal.name in new.attributes and (known := _content(rewriter, inputs[port])):
            attrs[formal.name], inputs[port] = known, None
    while inputs and inputs[-1] is None:
        inputs.pop()
    rewriter.put_node(node.id, moved := moved._replace(attrs=attrs, inputs=tuple(inputs)))
    _check(rewriter, moved, version)
    return []


def _along_last_axis(rewriter: Rewriter, node: Node, moved: Node) -> list[NodeId]:
    """Before opset 13 these ops work on all axes from theirs on, which ONNX's converter overlooks."""
    shape = rewriter.graph.type(node.inputs[0] or 0).shape
    axis = node.attrs.get("axis", -1 if node.kind.version >= 13 else 1)
    last = -1 if shape is None else len(shape) - 1
    if axis in (-1, last):
        rewriter.put_node(node.id, moved._replace(attrs={"axis": last}))
        return []
    if shape is None or node.kind.version < 13:
        raise PassError(f"its axis {axis} may not be the last, so opset 13 changes its meaning")
    order, turn = list(range(len(shape))), moved.kind._replace(name="Transpose")
    order[axis], order[last] = last, order[axis]
    turned = rewriter.add_node(turn, node.inputs, {"perm": tuple(order)}, near=node)
    inner = rewriter.add_node(moved.kind, turned.outputs, {"axis": last}, near=node)
    name = f"{rewriter.graph.name_of(node)}_back"
    rewriter.add_node(turn, inner.outputs, turned.attrs, near=node, outputs=node.outputs, name=name)
    rewriter.remove(node)
    rewriter.put_node(inner.id, inner._replace(name=node.name))
    return []


def _without_zeros(rewriter: Rewriter, node: Node) -> list[NodeId]:
    """Without `allowzero` a 0 copies a dim, but a -1 in its place comes out as 0. Two of them are refused."""
    data, target = node.inputs
    made: list[Node] = []
    if sizes := _content(rewriter, target):
        if sizes.count(0) > 1:
            raise PassError("its target has several zeros, which takes the `allowzero` of opset 14")
        new: Operand = np.array([size or -1 for size in sizes], np.int64)
    else:
        made.append(_beside(rewriter, node, "Equal", target, np.array(0, np.int64)))
        made.append(_beside(rewriter, node, "Cast", *made[-1].results, to=onnx.TensorProto.INT64))
        made.append(_beside(rewriter, node, "Sub", target, *made[-1].results))
        (new,) = made[-1].results
    return [each.id for each in (*made, rewriter.update(node, [data, new], {}))]


def _by_comparing(rewriter: Rewriter, node: Node) -> list[NodeId]:
    """Before opset 12, Max and Min take no integers."""
    wins = _beside(rewriter, node, "Greater" if node.op == "Max" else "Less", *node.inputs)
    kind, inputs = node.kind._replace(name="Where"), [*wins.results, *node.inputs]
    return [wins.id, rewriter.add_node(kind, inputs, near=node, outputs=node.outputs, name=node.name).id]


def _beside(rewriter: Rewriter, node: Node, op: str, *inputs: Operand, **attrs: int) -> Node:
    """A new node of the same opset, with the type that converting it in its turn needs."""
    new = rewriter.add_node(node.kind._replace(name=op), inputs, attrs, near=node)
    rewriter.put_fact(new.results[0], apply_rule(known_op(rewriter.graph, new))[0][0])
    return new


def _slice_shape(rewriter: Rewriter, node: Node) -> list[NodeId]:
    whole = rewriter.add_node(node.kind, node.inputs, near=node)
    (result,), rank = whole.results, rewriter.graph.type(node.inputs[0] or 0).shape
    rewriter.put_fact(result, Fact(Type(INT64, Shape([dims.UNKNOWN_DIM if rank is None else len(rank)]))))
    ends = node.attrs.get("start", 0), node.attrs.get("end", np.iinfo(np.int64).max)
    inputs: list[Operand] = [result, *(np.array([each], np.int64) for each in ends)]
    kind = node.kind._replace(name="Slice")
    return [whole.id, rewriter.add_node(kind, inputs, near=node, outputs=node.outputs, name=node.name).id]


def _is_idle(rewriter: Rewriter, node: Node, attribute: str) -> bool:
    """Whether the node does the same without the attribute."""
    graph, inputs = rewriter.graph, [key for key in node.inputs if key is not None]
    if (node.op, attribute) == ("Split", "num_outputs"):
        shape = graph.type(inputs[0]).shape
        size = shape[node.attrs.get("axis", 0)] if shape else None
        return isinstance(size, int) and size % len(node.outputs) == 0
    if (node.op, attribute) == ("Reshape", "allowzero"):
        if not node.attrs.get("allowzero"):
            return True
        source, target = proven_fact(graph, inputs[0]).type.shape or (), proven_fact(graph, inputs[1]).content
        if target is not None and -1 in target.ravel().tolist():  # ONNX then allows no 0.
            return True
        # Without it a 0 copies the source's dim, which is harmless where that is the same size.
        return target is not None and all(
            size == -1 or dims.lowest(size) > 0 or (axis < len(source) and dims.same(size, source[axis]))
            for axis, size in enumerate(target.ravel().tolist())
        )
    return False


def _content(rewriter: Rewriter, key: ValueId | None) -> tuple[int, ...]:
    """The elements of a small tensor, if they are the same in every run."""
    if key is None:
        return ()
    is_new = key not in rewriter.start.values and rewriter.graph.constant(key) is None  # No proof has it.
    content = (known_fact if is_new else proven_fact)(rewriter.graph, key).content
    return () if content is None or content.dtype.hasobject else tuple(content.ravel().tolist())


def _check(rewriter: Rewriter, node: Node, version: int) -> None:
    if cause := fault(rewriter.graph, node):
        raise PassError(f"in opset {version} it {cause}")


@lru_cache(maxsize=256)
def _converted(model: bytes, version: int) -> ModelProto | None:
    """Remembered, since each call takes milliseconds and a model repeats its layers."""
    try:
        return version_converter.convert_version(ModelProto.FromString(model), version)
    except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError):
        return None


def _alone(rewriter: Rewriter, node: Node) -> ModelProto:
    """A model of this one node. Its small constants are there, for those that become attributes."""
    graph, model = rewriter.graph, ModelProto(ir_version=onnx.IR_VERSION)
    model.opset_import.add(domain="", version=node.kind.version)
    proto = model.graph.node.add(op_type=node.op)
    proto.input.extend("" if key is None else f"in{port}" for port, key in enumerate(node.inputs))
    proto.output.extend("" if key is None else f"out{port}" for port, key in enumerate(node.outputs))
    for name, value in node.attrs.items():
        write_attribute(proto.attribute.add(name=name), value, node.kind, TensorWriter())
    for entries, names, keys in (
        (model.graph.input, proto.input, node.inputs),
        (model.graph.output, proto.output, node.outputs),
    ):
        for name, key in zip(names, keys, strict=True):
            tensor = graph.constant(key)
            if tensor is not None and tensor.nbytes <= SMALL_BYTES and not tensor.missing:
                model.graph.initializer.append(numpy_helper.from_array(tensor.array(), name))
            elif key is not None:
                entry, type_ = entries.add(name=name), graph.type(key).with_dims(dims.loosened)
                if type_.dtype is not None:
                    write_type(entry.type, type_)
    return model


def _spell_out(rewriter: Rewriter, node: Node, schema: defs.OpSchema, version: int) -> list[NodeId]:
    """By the function that defines the op, whose nodes are then converted in their turn."""
    alone, graph = _alone(rewriter, node).graph.node[0], rewriter.graph
    types = [onnx.TypeProto() for _ in node.inputs]
    for proto, key in zip(types, node.inputs, strict=True):
        if key is not None and graph.type(key).dtype is not None:
            write_type(proto, graph.type(key).with_dims(dims.loosened))
    function = onnx.FunctionProto()
    if opsets := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        arguments = min(opsets), alone.SerializeToString(), [each.SerializeToString() for each in types]
        function.ParseFromString(schema.get_context_dependent_function_with_opset_version(*arguments))  # type: ignore[attr-defined]
    elif opsets := schema.function_opset_versions:  # type: ignore[attr-defined]
        function.ParseFromString(schema.get_function_with_opset_version(min(opsets)))  # type: ignore[attr-defined]
    if not function.node or any(each.HasField("g") for inner in function.node for each in inner.attribute):
        raise PassError(f"opset {version} has no {node.op}, and ONNX does not define it by plain ops")
    given = {name: each.default_value for name, each in schema.attributes.items() if each.default_value.type}
    given |= {each.name: each for each in alone.attribute}
    names = dict.fromkeys(function.input, "") | dict(zip(function.input, alone.input, strict=False))
    names |= {name: own for name, own in zip(function.output, alone.output, strict=False) if own}
    protos = []
    for inner in function.node:
        inputs, outputs = ([names.get(name, name) for name in each] for each in (inner.input, inner.output))
        protos.append(bound := helper.make_node(inner.op_type, inputs, outputs))
        for each in inner.attribute:
            if (source := given.get(each.ref_attr_name) if each.ref_attr_name else each) is not None:
                bound.attribute.append(source)
                bound.attribute[-1].name = each.name
    return _splice(rewriter, node, protos, (), function.opset_import[0].version)


def _splice(
    rewriter: Rewriter,
    node: Node,
    protos: Sequence[NodeProto],
    initializers: Sequence[onnx.TensorProto],
    version: int,
) -> list[NodeId]:
    """Put nodes of opset `version` in the node's place. They name its ports as `_alone` does."""
    graph, reader = rewriter.graph, TensorReader(None)
    values: dict[str, ValueId | None] = {"": None} | {
        f"in{port}": key for port, key in enumerate(node.inputs)
    }
    results = {f"out{port}": key for port, key in enumerate(node.outputs)}
    stem, made = graph.name_of(node), []

    def hold(name: str, tensor: Tensor) -> None:
        values[name] = key = rewriter.operand(held := Tensor.of(tensor.array()), node, f"{stem}_{name}")
        assert key is not None
        rewriter.put_fact(key, constant_fact(held))

    for initializer in initializers:
        if initializer.name not in values:
            hold(initializer.name, reader.read(initializer)[0])
    for index, proto in enumerate(protos):
        attrs = {each.name: read_attribute(each, reader) for each in proto.attribute}
        if (
            proto.op_type == "Constant"
            and proto.output[0] not in results
            and (held := constant_tensor(attrs))
        ):
            hold(proto.output[0], held)
            continue
        kind, inputs = OpKind("onnx", proto.op_type, "", version), [values[name] for name in proto.input]
        if kind.name == node.op and [results.get(name) for name in proto.output] == list(node.outputs):
            new = node._replace(kind=kind, inputs=tuple(inputs), attrs=attrs)
            rewriter.put_node(node.id, new)
            values |= results
            made.append(node.id)
            continue
        title = f"{stem}_{index}_{kind.name}"
        new = rewriter.add_node(kind, inputs, attrs, near=node, outputs=len(proto.output), name=title)
        for key, fact in zip(new.results, apply_rule(known_op(graph, new))[0], strict=True):
            rewriter.put_fact(key, fact)
        for name, key in zip(proto.output, new.results, strict=True):
            if (result := results.get(name)) is not None:
                rewriter.take_over(result, key)
            values[name] = key if result is None else result
        values[""] = None
        made.append(new.id)
    if node.id not in made:
        rewriter.remove(node)
    return made
