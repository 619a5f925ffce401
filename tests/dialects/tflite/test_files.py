"""Reading, inference and drawing, none of which needs LiteRT."""

import zipfile

import ml_dtypes
import numpy as np
import pytest
from flatbuffers import flexbuffers

import explorer
from explorer import ExplorerError
from explorer.cli import main
from explorer.dialects.tflite.tensors import encoded
from explorer.ir.tensor import Tensor
from explorer.ir.validate import validate
from explorer.ir.weight_file import WeightFile
from explorer.jupyter.server import model_suffixes
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups
from tests.dialects.tflite import nets
from tests.dialects.tflite.cases import IMAGE, RELU6, VALID, Case, w
from tests.dialects.tflite.models import Model, grid, strings, table
from tests.helpers.shared import shared_files


@pytest.fixture
def load(tmp_path):
    def load(model):
        graph = explorer.load(model.save(tmp_path))
        validate(graph.ir)
        return graph

    return load


def holding(**tensor):
    g = Model().main
    return g.output(g.tensor("w", **tensor))


@pytest.mark.parametrize("path", shared_files("corpus/tflite/*.tflite"))
def test_each_public_file_opens_with_every_shape_and_is_drawn(path, tmp_path):
    session = explorer.explore(path).run()
    validate(session.graph.ir)
    assert not [each for each in session.graph.problems if each.kind != "weights"]
    assert all(value.shape is not None for node in session.graph.nodes for value in node.outputs)
    session.export(tmp_path / "picture.svg", depth=9)
    assert session.graph.nodes[0].op in (tmp_path / "picture.svg").read_text("utf-8")


def test_options_are_attributes(load):
    how = {"padding": VALID, "stride_h": 2, "stride_w": 3, "fused_activation_function": RELU6}
    case = Case("CONV_2D", IMAGE, w(6, 3, 2, 4), None, options="Conv2D", version=3, **how)
    (node,) = load(case.model({"x0": w(1, 9, 9, 4)})).nodes
    assert dict(node.attrs) == how | {
        "padding": "VALID",
        "fused_activation_function": "RELU6",
        "dilation_w_factor": 1,
        "dilation_h_factor": 1,
        "quantized_bias_type": np.float32,
    }
    assert node.inputs[2] is None and node.metadata["operator index"] == "0"


def test_a_size_says_why_it_is_what_it_is(load):
    g = Model().main
    how = {"options": "Conv2D", "stride_h": 2, "stride_w": 2}
    image = g.op("CONV_2D", g.input("x", [1, -1, 8, 4]), w(6, 3, 3, 4), None, **how)
    graph = load(g.output(g.op("WHERE", image, out=g.tensor("y", dtype="i8")))).infer_shapes()
    assert graph.nodes[0].outputs[0].shape.evaluate({"x_1": 9}) == (1, 5, 4, 6)
    assert "WHERE" in str(graph.why("y")) and "'x'" in str(graph.why(graph.nodes[0].outputs[0].name))
    assert "its input and its weights" in str(graph.infer_shapes({"x": [1, 8, 8, 3]}).problems[0])


def test_subgraphs_are_bodies_once_for_each_caller(load, tmp_path):
    graph = load(nets.flow()).infer_shapes()
    loop, branch = graph.nodes
    assert (list(loop.bodies), list(branch.bodies)) == (["cond", "body"], ["then", "else"])
    assert [each.shape.evaluate({}) for each in graph.outputs] == [(None, 3), (1, 3)] and not graph.problems
    first, second = (node for node in graph.ir.nodes if node.op == "STABLEHLO_COMPOSITE")
    assert first.bodies["decomposition"] != second.bodies["decomposition"]
    assert (first.attrs["name"], first.attrs["attributes.name"], first.attrs["power"]) == (
        "my.square",
        "twice",
        2,
    )
    explorer.explore(graph).export(tmp_path / "picture.svg", depth=9)
    assert "my.square" in (tmp_path / "picture.svg").read_text("utf-8")


def test_signatures_name_the_ports_and_another_can_be_selected(load):
    session = explorer.explore(load(nets.accumulator()))
    assert session.graph.value("x").name == "step_x:0"
    assert session.graph.ir.header.properties["signature reset"] == "(x) → minus"
    with pytest.raises(ExplorerError, match="no signature 'rest'; it has step, reset"):
        session.apply("select_signature", signature="rest")
    graph = session.apply("select_signature", signature="reset").graph
    validate(graph.ir)
    assert [each.name for each in (*graph.inputs, *graph.outputs)] == ["reset_x:0", "negated"]
    assert graph.infer_shapes().value("minus").shape == (3,)


def test_both_kinds_of_state_are_variables(load):
    found = load(nets.recurrent()).infer_shapes().variables
    assert {name: (each.shape, len(each.writers)) for name, each in found.items()} == dict.fromkeys(
        ("hidden", "cell"), ((1, 4), 1)
    )
    graph = load(nets.accumulator()).infer_shapes()
    total = graph.variables["total"]
    assert (total.shape, len(total.readers), len(total.writers)) == ((3,), 3, 2) and not graph.problems


