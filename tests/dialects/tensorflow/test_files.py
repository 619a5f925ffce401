import json

import numpy as np
import pytest
from google.protobuf import text_format

import explorer
from explorer.dialects.tensorflow.containers import parse_file
from explorer.dialects.tensorflow.messages import messages
from explorer.ir.tensor import Tensor
from explorer.ir.validate import validate
from tests.dialects.tensorflow.models import F32, Net, branching, calling, counting, growing_loop
from tests.helpers.shared import shared_file, shared_files

CORPUS = [*shared_files("corpus/tensorflow/*.*"), *shared_files("corpus/tensorflow/*/saved_model.pb")]


def names(values):
    return [value.name for value in values]


@pytest.mark.parametrize("path", CORPUS)
def test_a_public_file_is_saved_as_it_was(path, tmp_path):
    explorer.load(path).save(tmp_path / path.name)
    assert parse_file(tmp_path / path.name).outermost == parse_file(path).outermost


@pytest.mark.parametrize("path", CORPUS)
def test_a_public_file_infers_draws_and_survives_its_pipeline(path, tmp_path):
    session = explorer.explore(path)
    before = session.graph.infer_shapes()
    session.export(tmp_path / "graph.svg")
    session.run()
    validate(session.graph.ir, cycles=True)
    assert not [problem for problem in session.graph.problems if problem.kind != "weights"]
    assert names(session.graph.inputs) == names(before.inputs)
    assert names(session.graph.outputs) == names(before.outputs)
    assert session.graph.variables.keys() == before.variables.keys()


def test_a_signature_gives_the_interface_and_its_names():
    graph = explorer.load(shared_file("corpus/tensorflow/dummy"))
    assert (names(graph.inputs), names(graph.outputs)) == (["input"], ["output"])
    assert graph.value("out").name == graph.value("output:0").name == "output"


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".PB"])
@pytest.mark.parametrize("build", [branching, growing_loop, calling, lambda: counting(True)])
def test_control_edges_loops_functions_and_variables_survive_saving(build, suffix, tmp_path):
    net = build()
    explorer.load(net.proto).save(tmp_path / f"m{suffix}")
    assert parse_file(tmp_path / f"m{suffix}").graph_def == net.proto
    assert names(explorer.load(tmp_path / f"m{suffix}").outputs) == ["y"]


def test_unknown_fields_survive(tmp_path):
    later = b"\xfa\x3f\x03new"
    (tmp_path / "m.pb").write_bytes(calling().proto.SerializeToString() + later)
    graph_def = branching().proto
    graph_def.node[0].MergeFromString(later)
    explorer.load(graph_def).save(tmp_path / "out.pb")
    assert later in (tmp_path / "out.pb").read_bytes()
    explorer.load(tmp_path / "m.pb").save(tmp_path / "out.pb")
    assert later in (tmp_path / "out.pb").read_bytes()


