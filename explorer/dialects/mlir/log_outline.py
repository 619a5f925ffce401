"""The outline of a dump: its modules and functions, found by their indentation and without parsing."""

import hashlib
import re
from collections.abc import Iterator
from functools import cache, cached_property, lru_cache
from typing import NamedTuple, TypeAlias

from explorer.dialects.mlir.log_file import Entry, LogFile

MODULE = "builtin.module"

# An op's name, its symbol, and how many ops with both come before it in its module.
Key: TypeAlias = tuple[str, str, int]

_ALIAS = re.compile(rb"\n([#!][\w$.-]+) = ([^\n]*)")
_LATE_ALIASES = re.compile(rb"(?:\n#loc\d* = [^\n]*)*+")
_ALIAS_USE = re.compile(rb"[#!][\w$.-]++(?![<\w])")
_START = re.compile(rb'\n(?:module(?= )|\w+(?:\.\w+)+(?= .*(?:\{\n|@))|"\w+(?:\.\w+)+"(?=\())')
_END = re.compile(rb"\n\}(?:[^\n]*[^{\n])?(?=\n|\Z)")
_FOREIGN_LINE = re.compile(rb"\n[^ }^\n][^\n]*")
_NAME = re.compile(rb' *"?([\w.]*)')
_SYMBOL = re.compile(rb' *[\w.]+ (?:\w+ )*@("[^"\n]*"|[\w$.-]+)')
_GENERIC_SYMBOL = re.compile(rb'\bsym_name = ("[^"\n]*")')
_IS_FUNCTION = re.compile(r"func|initializer|^$")
_LOCATION = re.compile(rb' loc\((?:[^"%{=\n)-]++|\)|"(?:[^"\\\n]++|\\.)*+")*\)')
_LOCAL_NAME = re.compile(rb"%[\w$.-]+")
# What is printed otherwise in a module than by itself: indentation, default dialects, an attribute's name.
_SPELLING = re.compile(rb"\n *(?:builtin\.|func\.)?|\(#[\w.]+(?=<)")


class Printout(NamedTuple):
    """The parts of an entry's text."""

    op: bytes  # Empty if it has none, or not the whole of one.
    aliases: bytes
    resources: bytes
    other: bytes  # Whatever else the compiler said.


def split_entry(text: bytes) -> Printout:
    if (start := _START.search(text)) is None:
        return Printout(b"", b"", b"", text)
    before, at = text[: start.start()], start.start() + 1
    end = text.find(b"\n", at)
    if end >= 0 and text[end - 1] == ord("{"):
        end = found.end() if (found := _END.search(text, end)) else -1
    if end < 0:
        return Printout(b"", b"", b"", b"\n".join([before, *_FOREIGN_LINE.findall(text, at)]))
    trailing = _LATE_ALIASES.match(text, end)
    assert trailing is not None
    rest, resources = text[trailing.end() :], b""
    if rest[:8].lstrip().startswith(b"{-#"):
        resources, closing, rest = rest.partition(b"\n#-}")
        if not closing:
            return Printout(b"", b"", b"", before)
        resources += closing
    aliases = b"".join(found[0] for found in _ALIAS.finditer(before)) + trailing[0]
    op, foreign = text[at:end], _FOREIGN_LINE.findall(text, at, end)
    other = b"".join([_ALIAS.sub(b"", before), *foreign, rest])
    return Printout(_FOREIGN_LINE.sub(b"", op) if foreign else op, aliases, resources, other)


class Printouts:
    """Those of a log, of which a few are kept."""

    def __init__(self, file: LogFile) -> None:
        self.file = file
        self.of = lru_cache(8)(lambda entry: split_entry(file.text(entry)))
        self.aliases = lru_cache(8)(lambda entry: dict(_ALIAS.findall(self.of(entry).aliases)))

    def outline(self, entry: Entry) -> "Outline":
        return Outline(self, entry, 0, len(self.of(entry).op), 0)


