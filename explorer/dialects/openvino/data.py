"""Reading a layer's `<data>`: its attributes, or where a constant lies."""

from functools import lru_cache
from types import MappingProxyType
from typing import Any

from lxml.etree import _Element

from explorer.dialects.openvino import attributes
from explorer.dialects.openvino.constants import Layout, layout_of, stored_tensor
from explorer.dialects.openvino.elements import UNTYPED, dtype_of, element_of
from explorer.dialects.openvino.markup import attributes_of, integer
from explorer.dialects.openvino.records import Data
from explorer.ir.records import OpKind
from explorer.ir.weight_file import WeightFile

_CONST_FIELDS = frozenset({"element_type", "shape", "offset", "size"})


class DataReader:
    """Layers that say the same share one record, and so constants with the same bytes share one tensor."""

    def __init__(self, weights: WeightFile) -> None:
        self._weights = weights
        self._known: dict[tuple[object, ...], Data] = {}

    def read(self, kind: OpKind, element: _Element) -> Data:
        """Raises ValueError."""
        items = attributes_of(element)
        key = (kind, *items)
        data = self._known.get(key)
        if data is None:
            texts = dict(items)
            data = self._known[key] = Data(texts, MappingProxyType(self._decode(kind, texts, element)))
        return data

    def _decode(self, kind: OpKind, texts: dict[str, str], element: _Element) -> dict[str, Any]:
        hidden = _CONST_FIELDS if kind.name == "Const" else ()
        standard = kind.version > 0 or kind.name in ("Parameter", "ReadValue")
        decoded = {
            name: attributes.decode(name, texts[name], standard) for name in texts if name not in hidden
        }
        if kind.name == "Const":
            layout = _read_layout(texts.get("element_type", ""), texts.get("shape", "..."))
            offset, size = integer(element, "offset"), integer(element, "size")
            decoded["value"] = stored_tensor(layout, self._weights, offset, size)
        return decoded


@lru_cache(maxsize=1024)
def _read_layout(element_type: str, shape_text: str) -> Layout:
    dtype, shape = dtype_of(element_type), attributes.parse_shape(shape_text)
    sizes = tuple(dim for dim in shape or () if isinstance(dim, int))
    element = element_of(dtype) if dtype is not None else UNTYPED if 0 in sizes else None
    if element is None:
        raise ValueError(f"'{element_type[:40]}' is no element type for a constant")
    if shape is None or len(sizes) < len(shape):
        raise ValueError("a constant needs a static shape")
    return layout_of(element, sizes)
