"""External data, missing weights, and files that change."""

import errno
import hashlib
import os
import shutil
import sys
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import explorer
from explorer.dialects.files import read_model, write_model
from explorer.dialects.onnx import data_file, writer
from explorer.support.errors import ModelError, WeightsError
from tests.dialects.onnx.models import (
    WEIGHT,
    everything,
    external,
    holding,
    info,
    model_of,
    opened,
    run,
    saved,
)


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


def test_the_data_of_training_information_moves_too(tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    model = holding(numpy_helper.from_array(WEIGHT[:2], "w"))
    model.training_info.add().algorithm.initializer.append(external("w.bin", "momentum"))
    graph = opened(model, tmp_path)
    (tmp_path / "w.bin").unlink()
    (tensor,) = saved(graph, tmp_path).training_info[0].algorithm.initializer
    assert np.array_equal(numpy_helper.to_array(tensor), WEIGHT)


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
    assert_unread(opened(holding(external(location.format(tmp_path))), folder), "outside the model's folder")


def assert_unread(graph, cause):
    (problem,) = graph.problems
    assert problem.kind == "weights" and cause in problem.message
    with pytest.raises(WeightsError, match=cause):
        weight(graph)
    with pytest.raises(explorer.ExplorerError, match="cannot be run"):
        explorer.Runner(explorer.Graph(graph)).infer()


def test_a_runtime_never_follows_a_reference_that_we_did_not(tmp_path):
    (tmp_path / "secret").write_bytes(np.float32(7).tobytes())
    value = external((tmp_path / "secret").relative_to(tmp_path.anchor).as_posix())
    value.dims[0] = 1
    fill = helper.make_node("ConstantOfShape", ["n"], ["y"], value=value)
    (tmp_path / "model").mkdir()
    graph = opened(
        model_of([fill], [info("n", [1], onnx.TensorProto.INT64)], [info("y")]), tmp_path / "model"
    )
    with pytest.raises(explorer.ExplorerError, match=r"cannot be run.*secret is missing"):
        explorer.Runner(explorer.Graph(graph)).infer({"n": [2]})


def in_hub(hub, name, data, shared):
    """Where huggingface_hub puts a download: in the repository's blobs, or linked from there to the store."""
    digest = hashlib.sha256(data).hexdigest()
    blob, link = hub / "models--a--b/blobs" / digest, hub / "models--a--b/snapshots/0123/onnx" / name
    stored = hub / "blobs" / digest[:2] / digest if shared else blob
    for path in stored, blob, link:
        path.parent.mkdir(parents=True, exist_ok=True)
    stored.write_bytes(data)
    if shared:
        (hub / "blobs/.huggingface-shared-blobs").write_text("1\n")
        blob.symlink_to(os.path.relpath(stored, blob.parent))
    link.symlink_to(os.path.relpath(blob, link.parent))
    return link


@pytest.mark.parametrize("shared_model", [False, True])
@pytest.mark.parametrize("shared_data", [False, True])
def test_the_hugging_face_cache(shared_model, shared_data, tmp_path):
    hub = tmp_path / "hub"
    path = in_hub(hub, "model.onnx", holding(external("model.onnx_data")).SerializeToString(), shared_model)
    data = in_hub(hub, "model.onnx_data", WEIGHT.tobytes(), shared_data)
    (tmp_path / "linked.onnx").symlink_to(path)
    for source in path, path.parent, tmp_path / "linked.onnx":
        graph = explorer.load(source)
        assert np.array_equal(explorer.Runner(graph).infer()["y"], WEIGHT)
    for target in tmp_path / "copy.onnx", path:
        explorer.load(path).save(target)
        assert np.array_equal(run(target)[0], WEIGHT)
    assert data.is_symlink() and data.read_bytes() == WEIGHT.tobytes()


def test_the_cache_opens_no_other_door(tmp_path):
    hub, model = tmp_path / "hub", holding(external("w.bin"))
    path = in_hub(hub, "model.onnx", model.SerializeToString(), True)
    (hub / "token").write_bytes(WEIGHT.tobytes())
    path.with_name("w.bin").symlink_to(hub / "token")
    assert_unread(read_model(path), "outside the model's folder")
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "w.bin").symlink_to(in_hub(hub, "private", WEIGHT.tobytes(), True))
    assert_unread(opened(model, folder), "outside the model's folder")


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
    [({"offset": 1}, "too short"), ({"offset": -1}, "no number"), ({"length": 8}, "short for the shape")],
)
def test_bad_references(entries, cause, tmp_path):
    (tmp_path / "w.bin").write_bytes(WEIGHT.tobytes())
    model = holding(external("w.bin", **entries))
    assert_unread(graph := opened(model, tmp_path), cause)
    assert saved(graph, tmp_path) == model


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
    shutil.copy(tmp_path / "model.onnx", tmp_path / "other.onnx")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(data_file, "raw_chunks", full_disk)
    with pytest.raises(ModelError, match="No space left"):
        write_model(graph, tmp_path / "other.onnx")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_source_changed_in_place_is_not_saved(tmp_path):
    graph = with_data(tmp_path)
    (tmp_path / "w.bin").write_bytes(bytes(20_000))
    with pytest.raises(WeightsError, match="has changed"):
        saved(graph, tmp_path)
