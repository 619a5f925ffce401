import numpy as np
import pytest

from explorer import GraphBuilder
from explorer.runtime.errors import InputError
from explorer.runtime.runner import Runner


def model(**inputs):
    b = GraphBuilder()
    for name, (dtype, shape) in inputs.items():
        b.output(b.op("Identity", b.input(name, dtype, shape)), f"{name}_out")
    return b.build().ir


@pytest.mark.parametrize(
    ("dtype", "given", "expected"),
    [
        ("f32", [0.1, 2], np.float32([0.1, 2])),
        ("f32", np.array([1, 2], ">f8"), np.float32([1, 2])),
        ("i32", np.int64([1, -2]), np.int32([1, -2])),
        ("i64", [1.0, 2.0], np.int64([1, 2])),
        ("i64", [True, False], np.int64([1, 0])),
        ("bool", (0, 1), np.array([False, True])),
        ("string", ["é", ""], np.array(["é", ""], object)),
    ],
)
def test_inputs_are_converted_where_nothing_is_lost(dtype, given, expected):
    result = Runner(model(x=(dtype, [2]))).infer({"x": given})["x_out"]
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize(
    ("dtype", "given", "message"),
    [
        ("i64", {"x": [1.5, 2]}, "cannot hold the given value 1.5"),
        ("i64", {"x": [np.nan, 2]}, "cannot hold the given value nan"),
        ("i32", {"x": [2**31, 0]}, "cannot hold the given value 2147483648"),
        ("u64", {"x": [-1, 0]}, "cannot hold the given value -1"),
        ("f16", {"x": [1e9, 0]}, "cannot hold"),
        ("f32", {"x": [2**24 + 1, 0]}, "cannot hold"),
        ("f32", {"x": ["1", "2"]}, "is f32, but was given string"),
        ("f32", {"x": None}, "is f32, but was given None"),
        ("f32", {"x": [[1], [2, 3]]}, "cannot be read as an array"),
        ("f32", {"x": [[1, 2]]}, r"has shape \[2\], but was given \[1, 2\]"),
        ("f32", {}, r"no value was given for 'x' \(f32\[2\]\)"),
        ("f32", {"y": [1, 2]}, "no input named 'y'; its inputs: x"),
        ("f32", 3, "inputs are a dict"),
        ("f32", "absent.npz", "absent.npz: No such file"),
    ],
)
def test_bad_inputs_are_explained(dtype, given, message):
    with pytest.raises(InputError, match=message):
        Runner(model(x=(dtype, [2]))).infer(given)


def test_npz_files_are_read_and_never_unpickled(tmp_path):
    runner, path = Runner(model(x=("f32", [2]))), tmp_path / "data.npz"
    np.savez(path, x=[1, 2])
    assert runner.infer(str(path))["x_out"].tolist() == [1, 2]
    whole = path.read_bytes()
    np.savez(path, x=np.array([{}, {}]))
    for content in path.read_bytes(), whole[:100], b"", b"<html>":
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"data\.npz: not an \.npz file"):
            runner.infer(path)


def test_generated_inputs_suit_a_language_model():
    graph = model(
        attention_mask=("i64", ["batch", "past + n"]),
        input_ids=("i64", ["batch", "n"]),
        position_ids=("i64", ["batch", "n"]),
        past_key=("f32", ["batch", 2, "past", 4]),
        beam_idx=("i32", [None]),
    )
    inputs = Runner(graph).generate_inputs(seed=1)
    (batch, length), past = inputs["input_ids"].shape, inputs["past_key"].shape[2]
    assert inputs["attention_mask"].shape == (batch, past + length)
    assert inputs["position_ids"][0].tolist() == list(range(past, past + length))
    assert inputs["beam_idx"].tolist() == list(range(batch))
    assert np.array_equal(inputs["past_key"], Runner(graph).generate_inputs(seed=1)["past_key"])
    assert not np.array_equal(inputs["past_key"], Runner(graph).generate_inputs(seed=2)["past_key"])


@pytest.mark.parametrize("window", [(32, 32), (4000,)])
def test_other_sizes_are_tried_until_the_model_runs(window):
    b = GraphBuilder()
    b.output(
        b.op(
            "Conv", b.input("image", "f32", [None, 1, *[None] * len(window)]), np.ones((1, 1, *window), "f")
        ),
        "y",
    )
    assert Runner(b.build().ir).infer()["y"].size


@pytest.mark.parametrize("shape", [["batch", "channels", "height", "width"], [None] * 4])
def test_generated_inputs_fit_the_weights_that_open_dims_meet(shape):
    b = GraphBuilder()
    image = b.op("Relu", b.input("image", "f32", shape))
    b.output(b.op("Conv", image, np.ones((2, 13, 1, 1), np.float32)), "y")
    with Runner(b.build().ir) as runner:
        assert runner.infer()["y"].shape[1] == 2
        assert runner.generate_inputs()["image"].shape[1] == 13


def test_an_input_of_unknown_rank_gets_the_rank_and_sizes_that_the_model_needs():
    b = GraphBuilder()
    b.output(b.op("Conv", b.input("x", "f32", None), np.ones((4, 7, 3, 3), np.float32)), "y")
    assert Runner(b.build().ir).infer()["y"].shape == (1, 4, 4, 4)
