"""Short names for the sizes in shapes: a letter for a symbol, and one of its own for a long expression.

All graphs of one lineage share the names. A name is given once and never to another size, so it means the
same at every step. Nothing here reaches inference or a pass.
"""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.graph import Graph, Lineage
from explorer.ir.polynomial import Atom, of_atom, sole_atom, terms_of
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.ir.variables import variables
from explorer.shapes.equalities import assuming, likely_equalities, token_inputs
from explorer.shapes.naming import identifier
from explorer.support.errors import ExplorerError
from explorer.support.grouping import grouped
from explorer.support.observers import Observers
from explorer.view.labels import type_label

_LIKELY = "one batch, one length"
_LONGEST_INLINE = 9
_LONGEST_CHOSEN = 16
_NAME = re.compile(r"[^\W\d]\w*")
_SHORT_ALREADY = re.compile(r"(?!s\d)[^\W\d_](?:[^\W_]|\d\d)?")
_MACHINE_MADE = re.compile(r"s\d+|unk_+\d+")  # As PyTorch and tf2onnx name the sizes of inputs.
_WORD = re.compile(r"[A-Z]?[a-z]+|[^\W\d_]+")
_RESERVED = {"min", "max", "broadcast", "if", "else", "scalar", "values"}
_FILLERS = {"num", "n", "nb", "number", "of", "max", "dim", "size", "input", "dynamic"}


class Entry(NamedTuple):
    """A line of the legend."""

    name: str
    meaning: str  # The symbol's full name, or an expression in short names.


