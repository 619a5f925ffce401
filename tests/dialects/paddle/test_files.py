import json
import random
import shutil
import struct

import numpy as np
import pytest

import explorer
from explorer.dialects.paddle.parameters import parameter_chunks
from explorer.dialects.paddle.schema import messages
from explorer.ir.tensor import Tensor
from explorer.ir.validate import validate
from tests.dialects.paddle import models
from tests.helpers.json_mutation import mutated
from tests.helpers.shared import shared_files
from tests.passes.config.models import applied, points, scope

CORPUS = [
    each for name in ("*.pdmodel", "*.json", "*/__model__") for each in shared_files(f"corpus/paddle/{name}")
]
MADE = [
    (models.loop, "m.pdmodel"),
    (models.in_place, "m.pdmodel"),
    (models.counter, "m.pdmodel"),
    (models.pir_counter, "m.json"),
    (models.pir, "m.json"),
]


def content(path):
    data = path.read_bytes()
    return json.loads(data) if path.suffix == ".json" else messages.ProgramDesc.FromString(data)


def check_round_trip(path, target):
    graph = explorer.load(path)
    validate(graph.ir)
    graph.save(target)
    assert content(target) == content(path)
    if (parameters := path.with_suffix(".pdiparams")).exists():
        assert target.with_suffix(".pdiparams").read_bytes() == parameters.read_bytes()


@pytest.mark.parametrize("path", CORPUS)
def test_public_files_save_whole_infer_draw_and_survive_the_pipeline(path, tmp_path):
    check_round_trip(path, tmp_path / path.name)
    session = explorer.explore(path)
    session.run()
    validate(session.graph.ir)
    assert {problem.kind for problem in session.graph.problems} <= {"weights"}
    assert all(node.outputs[0].shape is not None for node in session.graph.nodes if node.outputs)
    session.export(tmp_path / "view.svg")
    session.graph.save(tmp_path / path.name)
    assert [node.op for node in explorer.load(tmp_path / path.name).nodes].count("fc") == sum(
        node.op == "fc" for node in session.graph.nodes
    )


@pytest.mark.parametrize(("make", "name"), MADE)
def test_sub_blocks_and_writes_in_place_save_whole(make, name, tmp_path):
    check_round_trip(make(tmp_path / name), tmp_path / f"copy_{name}")


def test_each_write_of_a_variable_is_a_value(tmp_path):
    graph = explorer.load(models.in_place(tmp_path / "m.pdmodel"))
    reads = [[each.name for each in node.inputs] for node in graph.nodes]
    assert reads == [[], ["x"], ["y@0"], ["y@0"], ["y@1", "keep"], ["y"]]


def test_an_input_that_is_overwritten_keeps_its_type(tmp_path):
    ops = [models.scale("x", "x", 2.0), models.scale("x", "y", 2.0)]
    graph = explorer.load(models.legacy(tmp_path / "m.pdmodel", [], ops))
    assert (graph.inputs[0].name, str(graph.inputs[0].type)) == ("x", "f32[?, 4]")


def test_what_a_body_writes_is_carried_through_its_owner(tmp_path):
    graph = explorer.load(models.loop(tmp_path / "m.pdmodel")).infer_shapes({"x": ["n", 4]})
    (loop,) = (node for node in graph.nodes if node.op == "while")
    assert [each.name.partition("@")[0] for each in loop.outputs] == ["go", "y", "i"]
    assert (graph.outputs[0].producer, str(graph.outputs[0].type)) == (loop, "f32[n, 4]")
    graph = explorer.load(models.pir(tmp_path / "m.json")).infer_shapes({"x": ["n", 4]})
    assert (graph.outputs[0].producer.op, graph.outputs[0].name, str(graph.outputs[0].type)) == (
        "if",
        "y",
        "f32[n, 4]",
    )


def test_a_value_that_outlives_its_variable_gets_another(tmp_path):
    session = explorer.explore(models.in_place(tmp_path / "m.pdmodel"))
    session.run()
    session.graph.save(tmp_path / "m.pdmodel")
    with explorer.Runner(explorer.load(tmp_path / "m.pdmodel")) as runner:
        (y,) = runner.infer({"x": models.X}).values()
    np.testing.assert_allclose(y, models.in_place_truth(models.X), rtol=1e-6)


