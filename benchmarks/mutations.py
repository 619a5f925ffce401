"""How many wrong edits `verify()` catches on generated inputs, and how many right ones it doubts.

    python -m benchmarks.mutations [--models FOLDER] [--seed N] [--count N] [SUBJECT ...]

Each mutant is one seeded edit to one node. It counts if onnxruntime or OpenVINO, run directly on the saved
files and on inputs of the subject's own, shows a difference. It is then verified both as a pass and as a
file. The right edits are the default pipeline, onnxslim and onnxscript's optimizer.
"""

import multiprocessing
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import psutil

import explorer
from benchmarks.models import present
from benchmarks.subjects import GENERATED, REAL, Random, Subject
from benchmarks.timing import children_time, command_line, timed
from benchmarks.witness import Effect, effect
from explorer import Match

_ALIKE = [
    "Add Sub Mul Max Min", "Add Subtract Multiply Maximum Minimum", "Relu Abs Softplus HardSwish",
    "ReLU Abs HSwish", "Tanh Erf Softsign Sin", "Sigmoid HardSigmoid", "Less LessOrEqual", "Less LessEqual",
    "Greater GreaterOrEqual", "ReduceMean ReduceSum ReduceMax", "MaxPool AveragePool", "Softmax LogSoftmax",
    "Div Mod", "And Or", "Sin Cos",
]  # fmt: skip
_CHOICES = {"rounding_type": ("floor", "ceil"), "mode": ("linear", "nearest")}
_INERT = {"Constant", "Const", "Parameter", "Result", "ReadValue", "Assign"}


def _pick(random: Random, options: Sequence[Any]) -> Any:
    return options[random.integers(len(options))]


def swap_op(match: Match, random: Random) -> Any:
    node = match.node
    others = [
        each for names in _ALIKE if node.op in names.split() for each in names.split() if each != node.op
    ]
    return match.op(_pick(random, others), *node.inputs, **node.attrs) if others else None


def drop_node(match: Match, random: Random) -> Any:
    result = match.node.outputs[0]
    alike = [each for each in match.node.inputs if _same_kind(each, result) and each.constant is None]
    return _pick(random, alike) if alike else None


def swap_inputs(match: Match, random: Random) -> None:
    inputs = list(match.node.inputs)
    if len(inputs) > 1:
        at = random.integers(len(inputs) - 1)
        if _same_kind(inputs[at], inputs[at + 1]):
            match.update(*inputs[:at], inputs[at + 1], inputs[at], *inputs[at + 2 :])


def rewire(match: Match, random: Random) -> None:
    """Read a value from a few nodes further upstream."""
    inputs = list(match.node.inputs)
    at = random.integers(len(inputs))
    earlier = inputs[at]
    for _ in range(random.integers(1, 5)):
        if earlier is not None and earlier.producer is not None and earlier.producer.inputs:
            earlier = _pick(random, earlier.producer.inputs)
    if _same_kind(earlier, inputs[at]) and earlier.id != inputs[at].id:
        match.update(*inputs[:at], earlier, *inputs[at + 1 :])


def change_attribute(match: Match, random: Random) -> None:
    if not (attrs := match.node.attrs):
        return
    name = _pick(random, sorted(attrs))
    if name in _CHOICES:
        match.update(**{name: _CHOICES[name][attrs[name] == _CHOICES[name][0]]})
    elif isinstance(old := attrs[name], bool):
        match.update(**{name: not old})
    elif isinstance(old, int) and name != "to":
        match.update(**{name: _pick(random, [old + 1, old - 1, 0])})
    elif isinstance(old, float):
        match.update(**{name: old * _pick(random, [0.1, 1.1, 100]) or 0.5})
    elif isinstance(old, tuple) and old and isinstance(old[0], int):
        match.update(**{name: tuple(_nudged(np.array(old), random).tolist())})


