import re

import numpy as np
import openvino as ov
import openvino.opset15 as op
import pytest
from lxml import etree

import explorer
from explorer.dialects.files import read_model, write_model
from explorer.dialects.openvino import attributes
from explorer.dialects.openvino.constants import encoded
from explorer.dialects.openvino.records import BackEdge, PortLink, Slicing, op_kind
from explorer.dialects.openvino.writer import place_as_read, to_xml
from explorer.ir.dims import bounds
from explorer.ir.draft import Draft
from explorer.ir.extract import extract
from explorer.ir.records import Node, Value
from explorer.ir.tensor import Tensor
from explorer.ir.text import graph_text
from explorer.ir.types import Shape
from explorer.support.errors import ModelError, WeightsError
from tests.dialects.openvino.models import CORE, everything, graph_of, ints, model_of, parameter, run, saved
from tests.helpers.shared import shared_files

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 9


def as_openvino_sees_it(path, folder):
    again = saved(CORE.read_model(path), folder, "seen.xml")
    # OpenVINO numbers the names that it makes up with a counter of the process.
    return re.sub(r"_[0-9]+", "_", again.read_text(encoding="utf-8")).splitlines(), again.with_suffix(
        ".bin"
    ).read_bytes()


def content(path):
    """Every element and attribute, but those that say where bytes lie or only repeat a type."""
    found = []
    for element in etree.parse(path).iter(etree.Element):
        parent = element.getparent()
        if element.tag == "dim" or (parent is not None and parent.tag.endswith(("port_map", "back_edges"))):
            continue
        stated = {k: v for k, v in element.items() if k not in ("offset", "precision")}
        if "size" in stated and "shape" in stated:
            stated["shape"] = stated["shape"].replace(" ", "")
        if stated:
            found.append((element.tag, sorted(stated.items())))
    return sorted(found)


@pytest.mark.parametrize("path", shared_files("corpus/openvino_ir/*.xml"))
def test_corpus_survives_load_and_save(path, tmp_path):
    if "v6" in path.name:
        with pytest.raises(ModelError, match="IR v6"):
            read_model(path)
        return
    graph, target = read_model(path), tmp_path / "saved.xml"
    write_model(graph, target)
    assert graph_text(read_model(target)) == graph_text(graph)
    assert content(target) == content(path)
    try:
        expected = as_openvino_sees_it(path, tmp_path)
    except RuntimeError:
        assert graph.problems or any(not node.kind.version for node in graph.nodes)
    else:
        assert as_openvino_sees_it(target, tmp_path) == expected


def test_bodies_state_and_runtime_info_survive(tmp_path):
    source, target = saved(everything(), tmp_path), tmp_path / "saved.xml"
    write_model(read_model(source), target)
    assert content(target) == content(source)
    assert as_openvino_sees_it(target, tmp_path) == as_openvino_sees_it(source, tmp_path)
    assert len(set(etree.parse(target).xpath("//@offset"))) == len(
        set(etree.parse(source).xpath("//@offset"))
    )


def test_what_is_read():
    graph = read_model(everything())
    assert [graph.values[value].name for value in graph.main.inputs] == ["flag", "x"]
    assert [graph.values[value].name for value in graph.main.outputs] == [f"out{n}" for n in range(5)]
    assert [bounds(dim) for dim in graph.find_value("x").declared.shape] == [(1, 8), (3, 3), (4, 4)]
    assert graph.find_value("a,b") is graph.find_value('<"名前">') is graph.find_value("scaled")
    assert graph.header.properties["config/levels"] == "3 & 4"
    iterator = next(node for node in graph.nodes if node.op == "TensorIterator")
    assert iterator.attrs["port_map"].inputs == (PortLink(0, 0, Slicing(1, -1, 0, -1, 1)), PortLink(1, 1))
    assert iterator.attrs["back_edges"] == (BackEdge(0, 1),)
    loop = next(node for node in graph.nodes if node.op == "Loop")
    assert PortLink(None, 0, None, "current_iteration") in loop.attrs["port_map"].inputs


