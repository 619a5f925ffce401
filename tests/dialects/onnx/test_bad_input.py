"""A bad file gets a ModelError that names it and the cause, and never anything else."""

import random
from contextlib import suppress

import onnx
import pytest
from onnx import TensorProto, helper

from explorer.dialects.files import read_model
from explorer.dialects.onnx.skim import MAX_NESTING, field_header
from explorer.dialects.onnx.writer import to_proto
from explorer.ir.validate import validate
from explorer.support.errors import ExplorerError, ModelError
from tests.dialects.onnx.models import branching, everything, holding, info, model_of, opened, parse


def refusal(data, folder):
    (folder / "bad.onnx").write_bytes(data if isinstance(data, bytes) else data.SerializeToString())
    with pytest.raises(ModelError, match=r"bad\.onnx: ") as caught:
        read_model(folder / "bad.onnx")
    return str(caught.value).partition("bad.onnx: ")[2]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"PK\x03\x04rest", "zip archive"),
        (b'{"error": "not found"}', "not an ONNX model"),
        (b"Entry not found", "not an ONNX model"),
        (bytes(100_000), "not an ONNX model"),
        (b"\x08\x0a", "no graph"),
        (field_header(7, 1 << 60), "truncated"),
    ],
    ids=range(9),
)
def test_files_that_are_no_model(data, cause, tmp_path):
    assert cause in refusal(data, tmp_path)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("[n] y = Neg(ghost)", "Neg 'n' reads 'ghost'"),
        ("a = Neg(x)", "nothing produces 'y'"),
        ("y = Neg(x) [n] y = Abs(x)", "Abs 'n' produces 'y', which is already defined"),
        ("x = Neg(y) y = Abs(x)", "produces 'x', which is already defined"),
        ("y = Neg(y)", "cycle"),
        ("y = Neg(a) a = Abs(b) b = Relu(a)", "cycle: Relu #2 reads 'a'"),
        ("y = If(x) <then_branch = t () => (float r) { r = Neg(y) }>", "cycle"),
        ("a = If(x) <then_branch = t () => (float r) { r = Neg(x) }> y = Neg(r)", "reads 'r'"),
    ],
)
def test_broken_dataflow(body, cause, tmp_path):
    assert cause in refusal(parse(f"g (float x) => (float y) {{ {body} }}"), tmp_path)


def test_a_function_that_calls_itself(tmp_path):
    model = parse('g (float x) => (float y) { y = my.F(x) } <domain: "my"> F (p) => (q) { q = my.F(p) }')
    assert "'F' calls itself" in refusal(model, tmp_path)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"dims": [1 << 40], "raw_data": b"1234"}, "but has 4"),
        ({"dims": [1 << 40], "raw_data": bytes(8000)}, "but has 8,000"),
        ({"dims": [1 << 40], "data_type": TensorProto.INT32, "int32_data": [1] * 8000}, "only 8,000 bytes"),
        ({"dims": [3], "float_data": [1]}, "needs 3 entries"),
        ({"dims": [0, 1 << 62, 1 << 62]}, "impossible"),
        ({"dims": [-1]}, "impossible"),
        ({"dims": [1] * 65, "float_data": [1]}, "rank of 65"),
        ({"data_type": 99}, "element type 99"),
    ],
)
def test_tensors_that_lie(fields, cause, tmp_path):
    tensor = TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, **fields})
    message = refusal(holding(tensor), tmp_path)
    assert message.startswith("tensor 'w'") and cause in message


def nested(depth):
    """The bytes of a model whose bodies are nested this deep, which protobuf itself may refuse to build."""

    def field(number, content):
        return field_header(number, len(content)) + content

    graph = helper.make_graph(
        [helper.make_node("Neg", ["x"], ["r"])], "leaf", [], [info("r")]
    ).SerializeToString()
    for _ in range(depth):
        attribute = onnx.AttributeProto(name="body", type=onnx.AttributeProto.GRAPH).SerializeToString()
        node = helper.make_node("Wrap", [], []).SerializeToString() + field(5, attribute + field(6, graph))
        graph = field(1, node)
    return model_of([], [info("x")], []).SerializeToString() + field(7, graph)


def test_nesting_up_to_the_limit_opens_and_saves(tmp_path):
    model = onnx.ModelProto.FromString(nested(MAX_NESTING))
    assert to_proto(opened(model, tmp_path)) == model


@pytest.mark.parametrize("depth", [MAX_NESTING + 1, 60, 3000])
def test_deeper_nesting_is_refused(depth, tmp_path):
    assert "nested more than" in refusal(nested(depth), tmp_path)


def test_every_truncation_is_refused(tmp_path):
    model = branching()
    del model.opset_import[1:]
    data = model.SerializeToString()
    assert all(refusal(data[:size], tmp_path) for size in range(len(data)))


def mutate(data, rng):
    data = bytearray(data)
    # Mostly outside the weights, which any bytes will do for.
    spots = [at for at in (rng.randrange(len(data)) for _ in range(400)) if 0 not in data[at : at + 4]] or [0]
    for at in spots[: rng.choice([1, 1, 1, 2, 4])]:
        match rng.randrange(8):
            case 0:
                del data[at : at + rng.randrange(1, 9)]
            case 1:
                data[at:at] = rng.randbytes(rng.randrange(1, 9))
            case _:
                data[at : at + 1] = [rng.choice([0, 1, 2, 8, 127, 255, rng.randrange(256)])]
    return data


@pytest.mark.parametrize("build", [branching, everything])
def test_mutated_files(build, tmp_path, rounds=1200):
    original, rng, survivors = build().SerializeToString(), random.Random(0), 0
    for _ in range(rounds):
        (tmp_path / "m.onnx").write_bytes(mutate(original, rng))
        try:
            graph = read_model(tmp_path / "m.onnx")
        except ModelError:
            continue
        survivors += 1
        validate(graph)
        for value in graph.values:
            with suppress(ExplorerError):
                assert value.tensor is None or value.tensor.array().shape == value.tensor.shape
        try:
            model = to_proto(graph)
        except ExplorerError:
            continue
        validate(read_model(model))
    assert 0 < survivors < rounds
