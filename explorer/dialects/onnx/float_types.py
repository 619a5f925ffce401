"""Which ports of an ONNX op take f16 or bf16, by its schema."""

from functools import cache

from onnx import TensorProto

from explorer.dialects.onnx.ops.schemas import schema_of
from explorer.dialects.onnx.types import code_of
from explorer.ir.dtypes import FLOAT16, DType
from explorer.ir.records import Node, OpKind
from explorer.ir.tensor import Tensor
from explorer.passes.float_types import Ports

BODIES_CAPTURE = True

_TYPE_ATTRIBUTES = "to", "dtype", "output_dtype"
# onnxruntime's fused ops have no schema in the onnx package. These take f16 at every float input.
_FUSED = frozenset({
    "Attention", "MultiHeadAttention", "GroupQueryAttention", "RotaryEmbedding", "EmbedLayerNormalization",
    "SkipLayerNormalization", "SkipSimplifiedLayerNormalization", "SimplifiedLayerNormalization",
    "LayerNormalization", "Gelu", "FastGelu", "BiasGelu", "QuickGelu", "FusedMatMul",
})  # fmt: skip


def ports(node: Node, dtype: DType) -> Ports | None:
    return _ports(node.kind, len(node.inputs), len(node.outputs), dtype)


@cache
def _ports(kind: OpKind, inputs: int, outputs: int, dtype: DType) -> Ports | None:
    if (schema := schema_of(kind)) is None:
        if kind.name not in _FUSED or kind.domain not in ("", "com.microsoft") or dtype != FLOAT16:
            return None
        statistics = (1, 2) if "LayerNormalization" in kind.name and "Embed" not in kind.name else ()
        return Ports(range(inputs), [port for port in range(outputs) if port not in statistics])
    wanted = f"tensor({TensorProto.DataType.Name(code_of(dtype)).lower()})"
    able = {each.type_param_str for each in schema.type_constraints if wanted in each.allowed_type_strs}
    # The last of a list of ports may repeat.
    read, made = (
        [listed[min(port, len(listed) - 1)].type_str for port in range(count if listed else 0)]
        for listed, count in ((schema.inputs, inputs), (schema.outputs, outputs))
    )
    is_free = kind.name in ("If", "Loop", "ConstantOfShape", "OptionalGetElement")
    found = Ports(
        [port for port, name in enumerate(read) if name in able],
        [port for port, name in enumerate(made) if name in able and (is_free or name in read)],
    )
    return found if found.inputs or found.outputs else None


def retyped(node: Node, old: DType, new: DType) -> Node | None:
    if node.op == "BitCast":
        return None
    attrs = {name: code_of(new) for name in _TYPE_ATTRIBUTES if node.attrs.get(name) == code_of(old)}
    if node.op == "ConstantOfShape" and "value" not in node.attrs and old.itemsize == 4:
        return node._replace(attrs={"value": Tensor.of([0], new)})
    return node._replace(attrs={**node.attrs, **attrs}) if attrs else node


def holding(node: Node, tensor: Tensor) -> Node:
    return node._replace(attrs={"value": tensor})


def stacking(loop: Node, returned: int) -> Node:
    """Outputs go by their places. A Scan may list something for each."""
    lists = (name for name in ("scan_output_axes", "scan_output_directions") if name in loop.attrs)
    return loop._replace(attrs={**loop.attrs, **{name: (*loop.attrs[name], 0) for name in lists}})


def kept_wide(node: Node) -> Node:
    return node
