"""Making things go wrong at a chosen moment."""

import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

import explorer

_PACKAGE = str(Path(explorer.__file__).parent)
_GENERATOR = 0x20


def interrupted(action, at_call=None):
    """Press Ctrl+C as the package makes its nth call. Returns how many it made."""
    made = 0

    def trace(frame, event, argument):
        nonlocal made
        if frame.f_code.co_filename.startswith(_PACKAGE) and not frame.f_code.co_flags & _GENERATOR:
            made += 1
            if made == at_call:
                raise KeyboardInterrupt

    earlier = sys.gettrace()
    sys.settrace(trace)
    try:
        action()
    except KeyboardInterrupt:
        if made != at_call:
            raise
    finally:
        sys.settrace(earlier)
    return made


@contextmanager
def disk_full(after_bytes):
    """No file can grow past this size."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (after_bytes, limits[1]))
    try:
        # A module that is first imported now would leave truncated bytecode behind, for good.
        with patch.object(sys, "dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}