def test_quantisation_by_tensor_and_by_axis(load):
    graph = load(nets.int8_net())
    codes, weights = graph.value("tfl.quantize").quantization, graph.value("w0").quantization
    assert (codes.scale, codes.zero_point, codes.axis) == (np.float32(1 / 127), 0, None)
    assert weights.axis == 0 and graph.value("y").quantization is None
    np.testing.assert_allclose(weights.real(graph.value("w0").constant), nets.layer_weights()[0], atol=0.005)
    bias = holding(shape=[2], dtype="i4", data=bytes(8), quantization=grid([1, 2], axis=3))
    assert load(bias).value("w").quantization.axis == 0
    misfit = holding(shape=[2, 3], dtype="i1", data=bytes(6), quantization=grid([1, 2], axis=1))
    assert load(misfit).value("w").quantization is None


def test_quantisation_by_block_of_four_bit_weights(load):
    weights = load(nets.blockwise()).value("w")
    assert weights.dtype == ml_dtypes.int4 and weights.quantization.block_size == 32
    np.testing.assert_equal(
        weights.quantization.real(weights.constant), nets.CODES * nets.BLOCK_SCALES.repeat(32, 1)
    )


@pytest.mark.parametrize("fault", ["scales", "weight_scales"])
def test_a_scale_that_differs_is_a_change(fault, tmp_path):
    good, bad = (
        nets.int8_net().save(tmp_path, "a.tflite"),
        nets.int8_net(**{fault: {1: 1.0001}}).save(tmp_path),
    )
    assert not explorer.compare(good, good).steps[1].diff
    assert "net/dense_1/Relu" in [node.name for _, node in explorer.compare(good, bad).steps[1].diff.changed]


@pytest.mark.parametrize("kind", [("Uint8Vector", "u1"), ("Uint16Vector", "u2"), ("Int32Vector", "i4")])
def test_a_sparse_tensor_reads_as_dense(load, kind):
    np.testing.assert_equal(load(nets.sparse(*kind)).value("w").constant, nets.SPARSE)


@pytest.mark.parametrize(
    ("array", "code", "data"),
    [
        (np.array(["", "é", "ab"], object), 5, strings(["", "é", "ab"])),
        (np.array([1, -2, -8], ml_dtypes.int4), 17, b"\xe1\x08"),
        (np.array([1, -2, 0, -1, 1], ml_dtypes.int2), 19, b"\xc9\x01"),
        (np.array([1.5], ml_dtypes.bfloat16), 18, b"\xc0\x3f"),
    ],
    ids=lambda each: getattr(each, "dtype", np.dtype("u1")).name,
)
def test_each_encoding_is_read_and_written(load, array, code, data):
    found = load(holding(shape=array.shape, type=code, data=data)).value("w").constant
    assert found.dtype == array.dtype and found.tolist() == array.tolist()
    assert encoded(Tensor.of(array)).data == data


def test_weights_stay_on_disk_also_beyond_two_gigabytes(tmp_path, monkeypatch):
    g, far, array = Model().main, 3 << 30, np.arange(1 << 18, dtype="f4")
    g.model.buffers.append(table("Buffer", offset=far, size=array.nbytes))
    outside = g.tensor("far", array.shape, buffer=1)
    path = g.output(g.op("ADD", outside, g.constant(array, "near"))).save(tmp_path)
    with path.open("r+b") as file:
        file.seek(far)
        file.write(array.tobytes())
    sizes, read = [], WeightFile.read
    monkeypatch.setattr(WeightFile, "read", lambda *given: sizes.append(given[2]) or read(*given))
    graph = explorer.load(path).infer_shapes()
    assert sum(sizes) < array.nbytes / 10
    np.testing.assert_equal([graph.value(name).constant for name in ("far", "near")], [array, array])


def test_custom_ops_show_their_options_and_keep_their_stored_types(load):
    g = Model().main
    options = bytes(
        flexbuffers.Dumps({"max_detections": 5, "max_classes_per_detection": 2, "a": {"b": [1.5, "c"]}})
    )
    found = g.op(
        "TFLite_Detection_PostProcess",
        g.input("x", [1, 9, 4]),
        out=[g.tensor() for _ in range(4)],
        custom=options,
    )
    last = g.op(
        "Mine", found[0], g.tensor("scratch", [8], "u1"), out=g.tensor("y", [2], "i4"), custom=b"\x01\x02"
    )
    graph = load(g.output(last)).infer_shapes()
    detection, mine = graph.nodes
    assert [each.shape for each in detection.outputs] == [(1, 10, 4), (1, 10), (1, 10), (1,)]
    assert detection.attrs["a.b"] == (1.5, "c")
    assert np.array(mine.attrs["custom_options"]).tolist() == [1, 2]
    assert (graph.value("y").shape, graph.value("y").dtype) == ((2,), np.int32) and not graph.problems


