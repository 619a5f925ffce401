"""The files that a model names as its external data."""

import ntpath
import os
import sys
from pathlib import Path, PureWindowsPath

from onnx import TensorProto

from explorer.dialects.neighbours import linked_names
from explorer.dialects.onnx.types import text
from explorer.ir.tensor import Stored
from explorer.ir.weight_file import WeightFile

_MANY_FILES, _OPEN_FILES = 64, 10_240
_STORE_MARKER = ".huggingface-shared-blobs"


class ExternalFiles:
    def __init__(self, model: Path | None) -> None:
        self._folders = [name.parent for name in linked_names(model)] if model else []
        self._by_location: dict[str, WeightFile] = {}
        self._by_target: dict[Path, WeightFile] = {}

    def locate(self, proto: TensorProto, size: int) -> Stored:
        """Where the `size` bytes of an external tensor lie. A file that cannot be followed is missing."""
        entries = {entry.key: text(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        if location not in self._by_location:
            self._by_location[location] = self._open(location)
        file = self._by_location[location]
        offset, length = _count(entries, "offset"), _count(entries, "length")
        if offset is None or length is None:
            return Stored(
                WeightFile.absent(file.path, "is given an offset or length that is no number"), 0, size
            )
        if 0 < length < size:
            file = WeightFile.absent(file.path, "is given a length that is too short for the shape")
        elif not file.missing and offset + size > file.size:
            file = file.too_short()
        return Stored(file, offset, size)

    def _open(self, location: str) -> WeightFile:
        # Windows' rules take both separators, so a path is judged alike on every system.
        relative = PureWindowsPath(location)
        if not relative.parts or "\0" in location:
            return WeightFile.absent(Path(repr(location)), "is no file name")
        if relative.anchor or ntpath.normpath(location).partition("\\")[0] == "..":
            return WeightFile.absent(Path(location), "lies outside the model's folder, and is not read")
        if not self._folders:
            return WeightFile.absent(Path(location))  # A model in memory has no folder to look in.
        # If only the model was linked, its data lies beside what the link leads to.
        paths = [folder.joinpath(*relative.parts) for folder in self._folders]
        path = next(filter(os.path.lexists, paths), paths[0])
        target = Path(os.path.realpath(path))
        if not any(_may_read(folder.resolve(), target) for folder in self._folders):
            return WeightFile.absent(path, "is a link that leads outside the model's folder, and is not read")
        if target not in self._by_target:
            if len(self._by_target) == _MANY_FILES:
                _allow_more_open_files()
            self._by_target[target] = WeightFile(path)
        return self._by_target[target]


def _may_read(folder: Path, target: Path) -> bool:
    """In its own folder or, in Hugging Face's cache, among the blobs of its repository or the store."""
    if target.is_relative_to(folder):
        return True
    repository = store = target.parent.parent
    if target.parent.name == "blobs" and folder.is_relative_to(repository / "snapshots"):
        return True
    return (
        store.name == "blobs"
        and folder.is_relative_to(store.parent)
        and os.path.isfile(store / _STORE_MARKER)
    )


def _allow_more_open_files() -> None:
    """Exporters may write a file a tensor, each is held open, and a process starts with as few as 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _count(entries: dict[str, str], key: str) -> int | None:
    written = entries.get(key, "").strip() or "0"
    return int(written) if written.isdecimal() and len(written) < 20 else None