@pytest.mark.parametrize("name", ["graph.pb", "мой граф.pbtxt"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_text_is_read_whatever_its_name_marks_and_line_ends(name, line_end, tmp_path):
    text = "# a comment\n\n" + text_format.MessageToString(branching().proto)
    (tmp_path / name).write_bytes(text.replace("\n", line_end).encode("utf-8-sig"))
    assert len(explorer.load(tmp_path / name).nodes) == len(branching().proto.node)


def test_a_folder_holds_one_model_whatever_lies_beside_it(tmp_path):
    saved = messages.SavedModel(saved_model_schema_version=1, meta_graphs=[{"graph_def": calling().proto}])
    (tmp_path / "saved_model.pb").write_bytes(saved.SerializeToString())
    for name in "fingerprint.pb", "keras_metadata.pb":
        (tmp_path / name).write_bytes(b"\x08\x01")
    (tmp_path / "config.json").write_text(json.dumps({"layers": 2}))
    assert names(explorer.load(tmp_path).outputs) == ["y"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dtype: DT_FLOAT tensor_shape { dim { size: 3 } } float_val: 1 float_val: 2", [1, 2, 2]),
        ("dtype: DT_INT64 tensor_shape { dim { size: 2 } }", [0, 0]),
        ("dtype: DT_INT64 tensor_shape { } int64_val: 9007199254740993", 9007199254740993),
        (
            "dtype: DT_UINT64 tensor_shape { dim { size: 2 } } uint64_val: [1, 18446744073709551615]",
            [1, 2**64 - 1],
        ),
        ("dtype: DT_HALF tensor_shape { dim { size: 1 } } half_val: 15360", [1.0]),
        ("dtype: DT_COMPLEX64 tensor_shape { } scomplex_val: [1, 2]", 1 + 2j),
        ("dtype: DT_STRING tensor_shape { dim { size: 2 } } string_val: ['é', '\\377']", ["é", b"\xff"]),
        ("dtype: DT_INT8 tensor_shape { dim { size: 2 } } tensor_content: '\\377\\001'", [-1, 1]),
    ],
)
def test_every_spelling_of_a_tensor(text, expected):
    node = f"node {{ name: 'c' op: 'Const' attr {{ key: 'value' value {{ tensor {{ {text} }} }} }} }}"
    graph = explorer.load(text_format.Parse(node, messages.GraphDef()))
    assert graph.nodes[0].attrs["value"].array().tolist() == expected


@pytest.mark.parametrize(
    ("version", "op", "shape"),
    [(27, "Softmax", ()), (21, "Relu", None), (0, "Relu", ()), (0, "Softmax", None)],
)
def test_an_empty_shape_is_a_scalar_only_where_the_file_can_mean_that(version, op, shape):
    net = Net(version)
    net.op(op, net.input("x"))
    assert explorer.load(net.proto).inputs[0].shape == shape


def test_a_changed_body_gets_a_function_of_its_own(tmp_path):
    net = calling()
    session = explorer.explore(net.proto, pipeline=["eliminate_identities"])
    session.run()
    session.graph.save(tmp_path / "m.pb")
    graph = explorer.load(tmp_path / "m.pb")
    assert "Identity" not in {node.op for node in graph.ir.nodes}
    assert graph.infer_shapes().value("y").shape == (3,)


def test_new_input_shapes_are_saved_and_stale_stored_ones_are_not(tmp_path):
    net = Net()
    net.Relu(net.input("x", 2), name="y", _output_shapes=(explorer.load(branching().proto).value("x").shape,))
    explorer.load(net.proto).infer_shapes(inputs={"x": [7]}).save(tmp_path / "m.pb")
    graph = explorer.load(tmp_path / "m.pb").infer_shapes()
    assert graph.value("y").shape == (7,)
    assert not graph.problems


def test_a_colocation_with_a_removed_node_is_not_saved(tmp_path):
    net = Net()
    net.Relu(net.Identity(net.input("x", 2), name="gone"), _class=("loc:@gone",))
    session = explorer.explore(net.proto)
    session.apply("eliminate_identities").graph.save(tmp_path / "m.pbtxt")
    assert "gone" not in (tmp_path / "m.pbtxt").read_text()


def test_a_config_node_is_saved_with_the_graph_that_it_replaced(tmp_path):
    entry = {
        "id": "B",
        "match_kind": "scope",
        "instances": ["block1"],
        "op": "Softmax",
        "custom_attributes": {"n": 1},
    }
    (tmp_path / "config.json").write_text(json.dumps([entry]))
    session = explorer.explore(
        explorer.examples.tensorflow_net(), transformations_config=tmp_path / "config.json"
    )
    session.step().graph.save(tmp_path / "m.pb")
    graph = explorer.load(tmp_path / "m.pb").infer_shapes()
    (block,) = [node for node in graph.nodes if node.attrs.get("n") == 1]
    assert block.outputs[0].shape == (1, 8, 8, 8)
    assert not graph.problems


def test_a_huge_filled_constant_has_a_type_and_costs_nothing(tmp_path):
    net = Net()
    net.Add(net.input("x", 1), net.Const(dtype=F32, value=Tensor.of(np.float32([1]))), name="y")
    tensor = net.nodes[1].attr[1].value.tensor
    tensor.ClearField("tensor_content")
    tensor.tensor_shape.dim[0].size = 1 << 40
    session = explorer.explore(net.proto)
    session.run()
    assert session.graph.value("y").shape == (1 << 40,)
    session.graph.save(tmp_path / "m.pb")
    assert (tmp_path / "m.pb").stat().st_size < 1000
