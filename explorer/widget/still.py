"""What a saved notebook shows in the widget's place."""

import base64
from collections.abc import Collection, Mapping
from html import escape

from explorer.ir.dtypes import Array
from explorer.plugins.dialect import dialect_named
from explorer.session.history import History
from explorer.session.measurements import Overlay
from explorer.session.step import Step
from explorer.view.export.colours import Palette
from explorer.view.export.svg import draw_svg
from explorer.view.frame import Frame
from explorer.view.queries.overlays import overlay
from explorer.widget.viewer import Viewer

_MOST_TERMINALS = 6
_TALLEST = 900


def held_state(session: History, frame: Frame) -> Mapping[str, Array | None]:
    return session.runner.state if frame.variables else {}


def step_overlay(step: Step, kind: str | bool | None) -> Overlay | None:
    """True stands for the step's latest measurement, if it has one."""
    if kind is True:
        kind = next(reversed(step.measurements), None)
    return overlay(step.graph, kind, None, step.measurements) if isinstance(kind, str) else None


def still_bundle(viewer: Viewer, opened: Collection[str], sideways: bool = False) -> dict[str, str]:
    """An untrusted notebook shows no SVG, but does show HTML that holds it as an image."""
    session = viewer.session
    graph = session.graph
    title, dialect = graph.header.title, dialect_named(graph.header.dialect)
    caption = f"{title} · {dialect.title} · {len(graph.order()):,} nodes"
    lines = [caption]
    for role, values in ("input", graph.required_inputs), ("output", graph.main.outputs):
        lines += [f"{role} {graph.values[v].name}: {graph.type(v)}" for v in values[:_MOST_TERMINALS]]
        lines += [f"and {len(values) - _MOST_TERMINALS:,} more {role}s"] * (len(values) > _MOST_TERMINALS)
    acted = (step for step in session.steps[1 : session.index + 1] if not step.is_idle)
    steps = [f"{step.name}: {summary}" for step in acted if (summary := step.known_summary)]
    now = [f"{session.current.name}: {session.current.summary}"] if session.index else []
    with viewer.lock:
        frame = viewer.step_frame(session.index)
        palette = Palette(overlay=step_overlay(session.current, True))
        svg, width, height = draw_svg(
            frame, frame.root, opened, held_state(session, frame), palette, sideways
        )
    shown_width = round(width * max(0.85, min(1, _TALLEST / height)))
    html = (
        f"<p>{escape(' · '.join([caption, *now]))}</p>"
        f'<img alt="{escape(caption)}" width="{shown_width}"'
        f' src="data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}">'
    )
    return {"text/plain": "\n".join(lines + steps), "text/html": html, "image/svg+xml": svg}
