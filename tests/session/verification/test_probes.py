"""Generated inputs tell wrong edits from right ones, whether a pass made them or they come as a file."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import explorer
from benchmarks import subjects
from explorer.cli import main
from tests.helpers.shared import shared_file

HEADER = '<ir_version: 8, opset_import: ["": 17, "ai.onnx.ml": 3, "lab": 1]>'
RANDOM = np.random.default_rng(0)
ARRAYS = {
    "TABLE": RANDOM.standard_normal((30_000, 4)).astype(np.float32),
    "PLACES": RANDOM.standard_normal((512, 4)).astype(np.float32),
    "DENSE": RANDOM.standard_normal((4, 4)).astype(np.float32),
    "CODES": RANDOM.integers(1, 100, (30_000, 4), np.int8),
}
NUMBERS = """<float zero = {0}, float one = {1}, float six = {6}, float tiny = {1e-4}, float far = {65504},
    int64 i0 = {0}, int64 i1 = {1}, int64 i2 = {2}, int64[1] at0 = {0}, int64[1] at1 = {1},
    int64[1] at100 = {100}, int64[1] end = {9223372036854775807}, int64 token = {50256}, bool yes = {1}>"""


def parsed(text, **arrays):
    signature, _, body = text.partition("{")
    model = onnx.parser.parse_model(f"{HEADER} g {signature} {NUMBERS} {{ {body}")
    used = {name: array for name, array in (ARRAYS | arrays).items() if name in text}
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in used.items())
    return model


def sessions(old, new):
    by_pass = explorer.explore(old, [])
    by_pass.apply(lambda model: new)
    return by_pass, explorer.compare(old, new)


def edited(text, old, new):
    assert old in text
    return parsed(text), parsed(text.replace(old, new))


def assert_shown(old, new, report):
    """On onnxruntime itself."""
    assert report.verdict == "different", report
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    first, second = (onnxruntime.InferenceSession(each.SerializeToString(), options) for each in (old, new))
    expected = first.run(None, report.witness[0])
    with pytest.raises(Exception, match=r"Not equal|mismatch|ONNXRuntimeError"):
        np.testing.assert_allclose(second.run(None, report.witness[0])[0], expected[0], 1e-4, strict=True)


VECTOR = "(float[n, 4] x) => (float[n, 4] y) "
IMAGE = "(float[1, 1, h, w] x) => (float[1, 1, a, b] y) "
NAMELESS = "(float[1, 1, ?, ?] x) => (float[1, 1, ?, ?] y) "
WHOLE = "(int64[n] x) => (int64[n] y) "
POOL = "MaxPool <kernel_shape = [2, 2], strides = [2, 2], ceil_mode = 1>"
HALVED = "MaxPool <kernel_shape = [1, 1], strides = [2, 2]>"
RESIZED = """{ s = Shape(x) h = Gather(s, i2) k = Add(i2, i1) w = Gather(s, k) hs = Unsqueeze(h, at0)
    ws = Unsqueeze(w, at0) t = Concat <axis = 0> (at1, at1, hs, ws) y = Reshape(x, t) }"""
NESTED = """(float[4] x) => (float[4] y) {
    y = Loop(i2, yes, x) <body = b (int64 i, bool k, float[4] a) =>
    (bool more, float[4] next) { more = Identity(k) late = Greater(i, token) next = If(late) <
    then_branch = t () => (float[4] p) { p = Sin(a) },
    else_branch = e () => (float[4] q) { q = Neg(a) }> }> }"""

WRONG = {
    "ReLU6 as ReLU": (VECTOR + "{ y = Clip(x, zero, six) }", "Clip(x, zero, six)", "Relu(x)"),
    "ReLU6 of small values": (
        VECTOR + "{ m = MatMul(x, DENSE) s = Mul(m, tiny) y = Clip(s, zero, six) }",
        "Clip(s, zero, six)",
        "Relu(s)",
    ),
    "ReLU6 of normalised values": (
        """(float[2, 64] x) => (float[2, 64] y) { s = MeanVarianceNormalization <axes = [1]> (x)
        y = Clip(s, zero, six) }""",
        "Clip(s, zero, six)",
        "Relu(s)",
    ),
    "a far limit on a scalar": ("(float x) => (float y) { y = Min(x, far) }", "Min(x, far)", "Identity(x)"),
    "a tie": (VECTOR + "{ c = Greater(x, six) y = Cast <to = 1> (c) }", "Greater", "GreaterOrEqual"),
    "a guard against NaN": (
        VECTOR + "{ c = IsNaN(x) y = Where(c, zero, x) }",
        "Where(c, zero, x)",
        "Identity(x)",
    ),
    "a sign": (WHOLE + "{ y = Abs(x) }", "Abs", "Identity"),
    "a narrower integer": (
        WHOLE + "{ k = Cast <to = 7> (x) y = Cast <to = 7> (k) }",
        "k = Cast <to = 7>",
        "k = Cast <to = 6>",
    ),
    "one token": (WHOLE + "{ c = Equal(x, token) y = Where(c, i0, x) }", "Where(c, i0, x)", "Identity(x)"),
    "the top of a byte": (
        "(uint8[n] x) => (float[n] y) { k = Cast <to = 2> (x) y = Cast <to = 1> (k) }",
        "to = 2",
        "to = 3",
    ),
    "a mask of one row": (
        "(float[1, n] x, int64[1, n] mask) => (float[1, n] y) { m = Cast <to = 1> (mask) y = Mul(x, m) }",
        "Mul(x, m)",
        "Identity(x)",
    ),
    "a mask by another name": (
        "(float[n] x, int64[n] keep) => (float[n] y) { m = Cast <to = 9> (keep) y = Where(m, x, zero) }",
        "Where(m, x, zero)",
        "Identity(x)",
    ),
    "a permutation": (
        "(float[n, 4] x, int64[n] beam_idx) => (float[n, 4] y) { y = Gather(x, beam_idx) }",
        "Gather(x, beam_idx)",
        "Identity(x)",
    ),
    "positions taken to count up": (
        """(int64[n] position_ids) => (float[n] y) { k = Size(position_ids) r = Range(i0, k, i1)
        p = Max(position_ids, i0) y = Cast <to = 1> (p) }""",
        "Max(position_ids, i0)",
        "Max(r, i0)",
    ),
    "height and width": (IMAGE + RESIZED, "hs, ws)", "ws, hs)"),
    "nameless height and width": (NAMELESS + RESIZED, "hs, ws)", "ws, hs)"),
    "ceil_mode": (NAMELESS + f"{{ y = {POOL} (x) }}", "ceil_mode = 1", "ceil_mode = 0"),
    "ceil_mode far down": (
        IMAGE + f"{{ a = {HALVED} (x) b = {HALVED} (a) c = {HALVED} (b) d = {HALVED} (c) y = {POOL} (d) }}",
        "ceil_mode = 1",
        "ceil_mode = 0",
    ),
    "a size of 1": ("(float[n, 1, 4] x) => (float[n, 4] y) { y = Squeeze(x, at1) }", "x, at1", "x"),
    "a long sequence": (VECTOR + "{ y = Slice(x, at0, end) }", "at0, end", "at0, at100"),
    "a long image": (
        IMAGE + f"{{ a = {HALVED} (x) b = {HALVED} (a) k = Add(at1, at1) y = Identity(b) }}",
        "Identity(b)",
        "Slice(b, at0, at100, k)",
    ),
    "an op on an empty tensor": (
        "(float[n] x) => (float[k] y) { t = Slice(x, at100, end) u = Sin(t) y = Concat <axis = 0> (x, u) }",
        "Sin",
        "Cos",
    ),
    "an op on no elements": (
        """(float[8] x) => (float y) { c = Greater(x, far) t = Compress(x, c) u = Neg(t)
        y = ReduceSum <keepdims = 0> (u) }""",
        "Neg",
        "Abs",
    ),
    "one name for two lengths": (
        "(float[n] x, float[n] z) => (int64[1] y) { y = Shape(z) }",
        "Shape(z)",
        "Shape(x)",
    ),
    "one name, and a broadcast": (
        "(float[n] x, float[n] z) => (float[n] y) { s = Shape(z) y = Expand(x, s) }",
        "Expand(x, s)",
        "Identity(x)",
    ),
    "a rare side of a Where": (
        VECTOR + "{ c = Greater(x, far) s = Neg(x) y = Where(c, s, x) }",
        "Neg",
        "Abs",
    ),
    "a branch for long inputs": (
        """(float[n] x) => (float[n] y) { s = Shape(x) c = Greater(s, at100) y = If(c) <
        then_branch = t () => (float[n] p) { p = Sin(x) },
        else_branch = e () => (float[n] q) { q = Neg(x) }> }""",
        "Sin",
        "Cos",
    ),
    "an input of one size": (
        "(float[n, 4] x) => (float[?, 4] y) { y = Neg(x) }",
        "float[n, 4] x",
        "float[2, 4] x",
    ),
    "a crash at other sizes": (
        "(float[n, 4] x) => (float[?, ?] y) { s = Shape(x) y = Reshape(x, s) }",
        "s = Shape(x)",
        "s = Constant <value = int64[2] {2, 4}> ()",
    ),
}

RIGHT = {
    "a Relu after a Sigmoid": (VECTOR + "{ s = Sigmoid(x) y = Relu(s) }", "Relu", "Identity"),
    "a limit that a Softmax keeps": (
        VECTOR
        + "{ m = MatMul(x, DENSE) s = Softmax(m) t = Transpose(s) u = Transpose(t) y = Clip(u, zero, one) }",
        "Clip(u, zero, one)",
        "Identity(u)",
    ),
    "the sign of a square": (VECTOR + "{ s = Mul(x, x) y = Abs(s) }", "Abs", "Identity"),
    "a value that another equals": (
        VECTOR + "{ a = Neg(x) b = Neg(a) c = Sin(a) y = Add(b, c) }",
        "b = Neg(a)",
        "b = Identity(x)",
    ),
    "a size that is fixed": (
        VECTOR + "{ s = Shape(x) k = Gather(s, i1) f = Cast <to = 1> (k) y = Div(x, f) }",
        "f = Cast <to = 1> (k)",
        "f = Constant <value = float {4}> ()",
    ),
    "sizes that the graph ties": (
        """(float[n, 2] x, float[n, 2] z) => (float[n, 4] y, int64[2] s) {
        y = Concat <axis = 1> (x, z) s = Shape(z) }""",
        "Shape(z)",
        "Shape(x)",
    ),
    "a mask as a selection": (
        "(float[n] x, int64[n] mask) => (float[n] y) { m = Cast <to = 1> (mask) y = Mul(x, m) }",
        "m = Cast <to = 1> (mask) y = Mul(x, m)",
        "m = Cast <to = 9> (mask) y = Where(m, x, zero)",
    ),
    "an op on a tensor that is seldom filled": (
        """(float[8] x) => (float y) { c = Greater(x, far) t = Compress(x, c) u = Add(t, t)
        y = ReduceSum <keepdims = 0> (u) }""",
        "Add(t, t)",
        "Sum(t, t)",
    ),
    "a path that is not taken": (NESTED, "p = Sin(a)", "s = Sin(a) p = Identity(s)"),
    "a Softmax that no longer overflows": (
        VECTOR + "{ e = Exp(x) s = ReduceSum(e, at1) y = Div(e, s) }",
        "Div(e, s)",
        "Softmax(x)",
    ),
}

UNSETTLED = {
    "a path that no input takes": (NESTED, "Sin", "Cos"),
    "a limit behind a layer": (
        VECTOR + "{ t = Tanh(x) m = MatMul(t, DENSE) y = Min(m, far) }",
        "Min(m, far)",
        "Identity(m)",
    ),
    "outputs that are empty": (
        "(float[n] x) => (float[0] y) { t = Slice(x, at0, at0) y = Sin(t) }",
        "Sin",
        "Cos",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_edit_is_shown_on_real_inputs(name):
    old, new = edited(*WRONG[name])
    for session in sessions(old, new):
        assert_shown(old, new, session.verify())


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_edit_is_equal(name):
    for session in sessions(*edited(*RIGHT[name])):
        assert (report := session.verify()), report


@pytest.mark.parametrize("name", UNSETTLED)
def test_what_no_input_settles_is_undecided(name):
    for session in sessions(*edited(*UNSETTLED[name])):
        assert session.verify().verdict == "undecided"


@pytest.mark.parametrize(
    ("table", "rows", "body"),
    [
        ("TABLE", slice(100, None), "y = Gather(TABLE, ids)"),
        ("TABLE", 17_321, "y = Gather(TABLE, ids)"),
        ("TABLE", 17_321, "k = Add(ids, i2) y = Gather(TABLE, k)"),
        ("CODES", 17_321, "t = DequantizeLinear(CODES, six) y = Gather(t, ids)"),
        ("CODES", 17_321, "t = Gather(CODES, ids) y = DequantizeLinear(t, six)"),
        ("PLACES", 300, "k = Size(ids) r = Range(i0, k, i1) y = Gather(PLACES, r)"),
        ("PLACES", 300, "k = Shape(ids) y = Slice(PLACES, at0, k)"),
    ],
)
def test_any_row_of_a_table_counts(table, rows, body):
    text, zeroed = f"(int64[n] ids) => (float[n, 4] y) {{ {body} }}", ARRAYS[table].copy()
    zeroed[rows] = 0
    old, new = parsed(text), parsed(text, **{table: zeroed})
    for session in sessions(old, new):
        assert_shown(old, new, session.verify())


def test_a_limit_on_rows_that_a_length_picks_is_different():
    text = "(int64[n] ids) => (float[n, 4] y) { k = Shape(ids) t = Slice(PLACES, at0, k) y = Identity(t) }"
    places = ARRAYS["PLACES"].copy()
    places[90] = 7
    old, new = (parsed(each, PLACES=places) for each in (text, text.replace("Identity(t)", "Min(t, six)")))
    assert_shown(old, new, explorer.compare(old, new).verify())


@pytest.mark.parametrize(
    ("new", "verdict"), [("p = Cos(a)", "undecided"), ("s = Sin(a) p = Identity(s)", "equal")]
)
def test_a_path_inside_a_function_is_forced(new, verdict):
    text = """(float[4] x) => (float[4] y) { y = lab.Pick(x, i0, i1) }
        <domain: "lab", opset_import: ["": 17]> Pick (a, i, k) => (b) { c = Greater(i, k) p = Sin(a)
        b = Where(c, p, a) }"""
    assert explorer.compare(*edited(text, "p = Sin(a)", new)).verify().verdict == verdict


def test_a_step_among_exact_ones_that_is_wrong_at_other_sizes_is_named():
    session = explorer.explore(parsed(WRONG["a size of 1"][0]), [])
    session.apply(
        explorer.rewrite("Squeeze(x, k)", name="wrap")(
            lambda match, x, k: match.update(match.op("Identity", x), k)
        )
    )
    session.apply(explorer.rewrite("Squeeze(x, k)", name="any_axis")(lambda match, x: match.update(x)))
    session.apply("eliminate_identities")
    assert [step.verdict for step in session.verify().steps] == ["baseline", "equal", "different", "equal"]


def test_a_dropped_reordering_of_the_state_is_different(tmp_path):
    @explorer.rewrite("Gather(x, beams, axis)", needs_shapes=False)
    def drop(match, x, beams):
        return x if beams.name == "beam_idx" else None

    path = subjects.decoder(0, tmp_path).path
    session = explorer.explore(path, [])
    session.apply(drop).graph.save(tmp_path / "dropped.xml")
    for each in session, explorer.compare(path, tmp_path / "dropped.xml"):
        assert "in inference 1" in each.verify().steps[1].reason
    assert explorer.explore(path).run().verify()


@pytest.mark.parametrize("stated", [{"inputs": {"x": ["k"], "z": ["k"]}}, {"equal": ["n"]}])
def test_names_that_the_user_states_are_one_size(stated):
    old, new = edited(*WRONG["one name for two lengths"])
    session = explorer.explore(old, [])
    session.apply("infer_shapes", **stated)
    session.apply(explorer.rewrite("Shape(z)", name="other")(
        lambda match: match.update(session.graph.inputs[0])
    ))  # fmt: skip
    assert session.steps[-1].diff and session.verify()
    assert "axes named 'n' differ" in explorer.compare(old, new).verify().steps[1].reason


def test_a_model_alone_is_compared_with_nothing():
    assert explorer.explore(parsed(VECTOR + "{ y = Neg(x) }"), []).verify().verdict == "undecided"


def with_stored_type(model):
    model.graph.value_info.append(onnx.helper.make_tensor_value_info("s", onnx.TensorProto.INT64, None))
    return model


TWO_OPS = VECTOR + "{ s = Sin(x) y = Neg(s) }"


@pytest.mark.parametrize(
    "broken",
    [
        parsed(TWO_OPS.replace("Neg(s)", "Add(s, i1)")),
        parsed(TWO_OPS.replace("Neg(s)", "lab.Mystery(s)")),
        parsed(TWO_OPS.replace("y =", "unread = Add(s, i1) y =")),
        with_stored_type(parsed(TWO_OPS)),
    ],
)
def test_a_step_that_cannot_be_loaded_is_different(broken):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime.InferenceSession(broken.SerializeToString())
    for session in sessions(parsed(TWO_OPS), broken):
        assert session.verify().first_bad_step == 1


def test_a_node_that_nothing_reads_can_still_crash():
    broken = parsed(TWO_OPS.replace("y =", "unread = Reshape(s, at100) y ="))
    for session in sessions(parsed(TWO_OPS), broken):
        assert_shown(parsed(TWO_OPS), broken, session.verify())


def test_the_command_does_not_save_a_model_that_it_broke(tmp_path):
    @explorer.rewrite("Neg(x)")
    def use_mystery(match, x):
        return match.op("Mystery", x, domain="lab")

    onnx.save(parsed(TWO_OPS), source := tmp_path / "model.onnx")
    assert (
        main(["run", str(source), "--passes", "use_mystery", "--verify", "-o", str(tmp_path / "out.onnx")])
        == 1
    )
    assert not (tmp_path / "out.onnx").exists()


def test_a_rare_difference_can_be_reduced(tmp_path):
    case = explorer.compare(*edited(*WRONG["a long sequence"])).reduce(tmp_path / "case")
    assert len(np.load(case.inputs)["x"]) > 100


ZIPPED = """(float[n, 2] x) => (seq(map(int64, float)) y) { s = Sigmoid(x) t = Identity(s)
    y = ai.onnx.ml.ZipMap <classlabels_int64s = [3, 7]> (t) }"""
LISTED = "(float[n] x) => (seq(float[n]) y) { s = Neg(x) t = Identity(s) y = SequenceConstruct(x, t) }"
OPTIONAL = "(float[n] x) => (optional(float[n]) y) { s = Neg(x) t = Identity(s) y = Optional(t) }"
ENCODED = """(string[n] x) => (int64[n] y) { t = Identity(x)
    y = ai.onnx.ml.LabelEncoder <keys_strings = ["cat", "dog"], values_int64s = [1, 2]> (t) }"""
ITEMS = "(seq(float[n]) x) => (float[n] y) { k = Neg(i1) s = SequenceAt(x, k) t = Identity(s) y = Neg(t) }"
COUNTED = """(map(string, float) x) => (float[1, 2] y) {
    s = ai.onnx.ml.DictVectorizer <string_vocabulary = ["cat", "dog"]> (x) t = Identity(s) y = Neg(t) }"""


@pytest.mark.parametrize(
    ("text", "old", "new"),
    [
        (ZIPPED, "Sigmoid", "Tanh"),
        (ZIPPED, "[3, 7]", "[7, 3]"),
        (ZIPPED, "[3, 7]", "[3, 8]"),
        (LISTED, "(x, t)", "(t, x)"),
        (LISTED, "(x, t)", "(x, t, t)"),
        (OPTIONAL, "Neg", "Abs"),
        (ENCODED, '"dog"', '"fox"'),
        (ITEMS, "Neg(i1)", "Neg(i0)"),
        (COUNTED, '"cat", "dog"', '"dog", "cat"'),
    ],
)
def test_values_that_are_no_tensors_are_compared(text, old, new):
    session = explorer.explore(parsed(text)).run()
    assert "Identity" not in [node.op for node in session.graph.nodes]
    assert (report := session.verify()), report
    assert explorer.compare(*edited(text, old, new)).verify().verdict == "different"


def test_the_public_zipmap_case_is_equal():
    assert explorer.explore(shared_file("faults/zipmap-after-identity.onnx")).run().verify()
