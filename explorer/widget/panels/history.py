"""The pass list: what the page knows of the history, and the commands that move through it."""

from typing import Any

from explorer.ir.plugins import DIALECTS
from explorer.widget.protocol import request
from explorer.widget.viewer import Viewer


def history_state(viewer: Viewer) -> dict[str, Any]:
    """Sent after every change of the session, so it must stay small and quick. `history.ts` mirrors it."""
    session = viewer.session
    header = session.graph.header
    return {
        "title": header.title,
        "format": DIALECTS[header.dialect].title if header.dialect in DIALECTS else header.dialect,
        "index": session.index,
        "steps": [
            {"name": step.name, "graph": viewer.number(step.graph), "summary": step.summary}
            for step in session.steps
        ],
        "upcoming": [{"name": each.name} for each in session.upcoming],
    }


@request
def step(viewer: Viewer) -> None:
    viewer.session.step()


@request
def run(viewer: Viewer) -> None:
    viewer.session.run()


@request
def goto(viewer: Viewer, index: int) -> None:
    viewer.session.goto(index)
