"""Reading a transformations config."""

import json
import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple

from explorer.support.arguments import user_path
from explorer.support.errors import ExplorerError
from explorer.support.wrong_files import describe_non_model

MAX_BYTES = 64 << 20
_MATCH_SECONDS = 2

_KINDS = ("scope", "points", "general")
_FLAGS = ("include_inputs_to_sub_graph", "include_outputs_to_sub_graph")
_FIELDS = ("id", "match_kind", "instances", "inputs", "outputs", "custom_attributes", "op", *_FLAGS)
_LEADING_FLAGS = re.compile(r"\(\?([aimsux]+)\)")


class ConfigError(ExplorerError):
    """A transformations config cannot be read, or contradicts the graph."""


class Port(NamedTuple):
    node: str  # A regular expression that continues the instance's.
    port: int


class Entry(NamedTuple):
    id: str
    match_kind: str
    custom_attributes: Mapping[str, Any]
    op: str | None = None
    instances: tuple[str, ...] = ()
    inputs: tuple[tuple[Port, ...], ...] = ()
    outputs: tuple[Port, ...] = ()
    start_points: tuple[str, ...] = ()
    end_points: tuple[str, ...] = ()
    includes_inputs: bool = True
    includes_outputs: bool = True


def read_config(source: str | os.PathLike[str]) -> list[Entry]:
    path = user_path(source)
    listed = _read_json(path)
    if isinstance(listed, dict) and "id" in listed:  # One entry, saved without the list around it.
        listed = [listed]
    if not isinstance(listed, list):
        raise ConfigError(f"{path}: a transformations config is a JSON list of entries")
    entries = []
    for number, fields in enumerate(listed, 1):
        try:
            entries.append(parse_entry(fields))
        except ConfigError as error:
            name = fields.get("id") if isinstance(fields, dict) else None
            place = f"entry {number} ('{name}')" if isinstance(name, str) else f"entry {number}"
            raise ConfigError(f"{path}: {place}: {error}") from None
    return entries


def parse_entry(given: object) -> Entry:
    if not isinstance(given, dict):
        raise ConfigError("it should be an object")
    fields = {name: each for name, each in given.items() if each is not None}
    for name in fields.keys() - _FIELDS:  # Others, such as "comment", are harmless.
        if meant := get_close_matches(name.lower().strip(), set(_FIELDS) - fields.keys(), 1, 0.8):
            raise ConfigError(f"'{name}' is not a field; did you mean '{meant[0]}'?")
    name, kind = _text(fields, "id"), _text(fields, "match_kind")
    if kind not in _KINDS:
        raise ConfigError(f"'match_kind' is scope, points or general, not '{kind}'")
    attributes = fields.get("custom_attributes", {})
    if not isinstance(attributes, dict):
        raise ConfigError("'custom_attributes' should be an object")
    entry = Entry(name, kind, attributes, _text(fields, "op") if "op" in fields else None)
    if kind == "general":
        if entry.op is not None:
            raise ConfigError("a general entry selects no nodes, so it cannot have 'op'")
        return entry
    if "instances" not in fields:
        raise ConfigError("it lacks 'instances'")
    return _with_scopes(entry, fields) if kind == "scope" else _with_points(entry, fields)


def grouped(expression: str) -> str:
    """A regular expression as a group, fit to be part of a longer one."""
    flags = _LEADING_FLAGS.match(expression)
    return f"(?{flags[1]}:{expression[flags.end() :]})" if flags else f"(?:{expression})"


class Expression:
    """A regular expression of a config. One that backtracks without end would freeze the kernel."""

    def __init__(self, text: str, shown: str) -> None:
        import regex  # Unlike `re`, it takes a time limit.

        self._shown = shown
        try:
            re.compile(text)  # What is valid is what Model Optimizer accepts.
            self._pattern = regex.compile(text)
        except (re.error, regex.error, OverflowError, RecursionError) as error:
            cause = getattr(error, "msg", error)
            raise ConfigError(f"'{shown}' is not a regular expression: {cause}") from None

    def match(self, name: str, how: Literal["match", "fullmatch", "search"] = "match") -> Any:
        try:
            return getattr(self._pattern, how)(name, timeout=_MATCH_SECONDS)
        except TimeoutError:
            raise ConfigError(
                f"'{self._shown}' takes too long to match '{name[:200]}'; avoid repeats within repeats"
            ) from None


