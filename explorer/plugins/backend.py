"""What a runtime provides, so that models run on it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from explorer.plugins.discovery import Installed
from explorer.plugins.profiler import Profiler

if TYPE_CHECKING:
    from explorer.ir.dtypes import DType
    from explorer.ir.graph import Graph
    from explorer.ir.weight_file import WeightFile


class Staged(NamedTuple):
    model: Any  # For the script's `load`: plain data and arrays.
    files: Iterable["WeightFile"] = ()  # Those that the runtime will read where they lie.
    unfilled: Sequence[int] = ()  # The places of outputs that the script leaves out, as they have no value.


class Simulated(NamedTuple):
    graph: "Graph"  # It computes in f32, and rounds as a device with narrow floats would.
    types: str  # In words.
    but: str  # What is left out, in words that end the sentence.
    outputs: Sequence["DType | None"]  # The type of each that is narrow, and comes out in f32.


@dataclass(frozen=True, kw_only=True)
class Backend:
    """Every backend is loaded before any model runs, so its functions import what they need when called."""

    name: str
    requirement: str  # What pip installs the runtime by.
    # The dialects that it takes. It is a fallback where the default is not installed.
    dialects: Mapping[str, Literal["default", "fallback", "on request"]]
    # Prepares a graph without variables. The folder is for its files, and lasts as long as the model does.
    stage: Callable[["Graph", Path], Staged]
    # Runs in the worker, and defines `version()` and `load(model, settings)`. That returns a function
    # from the list of the graph's inputs to the list of its outputs.
    script: Path
    # Whether it may refuse a graph as saved, where it takes an earlier one and has run what the outputs need.
    may_refuse_saved: Callable[["Graph", "Graph"], bool] = lambda graph, earlier: False
    # For a CPU: a part of a model, the whole, and a narrow type, or None for the model's own types.
    simulate: Callable[["Graph", "Graph", "DType | None"], Simulated | None] = lambda part, whole, dtype: None
    keeps_casts: bool = False  # It carries out a cast to a narrow float and back, where others drop the pair.
    profiler: Profiler | None = None
    runs_unread_nodes: bool = False
    always_fuses: bool = True  # Even without `optimize`, so that watching a tensor can change its kernels.
    reads_own_dumps: bool = False  # Between its passes, a compiler may use ops that it cannot read back.
    exact_integers: float = math.inf  # The largest that verification may feed it.
    # What stops its telemetry. Every worker gets these, since any script may import the runtime.
    environment: Mapping[str, str] = field(default_factory=dict)
    blocked_modules: tuple[str, ...] = ()


BACKENDS = Installed("explorer.backends", Backend)
