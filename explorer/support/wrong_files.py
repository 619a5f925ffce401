"""Recognising the files that are often mistaken for a model or its weights."""

from collections.abc import Iterable
from pathlib import Path

HEAD_BYTES = 256

# These can be long enough to pass for a small model's weights.
_FAILED_DOWNLOADS = (
    (b"version https://git-lfs", "a Git LFS pointer; fetch the real file with `git lfs pull`"),
    (b"<!doctype html", "an HTML page; the download probably failed"),
    (b"<html", "an HTML page; the download probably failed"),
)
_OTHER_FORMATS = (
    (b"pk\x03\x04", "a zip archive (a PyTorch checkpoint is one)"),
    (b"\x1f\x8b", "a gzip archive; unpack it first"),
    (b"\x89hdf", "an HDF5 file"),
    (b"gguf", "a GGUF file"),
)


def read_head(path: Path, size: int = HEAD_BYTES) -> bytes:
    with path.open("rb") as file:
        return file.read(size)


def describe_failed_download(head: bytes) -> str | None:
    """What a file that starts with these bytes is, if a download left it in place of the real one."""
    return _recognise(head, _FAILED_DOWNLOADS)


def describe_non_model(head: bytes) -> str | None:
    """The same, or another format. Raw weights can start with any of those by chance."""
    return _recognise(head, (*_FAILED_DOWNLOADS, *_OTHER_FORMATS)) if head else "empty"


def _recognise(head: bytes, signatures: Iterable[tuple[bytes, str]]) -> str | None:
    start = head[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    return next((what for signature, what in signatures if start.startswith(signature)), None)
