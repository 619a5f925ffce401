"""Writing files so that a failure loses nothing."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(*targets: Path) -> Iterator[list[BinaryIO]]:
    """Open files beside the targets, and rename them into place once all are written: all or none."""
    for target in targets:
        _check_replaceable(target)
    partials = [_beside(target, "partial") for target in targets]
    try:
        with ExitStack() as stack:
            yield [stack.enter_context(partial.open("xb")) for partial in partials]
        for partial, target in zip(partials, targets, strict=True):
            if target.is_file():
                shutil.copymode(target, partial)
        if len(targets) == 1 and sys.platform != "win32":  # Windows renames an open file, but not over one.
            os.replace(partials[0], targets[0])
        else:
            _swap(partials, targets)
    finally:
        _remove(partials)


def _check_replaceable(target: Path) -> None:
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


def _beside(target: Path, suffix: str) -> Path:
    return target.with_name(f".{secrets.token_hex(6)}.{suffix}")


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        with suppress(OSError):
            path.unlink()
