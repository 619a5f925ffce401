"""What a pass is."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.plugins.dialect import Dialect, dialect_named, dialects_where
from explorer.support.errors import PassError

# Takes a Rewriter and keyword options. It edits through the rewriter, or returns a whole new graph.
PassFunction = Callable[..., Graph | None]

# By the type of an option's default: what else it takes.
_OPTION_KINDS: dict[type, tuple[Any, str]] = {
    bool: (Integral | np.bool_, "True or False"),
    int: (Real, "a number"),
    float: (Real, "a number"),
}


class Condition(NamedTuple):
    """Checked just before a pass runs, on the graph and the pass's options."""

    holds: Callable[[Graph, Mapping[str, Any]], bool]
    otherwise: str  # Why the pass is skipped.


@dataclass(frozen=True)
class Phase:
    """How neighbouring passes of a pipeline repeat.

    "saturate" sweeps them until a sweep changes nothing. "restart" returns to the first after any
    change. Either gives up after `bound` returns.
    """

    name: str
    mode: Literal["once", "saturate", "restart"] = "once"
    bound: int = 20

    def __post_init__(self) -> None:
        if self.mode not in ("once", "saturate", "restart"):
            raise PassError(f"phase '{self.name}': mode is once, saturate or restart, not {self.mode!r}")


class Definition(NamedTuple):
    """How a user made a pass: `explorer.decorator(*arguments, **keywords)(function)`."""

    decorator: str
    arguments: tuple[Any, ...]
    keywords: Mapping[str, Any]
    function: Callable[..., Any]


@dataclass(frozen=True, eq=False, repr=False)
class Pass:
    """A named change to a graph, with its options and its place in a pipeline."""

    name: str
    function: PassFunction
    doc: str = ""
    defaults: Mapping[str, Any] = field(default_factory=dict)  # Every option that it takes.
    options: Mapping[str, Any] = field(default_factory=dict)  # Those that were set.
    enabled: bool = True
    conditions: tuple[Condition, ...] = ()
    run_after: tuple[str, ...] = ()  # Names of passes or anchors.
    run_before: tuple[str, ...] = ()
    stage: Literal["Load", "Front", "Middle", "Back"] | None = None  # Keeps it between that pair of anchors.
    phase: Phase | None = None
    dialects: tuple[str, ...] = ()  # Empty for all.
    only_if_listed: bool = False  # It is for the dialects that list it among their passes.
    needs_shapes: bool = False  # Inference is brought up to date first.
    changes_results: bool | Callable[[Mapping[str, Any]], bool] = False  # Verification starts afresh.
    concerns: Callable[[Graph], bool] = lambda graph: True  # If not, a default pipeline leaves it out.
    built_in: bool = True
    is_edit: bool = False  # It changes what its options name, and may leave the model broken.
    required: tuple[str, ...] = ()  # The options that it cannot do without.
    at: frozenset[NodeId] | None = None  # The only nodes at which it may start a rewrite.
    definition: Definition | None = None
    model_function: Callable[..., Any] | None = None  # The function from model to model that it stands for.

    @property
    def summary(self) -> str:
        return self.doc.partition("\n\n")[0].replace("\n", " ")

    @property
    def starts_baseline(self) -> bool:
        return self.changes_results(self.options) if callable(self.changes_results) else self.changes_results

    def with_options(self, **options: Any) -> "Pass":
        for name, given in options.items():
            if name not in self.defaults:
                known = ", ".join(self.defaults) or "none"
                hint = "".join(
                    f"; did you mean '{each}'?" for each in get_close_matches(name, self.defaults, 1)
                )
                raise PassError(f"pass '{self.name}' has no option '{name}' (its options: {known}){hint}")
            kind, words = _OPTION_KINDS.get(type(self.defaults[name]), (object, ""))
            if not isinstance(given, kind):
                raise PassError(f"pass '{self.name}': {name} is {words}, not {given!r}")
        return replace(self, options={**self.options, **_detached(options)}) if options else self

    def check_complete(self) -> None:
        if missing := [name for name in self.required if name not in self.options]:
            raise PassError(f"pass '{self.name}' needs {' and '.join(f'`{name}`' for name in missing)}")

    def switched(self, enabled: bool) -> "Pass":
        return replace(self, enabled=enabled)

    def within(self, phase: Phase | None) -> "Pass":
        return replace(self, phase=phase)

    def skip_reason(self, graph: Graph) -> str | None:
        if not self.enabled:
            return "it is switched off"
        dialects = self.dialects
        if self.only_if_listed and not self._is_listed_by(dialect_named(graph.header.dialect)):
            dialects = tuple(each.name for each in dialects_where(self._is_listed_by))
        if dialects and graph.header.dialect not in dialects:
            return f"it is for {' and '.join(dialects)} graphs"
        options = {**self.defaults, **self.options}
        return next((check.otherwise for check in self.conditions if not check.holds(graph, options)), None)

    def _is_listed_by(self, dialect: Dialect) -> bool:
        return any(each.function is self.function for listed in dialect.passes() or () for each in listed)

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={value!r}" for name, value in self.options.items())
        return f"{self.name}({options})" if options else self.name


def _detached(given: Any) -> Any:
    """History keeps a pass's options, so the caller's later edits must not reach them."""
    if isinstance(given, np.ndarray) and given.flags.writeable:
        return given.copy()
    if type(given) is dict:
        return {key: _detached(each) for key, each in given.items()}
    return type(given)(map(_detached, given)) if type(given) in (list, tuple) else given


def graph_pass(name: str | None = None, **declared: Any) -> Callable[[PassFunction], Pass]:
    """Make a pass of a function. Its keyword-only parameters are the options, and all need defaults."""

    def make(function: PassFunction) -> Pass:
        defaults = function.__kwdefaults__ or {}
        return Pass(name or function.__name__, function, inspect.getdoc(function) or "", defaults, **declared)

    return make
