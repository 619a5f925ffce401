"""Sessions and steps as users see them."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from explorer.api.diff import Diff
from explorer.api.elements import Immutable
from explorer.api.graph import Graph, Node, Text, load
from explorer.api.investigation import RUNNER_OPTIONS, Investigation, model_pass
from explorer.ir.arguments import check_options, user_path
from explorer.ir.errors import ArgumentError, ExplorerError
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.config.entries import read_config
from explorer.passes.config.transformations import transformations_config as CONFIG_PASS
from explorer.passes.record import Declined, Rewrite
from explorer.runtime.runner import Runner
from explorer.session.comparison import is_dump_folder
from explorer.session.script import to_python
from explorer.session.session import Session as History
from explorer.session.step import Step as Point
from explorer.session.verification import Report

if TYPE_CHECKING:
    from explorer.widget.widget import ExplorerWidget


class Step(Immutable):
    """The graph after one pass, and what the pass did."""

    def __init__(self, ir: Point) -> None:
        self.ir = ir
        self._graph = Graph(ir.graph)

    @property
    def name(self) -> str:
        return self.ir.name

    @property
    def graph(self) -> Graph:
        if self._graph.ir is not self.ir.graph:  # The step has grown by a rewrite.
            self._graph = Graph(self.ir.graph)
        return self._graph

    @property
    def diff(self) -> Diff:
        """Against the step before."""
        return Diff(self.ir.diff)

    @property
    def seconds(self) -> float:
        return self.ir.seconds

    @property
    def rewrites(self) -> Sequence[Rewrite]:
        """Each with its `reason`, `source` line, and the nodes `added`, `removed` and `changed`."""
        return self.ir.rewrites

    @property
    def declined(self) -> Sequence[Declined]:
        """Rewrites that nearly matched, each with its `node` and `reason`."""
        return self.ir.declined

    @property
    def skipped(self) -> str | None:
        """Why the pass did not run, if it did not."""
        return self.ir.skipped

    @property
    def verdict(self) -> str | None:
        """What the last `verify()` found for this step."""
        return self.ir.verdict

    def __repr__(self) -> str:
        return f"{self.name}: {self.ir.summary}" + (f" ({self.ir.note})" if self.ir.note else "")


class Origin(NamedTuple):
    """Where a node came from."""

    step: Step
    rewrite: Rewrite | None  # None for a node of the loaded graph.

    def __repr__(self) -> str:
        return f"{self.step.name}: {self.rewrite}" if self.rewrite else "in the loaded graph"


class Branch(Sequence[Step]):
    """A line of history, from the loaded graph to a last step."""

    def __init__(self, owner: "Session", line: list[Point]) -> None:
        self._owner, self._steps = owner, [owner._wrap(each) for each in line]

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def activate(self) -> None:
        """Make this branch the session's current one."""
        tip = self._steps[-1].ir
        self._owner.ir.switch(next(n for n, line in enumerate(self._owner.ir.branches) if tip in line))

    def __repr__(self) -> str:
        return " → ".join(each.name for each in self._steps)


