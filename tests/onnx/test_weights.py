"""External data, missing weights, and files that change."""

import errno
import shutil
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from explorer.dialects.files import read_model, write_model
from explorer.dialects.onnx import writer
from explorer.ir.errors import ModelError, WeightsError
from tests.onnx.models import WEIGHT, everything, external, holding, info, model_of, opened, run, saved


def weight(graph):
    return graph.find_value("w").tensor.array()


def with_data(folder, location="w.bin"):
    (folder / location).write_bytes(b"skip" + WEIGHT.tobytes())
    return opened(holding(external(location, offset=4)), folder)


def test_external_data_moves_with_the_model(tmp_path):
    (tmp_path / "out").mkdir()
    write_model(with_data(tmp_path), tmp_path / "out/m.onnx")
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["m.onnx", "m.onnx.data"]
    assert np.array_equal(run(tmp_path / "out/m.onnx")[0], WEIGHT)


@pytest.mark.parametrize("is_external", [False, True])
def test_saving_over_the_source(is_external, tmp_path):
    inline = holding(numpy_helper.from_array(WEIGHT, "w"))
    graph = with_data(tmp_path, "model.onnx.data") if is_external else opened(inline, tmp_path)
    for _ in range(2):
        write_model(graph, tmp_path / "model.onnx")
        assert np.array_equal(weight(graph), WEIGHT)
        assert np.array_equal(run(tmp_path / "model.onnx")[0], WEIGHT)
    assert len(list(tmp_path.iterdir())) == 1 + is_external


@pytest.mark.parametrize("target_exists", [False, True])
def test_another_models_data_is_not_overwritten(target_exists, tmp_path):
    graph = with_data(tmp_path, "new.onnx.data")
    if target_exists:
        shutil.copy(tmp_path / "model.onnx", tmp_path / "new.onnx")
    write_model(graph, tmp_path / "new.onnx")
    for name in "model.onnx", "new.onnx":
        assert np.array_equal(run(tmp_path / name)[0], WEIGHT)


def test_missing_weights_open_and_keep_their_reference(tmp_path):
    model = holding(external("gone.bin", offset=8, checksum="abc"))
    for graph in opened(model, tmp_path), read_model(model):
        (problem,) = graph.problems
        assert problem.kind == "weights" and "gone.bin" in problem.message
        with pytest.raises(WeightsError, match=r"gone\.bin"):
            weight(graph)
        assert saved(graph, tmp_path) == model


def test_saved_data_does_not_stand_in_for_missing_weights(tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    model = holding(external("w.bin"))
    model.graph.initializer.append(external("saved.onnx.data", "absent"))
    saved(opened(model, tmp_path), tmp_path)
    assert read_model(tmp_path / "saved.onnx").find_value("absent").tensor.missing


@pytest.mark.parametrize(
    "location", ["../w.bin", "a/../../w.bin", "..\\w.bin", "C:\\w.bin", "{}/w.bin", "link"]
)
def test_external_data_stays_in_the_folder(location, tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    (folder := tmp_path / "model").mkdir()
    (folder / "link").symlink_to(tmp_path / "w.bin")
    with pytest.raises(ModelError, match=r"model\.onnx: tensor 'w'.*outside the model's folder"):
        opened(holding(external(location.format(tmp_path))), folder)


def test_links_into_a_download_cache(tmp_path):
    (blobs := tmp_path / "blobs").mkdir()
    (snapshot := tmp_path / "snapshot").mkdir()
    with_data(blobs)
    (snapshot / "model.onnx").symlink_to(blobs / "model.onnx")
    assert np.array_equal(weight(read_model(snapshot / "model.onnx")), WEIGHT)
    (snapshot / "w.bin").symlink_to((blobs / "w.bin").rename(blobs / "0a1b"))
    assert np.array_equal(weight(read_model(snapshot / "model.onnx")), WEIGHT)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [({"offset": 1}, "too short"), ({"offset": -1}, "not a number"), ({"length": 8}, "needs 8,192 bytes")],
)
def test_bad_references(entries, cause, tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    with pytest.raises(ModelError, match=cause):
        opened(holding(external("w.bin", **entries)), tmp_path)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_file_for_each_tensor(tmp_path):
    import resource

    names = [f"w{index}" for index in range(400)]
    for name in names:
        (tmp_path / name).write_bytes(WEIGHT.tobytes())
    model = model_of(
        [helper.make_node("Sum", names, ["y"])], [], [info("y")], [external(n, n) for n in names]
    )
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert np.array_equal(opened(model, tmp_path).find_value("w399").tensor.array(), WEIGHT)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_model_past_the_limit_saves_with_external_data(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MAX_PROTO_BYTES", 30_000)
    graph = opened(everything(), tmp_path)
    assert saved(graph, tmp_path).ByteSize() < 30_000
    again = read_model(tmp_path / "saved.onnx")
    pairs = [(a.tensor, b.tensor) for a, b in zip(graph.values, again.values, strict=True) if a.tensor]
    assert len(pairs) == 8
    assert all(before.same_content(after) for before, after in pairs)


def test_weights_pass_through_little_memory(tmp_path):
    onnx.save(holding(numpy_helper.from_array(np.zeros(100 << 20, np.uint8), "w")), tmp_path / "model.onnx")
    tracemalloc.start()
    try:
        graph = read_model(tmp_path / "model.onnx")
        reading = tracemalloc.get_traced_memory()[1]
        write_model(graph, tmp_path / "model.onnx")
        writing = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reading < 2 << 20
    assert writing < 40 << 20


def test_place_points_at_weights_where_they_lie(tmp_path):
    graph = opened(holding(numpy_helper.from_array(WEIGHT, "w")), tmp_path)
    model = writer.to_proto(graph, lambda tensor: ("model.onnx", tensor.stored.offset, tensor.stored.size))
    (tmp_path / "thin.onnx").write_bytes(model.SerializeToString())
    assert model.ByteSize() < 300
    assert np.array_equal(run(tmp_path / "thin.onnx")[0], WEIGHT)


def test_a_failed_save_leaves_the_target_alone(tmp_path, monkeypatch):
    def full_disk(tensor):
        raise OSError(errno.ENOSPC, "No space left on device")

    graph = with_data(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(writer, "raw_chunks", full_disk)
    with pytest.raises(ModelError, match="No space left"):
        write_model(graph, tmp_path / "model.onnx")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_source_changed_in_place_is_not_saved(tmp_path):
    graph = with_data(tmp_path)
    (tmp_path / "w.bin").write_bytes(bytes(20_000))
    with pytest.raises(WeightsError, match="has changed"):
        saved(graph, tmp_path)
