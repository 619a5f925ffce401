import threading

import numpy as np
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder, examples
from explorer.passes.stateful import make_stateful, make_stateless
from explorer.runtime.program import Compiled
from explorer.runtime.runner import Runner
from explorer.runtime.worker import shared_worker
from explorer.session.step import Step
from explorer.session.verification import head_start, verify
from explorer.support.cancelling import cancellable
from explorer.support.errors import Cancelled
from tests.helpers.shared import shared_file

MUL = {"onnx": "Mul", "openvino": "Multiply"}


def verified(graph, *passes, **options):
    session = explorer.explore(graph, pipeline=[])
    for each in passes:
        session.apply(each)
    return verify(session.ir.steps, **options)


def compared(*graphs, **options):
    return verify([Step(f"model {n}", graph.ir) for n, graph in enumerate(graphs)], **options)


def verdicts(report):
    return [step.verdict for step in report.steps]


def chain(dialect="onnx", length=12, chaotic=False, scale=1.0):
    """Each link multiplies by 3. The chaotic one then takes a sine steep enough to amplify any rounding."""
    b = GraphBuilder(dialect)
    x = b.input("x", "f32", ["n", 16])
    for index in range(length):
        x = b.op(MUL[dialect], x, np.float32(3), name=f"triple{index}")
        x = b.op("Sin", b.op(MUL[dialect], x, np.float32(20)) if chaotic else x)
    b.output(b.op(MUL[dialect], x, np.float32(scale)), "y")
    return b.build()


def tripling(dialect="onnx", only=None, wrong=None, error=1.01, name="split"):
    """x * 3 as x * 2.3 + x * 0.7, which rounds differently."""

    @explorer.rewrite(f"{MUL[dialect]}(x, 3)", name=name, needs_shapes=False)
    def split(match, x):
        if only in (None, match.node.name):
            factor = np.float32(2.3 * error if match.node.name == wrong else 2.3)
            return match.op(
                "Add", match.op(MUL[dialect], x, factor), match.op(MUL[dialect], x, np.float32(0.7))
            )
        return None

    return split


def replacing(pattern, rule, name="replace", **declared):
    return explorer.rewrite(pattern, name=name, needs_shapes=False, **declared)(rule)


@pytest.mark.parametrize("chaotic", [False, True])
@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_a_wrong_pass_among_twenty_is_pinned_to_its_rewrite(dialect, chaotic):
    passes = [tripling(dialect, only=f"triple{n}", name=f"good{n}") for n in range(19)]
    passes.insert(11, tripling(dialect, wrong="triple20"))
    report = verified(chain(dialect, 24, chaotic), *passes)
    assert (report.verdict, report.first_bad_step) == ("different", 12)
    assert verdicts(report) == ["baseline", *["equal"] * 11, "different", *["equal"] * 8]
    assert report.tensor == "triple20" and report.steps[12].rewrite_index == 9
    assert "triple20" in [node.name for node in report.rewrite.removed]
    assert "rewrite 10 of 13" in repr(report) and report.runtime in repr(report)


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_amplified_rounding_is_equal(dialect):
    report = verified(chain(dialect, chaotic=True), tripling(dialect))
    assert report.verdict == "equal" and "amplifies" in report.steps[1].reason


def test_a_wrong_step_is_found_though_a_later_one_undoes_it():
    negate = replacing("Sin(x)", lambda match, x: match.op("Sin", match.op("Neg", x)))
    restore = replacing("Neg(x)", lambda match, x: x, "restore")
    session = explorer.explore(chain(length=1), pipeline=[])
    session.apply(negate)
    session.apply(restore)
    assert verify(session.ir.steps).first_bad_step == 1


@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1e12])
def test_tiny_or_huge_outputs_hide_nothing(scale):
    report = verified(chain(length=2, scale=scale), tripling(wrong="triple0"))
    assert report.verdict == ("undecided" if scale < 1e-6 else "different")


def test_an_error_as_small_as_rounding_is_not_passed_off_as_it():
    b = GraphBuilder()
    x = b.op("Mul", b.input("x", "f32", [64]), np.float32(3), name="triple0")
    for name in "harmless", "guard":
        x = b.op("Add", b.op("Relu", b.op("Neg", x)) if name == "guard" else x, np.float32(1e-6), name=name)
    b.output(b.op("Log", x), "y")
    report = verified(b.build(), tripling(), replacing("Add(x, 1e-6)", lambda match, x: x))
    assert report.first_bad_step == 2 and [node.name for node in report.rewrite.removed] == ["guard"]


