"""Sessions as users see them."""

import gc
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, Self

from explorer.api.elements import Node, Value, node_of
from explorer.api.graph import Graph, Text
from explorer.api.passes import model_pass
from explorer.api.ranges import Ranges
from explorer.api.runner import RUNNER_OPTIONS
from explorer.api.steps import Diff, Origin, Step
from explorer.ir.graph import GraphReader
from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.edits.naming import node_reference, tensor_reference
from explorer.runtime.inputs import GivenInputs
from explorer.runtime.runner import Runner
from explorer.session.copying import copied
from explorer.session.fixed_sizes import fixing_step
from explorer.session.history import History
from explorer.session.measurements.errors import Errors
from explorer.session.reduction import Reduction, reduce_step
from explorer.session.script import to_python
from explorer.session.step import Step as Point
from explorer.session.verification import Report
from explorer.session.verification.tolerance import Tolerance
from explorer.support.arguments import check_options, user_path
from explorer.support.closing import Closing
from explorer.support.errors import ArgumentError, ExplorerError

if TYPE_CHECKING:
    from explorer.session.measurements.profiling.result import Profile
    from explorer.session.unfused import Unfused
    from explorer.widget.widget import ExplorerWidget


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
        tip = self._steps[-1]._whole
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


class Session(Closing):
    """A model's history under passes. As a cell's last line it shows the widget."""

    def __init__(self, ir: History) -> None:
        self.ir = ir
        self._steps: dict[Point, Step] = {}
        self._widget: ExplorerWidget | None = None

    @property
    def graph(self) -> Graph:
        """The graph at the current step."""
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
        """Every line of history. Applying a pass after an undo starts a new one."""
        return [Branch(self, line) for line in self.ir.branches]

    @property
    def pipeline(self) -> list[Pass]:
        """The passes in order. Assigning sets those that are still to run, and `+=` adds some."""
        return Pipeline(self.ir.pipeline)

    @pipeline.setter
    def pipeline(self, upcoming: Iterable[str | Pass]) -> None:
        done = self.ir.line[-1].plan.at
        if isinstance(upcoming, Pipeline) and upcoming[:done] == self.pipeline[:done]:
            upcoming = upcoming[done:]  # As after `+=`: the whole pipeline, and not only what is left.
        self.ir.plan(registry.listed_pipeline(upcoming, self.ir.graph.header.dialect))

    def step(self) -> Step | None:
        """Apply the next pass, or redo. None at the end."""
        return self._wrap_any(self.ir.step())

    def step_rewrite(self) -> Step | None:
        """Make the next pass's next rewrite. `step()` finishes the pass."""
        return self._wrap_any(self.ir.step_rewrite())

    def undo_rewrite(self) -> Step | None:
        """Take back one rewrite, of this pass or else of the one before. None at the start."""
        return self._wrap_any(self.ir.undo_rewrite())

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
        elif registry.find(wanted, self.graph.dialect).is_edit:
            if at is not None:
                raise ArgumentError("an edit names what it changes in its own options, so it takes no `at`")
            options = {name: self._by_name(each) for name, each in options.items()}
        if at is not None:
            nodes = frozenset(self.graph._ids(at))
            wanted = replace(registry.find(wanted, self.graph.dialect), at=nodes)
        return self._wrap(self.ir.apply(wanted, **options))

    def run(self) -> "Session":
        """Apply the rest of the pipeline."""
        self.ir.run()
        return self

    def undo(self) -> Step | None:
        """Go back one step, which stays in `steps`. None at the start."""
        return self._wrap_any(self.ir.undo())

    def redo(self) -> Step | None:
        """Go forward to a step that was undone. None if there is none."""
        return self._wrap_any(self.ir.redo())

    def goto(self, index: int, *, rewrites: int | None = None) -> Step:
        """Go to the end of a step, or to where it has made only its first `rewrites`."""
        return self._wrap(self.ir.goto(index, rewrites))

    def switch(self, branch: int | Branch) -> None:
        """Make one of `branches` current."""
        if isinstance(branch, Branch):
            branch.activate()
        else:
            self.ir.switch(branch)

    def copy(self, step: int | None = None) -> Self:
        """A session with the same history and state, and a viewer of its own. Neither moves the other.

        It stands at the index `step`, or else where this one does. No graph or weight is copied.
        """
        twin = type(self)(copied(self.ir))
        if step is not None:
            twin.goto(step)
        return twin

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

    def errors(
        self,
        inputs: GivenInputs = None,
        *,
        reference: object = None,
        before: int = 0,
        after: int | None = None,
        seed: int = 0,
        show: bool = True,
        **options: Any,
    ) -> Errors:
        """Run two steps on the same inputs, and measure the error of every tensor that both have.

        `after` defaults to the current step, and is the side that the options, those of Runner, apply to.
        A `reference` stands in place of `before`: the eager module, or arrays by name, or an .npz of them.
        With `show`, the widget goes to that step and colours it by error.
        """
        check_options("errors", options, RUNNER_OPTIONS - {"budget"})
        given = {name: value for name, value in options.items() if value is not None}
        with self.ir.changing():
            index = self.index if after is None else after
            if reference is None:
                found = self.ir.errors(inputs, before, index, seed, **given)
            else:
                found = self.ir.errors_against(reference, inputs, index, seed, **given)
            if show and self.ir.checked_index(index) != self.index:
                self.ir.goto(index)
        nodes: list[Any] = [node_of(found.graph, layer.node.id) for layer in found.layers]
        return replace(
            found, layers=[replace(each, node=node) for each, node in zip(found.layers, nodes, strict=True)]
        )

    def profile(
        self,
        inputs: GivenInputs = None,
        runtime: str | None = None,
        *,
        step: int | None = None,
        against: int | None = None,
        threads: int | None = None,
        repeats: int | None = None,
        seed: int = 0,
        **options: Any,
    ) -> "Profile":
        """Time a step as it is deployed, and find the nodes that each of the runtime's kernels stands for.

        `step` defaults to the current one. The step `against` is timed in turns with it, to say which is
        faster. The options are those of Runner, such as `device` and `precision`.
        """
        check_options("profile", options, RUNNER_OPTIONS - {"budget"})
        if options.pop("optimize", None) is False:
            raise ArgumentError(
                "a profile is of the model as it is deployed, with the runtime's optimisations on"
            )
        given = {name: each for name, each in {**options, "runtime": runtime}.items() if each is not None}
        with self.ir.changing():
            index = self.index if step is None else step
            found = self.ir.profile(
                inputs, index, against, given, threads=threads, repeats=repeats, seed=seed
            )
            if self.ir.checked_index(index) != self.index:
                self.ir.goto(index)
        return found.with_nodes(node_of)

    def unfused(self, before: int = 0, after: int | None = None) -> list["Unfused"]:
        """The places in step `before` that stayed apart, though their likes were fused by step `after`."""
        from explorer.session.unfused import find_unfused, fusions_between

        change = self.ir.diff(before, self.index if after is None else after)
        old, new = change.before, change.after
        return [
            each.with_nodes(partial(node_of, old)) for each in find_unfused(old, fusions_between(old, new))
        ]

    def read_profile(self, path: str | os.PathLike[str], inputs: GivenInputs = None) -> "Profile":
        """Put on the current step a profile that a runtime wrote elsewhere. `inputs` only give the sizes."""
        return self.ir.read_profile(user_path(path), inputs).with_nodes(node_of)

    def ranges(self, inputs: GivenInputs = None, **options: Any) -> Ranges:
        """Run the current step, and find the tensors that f16, bf16 or f8 could not hold, and the first NaN.

        Any number of inputs takes the memory of one. The options are those of Runner.
        """
        check_options("ranges", options, RUNNER_OPTIONS - {"budget"})
        return Ranges(self.ir.ranges(inputs, **options))

    def reduce(
        self,
        folder: str | os.PathLike[str],
        step: int | None = None,
        inputs: GivenInputs = None,
        *,
        rtol: float | None = None,
        atol: float | None = None,
        seed: int = 0,
    ) -> Reduction:
        """Save the smallest part of the model found that a step still gets wrong, with its inputs.

        `step` defaults to the first that `verify()` finds different.
        """
        target = user_path(folder)
        return reduce_step(self.ir, target, step, inputs, Tolerance(rtol, atol), seed)

    @property
    def runner(self) -> Runner:
        """Runs the current step's graph. The widget shows its state and history."""
        return self.ir.runner

    @property
    def sizes_fixed_by(self) -> Step | None:
        """The step, up to the current one, that built fixed sizes of the inputs into the graph."""
        found = fixing_step(self.ir.steps[: self.index + 1])
        return None if found is None else self.steps[found.step]

    def origin(self, node: Node | str) -> Origin:
        """The step and rewrite that made a node."""
        index, rewrite = self.ir.origin(*self._in_any_step(node))
        return Origin(self._wrap(self.ir.steps[index]), rewrite)

    def to_python(self) -> str:
        """Source text that repeats the current branch."""
        return Text(to_python(self.ir))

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

    def close(self) -> None:
        """Free its widgets, its files and the worker's copy of the model. Graphs taken from it still work."""
        self.ir.close()
        self._steps, self._widget = {}, None
        gc.collect()  # Cycles would keep its files open.

    def __reduce__(self) -> NoReturn:
        raise ArgumentError(
            "a Session cannot be copied or pickled this way; use its copy(), or keep its to_python()"
        )

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return None if self.ir.is_closed else self.widget._repr_mimebundle_(**options)

    def __repr__(self) -> str:
        ir = self.ir
        if ir.is_closed:
            return "<closed session>"
        lines = [ir.graph.header.title]
        lines += [f"{'●' if n == ir.index else '✓'} {n} {each!r}" for n, each in enumerate(self.steps)]
        return "\n".join(lines + [f"○ {each!r}" for each in ir.upcoming])

    def _by_name(self, given: Any) -> Any:
        """An edit keeps names, not nodes and values, so that it applies to the next export too."""
        graph = self.ir.graph
        if isinstance(given, Node):
            return node_reference(graph, graph.nodes[self.graph._id(given)])
        if isinstance(given, Value):
            is_here = given._graph.lineage is graph.lineage and given.id in graph.values
            return tensor_reference(graph, graph.values[given.id]) if is_here else given.name
        if isinstance(given, list | tuple) and any(isinstance(each, Node | Value) for each in given):
            return list(map(self._by_name, given))
        return given

    def _in_any_step(self, node: Node | str) -> tuple[int, GraphReader]:
        if isinstance(node, Node) and node._graph.lineage is self.ir.graph.lineage:
            return node.id, node._graph
        return self.graph._id(node), self.ir.graph

    def _wrap(self, ir: Point) -> Step:
        ir = ir.whole or ir
        if ir not in self._steps:
            self._steps[ir] = Step(ir)
        return self._steps[ir]

    def _wrap_any(self, ir: Point | None) -> Step | None:
        return None if ir is None else self._wrap(ir)
