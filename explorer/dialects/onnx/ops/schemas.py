"""What the onnx package knows of an operator. Its registry takes a while to fill, so it is asked late."""

import inspect
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import onnx
from onnx import defs, helper, numpy_helper, shape_inference

from explorer.dialects.onnx.types import DTYPES, code_of, read_type, write_type
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import dtype_name
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, OpKind
from explorer.ir.tensor import Tensor
from explorer.ir.text import counted
from explorer.ir.types import Type
from explorer.ops.op import Each, Op, Undecided, is_symbolic
from explorer.support.errors import ExplorerError


@cache
def schema_of(kind: OpKind) -> defs.OpSchema | None:
    if kind.domain and not kind.domain.startswith("ai.onnx"):
        return None
    try:
        return defs.get_schema(kind.name, min(kind.version, 1 << 30), kind.domain)
    except (defs.SchemaError, TypeError):
        return None


def documentation(kind: OpKind) -> str | None:
    schema = schema_of(kind)
    return inspect.cleandoc(schema.doc) if schema and schema.doc else None


def op_names(opset: int) -> list[str]:
    every = defs.get_all_schemas_with_history()
    return sorted({each.name for each in every if not each.domain and each.since_version <= opset})


def attribute_examples(kind: OpKind) -> dict[str, Any] | None:
    """Without those that hold graphs, which are bodies here."""
    if (schema := schema_of(kind)) is None:
        return None
    tensor = Tensor.of(0)
    single = {
        "INT": 0,
        "FLOAT": 0.0,
        "STRING": "",
        "TENSOR": tensor,
        "SPARSE_TENSOR": tensor,
        "TYPE_PROTO": Type(),
    }
    examples = single | {f"{name}S": (each,) for name, each in single.items()}
    sorts = {name: str(each.type).rpartition(".")[2] for name, each in schema.attributes.items()}
    return {name: examples[sort] for name, sort in sorts.items() if sort in examples}


def fault(graph: GraphReader, node: Node) -> str | None:
    """How the node breaks its schema, as the end of a sentence about it."""
    if (schema := schema_of(node.kind)) is None or node.kind.dialect != "onnx":
        return None
    for name, attribute in schema.attributes.items():
        if attribute.required and name not in node.attrs and name not in node.bodies:
            return f"lacks the attribute '{name}'"
    for name in node.attrs.keys() - schema.attributes.keys():
        return f"cannot have the attribute '{name}'"
    for ports, least, most, what in (
        (node.inputs, schema.min_input, schema.max_input, "input"),
        (node.outputs, schema.min_output, schema.max_output, "output"),
    ):
        if not least <= len(ports) <= most:
            limit = f"at least {least}" if len(ports) < least else f"at most {most}"
            return f"has {counted(len(ports), what)}, but takes {limit}"
    bound: dict[str, str] = {}
    for at, key in enumerate(node.inputs):
        port, type_ = (
            schema.inputs[min(at, len(schema.inputs) - 1)],
            Type() if key is None else graph.type(key),
        )
        if type_.dtype is None or type_.containers or type_.dtype not in DTYPES.values():
            continue
        name = dtype_name(type_.dtype)
        if f"tensor({onnx.TensorProto.DataType.Name(code_of(type_.dtype)).lower()})" not in port.types:
            return f"does not take {name} as its input {port.name}"
        if port.is_homogeneous and bound.setdefault(port.type_str, name) != name:
            return f"needs one element type, but has {bound[port.type_str]} and {name}"
    return None


class PortNames(Sequence[str]):
    def __init__(self, kind: OpKind) -> None:
        self._kind = kind

    @cached_property
    def _names(self) -> tuple[str, ...]:
        schema = schema_of(self._kind)
        return tuple(port.name for port in schema.inputs) if schema else ()

    def __getitem__(self, index: Any) -> Any:
        return self._names[index]

    def __len__(self) -> int:
        return len(self._names)


def infer_with_onnx(op: Op) -> Each:
    """A rule for rare ops: ONNX's own inference, on a model of one node."""
    node = op.node
    if node.bodies or any(fact is not None and fact.type.dtype is None for fact in op.inputs):
        raise Undecided
    names: dict[Dim, Dim] = {}
    try:
        model = shape_inference.infer_shapes(_model_of(op, names), strict_mode=True)
    except (shape_inference.InferenceError, onnx.checker.ValidationError, RuntimeError, ExplorerError):
        raise Undecided from None  # It also objects to what it merely cannot tell.
    meanings = {stand_in: dim for dim, stand_in in names.items()}
    found = {value.name: read_type(value.type) for value in model.graph.value_info}

    def restored(dim: Dim) -> Dim:
        return dim if isinstance(dim, int) else meanings.get(dim, dims.UNKNOWN_DIM)

    return Each([found.get(f"out{port}", Type()).with_dims(restored) for port in range(len(node.outputs))])


def _model_of(op: Op, names: dict[Dim, Dim]) -> onnx.ModelProto:
    def stand_in(dim: Dim) -> Dim:
        return names.setdefault(dim, dims.symbol(f"dim{len(names)}")) if dims.symbols(dim) else dim

    kind = op.node.kind
    model = onnx.ModelProto(ir_version=onnx.IR_VERSION)
    opsets = {"": op.graph.header.opsets.get("", defs.onnx_opset_version()), kind.domain: kind.version}
    model.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in opsets.items())
    proto = model.graph.node.add(op_type=kind.name, domain=kind.domain)
    proto.output.extend(f"out{port}" for port in range(len(op.node.outputs)))
    for name, value in op.node.attrs.items():
        if value != ():
            proto.attribute.append(helper.make_attribute(name, _as_proto(value)))
    for port, fact in enumerate(op.inputs):
        proto.input.append("" if fact is None else f"in{port}")
        if fact is not None and fact.content is not None and not is_symbolic(fact):
            model.graph.initializer.append(numpy_helper.from_array(fact.content, f"in{port}"))
        elif fact is not None:
            write_type(model.graph.input.add(name=f"in{port}").type, fact.type.with_dims(stand_in))
    return model


def _as_proto(value: Any) -> Any:
    if isinstance(value, Tensor):
        if value.missing:
            raise Undecided
        return numpy_helper.from_array(value.array())
    return value
