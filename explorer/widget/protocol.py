"""The requests that a page can make, and what an exported page does with each."""

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any, Concatenate, Generic, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

import msgspec

from explorer.support.errors import ExplorerError
from explorer.widget.jobs import Jobs
from explorer.widget.viewer import Viewer

Kind: TypeAlias = Literal[
    "live",  # It needs a kernel.
    "command",  # It changes the session, so it waits its turn. One that is cancelled answers None.
    "recorded",  # An exported page has its answers.
    "inherited",  # The same, but an answer about a `graph` holds for later ones until another is recorded.
    "listing",  # An exported page has the whole list, and narrows it by `text`, `tag` and `most`.
    "worked out",  # An exported page answers it in `frontend/src/offline/`.
]

Params = ParamSpec("Params")
Answer = TypeVar("Answer")
Key = TypeVar("Key")


class Recorded(NamedTuple):
    """What an exported page carries of a request or a table."""

    name: str
    key: object
    answer: object


class Request(Generic[Params, Answer]):
    """A handler's signature declares the request: its parameters after the viewer, and its reply."""

    def __init__(self, handler: Callable[Concatenate[Viewer, Params], Answer], kind: Kind) -> None:
        self.name, self.kind, self.handle = handler.__name__, kind, handler
        REQUESTS[self.name] = self

    @cached_property
    def struct(self) -> type[msgspec.Struct]:
        _, *parameters = inspect.signature(self.handle).parameters.values()
        fields = [
            (each.name, each.annotation, msgspec.NODEFAULT if each.default is each.empty else each.default)
            for each in parameters
        ]
        return msgspec.defstruct(self.name, fields, forbid_unknown_fields=True)

    def record(self, viewer: Viewer, *unused: Params.args, **params: Params.kwargs) -> Recorded:
        return self.record_as(self.handle(viewer, *unused, **params), *unused, **params)

    def record_as(self, answer: Answer, *unused: Params.args, **params: Params.kwargs) -> Recorded:
        """Parameters are given by name, as the page gives them."""
        return Recorded(self.name, [params[name] for name in sorted(params)], answer)


class Table(Generic[Key, Answer]):
    """Data that only an exported page has, to work answers out from."""

    def __init__(self, name: str) -> None:
        self.name = name
        TABLES[name] = self

    def record(self, key: Key, entry: Answer) -> Recorded:
        return Recorded(self.name, key, entry)


Recorder: TypeAlias = Callable[[Viewer, bool], Iterable[Recorded]]

REQUESTS: dict[str, Request[..., Any]] = {}
TABLES: dict[str, Table[Any, Any]] = {}
RECORDERS: list[Recorder] = []


def request(kind: Kind) -> Callable[[Callable[Concatenate[Viewer, Params], Answer]], Request[Params, Answer]]:
    """Let the page call a handler by its name."""
    return lambda handler: Request(handler, kind)


def recorder(record: Recorder) -> Recorder:
    """Have `record(viewer, weights)` supply answers to exported pages; `weights` allows large data."""
    RECORDERS.append(record)
    return record


def answer(viewer: Viewer, method: str, params: Mapping[str, object]) -> object:
    """Check a request, and handle it. A command gives a Future."""
    if (asked := REQUESTS.get(method)) is None:
        raise ExplorerError(f"there is no request '{method}'")
    try:
        checked = msgspec.structs.asdict(msgspec.convert(params, asked.struct))
    except msgspec.ValidationError as error:
        raise ExplorerError(f"request '{method}' is malformed: {error}") from error
    if asked.kind != "command":
        return asked.handle(viewer, **checked)
    return viewer.remembered(Jobs, viewer).submit(method, lambda: asked.handle(viewer, **checked))


_encode = msgspec.json.Encoder(enc_hook=float).encode  # For numpy's numbers.


def encode(data: object) -> str:
    """NaN and infinity are not JSON, and become null: handlers send them as text."""
    try:
        return _encode(data).decode()
    except UnicodeEncodeError:  # A name that is not valid Unicode.
        return json.dumps(msgspec.to_builtins(data, enc_hook=float), separators=(",", ":"), allow_nan=False)
