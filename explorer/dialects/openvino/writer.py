"""Writes OpenVINO IR: an XML file and, unless the weights are missing, a .bin file of the same name."""

import hashlib
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from explorer.dialects.neighbours import in_use, is_same_place, neighbours, other_user
from explorer.dialects.openvino.constants import encoded, stored_place
from explorer.dialects.openvino.document import Place, document
from explorer.dialects.openvino.reader import weights_extent, weights_path
from explorer.dialects.raw import chunks
from explorer.ir.graph import Graph
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.text import counted
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError, model_errors
from explorer.support.saving import check_replaceable, replacing


def write_file(graph: Graph, path: Path) -> None:
    if path.suffix.lower() != ".xml":
        raise ModelError(f"{path}: an OpenVINO graph is saved as OpenVINO IR, so the name must end in .xml")
    check_replaceable(path)
    weights = path.with_suffix(".bin")
    if absent := _missing_file(graph):
        _check_fits_original_weights(graph, path, absent)
    elif _is_replaceable(path, weights):
        kept = _bytes_to_keep(path, weights)
        with replacing(weights, path) as (binary, text):
            text.write(pack(graph, binary, kept))
        return
    elif any(value.tensor for value in graph.values):
        raise in_use(path, weights, other_user(path, weights))
    with replacing(path) as (text,):
        text.write(to_xml(graph, place_as_read))


def pack(graph: Graph, binary: BinaryIO, kept: Stored | None = None) -> bytes:
    """Write the constants, after the bytes that are `kept`, and return the XML."""
    xml = to_xml(graph, _Packer(binary, kept).place)
    if not binary.tell():  # OpenVINO crashes on an empty constant that lies in an empty file.
        binary.write(b"\0")
    return xml


def _is_replaceable(path: Path, weights: Path) -> bool:
    """Whether the .bin file belongs to the model that is being replaced, if there is one at all."""
    if not weights.is_file():
        return True
    if other_user(path, weights) or not os.access(weights, os.R_OK):
        return False
    if weights.stat().st_size <= 1:  # That of a model without constants.
        return True
    needed, old = weights_extent(path) if path.is_file() else None, WeightFile(weights)
    return bool(needed and (old.missing or needed <= old.size))


def _bytes_to_keep(path: Path, weights: Path) -> Stored | None:
    """The start of the old .bin file, as far as another XML beside it may read it: a copy of the model."""
    if not weights.is_file():
        return None
    old = WeightFile(weights)
    others = (
        other
        for other in neighbours(path)
        if not (theirs := weights_path(other)).is_file()
        or (other != weights and is_same_place(theirs, weights))
    )
    extent = max((size for size in map(weights_extent, others) if size and size <= old.size), default=0)
    return Stored(old, 0, extent) if extent else None


def to_xml(graph: Graph, place: Place) -> bytes:
    """The XML alone."""
    with model_errors(f"{graph.header.title} cannot be written as OpenVINO IR", ValueError):
        return document(graph, place).encode()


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
            f"{path}: cannot be saved: {absent.path.name} {absent.fault}, and the graph has "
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

    def __init__(self, file: BinaryIO, kept: Stored | None) -> None:
        self._file, self._end = file, 0
        self._places: dict[Stored | bytes, tuple[int, int]] = {}
        self._kept = kept
        if kept is not None:
            self._append(kept, kept.size, chunks(kept))

    def place(self, tensor: Tensor) -> tuple[int, int]:
        if (stored := stored_place(tensor)) is not None:
            kept = self._kept
            if kept and stored.offset + stored.size <= kept.size and stored.file.is_same(kept.file):
                return stored.offset, stored.size
            return self._append(stored, stored.size, chunks(stored))
        data = encoded(tensor)
        return self._append(hashlib.sha256(data).digest(), len(data), [data])

    def _append(self, key: Stored | bytes, size: int, pieces: Iterable[bytes]) -> tuple[int, int]:
        if key not in self._places:
            # OpenVINO maps the file and uses the elements in place, so they are aligned.
            self._end += self._file.write(bytes(-self._end % math.gcd(8, size)))
            self._places[key] = self._end, size
            self._file.writelines(pieces)
            self._end += size
        return self._places[key]
