"""The notebook widget: it carries requests between the page and a session."""

import logging
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from itertools import count
from typing import Any, Literal, SupportsFloat, TypeAlias, TypeVar
from uuid import uuid4

import msgspec
import traitlets
from anywidget import AnyWidget

from explorer.session.history import History
from explorer.session.measurements import Overlay
from explorer.support.arguments import expect, listed
from explorer.support.errors import ExplorerError
from explorer.view.queries import overlays
from explorer.view.symbols import symbols_of
from explorer.widget import messages
from explorer.widget.bundle import packed_page_code
from explorer.widget.outputs import hold_weakly, outputs, weakly
from explorer.widget.panels.canvas import opening
from explorer.widget.panels.history import history_state
from explorer.widget.panels.model import chosen_overlays, overlay_data
from explorer.widget.protocol import answer, encode
from explorer.widget.selection import Identified, named_target, node_ids, parse_target, target_name
from explorer.widget.still import still_bundle
from explorer.widget.viewer import Viewer

_LAB_MARK = "ir-explorer"  # In an output's metadata, for the JupyterLab extension to know it by.

Message = TypeVar("Message")
Synced: TypeAlias = traitlets.TraitType[Message, Message]


def _synced(default: object = None, **options: object) -> Synced[Any]:
    """A trait that the page gets as JSON text."""
    return traitlets.Any(default).tag(sync=True, to_json=lambda message, _: encode(message), **options)