def change_constant(match: Match, random: Random) -> None:
    inputs = list(match.node.inputs)
    at = random.integers(len(inputs))
    if (
        inputs[at] is None
        or (data := inputs[at].constant) is None
        or not data.size
        or data.dtype.kind not in "iuf"
    ):
        return
    if data.size <= 8 and data.dtype.kind != "f":
        data = _nudged(data, random)
    else:
        data, row = np.array(data), random.integers(len(data)) if data.ndim else ()
        match _pick(random, ["element", "row", "tail", "scale"]) if data.ndim else "scale":
            case "element":
                data.flat[random.integers(data.size)] = np.abs(data).max()
            case "row":
                data[row] = 0
            case "tail":
                data[row:] = 0
            case _:
                data = np.asarray(data * _pick(random, [1.02, 2, 100]), data.dtype)
    match.update(*inputs[:at], data, *inputs[at + 1 :])


def add_limit(match: Match, random: Random) -> Any:
    """Cut off large values, or all but the start of an axis."""
    result, is_onnx = match.node.outputs[0], match.node.dialect == "onnx"
    if result.dtype is None or result.dtype.kind not in "if" or not result.shape:
        return None
    if random.random() < 0.7:
        most = np.array(_pick(random, [3, 6, 20, 127]), result.dtype)
        return match.op("Min" if is_onnx else "Minimum", result, most)
    end, axis = _pick(random, [8, 16, 50]), random.integers(len(result.shape))
    return match.op("Slice", result, *np.int64([[0], [end], *([[axis], [1]] if is_onnx else [[1], [axis]])]))


def _nudged(data: Any, random: Random) -> Any:
    data, at = np.array(data), random.integers(data.size)
    if data.size > 1 and random.random() < 0.4:
        data.flat[[at - 1, at]] = data.flat[[at, at - 1]]
    else:
        data.flat[at] += 1 if data.flat[at] <= 0 or (data.flat[at] < 100 and random.random() < 0.5) else -1
    return data


def _same_kind(a: Any, b: Any) -> bool:
    known = a is not None and b is not None and a.shape is not None and b.shape is not None
    return known and a.dtype == b.dtype and len(a.shape) == len(b.shape)


MUTATIONS = swap_op, drop_node, swap_inputs, rewire, change_attribute, change_constant, add_limit


class Trial(NamedTuple):
    subject: str
    edit: str
    effect: Effect | None  # None for an edit that is meant to be right.
    route: str
    report: Any
    seconds: float


class Witness:
    """Runs the runtimes in a process of their own, since a mutant may crash them."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def effect(self, subject: Subject, other: Path, random: Random, tries: int) -> Effect:
        trials = [subject.feeds(random) for _ in range(tries)]
        try:
            return self._pool.submit(effect, subject.path, other, trials).result()
        except BrokenProcessPool:
            self.close()
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            return "none"  # It may have been the original that crashed.

    def close(self) -> None:
        self._pool.shutdown()


def mutate(graph: explorer.Graph, random: Random) -> tuple[str, explorer.Session]:
    mutation = _pick(random, MUTATIONS)
    nodes = [node for node in graph.ir.nodes if node.inputs and node.outputs and node.op not in _INERT]
    for tries in range(1, 10_000):
        target, session = _pick(random, nodes), explorer.explore(graph, [])

        def mutant(match: Match) -> Any:
            return mutation(match, random) if match.node.id == target.id else None  # noqa: B023

        with suppress(explorer.ExplorerError):
            edit = explorer.rewrite(None, name="mutant", needs_shapes=False)(mutant)
            explorer.remove_pass(edit)
            if session.apply(edit).diff:
                return f"{mutation.__name__} at {target.label}", session
        mutation = mutation if tries % 30 else _pick(random, MUTATIONS)
    raise RuntimeError(f"nothing in {graph} can be mutated")


def mutants(subject: Subject, random: Random, count: int, witness: Witness, tries: int) -> Iterator[Trial]:
    graph = explorer.load(subject.path).infer_shapes()
    for _ in range(8 * count):
        edit, session = mutate(graph, random)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / subject.path.name
            try:
                session.graph.save(path)
            except explorer.ExplorerError:
                continue
            if (found := witness.effect(subject, path, random, tries)) == "none":
                continue
            for route, each in ("pass", session), ("file", explorer.compare(subject.path, path)):
                seconds, report = timed(each.verify, cpu_time)
                yield Trial(subject.path.stem, edit, found, route, report, seconds)
        if not (count := count - (found != "unloadable")):
            return


def _onnxslim(model: onnx.ModelProto) -> Any:
    import onnxslim

    return onnxslim.slim(model)


def _onnxscript(model: onnx.ModelProto) -> Any:
    import onnxscript.optimizer

    return onnxscript.optimizer.optimize(model)


PEERS: dict[str, Callable[[onnx.ModelProto], Any]] = {"onnxslim": _onnxslim, "onnxscript": _onnxscript}


def right_edits(subject: Subject, witness: Witness, peers: Sequence[str]) -> Iterator[Trial]:
    """A peer's result counts as right unless the runtime shows otherwise, also on the inputs reported."""
    seconds, report = timed(explorer.explore(subject.path).run().verify, cpu_time)
    yield Trial(subject.path.stem, "the default pipeline", None, "pass", report, seconds)
    for name in peers if subject.path.suffix == ".onnx" else ():
        with tempfile.TemporaryDirectory() as folder:
            try:
                onnx.save(PEERS[name](onnx.load(subject.path)), path := Path(folder) / subject.path.name)
                session = explorer.compare(subject.path, path)
            except Exception:
                continue  # The peer failed, or wrote a broken file.
            seconds, report = timed(session.verify, cpu_time)
            shown = getattr(report, "witness", None)
            sources = [subject, *([subject._replace(feeds=lambda _: shown)] if shown else [])]  # noqa: B023
            found = {witness.effect(each, path, np.random.default_rng(0), 4) for each in sources} - {"none"}
            yield Trial(subject.path.stem, name, min(found, default=None), "peer", report, seconds)