class Pipeline(list[Pass]):
    """A copy of a session's passes. Editing it in place would do nothing, so that is refused."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise ExplorerError("assign to session.pipeline, or use +=, to change the passes still to run")

    append = extend = insert = remove = pop = clear = sort = reverse = __setitem__ = __delitem__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


class Session(Investigation):
    """A model's history under passes. As a cell's last line it shows the widget."""

    def __init__(self, ir: History) -> None:
        self.ir = ir
        self._steps: dict[Point, Step] = {}
        self._widget: ExplorerWidget | None = None

    @property
    def graph(self) -> Graph:
        return self._wrap(self.ir.current).graph

    @property
    def steps(self) -> list[Step]:
        """The current branch, undone steps included. `steps[0]` is the loaded graph."""
        return [self._wrap(each) for each in self.ir.steps]

    @property
    def index(self) -> int:
        """The current step's place in `steps`."""
        return self.ir.index

    @property
    def branches(self) -> list[Branch]:
        return [Branch(self, line) for line in self.ir.branches]

    @property
    def pipeline(self) -> list[Pass]:
        """The passes in order. Assigning sets those that are still to run, and `+=` adds some."""
        return Pipeline(self.ir.pipeline)

    @pipeline.setter
    def pipeline(self, upcoming: Iterable[str | Pass]) -> None:
        done = self.ir.steps[-1].plan.at
        if isinstance(upcoming, Pipeline) and upcoming[:done] == self.pipeline[:done]:
            upcoming = upcoming[done:]  # As after `+=`: the whole pipeline, and not only what is left.
        self.ir.plan(registry.listed_pipeline(upcoming, self.graph.dialect))

    def step(self) -> Step | None:
        """Apply the next pass, or redo. None at the end."""
        return self._wrap_any(self.ir.step())

    def step_rewrite(self) -> Step | None:
        """Make the next pass's next rewrite. `step()` finishes the pass."""
        return self._wrap_any(self.ir.step_rewrite())

    def apply(
        self,
        wanted: str | Pass | Callable[..., Any],
        /,
        *,
        at: Iterable[Node | str] | None = None,
        **options: Any,
    ) -> Step:
        """Run any pass on the current graph, or only `at` some nodes. After an undo this starts a branch.

        `wanted` may also be a function from model to model, in the format's own in-memory form.
        """
        if callable(wanted):
            wanted = model_pass(wanted, options)
        if at is not None:
            nodes = frozenset(self.graph._ids(at))
            wanted = replace(registry.find(wanted, self.graph.dialect), at=nodes)
        return self._wrap(self.ir.apply(wanted, **options))

    def run(self) -> "Session":
        """Apply the rest of the pipeline."""
        self.ir.run()
        return self

    def undo(self) -> Step | None:
        return self._wrap_any(self.ir.undo())

    def redo(self) -> Step | None:
        return self._wrap_any(self.ir.redo())

    def goto(self, index: int) -> Step:
        return self._wrap(self.ir.goto(index))

    def switch(self, branch: int | Branch) -> None:
        """Make one of `branches` current."""
        if isinstance(branch, Branch):
            branch.activate()
        else:
            self.ir.switch(branch)

    def diff(self, before: int | Step = 0, after: int | Step | None = None) -> Diff:
        """Between two indices of `steps`, or two steps of any branches. `after` defaults to the current."""
        ends = before, self.index if after is None else after
        return Diff(self.ir.diff(*(each.ir if isinstance(each, Step) else each for each in ends)))

    def verify(self, inputs: Any = None, **options: Any) -> Report:
        """Check on a real runtime that each step of the branch keeps the model's results.

        `inputs` is a dict, an .npz path, or a list of those for a sequence; without it they are generated.
        The options are `rtol`, `atol` and `seed`, and those of Runner.
        """
        check_options("verify", options, RUNNER_OPTIONS - {"budget"} | {"rtol", "atol", "seed"})
        return self.ir.verify(inputs, **options)

    @property
    def runner(self) -> Runner:
        """Runs the current step's graph. The widget shows its state and history."""
        return self.ir.runner

    def origin(self, node: Node | str) -> Origin:
        """The step and rewrite that made a node."""
        index, rewrite = self.ir.origin(node.id if isinstance(node, Node) else self.graph._id(node))
        return Origin(self._wrap(self.ir.steps[index]), rewrite)

    def to_python(self) -> str:
        """Source text that repeats the current branch."""
        return Text(to_python(self.ir.steps, self.ir.index, self.ir.opening))

    def export(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write an interactive page (.html), or a picture of the current step (.svg, .png, .dot)."""
        from explorer.widget.export import export

        export(self.ir, path, **options)

    @property
    def widget(self) -> "ExplorerWidget":
        """The view that the session displays as. A closed one is replaced."""
        if self._widget is None or self._widget.comm is None:
            self._widget = self.new_widget()
        return self._widget

    def new_widget(self, **options: Any) -> "ExplorerWidget":
        """One more view of this session."""
        from explorer.widget.widget import ExplorerWidget

        return ExplorerWidget(self.ir, **options)

    def __reduce__(self) -> NoReturn:
        raise ArgumentError("a Session cannot be copied or pickled; branch it, or keep its to_python()")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)

    def __repr__(self) -> str:
        ir = self.ir
        lines = [ir.graph.header.title]
        lines += [f"{'●' if n == ir.index else '✓'} {n} {each!r}" for n, each in enumerate(self.steps)]
        return "\n".join(lines + [f"○ {each!r}" for each in ir.upcoming])

    def _wrap(self, ir: Point) -> Step:
        if ir not in self._steps:
            self._steps[ir] = Step(ir)
        return self._steps[ir]

    def _wrap_any(self, ir: Point | None) -> Step | None:
        return None if ir is None else self._wrap(ir)


def explore(
    model: object,
    pipeline: Iterable[str | Pass] | None = None,
    *,
    transformations_config: str | os.PathLike[str] | None = None,
    **runner_options: Any,
) -> Session:
    """Open a path, a Graph or a framework's in-memory model.

    `pipeline` replaces the dialect's default passes. `transformations_config` is a Model Optimizer
    JSON file for the pass of that name. Other keywords go to the session's Runner.
    """
    check_options("explore", runner_options, RUNNER_OPTIONS)
    if is_dump_folder(model):
        from explorer.api.compare import compare

        session = compare(model, **runner_options)
        session.pipeline = pipeline or []
        return session
    started = time.perf_counter()
    graph = load(model).ir
    seconds = time.perf_counter() - started
    if pipeline is None:
        passes = registry.default_pipeline(graph)
    else:
        passes = registry.listed_pipeline(pipeline, graph.header.dialect)
    if transformations_config is not None:
        passes = _configured(passes, user_path(transformations_config))
    return Session(History(graph, passes, seconds=seconds, runner_options=runner_options))


def _configured(passes: list[Pass], path: str | os.PathLike[str]) -> list[Pass]:
    read_config(path)  # A bad file is reported now, not some steps later.
    if all(each.name != CONFIG_PASS.name for each in passes):
        passes = [CONFIG_PASS, *passes]
    return [each.with_options(path=path) if each.name == CONFIG_PASS.name else each for each in passes]
