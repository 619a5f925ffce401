import os
import sys

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import openvino
import psutil
import pytest

from explorer import ExplorerError, GraphBuilder, examples, load
from explorer.runtime import worker
from explorer.runtime.errors import InputError, RunError, WorkerCrashError
from explorer.runtime.runner import Runner
from explorer.runtime.worker import shared_worker
from tests.helpers.shared import shared_file, shared_files

ONES = np.ones((1, 4), np.float32)
F32 = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}


def growing(dialect="onnx"):
    b = GraphBuilder(dialect)
    x = b.input("x", "f32", ["batch", "n", 256])
    cache = b.op("Concat", b.read_value("cache", dtype="f32", shape=["batch", "past", 256]), x, axis=1)
    b.assign("cache", cache)
    b.output(b.op("Shape", cache) if dialect == "onnx" else b.op("ShapeOf", cache, output_type="i64"), "size")
    return b.build().ir


def weighted(dialect, scale):
    b = GraphBuilder(dialect)
    op = "Mul" if dialect == "onnx" else "Multiply"
    b.output(b.op(op, b.input("x", "f32", [1]), np.full(5000, scale, np.float32)), "y", "f32", [5000])
    return b.build()


@pytest.mark.parametrize("path", shared_files("cases/*.npz"))
def test_public_cases_give_their_stored_outputs(path):
    stored = np.load(path)
    inputs, outputs = ({n[len(p) :]: stored[n] for n in stored if n.startswith(p)} for p in ("in:", "out:"))
    if not outputs or not path.with_suffix(".onnx").exists():
        pytest.skip("no stored outputs of an ONNX model")
    results = Runner(load(path.with_suffix(".onnx")).ir).infer(inputs)
    for name, expected in outputs.items():
        np.testing.assert_allclose(results[name], expected, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("opset", [3, 6])
def test_state_is_none_until_written_and_can_be_set_and_reset(opset):
    runner = Runner(examples.accumulator(opset).ir)
    assert dict(runner.state) == {"total": None}
    assert [runner.infer({"x": ONES})["sum"][0, 0] for _ in range(3)] == [1, 2, 3]
    runner.state["total"] = [[10, 10, 10, 10]]
    assert runner.infer({"x": ONES})["sum"][0, 0] == 11
    runner.reset()
    assert runner.state["total"] is None and runner.infer({"x": ONES})["sum"][0, 0] == 1
    with pytest.raises(InputError, match=r"'total' has shape \[1, 4\], but was given \[3\]"):
        runner.state["total"] = [1, 2, 3]
    with pytest.raises(ExplorerError, match="no variable 'sum'; its variables: total"):
        runner.state["sum"]


def test_a_decoder_agrees_with_openvinos_own_state(tmp_path):
    graph = examples.tiny_decoder()
    graph.save(tmp_path / "model.xml")
    request = openvino.Core().compile_model(tmp_path / "model.xml", "CPU", F32).create_infer_request()
    runner = Runner(graph.ir)
    for token in 3, 1, 4, 1, 5:
        inputs = {"token": np.array([[token]])}
        np.testing.assert_allclose(runner.infer(inputs)["logits"], request.infer(inputs)[0], atol=1e-4)
    for state in request.query_state():
        np.testing.assert_allclose(runner.state[state.name], state.state.data, atol=1e-4)


def test_initial_values_may_come_from_inputs_and_other_variables():
    b = GraphBuilder()
    x = b.input("x", "f32", [2])
    first = b.read_value("first", b.op("Neg", x))
    second = b.read_value("second", b.op("Add", first, first))
    b.assign("first", x)
    b.assign("second", first)
    b.output(b.op("Sub", second, first), "y")
    runner = Runner(b.build().ir)
    assert runner.infer({"x": [1, 2]})["y"].tolist() == [-1, -2]
    assert runner.history[0].variables["second"].read.array.tolist() == [-2, -4]
    runner.reset("second")
    assert runner.infer({"x": [5, 5]})["y"].tolist() == [1, 2]


def test_the_public_summator_adds_up():
    path = shared_file("corpus/openvino_ir/summator.xml")
    request = openvino.Core().compile_model(path, "CPU", F32).create_infer_request()
    runner = Runner(load(path).ir)
    for seed in range(3):
        inputs = runner.generate_inputs(seed)
        (result,) = runner.infer(inputs).values()
        np.testing.assert_allclose(result, request.infer(list(inputs.values()))[0], rtol=1e-6)


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_zeros_take_their_sizes_from_the_inputs(dialect):
    runner = Runner(growing(dialect))
    assert runner.infer({"x": np.ones((3, 2, 256))})["size"].tolist() == [3, 2, 256]
    assert runner.history[0].variables["cache"].read.shape == (3, 0, 256)


def test_a_failed_inference_leaves_state_and_history_alone():
    runner = Runner(growing())
    runner.infer({"x": np.ones((1, 1, 256))})
    held = runner.state["cache"]
    with pytest.raises(RunError, match="Concat"):
        runner.infer({"x": np.ones((2, 1, 256))})
    assert runner.state["cache"] is held and len(runner.history) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="pins a process to a core")
