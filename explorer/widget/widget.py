"""The notebook widget: it carries requests between the page and a session."""

import logging
import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import copy_context
from itertools import count
from pathlib import Path
from typing import Any, Literal, SupportsFloat

import traitlets
from anywidget import AnyWidget

from explorer.session.history import History
from explorer.session.measurements import Overlay
from explorer.support.arguments import expect, listed
from explorer.support.errors import ExplorerError
from explorer.view.queries import overlays
from explorer.widget.outputs import loosen, outputs, weakly
from explorer.widget.panels.canvas import opening
from explorer.widget.panels.history import history_state
from explorer.widget.panels.model import overlay_data
from explorer.widget.protocol import HANDLERS, encode
from explorer.widget.selection import Identified, named_target, node_ids, target_name
from explorer.widget.still import still_bundle
from explorer.widget.viewer import Viewer


class ExplorerWidget(AnyWidget):
    """A view of a session.

    `step` is the index of the step on screen. `selected` is the name of the selected node or value, or None.
    """

    # As text, not as a path, which anywidget would start a thread to watch.
    _esm = Path(__file__).with_name("page.js").read_text(encoding="utf-8")

    _ipython_display_ = None  # That of ipywidgets 7 would leave out the still picture.

    step = traitlets.Int().tag(sync=True)
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    _history = traitlets.Unicode().tag(sync=True)
    _opening = traitlets.Unicode().tag(sync=True)  # The first picture, so that it needs no request.
    _target = traitlets.Any().tag(sync=True)  # The selection, by id.
    _overlay = traitlets.Any().tag(sync=True)
    _lit = traitlets.Any().tag(sync=True)
    _displays = traitlets.Int().tag(sync=True)  # How often it has been put in an output.

    def __init__(self, session: History, **traits: Any) -> None:
        self.viewer = Viewer(session, weakly(self._emit))
        self._revisions = count()
        self._outputs = outputs()
        # The comm opens first: the browser loads the page's code while the first picture is laid out.
        super().__init__(**{"step": session.index, **traits})
        loosen(self)
        if "layout" not in traits:
            self.viewer.on_close.append(self.layout.close)
        with session.lock, self.hold_sync():
            self._session_changed()
            self._prepare_opening()
            self.viewer.on_close.append(session.observe(weakly(self._session_changed)))
            self.viewer.on_close.append(session.on_close.add(weakly(self.close)))
        self.on_msg(self._answer)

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
        data: dict[str, Any] = {}
        if isinstance(amounts, str):
            # Bad requests fail here, not on the page.
            taken = overlays.overlay(graph, amounts, sizes, measurements).sizes
            data = {"kind": amounts, "sizes": taken}
        elif amounts is not None:
            expect(amounts, Mapping, "an overlay maps nodes to numbers")
            listed(list(amounts.values()), SupportsFloat, "an overlay's amounts are numbers")
            if combine not in ("sum", "max"):
                raise ExplorerError(f"an overlay combines by 'sum' or 'max', not by {combine!r}")
            given = dict(zip(node_ids(graph, amounts), map(float, amounts.values()), strict=True))
            finite = {node: amount for node, amount in given.items() if math.isfinite(amount)}
            data = overlay_data(Overlay(title, finite, unit, combine, {}, len(given) - len(finite)))
        self._overlay = data | {"revision": next(self._revisions)}

    def highlight(self, nodes: Any, label: str = "Highlighted") -> None:
        """Light these nodes (Nodes or names), as a search does; None puts the light out."""
        lit = node_ids(
            self.viewer.session.graph,
            [] if nodes is None else listed(nodes, str | Identified, "nodes are Nodes or names"),
        )
        self._lit = {"nodes": lit, "label": label, "revision": next(self._revisions)}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """A still picture and text go with the widget, for where no kernel runs."""
        self._note_display()
        opened = self._prepare_opening()
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | still_bundle(self.viewer, opened), metadata

    if hasattr(AnyWidget, "_ipython_display_"):  # How ipywidgets showed a widget before version 8.

        def _ipython_display_(self, **options: Any) -> None:
            self._note_display()
            super()._ipython_display_(**options)

    def _note_display(self) -> None:
        self._displays += 1
        self._outputs.keep(self, self.viewer.session)

    def _prepare_opening(self) -> list[str]:
        """Put the current step's first picture in `_opening`. Returns the keys of its open groups."""
        viewer = self.viewer
        frame = viewer.step_frame(viewer.session.index)

        def prepare() -> list[str]:
            graphs = {"before": viewer.number(frame.before), "after": viewer.number(frame.after)}
            scenes = opening(viewer, **graphs)
            self._opening = encode({**graphs, "scenes": scenes})
            return list(scenes)

        return viewer.remembered("opening", prepare, frame)

    def close(self) -> None:
        self._outputs.drop(self)
        self.viewer.close()
        super().close()

    def _session_changed(self) -> None:
        with self.hold_sync():
            self._history = encode({**history_state(self.viewer), "revision": next(self._revisions)})
            self.step = self.viewer.session.index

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

    @traitlets.validate("selected")
    def _check_selected(self, proposal: dict[str, Any]) -> str | None:
        name: str | None = proposal["value"]
        if name != target_name(self.viewer.session, self._target):
            self._target = None if name is None else named_target(self.viewer.session, name)
        return name

    @traitlets.observe("_target")
    def _target_set(self, change: dict[str, Any]) -> None:
        self.selected = target_name(self.viewer.session, change["new"])

    def _answer(self, _: object, message: dict[str, Any], buffers: list[memoryview]) -> None:
        if "cleared" in message:
            if message["cleared"] == self._displays:  # Otherwise it has been shown again since.
                self._outputs.drop(self)
                self._outputs.collect_soon()
            return
        params = message["params"] | ({"data": bytes(buffers[0])} if buffers else {})
        self._reply(message, lambda: HANDLERS[message["method"]](self.viewer, **params))

    def _reply(self, message: dict[str, Any], work: Callable[[], Any]) -> None:
        """A handler that returns a Future is answered for when that is done."""
        reply: dict[str, Any] = {"id": message["id"]}
        body = []
        try:
            answer = work()
            if isinstance(answer, Future):
                context = copy_context()  # Some kernels can send from another thread only within it.
                answer.add_done_callback(lambda done: context.run(self._reply, message, done.result))
                return
            # As a buffer, which the kernel and the server pass on without looking inside.
            body = [encode(answer).encode()]
        except ExplorerError as error:
            reply["error"] = str(error)
        except (Exception, KeyboardInterrupt) as error:  # The page must never be left waiting.
            logging.getLogger(__name__).exception("request %s failed", message["method"])
            reply["error"] = f"{message['method']} failed: {error!r}"
        if message.get("command"):
            reply["history"] = self._history  # Changes of traits can reach the page after this reply.
        self.send(reply, body)

    def _emit(self, event: str, data: Any) -> None:
        self.send({"event": event}, [encode(data).encode()])
