"""Check and time the runner and verification on real models.

    python -m benchmarks.state MODELS_FOLDER [smollm2] [distilgpt2] [memory] [verify]

smollm2     greedy generation beside OpenVINO's own stateful request: tokens, logits, states and time
distilgpt2  make_stateful beside feeding the cache back by hand in onnxruntime
memory      10,000 inferences under a budget
verify      the default pipeline of each model, and a wrong pass hidden among twenty
"""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil  # type: ignore[import-untyped]

import explorer
from benchmarks.models import REAL_ONNX, present
from benchmarks.timing import command_line, timed
from explorer.ir.dtypes import Array

NEW_TOKENS = 32
Infer = Callable[[dict[str, Array]], Array]


def generate(infer: Infer, prompt: Array) -> Iterator[tuple[Array, float]]:
    """Greedy decoding. Yields each step's last logits and its time."""
    ids, past = prompt[None], 0
    for _ in range(NEW_TOKENS):
        total = past + ids.shape[1]
        mask, positions = np.ones((1, total), np.int64), np.arange(past, total)[None]
        start = time.perf_counter()
        logits = infer({"input_ids": ids, "attention_mask": mask, "position_ids": positions})[0, -1].copy()
        yield logits, time.perf_counter() - start
        ids, past = logits.argmax().reshape(1, 1), total


def compare(ours: Infer, theirs: Infer, length: int) -> str:
    prompt = np.random.default_rng(0).integers(100, 5000, length)
    # Token by token in turn, so that a busy machine slows both alike.
    got, expected = zip(*zip(generate(ours, prompt), generate(theirs, prompt), strict=True), strict=True)
    logits = [np.stack([each for each, _ in run]) for run in (got, expected)]
    same = np.array_equal(logits[0].argmax(1), logits[1].argmax(1))
    times = [np.array([seconds for _, seconds in run]) for run in (got, expected)]
    token = [np.median(each[1:]) * 1e3 for each in times]
    return (
        f"{length}-token prompt: tokens {'same' if same else 'DIFFER'}, logits within "
        f"{np.abs(logits[0] - logits[1]).max():.1e}; a token {token[0]:.1f} ms against {token[1]:.1f} "
        f"({token[0] / token[1]:.2f}x), the whole run {times[0].sum() / times[1].sum():.2f}x"
    )


def smollm2(path: Path) -> None:
    import openvino

    beam = {"beam_idx": np.zeros(1, np.int32)}
    precision = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}
    request = openvino.Core().compile_model(path, "CPU", precision).create_infer_request()
    runner = explorer.Runner(explorer.load(path))
    request.infer(runner.generate_inputs())
    runner.infer()  # Neither side's compilation is timed.
    for length in 8, 512:
        runner.reset()
        request.reset_state()
        summary = compare(
            lambda inputs: runner.infer(inputs | beam)["logits"],
            lambda inputs: request.infer(inputs | beam)[0],
            length,
        )
        gaps = [np.abs(runner.state[state.name] - state.state.data).max() for state in request.query_state()]
        print(f"smollm2, {summary}; {len(gaps)} states within {max(gaps):.1e}; {runner.history.heading}")


def distilgpt2(path: Path) -> None:
    import onnxruntime

    plain = onnxruntime.InferenceSession(path)
    cache = {
        port.name: np.zeros((1, 12, 0, 64), np.float32) for port in plain.get_inputs() if "past" in port.name
    }

    def by_hand(inputs: dict[str, Array]) -> Array:
        logits, *presents = plain.run(None, inputs | cache)
        cache.update(zip(list(cache), presents, strict=True))
        return np.asarray(logits)

    session = explorer.explore(path)
    session.apply("make_stateful")
    runner = session.runner
    runner.infer()
    runner.reset()
    print("distilgpt2,", compare(lambda inputs: runner.infer(inputs)["logits"], by_hand, 8))
    print("distilgpt2, across make_stateful:", session.verify().verdict)


def memory() -> None:
    b = explorer.GraphBuilder()
    total = b.op("Add", b.read_value("total", dtype="f32", shape=[256, 256]), b.input("x", "f32", []))
    b.assign("total", total)
    b.output(b.op("ReduceMean", total), "mean")
    runner = explorer.Runner(b.build(), budget=64 << 20)
    runner.infer({"x": 1})
    before, start = psutil.Process().memory_info().rss, time.perf_counter()
    for _count in range(9_999):
        runner.infer({"x": 1})
    grown = (psutil.Process().memory_info().rss - before) / 2**20
    seconds = time.perf_counter() - start
    print(f"memory, {runner.history.heading}; the process grew {grown:.0f} MiB in {seconds:.1f} s")


def verify(folder: Path) -> None:
    for name, path in present(folder, (*REAL_ONNX, "smollm2")):
        _timed_verify(f"{name}, default pipeline", explorer.explore(path).run())
        if name == "kokoro":
            _verify_wrong_pass(explorer.explore(path))


def _verify_wrong_pass(session: explorer.Session) -> None:
    names = [node.name for node in session.graph.nodes if node.op == "Mul" and "encoder" in node.name]
    for index in range(20):
        session.apply(_regrouping(names[index::20], wrong=names[index + 20] if index == 13 else None))
    _timed_verify(f"kokoro, step 14 wrong at {names[33]}", session)


def _regrouping(names: list[str], wrong: str | None) -> explorer.Pass:
    @explorer.rewrite("Mul(a, b)", name=f"regroup_{names[0]}")
    def regroup(match: explorer.Match, a: explorer.Value, b: explorer.Value) -> Any:
        """a * b is (a * 3) * (b / 3)."""
        if match.node.name not in names or a.dtype != np.float32:
            return None
        return match.op(
            "Mul", match.op("Mul", a, 3.003 if match.node.name == wrong else 3.0), match.op("Div", b, 3.0)
        )

    return regroup


def _timed_verify(title: str, session: explorer.Session) -> None:
    seconds, report = timed(session.verify, time.perf_counter)
    print(f"{title}: {report.verdict}, {len(report.steps)} steps in {seconds:.1f} s")
    for step in report.steps:
        if step.verdict in ("different", "undecided"):
            print("   ", step)


def main() -> None:
    generators = {"smollm2": smollm2, "distilgpt2": distilgpt2}
    parser = command_line(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checks", nargs="*", default=[*generators, "memory", "verify"])
    arguments = parser.parse_args()
    for name, path in present(arguments.folder, [name for name in generators if name in arguments.checks]):
        generators[name](path)
    if "memory" in arguments.checks:
        memory()
    if "verify" in arguments.checks:
        verify(arguments.folder)


if __name__ == "__main__":
    main()
