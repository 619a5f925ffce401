"""Symbols for the sizes that only a run can tell, each with its origin."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from itertools import chain, count

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Origin
from explorer.ir.polynomial import Atom, of_atom
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.op import UNNAMED

# The origin of a name that the file stores on an op with no rule. It may stand on several of them.
STORED = -2

# What other tools' inference calls a size that it could not tell.
_MACHINE_NAME = re.compile(r"unk_+\d*|.*_dim_\d+|_?d\d+|.*_o\d+__d\d+")


def identifier(text: str) -> str:
    return re.sub(r"\W+|^(?=\d)", "_", text)


def numbered(stem: str) -> Iterator[str]:
    """`stem`, `stem_2`, `stem_3` and so on."""
    return chain([stem], (f"{stem}_{number}" for number in count(2)))


def belongs_to_no_value(origin: int) -> bool:
    """Whether a made-up symbol of this origin belongs to no value."""
    return origin in (UNNAMED, STORED)


def is_open(type_: Type) -> bool:
    """Whether the type has an unknown rank, or a size that needs a name."""
    if type_.shape is None:
        return True
    return any(not isinstance(dim, int) and needs_name(dim) for dim in type_.shape)


def needs_name(dim: Dim) -> bool:
    return dims.is_anonymous(dim) or any(part.origin == UNNAMED for part in dims.symbol_atoms(dim))


def _is_stored_name(dim: Dim) -> bool:
    return dims.symbol_name(dim) is not None and any(part.origin == STORED for part in dims.symbol_atoms(dim))


class Namer:
    """A size keeps the name that an earlier inference gave it."""

    def __init__(self, earlier: Mapping[ValueId, tuple[Origin, ...]], inputs: Collection[str]) -> None:
        self.origins: dict[ValueId, tuple[Origin, ...]] = {}  # Of the values named so far.
        self._earlier = earlier
        self._inputs = inputs
        self._counts: Counter[str] = Counter()

    @cached_property
    def _taken(self) -> set[str]:
        earlier = (str(origin.symbol) for origins in self._earlier.values() for origin in origins)
        return {*self._inputs, *earlier}

    def name(
        self,
        value: ValueId,
        shape: Shape,
        stem: str,
        reason: str,
        stored: Shape | None,
        shared: dict[Atom, Dim],
    ) -> Shape:
        """The shape with a symbol for each open size. `shared` carries them between one node's outputs."""
        before = {origin.axis: origin for origin in self.origins.get(value) or self._earlier.get(value, ())}
        origins, result = [], []

        def made_up(axis: int, like: Dim) -> Dim:
            old = before.pop(axis, None)
            name = old and old.symbol and dims.symbol_name(old.symbol)
            if not name or name in self._inputs:
                hint = stored[axis] if stored and len(stored) == len(shape) and like == shape[axis] else 0
                name = self._new_name(stem, dims.symbol_name(hint))
            symbol = dims.symbol(name, *dims.bounds(like), value)
            origins.append(Origin(value, axis, symbol, reason))
            return symbol

        for axis, dim in enumerate(shape):
            for part in sorted(dims.symbol_atoms(dim), key=lambda part: part.key):
                if part.origin == UNNAMED and part not in shared:
                    shared[part] = made_up(axis, of_atom(part))
            if isinstance(dim, dims.SymbolicDim) and _is_stored_name(dim):
                origins.append(Origin(value, axis, dim, reason))
            result.append(made_up(axis, dim) if dims.is_anonymous(dim) else dims.substitute(dim, shared))
        self.origins[value] = tuple(origins)
        return Shape(result)

    def _new_name(self, stem: str, stored: str | None) -> str:
        name = stored if stored and stored.isidentifier() and not _MACHINE_NAME.fullmatch(stored) else None
        stem = identifier(stem.lower())
        while name is None or name in self._taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem]}"
        self._taken.add(name)
        return name
