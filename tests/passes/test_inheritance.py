"""What a file says beside the computation outlives the rewrites."""

import numpy as np
import onnx
import pytest
from lxml import etree
from onnx import helper, numpy_helper, parser

import explorer
from explorer.dialects.paddle.schema import messages as paddle_messages
from explorer.dialects.tensorflow.messages import messages as tensorflow_messages
from tests.dialects.openvino.models import CORE, ov
from tests.helpers.passes import normal
from tests.helpers.shared import shared_file

HEAD = '<ir_version: 10, opset_import: ["": 18, "my": 1]>'


def noted(text):
    """Each node has a doc string and metadata that name its first output."""
    model = parser.parse_model(HEAD + text)
    for node in model.graph.node:
        note(node, node.output[0])
    return model


def note(proto, name):
    proto.doc_string = f"about {name}"
    helper.set_metadata_props(proto, {"scope": name, f"only {name}": "yes"})


def notes(proto):
    return proto.doc_string, {entry.key: entry.value for entry in proto.metadata_props}


def annotate(graph, **scales):
    for name, scale in scales.items():
        entry = graph.quantization_annotation.add(tensor_name=name)
        entry.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=scale)


def annotations(graph):
    listed = graph.quantization_annotation
    return {entry.tensor_name: entry.quant_parameter_tensor_names[0].value for entry in listed}


def saved(model, tmp_path, pipeline=None):
    explorer.explore(model, pipeline=pipeline).run().graph.save(tmp_path / "out.onnx")
    onnx.checker.check_model(tmp_path / "out.onnx", full_check=True)
    return onnx.load(tmp_path / "out.onnx").graph


def test_the_reported_model(tmp_path):
    graph = saved(shared_file("faults/rewrite-drops-metadata.onnx"), tmp_path)
    assert [notes(node) for node in graph.node] == [
        ("where it came from", {"namespace": f"block/make_{name}"}) for name in "yz"
    ]
    assert annotations(graph) == {"z": "step"}
    assert "step" in [each.name for each in graph.initializer]


def test_a_fused_node_has_the_notes_of_all_its_parts(tmp_path):
    model = noted("g (float[2,2] x, float[2,2] w) => (float[2,2] y) { m = MatMul(x, w)  y = Add(m, x) }")
    (gemm,) = saved(model, tmp_path).node
    assert notes(gemm) == ("about y", {"scope": "y", "only y": "yes", "only m": "yes"})


@pytest.mark.parametrize("width", [2, 600])
def test_a_folded_weight_has_the_notes_of_the_weight_and_the_nodes(width, tmp_path):
    model = noted(f"""g (float[1,{width}] x) => (float[1,{width}] y) {{
        t = Transpose(w)  i = Identity(t)  y = MatMul(x, i) }}""")
    model.graph.initializer.append(numpy_helper.from_array(normal(width, width), "w"))
    note(model.graph.initializer[0], "w")
    (weight,) = saved(model, tmp_path).initializer
    assert notes(weight) == ("about w", {"scope": "w", "only w": "yes", "only t": "yes", "only i": "yes"})


def test_scaled_weights_keep_their_notes(tmp_path):
    model = noted("""g (float[1,1,2] x) => (float[1,1,2] y) <float[1,1,1] w = {2}, float[1] s = {3}> {
        c = Conv(x, w)  y = BatchNormalization(c, s, s, s, s) }""")
    note(model.graph.initializer[0], "w")
    assert [each.doc_string for each in saved(model, tmp_path).initializer] == ["about w", "about c"]


