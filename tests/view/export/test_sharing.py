"""What an export keeps to itself: the folders of this machine, and the bulk of a large model."""

import base64
import gzip
import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import explorer
from explorer import examples
from explorer.ir.weight_file import WeightFile
from explorer.widget.folders import without_folders
from tests.helpers.drawings import drawing, onnx_model


def recording(session, path):
    session.export(path)
    packed = re.search(r'id="explorer-recording">([^<]*)', path.read_text(encoding="utf-8"))[1]
    return gzip.decompress(base64.b64decode(packed)).decode()


def with_config(folder):
    examples.conv_net().save(folder / "model.onnx")
    entry = {"id": "nowhere", "match_kind": "scope", "instances": ["block1"]}
    (folder / "config.json").write_text(json.dumps([entry]))
    session = explorer.explore(folder / "model.onnx", [], transformations_config=folder / "config.json").run()
    session.pipeline = [
        explorer.get_pass("transformations_config").with_options(path="/elsewhere/private/b.json")
    ]
    return session


def without_weights(folder):
    examples.tiny_decoder().save(folder / "model.xml")
    (folder / "model.bin").unlink()
    session = explorer.explore(folder / "model.xml", ["infer_shapes", "fold_constants"]).run()
    session.verify()
    return session


def with_own_pass(folder):
    rule = f"lambda match, x, *, log={str(folder / 'log')!r}: x"
    source = f"import explorer\nexplorer.rewrite('Relu(x)', name='own')({rule})"
    (folder / "own.py").write_text(source)
    exec(compile(source, str(folder / "own.py"), "exec"), {})
    session = explorer.explore(examples.conv_net())
    session.apply("own", log=folder / "other.log")
    np.savez(folder / "inputs.npz", image=np.ones((1, 3, 32, 32), np.float32))
    session.verify(folder / "inputs.npz")
    session.verify(python=folder / "no python")
    return session


def with_properties(folder):
    model = onnx_model([("Relu", ["x"], "relu")])
    paths = {"unix": "/Users/private/nets/a.pt", "windows": "C:\\Users\\private\\nets\\a.pt"}
    helper.set_model_props(model, paths | {"trace": f'in\n{folder}/a.py, File "{sys.executable}"'})
    return explorer.explore(model)


def with_stacks(folder):
    """From machines whose folders this one knows nothing of."""
    model = onnx_model([("Relu", ["x"], "a"), ("Neg", ["a_out"], "b"), ("Abs", ["b_out"], "c")])
    files = "/gpfs/Jo private/a, private/a.py", "D:\\my private\\b.py", "\\\\nas\\private\\c.py"
    stack = "\n".join(f'File "{file}", line 3, in forward\n    x = f(x)' for file in files)
    notes = {
        "pkg.torch.onnx.stack_trace": stack,
        "checkpoint": "from /lustre/private/run7 and \\\\nas\\private\\run8",
        "long": "/pool/private/a.py " * 1000,
    }
    helper.set_metadata_props(model.graph.node[0], notes)
    model.graph.node[1].doc_string = "/cluster/the private one/net.py(18): forward\n"
    model.graph.node[2].attribute.append(helper.make_attribute("table", "/vault/private/vocab.txt"))
    model.doc_string = "Trained in /bigdisk/private/nets/"
    return explorer.explore(model)


@pytest.mark.parametrize(
    "opened", [with_config, without_weights, with_own_pass, with_properties, with_stacks]
)
def test_no_export_holds_a_folder(opened, tmp_path):
    folder = tmp_path / "private models"
    folder.mkdir()
    session = opened(folder)
    texts = [recording(session, tmp_path / "page.html")]
    for suffix in "html", "svg", "dot":
        session.export(tmp_path / f"out.{suffix}")
        texts.append((tmp_path / f"out.{suffix}").read_text(encoding="utf-8"))
    assert "…/" in str([json.loads(line) for line in texts[0].split("\n")])
    for secret in "private", tmp_path.name, sys.prefix, str(Path(explorer.__file__).parent):
        assert not any(secret in text for text in texts), secret


def test_names_that_look_like_paths_stay():
    session = explorer.explore(drawing([("Relu", ["x"], "/data/block/Relu")]))
    kept = json.dumps(
        ["Relu '/data/block/Relu'", "https://example.org/home/a/b", "ab/tmp/c==", "x:/2", "/a/b/c"]
    )
    assert without_folders(kept, session.ir) == kept
    assert without_folders('"/data/me/a.onnx: no /tmp/b"', session.ir) == '"…/a.onnx: no …/b"'


def test_the_page_of_a_large_model_reads_only_its_small_weights(tmp_path, monkeypatch):
    def stored(name, shape, offset):
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=shape, data_location="EXTERNAL")
        for key, value in {"location": "data", "offset": offset, "length": 4 * np.prod(shape)}.items():
            tensor.external_data.add(key=key, value=str(value))
        return tensor

    side = 12_000
    nodes = [("Transpose", ["w"], "t"), ("MatMul", ["x", "t_out"], "m"), ("Add", ["m_out", "b"], "y")]
    model = onnx_model(nodes, shape=(1, side))
    model.graph.initializer.extend([stored("b", [side], 0), stored("w", [side, side], 4 * side)])
    onnx.save(model, tmp_path / "model.onnx")
    with (tmp_path / "data").open("wb") as file:
        file.truncate(4 * side * (side + 1))
    session = explorer.explore(tmp_path / "model.onnx", ["fold_constants"]).run()
    assert [node.op for node in session.diff().removed] == ["Transpose"]
    sizes, read = [], WeightFile.read
    monkeypatch.setattr(WeightFile, "read", lambda file, at, size: sizes.append(size) or read(file, at, size))
    text = recording(session, tmp_path / "page.html")
    assert (sum(sizes), text.count('"histogram"'), '"unread":true' in text) == (4 * side, 1, True)
