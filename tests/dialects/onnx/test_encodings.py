"""ONNX as text, JSON, `.pb` and `.ort`."""

import random
import shutil
import subprocess
import sys
from contextlib import suppress

import numpy as np
import onnx
import onnxruntime
import pytest
from google.protobuf import json_format
from onnx import helper, numpy_helper

import explorer
from explorer import ExplorerError, examples
from explorer.dialects.onnx.writer import to_proto
from tests.dialects.onnx.models import WEIGHT, branching, external, holding, parse, run
from tests.helpers.shared import shared_files

pytestmark = pytest.mark.filterwarnings("ignore:The onnxtxt format is experimental")

REGISTRY = onnx.serialization.registry
SUFFIXES = sorted(
    suffix
    for name in ("protobuf", "textproto", "json", "onnxtxt")
    for suffix in REGISTRY.get(name).file_extensions
)
X = np.float32([1, -2])


@pytest.mark.parametrize("path", shared_files("faults/other-onnx-encodings.*[!z]"))
def test_public_files(path):
    graph = explorer.load(path)
    assert (graph.dialect, [node.op for node in graph.nodes]) == ("onnx", ["Relu"])
    assert explorer.Runner(graph).infer({"x": X})["y"].tolist() == [1, 0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_onnx_saves_opens_and_what_we_save_loads(suffix, tmp_path):
    path, large = tmp_path / f"model{suffix}", holding(numpy_helper.from_array(WEIGHT / 3, "w"))
    onnx.save(branching(), path)
    (tmp_path / "config.json").write_text('{"ir_version": 3}')
    (tmp_path / "config.pbtxt").write_text('name: "served"\nplatform: "onnxruntime_onnx"')
    (tmp_path / "deploy.prototxt").write_text('layer { name: "conv" }')
    onnx.save_tensor(numpy_helper.from_array(X, "x"), tmp_path / "input_0.pb")
    assert to_proto(explorer.load(path).ir) == to_proto(explorer.load(tmp_path).ir) == onnx.load(path)
    explorer.load(large).save(path)
    assert np.array_equal(run(onnx.load(path))[0], WEIGHT / 3)
    assert np.array_equal(explorer.Runner(path).infer()["y"], WEIGHT / 3)


@pytest.mark.parametrize("suffix", [".onnxtxt", ".json", ".pbtxt"])
def test_text_with_external_data(suffix, tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    onnx.save(holding(external("w.bin")), tmp_path / f"a{suffix}")
    explorer.load(tmp_path / f"a{suffix}").save(tmp_path / f"b{suffix}")
    (tmp_path / "w.bin").unlink()
    assert np.array_equal(run(onnx.load(tmp_path / f"b{suffix}"))[0], WEIGHT)


@pytest.mark.parametrize("suffix", [".onnxtxt", ".json", ".pbtxt"])
@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_text_as_editors_save_it(suffix, encoding, line_end, tmp_path):
    onnx.save(branching(), path := tmp_path / f"model{suffix}")
    expected, comment = onnx.load(path), "" if suffix == ".json" else "# café\n"
    path.write_text(f"\n{comment}{path.read_text()}", encoding, newline=line_end)
    for name in f"MODEL{suffix.upper()}", "misnamed.onnx":
        path = path.rename(tmp_path / name)
        assert to_proto(explorer.load(path).ir) == expected


def test_json_with_sorted_keys_in_camel_case(tmp_path):
    model = holding(numpy_helper.from_array(np.tile(WEIGHT, 20), "w"))
    (tmp_path / "model.json").write_text(json_format.MessageToJson(model, sort_keys=True, indent=None))
    assert to_proto(explorer.load(tmp_path).ir) == model


def test_binary_under_a_text_suffix(tmp_path):
    for suffix in SUFFIXES:
        (tmp_path / f"model{suffix}").write_bytes(branching().SerializeToString())
        assert to_proto(explorer.load(tmp_path / f"model{suffix}").ir) == branching()


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".prototxt", ".textproto", ".txtpb"])
def test_a_graph_def_under_a_shared_suffix(suffix, tmp_path):
    examples.tensorflow_net().save(tmp_path / f"net{suffix}")
    assert explorer.load(tmp_path).dialect == "tensorflow"
    assert (tmp_path / f"net{suffix}").read_bytes().startswith(b"node {") == (suffix != ".pb")


