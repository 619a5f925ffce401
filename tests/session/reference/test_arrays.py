"""A graph against arrays that were computed elsewhere."""

import math

import numpy as np
import pytest

import explorer

X = np.random.default_rng(0).normal(size=(3, 3)).astype("f4")


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


TRUTH = {"squashed": np.tanh(X), "shares": softmax(np.tanh(X), 1), "y": np.log(softmax(np.tanh(X), 1))}


def session_of(dialect="onnx", axis=0):
    b = explorer.GraphBuilder(dialect)
    x = b.input("x", "f32", [3, 3])
    with b.scope("first"):
        x = b.op("Tanh", x)
    with b.scope("second"):
        x = b.op("Softmax" if dialect == "onnx" else "SoftMax", x, axis=axis)
    b.output(b.op("Log", x), "y")
    return explorer.explore(b.build())


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_arrays_named_after_tensors_or_modules_pin_the_fault(dialect, tmp_path):
    session = session_of(dialect)
    shares = session.graph.value("y").producer.inputs[0].name
    np.savez(tmp_path / "truth.npz", x=X, first=TRUTH["squashed"], y=TRUTH["y"], **{shares: TRUTH["shares"]})
    errors = session.errors(reference=tmp_path / "truth.npz")
    worst, *others = errors.ranked
    wrong = softmax(np.tanh(X), 0)
    assert worst.tensor == shares and len(others) == 2 and all(each.local < 1e-6 for each in others)
    assert worst.local == pytest.approx(
        np.linalg.norm(wrong - TRUTH["shares"]) / np.linalg.norm(TRUTH["shares"]), 1e-4
    )
    assert errors.tensors["y"] > 0.1 and not errors.is_healthy


def test_what_has_no_match_is_named_and_is_not_healthy():
    session = session_of(axis=1)
    assert session.errors([{"x": X}] * 2, reference=[{"y": TRUTH["y"]}] * 2).is_healthy
    errors = session.errors({"x": X}, reference={"y": TRUTH["y"], "third": X})
    assert not errors.is_healthy and "Nothing matches 'third'" in repr(errors)
    worst = session.errors({"x": X}, reference={"y": TRUTH["y"][:2]}).ranked[0]
    assert worst.local == math.inf and worst.note == "its shape is [3, 3], not [2, 3]"


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"secund": X}, "did you mean 'second'"),
        ([{"y": X}] * 2, "as many references as inputs"),
        (3, "a reference is a module"),
        ("absent.npz", "absent.npz"),
    ],
)
def test_a_bad_reference_is_refused(reference, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        session_of().errors({"x": X}, reference=reference)