def test_openvino_reports_failures_on_one_core_too(tmp_path, monkeypatch):
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    (tmp_path / "sitecustomize.py").write_text(pin)
    with worker.Worker(environment={"PYTHONPATH": str(tmp_path)}) as pinned:
        monkeypatch.setitem(worker._shared, sys.executable, pinned)
        runner = Runner(growing("openvino"), python=sys.executable)
        runner.infer({"x": np.ones((1, 1, 256))})
        with pytest.raises(RunError, match="Concat"):
            runner.infer({"x": np.ones((2, 1, 256))})
        assert runner.infer({"x": np.ones((1, 1, 256))})["size"].tolist() == [1, 2, 256]


def test_state_outlives_a_killed_worker():
    runner = Runner(examples.accumulator().ir)
    runner.infer({"x": ONES})
    psutil.Process(shared_worker().pid).kill()
    with pytest.raises(WorkerCrashError, match="worker process"):
        runner.infer({"x": ONES})
    assert runner.infer({"x": ONES})["sum"][0, 0] == 2


def test_a_worker_killed_while_idle_is_no_concern_of_a_new_runner():
    Runner(examples.accumulator().ir).infer()
    process = psutil.Process(shared_worker().pid)
    process.kill()
    process.wait()
    assert Runner(examples.accumulator().ir).infer({"x": ONES})["sum"][0, 0] == 1


def test_arrays_that_the_caller_holds_are_not_the_state():
    b = GraphBuilder()
    x = b.input("x", "f32", [2])
    b.output(b.read_value("last", dtype="f32", shape=[2]), "before")
    b.assign("last", x)
    runner, x = Runner(b.build().ir), np.ones(2, np.float32)
    runner.infer({"x": x})["before"][:] = 7
    x[:] = 9
    runner.infer({"x": x})["before"][:] = 7
    assert [record.variables["last"].read.array.tolist() for record in runner.history] == [[0, 0], [1, 1]]
    assert runner.history[0].inputs["x"].array.tolist() == [1, 1]


def test_snapshot_restore_and_rewind():
    runner, heard = Runner(growing()), []
    stop = runner.observe(lambda: heard.append(len(runner.history)))
    for value in 1, 2, 3:
        runner.infer({"x": np.full((1, 1, 256), value)})
    snapshot, dropped = runner.snapshot(), runner.history[-1]
    runner.rewind(2)
    runner.infer({"x": np.full((1, 1, 256), 8)})
    assert runner.state["cache"][0, :, 0].tolist() == [1, 8]
    assert dropped.variables["cache"].written.array[0, :, 0].tolist() == [1, 2, 3]
    assert heard == [1, 2, 3, 1, 2]
    stop()
    runner.rewind(2)
    assert runner.state["cache"] is None
    runner.restore(snapshot)
    assert runner.state["cache"][0, :, 0].tolist() == [1, 2, 3] and len(heard) == 5


def test_a_growing_cache_keeps_its_whole_history_for_the_price_of_one():
    runner, random = Runner(growing()), np.random.default_rng(0)
    parts = [random.normal(size=(2, 1, 256)).astype(np.float32) for _ in range(50)]
    for part in parts:
        runner.infer({"x": part})
    assert runner.history.bytes < 3 * runner.state["cache"].nbytes
    for record in runner.history:
        sample, truth = record.variables["cache"].written, np.concatenate(parts[: record.index + 1], 1)
        assert np.array_equal(sample.array, truth)
        expected = truth.min(), truth.max(), truth.mean(dtype=float), np.linalg.norm(truth)
        assert (sample.minimum, sample.maximum, sample.mean, sample.norm) == pytest.approx(expected, rel=1e-4)


def test_the_budget_drops_old_values_and_keeps_their_statistics():
    runner = Runner(examples.accumulator().ir, budget=5000)
    for _ in range(200):
        runner.infer({"x": ONES})
    first, last = (runner.history[index].variables["total"].written for index in (0, -1))
    assert runner.history.bytes <= 5000
    assert first.array is None and first.norm == 2 and last.array[0, 0] == 200
    with pytest.raises(InputError, match="budget"):
        runner.rewind(150)
    assert runner.state["total"][0, 0] == 200


def test_changes_and_first_nans_are_noted():
    runner = Runner(examples.accumulator().ir)
    for x in 1, 0, [[np.nan, np.inf, 1, 1]], 0:
        runner.infer({"x": ONES * x})
    exchanges = [record.variables["total"] for record in runner.history]
    assert [each.changed for each in exchanges] == [True, False, True, False]
    assert (exchanges[2].written.nans, exchanges[2].written.infinities, exchanges[2].written.maximum) == (
        1,
        1,
        2,
    )
    assert list(runner.history.first_nonfinite.items()) == [("total", 2), ("sum", 2)]


