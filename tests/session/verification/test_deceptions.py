"""Wrong passes that one run on made-up inputs, compared loosely, would let through."""

import numpy as np
import onnx
import pytest

import explorer
from explorer import GraphBuilder

LOOP = """g (float[4] x, int64 n) => (float[4] y) <bool c = {1}, int64 late = {2}> {
    y = Loop(n, c, x) <body = b (int64 i, bool k, float[4] a) => (bool more, float[4] next) {
        more = Identity(k) is_late = Greater(i, late) u = Abs(a) v = Sin(a)
        next = Where(is_late, u, v) }> }"""
FORK = """g (float[4] x, bool c) => (float[4] y) { y = If(c) <
    then_branch = a () => (float[4] p) { p = Sin(x) }, else_branch = b () => (float[4] q) { q = Cos(x) }> }"""
PAIR = "g (float[4] x, int64[4] n) => (float[4] a, float[4] b) { a = Sin(x) b = Cast <to = 1> (n) }"
MASKED = """g (float[64] x) => (float[64] y) <float mask = {-1e9}, float one = {1.0}>
    { kept = Greater(x, one) s = Sin(x) y = Where(kept, s, mask) }"""


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')


def edited(text, old, new):
    assert old in text
    session = explorer.explore(parsed(text), [])
    session.apply(lambda model: parsed(text.replace(old, new)))
    return session


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        (LOOP, "Abs", "Exp", "'y' differs"),
        (MASKED, "Sin", "Cos", "'s' differs"),
        (PAIR, "float[4] a, float[4] b", "float[4] b, float[4] a", "'b' is now returned before 'a'"),
        (PAIR, "a = Sin(x) b =", "b = Sin(x) a =", "'a' differs"),
        (PAIR, "float[4] a", "float16[4] a", "'a' is declared as f16[4], but is f32[4]"),
        (PAIR, "float[4] a", "float[5] a", "'a' is declared as f32[5], but is f32[4]"),
        (PAIR, "int64[4] n", "int32[4] n", "'n' now takes i32, not i64"),
    ],
)
def test_a_wrong_edit_is_different(text, old, new, reason):
    report = edited(text, old, new).verify()
    assert report.verdict == "different" and report.steps[1].reason.startswith(reason)


def test_correcting_a_declared_type_is_no_fault():
    assert edited(PAIR.replace("float[4] a", "float[5] a"), "float[5] a", "float[4] a").verify()


def test_two_files_may_order_their_outputs_differently():
    other = PAIR.replace("float[4] a, float[4] b", "float[4] b, float[4] a")
    assert explorer.compare(parsed(PAIR), parsed(other)).verify()


def test_a_branch_that_is_not_taken_is_checked_too():
    given = {"x": [1, 2, 3, 4], "c": False}
    wrong = edited(FORK, "Sin", "Tanh")
    report = wrong.verify(given)
    assert report.verdict == "undecided" and "do not take" in report.steps[1].reason
    assert wrong.verify(given | {"c": True}).verdict == "different"
    assert edited(FORK, "p = Sin(x)", "s = Sin(x) p = Identity(s)").verify(given)


def delay_line(length):
    b = GraphBuilder()
    first = x = b.input("x", "f32", [2])
    for index in range(length):
        earlier = b.read_value(f"v{index}", np.zeros(2, np.float32))
        b.assign(f"v{index}", x)
        x = earlier
    b.output(b.op("Add", first, x if length else np.zeros(2, np.float32)), "y")
    return b.build()


@pytest.mark.parametrize("length", [1, 5])
def test_lost_variables_show_however_late_they_reach_an_output(length):
    report = explorer.compare(delay_line(length), delay_line(0)).verify()
    assert report.verdict == "different" and f"in inference {length}" in report.steps[1].reason


def test_a_harmless_rewrite_does_not_excuse_a_tiny_error_beside_it():
    b = GraphBuilder()
    x = b.op("Abs", b.op("Add", b.input("x", "f32", [64]), np.float32(1e-6), name="flip"))
    x = b.op("Relu", b.op("Sub", x, np.float32(0.1)))
    b.output(b.op("Log", b.op("Add", x, np.float32(1e-6), name="guard")), "y")

    @explorer.rewrite("Add(x, 1e-6)")
    def drop(match, x):
        return match.op("Neg", x) if match.node.name == "flip" else x

    session = explorer.explore(b.build(), [])
    session.apply(drop)
    assert [node.name for node in session.verify().rewrite.removed] == ["guard"]


def drifting(name):
    @explorer.rewrite("Neg(x)")
    def drift(match, x):
        return match.op("Mul", x, np.float32(-1.00008)) if match.node.name == name else None

    return drift


def negations(count, steepness=None):
    b = GraphBuilder()
    x = b.input("x", "f32", [4])
    for index in range(count):
        x = b.op("Neg", x, name=f"n{index}")
    b.output(b.op("Sin", b.op("Mul", x, np.float32(steepness))) if steepness else x, "y")
    return explorer.explore(b.build(), [])


def test_errors_that_add_up_over_steps_are_not_equal():
    session = negations(40)
    for index in range(40):
        session.apply(drifting(f"n{index}"))
    report = session.verify()
    assert report.verdict == "undecided" and "add up" in repr(report)


def test_an_amplified_error_within_the_tolerance_needs_a_tighter_one():
    session = negations(1, steepness=1e5)
    session.apply(drifting("n0"))
    report = session.verify()
    assert report.verdict == "equal" and "amplifies" in report.steps[1].reason
    assert session.verify(rtol=1e-5).verdict == "different"
