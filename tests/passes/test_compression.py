"""Compressed weights stay compressed, and each op keeps its own quantisation."""

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper, parser

import explorer
from explorer import GraphBuilder
from tests.dialects.openvino.models import CORE, EXACT, op, ov, parameter
from tests.helpers.passes import check, normal, ops, reasons
from tests.helpers.shared import shared_file
from tests.helpers.truth import assert_same_outputs, random_feed, run_saved


def kernels(path):
    """What the CPU plugin makes of a file."""
    nodes = CORE.compile_model(path, "CPU", EXACT).get_runtime_model().get_ops()
    listed = [[node.rt_info[key].astype(str) for key in ("layerType", "runtimePrecision")] for node in nodes]
    return sorted(each for each in listed if each[0] != "Const")


def test_the_reported_weights_get_an_int8_kernel(tmp_path):
    path = shared_file("faults/ov-small-int8-weights.xml")
    explorer.explore(path).run().graph.save(tmp_path / "out.xml")
    assert kernels(tmp_path / "out.xml") == kernels(path)
    assert ["Convolution", "u8"] in kernels(path)


def test_the_reported_pairs_stay_apart():
    left = ops(explorer.explore(shared_file("faults/qdq-twins-merged.onnx")).run().graph)
    assert left == ["QuantizeLinear", "DequantizeLinear", "Conv"] * 2


@pytest.mark.parametrize("width", [1, 4, 16])
@pytest.mark.parametrize("element", ["i8", "u8", "i4", "u4", "nf4", "f8e4m3", "f4e2m1", "f16", "bf16"])
def test_openvino_keeps_twin_chains_whole(element, width, tmp_path):
    """Equal weights, with a zero point of 0 and a scale of 1: there is most to tempt a pass."""
    x = y = parameter("x", [2, 2 * width])
    for _ in "ab":
        stored = op.constant(np.ones((2 * width, 2, width), np.float32), getattr(ov.Type, element))
        shifted = op.subtract(op.convert(stored, "f32"), op.convert(op.constant(0, ov.Type.u8), "f32"))
        weight = op.reshape(op.multiply(shifted, np.float32(1)), [2 * width, 2 * width], False)
        y = op.matmul(y, op.transpose(weight, [1, 0]), False, False)
    ov.save_model(ov.Model([y], [x]), tmp_path / "in.xml", compress_to_fp16=False)
    session = explorer.explore(tmp_path / "in.xml").run()
    assert ops(session.graph) == ops(session.steps[0].graph)
    session.graph.save(tmp_path / "out.xml")
    assert kernels(tmp_path / "out.xml") == kernels(tmp_path / "in.xml")


@pytest.mark.parametrize("size", [1, 8, 200])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float16, ml_dtypes.float8_e4m3fn, ml_dtypes.int4])
@pytest.mark.parametrize("cast", ["Cast", "CastLike"])
def test_onnx_moves_stored_weights_and_never_widens_them(cast, dtype, size):
    b = GraphBuilder(opset=23)
    x, stored = b.input("x", "f32", [2, size]), b.op("Transpose", np.full((1, size), 3, dtype))
    wide = b.op("Cast", stored, to=1) if cast == "Cast" else b.op("CastLike", stored, np.float32(0))
    b.output(b.op("MatMul", x, b.op("Mul", b.op("Sub", wide, 1.0), 0.5)), "y")
    graph = explorer.explore(b.build()).run().graph
    assert ops(graph) == [cast, "Sub", "Mul", "MatMul"]
    assert graph.nodes[0].inputs[0].dtype == dtype


def test_weights_are_not_unpacked_or_looked_up():
    b, packed = GraphBuilder("openvino"), np.arange(96, dtype=np.uint8) % 4
    looked_up = b.op("Gather", normal(4), packed, 0, batch_dims=0)
    pairs = b.constant(packed[:48])
    halves = [b.op("BitwiseAnd", pairs, np.uint8(mask)) for mask in (1, 2)]
    unpacked = b.op("Convert", b.op("Concat", *halves, axis=0), destination_type="f32")
    b.output(b.op("Add", b.op("Add", b.input("x", "f32", [96]), looked_up), unpacked), "y")
    assert not check(b, "fold_constants").diff


def test_sizes_are_still_taken_from_compressed_weights():
    b = GraphBuilder()
    weight = b.op("Cast", np.ones((2, 3), np.int8), to=1)
    b.output(b.op("Add", b.op("Reshape", b.input("x", "f32", [6]), b.op("Shape", weight)), weight), "y")
    assert ops(check(b, "fold_constants").graph) == ["Cast", "Reshape", "Add"]


