"""Writes OpenVINO IR: an XML file and, unless the weights are missing, a .bin file of the same name."""

import hashlib
import math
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
from explorer.ir.text import counted
from explorer.ir.weight_file import WeightFile


def write_file(graph: Graph, path: Path) -> None:
    if path.suffix.lower() != ".xml":
        raise ModelError(f"{path}: an OpenVINO graph is saved as OpenVINO IR, so the name must end in .xml")
    if absent := _missing_file(graph):
        _check_fits_original_weights(graph, path, absent)
        with replacing(path) as (text,):
            text.write(to_xml(graph, place_as_read))
    else:
        with replacing(path.with_suffix(".bin"), path) as (binary, text):
            text.write(to_xml(graph, _Packer(binary).place))


def to_xml(graph: Graph, place: Callable[[Tensor], tuple[int, int]]) -> bytes:
    """The XML alone. `place` gives the offset and size of a constant's `encoded` bytes."""
    try:
        return Document(graph, place).text().encode()
    except ValueError as error:
        raise ModelError(f"{graph.header.title} cannot be written as OpenVINO IR: {error}") from error


def place_as_read(tensor: Tensor) -> tuple[int, int]:
    """For XML that goes with the original .bin. A new constant must have no bytes."""
    stored = stored_place(tensor)
    return (0, 0) if stored is None else (stored.offset, stored.size)


def _missing_file(graph: Graph) -> WeightFile | None:
    places = (value.tensor.stored for value in graph.values if value.tensor is not None)
    return next((place.file for place in places if place and place.size and place.file.missing), None)


def _check_fits_original_weights(graph: Graph, path: Path, absent: WeightFile) -> None:
    """OpenVINO takes every constant from one .bin, so nothing can be added to one that is missing."""
    new = [value for value in graph.values if value.tensor and not _lies_in(absent, value.tensor)]
    if new:
        raise ModelError(
            f"{path}: cannot be saved: {absent.path.name} is missing, and the graph has "
            f"{counted(len(new), 'new constant')} ('{new[0].name}' is one) that OpenVINO could read only "
            "from that file. Put it beside the model and load that again, or save a step that added none"
        )
    weights = path.with_suffix(".bin")
    if weights.exists() and weights != absent.path:
        raise ModelError(
            f"{path}: the model has no weights, and would be paired with those in {weights.name}; "
            "choose another name"
        )


def _lies_in(file: WeightFile, tensor: Tensor) -> bool:
    stored = stored_place(tensor)
    return not tensor.size or (stored is not None and stored.file.missing and stored.file.path == file.path)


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
