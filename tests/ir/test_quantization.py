"""A value's quantisation is right if it turns its codes into the numbers that a runtime computes."""

import ml_dtypes
import numpy as np
import onnxruntime
import pytest
from onnx import numpy_helper, parser

import explorer
from tests.dialects.openvino.models import CORE, ov

X = np.linspace(-1, 1, 12, dtype=np.float32).reshape(3, 4)


def onnx_model(text):
    return parser.parse_model('<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>' + text)


def plain(value):
    found = value.quantization
    return found and (found.scale.tolist(), found.zero_point.tolist(), found.axis)


def spread(found, rank):
    """The scale and zero point, ready to broadcast."""
    parts = found.scale, found.zero_point.astype(float)
    if found.block_size:
        return [each.repeat(found.block_size, found.axis) for each in parts]
    return (
        parts if found.axis is None else [each.reshape(-1, *[1] * (rank - 1 - found.axis)) for each in parts]
    )


@pytest.mark.parametrize(
    ("constants", "attrs", "axis"),
    [
        ("float s = {0.5}, int8 z = {3}", "", None),
        ("float[1] s = {0.5}, int8[1] z = {3}", "", None),
        ("float[3] s = {0.5, 0.25, 0.1}, int8[3] z = {1, 2, 3}", "<axis = -2>", 0),
        ("float[4] s = {0.5, 0.25, 0.1, 1}, int8[4] z = {1, 2, 3, 4}", "", 1),
        ("float[3,2] s = {1,2,0.2,0.1,3,4}, int8[3,2] z = {1,2,3,4,5,6}", "<axis = 1, block_size = 2>", 1),
    ],
)
def test_onnx_pairs(constants, attrs, axis, tmp_path):
    model = onnx_model(f"""g (float[3,4] x) => (int8[3,4] q, float[3,4] y) <{constants}> {{
        i = Identity(x)  q = QuantizeLinear{attrs}(i, s, z)  y = DequantizeLinear{attrs}(q, s, z) }}""")
    codes, real = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": X})
    explorer.explore(model).run().graph.save(tmp_path / "a.onnx")
    graph = explorer.load(tmp_path / "a.onnx")
    found = graph.value("q").quantization
    scale, zero_point = spread(found, 2)
    np.testing.assert_allclose((codes - zero_point) * scale, real, rtol=1e-6)
    assert (found.axis, plain(graph.value("x")), plain(graph.value("y"))) == (axis, None, None)


def test_onnx_operators_weights_and_what_is_not_fixed():
    graph = explorer.load(
        onnx_model("""g (uint8[1,2] x, uint8[2] u, float t) => (uint8[1,2] y)
        <float a = {1}, float b = {2}, float[2] c = {3, 4}, uint8 z = {5}, int8[2] o = {0, 0},
         int8[2,2] w = {1, 2, 3, 4}, int8[2] v = {1, 2}> {
        m = QLinearMatMul(x, a, z, w, c, o, b, z)  y = com.microsoft.QLinearSigmoid(m, b, z, a, z)
        d = DequantizeLinear(v, b)  e = DequantizeLinear(u, a)  f = DequantizeLinear(u, b)
        g = QuantizeLinear(d, t) }""")
    )
    assert {name: plain(graph.value(name)) for name in "xwmyvug"} == {
        "x": (1, 5, None),
        "w": ([3, 4], [0, 0], 1),
        "m": (2, 5, None),
        "y": (1, 5, None),
        "v": (2, 0, None),
        "u": None,  # Its readers disagree.
        "g": None,
    }


def test_an_onnx_annotation_passes_to_the_equal_value():
    model = onnx_model("""g (float[2] x) => (float[2] y) <float s = {2}, uint8 z = {7}> {
        a = Sin(x)  b = Identity(a)  y = Cos(b) }""")
    names = model.graph.quantization_annotation.add(tensor_name="b").quant_parameter_tensor_names
    names.add(key="SCALE_TENSOR", value="s")
    names.add(key="ZERO_POINT_TENSOR", value="z")
    session = explorer.explore(model)
    assert (plain(session.graph.value("a")), plain(session.graph.value("b"))) == (None, (2, 7, None))
    assert plain(session.run().graph.value("a")) == (2, 7, None)


@pytest.mark.parametrize(("shape", "axis"), [((), None), ((3, 1), 0), ((4,), 1)])
def test_a_fake_quantize_gives_whole_codes(shape, axis):
    op = ov.opset13
    step = np.linspace(0.01, 0.02, np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)
    x, limits = op.parameter([3, 4], np.float32), [op.constant(np.array(step * end)) for end in (-100, 155)]
    model = ov.Model([op.fake_quantize(x, *limits, *limits, 256)], [x])
    found = explorer.load(model).outputs[0].quantization
    assert found.axis == axis and (found.zero_point == 100).all()
    scale, zero_point = spread(found, 2)
    codes = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(X)[0] / scale + zero_point
    np.testing.assert_allclose(codes, codes.round(), atol=1e-3)


