"""The command's exit code can be trusted, whatever goes wrong around it."""

import os
import subprocess
import sys

import pytest

import explorer
from explorer import examples
from explorer.cli import main, steps

COMMAND = [sys.executable, "-c", "import sys, explorer.cli; sys.exit(explorer.cli.main())"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["info", ""],
        ["shapes", "{model}", "--input", "x=1,,2"],
        ["shapes", "{model}", "--why", "nothing"],
        ["run", "{model}", "--passes", "fold"],
        ["run", "{model}", "--inputs", "{model}"],
        ["run", "{model}", "--transformations-config", "{model}"],
        ["run", "{model}", "-o", "absent/{name}"],
        ["run", "{model}", "-o", ""],
        ["export", "{model}", "-o", "a.pdf"],
        ["export", "{model}", "-o", "absent/a.svg"],
        ["diff", "{model}"],
        ["diff", "{model}", "absent.onnx"],
        ["trace", "{model}", "paddle"],
    ],
    ids=" ".join,
)
def test_a_mistake_is_one_line_and_exit_2(arguments, saved, capsys, monkeypatch):
    monkeypatch.chdir(saved.parent)
    assert main([each.format(model=saved, name=saved.name) for each in arguments]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("explorer: ")


def test_a_fault_of_our_own_does_not_mean_different(saved, monkeypatch, capsys):
    monkeypatch.setattr(steps, "list_changes", None)
    assert main(["diff", str(saved), str(saved)]) == 2
    assert "TypeError" in capsys.readouterr().err


def test_output_that_cannot_hold_every_character(tmp_path):
    examples.conv_net().save(path := tmp_path / "模型.onnx")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([*COMMAND, "diff", path, path], env=environment, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"") and b"no change" in done.stdout


def test_a_closed_pipe_is_not_success(tmp_path):
    examples.conv_net().save(path := tmp_path / "a.onnx")
    reading, writing = os.pipe()
    os.close(reading)
    done = subprocess.run([*COMMAND, "run", path], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (2, b"")


def test_a_result_that_openvino_could_not_load_is_refused_in_one_line(tmp_path, capsys):
    b = explorer.GraphBuilder("openvino")
    x = b.input("x", "f32", [2, 3])
    b.output(b.op("ShapeOf", x), "size")
    b.output(b.op("Add", x, 2.0), "y")
    b.build().save(tmp_path / "a.xml")
    (tmp_path / "a.bin").unlink()
    assert main(["run", str(tmp_path / "a.xml"), "-o", str(tmp_path / "b.xml")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "a.bin is missing" in line
    assert not (tmp_path / "b.xml").exists()
