"""What a file says of the model as a whole."""

import zipfile
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from explorer.dialects.tflite.subgraphs import Signature
from explorer.dialects.tflite.tables import Damaged, Source, text
from explorer.ir.tensor import SMALL_BYTES, Stored

_DESCRIBED = "TFLITE_METADATA"  # Such a model may have files packed behind it, as a zip.


def read_properties(
    source: Source, model: Any, buffers: Sequence[Stored | None], signatures: Sequence[Signature]
) -> dict[str, str]:
    found = {"description": text(model.Description()), "schema version": str(model.Version())}
    for each in signatures:
        found[f"signature {each.key}"] = f"({', '.join(each.inputs)}) → {', '.join(each.outputs)}"
    for entry in source.each(model, "Metadata"):
        name, index = text(entry.Name()), entry.Buffer()
        if index >= len(buffers):
            raise Damaged(f"the metadata '{name}' names buffer {index:,}, but there are {len(buffers):,}")
        found.setdefault(name, _shown(source, buffers[index]))
    if _DESCRIBED in found:
        with (
            suppress(zipfile.BadZipFile, ValueError, NotImplementedError),
            zipfile.ZipFile(source.file.path) as packed,
        ):
            found["packed files"] = ", ".join(packed.namelist())
    return {name: value for name, value in found.items() if value}


def _shown(source: Source, stored: Stored | None) -> str:
    """Text as it is, and anything else by its size."""
    if stored is None:
        return ""
    data = source.read(stored.offset, stored.size) if stored.size <= SMALL_BYTES else b""
    shown = text(data.rstrip(b"\0"))
    is_text = len(shown) > 1 and "\ufffd" not in shown and "".join(shown.split()).isprintable()
    return shown if is_text else f"{stored.size:,} bytes"
