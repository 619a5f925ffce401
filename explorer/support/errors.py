"""Errors that bad input causes."""

from collections.abc import Iterator
from contextlib import contextmanager


class ExplorerError(Exception):
    """Base of every error that bad input causes. Its message names the file, place and cause."""


class ArgumentError(ExplorerError, TypeError):
    """A call was given something of the wrong kind."""


class ModelError(ExplorerError):
    """A model cannot be read or written."""


class WeightsError(ExplorerError):
    """A tensor's data is missing, or its file has changed."""


class UnknownNameError(ExplorerError, KeyError):
    """No value, node, variable or pass has the name asked for."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would wrap the sentence in quotes.


class PassError(ExplorerError):
    """A pass cannot be set up, raised, or left an invalid graph. The session is as it was."""


class Cancelled(ExplorerError):
    """The user stopped a long job."""


class PluginError(ExplorerError):
    """An installed dialect, backend or tracer cannot be loaded, or lacks a part that was needed."""


class Decline(Exception):
    """Raised inside a rewrite to take its edits back and record why."""


@contextmanager
def model_errors(place: object, *others: type[Exception]) -> Iterator[None]:
    """Put the place before the message of a ModelError, or of one of the others, which then becomes one."""
    caught: tuple[type[Exception], ...] = (ModelError, *others)
    try:
        yield
    except caught as error:
        raise ModelError(f"{place}: {error}") from error
