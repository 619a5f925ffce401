"""Choosing the reader or writer for a model."""

import os
from pathlib import Path
from typing import Protocol, cast
from weakref import WeakSet

from explorer.dialects.declarations import restore_declarations, with_declarations
from explorer.ir.graph import Graph
from explorer.ir.plugins import DIALECTS, Dialect, dialect_part
from explorer.support.arguments import user_path
from explorer.support.errors import ModelError
from explorer.support.garbage_collection import collector_paused
from explorer.support.wrong_files import refuse_non_model


class Reader(Protocol):
    """A dialect's `reader` module. It never infers.

    Where other files share its suffixes, `is_model(path) -> bool` tells them apart by content. It may lie
    in a module `sniffing` instead, so that another format's files do not pay for importing the reader.
    """

    def read_file(self, path: Path) -> Graph: ...

    def read_object(self, model: object) -> Graph: ...


class Writer(Protocol):
    """A dialect's `writer` module."""

    def write_file(self, graph: Graph, path: Path) -> None: ...


_as_read: WeakSet[Graph] = WeakSet()


def read_model(source: object) -> Graph:
    """Read a file, a folder that holds one model, or a framework's in-memory model."""
    with collector_paused():
        if not isinstance(source, str | os.PathLike):
            return restore_declarations(_reader(_dialect_of_object(source)).read_object(source))
        if str(source).startswith(("http://", "https://")):
            raise ModelError(f"{source}: nothing is fetched from the network; download the file first")
        path = user_path(source)
        try:
            if path.is_dir():
                path = _only_model_in(path)
            if not path.exists():
                cause = (
                    f"it links to {path.readlink()}, which is gone" if path.is_symlink() else "no such file"
                )
                raise ModelError(f"{path}: {cause}")
            dialect = dialect_of_file(path)
            if dialect is None:
                raise ModelError(f"{path}: not a model file that can be read (expected {_known_suffixes()})")
            refuse_non_model(path)
            graph = restore_declarations(_reader(dialect).read_file(path))
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror or error}") from error
        _as_read.add(graph)
        return graph


def file_of(graph: Graph) -> Path | None:
    """The file that reads as this very graph. One made from it keeps `header.path`, but has no file."""
    return graph.header.path if graph in _as_read else None


def write_model(graph: Graph, target: str | os.PathLike[str]) -> None:
    path = user_path(target)
    writer = cast(Writer | None, dialect_part(graph.header.dialect, "writer"))
    if writer is None:
        raise ModelError(f"{path}: a graph of the {graph.header.dialect} dialect cannot be saved")
    try:
        with collector_paused():
            writer.write_file(with_declarations(graph), path)
    except OSError as error:
        raise ModelError(f"{path}: cannot be saved: {error.strerror or error}") from error


def dialect_of_file(path: Path) -> Dialect | None:
    """By its suffix and, where formats share that, by its content."""
    named = dialects_named(path)
    if len(named) > 1 and path.is_file():
        # The usual owner of the suffix is asked last, and says what is wrong with a file that is nobody's.
        return next((dialect for dialect in named[:-1] if _recognises(dialect, path)), named[-1])
    return named[-1] if named else None


def dialects_named(path: Path) -> list[Dialect]:
    """Those that use the suffix, with its usual owner last."""
    name = path.name.lower()
    named = (each for each in DIALECTS.values() if name.endswith(each.suffixes + each.other_suffixes))
    return sorted(named, key=lambda each: name.endswith(each.suffixes))


def _recognises(dialect: Dialect, path: Path) -> bool:
    module = dialect_part(dialect.name, "sniffing") or _reader(dialect)
    return bool(getattr(module, "is_model", Path.is_file)(path))


def _reader(dialect: Dialect) -> Reader:
    return cast(Reader, dialect_part(dialect.name, "reader"))


def _dialect_of_object(model: object) -> Dialect:
    # Protobuf classes report a bare module name, so their schema's package counts too.
    schema = getattr(getattr(model, "DESCRIPTOR", None), "full_name", "")
    origins = {str(type(model).__module__).partition(".")[0], str(schema).partition(".")[0]}
    for dialect in DIALECTS.values():
        if origins.intersection(dialect.object_modules):
            return dialect
    raise ModelError(f"cannot read a {type(model).__name__}: expected a path, a Graph or a model object")


def model_files(folder: Path) -> list[Path]:
    """Without hidden files, such as the `._model.onnx` that macOS adds to an archive."""
    try:
        shown = (path for path in folder.iterdir() if not path.name.startswith("."))
        return sorted(path for path in shown if path.is_file() and _is_model(path))
    except OSError as error:
        raise ModelError(f"{error.filename or folder}: {error.strerror}") from error


def _only_model_in(folder: Path) -> Path:
    models = model_files(folder)
    if not models:
        raise ModelError(f"{folder}: the folder holds no model ({_known_suffixes()})")
    # Converters leave `model.ort` or `model.with_runtime_opt.ort` beside `model.onnx`.
    originals = tuple(f"{path.stem}." for path in models if _has_usual_suffix(path))
    models = [path for path in models if _has_usual_suffix(path) or not path.name.startswith(originals)]
    if len(models) > 1:
        names = ", ".join(path.name for path in models[:8])
        raise ModelError(f"{folder}: the folder holds {len(models)} models ({names}); name one")
    return models[0]


def _is_model(path: Path) -> bool:
    dialect = dialect_of_file(path)
    return dialect is not None and _recognises(dialect, path)


def _has_usual_suffix(path: Path) -> bool:
    dialect = dialect_of_file(path)
    return dialect is not None and path.name.lower().endswith(dialect.suffixes)


def _known_suffixes() -> str:
    known = (suffix for each in DIALECTS.values() for suffix in each.suffixes + each.other_suffixes)
    return ", ".join(dict.fromkeys(known))
