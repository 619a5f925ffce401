"""What `benchmarks.features` times on one model."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import onnx

import explorer
from benchmarks.timing import Clock, children_time
from explorer.ir.diff import Diff, diff_graphs
from explorer.ir.draft import Draft
from explorer.session.patterns import find_patterns
from explorer.shapes.equalities import likely_equalities
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups, build_scene, first_scenes
from explorer.view.queries.overlays import KINDS, overlay
from explorer.view.queries.text_lines import line_runs
from explorer.view.symbols import Symbols
from tests.helpers.scrambling import scrambled

Job = Callable[[], object]


class Case(NamedTuple):
    name: str
    prepare: Callable[[], Job]  # Not timed. It is called for each run, so that no run finds a cache warm.
    clock: Clock = time.process_time
    peer: tuple[str, Callable[[], Job]] | None = None


def _fresh(graph: explorer.Graph) -> explorer.Graph:
    """The same graph, without the indexes that earlier work has built."""
    return explorer.Graph(replace(graph.ir))


def _python(*arguments: object) -> Callable[[], Job]:
    def run() -> None:
        done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
        if done.stderr and done.returncode:
            raise explorer.ExplorerError(done.stderr.splitlines()[-1])

    return lambda: run


def start_up() -> Iterator[Case]:
    """The cases that take no model."""
    peer = "import onnx", _python("-c", "import onnx")
    yield Case("import explorer", _python("-c", "import explorer"), children_time, peer)
    for command in "--help", "passes", "lab --help", "binder --help":
        yield Case(f"explorer {command}", _python("-m", "explorer", *command.split()), children_time)


class Subject:
    """A model in a scratch folder. What its cases start from is made when the first of them needs it."""

    def __init__(self, path: Path) -> None:
        self.path, self.copy = path, path.with_stem("copy")
        self.loaded = explorer.load(path)

    @cached_property
    def inferred(self) -> explorer.Graph:
        return self.loaded.infer_shapes()

    @cached_property
    def session(self) -> explorer.Session:
        return explorer.explore(self.loaded).run()

    def cases(self, is_usual: bool) -> Iterator[Case]:
        """Commands add only a start-up to other cases, and PNG only pixels: one kind of model has them."""
        yield from self._files()
        yield from self._shapes()
        yield from self._passes()
        yield from self._comparisons()
        yield from self._views(["html", "svg", "dot", *["png"] * is_usual])
        yield from self._panels()
        yield from self._edits()
        if self.loaded.variables:
            yield from self._state()
        if is_usual:
            yield from self._commands()

    def _files(self) -> Iterator[Case]:
        path, copy, dialect = self.path, self.copy, self.loaded.dialect
        loading = saving = None
        if dialect == "onnx":
            loading = "onnx.load", lambda: partial(onnx.load, path)
            saving = "onnx.save", lambda: partial(onnx.save, onnx.load(path), copy)
        elif dialect == "openvino" and find_spec("openvino"):
            import openvino

            loading = "read_model", lambda: partial(openvino.Core().read_model, path)
            saving = "serialize", lambda: partial(openvino.serialize, openvino.Core().read_model(path), copy)
        yield Case(f"load {dialect}", lambda: partial(explorer.load, path), peer=loading)
        yield Case(f"save {dialect}", lambda: partial(_fresh(self.loaded).save, copy), peer=saving)

    def _shapes(self) -> Iterator[Case]:
        def edited() -> Job:
            draft, order = Draft(self.inferred.ir), self.inferred.ir.order()
            node = order[len(order) // 2]
            draft.put_node(node.id, node._replace(name="edited"))
            return explorer.Graph(draft.freeze()).infer_shapes

        peer = None
        if self.loaded.dialect == "onnx":
            infer = partial(onnx.shape_inference.infer_shapes, data_prop=True)
            peer = "onnx", lambda: partial(infer, onnx.load(self.path))
        yield Case("infer shapes", lambda: _fresh(self.loaded).infer_shapes, peer=peer)
        yield Case("infer after one edit", edited)
        yield Case("why", lambda: partial(_fresh(self.inferred).why, self.inferred.outputs[-1].name, 0))
        yield Case("shape report", lambda: partial(_fresh(self.inferred).shape_report, everything=True))

    def _passes(self) -> Iterator[Case]:
        def one_pass(wanted: explorer.Pass) -> Job:
            """On the graph that the pipeline first gives it."""
            steps = self.session.steps
            before = steps[[step.name for step in steps].index(wanted.name) - 1].graph
            return partial(explorer.explore(_fresh(before), []).apply, wanted)

        def rewrites() -> Job:
            session = explorer.explore(self.inferred, ["eliminate_identities"])
            session.step_rewrite()
            return lambda: [session.step_rewrite() for _ in range(3)]

        yield Case("default pipeline", lambda: explorer.explore(_fresh(self.loaded)).run)
        for each in explorer.explore(self.loaded).pipeline:
            yield Case(f"pass {each.name}", partial(one_pass, each))
        if self.loaded.dialect != "paddle":
            yield Case("step_rewrite, 3 times", rewrites)

    def _comparisons(self) -> Iterator[Case]:
        def diff() -> Job:
            change = partial(diff_graphs, _fresh(self.loaded).ir, _fresh(self.session.graph).ir)
            return lambda: explorer.Diff(change()).changes

        def compare(other: explorer.Graph) -> Job:
            other.save(self.copy)
            return lambda: explorer.compare(self.path, self.copy).diff()

        yield Case("diff", diff)
        if self.loaded.dialect != "tensorflow":  # Its pipeline ends in another format.
            yield Case("compare with optimised", lambda: compare(self.session.graph))
        if self.loaded.dialect == "onnx":
            yield Case(
                "compare with scrambled", lambda: compare(explorer.load(scrambled(onnx.load(self.path))))
            )

    def _views(self, suffixes: list[str]) -> Iterator[Case]:
        def export(suffix: str) -> Job:
            session = explorer.explore(_fresh(self.loaded), [])
            return partial(session.export, self.copy.with_suffix(suffix))

        def colouring(kind: str) -> Job:
            return partial(overlay, _fresh(self.inferred).ir, kind)

        def scene(before: explorer.Graph, after: explorer.Graph) -> Job:
            return lambda: first_scenes(Frame(after.ir, before.ir))

        yield Case("summary", lambda: _fresh(self.inferred).summary)
        yield Case("search", lambda: partial(_fresh(self.inferred).search, "1 dtype:f32"))
        yield Case("search by name", lambda: partial(_fresh(self.loaded).search, "1"))
        yield Case("search before inference", lambda: partial(_fresh(self.loaded).search, "1 dtype:f32"))
        yield Case("short names", lambda: partial(Symbols().spelling, _fresh(self.inferred).ir))
        yield Case("likely equalities", lambda: partial(likely_equalities, _fresh(self.inferred).ir))
        for kind in KINDS:
            yield Case(f"overlay {kind}", partial(colouring, kind))
        yield Case("first scene", lambda: scene(*[_fresh(self.loaded)] * 2))
        yield Case("scene of a diff", lambda: scene(_fresh(self.loaded), _fresh(self.session.graph)))
        yield Case("export text", lambda: _fresh(self.inferred).to_text)
        yield Case("export networkx", lambda: _fresh(self.inferred).to_networkx)
        for suffix in suffixes:
            yield Case(f"export {suffix}", partial(export, f".{suffix}"))

    def _panels(self) -> Iterator[Case]:
        def pipeline() -> explorer.Session:
            return explorer.explore(_fresh(self.loaded)).run()

        def of_steps() -> Job:
            steps = pipeline().steps
            return lambda: [step.ir.patterns for step in steps]

        def whole_diff() -> Diff:
            return diff_graphs(_fresh(self.loaded).ir, _fresh(self.session.graph).ir)

        def all_scenes() -> Job:
            frame = Frame(_fresh(self.inferred).ir)
            return lambda: [build_scene(frame, group) for group in all_groups(frame)]

        yield Case("text view", lambda: partial(line_runs, diff_graphs(*[_fresh(self.inferred).ir] * 2)))
        yield Case("text view of a diff", lambda: partial(line_runs, whole_diff()))
        yield Case("rewrite summaries of every step", of_steps)
        yield Case("rewrite summary of a diff", lambda: partial(find_patterns, whole_diff()))
        yield Case("expand all", all_scenes)
        yield Case("page of the pipeline", lambda: partial(pipeline().export, self.copy.with_suffix(".html")))

    def _edits(self) -> Iterator[Case]:
        """Each with its diff, on a graph that has been inferred, as one on screen has."""

        def edit(name: str) -> Job:
            session = explorer.explore(_fresh(self.inferred), [])
            nodes = session.graph.nodes
            later = [each for each in nodes[len(nodes) // 2 :] if each.inputs and each.outputs]
            usual = (each for each in later if each.op != "Assign")
            node = min(usual, key=lambda each: each.inputs[0].shape != each.outputs[0].shape)
            tensor = node.outputs[0].name
            options: dict[str, dict[str, object]] = {
                "rename": {"names": {tensor: "renamed"}},
                "add_outputs": {"names": [tensor]},
                "remove_node": {"node": node},
                "cut": {"outputs": [tensor]},
                "set_batch": {"size": 2},
            }
            return lambda: session.apply(name, at=None, **options[name]).ir.summary

        for name in "rename", "add_outputs", "remove_node", "cut", "set_batch":
            yield Case(f"edit {name}", partial(edit, name))

    def _state(self) -> Iterator[Case]:
        def stateful() -> Job:
            twin = explorer.examples.tiny_decoder(stateful=False, layers=len(self.loaded.variables) // 2)
            return partial(explorer.explore(twin, []).apply, "make_stateful")

        yield Case("variables", lambda: partial(getattr, _fresh(self.inferred), "variables"))
        yield Case(
            "pass make_stateless", lambda: partial(explorer.explore(self.loaded, []).apply, "make_stateless")
        )
        yield Case("pass make_stateful", stateful)

    def runs(self) -> Iterator[Case]:
        """The cases that wait for a runtime, in wall time."""

        def inference() -> Job:
            runner = explorer.Runner(self.loaded)
            runner.infer()
            return runner.repeat

        yield Case("verify (wall)", lambda: explorer.explore(self.loaded).run().verify, time.perf_counter)
        if self.loaded.variables:
            yield Case("stateful inference (wall)", inference, time.perf_counter)

    def _commands(self) -> Iterator[Case]:
        for command, *others in (
            ["info"],
            ["shapes"],
            ["run", "-o", self.copy],
            ["export", "-o", self.copy.with_suffix(".svg")],
            ["diff", self.path],
            ["trace", "onnxruntime", "--level", "basic"],
        ):
            job = _python("-m", "explorer", command, self.path, *others)
            yield Case(f"explorer {command}", job, children_time)