def test_tolerances_can_be_set():
    graph = chain(length=2)
    assert verified(graph, tripling(wrong="triple0"), rtol=1, atol=1).verdict == "equal"
    assert verified(graph, tripling(), rtol=0, atol=0).verdict == "different"
    # Inside, this error is below atol. It is still no rounding, and the output shows it.
    assert verified(chain(length=2, scale=1e4), tripling(wrong="triple0"), atol=1).verdict == "different"


def test_an_inner_value_may_change_if_the_outputs_do_not():
    b = GraphBuilder()
    b.output(b.op("Abs", b.op("Neg", b.input("x", "f32", [4]))), "y")
    report = verified(b.build(), replacing("Neg(x)", lambda match, x: match.op("Identity", x)))
    assert report.verdict == "equal" and "though" in report.steps[1].reason


@pytest.mark.parametrize(
    "rule",
    [
        lambda match, x: match.op("Add", match.op("Identity", x), np.int64(1)),
        lambda match, x: match.op("Unsqueeze", x, np.int64([0])),
        lambda match, x: match.op("Cast", x, to=6),
    ],
)
def test_integers_shapes_and_types_match_exactly(rule):
    b = GraphBuilder()
    b.output(b.op("Abs", b.input("x", "i64", [2])), "y")
    assert verified(b.build(), replacing("Abs(x)", rule), inputs={"x": [10**9, 10**9]}).verdict == "different"


def noisy():
    b = GraphBuilder()
    x = b.op("Mul", b.input("x", "f32", [8]), np.float32(3), name="triple0")
    draws = [b.op("RandomNormal", shape=[8]) for _ in range(2)]
    b.output(b.op("Add", b.op("Dropout", x), b.op("Sub", *draws)), "y")
    return b.build()


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (tripling, "equal"),
        (lambda: tripling(wrong="triple0"), "different"),
        (lambda: replacing("Dropout(x)", lambda match, x: x), "equal"),
        (lambda: replacing("Sub(a, b)", lambda match, a, b: match.op("Sub", a, a)), "different"),
        (lambda: replacing("RandomNormal()", lambda match: np.zeros(8, np.float32)), "different"),
        (lambda: replacing("RandomNormal()", lambda match: match.update(scale=2.0)), "undecided"),
    ],
)
def test_random_draws_are_replayed(make, expected):
    assert verified(noisy(), make()).verdict == expected


@pytest.mark.parametrize(("wrong", "expected"), [(None, "equal"), ("triple0", "different")])
def test_a_change_inside_a_body_is_seen(wrong, expected):
    b = GraphBuilder()
    x = b.input("x", "f32", [4])
    inner, other = b.body(), b.body()
    inner.output(inner.op("Sin", inner.op("Mul", x, np.float32(3), name="triple0")), dtype="f32")
    other.output(other.op("Neg", x), dtype="f32")
    b.output(b.op("If", np.array(True), then_branch=inner, else_branch=other), "y")
    assert verified(b.build(), tripling(wrong=wrong)).verdict == expected


def test_the_step_after_one_that_cannot_run_is_compared_with_the_last_that_did():
    hide = explorer.rewrite("Sin(x)", name="hide", needs_shapes=False)(
        lambda match, x: match.op("Mystery", x, domain="lab")
    )
    show = explorer.rewrite("Mystery(x)", name="show", needs_shapes=False)(
        lambda match, x: match.op("Sin", x)
    )
    report = verified(chain(length=2), hide, show)
    assert verdicts(report) == ["baseline", "different", "equal"] and "Mystery" in report.steps[1].reason
    report = verified(
        chain(length=2), hide, tripling(only="triple0", name="good"), show, tripling(wrong="triple1")
    )
    assert verdicts(report) == ["baseline", "different", "undecided", "equal", "different"]


@pytest.mark.parametrize(
    ("name", "cause"), [("custom-operators", "Warp"), ("missing-external-data", "missing")]
)
def test_a_model_that_cannot_run_is_never_equal(name, cause):
    report = verified(shared_file(f"cases/{name}.onnx"), tripling())
    assert verdicts(report) == ["undecided"] * 2 and cause in report.steps[1].reason


def test_outputs_that_are_all_nan_prove_nothing():
    b = GraphBuilder()
    b.output(b.op("Sqrt", b.op("Mul", b.input("x", "f32", [4]), np.float32(3), name="triple0")), "y")
    assert verified(b.build(), tripling(wrong="triple0"), inputs={"x": [-1] * 4}).verdict == "undecided"
    assert verified(b.build(), tripling(wrong="triple0")).verdict == "different"


def test_a_pass_that_means_to_change_results_starts_a_baseline():
    cosine = replacing("Sin(x)", lambda match, x: match.op("Cos", x), changes_results=True)
    assert verdicts(verified(chain(length=2), cosine, tripling())) == ["baseline", "baseline", "equal"]