class Symbols:
    """Texts are made in the names that were first given, and the user's are put in last."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.revision = 0  # It counts the user's changes, after which labels read otherwise.
        self.observers = Observers()
        self.assumption: bool | Mapping[str, str] = False  # True stands for the likely equalities.
        self._of_symbols: dict[str, str] = {}  # By full name.
        self._of_expressions: dict[str, str] = {}  # By text.
        self._meanings: dict[str, tuple[str, bool]] = {}  # With whether it is an expression.
        self._chosen: dict[str, str] = {}
        self._bare: dict[str, Dim] = {}  # What a stored name such as "past + 1" may be an expression of.
        self._numbers: dict[str, Iterator[int]] = {}
        self._likely: dict[tuple[Shape | None, ...], dict[str, Dim]] = {}
        self._spellings: WeakKeyDictionary[Graph, Spelling] = WeakKeyDictionary()

    def __bool__(self) -> bool:
        return bool(self._meanings)

    def spelling(self, graph: Graph) -> "Spelling":
        """Names all of the graph's sizes at once, so that no name depends on what is looked at first."""
        if (found := self._spellings.get(graph)) is not None:  # Each edge of a picture asks.
            return found
        with self.lock:
            if (found := self._spellings.get(graph)) is None:
                if graph.inference is None:
                    types = list(map(attrgetter("declared"), graph.values))
                else:
                    types = list(map(graph.type, map(attrgetter("id"), graph.values)))
                distinct = dict(zip(map(id, types), types, strict=True)).values()  # Hashing them is slow.
                shapes = (type_.shape or () for type_ in distinct)
                sizes = [dim for dim in dict.fromkeys(chain(*shapes)) if dims.symbols(dim)]
                self._name_symbols(graph, sizes)
                found = self._spellings[graph] = Spelling(self, self._equalities(graph), sizes)
            return found

    def rename(self, names: Mapping[str, str]) -> None:
        """Keys are short or full names. An empty name goes back to the one that was first given."""
        with self.lock:
            current = {self.chosen(given): given for given in self._meanings}
            chosen = dict(self._chosen)
            for old, new in names.items():
                if (given := current.get(old) or self._of_symbols.get(old)) is None:
                    known = ", ".join(list(current)[:20]) or "none"
                    raise ExplorerError(f"no size is called '{old}'; the names are: {known}")
                chosen[given] = new = new.strip() or given
                if not _NAME.fullmatch(new) or len(new) > _LONGEST_CHOSEN or new in _RESERVED:
                    raise ExplorerError(
                        f"'{new}' cannot name a size: use a word of up to {_LONGEST_CHOSEN} letters and"
                        " digits, other than one that shapes are written with"
                    )
                if new != given and self._of_symbols.get(new, given) != given:
                    raise ExplorerError(f"'{new}' is the full name of another size")
            holders: dict[str, str] = {}
            for given in sorted(self._meanings, key=lambda each: chosen.get(each, each) != self.chosen(each)):
                if (holder := holders.setdefault(name := chosen.get(given, given), given)) != given:
                    raise ExplorerError(f"'{name}' already stands for {self.entry(holder).meaning}")
            self._chosen = chosen
        self._changed()

    def assume(self, graph: Graph, assumption: bool | Mapping[str, str]) -> None:
        """A mapping says what symbols equal, in short or full names."""
        with self.lock:
            if not isinstance(assumption, bool):
                self.spelling(graph)
                assumption = self._in_full_names(assumption)
            self.assumption = assumption
        self._changed()

    def likely(self, graph: Graph) -> dict[str, Dim]:
        """Steps that leave the inputs and the variables alone share them."""
        shapes = [graph.type(value).shape for value in _interface(graph)]
        open_sizes = [dim for shape in shapes for dim in shape or () if not isinstance(dim, int)]
        if len({*open_sizes}) < 2 and sum(map(dims.is_anonymous, open_sizes)) < 2:
            return {}
        with self.lock:
            key = tuple(shapes)
            if key not in self._likely:
                self._likely[key] = likely_equalities(graph)
            return self._likely[key]

    def chosen(self, text: str) -> str:
        """With the user's names."""
        return _NAME.sub(lambda name: self._chosen.get(name[0], name[0]), text) if self._chosen else text

    def entry(self, given: str) -> Entry:
        meaning, is_expression = self._meanings[given]
        return Entry(self.chosen(given), self.chosen(meaning) if is_expression else meaning)

    def mentioned(self, texts: Iterable[str]) -> list[str]:
        """The names in these texts and in what they stand for, in the order in which they were given."""
        found, pending = set[str](), list(texts)
        while pending:
            for name in {*_NAME.findall(pending.pop())} - found:
                if name in self._meanings:
                    found.add(name)
                    meaning, is_expression = self._meanings[name]
                    pending += [meaning] * is_expression
        return [name for name in self._meanings if name in found]

    def as_stated(self, dim: Dim) -> Dim:
        """A file may store an expression as a name."""
        name = dims.symbol_name(dim)
        parsed = None if name is None or name in self._bare else dims.parse(name, self._bare)
        return dim if parsed is None or dims.highest(parsed) < 0 else parsed

    def text(self, dim: Dim) -> str:
        if isinstance(dim, int) or dims.is_anonymous(dim):
            return str(dim)
        if (part := sole_atom(dim)) is not None:
            return self._atom_text(part)
        terms = []
        for monomial, factor in terms_of(dim).items():
            words = sorted(map(self._atom_text, monomial))
            if factor != 1 or len(words) != 1:
                words = [str(abs(factor))] * (abs(factor) != 1 or not words) + [*map(_operand, words)]
            terms.append((factor < 0, not monomial, "·".join(words)))
        whole = "".join("+-"[is_negative] + term for is_negative, _, term in sorted(terms))
        return self._inline_or_named(whole.removeprefix("+"))

    def _atom_text(self, part: Atom) -> str:
        if part.function is None:
            return self._symbol(part.text)
        texts = list(map(self.text, part.arguments))
        if part.function == "//":
            return self._inline_or_named("//".join(map(_operand, texts)))
        if part.function == "if":
            return self._inline_or_named("{1} if {0} > 0 else {2}".format(*texts))
        texts.sort(key=lambda text: (text.isdigit(), text))
        return self._inline_or_named(f"{part.function}({', '.join(texts)})")

    def _inline_or_named(self, text: str) -> str:
        if len(text) <= _LONGEST_INLINE and "(" not in text:
            return text
        if text not in self._of_expressions:
            first = next((name for name in _NAME.findall(text) if name in self._meanings), "N")
            self._of_expressions[text] = self._new_name(first[0], (text, True))
        return self._of_expressions[text]

    def _symbol(self, name: str, letter: str = "") -> str:
        if name not in self._of_symbols:
            number = re.search(r"(?<=\D)\d{1,3}$", name)
            letter, suffix = (letter, "") if letter else (_initial(name), number[0] if number else "")
            wish = name if _SHORT_ALREADY.fullmatch(name) else letter + suffix
            self._of_symbols[name] = self._new_name(letter, (name, False), wish)
        return self._of_symbols[name]

    def _new_name(self, letter: str, meaning: tuple[str, bool], wish: str = "") -> str:
        numbers = self._numbers.setdefault(letter, count(2))
        taken = {*_RESERVED, *self._chosen.values()}
        offers = chain(filter(None, [wish]), (f"{letter}{number}" for number in numbers))
        name = next(each for each in offers if each not in self._meanings and each not in taken)
        self._meanings[name] = meaning
        return name

    def _name_symbols(self, graph: Graph, sizes: list[Dim]) -> None:
        """The plain letters go to names that are letters already, and then to the tokens and other inputs."""
        parts = (part for dim in sizes for part in sorted(dims.symbol_atoms(dim), key=lambda part: part.key))
        plain = {part.text: part for part in parts if part.text.isidentifier()}
        self._bare |= {name: of_atom(part) for name, part in plain.items()}
        if plain.keys() <= self._of_symbols.keys():
            return
        for name in filter(_SHORT_ALREADY.fullmatch, plain):
            self._symbol(name)
        axes = [
            (value, axis, name)
            for value in map(graph.values.__getitem__, graph.required_inputs)
            for axis, dim in enumerate(graph.type(value.id).shape or ())
            if (name := dims.symbol_name(dim) or "") in plain
        ]
        nameless = {
            name
            for value, axis, name in axes
            if _MACHINE_MADE.fullmatch(name) or name == f"{identifier(value.name)}_{axis}"
        }
        tokens = token_inputs(graph)[:1] if nameless else []
        for value, axis, name in sorted(axes, key=lambda each: each[0].id not in tokens):
            letter = _axis_letter(value.name, graph.type(value.id), axis, bool(tokens))
            self._symbol(name, letter if name in nameless else "")

    def _equalities(self, graph: Graph) -> Mapping[str, Dim]:
        if isinstance(self.assumption, bool):
            return self.likely(graph) if self.assumption else {}
        parsed = {name: dims.parse(text, self._bare) for name, text in self.assumption.items()}
        return {name: size for name, size in parsed.items() if size is not None}

    def _in_full_names(self, given: Mapping[str, str]) -> dict[str, str]:
        short = {self.chosen(self._of_symbols[name]): name for name in self._bare if name in self._of_symbols}
        names = self._bare | {each: self._bare[name] for each, name in short.items()}
        found: dict[str, Dim] = {}
        for key, text in given.items():
            if key not in names:
                known = ", ".join(list(short)[:20]) or "none"
                raise ExplorerError(f"no symbol is called '{key}'; the symbols are: {known}")
            if (size := dims.parse(text.replace("·", "*"), names)) is None or dims.highest(size) < 0:
                raise ExplorerError(f"'{key}' cannot equal '{text}', which is no size in the model's symbols")
            name, size = str(names[key]), assuming(size, found)
            if name in found or name in dims.symbols(size):
                raise ExplorerError(f"'{key}' is stated twice, or in terms of itself")
            found = {each: assuming(old, {name: size}) for each, old in found.items()} | {name: size}
        return {name: str(size) for name, size in found.items()}

    def _changed(self) -> None:
        with self.lock:
            self._spellings.clear()
            self.revision += 1
        self.observers.notify()