def test_a_canonical_graph_saves_as_onnx_text(tmp_path):
    explorer.explore(examples.tensorflow_net()).run().graph.save(tmp_path / "net.onnxtxt")
    onnx.checker.check_model(onnx.load(tmp_path / "net.onnxtxt"), full_check=True)


@pytest.mark.parametrize("name", ["m.ort", "m.tflite", "m.bin", "m.onnx.data", "m.meta", "m"])
@pytest.mark.parametrize("example", [examples.conv_net, examples.tensorflow_net])
def test_a_suffix_that_cannot_be_written_is_refused(example, name, tmp_path):
    with pytest.raises(ExplorerError, match=r"end the name in|canonical"):
        example().save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_what_the_text_syntax_would_lose_is_refused(tmp_path):
    with_default = parse("""g (float x) => (float y) { y = my.F(x) }
        <domain: "my", opset_import: ["": 21]>
        F <by: float = 0.5> (p) => (q) { q = LeakyRelu<alpha: float = @by>(p) }""")
    sparse = branching()
    parts = numpy_helper.from_array(X, "s"), numpy_helper.from_array(np.int64([1, 4]))
    sparse.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [6]))
    for model in with_default, sparse, holding(helper.make_tensor("w", onnx.TensorProto.INT4, [2], [1, 2])):
        with suppress(ExplorerError):
            explorer.load(model).save(tmp_path / "m.onnxtxt")
            assert onnx.load(tmp_path / "m.onnxtxt") == model
        explorer.load(model).save(tmp_path / "m.textproto")
        assert onnx.load(tmp_path / "m.textproto") == model


@pytest.fixture(scope="module")
def optimised(tmp_path_factory):
    model = parse("""g (bool c, float[n, 64] x) => (float[n, 64] y, seq(float[n, 64]) s) {
        p = Gemm(x, w)  a = Relu(p)  s = SequenceConstruct(a, x)
        y = If(c) <then_branch = t () => (float[n, 64] r) <float k = {3}> { r = Mul(a, k) },
                   else_branch = e () => (float[n, 64] r) { r = Softmax<axis = 0>(a) }>
    }""")
    weight = np.random.default_rng(0).normal(size=(64, 64)).astype("f4")
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    path = tmp_path_factory.mktemp("ort") / "model.ort"
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return path


def test_an_optimised_ort_file_opens_runs_and_saves_as_onnx(optimised, tmp_path):
    session = explorer.explore(optimised.parent)
    assert {node.op for node in session.graph.nodes} == {"FusedGemm", "SequenceConstruct", "If"}
    assert session.graph.ir.find_value("w").tensor.stored is not None
    assert session.run().verify().verdict == "equal"
    assert str(session.graph.value("y").shape) == "n×64"
    session.graph.save(tmp_path / "model.onnx")
    for condition in True, False:
        feed = {"c": np.array(condition), "x": np.eye(3, 64, dtype="f4")}
        (expected,) = onnxruntime.InferenceSession(optimised).run(["y"], feed)
        np.testing.assert_allclose(session.runner.infer(feed)["y"], expected, 1e-6)
        np.testing.assert_allclose(run(tmp_path / "model.onnx", **feed)[0], expected, 1e-6)
    shutil.copy(optimised, tmp_path)
    assert explorer.load(tmp_path).ir.header.path.suffix == ".onnx"


def test_reading_an_ort_file_imports_no_runtime(optimised):
    code = "import explorer, sys; explorer.load(sys.argv[1]); assert 'onnxruntime' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code, optimised]).returncode == 0


@pytest.mark.parametrize("suffix", [".ort", ".onnxtxt", ".json", ".textproto"])
def test_a_damaged_file_is_refused_or_opens(suffix, optimised, tmp_path):
    path, rng, refused = tmp_path / f"bad{suffix}", random.Random(0), 0
    shutil.copy(optimised, path) if suffix == ".ort" else onnx.save(branching(), path)
    whole = path.read_bytes()
    spots = [at for at in range(len(whole)) if len(whole) < 10_000 or 0 in whole[at : at + 4]]
    for _ in range(200):
        data, at = bytearray(whole), rng.choice(spots)
        data[at] = rng.choice([0, 1, 255, *b'{}[]<>"9x'])
        path.write_bytes(data if rng.random() < 0.9 else data[:at])
        try:
            explorer.load(path).infer_shapes()
        except ExplorerError as error:
            assert path.name in str(error)
            refused += 1
    assert 0 < refused < 200
