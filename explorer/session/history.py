"""A tree of steps, the current place in it, and the moves that a user can make."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.records import EMPTY, NodeId
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.config.entries import read_config
from explorer.passes.config.transformations import transformations_config
from explorer.passes.failure import PassFailedError
from explorer.passes.journal import Rewrite
from explorer.passes.library.restoring import restore_float
from explorer.passes.pipeline import Plan
from explorer.passes.running import run_pass
from explorer.runtime.evaluator import WorkerEvaluator
from explorer.runtime.inputs import GivenInputs
from explorer.runtime.runner import Runner
from explorer.session.matching import align
from explorer.session.measurements.errors import Errors
from explorer.session.measurements.gain import keep_errors, measure_gain
from explorer.session.measurements.ranges import Ranges, measure_ranges
from explorer.session.measurements.step_errors import measure_errors
from explorer.session.step import Step
from explorer.session.verification import Report, StepVerdict, verify
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled, ExplorerError, PassError
from explorer.support.observers import Observers

if TYPE_CHECKING:
    from explorer.session.measurements.profiling.result import Profile


class Progress(NamedTuple):
    label: str
    done: int
    total: int | None = None


class History:
    """Every change holds `lock`: some JupyterLab versions handle clicks on another thread."""

    # Whether asking a step for its graph or diff may parse a dump. What lists the steps must then not ask.
    reads_on_demand = False

    def __init__(
        self,
        graph: Graph,
        pipeline: Sequence[Pass] | None = None,
        *,
        name: str = "load",
        seconds: float = 0.0,
        runner_options: Mapping[str, Any] = EMPTY,
    ) -> None:
        passes = tuple(registry.default_pipeline(graph) if pipeline is None else pipeline)
        self.line = [Step(name, graph, seconds=seconds, plan=Plan(passes))]  # The current branch.
        self.index = 0
        self.failure: PassFailedError | None = None  # Of the last command, if a pass failed in it.
        self._is_scrubbing = False  # Whether the user has come here by rewrites.
        self.last_report: Report | None = None
        # The call that remakes the steps that no pass of ours made, without the runner's options.
        self.opening: str | None = None
        self.runner_options = runner_options
        self._tips = [self.line[0]]  # The last step of each branch.
        self.stand_alone(Runner(graph, **runner_options))

    def stand_alone(self, runner: Runner) -> None:
        """Make all that a copy must not share."""
        self.lock = threading.RLock()
        self.on_progress: list[Callable[[Progress], None]] = []
        self._observers = Observers()
        self.on_close = Observers()
        self.is_closed = False
        self.runner = runner  # It follows the current step.
        self.cancelled = threading.Event()
        self._depth = 0  # Of `changing` blocks.

    # Where we are

    @property
    def steps(self) -> list[Step]:
        """`line` as it is seen: the current step may have only its first rewrites."""
        return [step.part or step for step in self.line]

    @property
    def current(self) -> Step:
        step = self.line[self.index]
        return step.part or step

    @property
    def graph(self) -> Graph:
        return self.current.graph

    @property
    def pipeline(self) -> tuple[Pass, ...]:
        return self.line[-1].plan.passes

    @property
    def upcoming(self) -> tuple[Pass, ...]:
        """The passes that follow the branch's last step. One that is half done is still among them."""
        return self.line[-1].plan.upcoming

    @property
    def branches(self) -> list[list[Step]]:
        """Every line of history, oldest first."""
        return [tip.line() for tip in self._tips]

    def distinct_graphs(self) -> list[Graph]:
        """Of the current branch in order, with the inferred ones that edits started from."""
        return list(dict.fromkeys(graph for step in self.steps for graph in (step.before, step.graph)))

    @property
    def branch(self) -> int:
        return self._tips.index(self.line[-1])

    def diff(self, before: int | Step, after: int | Step) -> Diff:
        """Between indices of the current branch, or steps of any."""
        old, new = self.step_at(before), self.step_at(after)
        if old.graph.lineage is not new.graph.lineage:
            raise ExplorerError("these steps belong to different sessions; use explorer.compare for that")
        return diff_graphs(old.graph, new.graph)

    def origin(self, node: NodeId, graph: GraphReader | None = None) -> tuple[int, Rewrite | None]:
        """The index of the step that made a node of `graph`, and the rewrite within it."""
        return self._origin_among(node, range(len(self.line)))

    @property
    def followed(self) -> range:
        """The steps through which the current graph's nodes are known."""
        return range(len(self.line))

    def follow(self, node: NodeId) -> None:
        """Have `followed` reach from the step that made a node to the one that removed it."""

    def at_hand(self, steps: list[Step]) -> list[Step]:
        """Those whose graphs cost nothing to get, and share their ids with the current one."""
        return steps

    @contextmanager
    def all_read(self) -> Iterator[None]:
        """For whoever walks the branch: inside, all of its steps are at hand."""
        yield

    def step_at(self, place: int | Step) -> Step:
        return place if isinstance(place, Step) else self.steps[self.checked_index(place)]

    def checked_index(self, index: int) -> int:
        if not isinstance(index, Integral) or not -len(self.steps) <= index < len(self.steps):
            last = len(self.steps) - 1
            raise ExplorerError(f"there is no step {index!r}: this branch has steps 0 to {last}")
        return int(index) % len(self.steps)

    # Moving

    def step(self) -> Step | None:
        """Redo, finish a half-done pass, or apply the pipeline's next one."""
        with self.changing():
            step, is_inside = self.line[self.index], self.current.whole is not None
            self._move(self.index)
            if step.shown is not None and step in self._tips:
                step.begun_with = None
                if _is_redefined(step):
                    return self._branch_off(self._finish(self._again(step)))
                return self._finish(step)
            if is_inside:
                return step
            if self.index < len(self.line) - 1:
                return self.redo()
            if not self.upcoming:
                return None
            return self.record(self._finish(self._run_next()))  # Recorded last, in case of an interrupt.

    def step_rewrite(self) -> Step | None:
        """Make one rewrite, or redo it. Only a pass that now acts otherwise starts a branch."""
        with self.changing():
            step = self.current
            if step.shown is not None and step.outcome and (step.whole or step in self._tips):
                if _is_redefined(step):
                    return self._branch_off(self._begin(self._again(step.whole or step)))
                if step.shown < len(step.outcome.rewrites):
                    return self._show(step.shown + 1)
                self._finish(step)
            if self.index < len(self.line) - 1:
                return self._enter(self.line[self.index + 1])
            if not self.upcoming:
                return None
            step = self._run_next()
            step.begun_with = step.plan
            return self.record(self._begin(step))

    def undo_rewrite(self) -> Step | None:
        """Take back one rewrite. A step that has one or none is left whole, for the end of the one before."""
        with self.changing():
            if not self.index:
                return None
            step, made = self.line[self.index], len(self.current.rewrites)
            if made > 1:
                self._show(made - 1)
            elif self._is_provisional(step) and sum(step.parent in each for each in self.branches) == 1:
                self._withdraw(step)
            else:
                self._move(self.index - 1)
            self._is_scrubbing = True
            return self.current

    def apply(self, wanted: str | Pass, /, **options: Any) -> Step:
        """Run any pass here. After an undo it starts a branch; the pipeline is not consumed."""
        with self.changing():
            applied = registry.find(wanted, self.graph.header.dialect).with_options(**options)
            step = self._run(applied, self.current)
            if applied.function is restore_float.function:
                with cancellable(self.cancelled):
                    measure_gain(step, self.runner.settings)
            return self.record(step)

    def run(self) -> None:
        with self.changing():
            self.goto(-1)
            while self.step() is not None:
                pass

    def undo(self) -> Step | None:
        with self.changing():
            return self.goto(self.index - 1) if self.index else None

    def redo(self) -> Step | None:
        """Inside a step, this redoes the rest of it."""
        with self.changing():
            index = self.index + (self.current.whole is None)
            return self.goto(index) if index < len(self.line) else None

    def goto(self, index: int, rewrites: int | None = None) -> Step:
        """To the end of a step, or to where it has made only so many rewrites."""
        with self.changing():
            index = self.checked_index(index)
            if rewrites is None:
                self._move(index)
                return self.current
            if not isinstance(rewrites, Integral) or not 0 < rewrites <= self.reach(index):
                step, most = f"step {index} ({self.line[index].name})", self.reach(index)
                has = f"rewrites 1 to {most:,}" if most else "none"
                raise ExplorerError(f"there is no rewrite {rewrites!r}: {step} has {has}")
            if index != self.index:
                self._move(index)
            self._is_scrubbing = True
            return self._show(int(rewrites))

    def reach(self, index: int) -> int:
        """How many rewrites of a step can be gone through. A half-done one grows until a step follows it."""
        step = self.line[index]
        return len(step.outcome.rewrites if step.outcome and step in self._tips else step.rewrites)

    def switch(self, branch: int) -> None:
        """Make another branch current, at its last step."""
        with self.changing():
            if not isinstance(branch, Integral) or not -len(self._tips) <= branch < len(self._tips):
                raise ExplorerError(f"there is no branch {branch!r}: the session has {len(self._tips)}")
            self._move(0)
            self.line = self._tips[branch].line()
            self.index = len(self.line) - 1

    def plan(self, upcoming: Iterable[str | Pass]) -> None:
        """Set the passes that follow the branch's last step."""
        with self.changing():
            tip = self.line[-1]
            passes = tuple(registry.find(each, tip.graph.header.dialect) for each in upcoming)
            if tip.shown is not None and (not passes or passes[:1] != self.upcoming[:1]):
                tip.from_pipeline = False  # Finishing it must not consume another pass.
            tip.plan = tip.plan.followed_by(passes)

    def record(self, step: Step) -> Step:
        """Add a step whose parent is the current one, and go to it."""
        with self.changing():
            assert step.parent is self.current
            if step.parent.whole is not None:  # What was only being looked at becomes a branch.
                self._branch_off(step.parent)
            if step.parent in self._tips:
                self._tips[self._tips.index(step.parent)] = step
            else:
                self._tips.append(step)
            self.line = [*self.line[: self.index + 1], step]
            self.index += 1
            return step

    def verify(
        self,
        inputs: GivenInputs = None,
        rtol: float | None = None,
        atol: float | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> Report:
        """Run the branch's steps against each other, and mark each with its verdict."""
        with self.changing(), cancellable(self.cancelled), self.all_read():
            # The step after one that is partly shown did not start from that part.
            steps, settled = self.steps if self.index == len(self.line) - 1 else self.line, set()

            def mark(found: StepVerdict) -> None:
                steps[found.index].found = found
                settled.add(found.index)
                self.progress("verify", len(settled), len(steps))

            self.progress("verify", 0, len(steps))
            chosen = replace(self.runner.settings, **settings)
            self.last_report = verify(steps, inputs, rtol, atol, seed, settings=chosen, progress=mark)
            return self.last_report

    def errors(
        self, inputs: GivenInputs, before: int, after: int, seed: int = 0, **after_settings: Any
    ) -> Errors:
        """Measure how far each tensor of step `after` is from that of `before`, and keep it with `after`."""
        with self.changing(), cancellable(self.cancelled):
            change = self.diff(before, after)
            settings = self.runner.settings, replace(self.runner.settings, **after_settings)
            found = measure_errors(change.before, change.after, inputs, seed, settings)
            keep_errors(self.step_at(after), found)
            return found

    def errors_against(
        self, reference: object, inputs: GivenInputs, step: int, seed: int = 0, **settings: Any
    ) -> Errors:
        """The same against an eager model, or against arrays that one gave."""
        from explorer.session.measurements.reference import measure_against

        with self.changing(), cancellable(self.cancelled):
            measured = self.steps[self.checked_index(step)]
            chosen = replace(self.runner.settings, **settings)
            found = measure_against(measured.graph, reference, inputs, seed, chosen)
            measured.keep("errors", found)
            return found

    def ranges(self, inputs: GivenInputs, **settings: Any) -> Ranges:
        """Measure how large each tensor of the current step gets, and keep that with the step."""
        with self.changing(), cancellable(self.cancelled):
            # A session that runs in f16 would show only that its tensors overflow, and not by how much.
            chosen = replace(self.runner.settings, **{"precision": None, "optimize": False, **settings})
            self.current.keep("ranges", found := measure_ranges(self.graph, inputs, chosen))
            return found

    def profile(
        self, inputs: GivenInputs, step: int, against: int | None, settings: Mapping[str, Any], **options: Any
    ) -> "Profile":
        """Time a step, perhaps in turns with another, and keep the profile with it."""
        from explorer.session.measurements.profiling import measure_profile

        with self.changing(), cancellable(self.cancelled):
            timed = self.steps[self.checked_index(step)]
            other = None if against is None else self.steps[self.checked_index(against)]
            chosen = replace(self.runner.settings, **settings)
            found = measure_profile(timed.graph, other.graph if other else None, inputs, chosen, **options)
            if other is not None and (baseline := found.baseline) is not None:
                _keep_profile(
                    other, replace(baseline, later=[each.baseline for each in found.later if each.baseline])
                )
            _keep_profile(timed, found)
            return found

    def read_profile(self, path: Path, inputs: GivenInputs) -> "Profile":
        from explorer.session.measurements.profiling import read_profile

        with self.changing():
            self.current.keep("time", found := read_profile(self.graph, path, inputs))
            return found

    # Watching and stopping

    def observe(self, callback: Callable[[], None]) -> Callable[[], None]:
        """Call back after every change, once a command. Returns the function that stops it."""
        return self._observers.add(callback)

    def cancel(self) -> None:
        """From another thread: stop the job under way. Finished steps are kept."""
        if self._depth:
            self.cancelled.set()

    def close(self) -> None:
        """Let go of everything. A weight file closes with the last graph that reads it."""
        lock = self.lock
        with suppress(ExplorerError):  # It is closed already.
            self.cancel()
        with lock:
            if not self.is_closed:
                self.on_close.notify()
                self.runner.close()
                vars(self).clear()
                self.lock, self.is_closed = lock, True

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if vars(self).get("is_closed") and not name.startswith("__"):
                raise ExplorerError("the session is closed")
            raise AttributeError(name)

    def progress(self, label: str, done: int, total: int | None = None) -> None:
        """Long jobs call this often. It raises Cancelled when they are to stop."""
        if self.cancelled.is_set():
            raise Cancelled(f"{label} was cancelled")
        for listener in self.on_progress:
            listener(Progress(label, done, total))

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the lock, and tell observers when the outermost change ends."""
        with self.lock:
            if not self._depth:
                self.failure = None
            self._depth += 1
            try:
                yield
            except PassFailedError as error:
                self.failure = copy(error)  # Without the traceback, which holds the pass's draft.
                raise
            finally:
                self._depth -= 1
                if not self._depth:
                    self.cancelled.clear()
                    if self.runner.graph is not self.graph:
                        self.runner.switch(self.graph)
                    self._observers.notify()

    def _origin_among(self, node: NodeId, indexes: range) -> tuple[int, Rewrite | None]:
        steps = self.steps
        index = next((index for index in indexes if node in steps[index].graph.nodes), 0)
        made_it = (each for each in steps[index].rewrites if node in each.node_changes())
        return index, next(made_it, None)

    def _run_next(self) -> Step:
        """A phase that restarts runs its passes many times over, so it records a repeat only if that acts."""
        plan = self.current.plan
        while True:
            step, phase = self._run(plan.upcoming[0], self.current), plan.upcoming[0].phase
            step.plan, step.from_pipeline = plan, True
            repeats = plan.returns and phase and phase.mode == "restart" and len(plan.upcoming) > 1
            if not repeats or step.graph is not self.graph or step.name not in {s.name for s in self.steps}:
                return step
            plan = plan.advanced(changed=False)

    def _move(self, index: int) -> None:
        """Leave the inside of the current step, for the end of any."""
        self.line[self.index].leave_part()
        self.index, self._is_scrubbing = index, False

    def _show(self, count: int) -> Step:
        """The current step with so many rewrites. One that is made stays as it is, and a part stands in."""
        step = self.line[self.index]
        if count < len(step.rewrites):
            self._reopen(step)
        if step.shown is not None and step in self._tips and (step.part is None or count > step.shown):
            step.leave_part()
            step.show(count)
        elif count == len(step.rewrites):
            step.leave_part()
        else:
            self._show_part(step, count)
        return self.current

    def _enter(self, undone: Step) -> Step:
        """Redo the first rewrite of the next step."""
        is_long = len(undone.rewrites) > 1
        if _is_redefined(undone):
            return self.record(self._begin(self._again(undone)))
        if undone.user_passes and is_long and not self._is_scrubbing:  # What it calls may have changed.
            assert undone.outcome is not None
            made, again = undone.outcome.graph, self._again(undone)
            if diff_graphs(made, align(made, again.graph)):
                return self.record(self._begin(again))
        self.index += 1
        if is_long:
            self._show_part(undone, 1)
        return self.current

    def _is_provisional(self, step: Step) -> bool:
        """Whether it ends its branch, was made by single rewrites, and holds no finding to lose."""
        return bool(step.begun_with and step in self._tips and not step.found and not step.measurements)

    def _withdraw(self, step: Step) -> None:
        """Put its pass back among those that are still to run."""
        assert step.parent is not None
        self._move(self.index - 1)
        self._tips[self._tips.index(step)] = step.parent
        self.line = self.line[:-1]
        step.parent.plan = step.parent.plan.edited_as(step.plan)
        self._reopen(step.parent)

    def _reopen(self, step: Step) -> None:
        """A provisional step that was finished only by going on to the next is half done again."""
        if self._is_provisional(step) and step.begun_with and step.shown is None and step.rewrites:
            step.plan, step.shown, step.note = step.begun_with.edited_as(step.plan), len(step.rewrites), None
            step.from_pipeline &= step.plan.upcoming[:1] == step.begun_with.upcoming[:1]

    def _again(self, step: Step) -> Step:
        """A new step by the same pass, as it is now defined, from the same graph."""
        assert step.parent is not None and step.applied is not None
        return self._in_place_of(step, self._run(step.applied, step.parent))

    def _show_part(self, step: Step, count: int) -> None:
        assert step.parent is not None
        part = step.part or self._in_place_of(step, replace(step, shown=None, note=None))
        part.show(count)
        step.part, part.whole = part, step

    def _in_place_of(self, step: Step, again: Step) -> Step:
        """Give `again` the place in the pipeline that the step had when it began."""
        assert step.parent is not None
        plan = step.parent.plan.edited_as(self.line[-1].plan)
        # A phase that restarts may have gone past idle passes to reach it.
        ahead = next((n for n, each in enumerate(plan.upcoming) if each.name == step.name), None)
        again.from_pipeline = step.from_pipeline and ahead is not None
        again.plan = replace(plan, at=plan.at + ahead) if ahead and again.from_pipeline else plan
        return again

    def _begin(self, step: Step) -> Step:
        if not step.rewrites:
            return self._finish(step)
        step.show(1)
        return step

    def _branch_off(self, step: Step) -> Step:
        """Record it beside the current step."""
        self._move(self.index - 1)
        return self.record(step)

    def _run(self, wanted: Pass, parent: Step) -> Step:
        applied, current = registry.latest(wanted), self.current
        self.progress(applied.name, 0)
        started = time.perf_counter()
        evaluator = WorkerEvaluator(self.runner.settings)
        with cancellable(self.cancelled):
            outcome = run_pass(
                applied, parent.graph, evaluator, partial(self.progress, applied.name), self.line[0].graph
            )
        if self.current is not current:
            raise PassError(f"pass '{applied.name}' moved its own session, so its edits were dropped")
        seconds = time.perf_counter() - started
        plan = parent.plan.edited_as(self.line[-1].plan)
        return Step(
            applied.name, outcome.graph, parent, seconds, outcome, plan, user_passes=_user_passes(applied)
        )

    def _finish(self, step: Step) -> Step:
        """Make the rest of its rewrites, and move the pipeline past it."""
        assert step.outcome is not None
        if step.graph is not step.outcome.graph:
            step.graph, step.found = step.outcome.graph, None
        step.shown = None
        if step.from_pipeline:
            is_in_phase = step.plan.upcoming[0].phase is not None
            step.plan = step.plan.advanced(changed=is_in_phase and bool(step.diff))
            step.note = step.plan.gave_up
        return step


def _user_passes(applied: Pass) -> tuple[Pass, ...]:
    """The latest definition of each pass of the user's that this one runs: itself, or a config's."""
    passes = [] if applied.model_function else [registry.latest(applied)]
    if applied.name == transformations_config.name and applied.options.get("path") is not None:
        with suppress(ExplorerError):  # The file is gone.
            known = registry.available()
            passes += [known[each.id] for each in read_config(applied.options["path"]) if each.id in known]
    return tuple(each for each in passes if not each.built_in)


def _is_redefined(step: Step) -> bool:
    """Whether the user's code for it has changed since it ran."""
    ran = {each.function for each in step.user_passes}
    return step.applied is not None and any(each.function not in ran for each in _user_passes(step.applied))


def _keep_profile(step: Step, profile: "Profile") -> None:
    """Each phase colours the graph in its own way."""
    for each in profile.later:
        step.keep(f"time, {each.phase}", each)
    step.keep("time", profile)
