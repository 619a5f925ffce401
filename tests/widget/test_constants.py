"""Compressed weights, and tensors as files."""

import base64
import io

import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer import examples
from explorer.widget.panels import tensor_files

RANDOM = np.random.default_rng(0)


def saved(page, request, **params):
    data, start = b"", 0
    while start is not None:
        part = page.ask(request, start=start, **params)
        data, start = data + base64.b64decode(part["data"]), part["next"]
    return np.load(io.BytesIO(data))


def codes(dtype, *shape):
    return RANDOM.integers(0, 8, shape).astype(dtype)


def scales(*shape):
    return RANDOM.uniform(0.1, 2, shape).astype("f4")


def per_axis(b):
    return b.op(
        "DequantizeLinear", b.constant(codes("i1", 12, 8), "codes"), scales(12), codes("i1", 12), axis=0
    )


def in_blocks(b):
    stored = b.constant(codes(ml_dtypes.int4, 12, 8), "codes")
    return b.op("DequantizeLinear", stored, scales(3, 8), axis=0, block_size=5)


def widened(b):
    return b.op("Convert", b.constant(scales(12, 8).astype("f2"), "codes"), destination_type="f32")


def in_groups(b):
    wide = b.op("Convert", b.constant(codes("u1", 12, 2, 4), "codes"), destination_type="f32")
    zero = b.op("Convert", codes("u1", 12, 2, 1), destination_type="f32")
    scaled = b.op("Multiply", b.op("Subtract", wide, zero), scales(12, 2, 1))
    return b.op("Reshape", scaled, [12, 8], special_zero=False)


def model(dialect, make):
    b = explorer.GraphBuilder(dialect, opset=21 if dialect == "onnx" else 13)
    b.output(b.op("Add", b.input("x", "f32", [12, 8]), make(b)), "y")
    session = explorer.explore(b.build())
    return session, session.graph.value("y").producer.inputs[1]


@pytest.mark.parametrize(
    ("dialect", "make"),
    [("onnx", per_axis), ("onnx", in_blocks), ("openvino", widened), ("openvino", in_groups)],
)
def test_a_compressed_weight_shows_what_the_runtime_computes_with(page_of, dialect, make):
    session, weight = model(dialect, make)
    truth = session.runner.infer({"x": np.zeros((12, 8), "f4")})["y"]
    stored = session.graph.value("codes")
    np.testing.assert_allclose(weight.weight, truth, rtol=1e-5)
    np.testing.assert_allclose(stored.weight.reshape(12, 8), truth, rtol=1e-5)
    assert session.graph.value("y").weight is None

    page = page_of(session)
    asked = {"graph": page.graph, "value": weight.id}
    assert page.ask("value_details", **asked)["constant"]
    details = page.ask("constant_details", stored=False, **asked)
    assert details["packing"] and details["statistics"]["maximum"] == pytest.approx(truth.max())
    assert {each[0][2]: each[1] for each in page.recorded("constant_details")}[weight.id] == details
    np.testing.assert_allclose(saved(page, "constant_file", stored=False, **asked), truth, rtol=1e-5)
    assert saved(page, "constant_file", stored=True, **asked).tolist() == stored.constant.tolist()


@pytest.mark.parametrize(
    "array",
    [
        np.arange(30).reshape(5, 6).T + 2**60,
        scales(7, 3).astype(ml_dtypes.bfloat16),
        codes(ml_dtypes.int4, 40) - ml_dtypes.int4(4),
        np.array(True),
        np.zeros((0, 3), "f4"),
        np.array(["a", "größer", ""], object),
    ],
    ids=lambda array: array.dtype.name,
)
def test_any_tensor_is_saved_whole_without_a_pickle(monkeypatch, array):
    monkeypatch.setattr(tensor_files, "_PART_BYTES", 24)

    class Parts:
        def ask(self, _, start):
            part = tensor_files.file_part(array, start)
            return {"data": part.data, "next": part.next}

    loaded = saved(Parts(), "")
    assert loaded.shape == array.shape and loaded.tolist() == array.tolist()


def test_variables_and_captures_are_saved(page_of):
    session = explorer.explore(examples.accumulator())
    for amount in 1, 2:
        session.runner.infer({"x": np.full((1, 4), amount, "f4")})
    page = page_of(session)
    for side, expected in ("now", 3), ("read", 1), ("difference", 2):
        assert saved(page, "state_file", name="total", inference=1, side=side).tolist() == [[expected] * 4]
    x = session.graph.value("x").id
    assert saved(page, "captured_file", graph=page.graph, value=x).tolist() == [[2] * 4]
