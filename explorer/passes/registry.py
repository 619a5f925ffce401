"""Finding passes by name: the dialects' own, those of installed packages, and the user's."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from itertools import chain
from typing import cast

from explorer.ir.graph import Graph
from explorer.passes.base import Pass
from explorer.passes.edits import NODE_EDITS
from explorer.passes.library.inference import infer_shapes
from explorer.passes.pipeline import ANCHORS, order_passes
from explorer.plugins.dialect import Dialect, DialectPasses, dialect_named, dialects_where
from explorer.plugins.discovery import entries
from explorer.support.arguments import expect
from explorer.support.errors import PassError, UnknownNameError

ENTRY_POINT_GROUP = "explorer.passes"


_added: dict[str, Pass] = {}
FINDERS: list[Callable[[str], Pass | None]] = []  # They make passes by name, such as another tool's.


def register(new: Pass) -> Pass:
    """Offer a pass in every session, replacing an earlier one of its name."""
    _added[new.name] = new
    return new


def unregister(name: str) -> None:
    _added.pop(name, None)


def available(dialect: str | None = None) -> dict[str, Pass]:
    """The passes that suit a dialect, or all."""
    _load_entry_points()
    found: dict[str, Pass] = {}
    for owner in [dialect_named(dialect)] if dialect else dialects_where(_own):
        for each in chain(*_own(owner)):
            found.setdefault(each.name, replace(each, phase=None) if each.phase else each)
    return found | {name: each for name, each in _added.items() if _suits(each, dialect)}


def find(wanted: str | Pass, dialect: str | None = None) -> Pass:
    if isinstance(wanted, Pass):
        return latest(wanted)
    if not isinstance(wanted, str):
        raise PassError(f"expected a pass or its name, not {wanted!r}")
    made = next(filter(None, (finder(wanted) for finder in FINDERS)), None)
    found = made or available(dialect).get(wanted) or available().get(wanted)
    if found is None:
        close = get_close_matches(wanted, available(dialect), 1)
        hint = f"did you mean '{close[0]}'?" if close else "`explorer passes` lists them"
        raise UnknownNameError(f"there is no pass named '{wanted}'; {hint}")
    return found


def latest(known: Pass) -> Pass:
    """A user's pass as its cell last defined it, with the options and switches that it was given."""
    newest = None if known.built_in or known.model_function else _added.get(known.name)
    if newest is None or newest.function is known.function:
        return known
    options = {name: value for name, value in known.options.items() if name in newest.defaults}
    return replace(newest, options=options, enabled=known.enabled, phase=known.phase, at=known.at)


def default_pipeline(graph: Graph) -> list[Pass]:
    """The dialect's passes, and every added pass that says where it runs."""
    _load_entry_points()
    dialect = graph.header.dialect
    passes = {each.name: each for each in _own(dialect_named(dialect)).default if each.concerns(graph)}
    for each in _added.values():
        if _suits(each, dialect) and (each.run_after or each.run_before or each.stage):
            _check_neighbours(each)
            passes[each.name] = each
    return order_passes(list(passes.values()))


def listed_pipeline(wanted: Iterable[str | Pass | Iterable[Pass]], dialect: str) -> list[Pass]:
    """The passes as listed, but for users' passes that declare otherwise."""
    expect(wanted, Iterable | Pass, "a pipeline is a list of passes or their names")
    items = [wanted] if isinstance(wanted, str | Pass) else wanted
    flat = [each for item in items for each in (item if isinstance(item, list | tuple) else (item,))]
    return order_passes([find(cast(str | Pass, each), dialect) for each in flat], as_listed=True)


def _own(dialect: Dialect) -> DialectPasses:
    default, others = dialect.passes() or DialectPasses([infer_shapes])
    return DialectPasses(default, (*others, *NODE_EDITS))


def _suits(each: Pass, dialect: str | None) -> bool:
    return dialect is None or not each.dialects or dialect in each.dialects


def _check_neighbours(each: Pass) -> None:
    for name in (*each.run_after, *each.run_before):
        if name not in ANCHORS and name not in available():
            raise PassError(f"pass '{each.name}' is ordered against '{name}', which is no pass or anchor")


@cache
def _load_entry_points() -> None:
    for entry in entries(ENTRY_POINT_GROUP):
        try:
            loaded = entry.load()
        except Exception as error:
            raise PassError(
                f"the installed pass '{entry.name}' ({entry.value}) failed to load: {error}"
            ) from error
        if isinstance(loaded, Pass):
            _added.setdefault(loaded.name, loaded)
