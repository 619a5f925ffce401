import json
import subprocess
import sys

import numpy as np
import pytest

import explorer
from explorer.cli import main
from tests.helpers.passes import ops


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "réseau 1.ONNX"
    explorer.examples.conv_net().save(path)
    return str(path)


def test_info(model, capsys):
    assert main(["info", model, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["ops"]["Conv"], found["inputs"]) == (
        2,
        [{"name": "image", "type": "f32[batch, 3, 32, 32]"}],
    )


def test_shapes_takes_input_shapes(model, capsys):
    assert main(["shapes", model, "--input", "image=5,3,32,32"]) == 0
    assert "f32[5, 10]" in capsys.readouterr().out


def test_run_takes_stated_equalities(tmp_path):
    b = explorer.GraphBuilder()
    first, second = (b.op("Shape", b.input(name, "f32", ["n"])) for name in "ab")
    b.output(b.op("Sub", first, second), "gap")
    b.build().save(source := tmp_path / "in.onnx")
    for options, left in ([], ["Shape", "Shape", "Sub"]), (["--equal", "n"], []):
        assert main(["run", str(source), *options, "--verify", "-o", str(tmp_path / "out.onnx")]) == 0
        assert ops(explorer.load(tmp_path / "out.onnx")) == left


def test_passes_lists_options(capsys):
    assert main(["passes"]) == 0
    assert "max_growth=65536" in capsys.readouterr().out


def test_run_verifies_and_saves(model, tmp_path, capsys):
    np.savez(tmp_path / "data.npz", image=np.ones((2, 3, 32, 32), np.float32))
    out = tmp_path / "out.onnx"
    assert (
        main(
            [
                "run",
                model,
                "--passes",
                "fuse_pad_conv",
                "--verify",
                "--inputs",
                str(tmp_path / "data.npz"),
                "-o",
                str(out),
            ]
        )
        == 0
    )
    assert "onnxruntime" in capsys.readouterr().out
    assert "Pad" not in ops(explorer.load(out))


def test_run_exits_with_1_and_saves_nothing_when_results_differ(model, tmp_path):
    explorer.rewrite("Relu(x)", name="wrong")(lambda match, x: match.op("Abs", x))
    assert main(["run", model, "--passes", "wrong", "--verify", "-o", str(tmp_path / "out.onnx")]) == 1
    assert not (tmp_path / "out.onnx").exists()


def test_run_exits_with_3_when_it_cannot_tell(tmp_path):
    b = explorer.GraphBuilder()
    b.output(b.op("Neg", b.op("Identity", b.op("Mine", b.input("x", "f32", [1]), domain="vendor"))), "y")
    b.build().save(tmp_path / "custom.onnx")
    explorer.rewrite("Mine(x)", name="drop")(lambda match, x: x)
    assert main(["run", str(tmp_path / "custom.onnx"), "--passes", "drop", "--verify"]) == 3


@pytest.mark.parametrize(
    ("name", "start"), [("a.html", b"<!"), ("a.svg", b"<"), ("a.png", b"\x89PNG"), ("a.dot", b"digraph")]
)
def test_export(model, tmp_path, name, start):
    assert main(["export", model, "-o", str(tmp_path / name)]) == 0
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("command", ["info", "shapes", "run", "lab"])
def test_a_bad_file_gets_one_line_and_exit_2(tmp_path, capsys, command):
    (path := tmp_path / "model.onnx").write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\n")
    assert main([command, str(path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "model.onnx" in line
    assert "LFS" in line


def test_help_loads_no_runtime_or_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "explorer", "--help"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "explorer.cli" in loaded
    assert not loaded & {"onnxruntime", "openvino", "sympy", "tensorflow", "paddle", "networkx", "ipywidgets"}
