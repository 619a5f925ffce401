"""What went into and came out of every inference and every variable."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple, overload

from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.text import counted
from explorer.runtime.inputs import listing
from explorer.runtime.samples import Sample, Store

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
        self.first_nonfinite: dict[str, int] = {}  # Where each variable first held a NaN or an infinity.
        self._records: list[Record] = []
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
        exchanges = {}
        for name, array in {**written, **read, **held}.items():
            exchanges[name] = exchange = self._exchange(
                name, array, written.get(name, array), name not in held
            )
            if any(each.nans or each.infinities for each in (exchange.read, exchange.written)):
                self.first_nonfinite.setdefault(name, len(self))
        self._records.append(Record(len(self), graph, seconds, inputs, outputs, watched, exchanges))
        self._store.trim()

    def truncate(self, length: int) -> None:
        del self._records[length:]
        self.first_nonfinite = {name: index for name, index in self.first_nonfinite.items() if index < length}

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
        spoilt = [
            f"'{name}' first held a NaN or an infinity in inference {index}"
            for name, index in islice(self.first_nonfinite.items(), 1)
        ]
        return "\n".join([self.heading, *earlier, *map(repr, self[-_LISTED:]), *spoilt])
