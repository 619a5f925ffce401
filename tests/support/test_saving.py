"""A save never replaces bytes that another model may use."""

import os
import shutil
import stat
import struct

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import explorer
from explorer import ExplorerError
from explorer.dialects.paddle.parameters import parameter_chunks
from explorer.dialects.tensorflow.messages import messages
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape
from tests.dialects.onnx.models import WEIGHT, external, holding, run
from tests.dialects.openvino.models import CORE
from tests.dialects.paddle import models as paddle_models
from tests.dialects.tensorflow.models import F32, Net
from tests.helpers.faults import contents


def onnx_file(path, fill):
    """A model with external data, which returns `fill`."""
    path.parent.mkdir(exist_ok=True)
    model = holding(numpy_helper.from_array(np.full(2048, fill, "f4"), "w"))
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")
    return path


@pytest.fixture
def filled(tmp_path_factory):
    return lambda fill: explorer.load(onnx_file(tmp_path_factory.mktemp("source") / "m.onnx", fill))


def onnx_answer(path):
    return run(path)[0][0]


@pytest.mark.parametrize("backup", ["backup.onnx", "model.onnx.bak", ".hidden", "model.textproto"])
def test_copies_of_an_onnx_model_keep_their_weights(backup, filled, tmp_path):
    path = onnx_file(tmp_path / "model.onnx", 0)
    copies = [tmp_path / f"{backup[0]}{number}{backup[1:]}" for number in range(2)]
    for fill in range(1, 6):
        if fill <= len(copies):
            onnx.save(onnx.load(path, load_external_data=False), copies[fill - 1])
        filled(fill).save(path)
        assert onnx_answer(path) == fill
    for fill, copy in enumerate(copies):
        assert onnx_answer(onnx.load(copy)) == fill


def test_an_onnx_model_that_is_put_back_finds_its_weights(filled, tmp_path):
    path = onnx_file(tmp_path / "model.onnx", 0)
    original = path.read_bytes()
    for fill in range(1, 5):
        previous = path.read_bytes()
        for _ in range(2):
            filled(fill).save(path)
    for data, fill in (previous, 3), (original, 0):
        path.write_bytes(data)
        assert onnx_answer(path) == fill


def test_onnx_data_files_do_not_pile_up(filled, tmp_path):
    path = tmp_path / "model.onnx"
    (tmp_path / "model.onnx.1.data").write_text("precious")
    for _ in range(3):
        filled(0).save(path)
    assert sorted(contents(tmp_path)) == ["model.onnx", "model.onnx.1.data", "model.onnx.data"]
    for fill in range(1, 8):
        filled(fill).save(path)
    assert len(contents(tmp_path)) == 5 and contents(tmp_path)["model.onnx.1.data"] == b"precious"


def test_new_data_does_not_stand_in_for_what_a_neighbour_lacks(filled, tmp_path):
    (tmp_path / "old.onnx").write_bytes(holding(external("model.onnx.data")).SerializeToString())
    filled(1).save(tmp_path / "model.onnx")
    assert explorer.load(tmp_path / "old.onnx").problems and onnx_answer(tmp_path / "model.onnx") == 1


def scaling(factor):
    b = explorer.GraphBuilder("openvino")
    b.output(b.op("Multiply", b.input("x", "f32", [2048]), b.constant(np.full(2048, factor, "f4"))), "y")
    return b.build()


def openvino_answer(*paths):
    return CORE.compile_model(CORE.read_model(*paths), "CPU")(np.ones(2048, "f4"))[0][0]


@pytest.mark.parametrize("xml", [None, "<labels/>"])
def test_an_unrelated_bin_file_is_kept(xml, tmp_path):
    (tmp_path / "net.bin").write_bytes(bytes(100_000))
    if xml:
        (tmp_path / "net.xml").write_text(xml)
    before = contents(tmp_path)
    with pytest.raises(ExplorerError, match=r"would replace net\.bin"):
        scaling(2).save(tmp_path / "net.xml")
    assert contents(tmp_path) == before


