"""The pass list: what the page knows of the history, and the commands that move through it."""

from collections import Counter, deque
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from explorer.ir.graph import Graph
from explorer.passes.base import Pass
from explorer.plugins.dialect import dialect_named
from explorer.session.history import History
from explorer.session.script import outline, to_python
from explorer.session.step import Step
from explorer.session.tracing.recorded import RecordedHistory
from explorer.view.queries.changes import rewrite_row
from explorer.view.queries.listing import Row
from explorer.view.style import shorten
from explorer.view.symbols import has_symbols, symbols_of
from explorer.widget import messages
from explorer.widget.jobs import Jobs
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer

_LONGEST_OPTIONS = 200
_KEPT_PASSING = 100

# Counting a large graph's nodes is too slow to do at every click.
_first_summaries: WeakKeyDictionary[Step, str] = WeakKeyDictionary()


def history_state(viewer: Viewer, revision: int) -> messages.History:
    session = viewer.session
    report = session.last_report
    if session.reads_on_demand:
        _ = session.current.diff  # What is on screen must be read.
    if session.current.shown is not None:
        viewer.remembered(_passing_graphs, viewer).append(session.graph)
    return messages.History(
        revision=revision,
        title=session.graph.header.title,
        format=dialect_named(session.graph.header.dialect).title,
        suffix=dialect_named(session.graph.header.dialect).suffix_for(session.graph),
        index=session.index,
        steps=[_step_info(viewer, index, step) for index, step in enumerate(session.steps)],
        upcoming=[
            messages.Upcoming(each.name, nth, _options_text(each), off=not each.enabled)
            for each, nth in numbered_upcoming(session)
        ],
        branches=[f"{line[-1].name} (step {len(line) - 1})" for line in session.branches],
        branch=session.branch,
        idle=_idle_totals(session),
        verified=None if report is None else " on ".join(filter(None, (report.runtime, report.inputs))),
        symbolic=has_symbols(session.steps[0].graph, session.graph),
        naming=symbols_of(session.graph).revision,
        has_failed=viewer.session.failure is not None,
        on_demand=session.reads_on_demand,
        followed=(session.followed[0], session.followed[-1]),
    )


def _passing_graphs(viewer: Viewer) -> deque[Graph]:
    """No step holds a graph between two rewrites for long, but the page may still be asking about it."""
    return deque(maxlen=_KEPT_PASSING)


def numbered_upcoming(session: History) -> list[tuple[Pass, int]]:
    """A pass is known by its name and how many of that name precede it, which stepping does not alter."""
    seen, numbered = Counter[str](), []
    for each in session.pipeline:
        numbered.append((each, seen[each.name]))
        seen[each.name] += 1
    return numbered[len(numbered) - len(session.upcoming) :]


def _step_info(viewer: Viewer, index: int, step: Step) -> messages.StepInfo:
    is_far = viewer.session.reads_on_demand and viewer.session.index not in (index, index + 1)
    if step.parent is None and step not in _first_summaries:
        _first_summaries[step] = step.summary
    whole = step.whole or step
    found = step.found or whole.found
    return messages.StepInfo(
        name=step.name,
        graph=~index if is_far else viewer.number(step.graph),
        summary=_first_summaries.get(step) or step.known_summary,
        seconds=step.seconds,
        before=viewer.number(step.before) if step.applied and step.applied.is_edit else None,
        options=_options_text(step.applied) if step.applied else "",
        off=step.applied is not None and not step.applied.enabled,
        scope=step.scope,
        idle=step.is_idle,
        dull=step.parent is not None and not step.is_worth_a_look,
        inside=step is not whole,
        printed=len(step.printed),
        skipped=step.skipped or None,
        note=step.note or None,
        partial=None if whole.shown is None else "pipeline" if whole.from_pipeline else "alone",
        verdict=found.verdict if found else None,
        reason=found.reason if found else None,
        measurements=[messages.Measured(kind, id(each)) for kind, each in step.measurements.items()],
    )


def _options_text(chosen: Pass) -> str:
    options = ", ".join(f"{name}={outline(value)}" for name, value in chosen.options.items())
    return shorten(options, _LONGEST_OPTIONS)


def _idle_totals(session: History) -> dict[int, tuple[int, float | None]]:
    """For a trace: how many of the tool's passes were idle after each step, and the time they took."""
    totals = {}
    for index, runs in idle_runs(session).items():
        times = [seconds for _, seconds in runs if seconds is not None]
        totals[index] = len(runs), sum(times) if times else None
    return totals


def idle_runs(session: History) -> dict[int, list[tuple[str, float | None]]]:
    """For a trace: the names and times of the tool's idle passes, by the step that they follow."""
    runs: dict[int, list[tuple[str, float | None]]] = {}
    if isinstance(session, RecordedHistory):
        places = {step: index for index, step in enumerate(session.steps)}
        index: int | None = None if session.untraced in places else 0
        for name, seconds, made in session.passes:
            if made is not None:
                if (index := places.get(made)) is not None:
                    runs.setdefault(index, [])
            elif index is not None:
                runs.setdefault(index, []).append((name, seconds))
    return runs


@request("command")
def step(viewer: Viewer) -> None:
    viewer.session.step()


@request("command")
def step_to_change(viewer: Viewer) -> None:
    while (made := viewer.session.step()) is not None and not made.is_worth_a_look:
        pass


@request("command")
def step_rewrite(viewer: Viewer) -> Row | None:
    """Goes past passes with nothing to do, and answers with the rewrite that was made."""
    while (made := viewer.session.step_rewrite()) is not None and not made.is_worth_a_look:
        pass
    return _last_rewrite(viewer) if made else None


@request("command")
def undo_rewrite(viewer: Viewer) -> Row | None:
    """The inverse of `step_rewrite`."""
    session = viewer.session

    def leave_idle_steps() -> None:
        while session.index and not session.current.is_worth_a_look:
            session.undo_rewrite()

    leave_idle_steps()
    session.undo_rewrite()
    leave_idle_steps()
    return _last_rewrite(viewer)


@request("command")
def goto_rewrite(viewer: Viewer, index: int, rewrites: int) -> Row | None:
    viewer.session.goto(index, rewrites)
    return _last_rewrite(viewer)


def _last_rewrite(viewer: Viewer) -> Row | None:
    step = viewer.session.current
    return rewrite_row(step.rewrites[-1], step) if step.rewrites else None


@request("command")
def run(viewer: Viewer) -> None:
    viewer.session.run()


@request("command")
def goto(viewer: Viewer, index: int) -> None:
    viewer.session.goto(index)


@request("command")
def switch_branch(viewer: Viewer, branch: int) -> None:
    viewer.session.switch(branch)


@request("live")
def cancel(viewer: Viewer) -> None:
    viewer.remembered(Jobs, viewer).cancel()


@request("live")
def python_source(viewer: Viewer) -> str:
    return to_python(viewer.session)


@request("recorded")
def idle_passes(viewer: Viewer, step: int) -> list[tuple[str, float | None]]:
    return idle_runs(viewer.session).get(step, [])


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    for index, runs in idle_runs(viewer.session).items():
        yield idle_passes.record_as(runs, step=index)
