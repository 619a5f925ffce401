"""Putting together the whole module as it was at one dump, and parsing it."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from difflib import unified_diff
from functools import cached_property
from itertools import islice

from explorer.dialects.mlir.log_file import Entry
from explorer.dialects.mlir.log_outline import Key, Outline, Printouts, with_aliases_renamed
from explorer.dialects.mlir.log_places import Place, Placed
from explorer.dialects.mlir.reader import read_text
from explorer.ir.graph import Graph
from explorer.support.errors import ModelError

_MOST_SKIPPED = 3  # Bad dumps that are looked for in one reading.
_REFERENCE = re.compile(rb'@("[^"\n]*"|[\w$.-]+)')
_CALL = re.compile(
    rb'\b(?:(util)\.call|call)(?: |"\([^()]*\) <?\{callee = )@("[^"\n]*"|[\w$.-]+)'
    rb"[^\n]*? : (\([^\n]*?)(?: loc\(.*)?$",
    re.MULTILINE,
)
# IREE prints this op's message without escaping it, and so cannot parse its own dumps.
_UNESCAPED = re.compile(rb'(vm\.cond_fail %\S+ ")(.*?)(?="(?: loc\(.*)?\n)')
_LINE = re.compile(r"line (\d+): ")


class Modules:
    def __init__(self, log: Printouts, placed: Sequence[Placed]) -> None:
        self._log, self._placed = log, placed
        self._bad: set[int] = set()  # Those that later ones do without.

    def read(self, index: int) -> Graph:
        """If an earlier dump spoils the module, the dump before that stands in for it."""
        for skipped in range(_MOST_SKIPPED + 1):
            try:
                return self._parse(index)
            except ModelError:
                if skipped == _MOST_SKIPPED or (culprit := self._culprit(index)) is None:
                    raise
                self._bad.add(culprit)
        raise AssertionError

    def differing_lines(self, index: int) -> list[str]:
        old, new = (
            [line for each in self._tops(at) for part in each.walk() for line in _lines(part)]
            for at in (index - 1, index)
        )
        return [line for line in islice(unified_diff(old, new, n=0), 2, None) if not line.startswith("@@")]

    def _culprit(self, index: int) -> int | None:
        def fails(at: int) -> bool:
            try:
                self._parse(at)
            except ModelError:
                return True
            return False

        earlier = [at for at in range(min(self._latest(index)), index) if at not in self._bad]
        return earlier[bisect_left(earlier, True, key=fails)] if earlier and fails(earlier[-1]) else None

    def _latest(self, index: int) -> list[int]:
        """The dumps that make up the module, the latest first."""
        covered: set[Place] = set()
        found = []
        for at in range(index, -1, -1):
            place = self._placed[at].place
            if at != index and at in self._bad:
                continue
            if covered.isdisjoint(place[:depth] for depth in range(len(place) + 1)):
                covered.add(place)
                found.append(at)
            if not place:
                break
        return found

    def _tops(self, index: int) -> list[Outline]:
        """The module, or if none has been printed yet, its functions."""
        dumps = [self._placed[at] for at in reversed(self._latest(index))]
        root = None if dumps[0].place else self._log.outline(dumps.pop(0).entry)
        tops = root.children if root else {key: self._log.outline(each) for key, each in self._firsts}
        for dump in dumps:
            children: dict[Key, Outline] = tops
            for key in dump.place[:-1]:
                children = children[key].children if key in children else {}
            children[dump.place[-1]] = self._log.outline(dump.entry)
        return [root] if root else self._with_referenced(list(tops.values()))

    @cached_property
    def _firsts(self) -> list[tuple[Key, Entry]]:
        return [(each.place[0], each.entry) for each in self._placed if each.is_first and each.place]

    def _with_referenced(self, tops: list[Outline]) -> list[Outline]:
        """What they refer to and the log has not yet shown is taken from its first module."""
        whole = (each for at, each in enumerate(self._placed) if not each.place and at not in self._bad)
        module = next((self._log.outline(each.entry) for each in whole), None)
        others = {each.symbol: each for each in module.children.values()} if module else {}
        for each in tops:
            others.pop(each.symbol, None)
        for each in tops:
            names = (name for _, text in each.pieces() for name in _REFERENCE.findall(text))
            tops += filter(None, (others.pop(_symbol(name), None) for name in names))
        return tops

    def _parse(self, index: int) -> Graph:
        log, tops = self._log, self._tops(index)
        pieces = [piece for each in tops for piece in each.pieces()]
        aliases: dict[Entry, bytes] = {}
        texts, resources = [], b""
        for entry, text in pieces:
            # Each dump has aliases of its own.
            suffix = b"" if entry is pieces[0][0] else b"_%d" % entry.line
            names = log.aliases(entry) if suffix else {}
            if entry not in aliases:
                defined = log.of(entry).aliases
                aliases[entry] = with_aliases_renamed(defined, names, suffix) if names else defined
                resources = resources or log.of(entry).resources
            texts.append(with_aliases_renamed(text, names, suffix) if names else text)
        body = _UNESCAPED.sub(lambda found: found[1] + found[2].replace(b'"', b"'"), b"\n".join(texts))
        if self._placed[self._latest(index)[-1]].place:
            body = b"module {\n%b\n%b\n}" % (body, _declarations(body, tops))
        text = b"".join([*aliases.values(), b"\n", body, resources, b"\n"])
        try:
            return read_text(text, log.file.path)
        except ModelError as error:
            raise ModelError(self._located(str(error), text, self._placed[index].entry)) from error

    def _located(self, message: str, text: bytes, entry: Entry) -> str:
        """The parser counts the lines of a text that the user has never seen."""
        path = self._log.file.path
        cause = message.removeprefix(f"{path}: ").replace("; the file may be cut off", "")
        if found := _LINE.match(cause):
            line = b"".join(text.split(b"\n")[int(found[1]) - 1 : int(found[1])]).strip()[:120]
            cause = f"at `{line.decode(errors='replace')}`: {cause[found.end() :]}"
        return f"{path}: the dump at line {entry.line:,}: {cause}"


def _declarations(body: bytes, defined: list[Outline]) -> bytes:
    """MLIR refuses a call of a function that is not at least declared."""
    known = {each.symbol for each in defined}
    calls = {name: (dialect or b"func", name, type_) for dialect, name, type_ in _CALL.findall(body)}
    missing = (call for name, call in calls.items() if _symbol(name) not in known)
    return b"\n".join(b"%b.func private @%b%b" % call for call in missing)


def _symbol(name: bytes) -> str:
    return name.decode(errors="replace").strip('"')


def _lines(outline: Outline) -> list[str]:
    return [line.strip() for line in outline.plain_text().decode(errors="replace").split("\n")]
