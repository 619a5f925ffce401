"""Whatever a runtime takes and gives passes through the worker."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

from explorer import GraphBuilder, Runner, load
from explorer.runtime.executor import Executor
from explorer.runtime.program import Settings

HEADER = '<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1, "ai.onnx.ml" : 1]>'
ROWS = np.float32([[1, 2], [4, 3]])


def model(text):
    return onnx.parser.parse_model(HEADER + text)


def plain(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    return [plain(each) for each in value] if isinstance(value, list) else value


@pytest.mark.parametrize(
    ("text", "x", "recorded"),
    [
        (
            "(float[n,2] x) => (seq(map(int64, float)) y)"
            "{y = ai.onnx.ml.ZipMap<classlabels_int64s=[3, 7]>(x)}",
            ROWS,
            "sequence(map<i64>(f32[])), 1 to 4",
        ),
        (
            "(float[n,2] x) => (seq(map(string, float)) y)"
            '{y = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b"]>(x)}',
            ROWS,
            "sequence(map<string>(f32[])), 1 to 4",
        ),
        (
            "(seq(float[]) x) => (seq(float[]) y) {y = Identity(x)}",
            [ROWS, ROWS[:1], np.ones((3000, 2), np.float32)],
            "sequence(f32[1..3000, 2]), 1 to 4",
        ),
        ("(seq(float[]) x) => (seq(float[]) y) {y = Identity(x)}", [], "sequence("),
        ("(optional(float[2,2]) x) => (optional(float[2,2]) y) {y = Identity(x)}", None, "optional("),
        ("(optional(float[2,2]) x) => (optional(float[2,2]) y) {y = Identity(x)}", ROWS, "f32[2, 2]"),
        ("(string[2] x) => (string[2] y) {y = StringConcat(x, x)}", np.array(["é", ""], object), "string[2]"),
        (
            "(map(int64, float) x) => (float[1,2] y)"
            "{y = ai.onnx.ml.DictVectorizer<int64_vocabulary=[3, 7]>(x)}",
            {np.int64(7): np.float32(2)},
            "f32[1, 2], 0 to 2",
        ),
    ],
)
def test_values_that_are_no_tensors_are_as_onnxruntime_gives_them(text, x, recorded):
    proto = model(f"g {text}")
    (truth,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, {"x": x})
    runner = Runner(proto)
    assert plain(runner.infer({"x": x})["y"]) == plain(truth)
    assert repr(runner.history[0].outputs["y"]).startswith(recorded)


def test_a_sequence_can_be_watched_and_fed_though_the_file_gives_it_no_type():
    graph = load(
        model(
            "g (float[2,2] x) => (float[4,2] y)"
            "{s = SequenceConstruct(x, x) y = ConcatFromSequence<axis=0>(s)}"
        )
    )
    watched = Runner(graph).infer({"x": ROWS}, watch="s")["s"]
    assert plain(watched) == plain([ROWS, ROWS])
    s, y = (graph.ir.find_value(name).id for name in "sy")
    with Executor(graph.ir, Settings()) as executor:
        assert executor.compute({s: [ROWS[:1], ROWS[:1]]}, [y])[y].tolist() == [[1, 2], [1, 2]]


def test_a_narrow_output_and_a_sequence_come_together():
    text = (
        "g (float[2,2] x) => (bfloat16[2,2] y, seq(float[]) s) {y = Cast<to=16>(x) s = SequenceConstruct(x)}"
    )
    results = Runner(model(text)).infer({"x": ROWS})
    assert plain(list(results.values())) == plain([ROWS.astype(ml_dtypes.bfloat16), [ROWS]])


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
@pytest.mark.parametrize(("name", "code", "low"), [("i4", 22, -7), ("u4", 21, 1)])
def test_types_narrower_than_a_byte_cross_both_ways(dialect, name, code, low):
    def cast(source, target, to):
        b = GraphBuilder(dialect)
        x = b.input("x", source, [3, 5])
        b.output(
            b.op("Cast", x, to=to) if dialect == "onnx" else b.op("Convert", x, destination_type=target), "y"
        )
        return Runner(b.build())

    numbers = np.arange(low, low + 15, dtype=np.float32).reshape(3, 5)
    narrow = numbers.astype(ml_dtypes.int4 if name == "i4" else ml_dtypes.uint4)
    assert plain(cast("f32", name, code).infer({"x": numbers})["y"]) == plain(narrow)
    assert plain(cast(name, "f32", 1).infer({"x": narrow})["y"]) == plain(numbers)


@pytest.mark.parametrize(("outputs", "inner"), [(", float[1,2,1,5] qk", ""), ("", "<float[1,2,1,5] qk>")])
def test_a_type_that_only_the_file_knows_reaches_the_runtime(outputs, inner):
    proto = model(f"""
        g (float[1,1,16] q, float[1,2,5,8] k) => (float[1,1,16] y {outputs}) {inner} {{
            y, "", "", qk = com.microsoft.MultiHeadAttention<num_heads=2>(q, k, k)
        }}""")
    random = np.random.default_rng(0)
    feed = {"q": random.random((1, 1, 16), np.float32), "k": random.random((1, 2, 5, 8), np.float32)}
    truth = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, feed)
    for got, expected in zip(Runner(proto).infer(feed).values(), truth, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_a_stale_stored_type_does_not_stop_a_run():
    proto = model("g (float[2,2] x) => (float[2,2] y) <int64[7] n> {n = Neg(x) y = Abs(n)}")
    assert plain(Runner(proto).infer({"x": ROWS})["y"]) == plain(ROWS)