class Outline:
    """An op in a dump. One that holds others has them as `children`, which later dumps replace."""

    def __init__(self, log: Printouts, entry: Entry, start: int, end: int, indent: int) -> None:
        self.entry, self._log, self._start, self._end, self._indent = entry, log, start, end, indent
        text = log.of(entry).op
        self.lines = text.count(b"\n", start, end) + 1
        first = text[start : text.find(b"\n", start, end) if self.lines > 1 else end]
        name, symbol = _NAME.match(first), _SYMBOL.match(first)
        if first.lstrip().startswith(b'"'):
            last = text[max(text.rfind(b"\n", start, end), start) : end]
            symbol = _GENERIC_SYMBOL.search(first) or _GENERIC_SYMBOL.search(last)
        assert name is not None
        self.name = MODULE if name[1] == b"module" else name[1].decode()
        self.symbol = symbol[1].decode(errors="replace").strip('"') if symbol else ""
        self.is_leaf = self.lines < 2 or bool(_IS_FUNCTION.search(self.name))
        self._body = start + len(first), text.rfind(b"\n", start, end)

    @cached_property
    def children(self) -> dict[Key, "Outline"]:
        if self.is_leaf:
            return {}
        found: dict[Key, Outline] = {}
        seen: dict[tuple[str, str], int] = {}
        text, indent = self._log.of(self.entry).op, self._indent + 2
        starts = [each.start() for each in _child_start(indent).finditer(text, *self._body)]
        for start, end in zip(starts, [*starts[1:], self._body[1]], strict=False):
            child = Outline(self._log, self.entry, start + 1, end, indent)
            seen[child.name, child.symbol] = nth = seen.get((child.name, child.symbol), -1) + 1
            found[child.name, child.symbol, nth] = child
        self._body = (starts[0] if starts else self._body[1]), self._body[1]
        return found

    def walk(self) -> Iterator["Outline"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def own_text(self) -> tuple[bytes, bytes]:
        """What comes before its children and after them."""
        text = self._log.of(self.entry).op
        if not self.children:
            return text[self._start : self._end], b""
        return text[self._start : self._body[0]], text[self._body[1] + 1 : self._end]

    def pieces(self) -> Iterator[tuple[Entry, bytes]]:
        """Its text as it now is, in whole lines."""
        head, tail = self.own_text()
        yield self.entry, b"builtin." * head.startswith(b"module") + head  # Inside another op, it needs that.
        for child in self.children.values():
            yield from child.pieces()
        if tail:
            yield self.entry, tail

    def plain_text(self) -> bytes:
        """Its own text without locations or aliases."""
        aliases = self._log.aliases(self.entry)

        @cache
        def meaning(name: bytes) -> bytes:
            return expanded(aliases[name].replace(name, b"")) if name in aliases else name

        def expanded(text: bytes) -> bytes:
            return _ALIAS_USE.sub(lambda found: meaning(found[0]), text)

        text = _LOCATION.sub(b"", b"\n".join(filter(None, self.own_text())))
        return expanded(text) if aliases else text

    def _comparable_text(self) -> bytes:
        return _SPELLING.sub(lambda found: found[0][:1], b"\n" + self.plain_text())

    def is_same(self, other: "Outline") -> bool:
        """Whether they differ at most in locations, and in how they are printed."""
        return self._has_shape_of(other) and all(
            ours._digest == theirs._digest or ours._nameless_digest == theirs._nameless_digest
            for ours, theirs in zip(self.walk(), other.walk(), strict=True)
        )

    def _has_shape_of(self, other: "Outline") -> bool:
        if self.is_leaf or other.is_leaf:
            return self.lines == other.lines and self.is_leaf == other.is_leaf
        return list(self.children) == list(other.children) and all(
            map(Outline._has_shape_of, self.children.values(), other.children.values())
        )

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha1(self._comparable_text(), usedforsecurity=False).digest()

    @cached_property
    def _nameless_digest(self) -> bytes:
        """In the generic form, a function's values are numbered on from those of the one before it."""
        text = self._comparable_text()
        if not text.startswith(b'\n"'):
            return self._digest
        numbers: dict[bytes, int] = {}
        text = _LOCAL_NAME.sub(lambda found: b"%%%d" % numbers.setdefault(found[0], len(numbers)), text)
        return hashlib.sha1(text, usedforsecurity=False).digest()

    def features(self) -> set[str] | set[bytes]:
        """What tells it from others of its name."""
        if self.is_leaf:
            return set(_LOCAL_NAME.sub(b"", self._comparable_text()).split(b"\n"))
        return self._symbols

    @cached_property
    def _symbols(self) -> set[str]:
        return {each.symbol for each in self.walk()} - {"", self.symbol}


def with_aliases_renamed(text: bytes, aliases: dict[bytes, bytes], suffix: bytes) -> bytes:
    return _ALIAS_USE.sub(lambda found: found[0] + suffix if found[0] in aliases else found[0], text)


@cache
def _child_start(indent: int) -> re.Pattern[bytes]:
    return re.compile(b"\n" + b" " * indent + rb"[^ }^\n]")
