"""A framework's own model, run as its user would run it while we look at what its modules hand each other."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol, TypeAlias

from explorer.ir.dtypes import Array
from explorer.ir.provenance import SourceFrame

Side: TypeAlias = Literal["input", "output"]


class Call(NamedTuple):
    path: str  # The module's first name. That of the model itself is "".
    class_name: str
    number: int  # Among this module's calls, from 0.
    caller: "Call | None"
    line: SourceFrame | None  # Where the user's code made the call.
    is_foldable: bool = False  # Whether exporters fold it into a layer's weights, as they do a batch norm.


class Handed(Protocol):
    """A tensor that enters or leaves a module. It is the same object each time, until it is written to."""

    @property
    def array(self) -> Array: ...

    def replace(self, array: Array) -> None:
        """The rest of the run goes on with these numbers."""


OnBorder: TypeAlias = Callable[[Call, Side, Sequence[Handed]], None]
OnOperation: TypeAlias = Callable[[Call, Array, SourceFrame | None], None]


class Eager(Protocol):
    @property
    def names(self) -> Mapping[str, str]:
        """Each module's path, with the first name of that module: one can be held in several places."""

    @property
    def has_state(self) -> bool:
        """Whether a run that was kept has changed the model's buffers."""

    def borrowed(self) -> AbstractContextManager[None]:
        """Runs happen inside, and the model is as it was afterwards."""

    def run(
        self,
        inputs: Mapping[str, Array],
        on_border: OnBorder,
        on_operation: OnOperation | None = None,
        keep_state: bool = False,
    ) -> None:
        """Inputs have the graph's names and order. Whatever the model raises becomes a RunError."""
