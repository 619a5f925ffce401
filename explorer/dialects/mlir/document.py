"""A parsed module as the plain data that comes back from the parser's process, and asking for it."""

import codecs
import pickle
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from explorer.dialects.parsing import Parser
from explorer.support.wrong_files import read_head

BYTECODE = b"ML\xefR"
OWN_FILE = "-"  # In a frame, the text that was parsed.

Frame: TypeAlias = tuple[str, int, int]  # File, line and column.
Location: TypeAlias = tuple[tuple[str, ...], tuple[Frame, ...]]  # Its names, and its frames, innermost last.
Attributes: TypeAlias = tuple[tuple[str, int], ...]  # Each name with an index into `Document.attributes`.
# Its name, operands, results, attributes, location, regions, and the blocks that it branches to.
Operation: TypeAlias = tuple[
    str, tuple[int, ...], tuple[int, ...], Attributes, Location, "tuple[Region, ...]", tuple[int, ...]
]
BasicBlock: TypeAlias = tuple[list[tuple[int, Location]], list[Operation]]  # Its arguments and ops.
Region: TypeAlias = list[BasicBlock]
# Raw bytes, literals as MLIR prints them, a place in the file (offset, size, whether in hex), or nothing.
Elements: TypeAlias = bytes | str | tuple[int, int, bool] | None


class Document(NamedTuple):
    root: Operation
    values: list[tuple[str, str]]  # The name and the type of each, as MLIR prints them.
    # Numbers, text, tuples and dicts. A tensor is a list of its type, its resource's name and its Elements.
    attributes: list[Any]
    text: bytes  # Without its large constants. Empty unless a location points into it.
    fault: tuple[str, Location] | None  # Why MLIR refuses the module, if it was read unchecked.


PARSER = Parser(Path(__file__).with_name("script.py"), "ir-explorer[mlir]")

_COLOUR = re.compile(rb"\x1b\[[\d;]*[mK]")
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def parse_file(path: Path) -> Document:
    head = read_head(path, 4096)
    if not head.startswith(BYTECODE) and (head.startswith(tuple(_MARKS)) or _COLOUR.search(head)):
        return parse(path.read_bytes(), path)
    return Document(*pickle.loads(PARSER.call(path, "parse", str(path.absolute()))))


def parse(content: str | bytes, source: object) -> Document:
    """`source` is what errors name."""
    return Document(*pickle.loads(PARSER.call(source, "parse", plain(content))))


def plain(content: str | bytes) -> bytes:
    """Bytecode as it is, and text as UTF-8 without colour codes."""
    if isinstance(content, bytes):
        encoding = next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)
        content = content.decode(encoding, "replace") if encoding else content
    if isinstance(content, str):
        content = content.encode(errors="replace")
    if not content.startswith(BYTECODE) and b"\x1b" in content:
        content = _COLOUR.sub(b"", content)
    return content
