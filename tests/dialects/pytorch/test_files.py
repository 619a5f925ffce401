"""Opening archives, good and bad, without torch."""

import json
import os
import pickle
import random
import subprocess
import sys
import zipfile
from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.ir.validate import validate
from tests.dialects.pytorch.archives import Archive, Ref, meta
from tests.dialects.pytorch.stored import FOLDER
from tests.helpers.json_mutation import mutated

WEIGHT = np.arange(2400, dtype="f4").reshape(40, 60)


def linear(weight=WEIGHT):
    a = Archive()
    x = a.input("x", "n", weight.shape[1])
    return a.output(
        a.op("linear.default", "y", ["n", len(weight)], input=x, weight=a.weight("fc.weight", weight))
    )


def weight_of(path):
    return explorer.load(path).ir.find_value("fc.weight").tensor


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_opening_and_rewriting_import_no_torch_and_read_no_weight(tmp_path):
    code = f"""
import sys, explorer
from explorer.ir.weight_file import WeightFile
read = WeightFile.read
WeightFile.read = lambda self, offset, size: read(self, offset, size) if size < 100 else sys.exit("read")
explorer.explore({str(linear().save(tmp_path / "a.pt2"))!r}).step()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("dtype", ["f4", ml_dtypes.bfloat16, "i1", bool])
def test_a_weight_goes_by_its_path_and_reads_as_written(tmp_path, compression, dtype):
    path = linear(weight := WEIGHT.astype(dtype)).save(tmp_path / "a.pt2", compression)
    np.testing.assert_array_equal(weight_of(path).array(), weight, strict=True)
    assert explorer.load(path).ir.find_value("p_fc_weight").name == "fc.weight"


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_weights_that_are_views_of_one_storage_differ(tmp_path, compression):
    a, square = linear(), WEIGHT[:, :40]
    views = {"left": ([60, 1], 0), "turned": ([1, 60], 0), "right": ([60, 1], 20)}
    for name, (strides, offset) in views.items():
        a.weight(name, square)
        a.config[name] |= {"path_name": "weight_0", "tensor_meta": meta([40, 40], "f4", strides, offset)}
    graph = explorer.load(a.save(tmp_path / "a.pt2", compression)).ir
    left, turned, right = (graph.find_value(name).tensor for name in views)
    for tensor, wanted in (left, square), (turned, square.T), (right, WEIGHT[:, 20:]):
        np.testing.assert_array_equal(tensor.array(), wanted)
    assert not left.same_content(turned)


def test_a_program_is_known_by_its_content_whatever_its_name(tmp_path):
    assert explorer.load(linear().save(tmp_path / "model.pt")).dialect == "pytorch"


def test_nodes_tell_their_modules_and_source():
    graph = explorer.load(FOLDER / "images.pt2")
    norm = next(node for node in graph.nodes if node.op == "batch_norm")
    assert norm.scope == ("layers.0.1",)
    assert [each.class_name.rpartition(".")[2] for each in norm.modules] == [
        "Images",
        "Sequential",
        "BatchNorm2d",
    ]
    assert (norm.source[0].file, norm.source[-1].file) == ("programs.py", "batchnorm.py")
    assert "F.batch_norm" in norm.source[-1].code and "batch_norm" in norm.metadata["torch_fn"]
    fused = explorer.explore(graph).run().graph
    assert "batch_norm" not in [node.op for node in fused.nodes]
    assert fused.node("conv2d").scope == ("layers.0.0",)


def test_codes_tell_their_quantisation():
    graph = explorer.load(FOLDER / "rarer.pt2")
    whole = graph.node("quantize_per_tensor").outputs[0].quantization
    assert (whole.scale, whole.zero_point, whole.limits) == (np.float32(0.05), 3, (-100, 100))
    # Its scales are a constant once the copy of them has been folded.
    sliced = explorer.explore(graph).run().graph.node("dequantize_per_channel").inputs[0].quantization
    assert (sliced.axis, sliced.scale.shape, sliced.zero_point.any()) == (1, (4,), False)


def test_branches_loops_and_wrappers_have_bodies():
    graph = explorer.load(FOLDER / "flow.pt2").ir
    assert {node.op: list(node.bodies) for node in graph.nodes if node.bodies} == {
        "cond": ["true_graph", "false_graph"],
        "while_loop": ["cond_graph", "body_graph"],
        "map_impl": ["body_graph"],
        "wrap_with_autocast": ["body"],
    }
    inlined = explorer.explore(FOLDER / "flow.pt2").run().graph
    narrow = inlined.outputs[-1].producer.inputs[0].producer
    assert (narrow.op, narrow.version, narrow.outputs[0].dtype) == ("linear", 0, ml_dtypes.bfloat16)


@pytest.mark.parametrize("name", ["state", "state_core"])
def test_buffers_that_are_written_to_are_variables(name):
    graph = explorer.load(FOLDER / f"{name}.pt2").infer_shapes()
    statistics = {"norm.running_mean", "norm.running_var", "norm.num_batches_tracked"}
    assert set(graph.variables) == {"total", "last", "quiet", "ring", *statistics}
    assert (graph.variables["ring"].shape, len(graph.outputs), graph.problems) == ((4, 3), 4, ())


def test_a_write_through_a_view_reaches_later_readers_alone(tmp_path):
    a = Archive()
    x = a.op("neg.default", "base", [2, 3], self=a.input("x", 2, 3))
    before = a.op("relu.default", "before", [2, 3], self=x)
    kept = a.op("dropout.default", "kept", [2, 3], input=x, p=0.5, train=False)
    a.op("zero_.default", "zeroed", [3], self=a.op("select.int", "row", [3], self=kept, dim=0, index=1))
    a.output(before).output(a.op("relu.default", "after", [2, 3], self=x))
    graph = explorer.explore(a.save(tmp_path / "a.pt2")).run().graph
    assert [node.op for node in graph.nodes] == ["neg", "relu", "select.int", "zero_", "write_back", "relu"]
    assert [output.producer.inputs[0].producer.op for output in graph.outputs] == ["neg", "write_back"]


def test_an_input_that_is_written_to_is_also_returned(tmp_path):
    a = Archive()
    a.op("add_.Tensor", "grown", [2], self=(cache := a.input("cache", 2)), other=1)
    a.output(a.op("neg.default", "y", [2], self=cache))
    assert [each.name for each in explorer.load(a.save(tmp_path / "a.pt2")).outputs] == ["y", "grown"]


def test_passes_keep_away_from_what_an_unknown_op_may_write_to(tmp_path):
    a = Archive()
    a.weight("other", np.zeros(2, "f4"))
    a.output(a.op("add.Tensor", "sum", [2], self=a.input("x", 2), other=Ref("p_other")))
    held = a.weight("held", np.zeros(2, "f4"), "buffer")
    a.output(a.op("neg.default", "before", [2], self=held))
    a.output(
        a.op(
            "torch.ops.vendor.bump.default",
            "bumped",
            [2],
            x=a.op("view.default", "v", [2], self=held, size=[2]),
        )
    )
    a.output(a.op("neg.default", "after", [2], self=held))
    graph = explorer.load(a.save(tmp_path / "a.pt2"))
    assert explorer.explore(graph).run().graph.to_text() == graph.infer_shapes().to_text()


def test_an_archive_of_torch_2_5_opens_and_says_that_its_weights_are_unavailable():
    graph = explorer.load(FOLDER / "old.pt2")
    (problem,) = graph.problems
    assert "7 weights are unavailable" in str(problem) and "pickle" in str(problem)
    assert graph.infer_shapes({graph.inputs[0].name: [2, 2, 31]}).outputs[0].shape == (2, 45)
    assert graph.node("conv1d").scope == ("0",)
    with pytest.raises(ExplorerError, match=r"old\.pt2 holds them as a pickle"):
        explorer.explore(graph).run().runner.infer()


@pytest.mark.parametrize("form", ["one weight", "all weights", "no folder"])
def test_no_pickle_is_loaded(tmp_path, form):
    a, trap = linear(), pickle.dumps(Trap(tmp_path / "sprung"))
    a.members |= {"data/sample_inputs/model.pt": trap, "data/weights/weight_0": trap}
    a.config["fc.weight"]["use_pickle"] = True
    if form == "all weights":
        a.members |= {"data/weights/model_weights_config.json": None, "data/weights/model.pt": trap}
    path = a.save(tmp_path / "a.pt2")
    if form == "no folder":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("serialized_exported_program.json", json.dumps(a.program))
            archive.writestr("serialized_state_dict.pt", trap)
    session = explorer.explore(path).run()
    assert "1 weight is unavailable" in str(session.graph.problems[0])
    with pytest.raises(ExplorerError, match="pickle"):
        weight_of(path).array()
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize("text", ["__import__('os').mkdir({!r})", "Symbol('n', a=open({!r}, 'w')) + 9**9**9"])
def test_a_formula_is_parsed_and_never_evaluated(tmp_path, text):
    a = Archive()
    a.output(a.op("relu.default", "y", [3], self=a.input("x", text.format(str(tmp_path / "sprung")))))
    assert str(explorer.load(a.save(tmp_path / "a.pt2")).inputs[0].shape) == "?"
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a.members.update({"data/weights/weight_0": None}), "holds no data"),
        (lambda a: a.members.update({"data/weights/weight_0": b""}), "holds no data"),
        (lambda a: a.members.update({"data/weights/weight_0": b"1234"}), "too little data"),
        (lambda a: a.members.update({"byteorder": b"big"}), "encoding"),
        (lambda a: a.config["fc.weight"].update(path_name="../../../outside"), "holds no data"),
        (
            lambda a: a.config["fc.weight"].update(tensor_meta=meta([40, 60], "f4", [60, 1], 1)),
            "too little data",
        ),
        (
            lambda a: a.config["fc.weight"].update(tensor_meta=meta([40, 60], "f4", [-60, 1])),
            "too little data",
        ),
        (lambda a: a.config["fc.weight"].update(tensor_meta=meta([60, 40])), "other types"),
        (lambda a: a.config.clear(), "does not list"),
    ],
)
def test_a_weight_that_cannot_be_read_is_missing_and_not_made_up(tmp_path, change, cause):
    change(a := linear())
    graph = explorer.load(path := a.save(tmp_path / "a.pt2"))
    assert cause in str(graph.problems[0]) and weight_of(path).missing
    assert graph.infer_shapes().outputs[0].shape[1] == 40


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda a: a.members.update({"models/model.json": None}), "has no models/model.json"),
        (lambda a: a.members.update({"models/model.json": None, "data.pkl": b""}), "it is a checkpoint"),
        (
            lambda a: a.members.update({"models/model.json": None, "data/aotinductor/m/m.so": b""}),
            "AOTInductor",
        ),
        (lambda a: a.members.update({"models/model.json": b'{"graph_mod'}), "model.json is damaged"),
        (lambda a: a.members.update({"models/model.json": b"[" * 100_000}), "model.json is damaged"),
        (lambda a: a.program["schema_version"].update(major=99), "version 99"),
        (lambda a: a.graph.pop("nodes"), "damaged.*nodes"),
        (lambda a: a.graph["inputs"].pop(0), "linear 'y': 'x' is read before anything makes it"),
        (lambda a: a.graph["nodes"].append(a.graph["nodes"][0]), "'y' is made twice"),
        (lambda a: a.graph["nodes"][0]["inputs"][0].update(arg={"as_novel": 1}), "unknown kind 'as_novel'"),
        (lambda a: a.graph["tensor_values"].update(y=meta([-3])), "'y' has the impossible shape"),
    ],
)
def test_a_bad_archive_is_refused_with_its_cause(tmp_path, change, cause):
    change(a := linear())
    with pytest.raises(ExplorerError, match=rf"a\.pt2: .*{cause}"):
        explorer.load(a.save(tmp_path / "a.pt2"))


def test_a_truncated_archive_is_refused(tmp_path):
    path = linear().save(tmp_path / "a.pt2")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ExplorerError, match=r"a\.pt2: .*truncated"):
        explorer.load(path)


@pytest.mark.parametrize("name", ["flow", "state", "aliases"])
def test_a_program_with_any_part_changed_is_refused_or_works(name, tmp_path):
    with zipfile.ZipFile(FOLDER / f"{name}.pt2") as source:
        members = {each: source.read(each) for each in source.namelist()}
    program, chance = next(each for each in members if each.endswith("model.json")), random.Random(0)
    for number in range(20):
        with zipfile.ZipFile(path := tmp_path / f"{number}.pt2", "w") as archive:
            for key, data in members.items():
                archive.writestr(
                    key, json.dumps(mutated(json.loads(data), chance)) if key == program else data
                )
        with suppress(ExplorerError):
            graph = explorer.load(path).infer_shapes()
            validate(graph.ir)
            assert all(isinstance(node.scope, tuple) for node in graph.nodes) and graph.to_text()


def test_saving_is_refused_and_says_what_to_do(tmp_path):
    with pytest.raises(ExplorerError, match=r"copy\.pt2: .* cannot be saved.*torch\.export\.save"):
        explorer.load(FOLDER / "state.pt2").save(tmp_path / "copy.pt2")


def test_example_inputs_are_for_modules_alone():
    with pytest.raises(ExplorerError, match="args can be given only with a module"):
        explorer.explore(FOLDER / "state.pt2", args=(1,))
