"""What went into and came out of every inference and every variable."""

from collections.abc import Container, Mapping, Sequence
from copy import deepcopy
from itertools import islice
from typing import NamedTuple, overload

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import ValueId
from explorer.ir.text import counted
from explorer.runtime.inputs import listing
from explorer.runtime.samples import Sample, Store
from explorer.runtime.slots import find_slots

_LISTED = 10


class Exchange(NamedTuple):
    """One variable in one inference. With no writer, `written` is what was read."""

    read: Sample
    written: Sample
    changed: bool
    was_unset: bool  # It held nothing, so the read yielded its initial value.

    def __repr__(self) -> str:
        read = f"read {self.read}{' (initial)' * self.was_unset}"
        return f"{read}; wrote {self.written}" if self.changed else f"{read}; unchanged"


class Record(NamedTuple):
    """One inference."""

    index: int  # type: ignore[assignment]  # Hides tuple.index, which nobody needs here.
    graph: Graph  # The one that ran.
    seconds: float
    inputs: Mapping[str, Sample]
    outputs: Mapping[str, Sample]
    watched: Mapping[str, Sample]
    variables: Mapping[str, Exchange]

    def __repr__(self) -> str:
        changed = sum(exchange.changed for exchange in self.variables.values())
        given, made = (
            listing([f"{name} {sample.type}" for name, sample in side.items()], most=3)
            for side in (self.inputs, self.outputs)
        )
        state = f"; {changed} of {counted(len(self.variables), 'variable')} changed" * bool(self.variables)
        return f"inference {self.index} ({self.seconds * 1e3:,.1f} ms): {given} → {made}{state}"


class InferenceHistory(Sequence[Record]):
    """Oldest first. Shapes and statistics are all kept; past the budget, the oldest values go."""

    def __init__(self, budget: int) -> None:
        # The inference in which each variable or output first held a NaN or an infinity. Causes come first.
        self.first_nonfinite: dict[str, int] = {}
        self._records: list[Record] = []
        self._nonfinite_before: list[dict[str, int]] = []  # Each record. They are replaced, never edited.
        self._store = Store(budget)
        self._latest: dict[str, tuple[Array, Sample]] = {}

    @property
    def budget(self) -> int:
        return self._store.budget

    @property
    def bytes(self) -> int:
        """The memory that the kept values take."""
        return self._store.bytes

    def __len__(self) -> int:
        return len(self._records)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        return self._records[index]

    def add(
        self,
        graph: Graph,
        seconds: float,
        tensors: Sequence[Mapping[str, Array]],
        held: Mapping[str, Array],
        read: Mapping[str, Array],
        written: Mapping[str, Array],
    ) -> None:
        """`tensors` are the inputs, outputs and watched values; `held` is the state before the inference."""
        inputs, outputs, watched = (
            {name: self._store.sample(value, copy=True) for name, value in group.items()} for group in tensors
        )
        exchanges = {
            name: self._exchange(name, array, written.get(name, array), name not in held)
            for name, array in {**written, **read, **held}.items()
        }
        record = Record(len(self), graph, seconds, inputs, outputs, watched, exchanges)
        before = self.first_nonfinite
        nonfinite = dict.fromkeys(_newly_nonfinite(record, before), record.index)
        self._nonfinite_before[record.index :] = [before]
        self._records.append(record)
        self.first_nonfinite = before | nonfinite if nonfinite else before
        self._store.trim()

    def copy(self) -> "InferenceHistory":
        """It has a budget of its own. Graphs and arrays are never changed, so they are shared."""
        graphs, latest = (each.graph for each in self._records), (each for each, _ in self._latest.values())
        return deepcopy(self, {id(each): each for each in (*graphs, *latest, *self._store.arrays)})

    def truncate(self, length: int) -> None:
        if length < len(self):
            self.first_nonfinite = self._nonfinite_before[length]
        del self._records[length:], self._nonfinite_before[length:]

    def forget_nonfinite(self, keep: Container[str]) -> None:
        """Look afresh, but for these variables and outputs."""
        self.first_nonfinite = {name: index for name, index in self.first_nonfinite.items() if name in keep}

    def _exchange(self, name: str, was: Array, now: Array, was_unset: bool) -> Exchange:
        array, sample = self._latest.get(name, (None, None))
        if sample is not None and array is was:
            read = self._store.refreshed(sample, was)
        else:
            read = self._store.sample(was, copy=False)
        written = read if now is was else self._store.successor(read, was, now)
        self._latest[name] = now, written
        return Exchange(read, written, written is not read, was_unset)

    @property
    def heading(self) -> str:
        used = f"{self.bytes / 2**20:,.1f} of {self.budget / 2**20:,.0f} MiB"
        return f"{counted(len(self), 'inference')}, values in {used}"

    def __repr__(self) -> str:
        earlier = ["…"] * (len(self) > _LISTED)
        nonfinite = [
            f"'{name}' first held a NaN or an infinity in inference {index}"
            for name, index in islice(self.first_nonfinite.items(), 1)
        ]
        return "\n".join([self.heading, *earlier, *map(repr, self[-_LISTED:]), *nonfinite])


def _newly_nonfinite(record: Record, known: Container[str]) -> list[str]:
    """In the order of the data flow: variables that held it when read, then what was written or returned."""
    variables = {
        name: each
        for name, each in record.variables.items()
        if name not in known and (each.read.is_nonfinite or each.written.is_nonfinite)
    }
    outputs = [name for name, each in record.outputs.items() if name not in known and each.is_nonfinite]
    if len(variables) + len(outputs) < 2:
        return [*variables, *outputs]
    graph, slots, places = record.graph, find_slots(record.graph), _places(record.graph)
    found = []
    for name, exchange in variables.items():
        # An initial value is computed like any other, so its place decides.
        is_given = exchange.read.is_nonfinite and not exchange.was_unset
        written = slots[name].written
        key = next(iter(slots[name].reads), None) if written is None else written
        found.append((not is_given, places.get(key, (0, 0)), name))
    found += [(True, places.get(graph.find_value(name).id, (0, 0)), name) for name in outputs]
    return [name for *_, name in sorted(found, key=lambda each: each[:2])]


def _places(graph: Graph) -> dict[ValueId | None, tuple[int, int]]:
    """For each value, the depth at which its own branch leaves the rest of the graph, and its own depth.

    So the steps that only lead to a variable's writer do not make it later than the layers that follow.
    """
    places: dict[ValueId | None, tuple[int, int]] = {}
    for node in graph.order():
        sources = [places.get(key, (0, 0)) for key in graph.reads(node)]
        fork, depth = (max((each[side] for each in sources), default=0) for side in (0, 1))
        for key in node.outputs:
            is_shared = key is not None and len(graph.users(key)) + graph.is_output(key) > 1
            places[key] = depth + 1 if is_shared else fork, depth + 1
    places.pop(None, None)
    return places
