"""The files that a model names as its external data."""

import ntpath
import os
import sys
from pathlib import Path, PureWindowsPath

from onnx import TensorProto

from explorer.dialects.onnx.types import text
from explorer.ir.errors import ModelError
from explorer.ir.tensor import Stored
from explorer.ir.weight_file import WeightFile

_MANY_FILES, _OPEN_FILES = 64, 10_240


class ExternalFiles:
    def __init__(self, model: Path | None) -> None:
        self._model = model
        self._by_location: dict[str, WeightFile] = {}
        self._by_target: dict[Path, WeightFile] = {}

    def locate(self, proto: TensorProto, size: int) -> Stored:
        """Where the `size` bytes of an external tensor lie. The file may be missing."""
        entries = {entry.key: text(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        if location not in self._by_location:
            self._by_location[location] = self._open(location)
        file = self._by_location[location]
        offset, length = _count(entries, "offset"), _count(entries, "length")
        if length and length < size:
            raise ModelError(f"its shape needs {size:,} bytes, but its external data has {length:,}")
        if not file.missing and offset + size > file.size:
            raise ModelError(
                f"it needs bytes {offset:,} to {offset + size:,} of '{location}', "
                f"which is too short ({file.size:,} bytes)"
            )
        return Stored(file, offset, size)

    def _open(self, location: str) -> WeightFile:
        # Windows' rules take both separators, so a path is judged alike on every system.
        relative = PureWindowsPath(location)
        if not relative.parts or "\0" in location:
            raise ModelError("its external data names no file")
        if relative.anchor or ntpath.normpath(location).partition("\\")[0] == "..":
            raise ModelError(f"its external data '{location}' lies outside the model's folder")
        if self._model is None:
            return WeightFile.absent(Path(location))  # A model in memory has no folder to look in.
        folders = self._model.parent, self._model.resolve().parent
        # If only the model was linked, its data lies beside what the link leads to.
        paths = [folder.joinpath(*relative.parts) for folder in folders]
        path = next(filter(os.path.lexists, paths), paths[0])
        target = Path(os.path.realpath(path))
        if not any(target.is_relative_to(folder.resolve()) for folder in folders):
            raise ModelError(
                f"its external data '{location}' is a link that leads outside the model's folder"
            )
        if target not in self._by_target:
            if len(self._by_target) == _MANY_FILES:
                _allow_more_open_files()
            self._by_target[target] = WeightFile(path)
        return self._by_target[target]


def _allow_more_open_files() -> None:
    """Exporters may write a file a tensor, each is held open, and a process starts with as few as 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _count(entries: dict[str, str], key: str) -> int:
    written = entries.get(key, "").strip() or "0"
    if not written.isdecimal() or len(written) > 19:
        raise ModelError(f"the {key} of its external data is '{written[:40]}', not a number of bytes")
    return int(written)