class Spelling:
    """How the types of one graph are written."""

    def __init__(self, symbols: Symbols, equalities: Mapping[str, Dim], sizes: list[Dim]) -> None:
        self._symbols, self.equalities = symbols, equalities
        self._texts = {dim: symbols.text(self.assumed(dim)) for dim in sizes}
        self._labels: dict[Type, str] = {}

    def as_stated(self, dim: Dim) -> Dim:
        return self._symbols.as_stated(dim)

    def assumed(self, dim: Dim) -> Dim:
        return assuming(self.as_stated(dim), self.equalities)

    def dim(self, dim: Dim) -> str:
        with self._symbols.lock:
            return self._symbols.chosen(self._texts.get(dim) or self._symbols.text(self.assumed(dim)))

    def shape(self, shape: Shape) -> str:
        texts = list(map(self.dim, shape))
        return "×".join(map(_operand, texts) if len(texts) > 1 else texts) or "scalar"

    def label(self, known: Type) -> str:
        """A type as an edge shows it."""
        if (label := self._labels.get(known)) is None:
            label = self._labels[known] = type_label(known, self.shape)
        return label

    def names(self) -> list[str]:
        """Those in the graph's labels, as they were first given."""
        return self._symbols.mentioned(set(self._texts.values()))


_of_lineage: WeakKeyDictionary[Lineage, Symbols] = WeakKeyDictionary()


