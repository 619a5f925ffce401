"""Shapes, and the types of values."""

from collections.abc import Mapping
from dataclasses import dataclass

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import DType, dtype_name, same_dtype


class Shape(tuple[Dim, ...]):
    """The dims of a tensor of known rank. An unknown rank is None, never an empty Shape."""

    __slots__ = ()

    @property
    def is_static(self) -> bool:
        return all(isinstance(dim, int) for dim in self)

    def evaluate(self, sizes: Mapping[str, int]) -> tuple[int | None, ...]:
        """The dims once symbols take these sizes; None where that cannot be told."""
        return tuple(dims.evaluate(dim, sizes) for dim in self)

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

    def __repr__(self) -> str:
        text = "?" if self.dtype is None else dtype_name(self.dtype)
        text += "[...]" if self.shape is None else repr(self.shape)
        for container in reversed(self.containers):
            text = f"{container}({text})"
        return text


UNKNOWN_TYPE = Type()