def test_a_bin_file_that_an_onnx_model_shares_is_kept(tmp_path):
    scaling(2).save(tmp_path / "net.xml")
    (tmp_path / "net.onnx").write_bytes(holding(external("net.bin")).SerializeToString())
    with pytest.raises(ExplorerError, match=r"net\.bin, which net\.onnx may use"):
        scaling(3).save(tmp_path / "net.xml")
    assert onnx_answer(tmp_path / "net.onnx") == 2


@pytest.mark.parametrize(
    ("backup", "linked"), [("old.xml", False), ("old.xml", True), ("net.xml.bak", False)]
)
def test_a_copy_of_the_xml_keeps_its_weights(backup, linked, tmp_path):
    path, weights = tmp_path / "net.xml", tmp_path / "net.bin"
    scaling(2).save(path)
    shutil.copy(path, tmp_path / backup)
    if linked:
        (tmp_path / "old.bin").symlink_to("net.bin")
    explorer.load(path).save(path)
    assert weights.stat().st_size == WEIGHT.nbytes
    for factor in 3, 4, 5:
        scaling(factor).save(path)
        assert (openvino_answer(path), weights.stat().st_size) == (factor, 2 * WEIGHT.nbytes)
    (tmp_path / backup).replace(path)
    assert openvino_answer(path) == 2


def test_one_path_takes_openvino_models_with_and_without_constants(tmp_path):
    b = explorer.GraphBuilder("openvino")
    b.output(b.op("Negative", b.input("x", "f32", [2048])), "y")
    for graph, answer in (scaling(2), 2), (b.build(), -1), (scaling(3), 3), (scaling(4), 4):
        graph.save(tmp_path / "net.xml")
        assert openvino_answer(tmp_path / "net.xml") == answer
    assert (tmp_path / "net.bin").stat().st_size == WEIGHT.nbytes


def paddle_file(folder, fill):
    folder.mkdir()
    path = paddle_models.loop(folder / "m.pdmodel")
    tensors = {"w": Tensor.of(np.full((4, 4), fill, "f4")), "b": Tensor.of(paddle_models.BIAS)}
    path.with_suffix(".pdiparams").write_bytes(b"".join(parameter_chunks(tensors)))
    return path


def table(entries):
    """A checkpoint's index: a LevelDB table with one block of short entries."""

    def block(pairs):
        return b"".join(bytes([0, len(k), len(v)]) + k + v for k, v in pairs) + struct.pack("<II", 0, 1)

    data = block(entries)
    index = block([(b"~", bytes([0, len(data)]))])
    footer = bytes([0, 0, len(data) + 5, len(index)]).ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)
    return data + bytes(5) + index + bytes(5) + footer


def tensorflow_file(folder, fill):
    folder.mkdir()
    net = Net()
    variable = net.VariableV2(name="w", dtype=F32, shape=Shape([4]))
    net.Assign(
        variable, net.RestoreV2(*(np.array(each, object) for each in ("m", ["w"], [""])), dtypes=(F32,))
    )
    net.Relu(variable, name="y")
    (folder / "m.meta").write_bytes(messages.MetaGraphDef(graph_def=net.proto).SerializeToString())
    entry = messages.BundleEntryProto(dtype=1, shape={"dim": [{"size": 4}]}, size=16)
    header = messages.BundleHeaderProto(num_shards=1)
    (folder / "m.index").write_bytes(
        table([(b"", header.SerializeToString()), (b"w", entry.SerializeToString())])
    )
    (folder / "m.data-00000-of-00001").write_bytes(np.full(4, fill, "f4").tobytes())
    return folder / "m.meta"


def stored_fill(path):
    values = explorer.load(path).ir.values
    (tensor,) = (value.tensor for value in values if value.name in ("w", "w/saved") and value.tensor)
    return tensor.array().flat[0]


@pytest.mark.parametrize("make", [paddle_file, tensorflow_file])
def test_weights_that_go_by_name_are_replaced_only_with_their_one_model(make, tmp_path):
    path = make(tmp_path / "target", 1)
    two, three = (explorer.load(make(tmp_path / str(fill), fill)) for fill in (2, 3))
    explorer.load(path).save(path)
    two.save(path)
    assert stored_fill(path) == 2
    backup = shutil.copy(path, path.with_stem("backup"))
    two.save(path)
    for cause in f"which {backup.name} may use", "belongs to no model":
        before = contents(path.parent)
        with pytest.raises(ExplorerError, match=cause):
            three.save(path)
        assert contents(path.parent) == before
        path.unlink(missing_ok=True)


