"""Reading a Paddle program in either form."""

from pathlib import Path

from explorer.dialects.paddle.legacy.reading import read_program
from explorer.dialects.paddle.pir.reading import read_document
from explorer.ir.graph import Graph
from explorer.support.errors import ModelError

_SNIFFED_BYTES = 512


def is_model(path: Path) -> bool:
    """A model's folder often holds other JSON files."""
    if path.suffix.lower() != ".json":
        return True
    with path.open("rb") as file:
        return b'"base_code"' in file.read(_SNIFFED_BYTES) or path.with_suffix(".pdiparams").is_file()


def read_file(path: Path) -> Graph:
    read = read_document if path.suffix.lower() == ".json" else read_program
    return read(path.read_bytes(), path)


def read_object(model: object) -> Graph:
    raise ModelError("a Paddle program is read from its file; save it with paddle.jit.save first")
