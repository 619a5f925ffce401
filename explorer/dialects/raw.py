"""The raw bytes in model files, whatever the format."""

from collections.abc import Iterator

from explorer.ir.tensor import Stored

MAX_PROTO_BYTES = 2**31 - 1
CHUNK_BYTES = 1 << 24


def chunks(stored: Stored) -> Iterator[bytes]:
    """The bytes a piece at a time, so that copying a tensor of any size takes little memory."""
    for start in range(0, stored.size, CHUNK_BYTES):
        yield stored.file.read(stored.offset + start, min(CHUNK_BYTES, stored.size - start))


def text_or_bytes(data: bytes) -> str | bytes:
    """Formats keep text and binary data in the same fields. What is not UTF-8 stays bytes."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data
