"""The JSON of an archive: the parts of torch's export schema that are read."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeAlias, TypeVar

import msgspec
import numpy as np

from explorer.dialects.pytorch.program import Argument, Call, Function, Layout, Name
from explorer.dialects.pytorch.records import DTYPE_NAMES, DTYPES
from explorer.dialects.pytorch.sizes import Sizes, example_size
from explorer.ir.dtypes import BOOL, INT64, DType
from explorer.ir.types import Shape, Type
from explorer.ops.op import MAX_RANK
from explorer.support.errors import ModelError

T = TypeVar("T")
Union: TypeAlias = dict[str, Any]  # One of its keys is set.

NEWEST_SCHEMA = 8  # torch raises the major version when it breaks the format.
STRIDED = 7
_KEYWORD = 2
_DEEPEST = 32  # Bodies in bodies.
_NUMBERS = {"as_sym_int": INT64, "as_sym_bool": BOOL, "as_sym_float": np.dtype(np.float64)}
_LISTS = {
    "as_tensors": "as_tensor", "as_ints": "as_int", "as_floats": "as_float", "as_strings": "as_string",
    "as_bools": "as_bool", "as_sym_ints": "as_sym_int", "as_sym_bools": "as_sym_bool",
    "as_sym_floats": "as_sym_float", "as_optional_tensors": "as_optional_tensor",
    "as_nested_tensors": "as_tensors", "as_int_lists": "as_ints", "as_float_lists": "as_floats",
}  # fmt: skip
_PLAIN = {"as_int": int, "as_bool": bool, "as_string": str, "as_operator": str}
_LAYOUTS = dict(enumerate(["sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc"], 1))
_ENUMERATIONS = {
    "as_layout": {**_LAYOUTS, 6: "_mkldnn", STRIDED: "strided"},
    "as_memory_format": {
        1: "contiguous_format", 2: "channels_last", 3: "channels_last_3d", 4: "preserve_format",
    },
}  # fmt: skip


class Expression(msgspec.Struct):
    expr_str: str
    hint: Union | int | None = None


class Size(msgspec.Struct):
    as_int: int | None = None
    as_expr: Expression | None = None


class TensorMeta(msgspec.Struct):
    dtype: int
    sizes: list[Size]
    strides: list[Size] = []
    storage_offset: Size | int = 0
    layout: int = STRIDED


class NamedArgument(msgspec.Struct):
    name: str
    arg: Union
    kind: int | None = None


class Node(msgspec.Struct):
    target: str
    inputs: list[NamedArgument]
    outputs: list[Union]
    metadata: dict[str, str] = {}
    name: str | None = None


class Graph(msgspec.Struct):
    inputs: list[Union]
    outputs: list[Union]
    nodes: list[Node]
    tensor_values: dict[str, TensorMeta]


class Signature(msgspec.Struct):
    input_specs: list[Union]
    output_specs: list[Union]


class GraphModule(msgspec.Struct):
    graph: Graph
    signature: Signature


class Range(msgspec.Struct):
    min_val: int | None = None
    max_val: int | None = None


class Version(msgspec.Struct):
    major: int
    minor: int = 0


class Versioned(msgspec.Struct):
    schema_version: Version | int = 0


class ExportedProgram(msgspec.Struct):
    graph_module: GraphModule
    opset_version: dict[str, int] = {}
    range_constraints: dict[str, Range] = {}
    verifiers: list[str] = []
    torch_version: str = ""


class Payload(msgspec.Struct):
    path_name: str
    use_pickle: bool
    tensor_meta: TensorMeta | None = None


class Payloads(msgspec.Struct):
    config: dict[str, Payload]


def parsed(data: bytes) -> Any:
    """Not by msgspec, which refuses the bare `Infinity` that torch has written."""
    return json.loads(data, object_hook=_untagged if b'"$type"' in data else None)


def _untagged(found: Union) -> Union:
    """For a while torch spelt a union as its tag and its value."""
    return {found["$type"]: found["$value"]} if "$type" in found else found


def chosen(union: Union) -> tuple[str, Any]:
    for tag, value in union.items():
        if value is not None:
            return tag, value
    raise ModelError("an argument has no value")


def text(value: Any) -> str:
    return _checked(value, str)


def _checked(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise ModelError(f"expected {kind.__name__}, not {str(value)[:40]!r}")
    return value


def dtype_of(code: int) -> DType | None:
    return DTYPES.get(DTYPE_NAMES.get(code, ""))


def layout_of(meta: TensorMeta | None) -> Layout | None:
    if meta is None or len(meta.sizes) != len(meta.strides):
        return None
    found: list[Any] = list(map(_example, (meta.storage_offset, *meta.sizes, *meta.strides)))
    return (
        None
        if None in found
        else Layout(found[1 : len(meta.sizes) + 1], found[len(meta.sizes) + 1 :], found[0])
    )


def _example(size: Size | int) -> int | None:
    if isinstance(size, int):
        return size
    if size.as_expr is None:
        return size.as_int
    hint = size.as_expr.hint
    hint = hint.get("as_int") if isinstance(hint, dict) else hint
    return hint if isinstance(hint, int) else example_size(size.as_expr.expr_str)


class Decoder:
    def __init__(self, program: ExportedProgram) -> None:
        ranges = program.range_constraints
        self._sizes = Sizes({name: (each.min_val, each.max_val) for name, each in ranges.items()})
        self._types: dict[tuple[object, ...], Type] = {}
        self._depth = 0

    def function(self, name: str, graph: Graph) -> Function:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise ModelError(f"its bodies are nested more than {_DEEPEST} deep")
        types = {key: self._type(key, meta) for key, meta in graph.tensor_values.items()}
        inputs = [each for union in graph.inputs for each in self._defined(union, types)]
        calls = [self._call(node, types) for node in graph.nodes]
        outputs = [each for union in graph.outputs for each in _flat(self._value(*chosen(union)))]
        self._depth -= 1
        metas = graph.tensor_values
        return Function(name, inputs, calls, outputs, types, lambda key: layout_of(metas.get(key)), {})

    def _call(self, node: Node, types: dict[str, Type]) -> Call:
        try:
            arguments = [
                Argument(each.name, self._value(*chosen(each.arg)), each.kind != _KEYWORD)
                for each in node.inputs
            ]
            results = [each for union in node.outputs for each in self._defined(union, types)]
        except ModelError as error:
            raise ModelError(f"{node.name or node.target}: {error}") from None
        name = node.name or next((each.text for each in results if each), "")
        return Call(name, node.target, arguments, results, node.metadata)

    def _defined(self, union: Union, types: dict[str, Type]) -> list[Name | None]:
        tag, value = chosen(union)
        names = [each if isinstance(each, Name) else None for each in _flat(self._value(tag, value))]
        if (dtype := _NUMBERS.get(_LISTS.get(tag, tag))) is not None:
            types.update((each.text, Type(dtype, Shape())) for each in names if each)
        return names

    def _value(self, tag: str, value: Any) -> Any:
        if tag in ("as_tensor", "as_custom_obj"):
            return Name(text(value if isinstance(value, str) else value["name"]))
        if tag in _PLAIN:
            return _checked(value, _PLAIN[tag])
        if tag in _LISTS:
            return tuple(map(partial(self._value, _LISTS[tag]), _checked(value, list)))
        if tag in _NUMBERS or tag == "as_optional_tensor":
            inner, held = chosen(value)
            return Name(text(held), is_number=True) if inner == "as_name" else self._value(inner, held)
        if tag in _ENUMERATIONS:
            return _ENUMERATIONS[tag].get(value, "unknown")
        match tag:
            case "as_none":
                return None
            case "as_float":
                return float(value)  # It may be the text "Infinity".
            case "as_complex":
                return complex(float(value["real"]), float(value["imag"]))
            case "as_scalar_type":
                return f"type {value}" if (dtype := dtype_of(value)) is None else dtype
            case "as_device":
                return text(value["type"]) + ("" if value.get("index") is None else f":{value['index']}")
            case "as_graph":
                return self.function(text(value["name"]), msgspec.convert(value["graph"], Graph))
            case "as_string_to_argument":
                return tuple((key, self._value(*chosen(each))) for key, each in value.items())
        raise ModelError(f"an argument is of the unknown kind '{tag}'")

    def _type(self, name: str, meta: TensorMeta) -> Type:
        sizes = [size.as_int if size.as_expr is None else size.as_expr.expr_str for size in meta.sizes]
        if (known := self._types.get(key := (meta.dtype, *sizes))) is None:
            shape = [self._sizes.dim(size) if isinstance(size, str) else size for size in sizes]
            fit = [dim for dim in shape if dim is not None and not (isinstance(dim, int) and dim >> 63)]
            if len(fit) != len(shape) or len(fit) > MAX_RANK:
                raise ModelError(f"the tensor '{name}' has the impossible shape {str(shape)[:60]}")
            known = self._types[key] = Type(dtype_of(meta.dtype), Shape(fit))
        return known


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for each in value:
            yield from _flat(each)
    else:
        yield value
