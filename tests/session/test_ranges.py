"""Ranges are checked against numpy."""

import tracemalloc

import numpy as np
import pytest

import explorer
from explorer import ExplorerError, GraphBuilder
from tests.helpers.half import binary, cast, loop_of, parsed
from tests.helpers.passes import normal

both = pytest.mark.parametrize("dialect", ["onnx", "openvino"])


def names(values):
    return [each.name for each in values]


def ranges_of(text, inputs, **options):
    return explorer.explore(parsed(text), pipeline=[]).ranges(inputs, **options)


@both
def test_what_overflows_and_vanishes_is_listed_in_order(dialect):
    b = GraphBuilder(dialect)
    x = b.input("x", "f32", [2])
    square = binary(b, dialect, "Mul", x, x, name="square")
    small = binary(b, dialect, "Div", square, b.constant(np.float32([1e15, 2e15]), "vast"), name="small")
    packed = cast(b, dialect, b.constant(np.float16([1, 500]), "packed"), "f32")
    b.output(binary(b, dialect, "Add", small, packed), "y")
    session = explorer.explore(b.build(), pipeline=[])
    ranges = session.ranges([{"x": [1, -2]}, {"x": [-256, 3]}, {"x": [0, 0]}])
    assert names(ranges.overflowing("f16")) == ["square", "vast"]
    assert names(ranges.vanishing(np.float16)) == ["small"]
    assert not ranges.overflowing("bf16") and not ranges.vanishing("bf16")
    assert {"packed", "y"} <= set(names(ranges.overflowing("f8"))) - set(names(ranges.overflowing("f8e5m2")))
    assert (ranges.largest["x"], ranges.largest["square"]) == (256, 65536)
    assert ranges.first_nonfinite is None and not ranges.unmeasured and not ranges.masks
    assert ranges.overflowing()[0] == session.graph.value("square")
    assert "f16: 2 would overflow, 1 vanish" in repr(ranges)
    kept = session.ir.current.measurements["ranges"]
    assert max(kept.overlay().amounts.values()) == pytest.approx(2e15)
    assert [row[:3] for row in kept.table()[1]][:3] == [
        ("Overflows f16", "square", "6.55e+04"),
        ("Overflows f16", "vast", "2e+15"),
        ("Vanishes in f16", "small", "2e-15"),
    ]


def test_the_limit_is_where_rounding_reaches_infinity():
    text = "g (float[1] x) => (float[1] y) { y = Neg(x) }"
    assert not ranges_of(text, {"x": [65519]}).overflowing("f16")
    assert names(ranges_of(text, {"x": [65520]}).overflowing("f16")) == ["x", "y"]


@pytest.mark.parametrize("low", ["-3.4028234e38", "-1e9", "-inf"])
@pytest.mark.parametrize("score", [1, 1e5])
def test_a_mask_is_no_overflow_and_hides_none(low, score):
    ranges = ranges_of(
        f"""g (float[2] x, bool[2] hidden) => (float[2] y) <float low = {{{low}}}, float none = {{0}}> {{
            m = Where(hidden, low, none) once = Add(x, m) twice = Add(once, m) y = Softmax(twice) }}""",
        {"x": [score, 1], "hidden": [False, True]},
    )
    assert names(ranges.masks) == ["low", "m", "once", "twice"] and ranges.first_nonfinite is None
    assert names(ranges.overflowing("f16")) == ["x", "once", "twice"] * (score > 1)
    assert not ranges.overflowing("bf16")


@pytest.mark.parametrize(("factor", "x"), [("-1e9", [1, 0]), ("1e31", [1, 0]), ("-1e31", [2, 3])])
def test_data_that_is_scaled_up_is_no_mask(factor, x):
    text = f"g (float[2] x) => (float[2] y) <float k = {{{factor}}}> {{ m = Mul(x, k) y = Sin(m) }}"
    assert "m" in names(ranges_of(text, {"x": x}).overflowing("f16"))


def test_the_first_node_to_make_a_nan_or_an_infinity_is_named():
    text = "g (float[2] x) => (float[2] y) { [exp] e = Exp(x) [log] l = Log(x) [sum] y = Add(e, l) }"
    ranges = ranges_of(text, [{"x": [1, 2]}, {"x": [-1, 2]}])
    assert ranges.first_nonfinite.name == "log" and "the first NaN, in inference 1" in repr(ranges)
    assert ranges_of(text, {"x": [-1, 200]}).first_nonfinite.name == "exp"
    assert "which reads one in 'x'" in repr(ranges_of(text, {"x": [np.nan, 1]}))
    assert ranges_of(text, {"x": [1, 20]}).first_nonfinite is None
    assert ranges_of(text, {"x": [1, 20]}, precision="f16").first_nonfinite.name == "exp"
    assert ranges_of(text.replace("float", "float16"), {"x": [1, 20]}).first_nonfinite.name == "exp"


