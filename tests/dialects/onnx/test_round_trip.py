"""Load and save loses nothing, and the IR says what the file says."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from explorer.dialects.files import read_model
from explorer.dialects.onnx.attributes import AttributeRef
from explorer.dialects.onnx.types import DTYPES
from explorer.dialects.onnx.writer import to_proto
from explorer.ir.records import OpKind
from tests.dialects.onnx.models import WEIGHT, everything, holding, info, model_of, opened, parse, run, saved
from tests.helpers.node_cases import node_cases
from tests.helpers.shared import shared_files

REPAIRED = ("unsorted-nodes", "node-names-clash")


@pytest.mark.parametrize("path", shared_files("cases/*.onnx"))
def test_shared_cases(path, tmp_path):
    model = saved(read_model(path), tmp_path)
    if path.stem not in REPAIRED:
        assert model == onnx.load(path, load_external_data=False)
        return
    arrays = dict(np.load(path.with_suffix(".npz")))
    results = run(model, **{key[3:]: array for key, array in arrays.items() if key.startswith("in:")})
    for output, result in zip(model.graph.output, results, strict=True):
        np.testing.assert_allclose(result, arrays[f"out:{output.name}"], rtol=1e-5)


def test_onnx_node_cases(tmp_path):
    cases = node_cases()
    assert len(cases) > 1000
    assert [case.name for case in cases if to_proto(opened(case.model, tmp_path)) != case.model] == []


def test_every_field_survives(tmp_path):
    model = everything()
    assert saved(opened(model, tmp_path), tmp_path) == model
    assert saved(read_model(model), tmp_path) == model
    assert to_proto(opened(model, tmp_path)) == model


def test_what_the_records_hold(tmp_path):
    graph = opened(everything(), tmp_path)
    custom, constant, call = graph.order()
    assert (custom.inputs[1], custom.outputs[1]) == (None, None)
    assert list(custom.bodies) == ["g", "gs[0]", "gs[1]"]
    assert list(graph.captures(custom.id)) == [graph.find_value("x").id]
    assert [custom.attrs[name] for name in ("i", "s", "raw", "ss")] == [-3, "é", b"\xff\0", ("a", b"\xfe")]
    assert constant.kind == OpKind("onnx", "Constant", "", 21)
    assert graph.constant(constant.outputs[0]) is constant.attrs["value"]
    assert graph.find_value("s").tensor.array().tolist() == [[0, 5, 0], [0, 7, 0]]
    assert [repr(graph.type(value)) for value in graph.main.inputs] == [
        "f32[n, ?, ?]",
        "optional(sequence(map<i64>(f32[n, ?, ?])))",
        "sparse(f32[3])",
        "opaque(?[...])",
    ]
    function = graph.header.functions[call.kind.domain, call.op]
    scale, multiply, _ = graph.order(function)
    assert multiply.kind == OpKind("onnx", "Mul", "", 20)
    assert scale.attrs == {"value_float": AttributeRef("by", onnx.AttributeProto.FLOAT)}
    assert graph.constant(scale.outputs[0]) is None
    assert graph.blocks[function].meta.defaults == {"by": 3.0}


def test_large_tensors_stay_on_disk(tmp_path):
    graph = opened(everything(), tmp_path)
    large = [value.tensor for value in graph.values if value.tensor and value.tensor.size == WEIGHT.size]
    assert len(large) == 7
    assert all(tensor.stored.read() == tensor.array().tobytes() for tensor in large)
    assert all(tensor.meta.ByteSize() < 100 for tensor in large)


@pytest.mark.parametrize("size", [0, 1, 7, 20_001])
@pytest.mark.parametrize("raw", [True, False])
@pytest.mark.parametrize("code", DTYPES, ids=TensorProto.DataType.Name)
def test_element_types(code, raw, size, tmp_path):
    array = (np.arange(size) % 2 + (code == getattr(TensorProto, "FLOAT8E8M0", None))).astype(DTYPES[code])
    if code == TensorProto.STRING:
        array = np.array([f"é{index}" for index in range(size)], object)
    tensor = numpy_helper.from_array(array, "w") if raw else helper.make_tensor("w", code, [size], array)
    model = holding(tensor)
    for graph in opened(model, tmp_path), read_model(model):
        read = graph.find_value("w").tensor.array()
        assert read.dtype == array.dtype
        assert np.array_equal(read, array)
        assert saved(graph, tmp_path) == model


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value_int": 3}, np.int64(3)),
        ({"value_ints": [1, 2]}, np.int64([1, 2])),
        ({"value_float": 0.5}, np.float32(0.5)),
        ({"value_floats": [0.5]}, np.float32([0.5])),
        ({"value_strings": ["a"]}, np.array(["a"], object)),
    ],
)
def test_constant_forms(attribute, expected):
    graph = read_model(model_of([helper.make_node("Constant", [], ["y"], **attribute)], [], [info("y")]))
    np.testing.assert_array_equal(graph.constant(graph.main.outputs[0]).array(), expected, strict=True)


@pytest.mark.parametrize(("ir_version", "inputs"), [(3, ["x"]), (4, ["w", "x"])])
def test_initializers_that_are_inputs(ir_version, inputs):
    model = parse("g (float[1] w = {2}, float[1] x) => (float[1] y) { y = Add(x, w) }", ir_version, 8)
    graph = read_model(model)
    assert [graph.values[value].name for value in graph.main.inputs] == inputs
    assert (graph.constant(graph.find_value("w").id) is not None) == (ir_version == 3)
    assert to_proto(graph) == model


def test_editing_the_object_afterwards_changes_nothing():
    model = holding(numpy_helper.from_array(WEIGHT, "w"))
    graph = read_model(model)
    model.graph.initializer[0].raw_data = bytes(WEIGHT.nbytes)
    assert np.array_equal(graph.find_value("w").tensor.array(), WEIGHT)


def test_names_that_are_not_utf8_open_and_save(tmp_path):
    data = parse("g (float[2] xQ) => (float[2] y) { [nQ] y = Neg(xQ) }").SerializeToString()
    graph = opened(onnx.ModelProto.FromString(data.replace(b"Q", b"\xe9")), tmp_path)
    assert graph.order()[0].name == "n\\xe9"
    assert run(saved(graph, tmp_path), **{"x\\xe9": np.float32([1, 2])})[0].tolist() == [-1, -2]


def test_a_long_reversed_chain(tmp_path):
    nodes = [helper.make_node("Neg", [f"v{index}"], [f"v{index + 1}"]) for index in range(5000)]
    graph = opened(model_of(nodes[::-1], [info("v0")], [info("v5000")]), tmp_path)
    assert list(saved(graph, tmp_path).graph.node) == nodes
