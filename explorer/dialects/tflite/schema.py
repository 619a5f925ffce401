"""The generated bindings: their enums and tables by name, and the little that LiteRT has added since."""

import re
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags

from explorer.dialects.tflite.records import RESOURCE, VARIANT
from explorer.ir.dtypes import STRING, DType

BLOCKWISE = 2  # Among the details of a quantisation.
_ADDED = {
    "TensorType": {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"},
    "BuiltinOperator": {209: "STABLEHLO_CASE"},
}
_NOT_A_FIELD = re.compile(r"_|Init$|GetRootAs|.*(?:BufferHasIdentifier|AsNumpy|IsNone|Length$)")
_WORD = re.compile(r"(?<!^)(?=[A-Z])")


@cache
def enum(name: str) -> dict[int, str]:
    members = vars(getattr(tflite, name)).items()
    return {code: key for key, code in members if isinstance(code, int) and key[0] != "_"} | _ADDED.get(
        name, {}
    )


@cache
def codes(name: str) -> dict[str, int]:
    return {key: code for code, key in enum(name).items()}


@cache
def dtypes() -> dict[int, DType]:
    """By the code of each type of tensor."""
    special = {"string": STRING, "resource": RESOURCE, "variant": VARIANT}
    names = {code: name.lower() for code, name in enum("TensorType").items()}
    return {
        code: special[name] if name in special else np.dtype(getattr(ml_dtypes, name, name))
        for code, name in names.items()
    }


@cache
def fields(table: str) -> dict[str, str]:
    """Each field as the schema spells it, with its accessor."""
    accessors = (name for name in vars(getattr(tflite, table)) if not _NOT_A_FIELD.match(name))
    return {_WORD.sub("_", name).lower(): name for name in accessors}


def has_newer_fields(made: Any) -> bool:
    """Whether a table sets a field that the bindings do not know."""
    return any(made._tab.layout[2 + _slots(type(made).__name__) :])


class _SlotCounter:
    """Stands in for a builder, which is told how many fields a table has, retired ones included."""

    def StartObject(self, count: int) -> None:
        self.count = count


@cache
def _slots(table: str) -> int:
    getattr(tflite, f"{table}Start")(counter := _SlotCounter())
    return counter.count


class Blockwise:
    """The table BlockwiseQuantization."""

    _tab: Any

    def read(self) -> tuple[int, int, int] | None:
        """Its tensors of scales and of zero points, and the size of a block. None for any other shape."""
        table = self._tab
        offsets = (table.Offset(slot) for slot in (4, 6, 8))
        scales, zero_points, size = (at and table.Get(Int32Flags, table.Pos + at) for at in offsets)
        return None if any(table.layout[5:]) or size < 1 else (scales, zero_points, size)
