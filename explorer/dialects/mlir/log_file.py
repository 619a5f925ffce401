"""A log as a row of entries, each a header and what follows it. Their text stays on disk."""

import codecs
import re
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from explorer.support.errors import ModelError

_MARK = b" IR Dump "
_HEADER = re.compile(
    r"(?P<prefix>.*?)(?:// -----//|(?:// )?\*\*\*) IR Dump (?P<when>After|Before) "
    r"(?P<rest>.+?)(?: //-----.*| \*\*\*.*)?"
)
# As in `CSE (cse)`, `CSEPass: cse{...}` and `CSE Failed (cse)`.
_NAME = re.compile(r"(?P<name>.+?)(?P<failed> Failed)?(?:: .*| \([^()]*\).*)?")
_NAMESPACES = re.compile(r"(?:\w+|\(anonymous namespace\)|\{anonymous\}|`anonymous.namespace')::")
_ANCHOR = re.compile(r"\('[\w.]+' operation(?:: (@.+))?\)$")
_COLOUR = re.compile(rb"\x1b\[[\d;]*[mK]")
_WIDE_MARK = _MARK.decode().encode("utf-16-le")[:-1]
_PROBE = 1 << 20
_CHUNK = 1 << 22
_LONGEST_HEADER = 1 << 16
_KEPT_TEXTS = 8


class Entry(NamedTuple):
    start: int  # Where its header ends.
    end: int
    line: int
    name: str  # Of the pass.
    is_before: bool
    has_failed: bool
    anchor: str | None  # If the whole module is printed for any pass: the symbol that it ran on, or "".


class LogFile:
    """It is held open, and may grow. A dump that has been written over is an error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = _opened(path)
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._checksums: dict[int, int] = {}
        self._prefix: re.Pattern[bytes] | None = None
        self.text = lru_cache(_KEPT_TEXTS)(self._text)
        headers = list(self._headers())
        starts = [*(start for start, _ in headers), self._file.seek(0, 2)]
        self.entries = [entry._replace(end=end) for (_, entry), end in zip(headers, starts[1:], strict=True)]
        self.preamble = Entry(0, starts[0], 1, "", False, False, None)

    def _text(self, entry: Entry) -> bytes:
        with self._lock:
            self._file.seek(entry.start)
            text = self._file.read(entry.end - entry.start)
        if self._checksums.setdefault(entry.start, checksum := zlib.crc32(text)) != checksum:
            raise ModelError(f"{self.path} has changed since it was opened; open it again")
        text = _plain(text)
        return self._prefix.sub(b"\n", text) if self._prefix else text

    def _headers(self) -> Iterator[tuple[int, Entry]]:
        offset, line = 0, 1
        while chunk := self._file.read(_CHUNK) + self._file.readline():
            at = counted = 0
            while (at := chunk.find(_MARK, at)) >= 0:
                start, end = chunk.rfind(b"\n", 0, at) + 1, chunk.find(b"\n", at)
                at = end = len(chunk) if end < 0 else end
                text = _plain(chunk[start : min(end, start + _LONGEST_HEADER)]).decode("utf-8-sig", "replace")
                if header := _HEADER.fullmatch(text.rstrip()):
                    line, counted = line + chunk.count(b"\n", counted, start), start
                    if header["prefix"] and self._prefix is None:
                        self._prefix = _line_prefix(header["prefix"], _plain(chunk[end : end + 1000]))
                    yield offset + start, _entry(header, offset + end, line)
            offset, line = offset + len(chunk), line + chunk.count(b"\n", counted)


def has_header(path: Path, within: int) -> bool:
    """Whether a dump starts among the file's first bytes."""
    with path.open("rb") as file:
        chunks = islice(iter(lambda: file.read(_PROBE), b""), within // _PROBE)
        return any(_MARK in each or _WIDE_MARK in each for each in chunks)


def _opened(path: Path) -> IO[bytes]:
    """PowerShell writes UTF-16, of which a copy is made."""
    file = path.open("rb")
    if file.peek(2)[:2] not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return file
    with file:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        for text in codecs.iterdecode(iter(lambda: file.read(_CHUNK), b""), "utf-16", "replace"):
            copy.write(text.encode())
    copy.seek(0)
    return copy


def _plain(text: bytes) -> bytes:
    text = _COLOUR.sub(b"", text) if b"\x1b" in text else text
    return text.replace(b"\r", b"") if b"\r" in text else text


def _line_prefix(prefix: str, following: bytes) -> re.Pattern[bytes] | None:
    """A CI service puts a time before each line."""
    pattern = re.compile(b"\n" + re.sub(rb"\d+", rb"\\d+", re.escape(prefix.encode())))
    return pattern if prefix.strip() and pattern.match(following) else None


def _entry(header: re.Match[str], start: int, line: int) -> Entry:
    named, anchor = (
        _NAME.fullmatch(_NAMESPACES.sub("", header["rest"]) or "?"),
        _ANCHOR.search(header["rest"]),
    )
    assert named is not None
    is_before, scope = header["when"] == "Before", anchor and (anchor[1] or "")
    return Entry(start, start, line, named["name"], is_before, bool(named["failed"]), scope)