def cpu_time() -> float:
    """With that of the worker."""
    running = sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children())
    return float(time.process_time() + children_time() + running)


def summary(trials: Sequence[Trial]) -> str:
    groups = {
        "mutants that differ on every input": [each for each in trials if each.effect == "plain"],
        "mutants that differ on some inputs": [each for each in trials if each.effect == "rare"],
        "mutants that cannot be loaded": [each for each in trials if each.effect == "unloadable"],
    }
    groups = {name: [each for each in group if each.route != "peer"] for name, group in groups.items()}
    groups["right edits"] = [each for each in trials if each.effect is None]
    groups["peers' results that are wrong"] = [
        each for each in trials if each.effect and each.route == "peer"
    ]
    lines = []
    for name, group in groups.items():
        if group:
            counts = Counter(each.report.verdict for each in group)
            shares = ", ".join(
                f"{count} {verdict} ({count / len(group):.1%})" for verdict, count in counts.most_common()
            )
            lines.append(f"  {name}: {shares}; {sum(each.seconds for each in group):.1f} s")
    return "\n".join(lines)


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("subjects", nargs="*", default=[*GENERATED, *REAL])
    parser.add_argument("--models", type=Path, help="the folder of real models; without it they are left out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--count", type=int, default=40, help="mutants of each subject; a quarter for real ones"
    )
    options = parser.parse_args()
    witness, everything = Witness(), []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.subjects:
            trials: list[Trial] = []
            if name in GENERATED:
                for seed in range(1000 * options.seed, 1000 * options.seed + options.count // 4):
                    subject = GENERATED[name](seed, Path(folder))
                    trials += mutants(subject, np.random.default_rng(seed), 4, witness, 60)
                    trials += right_edits(subject, witness, list(PEERS))
            for _, path in present(options.models, [name]) if options.models and name in REAL else ():
                subject = Subject(path, REAL[name])
                trials += mutants(
                    subject, np.random.default_rng(options.seed), options.count // 4, witness, 6
                )
                trials += right_edits(subject, witness, list(PEERS))
            if trials:
                print(f"{name}\n{summary(trials)}", flush=True)
            for each in trials:
                if each.report.verdict != ("equal" if each.effect is None else "different"):
                    step = next(
                        (step for step in each.report.steps if step.verdict == each.report.verdict), ""
                    )
                    print(f"    {each.subject}, {each.edit}, as a {each.route} ({each.effect}): {step}")
            everything += trials
    witness.close()
    print(f"in all\n{summary(everything)}")


if __name__ == "__main__":
    main()