def test_a_users_nodes_inherit_too(tmp_path):
    @explorer.rewrite("Neg(x)", name="spell_out_negation")
    def rule(match, x):
        return match.op("Sub", match.op("Mul", x, 0.0), x)

    graph = saved(noted("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path, [rule])
    assert [each.doc_string for each in (*graph.node, *graph.initializer)] == ["about y"] * 3


def test_inlined_nodes_keep_their_notes_and_gain_those_of_the_call(tmp_path):
    model = noted("""g (float[2] x) => (float[2] y) { y = my.F(x) }
        <domain: "my", opset_import: ["": 18]> F (a) => (c) { b = Sin(a)  c = Cos(b) }""")
    note(model.functions[0].node[0], "b")
    assert [notes(node) for node in saved(model, tmp_path).node] == [
        ("about b", {"scope": "b", "only b": "yes", "only y": "yes"}),
        ("about y", {"scope": "y", "only y": "yes"}),
    ]


def test_a_decided_branch_brings_its_annotations(tmp_path):
    model = noted("""g (float[2] x) => (float[2] y) <bool c = {1}> {
        y = If(c) <then_branch = t () => (float[2] q) <float s = {2}> { p = Sin(x)  q = Cos(p) },
                   else_branch = e () => (float[2] r) { r = Abs(x) }> }""")
    annotate(model.graph.node[0].attribute[0].g, p="s")
    graph = saved(model, tmp_path)
    assert [node.doc_string for node in graph.node] == ["about y"] * 2
    assert (annotations(graph), [each.name for each in graph.initializer]) == ({"p": "s"}, ["s"])


def test_annotations_and_notes_pass_to_the_equal_value(tmp_path):
    model = noted("""g (float[2] x) => (float[2] y) <float one = {1}, float twin = {1}, float[2] b> {
        k = Constant<value_float = 2.0>()
        a = Sin(x)  b = Identity(a)  c = Add(b, one)  d = Add(c, twin)  y = Cos(d) }""")
    note(model.graph.value_info[-1], "b")
    annotate(model.graph, b="twin", c="k")
    graph = saved(model, tmp_path)
    assert [node.op_type for node in graph.node] == ["Constant", "Sin", "Add", "Add", "Cos"]
    assert annotations(graph) == {"a": "twin", "c": "k"}
    assert "twin" in [each.name for each in graph.initializer]
    assert {each.name: each.doc_string for each in graph.value_info}["a"] == "about b"


def test_values_that_are_annotated_differently_stay_apart(tmp_path):
    model = noted("""g (float[2] x) => (float[2] y) <float s = {1}, float t = {2}, float[1,2] w = {1, 2}> {
        a = Sin(x)  b = Sin(x)  c = Identity(b)  v = Transpose(w)  d = Add(a, c)  e = Add(d, v)
        y = MatMul(x, e) }""")
    scales = {"a": "s", "b": "t", "c": "s", "w": "t"}
    annotate(model.graph, **scales)
    graph = saved(model, tmp_path)
    assert (len(graph.node), annotations(graph)) == (7, scales)


def test_an_annotation_goes_with_its_tensor(tmp_path):
    model = noted("g (float[2] x) => (float[2] y) <float s = {1}> { dead = Sin(x)  y = Cos(x) }")
    annotate(model.graph, dead="s")
    assert not annotations(saved(model, tmp_path))


def test_openvino_keeps_runtime_info_and_tensor_names(tmp_path):
    op = ov.opset13
    x = op.parameter([2, 3, 4], np.float32, name="x")
    first = op.transpose(x, [1, 0, 2])
    second = op.transpose(first, [0, 2, 1])
    twins, folded = [op.sin(second) for _ in "ab"], op.negative(op.constant(normal(2)))
    last = op.add(op.add(*twins), folded)
    named = {"first": first, "second": second, "a": twins[0], "b": twins[1], "folded": folded, "y": last}
    for name, node in named.items():
        node.output(0).set_names({name})
        node.friendly_name = name
    ov.save_model(ov.Model([last], [x]), tmp_path / "in.xml", compress_to_fp16=False)
    document = etree.parse(tmp_path / "in.xml")
    for layer in document.iterfind(".//layer"):
        info, name = etree.SubElement(layer, "rt_info"), layer.get("name")
        etree.SubElement(info, "attribute", name="fused_names", version="0", value=name)
        etree.SubElement(info, "user_data", name="scope", value=name)
    document.write(tmp_path / "in.xml")
    explorer.explore(tmp_path / "in.xml").run().graph.save(tmp_path / "out.xml")
    layers = etree.parse(tmp_path / "out.xml").iterfind(".//layer")
    said = {layer.get("name"): layer.xpath("rt_info/*/@value") for layer in layers}
    assert said["second"] == ["first, second", "second"]
    assert all(said.values())
    model = CORE.read_model(tmp_path / "out.xml")
    names = [node.output(0).names for node in model.get_ops()]
    assert all(each in names for each in ({"second"}, {"folded"}, {"a", "b"}))
    assert model.output(0).names == {"y"}


def test_tensorflow_keeps_devices_and_debug_info(tmp_path):
    explorer.examples.tensorflow_net().save(tmp_path / "in.pb")
    proto = tensorflow_messages.GraphDef.FromString((tmp_path / "in.pb").read_bytes())
    for node in proto.node:
        node.device = "/device:CPU:0"
        node.experimental_debug_info.original_node_names.append(node.name)
    (tmp_path / "in.pb").write_bytes(proto.SerializeToString())
    session = explorer.explore(tmp_path / "in.pb").run()
    session.graph.save(tmp_path / "out.pb")
    nodes = tensorflow_messages.GraphDef.FromString((tmp_path / "out.pb").read_bytes()).node
    work = [node for node in nodes if node.op not in ("Placeholder", "Identity", "Const")]
    assert {node.op for node in work} - {node.op for node in proto.node}
    assert {node.device for node in work} == {"/device:CPU:0"}
    assert all(node.experimental_debug_info.original_node_names for node in work)


def test_paddle_keeps_the_calibrated_range_of_a_fused_result():
    b = explorer.GraphBuilder("paddle")
    x = b.op("matmul", b.input("x", "f32", [4, 4]), normal(4, 4), out_threshold=1.0)
    b.output(b.op("elementwise_add", x, normal(4), axis=-1, out_threshold=2.0), "y")
    (node,) = explorer.explore(b.build()).apply("fuse_fc").graph.search("op:fc")
    assert node.attrs["out_threshold"] == 2


def test_paddle_keeps_scopes(tmp_path):
    explorer.examples.paddle_net().save(tmp_path / "m.pdmodel")
    program = paddle_messages.ProgramDesc.FromString((tmp_path / "m.pdmodel").read_bytes())
    for op in program.blocks[0].ops:
        op.attrs.add(name="op_namescope", type=2, s=f"/{op.type}/")
    (tmp_path / "m.pdmodel").write_bytes(program.SerializeToString())
    explorer.explore(tmp_path / "m.pdmodel").run().graph.save(tmp_path / "out.pdmodel")
    ops = paddle_messages.ProgramDesc.FromString((tmp_path / "out.pdmodel").read_bytes()).blocks[0].ops
    assert "fc" in [op.type for op in ops]
    assert all("op_namescope" in [each.name for each in op.attrs] for op in ops)
