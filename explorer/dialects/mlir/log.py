"""What a pass manager prints with `--mlir-print-ir-after-all` and its like, as a series of dumps."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NoReturn

from explorer.dialects.mlir.document import PARSER
from explorer.dialects.mlir.log_errors import Diagnostic, first_error
from explorer.dialects.mlir.log_file import Entry, LogFile
from explorer.dialects.mlir.log_modules import Modules
from explorer.dialects.mlir.log_outline import Printouts
from explorer.dialects.mlir.log_places import Place, Placed, Placer
from explorer.plugins.dumps import Dump, Dumps, Failure
from explorer.support.errors import ModelError
from explorer.support.garbage_collection import collector_paused

_LOCATION_ALIAS = re.compile(rb"#loc\d*\b")


def read_log(path: Path) -> Dumps | None:
    """A `.mlir` file with one dump and no error is a plain model."""
    log = Printouts(LogFile(path))
    if not (entries := log.file.entries):
        return None
    PARSER.start("warm_up")
    placer, dumps = Placer(log), list[Placed | Entry]()
    errors = [(-1, first_error(log.file.text(log.file.preamble)))]
    with collector_paused():
        for at, entry in enumerate(entries):
            is_whole = log.of(entry).op and not (entry is entries[-1] and _lacks_locations(log, entry))
            dumps.append(placer.place(entry) if is_whole else entry)
            if error := first_error(log.of(entry).other):
                errors.append((at, error))
    failure = _failure(entries, [(at, error) for at, error in errors if error])
    if len(entries) == 1 and failure is None and path.suffix.lower() == ".mlir":
        return None
    passes = list(_Passes(log, dumps).all())
    if isinstance(dumps[-1], Entry) and len(passes) > 1:
        passes[0] = passes[0]._replace(note="; ".join(filter(None, ["the log is cut off", passes[0].note])))
    return Dumps(passes, failure)


def _lacks_locations(log: Printouts, entry: Entry) -> bool:
    """They follow the module, so it can be whole without them."""
    printout = log.of(entry)
    if not (printout.other.strip() or log.file.text(entry).endswith((b"\n", b")", b"}"))):
        return True
    defined = log.aliases(entry)
    last = printout.aliases.rpartition(b"\n")[2]
    is_half = last.count(b"(") > last.count(b")") and not log.file.text(entry).endswith(b"\n")
    return is_half or any(name not in defined for name in _LOCATION_ALIAS.findall(printout.op))


def _failure(entries: list[Entry], errors: list[tuple[int, Diagnostic]]) -> Failure | None:
    """Each error comes with the index of the dump before it. One that stopped nothing is another tool's."""
    failed = next((at for at, entry in enumerate(entries) if entry.has_failed), None)
    if failed is None:
        place = entries[-1].name if entries[-1].is_before else ""
        fatal = [error for at, error in errors if at == len(entries) - 1]
    else:
        place, earlier = entries[failed].name, [error for at, error in errors if at < failed]
        fatal = earlier[-1:] or [error for _, error in errors]
    if fatal:
        return Failure(place, fatal[0].cause, fatal[0].find)
    return None if failed is None else Failure(place, "the log holds no diagnostic")


class _Passes:
    def __init__(self, log: Printouts, dumps: list[Placed | Entry]) -> None:
        self._log, self._dumps = log, dumps
        self._modules = Modules(log, [each for each in dumps if isinstance(each, Placed)])
        self._only_before = all(each.is_before or each.has_failed for each in log.file.entries)
        self._begun: dict[Place, Entry] = {}  # Passes whose results the log has yet to show.

    def all(self) -> Iterator[Dump]:
        index = -1
        for dump in self._dumps:
            if isinstance(dump, Entry):
                yield self._incomplete(dump)
            else:
                yield from self._whole(index := index + 1, dump)

    def _whole(self, index: int, dump: Placed) -> Iterator[Dump]:
        entry, read = dump.entry, partial(self._modules.read, index)
        ended = self._ended(dump) if self._only_before else []
        is_partial = any(len(place) < len(dump.place) for place, _ in ended)
        if not index:
            note = "the log starts inside the module, so each function is as it first prints it"
            yield Dump("load" if entry.is_before else entry.name, read, note=note * bool(dump.place))
        elif dump.is_change and not dump.is_first:
            name, scope, note = entry.name, _scope(dump.place, entry), ""
            if entry.is_before:
                name = " + ".join(dict.fromkeys(each.name for _, each in ended)) or f"before {entry.name}"
                if is_partial:
                    note = "the log shows only this part of the result here; the rest is as before the pass"
                else:
                    scope = _scope(*ended[0]) if len(ended) == 1 else ""
            yield Dump(name, read, scope, note, partial(self._modules.differing_lines, index))
        elif entry.is_before:
            yield from (Dump(each.name, None) for _, each in ended if not is_partial)
        elif not entry.has_failed:
            yield Dump(entry.name, None)

    def _ended(self, dump: Placed) -> list[tuple[Place, Entry]]:
        """With no dumps after passes, what one did shows when its place is next printed."""
        depth = len(dump.place)
        ended = [
            (place, self._begun.pop(place)) for place in list(self._begun) if place[:depth] == dump.place
        ]
        # A pass on what lies around it has yet to show the rest of its work.
        around = (dump.place[:outer] for outer in reversed(range(depth)))
        ended = ended or [(place, self._begun[place]) for place in around if place in self._begun][:1]
        self._begun[dump.place] = dump.entry
        return ended

    def _incomplete(self, entry: Entry) -> Dump:
        file = self._log.file
        dump = f"the dump at line {entry.line:,}"
        mixed = f"{dump} is not whole; if threads printed it, add --mlir-disable-threading"
        message = (
            f"{file.path.name}: {f'the log is cut off in {dump}' if entry is file.entries[-1] else mixed}"
        )

        def refuse() -> NoReturn:
            raise ModelError(message)

        return Dump(f"before {entry.name}" if entry.is_before else entry.name, refuse, note=message)


def _scope(place: Place, entry: Entry) -> str:
    """A function goes by its own name, and a part of an executable by that of the whole."""
    if entry.anchor or not place:
        return entry.anchor or ""
    name, symbol, _ = place[-1] if "func" in place[-1][0] else place[0]
    return f"@{symbol}" if symbol else name
