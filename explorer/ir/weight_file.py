"""A file that holds weights, kept open so that renaming or deleting it leaves the history readable."""

import os
import sys
import threading
import weakref
from pathlib import Path
from typing import BinaryIO, Self

from explorer.support.errors import WeightsError
from explorer.support.wrong_files import HEAD_BYTES, describe_failed_download

_MISSING = "is missing"
_SAMPLES, _SAMPLE_BYTES = 16, 256


class WeightFile:
    """Reads copy rather than map: a mapped file that shrinks would kill the kernel with a bus error."""

    def __init__(self, path: Path) -> None:
        """A file that cannot be used counts as missing, and `fault` completes a sentence that says why."""
        self.path = path
        self.size = 0
        self.fault = _MISSING
        self._file: BinaryIO | None = None
        try:
            if not path.is_file():
                return
            file = _open(path)
            weakref.finalize(self, file.close)
            self._opened = os.fstat(file.fileno())
            self._sample, self._sampled_at = _sample(file, self._opened.st_size), self._opened.st_ctime_ns
            what = describe_failed_download(_read_at(file, 0, HEAD_BYTES))
        except OSError as error:
            self.fault = f"cannot be read: {error.strerror}"
            return
        if what:
            self.fault = f"is {what}"
        else:
            self._file, self.size, self.fault = file, self._opened.st_size, ""

    @classmethod
    def absent(cls, path: Path, fault: str = _MISSING) -> Self:
        """Weights that are missing, whatever lies at `path`."""
        file = cls(Path())
        file.path, file.fault = path, fault
        return file

    def too_short(self) -> Self:
        """What stands in for it where a model needs bytes past its end."""
        return self.absent(self.path, f"is too short ({self.size:,} bytes), or belongs to another model")

    @property
    def missing(self) -> bool:
        return self._file is None

    def read(self, offset: int, size: int) -> bytes:
        if self._file is None:
            raise WeightsError(f"the weight file {self.path} {self.fault}")
        if offset < 0 or size < 0 or offset + size > self.size:
            raise WeightsError(
                f"{self.path}: a tensor needs bytes {offset:,} to {offset + size:,}, "
                f"but the file has {self.size:,}"
            )
        try:
            data = _read_at(self._file, offset, size)
            now = os.fstat(self._file.fileno())
        except OSError as error:
            raise WeightsError(f"{self.path}: it can no longer be read: {error.strerror}") from error
        # Checked after reading, so that a write during the read is caught too.
        if not self._unchanged(now):
            raise WeightsError(f"{self.path}: the file has changed since it was opened; load the model again")
        return data

    def is_at_path(self) -> bool:
        """Whether another process that opens `path` would read the same bytes."""
        if self._file is None or not self.path.is_file():
            return False
        now = self.path.stat()
        return os.path.samestat(now, self._opened) and self._unchanged(now)

    def is_same(self, other: "WeightFile") -> bool:
        """Whether both were opened on one file, in one state."""
        if self.missing or other.missing:
            return False
        return os.path.samestat(self._opened, other._opened) and self._unchanged(other._opened)

    def _unchanged(self, now: os.stat_result) -> bool:
        if (now.st_size, now.st_mtime_ns) != (self._opened.st_size, self._opened.st_mtime_ns):
            return False
        # `cp -p` can keep both. It moves the time of the last change of status, but so does a rename.
        if now.st_ctime_ns != self._sampled_at and self._file is not None:
            if _sample(self._file, self.size) != self._sample:
                return False
            self._sampled_at = now.st_ctime_ns
        return True


def _sample(file: BinaryIO, size: int) -> int:
    step = max(size // _SAMPLES, _SAMPLE_BYTES)
    return hash(tuple(_read_at(file, offset, _SAMPLE_BYTES) for offset in range(0, size, step)))


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _READ, _SHARE_ALL, _EXISTING = 0x8000_0000, 7, 3
    _seeking = threading.Lock()

    def _open(path: Path) -> BinaryIO:
        """Python's own `open` would stop anyone from renaming or deleting the file, a save included."""
        create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        create.restype = wintypes.HANDLE
        handle = create(str(path), wintypes.DWORD(_READ), _SHARE_ALL, None, _EXISTING, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            raise ctypes.WinError(ctypes.get_last_error())
        return open(msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT), "rb")

    def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
        with _seeking:
            file.seek(offset)
            return file.read(size)

else:
    _LONGEST_READ = 1 << 30

    def _open(path: Path) -> BinaryIO:
        return path.open("rb")

    def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
        """Without seeking: forked processes share the position, and would get each other's weights."""
        return b"".join(
            os.pread(file.fileno(), min(_LONGEST_READ, size - done), offset + done)
            for done in range(0, size, _LONGEST_READ)
        )
