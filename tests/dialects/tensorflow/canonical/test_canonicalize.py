import itertools

import numpy as np
import onnx
import onnxruntime
import pytest

import explorer
from explorer.dialects.tensorflow import canonicalizers
from explorer.ir.dims import UNKNOWN_DIM
from tests.dialects.tensorflow.canonical.cases import ALL_CASES, CASES, build
from tests.dialects.tensorflow.models import I32, Net
from tests.helpers.shared import shared_file


def ops(graph):
    return [node.op for node in graph.nodes]


def canonical(source):
    session = explorer.explore(source)
    session.run()
    return session


def onnx_result(graph, inputs, folder):
    graph.save(folder / "m.onnx")
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    return onnxruntime.InferenceSession(folder / "m.onnx").run(None, inputs)[0]


def tensorflow_result(data, inputs, output):
    tf = pytest.importorskip("tensorflow")
    config = tf.compat.v1.ConfigProto()
    rewrites = config.graph_options.rewrite_options
    rewrites.cpu_layout_conversion, rewrites.min_graph_nodes = rewrites.NCHW_TO_NHWC, -1
    with tf.Graph().as_default() as graph, tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(data), name="")
        # A node that is fetched keeps its layout, which the CPU may have no kernel for.
        fetched = tf.identity(graph.get_tensor_by_name(output if ":" in output else f"{output}:0"))
        return session.run(fetched, {f"{name}:0": x for name, x in inputs.items()})


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("case", CASES)
def test_each_op_turns_canonical_and_keeps_its_numbers(case, tmp_path):
    graph_def, expected, inputs = build(case)
    session = canonical(graph_def)
    assert expected <= set(ops(session.graph))
    assert session.graph.ir.header.dialect == "canonical"
    assert not session.graph.problems
    with explorer.Runner(session.steps[0].graph) as runner:
        (before,) = runner.infer(inputs).values()
    assert_close(onnx_result(session.graph, inputs, tmp_path), before)


@pytest.mark.framework("tensorflow")
@pytest.mark.parametrize("case", ALL_CASES)
def test_both_lowerings_match_tensorflow(case, tmp_path):
    graph_def, _, inputs = build(case)
    graph = canonical(graph_def).graph
    output = graph.outputs[0].name
    expected = np.asarray(tensorflow_result(graph_def.SerializeToString(), inputs, output))
    assert_close(onnx_result(graph, inputs, tmp_path), expected)
    graph.save(tmp_path / "m.pb")
    assert_close(np.asarray(tensorflow_result((tmp_path / "m.pb").read_bytes(), inputs, output)), expected)


def test_the_cases_cover_every_canonicaliser():
    acting = {step.name for case in CASES for step in canonical(build(case)[0]).steps if step.diff}
    assert {each.name for each in canonicalizers.ALL} <= acting


def test_samplenet_turns_fully_canonical():
    session = canonical(shared_file("corpus/tensorflow/samplenet.pb"))
    assert {node.kind.dialect for node in session.graph.ir.nodes} == {"canonical"}


@pytest.mark.framework("tensorflow")
def test_samplenet_as_onnx_matches_tensorflow(tmp_path):
    path = shared_file("corpus/tensorflow/samplenet.pb")
    inputs = {"data": np.random.default_rng(0).uniform(-1, 1, (1, 3, 32, 32)).astype("f4")}
    expected, session = tensorflow_result(path.read_bytes(), inputs, "add_4"), canonical(path)
    assert_close(onnx_result(session.graph, inputs, tmp_path), expected)
    assert session.verify().verdict == "equal"


def test_the_example_goes_through_three_phases_and_its_pairs_cancel(tmp_path):
    session = canonical(explorer.examples.tensorflow_net())
    phases = [phase and phase.name for phase, _ in itertools.groupby(each.phase for each in session.pipeline)]
    assert list(dict.fromkeys(phases)) == [None, "simplify", "canonicalize", "clean up"]
    encodes = [ops(step.graph).count("FeatureEncode") for step in session.steps]
    assert (max(encodes), encodes[-1]) == (4, 1)
    assert session.verify().verdict == "equal"
    session.graph.save(tmp_path / "m.pb")
    assert "Transpose" not in ops(explorer.load(tmp_path / "m.pb"))


def test_a_weight_behind_an_identity_is_not_copied():
    net = Net()
    net.MatMul(net.input("x", 1, 64), net.Identity(net.constant(net.weights(64, 64), name="w")))
    session = canonical(net.proto)
    (constant,) = [node for node in session.graph.ir.nodes if node.op == "ConstGen"]
    assert constant.attrs["value"] is session.steps[0].graph.ir.find_value("w").tensor


def test_a_restart_records_no_idle_repeat():
    session = canonical(explorer.examples.tensorflow_net())
    recorded = [step.name for step in session.steps if step.name.startswith("canonicalize_")]
    assert len(recorded) == len(set(recorded)) == len(canonicalizers.ALL) + 1


def test_a_placeholder_stays_disconnected_until_dead_code_goes():
    net = Net()
    net.Add(net.input("a", dtype=I32), net.input("b", UNKNOWN_DIM, 3, dtype=I32), T=I32)
    session = explorer.explore(net.proto)
    graph = session.apply("canonicalize_placeholder").graph
    pulls = [node for node in graph.nodes if node.op == "Pull"]
    assert [(node.attrs["index"], node.outputs[0].name, node.outputs[0].dtype) for node in pulls] == [
        (0, "a", I32),
        (1, "b", I32),
    ]
    assert [value.shape.evaluate({}) for value in graph.inputs] == [(), (None, 3)]
    assert [each.producer.op for each in graph.nodes[-1].inputs] == ["Pull", "Pull"]
    assert ops(graph).count("Placeholder") == 2
    assert ops(session.apply("eliminate_dead_code").graph) == ["Pull", "Pull", "Add"]
    assert session.verify().verdict == "equal"


@pytest.mark.parametrize("inputs", [None, {"x": np.float32(2)}])
def test_a_scalar_as_a_vector_is_reported_as_a_changed_shape(inputs):
    net = Net()
    net.Relu(net.input("x"), name="y")
    session = explorer.explore(net.proto)
    assert session.apply("canonicalize_placeholder", scalar_as_vector=True).graph.inputs[0].shape == (1,)
    report = session.verify(inputs)
    assert (report.verdict, report.first_bad_step) == ("different", 1)
    assert "shape" in report.steps[1].reason


def test_ops_that_stay_are_listed_and_keep_the_graph_from_onnx(tmp_path):
    net = Net()
    net.Reshape(net.Relu(net.Sigmoid(net.input("x", UNKNOWN_DIM, 4))), [-1, 2])
    session = canonical(net.proto)
    said = {step.name: {each.node.op: each.reason for each in step.declined} for step in session.steps}
    assert "fixed sizes" in said["canonicalize_reshape"]["Reshape"]
    assert said["canonicalize_outputs"].keys() == {"Sigmoid", "Reshape"}
    with pytest.raises(explorer.ExplorerError, match=r"remain: Sigmoid \(1\), Reshape \(1\)"):
        session.graph.save(tmp_path / "m.onnx")
    assert session.verify().verdict == "equal"
