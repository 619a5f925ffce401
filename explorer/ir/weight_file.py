"""A file that holds weights, kept open so that renaming or deleting it leaves the history readable."""

import os
import threading
import weakref
from pathlib import Path

from explorer.ir.errors import WeightsError


class WeightFile:
    """Reads copy rather than map: a mapped file that shrinks would kill the kernel with a bus error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._lock = threading.Lock()
        self._file = path.open("rb") if path.is_file() else None
        if self._file is not None:
            weakref.finalize(self, self._file.close)
            self._opened = os.fstat(self._file.fileno())
            self.size = self._opened.st_size

    @property
    def missing(self) -> bool:
        return self._file is None

    def read(self, offset: int, size: int) -> bytes:
        if self._file is None:
            raise WeightsError(f"{self.path}: the weight file is missing")
        if offset < 0 or size < 0 or offset + size > self.size:
            raise WeightsError(
                f"{self.path}: a tensor needs bytes {offset:,} to {offset + size:,}, "
                f"but the file has {self.size:,}"
            )
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(size)
        # Checked after reading, so that a write during the read is caught too.
        if not self._unchanged(os.fstat(self._file.fileno())):
            raise WeightsError(f"{self.path}: the file has changed since it was opened; load the model again")
        return data

    def is_at_path(self) -> bool:
        """Whether another process that opens `path` would read the same bytes."""
        if self._file is None or not self.path.is_file():
            return False
        now = self.path.stat()
        return os.path.samestat(now, self._opened) and self._unchanged(now)

    def _unchanged(self, now: os.stat_result) -> bool:
        return (now.st_size, now.st_mtime_ns) == (self._opened.st_size, self._opened.st_mtime_ns)
