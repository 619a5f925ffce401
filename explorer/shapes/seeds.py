"""The types that inference starts from: the inputs as the file declares them or the user asks for them."""

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.facts import Inference
from explorer.ir.graph import Graph
from explorer.ir.polynomial import Atom
from explorer.ir.records import ValueId
from explorer.ir.types import Shape, Type
from explorer.ops.op import MAX_RANK
from explorer.shapes.naming import identifier, numbered
from explorer.support.arguments import listed
from explorer.support.errors import ExplorerError

# `[1, "n", None]` or `"1,n,?"`. None goes back to what the file declares.
ShapeRequest: TypeAlias = Sequence[Dim | str | None] | str | None

_INTERVAL = re.compile(r"(\d{0,18})\.\.(\d{0,18})")
# Commas inside brackets belong to a call such as min(a, b).
_SEPARATOR = re.compile(r"[,×](?![^()]*\))|(?<=\d)x(?=\d)")


class ShapeRequestError(ExplorerError):
    """The input shapes asked for cannot be understood."""


class Seeds(NamedTuple):
    types: dict[ValueId, Type]
    names: dict[str, Dim]  # What each symbol of the inputs stands for now.
    freed: dict[Atom, int]  # The symbols that the user put in, each with the size that it replaces, or 1.


def requested_types(graph: Graph, inputs: Mapping[str, ShapeRequest]) -> dict[ValueId, Type | None]:
    if not isinstance(inputs, Mapping):
        raise ShapeRequestError("inputs must map the names of inputs to shapes, as in {'x': [1, 'n']}")
    named = graph.by_name(graph.main.inputs)
    types: dict[ValueId, Type | None] = {}
    for name, request in inputs.items():
        if name not in named:
            known = ", ".join(graph.values[value].name for value in graph.required_inputs[:12]) or "none"
            raise ShapeRequestError(f"{graph.header.title} has no input named '{name}'; its inputs: {known}")
        record = graph.values[named[name]]
        try:
            shape = None if request is None else parse_shape(request)
        except (TypeError, ValueError) as error:
            raise ShapeRequestError(f"{graph.header.title}: the shape of input '{name}' {error}") from None
        types[record.id] = None if shape is None else replace(record.declared, shape=shape)
    return types


def parse_shape(request: Sequence[Dim | str | None] | str) -> Shape:
    """Raises ValueError with the end of a sentence about the shape."""
    if isinstance(request, str):
        text = request.strip()
        if re.fullmatch(r"\[.*\]|\([^()]*\)", text):
            text = text[1:-1]
        text = text.strip().removesuffix(",")
        request = [] if text in ("", "scalar") else _SEPARATOR.split(text)
    if not isinstance(request, Collection) or isinstance(request, bytes | Mapping | Set):
        raise ValueError(f"must be a list of dims, not {request!r}")
    if len(request) > MAX_RANK:
        raise ValueError(f"has more than {MAX_RANK} dims")
    return Shape(map(_parse_dim, request))


def _parse_dim(given: Any) -> Dim:
    if isinstance(given, dims.SymbolicDim):
        return given
    if isinstance(given, str):
        text = given.strip().strip("'\"")
        if text in ("?", "None"):
            return dims.UNKNOWN_DIM
        if match := _INTERVAL.fullmatch(text):
            lower, upper = int(match[1] or 0), int(match[2]) if match[2] else None
            if upper is None or lower <= upper:
                return dims.interval(lower, upper)
        elif re.fullmatch(r"[-+]?\d{1,30}", text):
            return _parse_dim(int(text))
        elif re.search(r"(?<!\w)[^\W\d]", text):
            return dims.symbol(text)
    elif given is None:
        return dims.UNKNOWN_DIM
    elif hasattr(given, "__index__") and not isinstance(given, bool) and -1 <= given < 1 << 63:
        return dims.UNKNOWN_DIM if given == -1 else operator.index(given)
    raise ValueError(f"has the dim {given!r}, which is not a size, a name, a range such as 1..8, or ?")


