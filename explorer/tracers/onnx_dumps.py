"""Dumps for the tools that work on a ModelProto."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable
from pathlib import Path

import onnx
from google.protobuf.message import EncodeError

from explorer.tracers import events

_DUMP = Path("dump.onnx")


class Dumps:
    def __init__(self) -> None:
        self._last: bytes | None = None

    def run(self, name: str, job: Callable[[], onnx.ModelProto], total: int | None = None) -> onnx.ModelProto:
        events.started(name, total)
        start = time.perf_counter()
        model = job()
        self.finish(name, time.perf_counter() - start, model)
        return model

    def finish(self, name: str, seconds: float | None, model: onnx.ModelProto) -> None:
        data = _encoded(model)
        last, self._last = self._last, data and hashlib.sha256(data).digest()
        events.finished(name, seconds, None if data and last == self._last else save(model, data))
        events.discard(Path(), "dump.*")


def save(model: onnx.ModelProto, data: bytes | None = None) -> Path:
    if (data := data or _encoded(model)) is not None:
        _DUMP.write_bytes(data)
    else:
        copy = onnx.ModelProto()  # Saving moves the weights out of the model.
        copy.CopyFrom(model)
        onnx.save(copy, _DUMP, save_as_external_data=True, location="dump.data", convert_attribute=True)
    return _DUMP.absolute()


def _encoded(model: onnx.ModelProto) -> bytes | None:
    """None past protobuf's 2 GB."""
    try:
        data: bytes = model.SerializeToString()
    except (ValueError, EncodeError):
        return None
    return data if len(data) < onnx.checker.MAXIMUM_PROTOBUF else None