def test_watched_values_are_returned_and_recorded():
    b = GraphBuilder()
    b.output(b.op("Abs", b.op("Neg", b.input("x", "f32", [1]), name="middle")), "y")
    runner = Runner(b.build().ir)
    assert {name: array.tolist() for name, array in runner.infer({"x": [2]}, watch=["middle"]).items()} == {
        "y": [2],
        "middle": [-2],
    }
    assert runner.history[0].watched["middle"].minimum == -2


def test_switching_keeps_the_variables_that_still_fit():
    runner = Runner(examples.accumulator(3).ir)
    runner.infer({"x": ONES})
    runner.switch(examples.accumulator(6).ir)
    assert runner.repeat()["sum"][0, 0] == 2
    b = GraphBuilder()
    b.assign("total", b.read_value("total", dtype="f32", shape=[2, 4]))
    runner.switch(b.build().ir)
    assert runner.state["total"] is None


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
@pytest.mark.parametrize("dtype", ["f16", "bf16", "bool", "i32", "u8"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_types_and_shapes_cross_both_ways(dialect, dtype, shape):
    b = GraphBuilder(dialect)
    x = b.input("x", dtype, shape)
    b.output(
        b.op("Identity", x)
        if dialect == "onnx"
        else b.op("Reshape", x, np.array(shape, int), special_zero=False),
        "y",
    )
    graph = b.build()
    x = np.ones(shape, ml_dtypes.bfloat16 if dtype == "bf16" else graph.inputs[0].dtype)
    np.testing.assert_array_equal(Runner(graph.ir).infer({"x": x})["y"], x, strict=True)


@pytest.mark.parametrize(("dialect", "name"), [("onnx", "my módel.onnx"), ("openvino", "my módel.xml")])
def test_weights_stay_those_that_were_loaded(tmp_path, dialect, name):
    path = tmp_path / name
    weighted(dialect, 2).save(path)
    graph = load(path).ir
    running = Runner(graph)
    assert running.infer({"x": [1]})["y"][-1] == 2
    if os.name == "posix":
        weighted(dialect, 3).save(path)
        assert running.infer({"x": [1]})["y"][-1] == Runner(graph).infer({"x": [1]})["y"][-1] == 2
    running = Runner(load(path).ir)
    running.infer({"x": [1]})
    with (path if dialect == "onnx" else path.with_suffix(".bin")).open("ab") as file:
        file.write(b"changed in place")
    with pytest.raises(ExplorerError, match="has changed since it was opened"):
        running.infer({"x": [1]})


def test_an_old_ir_keeps_the_types_that_it_states(tmp_path):
    b = GraphBuilder("openvino")
    b.output(b.op("Negative", b.input("x", "i64", [1])), "y")
    path = tmp_path / "model.xml"
    b.build().save(path)
    path.write_text(path.read_text().replace('version="11"', 'version="10"'))
    np.testing.assert_array_equal(Runner(load(path).ir).infer({"x": [1]})["y"], np.int64([-1]), strict=True)


def test_linked_external_data_and_a_new_ir_version_run(tmp_path):
    weighted("onnx", 2).save(tmp_path / "plain.onnx")
    model = onnx.load(tmp_path / "plain.onnx")
    truth = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.float32([4])})[0]
    model.ir_version = 40
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="data")
    (tmp_path / "snapshot").mkdir()
    os.link(tmp_path / "data", tmp_path / "second name")
    for name in "model.onnx", "data":
        (tmp_path / "snapshot" / name).symlink_to(tmp_path / name)
    assert np.array_equal(Runner(load(tmp_path / "snapshot/model.onnx").ir).infer({"x": [4]})["y"], truth)


@pytest.mark.parametrize("example", [examples.conv_net, examples.accumulator])
@pytest.mark.parametrize(
    "options", [{"device": "ABACUS"}, {"precision": "ABACUS"}, {"extensions": "ABACUS.so"}]
)
def test_bad_settings_are_named(example, options):
    with pytest.raises(RunError, match="ABACUS"):
        Runner(example().ir, **options).infer()


def test_state_and_history_read_well_as_text():
    b = GraphBuilder()
    total = b.op("Add", b.read_value("total", np.float32([0, 0])), b.input("x", "f32", [2]))
    b.assign("total", total)
    b.output(b.op("Neg", total), "y")
    runner = Runner(b.build().ir)
    assert repr(runner.state) == "1 variable\ntotal  unset"
    runner.infer({"x": [3, 4]})
    assert repr(runner.state) == "1 variable\ntotal  f32[2], 3 to 4, norm 5"
    exchange = runner.history[0].variables["total"]
    assert repr(exchange) == "read f32[2], 0 to 0, norm 0 (initial); wrote f32[2], 3 to 4, norm 5"
    for _ in range(20):
        runner.infer({"x": [np.nan, 0]})
    lines = repr(runner.history).splitlines()
    assert len(lines) == 13 and lines[0].startswith("21 inferences")
    assert lines[-2].endswith("x f32[2] → y f32[2]; 0 of 1 variable changed")
    assert lines[-1] == "'total' first held a NaN or an infinity in inference 1"
