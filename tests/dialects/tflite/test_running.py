"""Running, state, verification and the ranking, against LiteRT on the files themselves."""

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.dialects.tflite import schema
from tests.dialects.tflite import nets
from tests.dialects.tflite.cases import i
from tests.dialects.tflite.models import Model, grid
from tests.dialects.tflite.truth import inferences, interpreter
from tests.helpers.shared import shared_files

pytestmark = pytest.mark.framework("tflite")

INPUTS = {"x": nets.BATCH}


def test_what_is_added_to_the_bindings_is_as_litert_has_it():
    from ai_edge_litert import schema_py_generated as theirs

    for name in "TensorType", "BuiltinOperator":
        assert all(getattr(getattr(theirs, name), key) == code for key, code in schema.codes(name).items())
    assert theirs.QuantizationDetails.BlockwiseQuantization == schema.BLOCKWISE


@pytest.mark.parametrize("path", shared_files("corpus/tflite/*.tflite"))
def test_each_public_file_agrees_with_litert_or_says_why_it_cannot_run(path):
    graph = explorer.load(path).infer_shapes()
    if any(node.kind.domain for node in graph.ir.nodes) or graph.problems:
        with pytest.raises(ExplorerError, match=r"unresolved custom op|holds no data for"):
            explorer.Runner(graph).infer()
        return
    runner, random = explorer.Runner(graph), np.random.default_rng(0)
    feed = {}
    for x in graph.inputs:
        numbers = random.uniform(0, 3, [dim if isinstance(dim, int) else 3 for dim in x.shape])
        feed[x.name] = numbers.astype(str if x.dtype.hasobject else x.dtype)
    for truth in inferences(path, feed, feed, feed):
        found = runner.infer(feed)
        assert [each.tolist() for each in found.values()] == [
            (each.astype(str) if each.dtype.kind in "OS" else each).tolist() for each in truth.values()
        ]
    assert not graph.variables or any(each.changed for each in runner.history[-1].variables.values())

    runtime = interpreter(path)
    for port in runtime.get_input_details():
        runtime.resize_tensor_input(port["index"], feed[port["name"] or f"tensor_{port['index']}"].shape)
    runtime.allocate_tensors()
    sized = graph.infer_shapes({name: each.shape for name, each in feed.items()})
    shapes = {
        each["name"] or f"tensor_{each['index']}": each["shape"] for each in runtime.get_tensor_details()
    }
    made = [value for node in sized.nodes for value in node.outputs if value.name in shapes]
    assert made and all(value.shape == tuple(shapes[value.name]) for value in made)


@pytest.mark.parametrize(
    ("net", "feed"),
    [
        (nets.int8_net, INPUTS),
        (nets.recurrent, {"x": np.ones((1, 2, 3), "f4")}),
        (nets.accumulator, {"step_x:0": np.float32([1, 2, 3])}),
        (nets.flow, {"x": np.float32([[1, 2, 3]]), "flag": np.array(True)}),
        (nets.sparse, {"x": np.ones(4, "f4")}),
        (nets.blockwise, {"x": np.linspace(-1, 1, 64, dtype="f4")[None]}),
        (nets.lookup, {"x": np.array(["é", "b", "a"])}),
    ],
    ids=lambda each: getattr(each, "__name__", ""),
)
def test_it_runs_as_on_litert_before_and_after_the_passes(net, feed, tmp_path):
    session = explorer.explore(path := net().save(tmp_path)).run()
    for graph in session.steps[0].graph, session.graph:
        runner = explorer.Runner(graph)
        for truth in inferences(path, feed, feed, feed):
            np.testing.assert_equal(dict(runner.infer(feed)), truth)
    assert session.verify(feed).verdict == "equal"
    assert session.errors(feed).outputs == dict.fromkeys(truth, 0)


def test_resource_variables_are_held_by_the_runner(tmp_path):
    runner = explorer.Runner(explorer.load(nets.accumulator().save(tmp_path)))
    found = runner.infer({"x": [1, 3, 5]}, watch=["before", "between"])
    assert [found[name].tolist() for name in ("before", "between", "after")] == [
        [1, 1, 1],
        [2, 4, 6],
        [1, 2, 3],
    ]
    assert runner.state["total"].tolist() == [1, 2, 3] and runner.history[-1].variables["total"].changed
    runner.state["total"] = [9, 9, 9]
    assert runner.infer({"x": [1, 1, 1]})["after"].tolist() == [5, 5, 5]
    runner.reset()
    assert runner.infer({"x": [1, 1, 1]})["after"].tolist() == [1, 1, 1]


def test_variable_tensors_change_and_can_be_rewound(tmp_path):
    runner, feed = explorer.Runner(explorer.load(nets.recurrent().save(tmp_path))), {"x": np.ones((1, 2, 3))}
    first, second = (runner.infer(feed)["y"] for _ in range(2))
    assert not np.array_equal(first, second)
    np.testing.assert_equal(runner.state["hidden"], second[:, -1])
    runner.rewind()
    np.testing.assert_equal(runner.infer(feed)["y"], second)


def test_another_signature_runs_once_it_is_selected(tmp_path):
    session = explorer.explore(nets.accumulator().save(tmp_path))
    session.apply("select_signature", signature="reset")
    assert session.runner.infer({"x": [1, 2, 3]})["negated"].tolist() == [-1, -2, -3]
    assert session.runner.state["total"].tolist() == [1, 2, 3]


