"""What every installed dialect must do. One that has no entry in `samples.py` fails."""

import random
import shutil
import sys
import zipfile
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.dialects.files import model_files
from explorer.ir.types import Type
from explorer.ir.validate import validate
from explorer.ops.meaning import meaning
from explorer.passes.emitter import Emitter, emitter
from explorer.plugins.dialect import DIALECTS, Dialect
from tests.plugins.samples import SAMPLES, X, Y


def marked(name):
    framework = name in SAMPLES and SAMPLES[name].read_by
    return pytest.param(name, marks=[pytest.mark.framework(framework)] if framework else [])


@pytest.fixture(params=list(map(marked, DIALECTS)))
def dialect(request):
    return DIALECTS[request.param]


@pytest.fixture
def sample(dialect):
    assert dialect.name in SAMPLES, f"the dialect '{dialect.name}' brings no sample"
    return SAMPLES[dialect.name]


@pytest.fixture
def model(sample, tmp_path):
    (tmp_path / "model").mkdir()
    return sample.make(tmp_path / "model")


@pytest.fixture
def file(model, sample, dialect):
    if "read" in sample.lacks:
        assert not (dialect.suffixes or dialect.other_suffixes or dialect.signature)
        pytest.skip("it has no files")
    return model


def work(graph):
    kinds = (graph.ir.nodes[node.id].kind for node in graph.nodes)
    return sorted(kind.name for kind in kinds if meaning(kind).category not in ("interface", "constant"))


def assert_computes(model, sample):
    if sample.runs:
        (result,) = explorer.Runner(model).infer({"x": X}).values()
        np.testing.assert_allclose(result, Y, rtol=1e-6)


def test_it_goes_by_the_name_of_its_entry_point(dialect, model):
    assert DIALECTS[dialect.name] is dialect
    assert explorer.load(model).dialect == dialect.name
    assert all(suffix == suffix.lower() for suffix in dialect.suffixes + dialect.other_suffixes)


def test_each_public_member_is_a_part_of_the_contract(dialect):
    """A type checker takes a misspelt part for a new one."""
    for part, contract in (dialect, Dialect), (dialect.emitter() or Emitter(dialect), Emitter):
        assert {name for name in dir(type(part)) if not name.startswith("_")} <= set(dir(contract))


def test_its_file_is_found_in_a_folder_and_in_upper_case(dialect, file):
    (file.parent / "config.json").write_text('{"graph": true}')
    (file.parent / "labels.xml").write_text("<labels/>")
    assert model_files(file.parent) == [file]
    assert explorer.load(file.parent).dialect == dialect.name
    assert explorer.load(file.rename(file.with_suffix(file.suffix.upper()))).dialect == dialect.name


def test_it_is_read_without_inference(file):
    graph = explorer.load(file)
    validate(graph.ir)
    assert graph.ir.inference is None and graph.ir.header.path == file and not graph.problems
    assert [value.name for value in (*graph.inputs, *graph.outputs)] == ["x", "y"]
    assert not explorer.compare(file, file).steps[1].diff


def test_it_is_drawn(dialect, model, tmp_path):
    session = explorer.explore(model)
    session.export(tmp_path / "picture.svg", depth=9)
    session.export(tmp_path / "page.html")
    assert all(op in (tmp_path / "picture.svg").read_text("utf-8") for op in work(session.graph)[-1:])
    assert dialect.title in str(session.graph.summary())


def test_shapes_are_inferred(model):
    graph = explorer.load(model).infer_shapes({"x": X.shape})
    assert (graph.outputs[0].shape, graph.outputs[0].dtype) == (Y.shape, Y.dtype)
    assert all(value.shape is not None for node in graph.nodes for value in node.outputs)
    assert not graph.problems


def test_it_is_saved_and_read_again(dialect, sample, model, tmp_path):
    graph, path = explorer.load(model), tmp_path / f"copy{sample.saved_as or model.suffix}"
    if "save" in sample.lacks:
        with pytest.raises(ExplorerError, match=f"{path.name}: .* {dialect.name} dialect cannot be saved"):
            graph.save(path)
        assert not path.exists()
        return
    graph.save(path)
    assert sample.saved_as or not explorer.compare(graph, path).steps[1].diff
    assert_computes(path, sample)
    with pytest.raises(ExplorerError, match=path.name):
        graph.save(path / "below a file" / path.name)


