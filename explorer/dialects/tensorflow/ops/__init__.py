"""What TensorFlow's ops mean."""

from itertools import takewhile

import numpy as np

from explorer.dialects.tensorflow.ops.control import CALL
from explorer.dialects.tensorflow.ops.table import OPS
from explorer.dialects.tensorflow.records import FUNCTION
from explorer.dialects.tensorflow.signatures import Signature, as_dtype, signature, spread
from explorer.ir.dtypes import DType
from explorer.ir.records import OpKind
from explorer.ops.meaning import UNKNOWN_OP, Meaning, Source, Trait
from explorer.ops.op import Op, only_if


def meaning(kind: OpKind) -> Meaning | None:
    """A row of the table, completed by the op's signature: port names, defaults and element types."""
    if kind.domain:
        return CALL if kind.domain == FUNCTION else None
    known = signature(kind.name)
    if known is None:
        return None
    row = OPS.get(kind.name, UNKNOWN_OP)
    types = [port.type for port in known.outputs if not port.is_list]
    found = {name: _type_source(known, name) for name in types if isinstance(name, str)}
    computes = row.kernel and Trait.ELEMENTWISE in row.traits and row.category != "layout"
    return (only_if(_has_no_subnormals, row) if computes else row).but(
        inputs=tuple(port.name for port in takewhile(lambda port: port.is_single, known.inputs)),
        defaults={**row.defaults, **known.defaults},
        dtypes=tuple("" if each is None else each for each in types) or ("",),
        sources={**found, **row.sources},
    )


def _has_no_subnormals(op: Op) -> bool:
    """TensorFlow computes with the smallest floats as if they were 0."""
    floats = (array for array in op.arrays() if array.dtype.kind == "f")
    return not any(((array != 0) & (abs(array) < np.finfo(array.dtype).tiny)).any() for array in floats)


def _type_source(known: Signature, name: str) -> Source:
    """A node that a pass made has no type attributes, so its inputs are asked first."""

    def find(op: Op) -> DType | None:
        for port, taken in spread(known.inputs, len(op.inputs)):
            for fact in op.inputs[taken][:1] if port.type == name else ():
                if fact is not None and fact.type.dtype is not None:
                    return fact.type.dtype
        return as_dtype(op.node.attrs.get(name))

    return find
