"""Choosing the reader or writer for a model."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from explorer.dialects.declarations import restore_declarations, with_declarations
from explorer.ir.graph import Graph
from explorer.plugins.dialect import DIALECTS, Dialect, dialect_named, dialects_where, installed_dialects
from explorer.plugins.dumps import Dumps
from explorer.support.arguments import check_options, user_path
from explorer.support.errors import ModelError
from explorer.support.garbage_collection import collector_paused
from explorer.support.wrong_files import describe_non_model, read_head

_as_read: WeakSet[Graph] = WeakSet()


def read_model(source: object, **options: Any) -> Graph:
    """Read a file, a folder that holds one model, or a framework's in-memory model with its options."""
    with collector_paused():
        if not isinstance(source, str | os.PathLike):
            dialect = _dialect_of_object(source)
            check_options("load", options, dialect.object_options)
            return restore_declarations(dialect.read_object(source, options))
        check_options("load", options, ())
        if str(source).startswith(("http://", "https://")):
            raise ModelError(f"{source}: nothing is fetched from the network; download the file first")
        path = user_path(source)
        if (found := read_dumps(path)) and (count := sum(bool(each.read) for each in found.passes)) > 1:
            raise ModelError(f"{path}: not one model, but {count:,} steps of dumps; open it with explore")
        try:
            if path.is_dir():
                path = _only_model_in(path)
            graph = restore_declarations(_reader_of(path).read_file(path))
        except OSError as error:
            raise ModelError(f"{path}: {error.strerror or error}") from error
        _as_read.add(graph)
        return graph


def read_dumps(source: object) -> Dumps | None:
    """None unless it is the path of a log or folder that a dialect knows as a series of dumps."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = user_path(source)
    try:
        exists = path.is_dir() or path.is_file()
        asked = [each for each in installed_dialects() if exists or path.name.startswith(each.dump_prefixes)]
        if path.is_file() and (named := dialects_with_suffix(path)):
            asked = [
                each for each in asked if each in named or path.name.lower().endswith(each.dump_suffixes)
            ]
        for dialect in asked:
            try:
                if (found := dialect.dumps(path)) is not None:
                    return found
            except Exception as error:  # Another package's fault must not keep the file from the others.
                if DIALECTS.is_built_in(dialect.name) or isinstance(error, ModelError):
                    raise
    except OSError as error:
        raise ModelError(f"{path}: {error.strerror or error}") from error
    return None


def file_of(graph: Graph) -> Path | None:
    """The file that reads as this very graph. One made from it keeps `header.path`, but has no file."""
    return graph.header.path if graph in _as_read else None


def write_model(graph: Graph, target: str | os.PathLike[str]) -> None:
    path = user_path(target)
    try:
        with collector_paused():
            dialect_named(graph.header.dialect).write_file(with_declarations(graph), path)
    except OSError as error:
        raise ModelError(f"{path}: cannot be saved: {error.strerror or error}") from error


@contextmanager
def saved_copy(graph: Graph, name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="explorer-") as folder:
        write_model(graph, path := Path(folder, name))
        yield path


def imported_framework(name: str) -> Any:
    """The module, which the user must have imported: doing so here could send its telemetry."""
    if (framework := sys.modules.get(name)) is None:
        raise ModelError(f"the function is to get a model of {name}'s own, so import {name} first")
    return framework


def dialects_with_suffix(path: Path) -> list[Dialect]:
    """With its usual owner last."""
    name = path.name.lower()
    named = (each for each in installed_dialects() if name.endswith(each.suffixes + each.other_suffixes))
    return sorted(named, key=lambda each: name.endswith(each.suffixes))


def _reader_of(path: Path) -> Dialect:
    if not path.exists():
        cause = f"it links to {path.readlink()}, which is gone" if path.is_symlink() else "no such file"
        raise ModelError(f"{path}: {cause}")
    if not path.is_file():
        raise ModelError(f"{path}: not a regular file")
    owner = _owner_of(path)
    # The usual owner of a suffix says what is wrong with a file that is nobody's.
    dialect = owner or next(reversed(dialects_with_suffix(path)), None)
    if dialect is None:
        raise _unclaimed(f"{path}: not a model file that can be read (expected {_known_suffixes()})")
    if not (owner and _has_signature(owner, path)) and (what := describe_non_model(read_head(path))):
        raise ModelError(f"{path}: not a model: the file is {what}")
    return dialect


def _owner_of(path: Path) -> Dialect | None:
    """The dialect that recognises the file, or else one that has its suffix and cannot tell."""
    named, unsure = dialects_with_suffix(path), None
    signed = [each for each in DIALECTS.working() if _has_signature(each, path)]
    for dialect in dict.fromkeys(signed + named):
        try:
            answer = dialect.recognises(path)
        except Exception:
            if DIALECTS.is_built_in(dialect.name):
                raise
            # Another package's fault must not keep the file from the others.
            answer = None
        if answer:
            return dialect
        if answer is None and dialect in named:
            unsure = dialect
    return unsure


def _has_signature(dialect: Dialect, path: Path) -> bool:
    return dialect.signature is not None and bool(re.match(dialect.signature, read_head(path), re.DOTALL))


def _dialect_of_object(model: object) -> Dialect:
    for dialect in dialects_where(lambda each: each.owns(model)):
        return dialect
    raise _unclaimed(f"cannot read a {type(model).__name__}: expected a path, a Graph or a model object")


def model_files(folder: Path) -> list[Path]:
    """Without hidden files, such as the `._model.onnx` that macOS adds to an archive."""
    try:
        shown = (path for path in folder.iterdir() if not path.name.startswith("."))
        return sorted(path for path in shown if path.is_file() and _owner_of(path))
    except OSError as error:
        raise ModelError(f"{error.filename or folder}: {error.strerror}") from error


def _only_model_in(folder: Path) -> Path:
    models = model_files(folder)
    if not models:
        raise _unclaimed(f"{folder}: the folder holds no model ({_known_suffixes()})")
    # Converters leave `model.ort` or `model.with_runtime_opt.ort` beside `model.onnx`.
    originals = tuple(f"{path.stem}." for path in models if _has_usual_suffix(path))
    models = [path for path in models if _has_usual_suffix(path) or not path.name.startswith(originals)]
    if len(models) > 1:
        names = ", ".join(path.name for path in models[:8])
        raise ModelError(f"{folder}: the folder holds {len(models)} models ({names}); name one")
    return models[0]


def _has_usual_suffix(path: Path) -> bool:
    dialect = _owner_of(path)
    return dialect is not None and path.name.lower().endswith(dialect.suffixes)


def _known_suffixes() -> str:
    known = (suffix for each in installed_dialects() for suffix in each.suffixes + each.other_suffixes)
    return ", ".join(dict.fromkeys(known))


def _unclaimed(message: str) -> ModelError:
    """The model may be for a dialect that failed to load."""
    return ModelError("; ".join([message, *map(str, DIALECTS.failures.values())]))
