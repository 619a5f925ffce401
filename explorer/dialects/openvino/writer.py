"""Writes OpenVINO IR: an XML file and, unless the weights are missing, a .bin file of the same name."""

import hashlib
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from explorer.dialects.openvino.constants import encoded, stored_place
from explorer.dialects.openvino.document import Document
from explorer.dialects.raw import chunks
from explorer.ir.errors import ModelError
from explorer.ir.graph import Graph
from explorer.ir.saving import replacing
from explorer.ir.tensor import Stored, Tensor

_INLINE_BYTES = 4 << 20  # In base64, this stays under the XML parser's limit on an attribute.


def write_file(graph: Graph, path: Path) -> None:
    if path.suffix.lower() != ".xml":
        raise ModelError(f"{path}: an OpenVINO graph is saved as OpenVINO IR, so the name must end in .xml")
    weights = path.with_suffix(".bin")
    tensors = (node.attrs.get("value") for node in graph.nodes if node.op == "Const")
    if any(isinstance(tensor, Tensor) and tensor.missing for tensor in tensors):
        _write_without_weights(graph, path, weights)
        return
    with replacing(weights, path) as (binary, text):
        text.write(to_xml(graph, _Packer(binary).place))


def to_xml(graph: Graph, place: Callable[[Tensor], tuple[int, int] | None]) -> bytes:
    """The XML alone. `place` gives the offset and size of a constant's `encoded` bytes.

    A constant with no place is kept in the XML, where OpenVINO itself cannot read it.
    """
    try:
        return Document(graph, place).text().encode()
    except ValueError as error:
        raise ModelError(f"{graph.header.title} cannot be written as OpenVINO IR: {error}") from error


def _write_without_weights(graph: Graph, path: Path, weights: Path) -> None:
    """Offsets stay as they were, so the original .bin fits the new XML."""

    inlined: list[Tensor] = []

    def place(tensor: Tensor) -> tuple[int, int] | None:
        stored = stored_place(tensor)
        if stored is None or not tensor.missing:
            if tensor.nbytes > _INLINE_BYTES:
                raise ModelError(f"{path}: a new {tensor.type} constant is too large to save without a .bin")
            inlined.append(tensor)
            return None
        if weights.exists() and weights != stored.file.path:
            raise ModelError(
                f"{path}: the model has no weights, and would be paired with those in {weights.name}; "
                "choose another name"
            )
        return stored.offset, stored.size

    text = to_xml(graph, place)
    with replacing(path) as (file,):
        file.write(text)
    if inlined:
        warnings.warn(
            f"{path}: OpenVINO cannot load this file yet: with no .bin, the constants that passes "
            f"made are in the XML. Copy the original weights to {weights.name}, then load and save it again",
            stacklevel=1,
        )


class _Packer:
    """Appends constants to a .bin file. Bytes that were shared stay shared, and equal new ones become so."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._places: dict[Stored | bytes, tuple[int, int]] = {}

    def place(self, tensor: Tensor) -> tuple[int, int]:
        stored = stored_place(tensor)
        data = encoded(tensor) if stored is None else b""
        key = stored or hashlib.sha256(data).digest()
        if key not in self._places:
            # OpenVINO maps the file and uses the elements in place, so they are aligned.
            self._file.write(bytes(-self._file.tell() % math.gcd(8, stored.size if stored else len(data))))
            start = self._file.tell()
            self._file.write(data)
            if stored is not None:
                self._file.writelines(chunks(stored))
            self._places[key] = start, self._file.tell() - start
        return self._places[key]
