"""Shapes, and the types of values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import DType, dtype_name, same_dtype
from explorer.support.arguments import expect, whole_number


class Shape(tuple[Dim, ...]):
    """The dims of a tensor of known rank. An unknown rank is None, never an empty Shape."""

    __slots__ = ()

    @property
    def is_static(self) -> bool:
        return all(isinstance(dim, int) for dim in self)

    def evaluate(self, sizes: Mapping[str, int]) -> tuple[int | None, ...]:
        """The dims once symbols take these sizes; None where that cannot be told."""
        expect(sizes, Mapping, "sizes are a dict such as {'batch': 2}")
        known = {name: whole_number(size, f"the size of '{name}'") for name, size in sizes.items()}
        return tuple(dims.evaluate(dim, known) for dim in self)

    def same(self, other: "Shape | None") -> bool:
        """Whether the two are proven equal in every run."""
        return self == other and not any(map(dims.is_anonymous, self))

    def __str__(self) -> str:
        texts = map(str, self)
        return "×".join(f"({text})" if " " in text else text for text in texts) or "scalar"

    def __repr__(self) -> str:
        return f"[{', '.join(map(str, self))}]"


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    """What is known of a value. In a container, `dtype` and `shape` describe the tensors inside."""

    dtype: DType | None = None
    shape: Shape | None = None
    containers: tuple[str, ...] = ()  # Outermost first: "sequence", "optional", "sparse", "map<i64>".

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Type)
            and same_dtype(self.dtype, other.dtype)
            and self.shape == other.shape
            and self.containers == other.containers
        )

    def __hash__(self) -> int:
        return hash((self.dtype, self.shape, self.containers))

    @property
    def inner(self) -> "Type":
        """The type of what its outermost container holds."""
        return Type(self.dtype, self.shape, self.containers[1:])

    def with_dims(self, change: Callable[[Dim], Dim]) -> "Type":
        return Type(self.dtype, self.shape and Shape(map(change, self.shape)), self.containers)

    def merge(self, other: "Type") -> "Type | None":
        """All that the two say of one value together. None if they contradict each other."""
        if UNKNOWN_TYPE in (self, other):
            return other if self == UNKNOWN_TYPE else self
        dtype = other.dtype if self.dtype is None else self.dtype
        if self.containers != other.containers or not (other.dtype is None or other.dtype == dtype):
            return None
        if self.shape is None or other.shape is None:
            return Type(dtype, other.shape if self.shape is None else self.shape, self.containers)
        merged = [dim for dim in map(dims.merge, self.shape, other.shape) if dim is not None]
        fits = len(merged) == len(self.shape) == len(other.shape)
        return Type(dtype, Shape(merged), self.containers) if fits else None

    def compatible(self, other: "Type") -> bool:
        return self.merge(other) is not None

    def relaxes(self, other: "Type") -> bool:
        """Whether every value of the other type is one of this type too."""
        if self.containers != other.containers:
            return self == UNKNOWN_TYPE
        if self.dtype is not None and not same_dtype(self.dtype, other.dtype):
            return False
        if self.shape is None or other.shape is None:
            return self.shape is None
        return len(self.shape) == len(other.shape) and all(map(dims.relaxes, self.shape, other.shape))

    def join(self, other: "Type") -> "Type":
        """A type that holds whichever of the two turns out true."""
        if self.containers != other.containers:
            return UNKNOWN_TYPE
        a, b = self.shape, other.shape
        shape = None if a is None or b is None or len(a) != len(b) else Shape(map(dims.join, a, b))
        return Type(self.dtype if same_dtype(self.dtype, other.dtype) else None, shape, self.containers)

    def __repr__(self) -> str:
        text = "?" if self.dtype is None else dtype_name(self.dtype)
        text += "[...]" if self.shape is None else repr(self.shape)
        for container in reversed(self.containers):
            text = f"{container}({text})"
        return text


UNKNOWN_TYPE = Type()
