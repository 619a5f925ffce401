"""The notebook widget: it carries requests between the page and a session."""

import logging
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import traitlets
from anywidget import AnyWidget

from explorer.ir.errors import ExplorerError, UnknownNameError
from explorer.ir.graph import Graph
from explorer.session.session import Session
from explorer.widget.panels.canvas import opening
from explorer.widget.panels.history import history_state
from explorer.widget.protocol import HANDLERS, encode
from explorer.widget.viewer import Viewer


class ExplorerWidget(AnyWidget):
    """A view of a session.

    `step` is the index of the step on screen. `selected` is the name of the selected node or value, or None.
    """

    # As text, not as a path, which anywidget would start a thread to watch.
    _esm = Path(__file__).with_name("page.js").read_text(encoding="utf-8")

    step = traitlets.Int().tag(sync=True)
    selected = traitlets.Unicode(None, allow_none=True).tag(sync=True)

    _history = traitlets.Unicode().tag(sync=True)
    _opening = traitlets.Unicode().tag(sync=True)  # The first picture, so that it needs no request.
    _target = traitlets.Any().tag(sync=True)  # The selection, by id.

    def __init__(self, session: Session, **traits: Any) -> None:
        self.viewer = Viewer(session, self._emit)
        self._revisions = count()
        # The comm opens first: the browser loads the page's code while the first picture is laid out.
        super().__init__(**{"step": session.index, **traits})
        with session.lock, self.hold_sync():
            self._session_changed()
            frame = self.viewer.step_frame(session.index)
            graphs = {"before": self.viewer.number(frame.before), "after": self.viewer.number(frame.after)}
            self._opening = encode({**graphs, "scenes": opening(self.viewer, **graphs)})
            self.viewer.on_close.append(session.observe(self._session_changed))
        self.on_msg(self._answer)

    def close(self) -> None:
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
        if name != self._name_of(self._target):
            self._target = None if name is None else self._target_named(name)
        return name

    @traitlets.observe("_target")
    def _target_set(self, change: dict[str, Any]) -> None:
        self.selected = self._name_of(change["new"])

    def _graphs(self) -> list[Graph]:
        """The current graph, then the others: what a step removed is still on screen."""
        session = self.viewer.session
        return [session.graph, *(step.graph for step in reversed(session.steps))]

    def _name_of(self, target: dict[str, int] | None) -> str | None:
        for graph in self._graphs() if target else ():
            assert target is not None
            if "node" in target and (node := graph.nodes.get(target["node"])):
                output = next((value for value in node.outputs if value is not None), None)
                return node.name if node.name or output is None else graph.values[output].name
            if "value" in target and (value := graph.values.get(target["value"])):
                return value.name
        return None

    def _target_named(self, name: str) -> dict[str, int]:
        for graph in self._graphs():
            if (node := next((node for node in graph.nodes if node.name == name), None)) is not None:
                return {"node": node.id}
            with suppress(UnknownNameError):
                return {"value": graph.find_value(name).id}
        raise UnknownNameError(
            f"{self.viewer.session.graph.header.title} has no node or value named '{name}'"
        )

    def _answer(self, _: object, message: dict[str, Any], buffers: list[memoryview]) -> None:
        reply: dict[str, Any] = {"id": message["id"]}
        body = []
        try:
            params = message["params"] | ({"data": bytes(buffers[0])} if buffers else {})
            # As a buffer, which the kernel and the server pass on without looking inside.
            body = [encode(HANDLERS[message["method"]](self.viewer, **params)).encode()]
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
