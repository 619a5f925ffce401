"""A model file without the data of its large tensors.

Only messages big enough to hold such a tensor are entered. Its data gives way to a short note, in
`raw_data`, of where the data lies; protobuf parses the rest.
"""

import secrets
import struct

from explorer.dialects.raw import MAX_PROTO_BYTES
from explorer.ir.tensor import SMALL_BYTES
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError

# Random, so that no file can forge a note.
MARK = secrets.token_bytes(12)
NOTE = struct.Struct(f"<{len(MARK)}sBQQ")  # The mark, then the data's field number, offset and size.

MAX_NESTING = 30  # Of bodies. Protobuf stops at 100 messages, and a body takes three.
TOO_DEEP = f"bodies are nested more than {MAX_NESTING} deep"
DAMAGED = "not an ONNX model, or a damaged one"

RAW_DATA = 9
_DATA_FIELDS = frozenset({4, 5, 6, 7, RAW_DATA, 10, 11})
_STRING_DATA = 6
_WAYS_TO_TENSORS = {  # For each kind of message, by field number, the kinds inside it that may hold one.
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor", 15: "sparse"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph", 10: "tensor", 11: "graph", 22: "sparse", 23: "sparse"},
    "sparse": {1: "tensor", 2: "tensor"},
}
_FIXED_SIZES = {1: 8, 5: 4}  # By wire type.
LONGEST_HEADER = 20
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1 << 12, 1 << 20


def skim(file: WeightFile) -> bytes:
    """The model without the data of its large tensors, for protobuf to parse.

    Only messages big enough to hold such a tensor are entered. Its data gives way to a short note, in
    `raw_data`, of where the data lies.
    """
    return _Skimmer(file).message("model", 0, file.size, 0)


def note(number: int, offset: int, size: int) -> bytes:
    """The `raw_data` of a tensor whose data lies in the file."""
    return NOTE.pack(MARK, number, offset, size)


def field_header(number: int, size: int) -> bytes:
    """What precedes a length-delimited field's content."""
    header = bytearray()
    for integer in number << 3 | 2, size:
        while integer > 127:
            header.append(integer & 127 | 128)
            integer >>= 7
        header.append(integer)
    return bytes(header)


class _Skimmer:
    """Reads the file through a window of bytes, which starts at `_base`."""

    def __init__(self, file: WeightFile) -> None:
        self._file = file
        self._window = b""
        self._base = 0
        self._kept = 0

    def message(self, kind: str, start: int, end: int, depth: int) -> bytes:
        if depth > 3 * MAX_NESTING + 6:
            raise ModelError(TOO_DEEP)
        if kind == "tensor":
            return self._tensor(start, end)
        ways, pieces = _WAYS_TO_TENSORS[kind], []
        at = copied = start
        while at < end:
            number, head, content, at = self._next_field(at, end, SMALL_BYTES)
            if at - content > SMALL_BYTES and number in ways:
                pieces.append(self._copy(copied, head))
                inner = self.message(ways[number], content, at, depth + 1)
                pieces += field_header(number, len(inner)), inner
                copied = at
        pieces.append(self._copy(copied, end))
        return b"".join(pieces)

    def _tensor(self, start: int, end: int) -> bytes:
        data = None
        at = start
        while at < end:
            number, head, content, at = self._next_field(at, end, -1)
            if number in _DATA_FIELDS:
                if data or number == _STRING_DATA or at - content <= SMALL_BYTES:
                    return self._copy(start, end)  # The data is not one run of bytes.
                data = number, head, content, at
        if data is None:
            return self._copy(start, end)
        number, head, content, stop = data
        field = field_header(RAW_DATA, NOTE.size) + note(number, content, stop - content)
        return self._copy(start, head) + field + self._copy(stop, end)

    def _next_field(self, at: int, end: int, larger_than: int) -> tuple[int, int, int, int]:
        """Number, start, content start and end of the next field above that size, or else of the last."""
        # This passes over every node, so the usual headers are decoded in place: a length-delimited field
        # with a tag of one byte and a size of one or two. Positions count from the window's start.
        window, base = self._window, self._base
        at, end = at - base, end - base
        safe = len(window) - LONGEST_HEADER if at >= 0 else at - 1
        while True:
            if at > safe:
                self._slide(base + at)
                window, base, at, end = self._window, self._base, 0, end - at
                safe = len(window) - LONGEST_HEADER
            head = at
            tag, size = window[at], window[at + 1]
            if tag & 0x87 == 2 and tag > 7 and size < 128:
                at += 2
            elif tag & 0x87 == 2 and tag > 7 and window[at + 2] < 128:
                size += (window[at + 2] << 7) - 128
                at += 3
            else:
                tag, size, at = read_header(window, at)
            at += size
            if at > end:
                if base + at > self._file.size:
                    raise ModelError(
                        f"the file is truncated, or not an ONNX model: a field at byte {base + head:,} "
                        f"needs {base + at:,} bytes, but there are {self._file.size:,}"
                    )
                raise ModelError(f"{DAMAGED}: the field at byte {base + head:,} overruns its message")
            if size > larger_than or at == end:
                return tag >> 3, base + head, base + at - size, base + at

    def _slide(self, to: int) -> None:
        # Reading ahead pays among nodes, and is wasted among weights.
        adjacent = 0 <= to - self._base <= len(self._window) + SMALL_BYTES
        size = min(max(2 * len(self._window) * adjacent, _SMALLEST_WINDOW), _LARGEST_WINDOW)
        self._window = self._file.read(to, min(size, self._file.size - to)).ljust(size, b"\0")
        self._base = to

    def _copy(self, start: int, end: int) -> bytes:
        self._kept += end - start
        if self._kept > MAX_PROTO_BYTES:
            raise ModelError(f"{DAMAGED}: it holds more than 2 GB besides its weights")
        if self._base <= start and end <= self._base + len(self._window):
            return self._window[start - self._base : end - self._base]
        return self._file.read(start, end - start) if end > start else b""


def read_header(window: bytes, at: int) -> tuple[int, int, int]:
    """Any field's tag, content size and content start."""
    tag, at = _varint(window, at)
    wire_type = tag & 7
    if tag < 8 or wire_type not in (0, 1, 2, 5):
        raise ModelError(f"{DAMAGED}: it is not valid protobuf")
    if wire_type in _FIXED_SIZES:
        return tag, _FIXED_SIZES[wire_type], at
    integer, after = _varint(window, at)
    return (tag, integer, after) if wire_type == 2 else (tag, after - at, at)


def _varint(window: bytes, at: int) -> tuple[int, int]:
    integer = 0
    for index in range(10):
        byte = window[at + index]
        integer |= (byte & 127) << 7 * index
        if byte < 128:
            return integer, at + index + 1
    raise ModelError(f"{DAMAGED}: it is not valid protobuf")
