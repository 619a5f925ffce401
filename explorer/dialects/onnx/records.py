"""What the reader and the writer agree on.

Each record keeps the proto that it came from as `meta`, so the writer can hand back every field that the
IR has no place for. Those protos are never changed once the model is read.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from onnx import FunctionProto, GraphProto, OperatorSetIdProto, TensorAnnotation

from explorer.dialects.onnx.types import text
from explorer.ir.records import EMPTY, Block

# From this IR version on, an initializer need not be an input, and one that is can be overridden.
OVERRIDABLE_SINCE = 4


class BlockOrigin(NamedTuple):
    """The `meta` of a block."""

    proto: GraphProto | FunctionProto
    defaults: Mapping[str, Any] = EMPTY  # Of a function's attributes.
    adopted: tuple[TensorAnnotation, ...] = ()  # From branches that were inlined here.


def origin_of(block: Block) -> GraphProto | FunctionProto | None:
    return block.meta.proto if isinstance(block.meta, BlockOrigin) else None


def domain_key(domain: str, overload: str = "") -> str:
    """An `OpKind.domain`. The overloads of a function are told apart by a suffix."""
    key = "" if domain == "ai.onnx" else text(domain)
    return f"{key}:{text(overload)}" if overload else key


def read_opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {domain_key(entry.domain): entry.version for entry in imports}
