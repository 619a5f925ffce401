"""Profiles on the real runtimes. Times count only where one layer is a hundred times another."""

import json

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest

import explorer
from explorer import examples
from explorer.cli import main
from explorer.session.measurements.profiling.comparison import compare_times

RUNTIMES = ["onnxruntime", "openvino"]
RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(0, 0.1, shape).astype("f4")


def residual_net(slow=1, channels=32, kernel=15):
    b = explorer.GraphBuilder()
    x = b.input("x", "f32", [1, channels, 24, 24])
    for block in range(3):
        size = kernel if block == slow else 1
        with b.scope(f"block.{block}"):
            with b.scope("first"):
                y = b.op("Conv", x, weights(channels, channels, size, size), pads=[size // 2] * 4)
                y = b.op("Relu", y)
            with b.scope("second"):
                y = b.op("Conv", y, weights(channels, channels, 1, 1))
                y = b.op("BatchNormalization", y, *(1 + weights(channels) for _ in range(4)))
            x = b.op("Relu", b.op("Add", y, x))
    b.output(b.op("Softmax", b.op("Flatten", x)), "y")
    return b.build()


def saved(graph, path, names=True):
    graph.save(path)
    if not names:
        proto = onnx.load(path)
        for node in proto.graph.node:
            node.name = ""
        onnx.save(proto, path)
    return path


def ops(kernel):
    return [node.op for node in kernel.nodes]


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("names", [True, False])
def test_fused_kernels_stand_for_their_nodes_and_a_slow_layer_is_found(runtime, names, tmp_path):
    session = explorer.explore(saved(residual_net(), tmp_path / "net.onnx", names))
    profile = session.profile(runtime=runtime, threads=1, repeats=7)
    convolutions = [node for node in session.graph.nodes if node.op == "Conv"]
    slowest = profile.kernels[0]
    assert slowest.nodes[0] == convolutions[2] and ops(slowest) == ["Conv", "Relu"]
    assert slowest.flops == pytest.approx(2 * 32 * 32 * 15 * 15 * 24 * 24, rel=0.001)
    assert slowest.bytes == 4 * (32 * 32 * 15 * 15 + 2 * 32 * 24 * 24)
    assert slowest.spread[0] <= slowest.seconds <= slowest.spread[1] and slowest.precision in ("f32", "bf16")
    own = [each for each in profile.kernels if not each.is_overhead]
    assert sorted(node.id for each in own for node in each.nodes) == sorted(
        node.id for node in session.graph.nodes
    )
    for kernel in own:
        if "BatchNormalization" in ops(kernel):
            assert ops(kernel)[:2] == ["Conv", "BatchNormalization"]
    assert profile.attributed == 1 and len(profile.runs) == 7 and profile.seconds > 0
    assert all(ops(each) == ["Conv"] for each in profile.kernels if each.is_overhead)
    assert not any("xn" in each.name or "xv" in each.name for each in profile.kernels)
    assert profile.peak_bytes == 3 * 4 * 32 * 24 * 24
    if names:
        scopes = profile.by_scope()
        assert list(scopes)[:3] == [(), ("block.1",), ("block.1", "first")]
        assert scopes[()] == pytest.approx(sum(each.seconds for each in profile.kernels))
    amounts = session.ir.current.measurements["time"].overlay().amounts
    assert max(amounts, key=amounts.get) == convolutions[2].id


def test_a_branch_is_counted_once():
    b = explorer.GraphBuilder()
    x, taken, other = b.input("x", "f32", [300, 300]), b.body(), b.body()
    taken.output(taken.op("MatMul", x, weights(300, 300)))
    other.output(other.op("Neg", x))
    b.output(b.op("If", b.input("which", "bool", []), then_branch=taken, else_branch=other), "y")
    inputs = {"x": weights(300, 300), "which": True}
    profile = explorer.explore(b.build()).profile(inputs, threads=1, repeats=7)
    assert [ops(each) for each in profile.kernels] == [["MatMul"], ["If"]]


def test_a_stateful_model_tells_the_prompt_from_a_token():
    b = explorer.GraphBuilder("openvino")
    ids, mask = b.input("input_ids", "i64", [1, None]), b.input("attention_mask", "i64", [1, None])
    embedded = b.op("Gather", weights(50, 64), ids, 0, batch_dims=0)
    past = b.read_value("cache", np.zeros((1, 0, 64), "f4"), dtype="f32", shape=[1, None, 64])
    b.assign("cache", cache := b.op("Concat", past, embedded, axis=1))
    scores = b.op("MatMul", embedded, cache, transpose_a=False, transpose_b=True)
    b.output(b.op("Multiply", scores, b.op("Convert", mask, destination_type="f32")), "y")
    prompt = {"input_ids": [[1] * 300], "attention_mask": [[1] * 300]}
    profile = explorer.explore(b.build()).profile(prompt, repeats=3)
    assert list(profile.phases) == ["prompt", "token"] and "token: " in repr(profile)
    assert profile.token.shapes == {"input_ids": (1, 1), "attention_mask": (1, 301)}
    for each, tokens, length in (profile, 300, 300), (profile.token, 1, 301):
        product = next(one for one in each.kernels if "MatMul" in ops(one) and not one.is_overhead)
        assert product.flops == pytest.approx(2 * tokens * length * 64, rel=0.02)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_two_models_are_timed_in_turns(runtime):
    session = explorer.compare(residual_net(kernel=21), residual_net(slow=None))
    profile = session.profile(runtime=runtime, against=0, threads=1, repeats=40)
    assert profile.comparison.ratio < 0.5 and len(profile.baseline.runs) == 40
    assert profile.baseline.kernels[0].nodes[0] in session.steps[0].graph.nodes
    assert "the baseline takes" in repr(profile) and "time" in session.ir.steps[0].measurements


def test_a_difference_must_be_beyond_the_noise():
    random = np.random.default_rng(1)

    def verdicts(ratio, count=30):
        times = (random.lognormal(0, 0.05, (2, count)) * random.uniform(1, 5, count) for _ in range(200))
        return {compare_times(was, now * ratio).verdict for was, now in times}

    assert verdicts(1) == verdicts(0.1, count=5) == {"within the noise"}
    assert verdicts(0.8) == {"faster"} and verdicts(1.25) == {"slower"}


def profiled_elsewhere(path, runtime):
    x = {"x": np.zeros(explorer.load(path).inputs[0].shape, "f4")}
    if runtime == "openvino":
        compiled = openvino.Core().compile_model(
            path, "CPU", {"PERF_COUNT": True, "INFERENCE_NUM_THREADS": 1}
        )
        for _ in range(20):
            compiled(x)
        openvino.serialize(compiled.get_runtime_model(), path.with_suffix(".xml"))
        return path.with_suffix(".xml")
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path.with_suffix(""))
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    for _ in range(6):
        session.run(None, x)
    return session.end_profiling()


@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("names", [True, False])
def test_a_profile_made_elsewhere_is_read_and_another_model_s_is_refused(runtime, names, tmp_path):
    path = saved(residual_net(), tmp_path / "net.onnx", names)
    file, session = profiled_elsewhere(path, runtime), explorer.explore(path)
    profile = session.read_profile(file)
    heavy = [node for node in session.graph.nodes if node.op == "Conv"][2]
    kernel = next(each for each in profile.kernels if heavy in each.nodes and not each.is_overhead)
    assert ops(kernel) == ["Conv", "Relu"] and profile.attributed > 0.95 and profile.seconds > 0
    for other in examples.conv_net(), saved(residual_net(channels=16), tmp_path / "other.onnx", names):
        with pytest.raises(explorer.ExplorerError, match="is a profile of another model"):
            explorer.explore(other).read_profile(file)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cut.json", '[{"name": "a_kernel_time", ', "not a whole profile"),
        ("empty.json", "[]", "has no kernels"),
        ("model.xml", "<net><layers/></net>", "has no times"),
        ("cut.xml", "<net><lay", "not an execution graph"),
        ("notes.txt", "", "not a profile"),
    ],
)
def test_a_bad_file_is_named(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(explorer.ExplorerError, match=f"{name}.*{message}"):
        explorer.explore(examples.conv_net()).read_profile(tmp_path / name)


def test_a_model_that_cannot_run_says_why_and_the_session_lives():
    b = explorer.GraphBuilder(name="odd")
    b.output(b.op("Reshape", b.input("x", "f32", ["n"]), [2, 2]), "y")
    session = explorer.explore(b.build())
    with pytest.raises(explorer.ExplorerError, match=r"odd cannot be run.*Reshape") as caught:
        session.profile({"x": np.ones(3, "f4")})
    assert "xn0x" not in str(caught.value) and not session.ir.current.measurements
    with pytest.raises(explorer.ExplorerError, match="threads is at least 1"):
        session.profile(threads=0)
    assert session.profile({"x": np.ones(4, "f4")}).runs


def test_the_command_prints_json_and_saves_a_trace(tmp_path, capsys):
    path = saved(residual_net(), tmp_path / "net.onnx")
    files = "--trace", str(tmp_path / "trace.json"), "-o", str(tmp_path / "time.svg")
    assert (
        main(
            [
                "profile",
                str(path),
                "--runtime",
                "openvino",
                "--json",
                "--against",
                str(path),
                "--repeats",
                "3",
                *files,
            ]
        )
        == 0
    )
    told = json.loads(capsys.readouterr().out)
    assert told["runtime"].startswith("OpenVINO") and told["comparison"]["verdict"] == "within the noise"
    events = [
        each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if each["tid"] == 0
    ]
    total = sum(each["dur"] for each in events if each["ph"] == "X")
    assert total == pytest.approx(told["kernel_seconds"] * 1e6, abs=1)
    marks = [each["ph"] for each in events if each["name"] == "block.1"]
    assert marks == ["B", "E"] and "Time" in (tmp_path / "time.svg").read_text()
