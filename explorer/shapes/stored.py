"""The types that a file stores for intermediates: checked against inference, and filling its gaps."""

from collections.abc import Mapping

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.types import Shape, Type
from explorer.shapes.naming import STORED, needs_name
from explorer.shapes.seeds import with_stated_names


def contradicts(stored: Type, inferred: Type, names: Mapping[str, Dim]) -> bool:
    if inferred.dtype is None and inferred.shape is None:
        return False
    if (stored.containers or inferred.containers) and stored.containers != inferred.containers:
        return False  # An optional may stand for what it holds, and a sparse constant reads as dense.
    return not with_stated_names(stored, names).compatible(inferred)


def completed(inferred: Type, stored: Type, names: Mapping[str, Dim], trusted: bool) -> Type:
    """The inferred type, with its gaps filled from the stored one.

    Only a `trusted` type, that of an op with no rule, may bring names of its own.
    """
    inputs = {part for dim in names.values() for part in dims.symbol_atoms(dim)}

    def offered(dim: Dim) -> Dim:
        if dims.symbol_atoms(dim) <= inputs:
            return dim
        return dims.symbol(str(dim), origin=STORED) if trusted else dims.UNKNOWN_DIM

    def better(found: Dim, offer: Dim) -> Dim:
        usable = needs_name(found) and not dims.is_anonymous(offer) and dims.merge(found, offer) is not None
        return offer if usable else found

    shape, offers = inferred.shape, with_stated_names(stored, names).shape
    if offers is not None and shape is None:
        shape = Shape(map(offered, offers))
    elif offers is not None and shape is not None and len(shape) == len(offers):
        shape = Shape(map(better, shape, map(offered, offers)))
    dtype = stored.dtype if inferred.dtype is None else inferred.dtype
    return Type(dtype, shape, inferred.containers or stored.containers)