def test_formulas_are_found_through_compressed_numbers():
    b = GraphBuilder("openvino")
    x = b.input("x", "f32", [2, 8])
    two, epsilon = (b.op("Convert", np.float16(each), destination_type="f32") for each in (2, 0.01))
    centred = b.op("Subtract", x, b.op("ReduceMean", x, [-1], keep_dims=True))
    variance = b.op("ReduceMean", b.op("Power", centred, two), [-1], keep_dims=True)
    b.output(b.op("Divide", centred, b.op("Sqrt", b.op("Add", variance, epsilon))), "y")
    assert ops(check(b, "fold_constants", "fuse_layer_norm").graph) == ["MVN"]


def quantized(b, x):
    scale, zero = np.float32(0.05), np.int8(0)
    return b.op("DequantizeLinear", b.op("QuantizeLinear", x, scale, zero), scale, zero)


def optimised_ops(graph, folder):
    graph.save(folder / "in.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath, options.log_severity_level = str(folder / "optimised.onnx"), 4
    onnxruntime.InferenceSession(folder / "in.onnx", options)
    return sorted(node.op_type for node in onnx.load(folder / "optimised.onnx").graph.node)


UNITS = {
    "twin pairs": lambda b, x: b.op("Add", quantized(b, x), quantized(b, x)),
    "twin ops": lambda b, x: b.op("Add", *(quantized(b, b.op("Sigmoid", x)) for _ in "ab")),
    "idle reshape": lambda b, x: b.op("Reshape", x, [1, 2, 2]),
    "padding": lambda b, x: b.op("Conv", b.op("Pad", x, [0, 0, 1, 0, 0, 1]), quantized(b, normal(2, 2, 3))),
    "bias": lambda b, x: b.op(
        "Add", b.op("MatMul", quantized(b, b.op("Flatten", x)), quantized(b, normal(4, 2))), normal(2)
    ),
    "dynamic twins": lambda b, x: b.op(
        "Add", *(b.op("DequantizeLinear", *b.op("DynamicQuantizeLinear", x, outputs=3)) for _ in "ab")
    ),
}


@pytest.mark.parametrize("unit", UNITS)
def test_nothing_changes_between_quantisation_ops(unit, tmp_path):
    b = GraphBuilder()
    b.output(quantized(b, UNITS[unit](b, quantized(b, b.input("x", "f32", [1, 2, 2])))), "y")
    session = explorer.explore(b.build()).run()
    before, after = session.steps[0].graph, session.graph
    assert ops(after) == ops(before)
    assert optimised_ops(after, tmp_path) == optimised_ops(before, tmp_path)
    assert_same_outputs(*(run_saved(each, [random_feed(before)]) for each in (before, after)))


def folded(text, *initializers, sparse=(), **options):
    model = parser.parse_model('<ir_version: 11, opset_import: ["": 23]>' + text)
    model.graph.initializer.extend(initializers)
    model.graph.sparse_initializer.extend(sparse)
    return explorer.explore(model).apply("fold_constants", **options)


def test_packed_elements_count_as_they_are_stored():
    weight = numpy_helper.from_array(np.ones((600, 600), ml_dtypes.int4), "w")
    text = "g () => (int4[600,600] y {}) {{ y = Transpose(w) }}"
    assert not ops(folded(text.format(""), weight, max_growth=0).graph)
    assert "180,000 bytes" in reasons(folded(text.format(", int4[600,600] w"), weight))


def test_strings_count_by_their_length():
    text = numpy_helper.from_array(np.array(["a" * 1000], object), "w")
    step = folded("g () => (string[100] y) <int64[1] n = {100}> { y = Tile(w, n) }", text)
    assert "max_growth" in reasons(step)


def test_a_sparse_weight_is_not_made_dense():
    parts = numpy_helper.from_array(normal(1), "w"), numpy_helper.from_array(np.array([7]))
    sparse = helper.make_sparse_tensor(*parts, [600, 600])
    assert "max_growth" in reasons(folded("g () => (float[600,600] y) { y = Neg(w) }", sparse=[sparse]))


def test_constants_that_share_their_bytes_free_none(tmp_path):
    x, weight = parameter("x", [1, 200]), normal(200, 200)
    y = op.matmul(op.matmul(x, weight, False, False), op.negative(op.constant(weight)), False, False)
    ov.save_model(ov.Model([y], [x]), tmp_path / "in.xml", compress_to_fp16=False)
    assert (tmp_path / "in.bin").stat().st_size == weight.nbytes
    assert "160,000 bytes" in reasons(explorer.explore(tmp_path / "in.xml").apply("fold_constants"))
