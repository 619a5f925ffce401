"""What a TFLite file says beside the computation, as it is kept in the `meta` of records."""

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from explorer.ir.dtypes import DType, opaque_dtype
from explorer.ir.records import EMPTY, Node, OpKind
from explorer.ir.tensor import Stored, Tensor

DIALECT_NAME = "tflite"
CUSTOM = "custom"  # The domain of the ops that a file names itself.
RESOURCE, VARIANT = opaque_dtype("resource"), opaque_dtype("variant")

# No op of the format: its body is a subgraph that no op calls, such as another signature's.
SUBGRAPH = OpKind(DIALECT_NAME, "SUBGRAPH")

# Attributes that are no options.
OUTPUT_TYPE = "output_type"  # Where the op and its inputs do not tell it. With several outputs, a tuple.
UPDATED_INPUTS = "updated_inputs"  # The variable tensors whose new values are the node's last outputs.
# An op's result depends on these too, so whatever compares two nodes has to see them. They are only shown.
QUANTIZATION = ("input_quantization", "output_quantization", "intermediate_quantization")
ACTIVATION = "fused_activation_function"


class Blocks(NamedTuple):
    size: int  # Along the last axis.
    scales: Tensor
    zero_points: Tensor | None


class Grid(NamedTuple):
    """A tensor's quantisation. Its arrays are kept as bytes, so that records can be compared."""

    scale: bytes = b""  # Of f32.
    zero_point: bytes = b""  # Of i64.
    axis: int = 0
    blocks: Blocks | None = None
    is_understood: bool = True

    def as_attribute(self) -> Any:
        """Equal only for equal ones."""
        if self.blocks is not None:
            return f"blocks of {self.blocks.size}", *filter(None, self.blocks[1:])
        if len(self.scale) == 4 and len(self.zero_point) <= 8:
            zero = int.from_bytes(self.zero_point, "little", signed=True)
            code = f"(q{'−' if zero > 0 else '+'}{abs(zero)})" if zero else "q"
            return f"{np.frombuffer(self.scale, '<f4')[0]!s}·{code}"
        digest = hashlib.sha256(b"%d %b%b" % (self.axis, self.scale, self.zero_point)).hexdigest()
        return f"{len(self.scale) // 4} scales #{digest[:10]}" if self.is_understood else "unknown"


class TensorNotes(NamedTuple):
    shape: tuple[int, ...] = ()  # As it is allocated before any input is resized.
    grid: Grid | None = None
    calibrated: tuple[float, float] | None = None  # The least and the greatest number that was seen.


class Level(NamedTuple):
    """One level of a sparse tensor: dense if it has no segments, and else compressed."""

    size: int
    segments: Any = None
    indices: Any = None


class Sparsity(NamedTuple):
    order: tuple[int, ...]  # Of its axes, followed by those of its blocks.
    blocked_axes: tuple[int, ...]
    levels: tuple[Level, ...]


class Encoding(NamedTuple):
    """A constant as the file holds it."""

    data: bytes | Stored
    sparsity: Sparsity | None = None


class Intermediate(NamedTuple):
    """It holds no data, and tells an op how to quantise one of its inner results."""

    dtype: DType | None
    notes: TensorNotes


class OpNotes(NamedTuple):
    number: int  # In its subgraph, as LiteRT's messages count.
    options: str = ""  # The name of their table.
    # Of the tensors that it reads. They stand in for those of a value that is cut off from its producer.
    inputs: tuple[TensorNotes | None, ...] = ()
    intermediates: tuple[Intermediate, ...] = ()
    blob: bytes = b""  # A custom or composite op's own options.
    fixed: Mapping[str, Any] = EMPTY  # The attributes that tell of the blob or of tensors, and cannot be set.
    is_understood: bool = True  # False if it has options that are newer than the bindings.


def is_op(node: Node | None, *names: str) -> bool:
    return node is not None and node.op in names and node.kind[::2] == (DIALECT_NAME, "")