def test_branches_and_functions_are_looked_into():
    ranges = ranges_of(
        """g (float[2] x, bool c) => (float[2] y, float[2] z) {
            y = If(c) <then_branch = t () => (float[2] p) { s = Mul(x, x) p = Sqrt(s) },
                       else_branch = e () => (float[2] q) { [unrun] q = Neg(x) }>
            z = local.Length(x) }
        <domain: "local", opset_import: ["": 18]> Length (a) => (b) { inner = Mul(a, a) b = Sqrt(inner) }""",
        {"x": [3, 300], "c": True},
    )
    assert names(ranges.overflowing("f16")) == ["s", "inner"] and names(ranges.unmeasured) == ["unrun"]
    assert ranges.largest["y"] == ranges.largest["z"] == 300


@both
def test_every_iteration_of_a_loop_counts(dialect):
    session = explorer.explore(loop_of(dialect, "f32"))
    ranges = session.ranges({"x": [1, 254]})
    assert names(ranges.overflowing("f16")) == ["square"] and ranges.largest["square"] == 257**2
    assert not ranges.unmeasured and ranges.first_nonfinite is None
    assert session.ranges({"x": [1, 254]}, precision="f16").first_nonfinite.name == "square"


def test_a_nan_is_traced_to_the_iteration_that_makes_it_through_nested_loops():
    ranges = ranges_of(
        """g (float[1] x) => (float[1] y) <int64 n = {3}, bool go = {1}> {
        y = Loop(n, go, x) <body = outer (int64 i, bool c, float[1] v) => (bool d, float[1] w) {
            d = Identity(c) [early] u = Identity(v)
            w = Loop(n, go, u) <body = inner (int64 j, bool e, float[1] a) => (bool f, float[1] b) {
                f = Identity(e) [log] b = Log(a) }> }> }""",
        {"x": [3]},
    )
    assert ranges.first_nonfinite.name == "log"


def test_a_scan_is_looked_into():
    ranges = ranges_of(
        """g (float[1] x, float[3,1] rows) => (float[1] y, float[1,3] all) {
        y, all = Scan(x, rows) <num_scan_inputs = 1, scan_output_axes = [1],
            body = b (float[1] s, float[1] r) => (float[1] t, float[1] o) { t = Mul(s, r) o = Sin(t) }> }""",
        {"x": [1], "rows": [[1e3], [1e3], [1e-3]]},
    )
    assert names(ranges.overflowing("f16")) == ["s", "t"]


def test_variables_carry_over():
    b = GraphBuilder("openvino")
    total = binary(b, "openvino", "Add", b.read_value("sum", np.zeros(1, "f4")), b.input("x", "f32", [1]))
    b.assign("sum", total)
    b.output(total, "y")
    assert explorer.explore(b.build()).ranges([{"x": [3e4]}] * 3).largest["y"] == 9e4


def test_memory_does_not_grow_with_the_inputs(tmp_path):
    session = explorer.explore(parsed("g (float[N] x) => (float[N] y) { s = Sin(x) y = Cos(s) }"))
    np.savez(path := tmp_path / "x.npz", x=normal(100_000))
    peaks = []
    for count in 2, 2, 30:
        tracemalloc.start()
        session.ranges([path] * count)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + 3_000_000  # Keeping one tensor an input would take 12 MB.


def test_bad_input_is_refused_and_keeps_the_last_measurement():
    session = explorer.explore(parsed("g (float[2] x) => (float[2] y) { y = Sin(x) }"))
    ranges = session.ranges()
    for inputs, message in ([], "empty"), ([{"x": [1, 2]}, {"x": [1]}], "has shape"):
        with pytest.raises(ExplorerError, match=message):
            session.ranges(inputs)
    with pytest.raises(ExplorerError, match="one of f16, bf16, f8"):
        ranges.overflowing("i8")
    assert session.ir.current.measurements["ranges"] is ranges.ir


def test_an_infinity_that_f32_has_too_is_no_overflow():
    text = """g (float[2] x) => (float[2] y) <float[2] places = {0, 1}, float low = {-9}> {
        l = Log(places) k = Max(l, low) [own] a = Log(x) b = Add(a, k) e = Exp(x) y = Add(b, e) }"""
    calm, zero, loud = (ranges_of(text, {"x": [1, each]}) for each in (2, 0, 200))
    assert calm.first_nonfinite is None and zero.first_nonfinite.name == "own"
    assert not zero.overflowing("f16") and names(loud.overflowing("bf16")) == ["e"]
