"""Files as people keep them, and as they change while they are open."""

import multiprocessing
import os
import re
import shutil
import sys

import numpy as np
import onnx
import onnx.parser
import pytest

import explorer
from explorer import ExplorerError, examples
from tests.helpers.faults import contents

X = {"x": np.ones(4096, "f4")}


def answer(graph):
    with explorer.Runner(graph) as runner:
        return set(runner.infer(X)["y"].tolist())


def test_any_name_in_any_script(saved, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "мои 模型").mkdir()
    name = f"~/мои 模型/it's v1.2 #[final]{saved.suffix.upper()}"
    explorer.load(saved).save(name)
    session = explorer.explore(name).run()
    assert answer(session.steps[0].graph) == {6}
    repeated = {}
    exec(session.to_python(), repeated)
    assert str(repeated["session"].graph) == str(session.graph)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such names")
def test_a_name_that_is_not_utf_8(saved):
    explorer.load(saved).save(path := saved.with_stem(os.fsdecode(b"caf\xe9")))
    session = explorer.explore(path)
    assert answer(session.graph) == {6}
    session.export(page := saved.with_suffix(".html"))
    assert "<title>caf?" in page.read_text(encoding="utf-8")


def test_a_name_that_starts_with_a_tilde(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    explorer.load(saved).save(f"~old{saved.suffix}")
    assert answer(f"~old{saved.suffix}") == {6}


def test_a_folder_with_one_model_among_other_files(saved):
    for path in list(saved.parent.iterdir()):
        path.rename(path.with_stem("resnet50"))
    clutter = {"config.json": "{}", "labels.xml": "<labels/>", f"._resnet50{saved.suffix}": "\0\5"}
    for name, text in clutter.items():
        (saved.parent / name).write_text(text)
    assert answer(explorer.load(saved.parent)) == {6}
    assert [step.name for step in explorer.explore(saved.parent).steps] == ["load"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("<!DOCTYPE html><html>", "HTML page"),
    ],
)
def test_a_failed_download_never_passes_for_small_weights(text, cause, tmp_path):
    examples.accumulator().save(tmp_path / "model.xml")
    model = parsed("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }")
    (weight,) = model.graph.initializer
    weight.ClearField("float_data")
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value="model.bin")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "model.bin").write_text(text)
    for name in "model.xml", "model.onnx":
        session = explorer.explore(tmp_path / name).run()
        assert re.search(f"model.bin is an? {cause}", str(*session.graph.problems))
        session.export(tmp_path / "graph.svg")
        with pytest.raises(ExplorerError, match=r"model\.bin"):
            session.runner.infer()


def test_a_broken_link_is_named(tmp_path):
    (tmp_path / "model.onnx").symlink_to("blobs/123")
    with pytest.raises(ExplorerError, match=r"links to blobs.123, which is gone"):
        explorer.load(tmp_path / "model.onnx")


@pytest.mark.parametrize("how", ["deleted", "replaced"])
def test_a_model_that_goes_while_it_is_open_stays_whole(saved, how, tmp_path):
    session = explorer.explore(saved)
    if how == "deleted":
        shutil.rmtree(saved.parent)
    else:
        (examples.conv_net() if saved.suffix == ".onnx" else examples.accumulator()).save(saved)
    assert session.run().verify(X).verdict == "equal"
    session.steps[0].graph.save(tmp_path / saved.name)
    assert answer(tmp_path / saved.name) == answer(session.graph) == {6}


@pytest.mark.parametrize("keeps_time", [False, True] if os.name == "posix" else [False])
def test_a_model_overwritten_in_place_never_gives_other_weights(saved, keeps_time, tmp_path):
    session = explorer.explore(saved)
    assert set(session.runner.infer(X)["y"]) == {6}
    twos, fives = (np.full(4096, each, "f4").tobytes() for each in (2, 5))
    for path in saved.parent.iterdir():
        before = path.stat()
        path.write_bytes(path.read_bytes().replace(twos, fives))
        if keeps_time:
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for action in (
        lambda: session.runner.infer(X),
        lambda: session.apply("fold_constants"),
        lambda: session.graph.value("weight").constant,
        lambda: session.graph.save(tmp_path / saved.name),
    ):
        with pytest.raises(ExplorerError, match="has changed since it was opened"):
            action()
    assert not contents(tmp_path)
    assert session.apply("infer_shapes").graph.value("y").shape == (4096,)
    assert "image/svg+xml" in session._repr_mimebundle_()[0] or "image/png" in session._repr_mimebundle_()[0]
    session.export(tmp_path / "still.html")
    assert answer(saved) == {15}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_processes_read_the_right_weights(tmp_path):
    b = explorer.GraphBuilder()
    b.output(b.op("Sum", *(b.constant(np.full(4096, n, "f4"), f"w{n}") for n in range(4))), "y")
    b.build().save(tmp_path / "model.onnx")
    graph = explorer.load(tmp_path / "model.onnx")

    def read(n):
        assert all((graph.value(f"w{n}").constant == n).all() for _ in range(3000))

    children = [multiprocessing.get_context("fork").Process(target=read, args=(n,)) for n in range(4)]
    for child in children:
        child.start()
    assert [child.join() or child.exitcode for child in children] == [0] * 4


