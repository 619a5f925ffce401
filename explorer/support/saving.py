"""Writing files so that a failure loses nothing."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(*targets: Path) -> Iterator[list[BinaryIO]]:
    """Open files beside the targets, and rename them into place once all are on the disk: all or none."""
    for target in targets:
        check_replaceable(target)
    partials = [_beside(target, "partial") for target in targets]
    try:
        with ExitStack() as stack:
            files: list[BinaryIO] = [stack.enter_context(partial.open("xb")) for partial in partials]
            yield files
            for file in files:
                file.flush()
                os.fsync(file.fileno())
        for partial, target in zip(partials, targets, strict=True):
            if target.is_file():
                shutil.copymode(target, partial)
        _flush_folders(targets)
        if len(targets) == 1 and sys.platform != "win32":  # Windows renames an open file, but not over one.
            os.replace(partials[0], targets[0])
            _flush_folders(targets)
        else:
            _swap(partials, targets)
    finally:
        _remove(partials)


def holds(path: Path, pieces: Iterable[bytes]) -> bool:
    """Whether there is a file of exactly these bytes. It stops at the first piece that differs."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return all(file.read(len(piece)) == piece for piece in pieces) and not file.read(1)


def check_replaceable(target: Path) -> None:
    """A rename asks only the folder, so it would replace a device or a write-protected file."""
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, f"there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(
            errno.EEXIST, f"{target.name} is {'a folder' if target.is_dir() else 'no regular file'}"
        )
    if target.exists() and not target.is_symlink() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, f"{target.name} is read-only")


def _swap(partials: Sequence[Path], targets: Sequence[Path]) -> None:
    """The old files all step aside first, so that a model is never beside another's weights."""
    olds = [_beside(target, "old") for target in targets]
    try:
        for target, old in zip(targets, olds, strict=True):
            if os.path.lexists(target):
                os.replace(target, old)
        for partial, target in zip(partials, targets, strict=True):
            os.replace(partial, target)
        _flush_folders(targets)
    except BaseException:
        for partial, target, old in zip(partials, targets, olds, strict=True):
            if os.path.lexists(old):
                os.replace(old, target)
            elif not partial.exists():
                target.unlink()
        raise
    try:
        _remove(olds)
    except KeyboardInterrupt:  # Freeing a large file takes a while.
        _remove(olds)
        raise


def _flush_folders(targets: Sequence[Path]) -> None:
    for folder in {target.parent for target in targets}:
        with suppress(OSError):  # Windows, and some network file systems, cannot.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{secrets.token_hex(6)}.{suffix}")


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
