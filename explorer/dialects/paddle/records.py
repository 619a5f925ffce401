"""What the two forms of a Paddle program share: op kinds, attributes and element types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from explorer.dialects.paddle.schema import VarType
from explorer.ir import dims
from explorer.ir.dtypes import DType
from explorer.ir.graph import GraphReader
from explorer.ir.records import EMPTY, MAIN, BlockId, Node, OpKind, ValueId
from explorer.ir.types import Shape
from explorer.ops.op import MAX_RANK
from explorer.ops.passthrough import keeps_sub_graph

DIALECT_NAME = "paddle"
# An op's `kind.version` says which form it is written in, since their ops differ in ports and attributes.
LEGACY, PIR = 0, 1
MAX_NESTING = 40
SEQUENCE = ("sequence",)


class Element(NamedTuple):
    dtype: DType
    code: int  # In a ProgramDesc and in parameter files.
    tag: str  # In a PIR type.


ELEMENTS = [
    Element(np.dtype(dtype), VarType.Type.Value(name), f"0.t_{tag}")
    for dtype, name, tag in (
        ("bool", "BOOL", "bool"),
        ("uint8", "UINT8", "ui8"),
        *((f"int{bits}", f"INT{bits}", f"i{bits}") for bits in (8, 16, 32, 64)),
        *((f"float{bits}", f"FP{bits}", f"f{bits}") for bits in (16, 32, 64)),
        *((f"complex{bits}", f"COMPLEX{bits}", f"c{bits}") for bits in (64, 128)),
        ("bfloat16", "BF16", "bf16"),
        ("float8_e4m3fn", "FP8_E4M3FN", "f8e4m3fn"),
        ("float8_e5m2", "FP8_E5M2", "f8e5m2"),
    )
]
_DTYPES = {key: each.dtype for each in ELEMENTS for key in (each.code, each.tag, each.dtype.name)}
_BY_DTYPE = {each.dtype: each for each in ELEMENTS}


class Attributes(dict[str, Any]):
    """A node's attributes, with how the file spelt each: Python's numbers do not say their width."""

    __slots__ = ("spellings",)

    def __init__(self, decoded: Mapping[str, Any], spellings: Mapping[str, Any]) -> None:
        super().__init__(decoded)
        self.spellings = spellings


class OpMeta(NamedTuple):
    record: Any  # The op as the file has it.
    attrs: Attributes  # As they were read, for a node that a pass has given others.


def as_read(node: Node) -> Attributes:
    if isinstance(node.meta, OpMeta):
        return node.meta.attrs
    return node.attrs if isinstance(node.attrs, Attributes) else Attributes(EMPTY, EMPTY)


def unread_results(nodes: Sequence[Node]) -> list[ValueId]:
    """The outputs of a program that was not saved for inference, and so fetches nothing."""
    read = {key for node in nodes for key in node.inputs}
    firsts = (key for node in nodes if node.block == MAIN for key in node.outputs[:1])
    return [key for key in firsts if key is not None and key not in read]


def is_set_aside(graph: GraphReader, block: BlockId) -> bool:
    """The sub-graph that a config replaced is not saved: Paddle would take it for control flow."""
    owners = (graph.blocks[each].owner for each in graph.enclosing(block))
    return any(owner is not None and keeps_sub_graph(graph.nodes[owner]) for owner in owners)


def check_dialect(node: Node) -> None:
    """Raises ValueError."""
    if node.kind.dialect != DIALECT_NAME:
        raise ValueError(f"it is an op of the {node.kind.dialect} dialect, which Paddle lacks")


def form_of(graph: GraphReader) -> int:
    return PIR if isinstance(graph.header.meta, dict) else LEGACY


def op_kind(name: str, form: int, domain: str = "") -> OpKind:
    return OpKind(DIALECT_NAME, name, domain, form)


def dtype_of(spelling: object) -> DType | None:
    """From a code, a PIR tag or a name such as "float32"."""
    return _DTYPES.get(spelling) if isinstance(spelling, int | str) else None


def element_of(dtype: DType | None) -> Element:
    """Raises ValueError."""
    if dtype is None or dtype not in _BY_DTYPE:
        raise ValueError("its element type is not known" if dtype is None else f"Paddle has no type {dtype}")
    return _BY_DTYPE[dtype]


def read_shape(sizes: Iterable[Any]) -> Shape:
    """Raises ValueError."""
    sizes = list(sizes)
    if len(sizes) > MAX_RANK or not all(type(size) is int and size < 1 << 63 for size in sizes):
        raise ValueError(f"{str(sizes)[:60]} is not a shape")
    return Shape(dims.UNKNOWN_DIM if size < 0 else size for size in sizes)


def write_shape(shape: Shape) -> list[int]:
    return [dim if isinstance(dim, int) else -1 for dim in shape]
