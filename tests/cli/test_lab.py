import nbformat
import pytest

import explorer
from explorer.cli import main
from explorer.cli.lab import copy_tutorials, model_notebook
from tests.examples.refresh import TUTORIALS


def save_model(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    explorer.examples.conv_net().save(path)
    return str(path)


def test_copies_the_tutorials_and_keeps_edits(tmp_path):
    tour, second, *_ = copies = copy_tutorials(tmp_path / "new" / "folder")
    assert [each.read_bytes() for each in copies] == [each.read_bytes() for each in TUTORIALS]
    tour.write_text("edited")
    second.unlink()
    assert copy_tutorials(tour.parent) == copies
    assert tour.read_text() == "edited" and second.exists()


@pytest.mark.parametrize("name", ["model.onnx", "réseau d'été 1.ONNX"])
def test_a_models_notebook_opens_it_from_anywhere(tmp_path, monkeypatch, name):
    save_model(tmp_path / "models" / name)
    monkeypatch.chdir(tmp_path / "models")
    notebook = model_notebook(name, tmp_path / "notebooks")
    assert model_notebook(f"../models/{name}", tmp_path / "notebooks") == notebook
    monkeypatch.chdir(notebook.parent)
    names = {}
    exec(nbformat.read(notebook, as_version=4).cells[0].source, names)
    assert names["session"].graph.name == "conv_net"


def test_models_of_one_name_get_a_notebook_each_and_overwrite_nothing(tmp_path):
    (tmp_path / "model.ipynb").write_text("a user's own, and not even JSON")
    first, second = (save_model(tmp_path / folder / "model.onnx") for folder in "ab")
    made = [model_notebook(model, tmp_path).name for model in (first, second, first)]
    assert made == ["model-2.ipynb", "model-3.ipynb", "model-2.ipynb"]
    assert (tmp_path / "model.ipynb").read_text().startswith("a user's own")


def test_a_bad_model_is_reported_before_anything_starts(tmp_path, capsys):
    (tmp_path / "empty.onnx").touch()
    assert main(["lab", str(tmp_path / "empty.onnx"), "--dir", str(tmp_path / "notebooks")]) == 2
    assert "empty.onnx" in capsys.readouterr().err
    assert not (tmp_path / "notebooks").exists()
