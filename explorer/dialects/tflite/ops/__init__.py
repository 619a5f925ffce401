"""What TFLite's ops mean."""

from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from explorer.dialects.tflite.ops.table import CUSTOM_OPS, OPS
from explorer.dialects.tflite.records import ACTIVATION, CUSTOM, OUTPUT_TYPE
from explorer.ir.dtypes import BOOL, FLOAT32, INT32, INT64, DType
from explorer.ir.records import OpKind
from explorer.ops.creation import MEASURING
from explorer.ops.meaning import UNTOLD, DTypeSource, Meaning
from explorer.ops.op import Op, only_if

_TYPED_OUTPUTS = 4  # The last stands for any further ones.
_PLAIN = (FLOAT32, INT32, INT64, BOOL)


def _row(kind: OpKind) -> Meaning | None:
    return (CUSTOM_OPS if kind.domain == CUSTOM else {} if kind.domain else OPS).get(kind.name)


@cache
def _meaning(name: str, domain: str) -> Meaning | None:
    row = _row(OpKind("", name, domain))
    if row is None or row.dtypes == (UNTOLD,):
        return row
    types = {f"type_{at}": partial(_output_type, at, _source(row, at)) for at in range(_TYPED_OUTPUTS)}
    guarded = row if row.family in MEASURING else only_if(_computes_plainly, row)
    return guarded.reading(**types).but(dtypes=tuple(types))


def meaning(kind: OpKind) -> Meaning | None:
    return _meaning(kind.name, kind.domain)


def usual_types(kind: OpKind, inputs: Sequence[DType | None], count: int) -> list[DType | None] | None:
    """The element types of an op's outputs, unless a node says otherwise. None if it has no need to."""
    row = _row(kind)
    if row is None or row.dtypes == (UNTOLD,):
        return None
    operands = dict(enumerate(row.pick(inputs)))
    sources = (_source(row, at) for at in range(count))
    return [each if isinstance(each, np.dtype) else operands.get(each) for each in sources]  # type: ignore[arg-type]


def _source(row: Meaning, output: int) -> DTypeSource:
    return row.dtypes[min(output, len(row.dtypes) - 1)]


def _output_type(output: int, usual: DTypeSource, op: Op) -> object:
    stated = op.node.attrs.get(OUTPUT_TYPE)
    if stated is not None:
        return stated[min(output, len(stated) - 1)] if isinstance(stated, tuple) else stated
    return op.dtype(usual) if isinstance(usual, int) else usual


def _computes_plainly(op: Op) -> bool:
    """The shared kernels know nothing of fused activations, or of scales."""
    dtypes = [*(fact.type.dtype for fact in op.operands if fact), *(each.dtype for each in op.results)]
    is_fused = op.node.attrs.get(ACTIVATION, "NONE") != "NONE"
    return not is_fused and all(each is not None and each in _PLAIN for each in dtypes)
