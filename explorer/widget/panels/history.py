"""The pass list: what the page knows of the history, and the commands that move through it."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from explorer.ir.plugins import DIALECTS
from explorer.passes.base import Pass
from explorer.session.history import History
from explorer.session.script import literal, to_python
from explorer.session.step import Step
from explorer.session.tracing.recorder import TracedHistory
from explorer.session.tracing.tools import file_suffix
from explorer.view.queries.changes import rewrite_row
from explorer.view.queries.listing import Row
from explorer.view.style import shorten
from explorer.widget.panels.jobs import command
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_LONGEST_OPTIONS = 200

# Counting a large graph's nodes is too slow to do at every click.
_first_summaries: WeakKeyDictionary[Step, str] = WeakKeyDictionary()


def history_state(viewer: Viewer) -> dict[str, Any]:
    """Sent after every change of the session, so it must stay small and quick. `history.ts` mirrors it."""
    session = viewer.session
    header, report = session.graph.header, session.last_report
    errors = session.current.measurements.get("errors")
    return {
        "title": header.title,
        "format": DIALECTS[header.dialect].title if header.dialect in DIALECTS else header.dialect,
        "suffix": file_suffix(session.graph),
        "index": session.index,
        "steps": [_step_info(viewer, step) for step in session.steps],
        "upcoming": [_pass_info(each) | {"nth": nth} for each, nth in numbered_upcoming(session)],
        "branches": [_branch_name(line) for line in session.branches],
        "branch": session.branch,
        "idle": _idle_passes(session),
        "verified": None if report is None else " on ".join(filter(None, (report.runtime, report.inputs))),
        "errors": errors and {"graph": viewer.number(errors.graph), "id": id(errors)},
    }


def numbered_upcoming(session: History) -> list[tuple[Pass, int]]:
    """A pass is known by its name and how many of that name precede it, which stepping does not alter."""
    seen, numbered = Counter[str](), []
    for each in session.pipeline:
        numbered.append((each, seen[each.name]))
        seen[each.name] += 1
    return numbered[len(numbered) - len(session.upcoming) :]


def _step_info(viewer: Viewer, step: Step) -> dict[str, Any]:
    if step.parent is None and step not in _first_summaries:
        _first_summaries[step] = step.summary
    optional = {
        "idle": step.parent is not None and not (step.diff or step.note or step.shown),
        "skipped": step.skipped,
        "note": step.note,
        "partial": step.shown is not None and ("pipeline" if step.from_pipeline else "alone"),
        "verdict": step.verdict,
        "reason": step.found and step.found.reason,
        "measurements": [{"kind": kind, "id": id(each)} for kind, each in step.measurements.items()],
    }
    return {
        **(_pass_info(step.applied) if step.applied else {}),
        "name": step.name,
        "graph": viewer.number(step.graph),
        "summary": _first_summaries.get(step) or step.summary,
        "seconds": step.seconds,
        **{key: value for key, value in optional.items() if value},
    }


def _pass_info(each: Pass) -> dict[str, Any]:
    options = ", ".join(f"{name}={literal(value)}" for name, value in each.options.items())
    optional = {"options": shorten(options, _LONGEST_OPTIONS), "off": not each.enabled}
    return {"name": each.name, **{key: value for key, value in optional.items() if value}}


def _branch_name(line: list[Step]) -> str:
    return f"{line[-1].name} (step {len(line) - 1})"


def _idle_passes(session: History) -> dict[int, tuple[int, float | None]]:
    """For a trace: how many of the tool's passes were idle after each step, and the time they took."""
    totals = {}
    for index, runs in idle_runs(session).items():
        times = [seconds for _, seconds in runs if seconds is not None]
        totals[index] = len(runs), sum(times) if times else None
    return totals


def idle_runs(session: History) -> dict[int, list[tuple[str, float | None]]]:
    """For a trace: the names and times of the tool's idle passes, by the step that they follow."""
    runs: dict[int, list[tuple[str, float | None]]] = {}
    if isinstance(session, TracedHistory):
        places = {step: index for index, step in enumerate(session.steps)}
        index: int | None = None if session.untraced in places else 0
        for name, seconds, made in session.passes:
            if made is not None:
                if (index := places.get(made)) is not None:
                    runs.setdefault(index, [])
            elif index is not None:
                runs.setdefault(index, []).append((name, seconds))
    return runs


@command
def step(viewer: Viewer) -> None:
    viewer.session.step()


@command
def step_to_change(viewer: Viewer) -> None:
    while (made := viewer.session.step()) is not None and not made.diff:
        pass


@command
def step_rewrite(viewer: Viewer) -> Row | None:
    """Goes past passes with nothing to do, and answers with the rewrite that was made."""
    while (made := viewer.session.step_rewrite()) is not None and not made.diff and not made.rewrites:
        pass
    return rewrite_row(made.rewrites[-1], made) if made and made.rewrites else None


@command
def run(viewer: Viewer) -> None:
    viewer.session.run()


@command
def goto(viewer: Viewer, index: int) -> None:
    viewer.session.goto(index)


@command
def switch_branch(viewer: Viewer, branch: int) -> None:
    viewer.session.switch(branch)


@request
def python_source(viewer: Viewer) -> str:
    return to_python(viewer.session)


@request
def idle_passes(viewer: Viewer, step: int) -> list[tuple[str, float | None]]:
    return idle_runs(viewer.session).get(step, [])


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for index, runs in idle_runs(viewer.session).items():
        yield Recorded("idle_passes", {"step": index}, runs)
