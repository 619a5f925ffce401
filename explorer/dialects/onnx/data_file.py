"""The file that a saved model keeps its large tensors in.

Any copy of a model may still name a data file, so none is ever written over.
"""

import os
import re
import secrets
from collections.abc import Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

from explorer.dialects.neighbours import neighbours, other_user
from explorer.dialects.onnx.sniffing import data_locations
from explorer.dialects.onnx.tensor_writer import is_external, raw_chunks, raw_size
from explorer.ir.tensor import Tensor
from explorer.support.saving import holds

Reference: TypeAlias = tuple[str, int, int]  # Location, offset and length.

# Runtimes map external data into memory, which needs large tensors to start on a page.
_PAGE, _PAGED_FROM, _CACHE_LINE = 1 << 16, 1 << 20, 64
_TAG_BYTES = 6
_TAGGED = re.compile(rf"\.[0-9a-f]{{{2 * _TAG_BYTES}}}\.data")
_LEAST_USE = 0.9  # A data file of which the model needs less is worth writing anew.


def append_data(file: BinaryIO, tensor: Tensor) -> tuple[int, int]:
    """Add the tensor to a file of external data. Returns its offset and length."""
    size = raw_size(tensor)
    offset = _aligned(file.tell(), size)
    file.write(bytes(offset - file.tell()))
    file.writelines(raw_chunks(tensor))
    return offset, size


def references_in_place(model: Path, tensors: list[Tensor]) -> list[Reference] | None:
    """For a model that is saved over its source with the weights that it had."""
    places = [tensor.stored for tensor in tensors if tensor.stored and is_external(tensor)]
    files, folder = {place.file for place in places}, model.parent.resolve()
    if len(places) < len(tensors):
        return None
    if sum(place.size for place in set(places)) < _LEAST_USE * sum(file.size for file in files):
        return None
    locations = {}
    for file in files:
        path = file.path.resolve()
        if not file.is_at_path() or not path.is_relative_to(folder) or path == folder / model.name:
            return None
        locations[file] = path.relative_to(folder).as_posix()
    return [(locations[place.file], place.offset, place.size) for place in places]


class DataFile:
    """Lays the tensors out, and finds a file beside the model that holds just that, or else a free name."""

    def __init__(self, model: Path, tensors: list[Tensor], missing: list[Tensor]) -> None:
        self._model = model
        self._places: dict[Hashable, tuple[Tensor, int, int]] = {}
        end = 0
        for tensor in tensors:
            if (key := tensor.stored or tensor) not in self._places:
                size = raw_size(tensor)
                self._places[key] = tensor, _aligned(end, size), size
                end = _aligned(end, size) + size
        plain = model.with_name(f"{model.name}.data")
        self._tagged = [path for path in neighbours(model) if self._is_tagged(path)]
        self._in_use = data_locations(model)
        reserved = {tensor.stored.file.path.name for tensor in missing if tensor.stored}
        fitting = (path for path in (plain, *self._tagged) if path.name not in reserved and _fits(path, end))
        found = next((path for path in fitting if holds(path, self.chunks())), None)
        self.is_new = found is None
        if found is not None:
            self.path = found
        elif os.path.lexists(plain) or plain.name in reserved | self._in_use or other_user(model, plain):
            self.path = model.with_name(f"{model.name}.{secrets.token_hex(_TAG_BYTES)}.data")
        else:
            self.path = plain

    def reference(self, tensor: Tensor) -> Reference:
        _, offset, size = self._places[tensor.stored or tensor]
        return self.path.name, offset, size

    def chunks(self) -> Iterator[bytes]:
        end = 0
        for tensor, offset, size in self._places.values():
            yield bytes(offset - end)
            yield from raw_chunks(tensor)
            end = offset + size

    def remove_unused(self) -> None:
        """What earlier saves to this path added, unless the model just replaced or one beside it names it."""
        if not self._tagged:
            return
        named = self._in_use.union(*map(data_locations, neighbours(self._model)))
        linked = {path.resolve().name for path in neighbours(self._model) if path.is_symlink()}
        # Text escapes other letters, so the tag alone is compared.
        tags = {tag for name in named | linked for tag in _TAGGED.findall(name)}
        for path in self._tagged:
            if path.name.removeprefix(self._model.name) not in tags:
                with suppress(OSError):
                    path.unlink()

    def _is_tagged(self, path: Path) -> bool:
        name = self._model.name
        return path.name.startswith(name) and _TAGGED.fullmatch(path.name, len(name)) is not None


def _aligned(offset: int, size: int) -> int:
    return offset + -offset % (_PAGE if size >= _PAGED_FROM else _CACHE_LINE)


def _fits(path: Path, size: int) -> bool:
    """onnx refuses data behind a link of either kind."""
    if path.is_symlink() or not os.access(path, os.R_OK):
        return False
    status = path.stat()
    return status.st_size == size and status.st_nlink == 1