@pytest.mark.parametrize(("shape", "axis"), [((3, 1, 1), 0), ((3, 2, 1), None)])
@pytest.mark.parametrize("is_shifted", [False, True])
def test_a_compressed_weight(shape, axis, is_shifted):
    op, codes = ov.opset13, np.arange(12, dtype=np.uint8).reshape(3, 2, 2)
    steps = np.arange(1, 1 + np.prod(shape)).reshape(shape)
    weight = op.convert(op.constant(codes, name="w"), np.float32)
    if is_shifted:
        weight = op.subtract(weight, op.convert(op.constant(steps.astype(np.uint8), name="z"), np.float32))
    x = op.parameter([1], np.float32)
    model = ov.Model([op.add(x, op.multiply(weight, op.constant(steps.astype(np.float32) / 8)))], [x])
    graph = explorer.load(model)
    found = graph.node("w").outputs[0].quantization
    scale, zero_point = spread(found, 3)
    real = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(np.zeros(1, "f"))[0]
    np.testing.assert_allclose((codes - zero_point) * scale, real)
    assert found.axis == axis
    assert sum(each.quantization is not None for node in graph.nodes for each in node.outputs) == 1


@pytest.mark.parametrize(
    ("limit", "attrs", "expected"),
    [
        ([254], {"quant_axis": -1}, (2, 0, None)),
        ([7, 14], {"quant_axis": 1, "bit_length": 4}, ([1, 2], [0, 0], 1)),
        ([200], {"quant_axis": -1, "qmax": 100}, (2, 0, None)),
        ([254], {"quant_axis": -1, "only_observer": True}, None),
    ],
)
def test_paddle_states_the_largest_number_and_not_the_step(limit, attrs, expected):
    b, limit = explorer.GraphBuilder("paddle"), np.array(limit, np.float32)
    b.output(b.op("quantize_linear", b.input("x", "f32", [2, 2]), limit, 0 * limit, **attrs), "y")
    assert plain(b.build().outputs[0]) == expected


def with_constants(text, **arrays):
    model = onnx_model(text)
    model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in arrays.items())
    return model


def real_weight(model):
    weight = explorer.load(model).value("w")
    return weight.quantization.real(weight.constant)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("is_shifted", [False, True])
def test_the_packed_weight_of_matmul_nbits(bits, is_shifted):
    random = np.random.default_rng(0)
    model = with_constants(
        f"""g (float[40,40] x) => (float[40,5] y) {{ y = com.microsoft.MatMulNBits
        <K = 40, N = 5, bits = {bits}, block_size = 16>(x, w, s{", z" * is_shifted}) }}""",
        w=random.integers(0, 256, (5, 3, 2 * bits), np.uint8),
        s=random.random((5, 3), np.float32),
        z=random.integers(0, 256, (5, -(-3 * bits // 8)), np.uint8),
    )
    (real,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.eye(40, dtype="f")})
    np.testing.assert_allclose(real_weight(model).T, real, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("dtype", "columns"), [(np.uint8, 16), (ml_dtypes.int4, 32), (ml_dtypes.uint4, 32)])
def test_a_table_in_blocks(dtype, columns):
    random = np.random.default_rng(0)
    model = with_constants(
        """g (int64[3] i) => (float[3,32] y)
        { y = com.microsoft.GatherBlockQuantized<block_size = 16>(w, i, s) }""",
        w=random.integers(0, 256, (3, columns), np.uint8).astype(dtype),
        s=random.random((3, 2), np.float32),
    )
    (real,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"i": np.arange(3)})
    np.testing.assert_allclose(real_weight(model), real, rtol=1e-6)


def test_the_weight_of_a_dynamically_quantised_product():
    model = with_constants(
        """g (float[3,3] x) => (float[3,2] y) { q, xs, xz = DynamicQuantizeLinear(x)  both = Mul(xs, s)
        p = MatMulInteger(q, w, xz, z)  f = Cast<to = 1>(p)  y = Mul(f, both) }""",
        w=np.arange(6, dtype=np.int8).reshape(3, 2),
        s=np.float32([0.5, 2]),
        z=np.int8([1, 2]),
    )
    (real,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.eye(3, dtype="f")})
    np.testing.assert_allclose(real_weight(model), real, rtol=1e-5)
    low, high = explorer.load(model).value("w").quantization.range
    assert (low.tolist(), high.tolist()) == ([-64.5, -260], [63, 250])


def test_nf4_codes_are_looked_up():
    op, codes = ov.opset13, ov.Tensor(ov.Type.nf4, [2, 16])
    codes.data[:] = np.tile(np.arange(0, 16, 2) + 16 * np.arange(1, 16, 2), 2)
    weight = op.multiply(op.convert(ov.op.Constant(codes), np.float32), op.constant(np.float32([[2], [3]])))
    x = op.parameter([1], np.float32)
    model = ov.Model([op.add(x, weight)], [x])
    real = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(np.zeros(1, "f"))[0]
    (stored,) = (
        node.outputs[0]
        for node in explorer.load(model).nodes
        if node.outputs and node.outputs[0].quantization
    )
    np.testing.assert_allclose(stored.quantization.real(stored.constant), real, rtol=1e-6)