def test_the_default_passes_keep_its_results(sample, model):
    session = explorer.explore(model).run()
    validate(session.graph.ir)
    assert_computes(session.graph, sample)
    if "passes" in sample.lacks:
        assert [step.name for step in session.steps] == ["load", "infer_shapes"]
    elif "read" not in sample.lacks:
        assert any(step.rewrites for step in session.steps if step.name == "fold_constants")
    if sample.runs:
        assert session.verify({"x": X}).verdict == "equal"


def test_a_users_pass_rewrites_it(dialect, sample, model):
    session = explorer.explore(model)
    before = work(session.graph)

    @explorer.rewrite("maximum(x, _)" if "maximum" in before else "relu(x)")
    def twice(match, x):
        return match.op(match.node.op, match.op(match.node.op, x))

    if "rewrite" in sample.lacks:
        with pytest.raises(ExplorerError, match=f"can be added to a graph of the {dialect.name} dialect"):
            session.apply(twice)
        assert session.index == 0
        return
    assert len(work(session.apply(twice).graph)) == len(before) + 1
    assert_computes(session.graph, sample)
    assert work(session.undo().graph) == before


def test_it_runs(sample, model):
    assert_computes(model, sample)
    if "run" in sample.lacks:
        with pytest.raises(ExplorerError, match="no runtime"):
            explorer.Runner(model).infer({"x": X})
    elif not sample.runs:
        with pytest.raises(ExplorerError, match=rf"ir-explorer\[{sample.needs}\]"):
            explorer.Runner(model).infer({"x": X})


def test_its_state_ops_make_a_variable(dialect, sample, model):
    if "state" in sample.lacks:
        graph = explorer.load(model)
        with pytest.raises(ExplorerError, match=f"no variable can be added .* {dialect.name} dialect"):
            emitter(graph.ir).variable_reader("total", Type())
        assert explorer.explore(graph).apply("make_stateless").skipped.startswith("it is for ")
        return
    b = explorer.GraphBuilder(dialect.name)
    b.output(b.read_value("last", np.zeros(3, "f4"), dtype="f32", shape=[3]), "y")
    b.assign("last", b.input("x", "f32", [3]))
    variable = b.build().variables["last"]
    assert (variable.shape, len(variable.readers), len(variable.writers)) == ((3,), 1, 1)


def test_it_becomes_its_frameworks_object_and_back(dialect, sample, model):
    graph = explorer.load(model)
    if "object" in sample.lacks:
        with pytest.raises(ExplorerError, match=f"a {dialect.title} model has no object"):
            dialect.to_object(graph.ir)
    elif find_spec(package := dialect.object_packages[0]):
        import_module(package)
        again = explorer.load(dialect.to_object(graph.ir))
        assert again.dialect == dialect.name
        assert_computes(again, sample)
    else:
        with pytest.raises(ExplorerError, match=f"import {package} first"):
            dialect.to_object(graph.ir)
        assert package not in sys.modules


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><title>404</title>", "HTML page"),
        (b"\xff" * 300, ""),
        (b"some words\n", ""),
    ],
)
def test_a_file_that_is_no_model_is_refused_by_name(file, data, cause):
    file.write_bytes(data)
    with pytest.raises(ExplorerError, match=f"{file.name}.*{cause}"):
        explorer.load(file)


def test_a_zip_that_is_not_its_own_is_refused(dialect, file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", b"")
    with pytest.raises(ExplorerError, match=f"{file.name}.*{'' if dialect.signature else 'zip archive'}"):
        explorer.load(file)


def test_a_damaged_file_is_refused_or_works(file, tmp_path):
    data, chance = file.read_bytes(), random.Random(0)
    for number in range(60):
        damaged = bytearray(data[: chance.randrange(len(data))] if number % 3 == 0 else data)
        if number % 3:
            damaged[chance.randrange(len(data))] = chance.randrange(256)
        folder = shutil.copytree(file.parent, tmp_path / str(number))
        (folder / file.name).write_bytes(damaged)
        with suppress(ExplorerError):
            validate(explorer.load(folder / file.name).infer_shapes().ir)
