"""Reading a flatbuffer through the generated bindings, from a file that may be huge or damaged.

The bindings reach the file only through a table object. Ours checks each offset, and reads only the
pages that are asked for, so that weights stay on disk.
"""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from explorer.ir.tensor import Stored
from explorer.ir.weight_file import WeightFile

_PAGE = 1 << 14
_OVERLAP = 8  # So that no number lies across two pages.
# Many references may lead to one table, so a small file could otherwise expand without end.
_MOST_EXPANSION = 64
_TABLE_COST = 64
_OFFSET, _SIGNED_OFFSET, _SHORT = struct.Struct("<I"), struct.Struct("<i"), struct.Struct("<H")


class Damaged(Exception):
    """The message says what is wrong, without naming the file."""


class Source:
    def __init__(self, file: WeightFile) -> None:
        self.file = file
        self._pages: dict[int, bytes] = {}
        self._layouts: dict[int, tuple[int, ...]] = {}
        self._budget = _MOST_EXPANSION * file.size

    def root(self, kind: Any) -> Any:
        return self.table(kind, self.number(_OFFSET, 0))

    def table(self, kind: Any, position: int) -> Any:
        """An object of a generated class."""
        made = kind()
        made._tab = Table(self, position)
        return made

    def checked(self, made: Any) -> Any:
        """What an accessor gave for a table, made safe to read."""
        if made is not None:
            made._tab = Table(self, made._tab.Pos)
        return made

    def each(self, owner: Any, field: str) -> Iterator[Any]:
        """The tables of a vector."""
        accessor = getattr(owner, field)
        return (self.checked(accessor(index)) for index in range(getattr(owner, f"{field}Length")()))

    def stored(self, start: int, size: int) -> Stored:
        if start < 0 or start + size > self.file.size:
            raise self._outside(start + size if start >= 0 else start)
        return Stored(self.file, start, size)

    def read(self, start: int, size: int) -> bytes:
        stored, at = self.stored(start, size), start % _PAGE
        self.charge(size)
        return self._page(start // _PAGE)[at : at + size] if 0 < size <= _PAGE - at else stored.read()

    def number(self, packer: struct.Struct, position: int) -> Any:
        try:
            page = self._pages.get(position // _PAGE) or self._page(position // _PAGE)
            return packer.unpack_from(page, position % _PAGE)[0]
        except struct.error:
            raise self._outside(position) from None

    def layout(self, position: int) -> tuple[int, ...]:
        """Where the fields of a table lie, after the two sizes that its vtable starts with."""
        self.charge(_TABLE_COST)
        start = position - self.number(_SIGNED_OFFSET, position)
        if (known := self._layouts.get(start)) is None:
            size = self.number(_SHORT, start)
            if size < 4 or size % 2 or start % 2 or position % 4:
                raise Damaged(f"an offset leads to byte {position:,}, where no table starts")
            known = self._layouts[start] = struct.unpack(f"<{size // 2}H", self.read(start, size))
        return known

    def charge(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise Damaged("its offsets lead to the same data again and again")

    def _page(self, number: int) -> bytes:
        if number not in self._pages:
            start = number * _PAGE
            size = min(_PAGE + _OVERLAP, self.file.size - start)
            self._pages[number] = self.file.read(start, size) if start >= 0 and size > 0 else b""
        return self._pages[number]

    def _outside(self, position: int) -> Damaged:
        return Damaged(f"an offset leads to byte {position:,}, but the file has {self.file.size:,}")


class Table:
    """What the bindings need of `flatbuffers.table.Table`, under its names."""

    __slots__ = ("Bytes", "Pos", "layout")

    def __init__(self, source: Source, position: int) -> None:
        self.Bytes, self.Pos, self.layout = source, position, source.layout(position)

    def Offset(self, slot: int) -> int:
        return self.layout[slot >> 1] if slot < 2 * len(self.layout) else 0

    def Get(self, flags: Any, position: int) -> Any:
        return self.Bytes.number(flags.packer_type, position)

    def Indirect(self, position: int) -> int:
        target: int = position + self.Bytes.number(_OFFSET, position)
        if target >= self.Bytes.file.size:
            self.Bytes.stored(target, 1)
        return target

    def Union(self, other: Any, offset: int) -> None:
        other.Pos = self.Indirect(self.Pos + offset)

    def String(self, position: int) -> bytes:
        start = self.Indirect(position)
        return self.Bytes.read(start + 4, self.Bytes.number(_OFFSET, start))

    def Vector(self, offset: int) -> int:
        return self.Indirect(self.Pos + offset) + 4

    def VectorLen(self, offset: int) -> int:
        length: int = self.Bytes.number(_OFFSET, self.Indirect(self.Pos + offset))
        return length

    def GetVectorAsNumpy(self, flags: Any, offset: int) -> Any:
        """Of a vector of bytes, only the place."""
        start = self.Indirect(self.Pos + offset)
        size = self.Bytes.number(_OFFSET, start) * flags.bytewidth
        if flags.name == "uint8":
            return self.Bytes.stored(start + 4, size)
        return np.frombuffer(self.Bytes.read(start + 4, size), flags.packer_type.format)


def numbers(vector: Any) -> tuple[Any, ...]:
    """What an `AsNumpy` accessor gave, which is 0 for a vector that is absent."""
    return () if type(vector) is int else tuple(vector.tolist())


def text(data: bytes | None) -> str:
    return data.decode(errors="replace") if data else ""