def test_a_port_without_dims_is_a_scalar_only_where_that_is_certain():
    x, y = parameter("x", [2, 3]), parameter("y", [-1, -1])
    graph = graph_of([op.reduce_sum(x, ints(0, 1)), op.relu(op.squeeze(y))], [x, y])
    assert [graph.type(value).shape for value in graph.main.outputs] == [(), None]


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("strides", "2", (2,)),
        ("new_axis_mask", "", ()),
        ("pads_begin", "1, 0", (1, 0)),
        ("activations", "sigmoid, tanh", ("sigmoid", "tanh")),
        ("transpose_a", "False", False),
        ("transpose_b", "1", True),
        ("axis", "-2", -2),
        ("eps", "1e-05", 1e-5),
        ("max", "inf", float("inf")),
        ("variable_id", "007", "007"),
        ("equation", "ij,jk->ik", "ij,jk->ik"),
        ("shape", "", Shape()),
        ("shape", "...", None),
    ],
)
def test_attributes(name, text, value):
    decoded = attributes.decode(name, text, standard=True)
    assert (decoded, type(decoded)) == (value, type(value))
    assert attributes.decode(name, attributes.encode(name, value), standard=True) == value


@pytest.mark.parametrize(
    ("element", "values"),
    [
        ("u1", [1, 0, 0, 1, 1, 0, 1, 1, 1]),
        ("u2", [1, 2, 3, 0, 1]),
        ("u3", [1, 2, 3, 4, 5, 6, 7, 0, 7]),
        ("u4", [1, 15, 7]),
        ("i4", [1, -8, 7]),
        ("u6", [1, 2, 63, 33, 5]),
        ("f4e2m1", [1.0, -6.0, 0.5]),
        ("f8e4m3", [448.0, -0.5]),
        ("f8e5m2", [1.5, -4.0]),
        ("f8e8m0", [4.0, 0.25]),
        ("bf16", [1.5, -2.0]),
        ("boolean", [True, False]),
        ("string", ["ab", "", "cdé"]),
    ],
)
def test_element_types_decode_and_encode_as_openvino_does(element, values):
    if element == "string":
        constant = op.constant(np.array(values))
    else:
        constant = ov.op.Constant(getattr(ov.Type, element), ov.Shape([len(values)]), values)
    tensor = next(value.tensor for value in graph_of([constant], []).values)
    array = tensor.array()
    assert (array.view(np.uint8) if array.dtype.names else array).tolist() == values
    assert encoded(Tensor.of(array)) == tensor.stored.read()


def test_the_empty_constant_that_plugins_give_an_absent_operand(tmp_path):
    source = saved(model_of([op.constant(np.zeros(0, np.float32))], []), tmp_path)
    source.write_text(source.read_text().replace('element_type="f32"', 'element_type="dynamic"'))
    write_model(read_model(source), tmp_path / "saved.xml")
    assert 'element_type="dynamic" shape="0"' in (tmp_path / "saved.xml").read_text()