def seed(graph: Graph, settings: Inference, requested: Mapping[ValueId, Type]) -> Seeds:
    """The type of each input. A size given to a symbol holds for the other inputs that have the symbol."""
    records = [graph.values[value] for value in graph.main.inputs]
    distinct = dict.fromkeys(record.declared for record in records)  # A model's caches share a few types.
    every = [*distinct, *requested.values()]
    found = [dim for type_ in every for dim in type_.shape or ()]
    spelt = {name: dim for dim in reversed(found) if (name := dims.symbol_name(dim)) is not None}
    plain = {name: dim for name, dim in spelt.items() if name.isidentifier()}
    names = {
        name: dim if (parsed := dims.parse(name, plain)) is None else parsed for name, dim in spelt.items()
    }

    meant = {type_: with_stated_names(type_, names) for type_ in distinct}
    declared = {record.id: meant[record.declared] for record in records}
    asked = {value: with_stated_names(type_, names) for value, type_ in requested.items()}
    bindings = _bindings((declared[value].shape, type_.shape) for value, type_ in asked.items())
    names = {name: dims.substitute(dim, bindings) for name, dim in names.items()}

    types = {}
    for record in records:
        old = declared[record.id]
        shape = old.shape
        if shape and bindings:
            shape = Shape(dims.substitute(dim, bindings) for dim in shape)
        if record.id in asked:
            new = asked[record.id].shape or Shape()
            kept = shape if shape is not None and len(shape) == len(new) else new
            # A dim left open keeps the name that it had.
            shape = Shape(
                b if a is dims.UNKNOWN_DIM and dims.symbols(b) else a for a, b in zip(new, kept, strict=True)
            )
        if shape is not None and "sequence" not in old.containers:
            shape = Shape(_named(dim, record.name, axis, names) for axis, dim in enumerate(shape))
        types[record.id] = Type(old.dtype, shape, old.containers)
    freed = _freed((declared[value].shape, types[value].shape) for value in asked)
    if not settings.exact:
        return Seeds(types, names, freed)
    stated = settings.equal | {part.text for part in freed}
    written = {value: asked.get(value, type_) for value, type_ in declared.items()}
    return Seeds(_told_apart(graph, types, written, stated, names), names, {})


def _freed(pairs: Iterable[tuple[Shape | None, Shape | None]]) -> dict[Atom, int]:
    freed: dict[Atom, int] = {}
    for old, new in pairs:
        before = old if old and new and len(old) == len(new) else [dims.UNKNOWN_DIM] * len(new or ())
        for was, now in zip(before, new or (), strict=True):
            for part in dims.symbol_atoms(now) - dims.symbol_atoms(was):
                freed.setdefault(part, was if isinstance(was, int) and dims.symbol_name(now) else 1)
    return freed


def _told_apart(
    graph: Graph,
    types: Mapping[ValueId, Type],
    written: Mapping[ValueId, Type],
    stated: Set[str],
    names: dict[str, Dim],
) -> dict[ValueId, Type]:
    """A symbol of its own for each axis. Runtimes let two that share a name differ, and models do.

    Only those that are `written` in names which the user has `stated` stay tied.
    """
    every = (dim for type_ in types.values() for dim in type_.shape or ())
    counts = Counter(name for dim in every for name in dims.symbols(dim))

    def own(value: ValueId, axis: int, dim: Dim) -> Dim:
        name, spelt = dims.symbol_name(dim), (written[value].shape or ())[axis]
        if isinstance(dim, int) or (dims.symbols(spelt) and dims.symbols(spelt) <= stated):
            return dim
        free = dims.loosened(dim) if name else dims.UNKNOWN_DIM
        if "sequence" in types[value].containers:
            return free
        return dim if name and counts[name] == 1 else _named(free, graph.values[value].name, axis, names)

    return {
        value: replace(each, shape=each.shape and Shape(own(value, *axis) for axis in enumerate(each.shape)))
        for value, each in types.items()
    }


def stated_names(graph: Graph, settings: Inference, equal: Iterable[str] | str) -> frozenset[str]:
    """The names in `equal`, checked against those of the inputs' dims."""
    given = [name.strip() for name in equal.split(",") if name.strip()] if isinstance(equal, str) else equal
    known = seed(graph, settings, settings.inputs).names
    names = listed(given, str, "`equal` is a list of the names of dims")
    for name in names:
        if name not in known:
            offered = ", ".join(list(known)[:12]) or "none"
            raise ShapeRequestError(
                f"{graph.header.title}: no input has a dim named '{name}'; their names: {offered}"
            )
    return frozenset(part for name in names for part in (name, *dims.symbols(known[name])))


def with_stated_names(type_: Type, names: Mapping[str, Dim]) -> Type:
    """The type with each name that is in `names`, or is an expression over them, replaced by its meaning."""
    if type_.shape is None or type_.shape.is_static:
        return type_

    def meaning_of(dim: Dim) -> Dim:
        name = dims.symbol_name(dim)
        if name is None:
            return dim
        parsed = dims.parse(name, names)
        return dim if parsed is None or dims.highest(parsed) < 0 else parsed

    return type_.with_dims(meaning_of)


def _bindings(pairs: Iterable[tuple[Shape | None, Shape | None]]) -> dict[Atom, Dim]:
    """What each symbol of the first shapes stands for, where the second ones give it just one size."""
    given: defaultdict[Dim, set[Dim]] = defaultdict(set)
    for old, new in pairs:
        if old is not None and new is not None and len(old) == len(new):
            for was, now in zip(old, new, strict=True):
                if dims.symbol_name(was) is not None and not dims.is_anonymous(now):
                    given[was].add(now)
    return {
        part: next(iter(sizes))
        for was, sizes in given.items()
        if len(sizes) == 1
        for part in dims.symbol_atoms(was)
    }


def _named(dim: Dim, input_name: str, axis: int, names: dict[str, Dim]) -> Dim:
    if not dims.is_anonymous(dim):
        return dim
    name = next(name for name in numbered(f"{identifier(input_name)}_{axis}") if name not in names)
    names[name] = dims.symbol(name, *dims.bounds(dim))
    return names[name]
