import numpy as np
import onnxruntime
import openvino
import openvino.opset13 as ops
import pytest
from openvino import passes

from explorer import ExplorerError, GraphBuilder, examples, load
from explorer.dialects.files import write_model
from explorer.dialects.openvino.low_latency import low_latency
from explorer.ir.validate import validate
from explorer.ir.variables import variables
from explorer.passes.running import run_pass
from explorer.passes.stateful import find_pairs, make_stateful, make_stateless
from explorer.runtime.runner import Runner
from tests.helpers.shared import shared_file

F32 = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}


def applied(which, graph, **options):
    result = run_pass(which.with_options(**options), graph).graph
    validate(result)
    return result


def request_for(graph, folder):
    write_model(graph, folder / "saved.xml")
    return openvino.Core().compile_model(folder / "saved.xml", "CPU", F32).create_infer_request()


def names(graph):
    return [[graph.values[key].name for key in ports] for ports in (graph.main.inputs, graph.main.outputs)]


def onnx_cache():
    b = GraphBuilder()
    x, past = b.input("x", "f32", ["batch", 1]), b.input("past_key_values.0.key", "f32", ["batch", "past"])
    present = b.op("Concat", past, x, axis=1)
    b.output(b.op("Softmax", present), "y", "f32", ["batch", "past + 1"])
    b.output(present, "present.0.key", "f32", ["batch", "past + 1"])
    return b.build().ir


@pytest.mark.parametrize(
    ("past", "present"),
    [
        ("past_key_values.3.decoder.key", "present.3.decoder.key"),
        ("past_key_values.3.key", "present_key_values.3.key"),
        ("past_key_3", "present_key_3"),
        ("past_0", "presents_0"),
        ("layer1/Past_k", "layer1/Present_k"),
    ],
)
def test_pairs_are_found_by_name(past, present):
    b = GraphBuilder()
    b.output(b.op("Add", b.input(past), b.input("past_alone")), present)
    assert find_pairs(b.build().ir) == {past: present}


def test_a_stateful_onnx_graph_matches_feeding_by_hand_and_goes_back(tmp_path):
    stateful = applied(make_stateful, onnx_cache())
    assert names(stateful) == [["x"], ["y"]]
    with pytest.raises(ExplorerError, match="make_stateless"):
        write_model(stateful, tmp_path / "model.onnx")
    stateless = applied(make_stateless, stateful)
    assert names(stateless) == names(onnx_cache())
    write_model(stateless, tmp_path / "model.onnx")
    session, runner = onnxruntime.InferenceSession(tmp_path / "model.onnx"), Runner(stateful)
    past = np.zeros((2, 0), np.float32)
    for x in np.random.default_rng(0).normal(size=(4, 2, 1)).astype(np.float32):
        y, past = session.run(None, {"x": x, "past_key_values.0.key": past})
        np.testing.assert_allclose(runner.infer({"x": x})["y"], y, rtol=1e-6)
    assert np.array_equal(runner.state["past_key_values.0.keypresent.0.key"], past)


def test_a_saved_stateful_decoder_runs_in_openvino_under_its_ids(tmp_path):
    stateless = examples.tiny_decoder(stateful=False)
    request, runner = (
        request_for(applied(make_stateful, stateless.ir), tmp_path),
        Runner(examples.tiny_decoder().ir),
    )
    for token in 3, 1, 4:
        inputs = {"token": np.array([[token]])}
        np.testing.assert_allclose(request.infer(inputs)[0], runner.infer(inputs)["logits"], atol=1e-4)
    stateless.save(tmp_path / "stateless.xml")
    model = openvino.Core().read_model(tmp_path / "stateless.xml")
    manager = passes.Manager()
    manager.register_pass(passes.MakeStateful(find_pairs(stateless.ir)))
    manager.run_passes(model)
    assert {state.name for state in request.query_state()} == {
        each.get_info().variable_id for each in model.get_variables()
    }


def test_a_stateless_accumulator_is_saved_with_named_ports(tmp_path):
    graph = applied(make_stateless, examples.accumulator().ir)
    assert not variables(graph) and names(graph) == [["x", "read_total"], ["sum"]]
    ones = np.ones((1, 4), np.float32)
    assert request_for(graph, tmp_path).infer({"x": ones, "read_total": ones})["sum"][0, 0] == 2