def test_metadata_and_packed_files_are_listed(tmp_path):
    model = (
        nets.float_net()
        .describe("min_runtime_version", b"1.5.0\0\0\0")
        .describe("TFLITE_METADATA", b"\x1c\0\0\0M001")
    )
    with zipfile.ZipFile(path := model.save(tmp_path), "a") as packed:
        packed.writestr("labels.txt", "cat")
    found = explorer.load(path).ir.header.properties
    assert [found[key] for key in ("min_runtime_version", "TFLITE_METADATA", "packed files")] == [
        "1.5.0",
        "8 bytes",
        "labels.txt",
    ]


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("model/block_1/conv/Relu6;model/other/BiasAdd;model/x/Conv2D", ("model", "block_1", "conv")),
        ("jit(wrapper)/jit(main)/Block/attention/dot_general1", ("main", "Block", "attention")),
        (
            "m.Net/torch.nn.modules.container.Sequential_layer1/m.Block_0/torch.nn.Conv2d_conv_a;2",
            ("layer1.0", "conv_a"),
        ),
        ("StatefulPartitionedCall:0", ()),
    ],
)
def test_scopes_come_from_the_names_of_tensors(load, name, scope):
    g = Model().main
    assert load(g.output(g.op("NEG", g.input("x", [1]), out=g.tensor(name)))).nodes[0].scope == scope


def test_ops_that_the_converter_named_go_with_their_readers(load):
    g = Model().main
    x = g.input("x", [1])
    for layer in "first", "second":
        for name in *(f"tfl.neg_{layer}{at}" for at in range(3)), f"{layer}/Neg":
            x = g.op("NEG", x, out=g.tensor(name))
    groups = all_groups(Frame(load(g.output(x)).ir))
    assert {group.title: len(group.members) for group in groups if group.kind == "scope"} == {
        "first": 4,
        "second": 4,
    }


@pytest.mark.parametrize("path", shared_files("corpus/tflite/*.tflite"))
def test_no_group_is_named_after_the_converters_dialect(path):
    assert "tfl" not in {group.title for group in all_groups(Frame(explorer.load(path).ir))}


def test_passes_leave_fused_activations_and_quantised_tensors_alone(load):
    g = Model().main
    fused = g.op("ADD", np.float32(5), np.float32(4), options="Add", fused_activation_function=RELU6)
    plain = g.op("ADD", fused, g.op("ADD", np.float32([5, 6]), np.float32(4)))
    codes = [g.tensor(shape=[2], dtype="i1", quantization=grid(scale)) for scale in (1, 2, 3, 4, 5)]
    g.op("QUANTIZE", g.op("NEG", plain), out=codes[0])
    ones = [g.constant(np.int8([1, 1]), quantization=grid(scale)) for scale in (0.5, 2)]
    for operands, out in zip(((codes[0], ones[0]), (codes[0], ones[1]), ones), codes[1:], strict=False):
        g.op("MUL", *operands, out=out)
    graph = explorer.explore(load(g.output(*codes[1:4]))).run().graph
    assert [node.op for node in graph.nodes] == ["ADD", "ADD", "NEG", "QUANTIZE", "MUL", "MUL", "MUL"]
    assert graph.nodes[1].inputs[1].constant.tolist() == [9, 10]


def test_ops_out_of_order_and_tensors_that_share_a_name_or_have_none(load):
    g = Model().main
    x, middle, y = g.input("same", [2]), g.tensor("same"), g.tensor()
    g.tensors[y]["name"] = None
    g.op("NEG", middle, out=y)
    g.op("ABS", x, out=middle)
    graph = load(g.output(y)).infer_shapes()
    assert [(node.op, node.outputs[0].name) for node in graph.nodes] == [
        ("ABS", "same_1"),
        ("NEG", "tensor_2"),
    ]
    assert graph.outputs[0].shape == (2,)


def test_what_is_newer_than_the_bindings_still_opens(load):
    g = Model().main
    weights = g.tensor("w", [2], slots={10: 1})
    graph = load(g.output(g.op(999, weights, out=g.tensor("y", [2], type=99)))).infer_shapes()
    assert (graph.nodes[0].op, graph.outputs[0].shape, graph.outputs[0].dtype) == ("BUILTIN_999", (2,), None)
    assert "external buffer" in str(graph.problems[0])


def test_it_opens_by_content_from_the_command_and_by_a_double_click(tmp_path, capsys):
    main(["info", str(nets.int8_net().save(tmp_path, "model.bin")), "--quantization"])
    assert "tfl.quantize" in capsys.readouterr().out
    assert ".tflite" in model_suffixes()["own"]


def test_saving_says_that_it_is_not_offered(load, tmp_path):
    with pytest.raises(ExplorerError, match="TFLite models are only read and run here"):
        load(nets.float_net()).save(tmp_path / "copy.tflite")