def test_an_updated_parameter_is_a_variable_and_survives_the_pipeline(tmp_path):
    session = explorer.explore(models.counter(tmp_path / "m.pdmodel")).run()
    session.graph.save(tmp_path / "m.pdmodel")
    graph = explorer.load(tmp_path / "m.pdmodel")
    assert (list(graph.variables), [each.name for each in graph.inputs]) == (["b"], ["x"])
    assert not graph.infer_shapes().problems
    with explorer.Runner(graph) as runner:
        for factor in 1, 2, 4:
            y = runner.infer({"x": models.X})["y"]
            np.testing.assert_allclose(y, models.X @ models.WEIGHT + factor * models.BIAS, atol=1e-6)
        np.testing.assert_array_equal(runner.state["b"], 8 * models.BIAS)


def test_a_last_value_made_elsewhere_is_stored_in_its_parameter(tmp_path):
    ops = [
        *models.dense("x", "y", "product"),
        models.scale("b", "next", 2.0),
        models.op("assign", {"X": "next"}, {"Out": "b"}),
    ]
    variables = [models.variable("product"), models.variable("next", dims=[4])]
    session = explorer.explore(models.legacy(tmp_path / "m.pdmodel", variables, ops))
    step = session.apply(explorer.list_passes("onnx")["eliminate_identities"])
    assert [node.op for node in step.diff.removed] == ["assign"]
    step.graph.save(tmp_path / "m.pdmodel")
    assert list(explorer.load(tmp_path / "m.pdmodel").variables) == ["b"]


def test_parameters_are_found_as_each_version_saves_them(tmp_path):
    source = models.loop(tmp_path / "m.pdmodel")
    for layout in "__params__", "params", None:
        (folder := tmp_path / f"модель {layout}").mkdir()
        shutil.copy(source, folder / "__model__")
        (folder / "config.json").write_text("{}")
        if layout:
            shutil.copy(source.with_suffix(".pdiparams"), folder / layout)
        for name, data in () if layout else (("w", models.WEIGHT), ("b", models.BIAS)):
            (folder / name).write_bytes(b"".join(parameter_chunks({name: Tensor.of(data)})))
        np.testing.assert_array_equal(explorer.load(folder).value("w").constant, models.WEIGHT)


def test_a_ragged_parameter_is_read_past_its_offsets(tmp_path):
    path = models.loop(tmp_path / "m.pdmodel")
    data = path.with_suffix(".pdiparams").read_bytes()
    path.with_suffix(".pdiparams").write_bytes(struct.pack("<IQ3Q2Q", 0, 2, 16, 0, 4, 8, 0) + data[12:])
    np.testing.assert_array_equal(explorer.load(path).value("b").constant, models.BIAS)


def test_a_program_without_its_parameters_opens_and_says_so(tmp_path):
    path = models.loop(tmp_path / "m.pdmodel")
    other = models.loop(tmp_path / "other.pdmodel")
    path.with_suffix(".pdiparams").unlink()
    graph = explorer.load(path)
    assert "m.pdiparams: the parameter file is missing" in str(graph.problems[0])
    with pytest.raises(explorer.ExplorerError, match=r"the data of '[wb]' is missing"):
        graph.save(other)


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda data: data[:-1], "ends before the parameter 'w'"),
        (lambda data: data + data, "bytes follow"),
        (lambda data: data[40:], "'b'"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
    ],
)
def test_a_wrong_parameter_file_is_a_problem(damage, why, tmp_path):
    parameters = models.loop(tmp_path / "m.pdmodel").with_suffix(".pdiparams")
    parameters.write_bytes(damage(parameters.read_bytes()))
    graph = explorer.load(tmp_path / "m.pdmodel")
    assert "m.pdiparams: " in str(*graph.problems) and why in str(*graph.problems)
    assert all(value.tensor.missing for value in graph.ir.values if value.name in ("w", "b"))


def test_a_missing_parameter_of_no_fixed_size(tmp_path):
    scale = models.variable("s", dims=(-1,), persistable=True)
    ops = [models.op("elementwise_mul", {"X": "x", "Y": "s"}, {"Out": "y"}, axis=-1)]
    path = models.legacy(tmp_path / "m.pdmodel", [scale], ops)
    path.with_suffix(".pdiparams").unlink()
    session = explorer.explore(path)
    session.export(tmp_path / "m.svg")
    assert [problem.kind for problem in session.graph.problems] == ["weights"]
    with pytest.raises(explorer.ExplorerError, match="the data of 's' is missing"):
        session.graph.save(tmp_path / "again.pdmodel")