def test_xml_can_point_at_the_original_weights(tmp_path):
    source = saved(everything(), tmp_path)
    (tmp_path / "other.xml").write_bytes(to_xml(read_model(source), place_as_read))
    model = CORE.read_model(tmp_path / "other.xml", source.with_suffix(".bin"))
    for ours, theirs in zip(run(model, True, X), run(everything(), True, X), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def with_sum_replaced(graph):
    """x + 1 becomes x * 5, by records that a pass would make: no meta, no types, clashing names."""
    draft, old = Draft(graph), next(node for node in graph.nodes if node.op == "Add")
    const, five, tensor = next(graph.lineage.node_ids), next(graph.lineage.value_ids), Tensor.of(5, "f4")
    draft.put_value(five, Value(five, "x", const, tensor=tensor))
    draft.put_node(const, Node(const, "x", op_kind("Const", "opset1"), (), (five,), {"value": tensor}))
    attrs = {"auto_broadcast": "numpy"}
    draft.put_node(
        old.id, Node(old.id, "", op_kind("Multiply", "opset1"), (old.inputs[0], five), old.outputs, attrs)
    )
    draft.put_block(0, graph.main._replace(inputs=graph.main.inputs[::-1], outputs=graph.main.outputs[::-1]))
    return draft.freeze()


def two_sums():
    x, y = parameter("x", [-1]), parameter("y", [-1])
    return model_of([op.add(x, np.float32(1)), op.subtract(y, np.float32(2))], [x, y])


def assert_edited(path):
    model = CORE.read_model(path)
    assert [port.get_names() for port in (*model.inputs, *model.outputs)] == [
        {"y"},
        {"x"},
        {"out1"},
        {"out0"},
    ]
    assert [out.tolist() for out in run(model, np.float32([7]), np.float32([3]))] == [[5], [15]]


def test_an_edited_graph_saves_validly(tmp_path):
    write_model(with_sum_replaced(read_model(two_sums())), tmp_path / "edited.xml")
    assert_edited(tmp_path / "edited.xml")


def test_a_part_of_a_graph_gets_its_own_interface(tmp_path):
    graph = read_model(everything())
    write_model(extract(graph, [graph.find_value("scaled").id]), tmp_path / "part.xml")
    [scaled] = run(CORE.read_model(tmp_path / "part.xml"), X)
    np.testing.assert_array_equal(scaled, X * np.arange(4) + np.arange(4))


def test_without_weights_nothing_is_invented_or_lost(tmp_path):
    source = saved(two_sums(), tmp_path)
    weights = source.with_suffix(".bin").rename(tmp_path / "elsewhere")
    graph = read_model(source)
    assert [(problem.kind, "model.bin" in problem.message) for problem in graph.problems] == [
        ("weights", True)
    ]
    with pytest.raises(WeightsError, match="missing"):
        next(value.tensor for value in graph.values if value.tensor).array()
    with pytest.raises(ModelError, match=r"edited\.xml.*model\.bin is missing.*1 new constant \('x'"):
        write_model(with_sum_replaced(graph), tmp_path / "edited.xml")
    assert not list(tmp_path.glob("edited*"))
    write_model(extract(graph, graph.main.outputs[1:]), tmp_path / "part.xml")
    assert not (tmp_path / "part.bin").exists()
    weights.rename(tmp_path / "part.bin")
    assert run(CORE.read_model(tmp_path / "part.xml"), np.float32([7]))[0].tolist() == [5]
    with pytest.raises(ModelError, match="paired"):
        write_model(graph, tmp_path / "part.xml")


def test_saving_over_the_source_keeps_the_open_graph_readable(tmp_path):
    source = saved(two_sums(), tmp_path)
    graph = read_model(source)
    write_model(with_sum_replaced(graph), source)
    assert_edited(source)
    write_model(graph, source)
    assert [out.tolist() for out in run(CORE.read_model(source), np.float32([7]), np.float32([3]))] == [
        [8],
        [1],
    ]


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: ("\n\n" + text).encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("<dim>", "<!-- size --><dim> ").encode(),
    ],
)
def test_files_as_editors_save_them(respell, tmp_path):
    source = saved(everything(), tmp_path)
    folder = tmp_path / "мои модели"
    folder.mkdir()
    (folder / "MY MODEL.XML").write_bytes(respell(source.read_text(encoding="utf-8")))
    (folder / "MY MODEL.BIN").write_bytes(source.with_suffix(".bin").read_bytes())
    assert graph_text(read_model(folder)) == graph_text(read_model(source))


def test_links_into_a_cache_of_blobs(tmp_path):
    source = saved(two_sums(), tmp_path)
    for suffix, blob in (".xml", "3f9a"), (".bin", "77c1"):
        (tmp_path / f"linked{suffix}").symlink_to(source.with_suffix(suffix).rename(tmp_path / blob))
    assert not read_model(tmp_path / "linked.xml").problems


def test_a_graph_saved_before_inference_reads_back_without_false_scalars(tmp_path):
    b = explorer.GraphBuilder("openvino")
    b.output(b.op("ReLU", b.op("ReLU", b.input("x", "f32", [2, 3]))), "y")
    b.build().save(tmp_path / "model.xml")
    graph = explorer.load(tmp_path / "model.xml")
    assert graph.value("y").shape is None
    assert not graph.infer_shapes().problems


@pytest.mark.parametrize(
    ("attrs", "cause"), [({"two words": 1}, "named 'two words'"), ({"table": Tensor.of([1])}, "is a tensor")]
)
def test_attributes_that_the_format_cannot_hold_are_refused(attrs, cause, tmp_path):
    draft = Draft(read_model(two_sums()))
    node = next(node for node in draft.nodes if node.op == "Add")
    draft.put_node(node.id, node._replace(attrs=attrs))
    with pytest.raises(ModelError, match=cause):
        write_model(draft.freeze(), tmp_path / "model.xml")


def test_a_model_whose_only_constant_is_empty_runs(tmp_path):
    x = parameter("x", [3])
    write_model(graph_of([op.add(op.constant(np.zeros((0, 3), np.float32)), x)], [x]), tmp_path / "model.xml")
    assert (tmp_path / "model.bin").stat().st_size  # Else the next line would take the test run down.
    assert run(CORE.read_model(tmp_path / "model.xml"), X[0, 0, :3])[0].shape == (0, 3)