class ExplorerWidget(AnyWidget):
    """A view of a session.

    `step` is the index of the step on screen. `selected` is the name of the selected node or value, or None.
    `left_to_right` turns the graph on its side.
    """

    _esm = packed_page_code()

    _ipython_display_ = None  # That of ipywidgets 7 would leave out the still picture.

    step = traitlets.Int().tag(sync=True)
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)
    left_to_right: Synced[bool] = _synced(False, from_json=lambda text, _: text == "true")

    _history: Synced[messages.History] = _synced()
    _opening: Synced[messages.Opening] = _synced()
    _target: Synced[messages.Target | None] = _synced(from_json=lambda text, _: parse_target(text))
    _overlay: Synced[messages.OverlayChoice | None] = _synced()
    _lit: Synced[messages.Highlight | None] = _synced()
    _displays: Synced[int] = _synced(0)  # How often it has been put in an output.
    _key: Synced[str] = _synced()  # Under which the browser keeps the user's place through a reload.

    def __init__(self, session: History, **traits: Any) -> None:
        self.viewer = Viewer(session, weakly(self._emit))
        self._revisions = count()
        self._outputs = outputs()
        # The comm opens first: the browser loads the page's code while the first picture is laid out.
        super().__init__(**{"step": session.index, "_key": uuid4().hex, **traits})
        hold_weakly(self)
        if "layout" not in traits:
            self.viewer.on_close.append(self.layout.close)
        with session.lock, self.hold_sync():
            self._session_changed()
            self._prepare_opening()
            self.viewer.on_close.append(session.observe(weakly(self._session_changed)))
            self.viewer.on_close.append(symbols_of(session.graph).observers.add(weakly(self._names_changed)))
            self.viewer.on_close.append(session.on_close.add(weakly(self.close)))
        self.on_msg(self._receive)

    def overlay(
        self,
        amounts: Mapping[Any, float] | str | None,
        title: str = "Overlay",
        *,
        unit: str = "",
        combine: Literal["sum", "max"] = "sum",
        sizes: Mapping[str, int] | None = None,
    ) -> None:
        """Colour the graph by a number for each node (a Node or a name); None takes the colours off.

        `combine` says what a closed group shows. "parameters", "flops" and "activations" are built in, and
        `sizes` gives them the sizes of the inputs' symbols. "errors" shows what was measured of each step.
        """
        graph, measurements = self.viewer.session.graph, self.viewer.session.current.measurements
        choice = messages.OverlayChoice(next(self._revisions))
        if isinstance(amounts, str):
            # Bad requests fail here, not on the page.
            choice.sizes = overlays.overlay(graph, amounts, sizes, measurements).sizes
            choice.kind = amounts
        elif amounts is not None:
            expect(amounts, Mapping, "an overlay maps nodes to numbers")
            listed(list(amounts.values()), SupportsFloat, "an overlay's amounts are numbers")
            if combine not in ("sum", "max"):
                raise ExplorerError(f"an overlay combines by 'sum' or 'max', not by {combine!r}")
            given = dict(zip(node_ids(graph, amounts), map(float, amounts.values()), strict=True))
            finite = {node: amount for node, amount in given.items() if math.isfinite(amount)}
            rest = [graph.nodes[node] for node in given if node not in finite]
            choice.given = overlay_data(Overlay(title, finite, unit, combine, {}, len(rest), rest))
        self._overlay = chosen_overlays[self.viewer.session] = choice

    def highlight(self, nodes: Any, label: str = "Highlighted") -> None:
        """Light these nodes (Nodes or names), as a search does; None puts the light out."""
        given = [] if nodes is None else listed(nodes, str | Identified, "nodes are Nodes or names")
        lit = node_ids(self.viewer.session.graph, given)
        self._lit = messages.Highlight(next(self._revisions), lit, label)

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A still picture and text go with the widget, for where no kernel runs."""
        self._note_display()
        self._prepare_opening()
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        still = still_bundle(self.viewer, self._opening.scenes, self.left_to_right)
        return data | still, metadata | {_LAB_MARK: {}}

    if hasattr(AnyWidget, "_ipython_display_"):  # How ipywidgets showed a widget before version 8.

        def _ipython_display_(self, **options: Any) -> None:
            self._note_display()
            super()._ipython_display_(**options)

    def _note_display(self) -> None:
        self._displays += 1
        self._outputs.keep(self, self.viewer.session)

    def _prepare_opening(self) -> None:
        viewer = self.viewer
        frame = viewer.step_frame(viewer.session.index)
        graphs = viewer.number(frame.before), viewer.number(frame.after)
        if not self._opening or (self._opening.before, self._opening.after) != graphs:
            self._opening = messages.Opening(*graphs, opening.handle(viewer, *graphs))

    def close(self) -> None:
        self._outputs.drop(self)
        self.viewer.close()
        super().close()

    def _session_changed(self) -> None:
        with self.hold_sync():
            self._history = history_state(self.viewer, next(self._revisions))
            self.step = self.viewer.session.index

    def _names_changed(self) -> None:
        with self.viewer.session.lock:
            self._session_changed()

    @traitlets.validate("step")
    def _check_step(self, proposal: dict[str, Any]) -> int:
        steps, wanted = len(self.viewer.session.steps), int(proposal["value"])
        if not -steps <= wanted < steps:
            raise traitlets.TraitError(f"there is no step {wanted}: this branch has steps 0 to {steps - 1}")
        return wanted % steps

    @traitlets.observe("step")
    def _step_set(self, change: dict[str, Any]) -> None:
        if change["new"] != self.viewer.session.index:
            self.viewer.session.goto(change["new"])

    @traitlets.validate("left_to_right")
    def _check_direction(self, proposal: dict[str, Any]) -> bool:
        if not isinstance(wanted := proposal["value"], bool):
            raise traitlets.TraitError(f"left_to_right is True or False, not {wanted!r}")
        return wanted

    @traitlets.validate("selected")
    def _check_selected(self, proposal: dict[str, Any]) -> str | None:
        name: str | None = proposal["value"]
        if name != target_name(self.viewer.session, self._target):
            self._target = None if name is None else named_target(self.viewer.session, name)
        return name

    @traitlets.observe("_target")
    def _target_set(self, change: dict[str, Any]) -> None:
        self.selected = target_name(self.viewer.session, change["new"])

    def _receive(self, _: object, content: object, buffers: list[memoryview]) -> None:
        message = msgspec.convert(content, messages.Asked | messages.Cleared)
        if isinstance(message, messages.Asked):
            params = message.params | ({"data": bytes(buffers[0])} if buffers else {})
            self._reply(message, lambda: answer(self.viewer, message.method, params))
        elif message.displays == self._displays:  # Otherwise it has been shown again since.
            self._outputs.drop(self)
            self._outputs.collect_soon()

    def _reply(self, asked: messages.Asked, work: Callable[[], object], is_command: bool = False) -> None:
        """A command is answered for when it is done."""
        reply, body = messages.Reply(asked.id), []
        try:
            if isinstance(found := work(), Future):
                context = copy_context()  # Some kernels can send from another thread only within it.
                found.add_done_callback(lambda done: context.run(self._reply, asked, done.result, True))
                return
            body = [encode(found).encode()]
        except ExplorerError as error:
            reply.error = str(error)
        except (Exception, KeyboardInterrupt) as error:  # The page must never be left waiting.
            logging.getLogger(__name__).exception("request %s failed", asked.method)
            reply.error = f"{asked.method} failed: {error!r}"
        if is_command:
            reply.history = encode(self._history)
        self.send(msgspec.to_builtins(reply), body)

    def _emit(self, event: messages.KernelEvent) -> None:
        self.send({}, [encode(event).encode()])