def _read_json(path: Path) -> Any:
    try:
        if not path.is_file():
            raise ConfigError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path}: a transformations config holds at most {MAX_BYTES >> 20} MB")
        data = path.read_bytes()
        if (what := describe_non_model(data)) is not None:
            raise ConfigError(f"{path}: not a transformations config: the file is {what}")
        return json.loads(data, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror or error}") from error
    except RecursionError:
        raise ConfigError(f"{path}: the JSON is nested too deeply") from None
    except ValueError as error:
        raise ConfigError(f"{path}: not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, each in pairs:
        if found.setdefault(name, each) is not each and found[name] != each:
            raise ValueError(f"'{name}' is given twice in one object")
    return found


def _text(fields: Mapping[str, Any], name: str) -> str:
    if name not in fields:
        raise ConfigError(f"it lacks '{name}'")
    text = fields[name]
    if not isinstance(text, str) or not text.strip() or not text.isprintable():
        raise ConfigError(f"'{name}' should be a name, not {json.dumps(text)[:40]}")
    return text.strip()


def _names(listed: object, what: str) -> tuple[str, ...]:
    listed = [listed] if isinstance(listed, str) else listed
    if not isinstance(listed, list) or not all(isinstance(each, str) and each for each in listed):
        raise ConfigError(f"{what} should be a list of strings that are not empty")
    if not listed:
        raise ConfigError(f"{what} is empty")
    return tuple(listed)


def _list(listed: object, what: str) -> list[Any]:
    if not isinstance(listed, list):
        raise ConfigError(f"{what} should be a list")
    return listed


def _port(fields: object, what: str) -> Port:
    if not isinstance(fields, dict) or not isinstance(fields.get("node"), str):
        raise ConfigError(f'{what} should look like {{"node": "conv$", "port": 0}}')
    port = fields.get("port")
    if isinstance(port, bool) or not isinstance(port, int | float) or port < 0 or port % 1:
        raise ConfigError(f"{what} needs a 'port' that is a whole number, not {json.dumps(port)[:40]}")
    Expression(fields["node"], fields["node"])
    return Port(fields["node"], int(port))


def _with_scopes(entry: Entry, fields: Mapping[str, Any]) -> Entry:
    instances = _names(fields["instances"], "'instances' of a scope entry")
    for each in instances:
        Expression(each, each)
    inputs = tuple(
        tuple(_port(port, f"a port of input {index}") for port in _list(ports, f"input {index}"))
        for index, ports in enumerate(_list(fields.get("inputs", []), "'inputs'"))
    )
    if () in inputs:
        raise ConfigError(f"input {inputs.index(())} lists no ports")
    listed = _list(fields.get("outputs", []), "'outputs'")
    outputs = tuple(_port(port, f"output {index}") for index, port in enumerate(listed))
    return entry._replace(instances=instances, inputs=inputs, outputs=outputs)


def _with_points(entry: Entry, fields: Mapping[str, Any]) -> Entry:
    points = fields["instances"]
    points = points[0] if isinstance(points, list) and len(points) == 1 else points
    if not isinstance(points, dict) or not {"start_points", "end_points"} <= points.keys():
        raise ConfigError("'instances' of a points entry is one object with 'start_points' and 'end_points'")
    flags = [fields.get(name, True) for name in _FLAGS]
    for name, flag in zip(_FLAGS, flags, strict=True):
        if flag not in (True, False):
            raise ConfigError(f"'{name}' is true or false, not {json.dumps(flag)[:40]}")
    return entry._replace(
        start_points=_names(points["start_points"], "'start_points'"),
        end_points=_names(points["end_points"], "'end_points'"),
        includes_inputs=bool(flags[0]),
        includes_outputs=bool(flags[1]),
    )
