"""Choosing passes, setting their options, and editing the passes that are still to run.

A command that a form gives answers True, so that the page can tell success from a failure or Cancel.
"""

import ast
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from IPython.core.getipython import get_ipython

from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.session.history import History
from explorer.session.script import literal
from explorer.support.errors import PassError
from explorer.widget.messages import OfferedPass, OptionField, OwnPassesChanged, PassForm
from explorer.widget.outputs import weakly
from explorer.widget.panels.history import numbered_upcoming
from explorer.widget.protocol import request
from explorer.widget.viewer import Viewer


@request("live")
def pass_catalog(viewer: Viewer) -> list[OfferedPass]:
    """The user's own come first."""
    passes = registry.available(viewer.session.graph.header.dialect).values()
    ordered = sorted(passes, key=lambda each: (each.built_in, each.name))
    return [OfferedPass(each.name, each.summary, own=not each.built_in) for each in ordered]


@request("live")
def follow_own_passes(viewer: Viewer) -> None:
    """Send the names of the user's passes as an event: now, and after each cell that changes them."""
    follower = viewer.remembered(_OwnPasses, viewer)
    follower.known = []  # As a page that has just been opened does.
    follower.tell()


class _OwnPasses:
    def __init__(self, viewer: Viewer) -> None:
        self.known: list[str] = []
        self._viewer = viewer
        if (shell := get_ipython()) is not None:
            tell = weakly(self.tell)  # The shell must not keep the session alive.
            shell.events.register("post_run_cell", tell)
            viewer.on_close.append(lambda: shell.events.unregister("post_run_cell", tell))

    def tell(self, _: object = None) -> None:
        names = [each.name for each in pass_catalog.handle(self._viewer) if each.own]
        if names != self.known:
            self.known = names
            self._viewer.emit(OwnPassesChanged(names))


@request("live")
def pass_form(viewer: Viewer, name: str, nth: int | None) -> PassForm:
    """Of a pass in the pipeline, or with no `nth`, of a new one."""
    chosen = configured(viewer.session, name, nth, {})
    texts = {option: literal(value) for option, value in chosen.options.items()}
    fields = [
        OptionField(option, literal(default), texts.get(option, ""), is_switch=isinstance(default, bool))
        for option, default in chosen.defaults.items()
    ]
    return PassForm(chosen.doc, fields)


@request("command")
def apply_pass(viewer: Viewer, name: str, nth: int | None, options: dict[str, str]) -> bool:
    viewer.session.apply(configured(viewer.session, name, nth, options).switched(True))
    return True


@request("command")
def add_pass(viewer: Viewer, name: str, options: dict[str, str], where: Literal["next", "last"]) -> bool:
    session = viewer.session
    passes = list(session.upcoming)
    place = _half_done(session) if where == "next" else len(passes)
    passes.insert(place, configured(session, name, None, options))
    session.plan(passes)
    return True


@request("command")
def set_options(viewer: Viewer, name: str, nth: int, options: dict[str, str]) -> bool:
    _replace_pass(viewer.session, name, nth, configured(viewer.session, name, nth, options))
    return True


@request("command")
def switch_pass(viewer: Viewer, name: str, nth: int) -> None:
    chosen = configured(viewer.session, name, nth, {})
    _replace_pass(viewer.session, name, nth, chosen.switched(not chosen.enabled))


@request("command")
def remove_pass(viewer: Viewer, name: str, nth: int) -> bool:
    _replace_pass(viewer.session, name, nth)
    return True


@request("command")
def move_pass(viewer: Viewer, name: str, nth: int, by: int) -> None:
    session = viewer.session
    passes, place = list(session.upcoming), _place(session, name, nth)
    passes.insert(max(place + by, _half_done(session)), passes.pop(place))
    session.plan(passes)


@request("command")
def run_through(viewer: Viewer, name: str, nth: int) -> bool:
    session = viewer.session
    left = len(session.upcoming) - _place(session, name, nth) - 1
    session.goto(-1)
    while len(session.upcoming) > left:
        session.step()
    return True


def configured(session: History, name: str, nth: int | None, texts: Mapping[str, str]) -> Pass:
    """The pass with these options as they were typed. An empty text goes back to the default."""
    wanted = name if nth is None else session.upcoming[_place(session, name, nth)]
    chosen = registry.find(wanted, session.graph.header.dialect)
    kept = {option: value for option, value in chosen.options.items() if option not in texts}
    parsed = {
        option: _option_value(chosen, option, text.strip()) for option, text in texts.items() if text.strip()
    }
    return replace(chosen, options=kept).with_options(**parsed) if texts else chosen


def _option_value(chosen: Pass, option: str, text: str) -> Any:
    """A Python literal. Words and paths need no quotes."""
    if isinstance(chosen.defaults.get(option), str) and text[0] not in "'\"":
        return text
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if text[0] in "{[('\"":
            raise PassError(
                f"pass '{chosen.name}': {option} is not a Python literal, such as {{'x': [1, 2]}}: {text}"
            ) from None
        return text


def _half_done(session: History) -> int:
    """How many upcoming passes are half done, and so stay first: one or none."""
    tip = session.line[-1]
    return int(tip.shown is not None and tip.from_pipeline)


def _place(session: History, name: str, nth: int) -> int:
    for place, (each, number) in enumerate(numbered_upcoming(session)):
        if (each.name, number) == (name, nth) and place >= _half_done(session):
            return place
    raise PassError(f"pass '{name}' is no longer waiting to run")


def _replace_pass(session: History, name: str, nth: int, *new: Pass) -> None:
    place, passes = _place(session, name, nth), session.upcoming
    session.plan([*passes[:place], *new, *passes[place + 1 :]])