def symbols_of(graph: Graph) -> Symbols:
    found = _of_lineage.get(graph.lineage)
    return _of_lineage.setdefault(graph.lineage, Symbols()) if found is None else found


def spelling(graph: Graph) -> Spelling:
    return symbols_of(graph).spelling(graph)


def has_symbols(first: Graph, current: Graph) -> bool:
    """Once it is true of a session, it stays so."""
    symbols = symbols_of(current)
    symbols.spelling(current)
    shapes = (first.type(value).shape for value in first.required_inputs)
    return bool(symbols) or any(shape and not shape.is_static for shape in shapes)


def legend(*graphs: Graph, among: Iterable[str] | None = None) -> list[Entry]:
    """The names in the graphs' labels, or in those `among`, with the names that explain them.

    The latter is for a picture, and ends with what is assumed.
    """
    symbols = symbols_of(graphs[0])
    with symbols.lock:
        names = [name for graph in graphs for name in symbols.spelling(graph).names()]
        if among is not None:
            written = {name for label in among for name in _NAME.findall(label.rpartition("[")[2])}
            names = [name for name in names if symbols.chosen(name) in written]
        entries = list(map(symbols.entry, symbols.mentioned(names)))
        if among is not None and (assumed := stated(graphs[-1])):
            entries.append(Entry("Assumed:", _LIKELY if symbols.assumption is True else ", ".join(assumed)))
        return entries


def stated(graph: Graph, equalities: Mapping[str, Dim] | None = None) -> list[str]:
    """As "B = mask_0 = positions_0". By default, those that are assumed of the inferred graph."""
    spelt = spelling(graph)
    pairs = (spelt.equalities if equalities is None else equalities).items()
    equal = grouped((spelt.dim(size), name) for name, size in pairs)
    return [" = ".join([size, *names]) for size, names in equal.items()]


def _interface(graph: Graph) -> list[ValueId]:
    readers = (node for each in variables(graph).values() for node in each.readers)
    return [*graph.required_inputs, *(value for node in readers for value in graph.nodes[node].results)]


def _operand(text: str) -> str:
    return f"({text})" if re.search("[-+·/]", text) else text


def _initial(name: str) -> str:
    words = [word.lower() for word in _WORD.findall(name)]
    telling = [word for word in words if word not in _FILLERS] or words or ["n"]
    if telling[0] == "decoder" and len(telling) > 1:  # Its length is the one that every text has.
        del telling[0]
    letter = telling[0][0].upper()
    return letter if _NAME.fullmatch(letter) else "N"


def _axis_letter(name: str, known: Type, axis: int, takes_tokens: bool) -> str:
    """For an axis that the file leaves nameless: the letter that it would usually have."""
    shape = known.shape or Shape()
    if axis == 0:
        return "B"
    if len(shape) == 2 and known.dtype is not None and known.dtype.kind in "iub":
        return "S"
    if len(shape) == 4:
        is_open = [not isinstance(dim, int) for dim in shape]
        if takes_tokens and is_open[1:].count(True) == 1 and not is_open[3]:
            return "P"
        for channels, first in (1, 2), (3, 1):
            if shape[channels] in (1, 3) and all(is_open[first : first + 2]):
                return "HW"[axis - first]
    return _initial(name)