def test_unrelated_graphs_are_compared_whole_even_across_dialects():
    report = compared(chain("onnx", 2), chain("openvino", 2), chain("onnx", 2, scale=2))
    assert verdicts(report) == ["baseline", "equal", "different"]
    assert "onnxruntime" in report.runtime and "OpenVINO" in report.runtime
    assert compared(chain("onnx", chaotic=True), chain("openvino", chaotic=True)).verdict == "undecided"


@pytest.mark.parametrize("inputs", [None, [{"token": [[1]]}, {"token": [[2]]}]])
def test_sequences_are_compared_across_make_stateful(inputs):
    report = verified(examples.tiny_decoder(stateful=False), make_stateful, make_stateless, inputs=inputs)
    assert verdicts(report) == ["baseline", "equal", "equal"]


@pytest.mark.parametrize("inferred", [False, True])
def test_a_generated_mask_covers_the_growing_cache(inferred):
    b = GraphBuilder()
    x, past = b.input("x", "f32", ["batch", "n"]), b.input("past", "f32", ["batch", "past"])
    present = b.op("Concat", past, x, axis=1)
    b.output(b.op("Mul", present, b.input("mask", "f32", ["batch", "past + n"])), "y")
    b.output(present, "present")
    graph = b.build().infer_shapes() if inferred else b.build()
    assert verdicts(verified(graph, make_stateful, "infer_shapes")) == ["baseline", "equal", "equal"]


def test_a_given_cache_starts_the_variables():
    graph = examples.tiny_decoder(stateful=False, layers=1)
    inputs = Runner(graph.ir).generate_inputs()
    assert verified(graph, make_stateful, inputs=inputs).verdict == "equal"


def test_an_initial_value_is_carried_across_make_stateless():
    b = GraphBuilder()
    total = b.op("Add", b.read_value("total", np.float32([5])), b.input("x", "f32", [1]))
    b.assign("total", total)
    b.output(b.op("Neg", total), "y")
    assert verified(b.build(), make_stateless).verdict == "equal"


@pytest.mark.parametrize("pattern", ["Assign(x)", "ReadValue(x)"])
def test_a_fault_in_the_state_is_found(pattern):
    negate = replacing(pattern, lambda match, x: match.update(match.op("Cos", x)))
    assert verified(examples.accumulator(), negate).verdict == "different"


def test_freezing_a_variable_shows_in_the_second_inference():
    report = verified(examples.accumulator(), replacing("ReadValue(x)", lambda match, x: x))
    assert report.verdict == "different" and "in inference 1" in report.steps[1].reason


def test_progress_and_cancel():
    heard, cancel = [], threading.Event()
    verified(chain(length=2), tripling(), progress=heard.append)
    assert [each.index for each in heard] == [0, 1]
    with pytest.raises(Cancelled), cancellable(cancel):
        verified(chain(length=2), tripling(), progress=lambda _: cancel.set())


@pytest.mark.parametrize(
    "options", [{"inputs": {"z": 1}}, {"inputs": []}, {"rtol": -1}, {"atol": "1"}, {"seed": 0.5}]
)
def test_bad_arguments_are_errors(options):
    with pytest.raises(ExplorerError):
        verified(chain(length=1), **options)


@pytest.mark.parametrize("wrong", [None, "triple3"])
def test_a_large_last_graph_is_compiled_in_a_second_worker(monkeypatch, wrong):
    homes, compile_ = [], Compiled._compile
    monkeypatch.setattr(Compiled, "_compile", lambda *given: homes.append(given[2]) or compile_(*given))
    monkeypatch.setattr(head_start, "LEAST_NODES", 10)
    monkeypatch.setattr(head_start.os, "cpu_count", lambda: 2)
    report = verified(chain(), tripling(wrong=wrong))
    assert report.verdict == ("different" if wrong else "equal")
    assert {each.pid for each in homes if each is not shared_worker()} == {None}  # Used, and stopped.


def test_the_second_worker_spares_the_first_a_compilation(monkeypatch):
    homes, compile_ = [], Compiled._compile
    monkeypatch.setattr(Compiled, "_compile", lambda *given: homes.append(given[2]) or compile_(*given))
    monkeypatch.setattr(head_start.os, "cpu_count", lambda: 2)
    session = explorer.explore(examples.tiny_decoder()).run()
    alone, count = session.verify(), len(homes)
    homes.clear()
    monkeypatch.setattr(head_start, "LEAST_NODES", 10)
    assert session.verify().steps == alone.steps
    assert homes.count(shared_worker()) == count - 1