def test_any_tensor_can_be_watched_at_any_batch(tmp_path):
    runner, weights = explorer.Runner(explorer.load(nets.float_net().save(tmp_path))), nets.layer_weights()
    for x in nets.BATCH, nets.BATCH[:3]:
        found = runner.infer({"x": x}, watch=[nets.layer_name(0)])[nets.layer_name(0)]
        np.testing.assert_allclose(found, np.maximum(x @ weights[0].T, 0), atol=1e-5)
    assert runner.runtime.startswith("LiteRT ")


def test_weights_on_disk_are_run_also_after_the_file_has_gone(tmp_path):
    g, weights = Model().main, np.arange(5000, dtype="f4")
    graph = explorer.load(path := g.output(g.op("ADD", g.input("x", []), weights)).save(tmp_path))
    for optimize in True, False:
        np.testing.assert_equal(
            *explorer.Runner(graph, optimize=optimize).infer({"x": 1}).values(), weights + 1
        )
        path.unlink(missing_ok=True)


def test_verify_finds_a_wrong_pass_and_a_wrong_scale(tmp_path):
    @explorer.rewrite("FULLY_CONNECTED(x, w)")
    def without_relu(match, x, w):
        return match.op("FULLY_CONNECTED", x, w)

    session = explorer.explore(nets.float_net().save(tmp_path))
    assert session.apply(without_relu).rewrites and session.verify().verdict == "different"
    good, bad = (
        nets.int8_net().save(tmp_path, "a.tflite"),
        nets.int8_net(scales={1: 2}).save(tmp_path, "b.tflite"),
    )
    assert explorer.compare(good, bad).verify(INPUTS).verdict == "different"


def test_an_edited_option_is_run(tmp_path):
    session = explorer.explore(nets.float_net().save(tmp_path))
    session.apply("set_attribute", node="y", attribute="fused_activation_function", value="NONE")
    assert session.runner.infer(INPUTS)["y"].min() < 0
    session.apply("set_attribute", node="y", attribute="fused_activation_function", value="SWISH")
    with pytest.raises(ExplorerError, match="'SWISH' for fused_activation_function, which is none of NONE"):
        session.runner.infer(INPUTS)


@pytest.mark.parametrize("integer_ports", [False, True])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"scales": {1: 0.1}}, "activations"),
        ({"scales": {1: 40}}, "activations"),
        ({"weight_scales": {1: 0.6}}, "weights"),
    ],
)
def test_a_seeded_fault_ranks_first_and_can_be_restored(fault, cause, integer_ports, tmp_path):
    reference = nets.float_net().save(tmp_path, "float.tflite")
    healthy = explorer.compare(reference, nets.int8_net(integer_ports).save(tmp_path, "good.tflite")).errors(
        INPUTS
    )
    assert (
        len(healthy.ranked) >= nets.LAYERS and healthy.ranked[0].local < 0.02 and healthy.outputs["y"] < 0.05
    )
    session = explorer.compare(reference, nets.int8_net(integer_ports, **fault).save(tmp_path))
    first, second, *_ = session.errors(INPUTS).ranked
    assert (first.tensor, first.cause) == (nets.layer_name(1), cause) and first.local > 5 * second.local
    session.apply("restore_float", node=first.tensor)
    if cause == "weights":  # Its readers take codes, so a wrong scale of its result stays.
        assert session.errors(INPUTS).outputs["y"] < 0.05


def test_a_sum_that_cancels_is_not_ranked(tmp_path):
    def centred(codes):
        g = Model().main

        def tensor(name, scale):
            return g.tensor(name, None, "i1", quantization=grid(scale)) if codes else g.tensor(name)

        x = g.input("x", nets.BATCH.shape)
        x = g.op("QUANTIZE", x, out=tensor("codes", 1 / 127)) if codes else x
        mean = g.op("MEAN", x, i(1), out=tensor("mean", 1 / 127), options="Reducer", keep_dims=True)
        rest = g.op("SUB", x, mean, out=tensor("rest", 2 / 127))
        residue = g.op("MEAN", rest, i(1), out=tensor("residue", 1e-6), options="Reducer")
        return g.output(residue).save(tmp_path, f"{codes}.tflite")

    errors = explorer.compare(centred(False), centred(True)).errors(INPUTS)
    assert {each.tensor for each in errors.ranked} == {"x", "mean", "rest"}
    assert "0 but for rounding: MEAN 'residue'" in errors.notes[0]


def test_a_node_that_fails_is_named_and_a_crash_spares_the_kernel(tmp_path):
    g = Model().main
    picked = g.op("GATHER", g.op("NEG", g.input("x", [2])), i(5), out=g.tensor("picked"), options="Gather")
    with pytest.raises(ExplorerError, match=r"GATHER 'picked': .*out of bounds"):
        explorer.Runner(explorer.load(g.output(picked).save(tmp_path))).infer({"x": [1, 2]})
    g = Model().main
    x, y = g.input("x", [2], "i1", quantization=grid(1e9)), g.tensor("y", [2], "i1", quantization=grid(1e-9))
    # LiteRT aborts on a ratio of scales that is so large.
    with pytest.raises(ExplorerError, match="the worker process"):
        explorer.Runner(explorer.load(g.output(g.op("ADD", x, x, out=y)).save(tmp_path, "b.tflite"))).infer()
    assert explorer.Runner(explorer.load(nets.float_net().save(tmp_path, "c.tflite"))).infer(INPUTS)