def test_a_missing_pir_parameter_of_no_fixed_size(tmp_path):
    document = models.pir_document()
    ops = document["program"]["regions"][0]["blocks"][0]["ops"]
    next(op for op in ops if op["#"] == "p")["O"]["TT"]["D"][1][0] = -1
    path = models.pir(tmp_path / "m.json", document)
    path.with_suffix(".pdiparams").unlink()
    session = explorer.explore(path)
    session.export(tmp_path / "m.svg")
    assert [problem.kind for problem in session.graph.problems] == ["weights"]


def test_one_form_is_not_saved_under_the_name_of_the_other(tmp_path):
    with pytest.raises(explorer.ExplorerError, match=r"is saved as \.json"):
        explorer.load(models.pir(tmp_path / "m.json")).save(tmp_path / "m.pdmodel")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_pir_reads_alike_as_editors_save_it(encoding, tmp_path):
    expected = str(explorer.load(models.pir(tmp_path / "m.json")))
    (tmp_path / "m.json").write_text(json.dumps(models.pir_document(), indent=2), encoding, newline="\r\n")
    assert str(explorer.load(tmp_path / "m.json")) == expected


def test_our_own_ops_save_as_custom_ops(tmp_path):
    b = explorer.GraphBuilder("paddle")
    fields = {"logical_type": "Warp", "language": "cuda", "function": "a\nb"}
    b.output(b.passthrough(b.input("x", "f32", ["n", 4]), name="y", outputs=[("f16", ["n", 2])], **fields))
    b.build().save(tmp_path / "a.pdmodel")
    node = explorer.load(tmp_path / "a.pdmodel").outputs[0].producer
    assert (node.op, dict(node.attrs), str(node.outputs[0].declared)) == ("Passthrough", fields, "f16[n, 2]")

    pir = models.pir(tmp_path / "m.json")
    for model, entry in (
        (explorer.examples.paddle_net(), scope("hidden")),
        (pir, points(["matmul_4"], ["add_5"])),
    ):
        graph = applied(model, tmp_path, entry | {"op": "Block", "custom_attributes": {"n": 2}}).graph
        graph.save(target := tmp_path / ("b.json" if model is pir else "b.pdmodel"))
        again = explorer.load(target).infer_shapes()
        assert [dict(node.attrs) for node in again.nodes if node.op == "Block"] == [{"n": 2}]
        assert again.outputs[0].shape[1] == graph.outputs[0].shape[1]


def exercise(path):
    """Whether the file was accepted. It may be refused, but only with our own error."""
    try:
        session = explorer.explore(path)
    except explorer.ExplorerError as error:
        assert path.stem in str(error)
        return False
    validate(session.graph.ir)
    str(session.graph)
    for name in "infer_shapes", "is_test", "simplify_dropout", "fuse_fc", "eliminate_dead_code":
        session.apply(name)
    try:
        session.graph.save(path.with_stem("saved"))
    except explorer.ExplorerError:
        return False
    return True


def test_damaged_pir_is_refused_or_works(tmp_path):
    source, document = random.Random(0), models.pir_document()
    accepted = [
        exercise(models.pir(tmp_path / "damaged.json", mutated(document, source))) for _ in range(600)
    ]
    assert 50 < sum(accepted) < 550


@pytest.mark.parametrize("suffix", [".pdmodel", ".pdiparams"])
def test_damaged_programs_and_parameters_are_refused_or_work(suffix, tmp_path):
    path, source, accepted = models.loop(tmp_path / "damaged.pdmodel"), random.Random(0), 0
    whole = path.with_suffix(suffix).read_bytes()
    for _ in range(600 if suffix == ".pdmodel" else 100):
        data, at = bytearray(whole), source.randrange(len(whole))
        data[at] = source.choice([0, 1, 2, 7, 255, ord("y"), data[at] ^ 1 << source.randrange(8)])
        path.with_suffix(suffix).write_bytes(data if source.random() < 0.9 else data[:at])
        accepted += exercise(path)
    assert accepted > 10


def test_deep_nesting_is_refused(tmp_path):
    def branch(index):
        return models.op("conditional_block", {"Cond": "x"}, {}, index)

    bodies = [(index, [], [branch(index + 2)] if index < 999 else []) for index in range(1000)]
    with pytest.raises(explorer.ExplorerError, match="nested more than"):
        explorer.load(models.legacy(tmp_path / "m.pdmodel", [], [branch(1)], *bodies))
