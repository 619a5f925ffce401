"""What passes between the kernel and the page. The page's types are generated from it.

`protocol.py` makes each request's struct from its handler. A reply that `view/` makes is declared there.
A struct with `omit_defaults` leaves out the fields that are as by default, and they are optional in the page.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from explorer.ir.records import NodeId, ValueId
from explorer.session.verification.report import Verdict
from explorer.view.layout.scenes import Scene
from explorer.view.queries.slices import Cells
from explorer.view.queries.statistics import Statistics

# Envelopes.


class Asked(Struct, tag=True):
    """The first buffer, if there is one, is the parameter `data`."""

    id: str
    method: str
    params: dict[str, Any]


class Cleared(Struct, tag=True):
    """No output shows the widget any more."""

    displays: int  # How often it had been shown by then.


class Reply(Struct, omit_defaults=True):
    """The answer goes with it as a buffer, which the kernel and the server pass on without looking inside."""

    id: str
    error: str | None = None
    history: str | None = None  # After a command, since changes of traits can reach the page after this.


# Events, which the page gets as [tag, data].


class RunnerChanged(Struct, tag="runner", array_like=True):
    values: dict[str, str]  # What each variable now holds.


class OwnPassesChanged(Struct, tag="own passes", array_like=True):
    names: list[str]


class Progress(Struct):
    label: str
    done: int
    total: int | None
    upcoming: int  # How many of the pipeline's passes are left.


class Progressed(Struct, tag="progress", array_like=True):
    progress: Progress | None  # None when the command has ended.


KernelEvent: TypeAlias = RunnerChanged | OwnPassesChanged | Progressed

# Synced traits. A revision makes each one a change, even if it says the same as the last.


class Upcoming(Struct, omit_defaults=True):
    name: str
    nth: int  # How many passes of the pipeline before it have the same name.
    options: str = ""
    off: bool = False


class Measured(Struct):
    kind: str
    id: int  # Tells one measurement from the next.


class StepInfo(Struct, omit_defaults=True):
    name: str
    graph: int  # The number by which requests name it. Below 0 if the step is to be read on demand.
    summary: str
    seconds: float
    before: int | None = None  # The graph that it is compared with, if not that of the step before.
    options: str = ""
    scope: str = ""
    off: bool = False
    idle: bool = False
    dull: bool = False  # "Next pass" goes past it.
    inside: bool = False  # It is shown with only its first rewrites.
    printed: int = 0  # Lines.
    skipped: str | None = None
    note: str | None = None
    partial: Literal["pipeline", "alone"] | None = None  # Half done; "pipeline" if it is still upcoming.
    verdict: Verdict | Literal["baseline"] | None = None
    reason: str | None = None
    measurements: list[Measured] = []  # The latest last.


class History(Struct):
    """Sent after every change of the session, so it must stay small and quick."""

    revision: int
    title: str
    format: str
    suffix: str  # That of a file which can hold the current graph.
    index: int
    steps: list[StepInfo]
    upcoming: list[Upcoming]
    branches: list[str]
    branch: int
    idle: dict[int, tuple[int, float | None]]  # In a trace: the idle passes after a step, and their time.
    verified: str | None  # What the last verification ran on.
    symbolic: bool  # Whether the model has sizes that are not numbers, and so a legend of them.
    naming: int  # It changes when sizes are renamed or assumed equal, and with it the number of every graph.
    has_failed: bool  # Whether a pass failed in the last command.
    on_demand: bool  # Whether only the kernel can go to another step, or compare with it.
    followed: tuple[int, int]  # The first and last step through which the nodes on screen are known.


class Opening(Struct):
    """The first picture, so that it needs no request."""

    before: int
    after: int
    scenes: dict[str, Scene]


class NodeTarget(Struct):
    node: NodeId


class ValueTarget(Struct):
    value: ValueId


Target: TypeAlias = NodeTarget | ValueTarget  # What can be selected.


class Highlight(Struct):
    revision: int
    nodes: list[NodeId]
    label: str


class ShownOverlay(Struct):
    title: str
    unit: str
    combine: Literal["sum", "max"]
    nodes: list[NodeId]  # Sorted.
    amounts: list[float]
    sizes: Mapping[str, int]
    unknown: int
    unmeasured: list[tuple[NodeId, str, str]]  # The first of them, each with its op and name.
    total: float


class OverlayChoice(Struct):
    """The name of a built-in overlay, the user's own numbers, or neither."""

    revision: int
    kind: str | None = None
    sizes: Mapping[str, int] = {}
    given: ShownOverlay | None = None


# Replies.


class NamedGraph(Struct):
    graph: int
    label: str


class StepFacts(Struct):
    doc: str | None
    rewrites: int
    reach: int  # How many can be gone through, those that are not made yet included.
    declined: int


class ConfigEntry(Struct):
    text: str
    nodes: list[NodeId]


Hit: TypeAlias = tuple[NodeId, str, str, tuple[str, ...]]  # With its op, name and scope.


class Found(Struct):
    nodes: list[NodeId]
    listed: list[Hit]
    is_aside: bool  # It went by types that were inferred on the side.


class Constant(Struct, omit_defaults=True):
    shape: Sequence[int]
    bytes: int
    packing: str = ""  # The type that a compressed weight is stored in.
    absent: str = ""  # Why it cannot be read.
    elements: str = ""
    statistics: Statistics | None = None
    unread: bool = False  # An exported page of a large model leaves out its largest weights.
    whole: Cells | None = None  # In a page that was exported with them.


class Capture(Struct, omit_defaults=True):
    name: str
    inference: int | None = None  # None if no run has kept it.
    type: str = ""
    statistics: str = ""


class OfferedPass(Struct):
    name: str
    doc: str
    own: bool


class OptionField(Struct):
    name: str
    default: str
    text: str
    is_switch: bool


class PassForm(Struct):
    doc: str
    fields: list[OptionField]


class InputShape(Struct):
    name: str
    declared: str
    now: str


class ShapeSummary(Struct):
    is_aside: bool  # The step has not been inferred, so the kernel did that on the side.
    resolved: tuple[int, int]  # So many values, of so many.
    conflicts: int
    inputs: list[InputShape]


class Dims(Struct):
    name: str
    dims: list[str] | None
    axis: int | None  # The one that most needs explaining.


class Link(Struct):
    value: ValueId
    node: NodeId | None
    text: str
    is_key: bool


# What an exported page carries.


class Contents(Struct):
    """The first line of its recording. Each of the others is an answer."""

    history: History
    kinds: Mapping[str, str]  # Of the requests.
    numbers: dict[str, dict[str, int]]  # Of the answers: by request or table, and then by key as JSON.
    left_to_right: bool


Shelved: TypeAlias = tuple[int, tuple[int, ...]] | None  # The array that a tensor is a corner of; its shape.


class IndexEntry(Struct, array_like=True):
    hit: Hit
    line: str
    sources: list[NodeId]
    place: tuple[int, int]  # Its block, and its position there.


class IndexChanges(Struct):
    entries: list[IndexEntry]
    gone: list[NodeId]
    is_aside: bool  # No step has inferred the graph.