@pytest.mark.parametrize("inferred", [False, True])
def test_the_growing_cache_case(tmp_path, inferred):
    graph, stored = (
        load(shared_file("cases/state-growing-cache.xml")),
        np.load(shared_file("cases/state-growing-cache.npz")),
    )
    graph = applied(make_stateful, (graph.infer_shapes() if inferred else graph).ir)
    runner, request = Runner(graph), request_for(graph, tmp_path)
    for step, expected in enumerate(stored["out:y"]):
        inputs = {name: stored[f"in:{name}"][step] for name in ("x", "beam_idx")}
        np.testing.assert_allclose(runner.infer(inputs)["y"], expected, atol=1e-5)
        np.testing.assert_allclose(request.infer(inputs)[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"nothing": "y"}, "'nothing' is not an input"),
        ({"x": "x"}, "'x' is not an output"),
        ({"x": "y"}, r"no variable can be both 'x', which is f32\[2\], and 'y', which is f32\[3\]"),
        ("x", "pairs is a dict"),
    ],
)
def test_bad_pairs_are_explained(pairs, message):
    b = GraphBuilder()
    b.output(b.op("Pad", b.input("x", "f32", [2]), [0, 1]), "y", "f32", [3])
    with pytest.raises(ExplorerError, match=message):
        applied(make_stateful, b.build().ir, pairs=pairs)


def lstm(kind, length):
    """An LSTM over `length` steps. Its hidden state is an output of the loop, and its cell state is not."""
    random = np.random.default_rng(0)

    def parameter(name, shape):
        return ops.parameter(shape, np.float32, name=name)

    x, h, c = parameter("x", [1, length, 3]), parameter("h", [1, 4]), parameter("c", [1, 4])
    weights = [random.normal(size=shape).astype(np.float32) for shape in ((16, 3), (16, 4), (16,))]
    if kind == "LSTMSequence":
        states = (ops.unsqueeze(each, 1) for each in (h, c))
        loop = ops.lstm_sequence(
            x, *states, np.int32([length]), *(each[None] for each in weights), 4, "forward"
        )
        loop.set_friendly_name("lstm")
        return openvino.Model([loop.output(0), loop.output(1)], [x, h, c])
    xi, hi, ci = parameter("xi", [1, 1, 3]), parameter("hi", [1, 4]), parameter("ci", [1, 4])
    cell = ops.lstm_cell(ops.squeeze(xi, 1), hi, ci, *weights, 4)
    results = [
        ops.result(each) for each in (ops.unsqueeze(cell.output(0), 1), cell.output(0), cell.output(1))
    ]
    if kind == "Loop":
        loop = openvino.op.loop(ops.constant(np.int64(length)), ops.constant(True))
        loop.set_function(openvino.Model([*results, ops.result(ops.constant(True))], [xi, hi, ci]))
        loop.set_special_body_ports([-1, 3])
    else:
        loop = openvino.op.tensor_iterator()
        loop.set_body(openvino.Model(results, [xi, hi, ci]))
    loop.set_friendly_name("lstm")
    loop.set_sliced_input(xi, x.output(0), 0, 1, 1, -1, 1)
    loop.set_merged_input(hi, h.output(0), results[1].output(0))
    loop.set_merged_input(ci, c.output(0), results[2].output(0))
    outputs = [
        loop.get_concatenated_slices(results[0].output(0), 0, 1, 1, -1, 1),
        loop.get_iter_value(results[1].output(0), -1),
    ]
    return openvino.Model(outputs, [x, h, c])


@pytest.mark.parametrize("with_initializer", [True, False])
@pytest.mark.parametrize("length", [1, 3])
@pytest.mark.parametrize("kind", ["TensorIterator", "Loop", "LSTMSequence"])
def test_low_latency_agrees_with_openvinos_own(tmp_path, kind, length, with_initializer):
    openvino.serialize(lstm(kind, length), tmp_path / "lstm.xml")
    graph = applied(low_latency, load(tmp_path / "lstm.xml").ir, use_const_initializer=with_initializer)
    model, manager = openvino.Core().read_model(tmp_path / "lstm.xml"), passes.Manager()
    manager.register_pass(passes.LowLatency2(with_initializer))
    manager.run_passes(model)
    assert set(variables(graph)) == {each.get_info().variable_id for each in model.get_variables()}
    if kind != "LSTMSequence":
        assert any(node.op == kind for node in graph.nodes) == any(
            op.get_type_name() == kind for op in model.get_ops()
        )
    assert applied(low_latency, graph) is graph
    truth = openvino.Core().compile_model(model, "CPU", F32).create_infer_request()
    runner, saved = Runner(graph), request_for(graph, tmp_path)
    for seed in range(4):
        inputs = runner.generate_inputs(seed)
        expected = truth.infer(inputs).values()
        for results in runner.infer(inputs), saved.infer(inputs):
            for result, wanted in zip(results.values(), expected, strict=True):
                np.testing.assert_allclose(result, wanted, atol=1e-5)
    for state in truth.query_state():
        np.testing.assert_allclose(runner.state[state.name], state.state.data, atol=1e-5)
