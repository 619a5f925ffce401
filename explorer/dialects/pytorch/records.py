"""How an operator's call is held in a node.

Tensors that are passed by position are the first inputs, and fill in order the operator's arguments that no
attribute names; a list of tensors takes all that are left. Every other argument is an attribute. Where that
is computed, or holds something computed, a `Port` stands for one of the later inputs. Only the operator's
very first argument is the first input even so.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from explorer.ir.dtypes import DType
from explorer.ir.records import OpKind

DIALECT_NAME = "pytorch"
# Domains. That of ATen is "".
HIGHER_ORDER, PYTHON, QUANTIZED = "higher_order", "python", "quantized_decomposed"
WRAPPERS = "wrap_with_set_grad_enabled", "wrap_with_autocast"

# What the reader adds, so that dataflow tells all: see `aliasing`.
WRITE_BACK = OpKind(DIALECT_NAME, "write_back", "aliasing")
UNFOLLOWED_WRITE = OpKind(DIALECT_NAME, "unfollowed_write", "aliasing")
DOCUMENTATION = {
    WRITE_BACK: "The program wrote in place to a view of the first input. This yields that input afterwards: "
    "a copy in which the part that the op `view` selects holds `src`.",
    UNFOLLOWED_WRITE: "The program wrote in place to memory that the first input shares, by a way that is "
    "not followed. This stands for the tensor afterwards, and cannot be run.",
}
# Attributes of our own.
UPDATED = "updated_inputs"  # The inputs whose new values follow the operator's results.
VIEW, VIEW_RESULT = "view", "view_result"  # Of a write-back: the op that made the view, and which result.
AUTOCAST = "autocast"  # The type that autocast makes the op compute in.
MEMORY_ORDER = "memory_order"  # For an op that addresses memory: its operand's axes, outermost first.
SHARES_MEMORY = "writes_shared_memory"  # Its bodies write to a tensor in a way that is not followed.

# By the number that an archive gives it: a type's name in torch, which numpy and ml_dtypes share.
DTYPE_NAMES = {
    1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float16", 7: "float32", 8: "float64",
    10: "complex64", 11: "complex128", 12: "bool", 13: "bfloat16", 28: "uint16", 29: "float8_e4m3fn",
    30: "float8_e5m2", 31: "float8_e4m3fnuz", 32: "float8_e5m2fnuz", 33: "float8_e8m0fnu", 34: "uint32",
    35: "uint64",
}  # fmt: skip
DTYPES: Mapping[str, DType] = {name: np.dtype(name) for name in DTYPE_NAMES.values()}

_SCALING = frozenset({"add", "sub", "subtract", "convolution", "_convolution"})
_PYTHON_MODULES = ("_operator.", "operator.", "math.", "torch.sym_", "torch._sym_")


@dataclass(frozen=True, slots=True)
class Port:
    """In an attribute: the node's input of this index."""

    index: int
    is_number: bool = False  # To Python it is a number, and not a tensor.

    def __repr__(self) -> str:
        return f"input {self.index}"


class Variant(IntEnum):
    """A kind's `version`. ATen has no opsets, but an argument can change what passes may assume of an op."""

    PLAIN = 0
    ALTERED = -1  # It scales an operand, or is transposed.
    DRAWING = -2  # It has dropout inside.
    AUTOCAST = -3


class Notes(NamedTuple):
    """A node's `meta`."""

    metadata: Mapping[str, str]


@lru_cache(maxsize=4096)
def op_kind(target: str) -> OpKind:
    """From a name such as `torch.ops.aten.add.Tensor`. The overload `default` is left out."""
    if target.startswith("torch.ops."):
        space, _, name = target.removeprefix("torch.ops.").partition(".")
        return OpKind(DIALECT_NAME, name.removesuffix(".default"), "" if space == "aten" else space)
    module, _, name = target.rpartition(".")
    if target.startswith(_PYTHON_MODULES):
        return OpKind(DIALECT_NAME, name, PYTHON)
    return OpKind(DIALECT_NAME, name, module or "function")


def varied(kind: OpKind, attrs: Mapping[str, Any]) -> OpKind:
    """The kind, in the variant that these attributes make of it."""
    if attrs.get("dropout_p") or (attrs.get("dropout") and attrs.get("train")):
        return kind._replace(version=Variant.DRAWING.value)
    if AUTOCAST in attrs:
        return kind._replace(version=Variant.AUTOCAST.value)
    if stem(kind) in _SCALING and (attrs.get("alpha", 1) != 1 or attrs.get("transposed")):
        return kind._replace(version=Variant.ALTERED.value)
    return kind


def stem(kind: OpKind) -> str:
    """An ATen op's name without its overload. Empty for any other op."""
    return "" if kind.domain else kind.name.partition(".")[0]


def ports_in(attribute: Any) -> Iterator[Port]:
    if isinstance(attribute, Port):
        yield attribute
    elif isinstance(attribute, tuple):
        for each in attribute:
            yield from ports_in(each)
