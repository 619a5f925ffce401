"""Runs in the worker: packs a flatbuffer with LiteRT's own bindings, and runs it on the interpreter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import ai_edge_litert
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from explorer.runtime.remote.wire import bits_dtype

_ALIGNMENT = 64
_CHUNK = 1 << 24
_LACKING = re.compile(
    r"unresolved custom op|Select TensorFlow op|Didn't find op|not supported|Unsupported|unsupported"
)
_NODE = re.compile(r"Node number (\d+) \((\w+)\) failed to \w+\.\s*$")


def version() -> str:
    return f"LiteRT {ai_edge_litert.__version__}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    if settings["precision"] != "f32":
        raise ValueError(f"LiteRT computes in the model's own types, not in {settings['precision']!r}")
    if settings["device"].upper() != "CPU":
        raise ValueError(f"LiteRT is run only on the CPU, not on {settings['device']!r}")
    if settings["extensions"]:
        raise ValueError("LiteRT loads no libraries of custom ops")
    _write(model)
    # Its default delegate, XNNPACK, is what optimises a model when it is deployed.
    kernels = (
        OpResolverType.AUTO if settings["optimize"] else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    )
    with _explained(model["labels"]):
        interpreter = Interpreter(model["path"], experimental_op_resolver_type=kernels)
    tensors = model["model"]["Subgraphs"][0]["Tensors"]
    inputs, outputs, initial, labels = (model[key] for key in ("inputs", "outputs", "initial", "labels"))
    ports = {each["index"]: each["dtype"] for each in interpreter.get_input_details()}
    shapes = {index: tuple(tensors[index]["Shape"]) for index in inputs}
    is_allocated = False

    def run(arrays: list[Any]) -> list[Any]:
        nonlocal is_allocated
        feed = [*zip(inputs, arrays, strict=True), *initial]
        with _explained(labels):
            for index, array in feed:
                if shapes.get(index, array.shape) != array.shape:
                    interpreter.resize_tensor_input(index, np.array(array.shape, np.int32))
                    shapes[index], is_allocated = array.shape, False
            if not is_allocated:
                interpreter.allocate_tensors()
                is_allocated = True
            for index, array in feed:
                interpreter.set_tensor(index, _for_runtime(array, ports.get(index)))
            interpreter.invoke()
            return [_for_kernel(interpreter.get_tensor(index)) for index in outputs]

    return run


@contextmanager
def _explained(labels: list[str]) -> Iterator[None]:
    """LiteRT counts the nodes of the part that it was given, so they are named instead."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        message = " ".join(str(error).split())
        found = _NODE.search(message)
        if found and int(found[1]) < len(labels) and labels[int(found[1])].startswith(found[2]):
            message = f"{labels[int(found[1])]}: {message[: found.start()].strip() or 'it failed'}"
        raise (NotImplementedError if _LACKING.search(message) else RuntimeError)(message) from None


def _write(model: dict[str, Any]) -> None:
    """The weights go behind the flatbuffer, which could not hold more than 2 GB of them."""
    root, sources = _object(model["model"]), model["buffers"]
    sizes = [each[2] if isinstance(each, tuple) else len(each) for each in sources]

    def packed(start: int) -> bytes:
        root.buffers = [schema.BufferT()]
        for size in sizes:
            root.buffers.append(buffer := schema.BufferT())
            buffer.offset, buffer.size, start = start, size, _aligned(start + size)
        builder = flatbuffers.Builder()
        builder.Finish(root.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    with open(model["path"], "wb") as file:
        file.write(packed(_aligned(len(packed(_ALIGNMENT)))))  # Its length does not depend on the offsets.
        for source, buffer in zip(sources, root.buffers[1:], strict=True):
            file.seek(buffer.offset)
            _copy(source, file)
        file.write(bytes(_ALIGNMENT))  # XNNPACK reads a little past the end of a tensor.


def _aligned(position: int) -> int:
    return position + -position % _ALIGNMENT


def _copy(source: Any, target: IO[bytes]) -> None:
    if not isinstance(source, tuple):
        target.write(source.tobytes())
        return
    path, offset, size = source
    with open(path, "rb") as file:
        file.seek(offset)
        for done in range(0, size, _CHUNK):
            target.write(file.read(min(_CHUNK, size - done)))


def _object(fields: Any) -> Any:
    """What the bindings pack, from its fields by accessor."""
    if isinstance(fields, list):
        return [_object(each) for each in fields]
    if not isinstance(fields, dict):
        return fields
    made = getattr(schema, f"{fields['table']}T")()
    for name, value in fields.items():
        if name != "table":
            setattr(made, name[0].lower() + name[1:], _object(value))
    return made


def _for_runtime(array: Any, dtype: Any) -> Any:
    if array.dtype.hasobject:
        texts = [each.encode() if isinstance(each, str) else each for each in array.flat]
        return np.array(texts, object).reshape(array.shape)
    return array.view(dtype) if array.dtype.names else array


def _for_kernel(result: Any) -> Any:
    """Strings decoded, and types that numpy lacks as their bits."""
    array = np.array(result, object) if isinstance(result, bytes) else np.asarray(result)
    if array.dtype.kind in "OS":
        return np.array([_text(each) for each in array.flat], object).reshape(array.shape)
    is_plain = array.dtype.type.__module__ == "numpy"
    return array if is_plain else array.view(bits_dtype(array.dtype.name, array.itemsize))


def _text(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return bytes(data)