def test_the_two_forms_of_a_paddle_program_share_their_parameters(tmp_path):
    path = paddle_file(tmp_path / "target", 1)
    other = paddle_models.pir(path.with_suffix(".json"))
    before = contents(path.parent)
    with pytest.raises(ExplorerError, match=f"which {other.name} may use"):
        explorer.load(paddle_file(tmp_path / "new", 2)).save(path)
    assert contents(path.parent) == before


def test_a_short_checkpoint_is_a_problem_and_takes_no_other_models_values(tmp_path):
    path = tensorflow_file(tmp_path / "short", 1)
    path.with_suffix(".data-00000-of-00001").write_bytes(b"cut")
    graph = explorer.load(path)
    assert "is too short" in str(*graph.problems)
    with pytest.raises(ExplorerError, match="would be paired"):
        graph.save(tensorflow_file(tmp_path / "other", 2))


def test_a_saved_model_takes_its_assets_and_unread_variables_along(tmp_path):
    meta = tensorflow_file(tmp_path / "old", 1)
    saved_model = messages.SavedModel(meta_graphs=[messages.MetaGraphDef.FromString(meta.read_bytes())])
    files = {
        "saved_model.pb": saved_model.SerializeToString() + b"\xfa\x3f\x03new",
        "variables/variables.index": table([(b"", b"\x08\x01"), (b"w", b"\x08\x07")]),  # A string.
        "variables/variables.data-00000-of-00001": b"text",
        "assets/vocabulary.txt": b"cat",
    }
    for name, data in files.items():
        (tmp_path / "old" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "old" / name).write_bytes(data)
    graph = explorer.load(tmp_path / "old/saved_model.pb")
    (tmp_path / "new").mkdir()
    for name, cause in ("plain.pb", "values of its variables"), ("saved_model.pbtxt", "only the binary form"):
        with pytest.raises(ExplorerError, match=cause):
            graph.save(tmp_path / "new" / name)
    for _ in range(2):
        graph.save(tmp_path / "new/saved_model.pb")
        assert {name: (tmp_path / "new" / name).read_bytes() for name in files} == files


def saved_model_text(folder, rest):
    path = folder / "saved_model.pbtxt"
    path.write_text(f'meta_graphs {{ graph_def {{ node {{ name: "x" op: "Placeholder" }} }} {rest} }}')
    return path


def packed(name, fields):
    value = f"value {{ [type.googleapis.com/{name}] {{ {fields} }} }}"
    return f'collection_def {{ key: "assets" value {{ any_list {{ {value} }} }} }}'


def test_a_saved_model_in_text_keeps_its_saver_and_collections(tmp_path):
    rest = "saver_def { sharded: true } " + packed("tensorflow.AssetFileDef", 'filename: "words"')
    path = saved_model_text(tmp_path, rest)
    explorer.load(path).save(path)
    assert "sharded: true" in path.read_text()
    assert 'filename: "words"' in path.read_text()


@pytest.mark.parametrize("rest", ["from_the_future { a: 1 }", packed("vendor.Note", "a: 1")])
def test_text_with_unknown_fields_opens_but_is_not_saved_without_them(rest, tmp_path):
    path = saved_model_text(tmp_path, rest)
    text, graph = path.read_text(), explorer.load(path)
    with pytest.raises(ExplorerError, match="unknown fields, which would be lost"):
        graph.save(path)
    assert path.read_text() == text


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot flush a folder")
def test_everything_is_on_the_disk_before_a_rename(saved, monkeypatch):
    graph, flushed, renamed = explorer.load(saved), {}, []
    rename = os.replace

    def flush(descriptor):
        status = os.fstat(descriptor)
        flushed["folder" if stat.S_ISDIR(status.st_mode) else status.st_ino] = status.st_size
        renamed.clear()

    def replace(source, target):
        status = os.stat(source)
        assert "folder" in flushed
        assert source.suffix != ".partial" or flushed[status.st_ino] == status.st_size
        renamed.append(rename(source, target))

    monkeypatch.setattr(os, "fsync", flush)
    monkeypatch.setattr(os, "replace", replace)
    graph.save(saved)
    assert flushed and not renamed