def test_a_save_replaces_only_a_regular_file(saved, tmp_path):
    graph, target = explorer.load(saved), tmp_path / saved.name
    with pytest.raises(ExplorerError, match="there is no folder"):
        graph.save(tmp_path / "absent" / saved.name)
    (tmp_path / "model.bin").write_text("precious")
    target.mkdir()
    with pytest.raises(ExplorerError, match="is a folder"):
        graph.save(target)
    if hasattr(os, "mkfifo"):
        target.rmdir()
        os.mkfifo(target)
        with pytest.raises(ExplorerError, match="no regular file"):
            graph.save(target)
    assert contents(tmp_path) == {"model.bin": b"precious"}


def test_a_write_protected_file_is_kept(saved, monkeypatch):
    graph, before = explorer.explore(saved).run().graph, contents(saved.parent)
    saved.chmod(0o444)
    # The superuser may write anything, so the answer that others get is supplied.
    monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o200))
    with pytest.raises(ExplorerError, match="is read-only"):
        graph.save(saved)
    assert contents(saved.parent) == before


def test_a_suffix_does_not_pass_for_a_conversion(tmp_path):
    with pytest.raises(ExplorerError, match="not converted to OpenVINO IR"):
        examples.conv_net().save(tmp_path / "model.xml")
    assert not contents(tmp_path)


def parsed(text):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18, "local": 1]> {text}')


def test_emptied_initializers_are_missing_and_not_equal(tmp_path):
    model = parsed("""g (float[n, 2] x) => (float[] y)
        <float[2, 2] a = {1, 2, 3, 4}, float[2, 2] b = {5, 6, 7, 8}>
        { p = MatMul(x, a)  q = MatMul(x, b)  y = Sub(p, q) }""")
    for tensor in model.graph.initializer:
        tensor.ClearField("float_data")
    onnx.save(model, tmp_path / "bare.onnx")
    session = explorer.explore(tmp_path / "bare.onnx").run()
    assert "no data for 2 of its initializers" in str(*session.graph.problems)
    assert [node.op for node in session.graph.nodes] == ["MatMul", "MatMul", "Sub"]
    assert str(session.graph.value("y").shape) == "n×2"
    with pytest.raises(ExplorerError, match=r"cannot be run.*missing"):
        session.runner.infer()
    session.steps[0].graph.save(tmp_path / "again.onnx")
    assert onnx.load(tmp_path / "again.onnx") == model


def test_missing_weights_are_no_problem_once_nothing_needs_them():
    model = parsed("g (float[2] x) => (float[2] y) <float[2] w = {1, 2}> { unread = Add(x, w)  y = Neg(x) }")
    model.graph.initializer[0].ClearField("float_data")
    session = explorer.explore(model)
    assert [problem.kind for problem in session.apply("infer_shapes").graph.problems] == ["weights"]
    session.step_rewrite()
    assert session.run().graph.problems == ()
    assert session.runner.infer({"x": [1, 2]})["y"].tolist() == [-1, -2]


@pytest.mark.parametrize(
    ("levels", "body", "cause"),
    [
        (101, "b = local.F{0}(a)", "more than 100 deep"),
        (40, "h = local.F{0}(a) b = local.F{0}(h)", "2,000,000"),
    ],
)
def test_calls_that_expand_without_end_are_refused(levels, body, cause):
    head = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    bodies = ["b = Relu(a)", *map(body.format, range(levels))]
    functions = "".join(f"{head} F{n} (a) => (b) {{ {each} }}" for n, each in enumerate(bodies))
    with pytest.raises(ExplorerError, match=cause):
        explorer.load(parsed(f"g (float x) => (float y) {{ y = local.F{levels}(x) }} {functions}"))


@pytest.mark.parametrize("shape", [[1] * 100, [2**40, 2**40], [0, 2**62, 2**62]])
def test_an_input_too_large_to_make_up_leaves_verification_undecided(shape):
    dims = ",".join(map(str, shape))
    session = explorer.explore(parsed(f"g (float[{dims}] x) => (float[] y) {{ t = Identity(x) y = Neg(t) }}"))
    report = session.run().verify()
    assert report.verdict == "undecided" and "no value can be made up" in str(report)
