"""A node's scope, source and metadata: as files tell them, through rewrites, and saved again."""

import base64
import gzip
import re

import numpy as np
import pytest
from lxml import etree
from onnx import helper, parser

import explorer
from explorer import examples
from explorer.dialects.paddle.schema import messages as paddle_messages
from explorer.dialects.tensorflow.messages import messages as tensorflow_messages
from explorer.widget.folders import without_folders
from tests.helpers.drawings import drawing

# As torch 2.13 writes them.
NAMESPACE = ": m.M/encoder: m.Enc/encoder.layer.0: m.Block/encoder.layer.0.fc: nn.Linear/linear: aten.linear"
SCOPES = "['', 'encoder', 'encoder.layer.0', 'encoder.layer.0.fc', 'linear']"
STACK = (
    'File "/secret/net.py", line 6, in forward\n    y = self.fc(x)\n        ^^^^^^^^^^\n'
    '  File "<string>", line 2, in call\n'
    '  File "/secret/torch/linear.py", line 134, in forward\n    return F.linear(input)'
)
SCOPE = ("encoder", "layer.0", "fc")
SOURCE = (
    ("/secret/net.py", 6, "y = self.fc(x)"),
    ("<string>", 2, ""),
    ("/secret/torch/linear.py", 134, "return F.linear(input)"),
)
NOTES = {"namespace": NAMESPACE, "pkg.torch.onnx.name_scopes": SCOPES, "pkg.torch.onnx.stack_trace": STACK}
LINEAR = "g (float[2,2] x, float[2,2] w) => (float[2,2] y) { m = MatMul(x, w)  y = Add(m, x) }"
CALL = """g (float[2] x) => (float[2] y) { y = my.F(x) }
    <domain: "my", opset_import: ["": 18]> F (a) => (c) { b = Sin(a)  c = Cos(b) }"""


def exported(text=LINEAR, notes=NOTES, doc=None):
    model = parser.parse_model('<ir_version: 10, opset_import: ["": 18, "my": 1]>' + text)
    for node in model.graph.node:
        node.name, node.doc_string = f"node_{node.op_type}_1", doc or ""
        helper.set_metadata_props(node, notes)
    return model


def told(graph):
    return [(node.scope, node.source, node.metadata) for node in graph.nodes]


def reloaded(graph, path):
    graph.save(path)
    return explorer.load(path)


@pytest.mark.parametrize(
    ("notes", "scope"),
    [
        ({"pkg.torch.onnx.name_scopes": SCOPES}, SCOPE),
        ({"namespace": NAMESPACE}, SCOPE),
        ({"namespace": ": m.M/softmax: aten.softmax"}, ()),
        ({"namespace": "a/b/op"}, ("a", "b")),
        ({"pkg.torch.onnx.name_scopes": "[[["}, ()),
    ],
)
def test_scopes_in_metadata(notes, scope):
    assert explorer.load(exported(notes=notes)).nodes[0].scope == scope


def test_modules_have_paths_and_classes():
    classes = "['m.M', 'm.Enc', 'm.Block', 'nn.Linear', 'aten.linear']"
    listed = {"pkg.torch.onnx.name_scopes": SCOPES, "pkg.torch.onnx.class_hierarchy": classes}
    paths = ["", "encoder", "encoder.layer.0", "encoder.layer.0.fc"]
    for notes in listed, {"namespace": NAMESPACE}:
        modules = explorer.explore(exported(notes=notes)).run().graph.nodes[0].modules
        assert [each.path for each in modules] == paths
        assert [each.class_name for each in modules] == ["m.M", "m.Enc", "m.Block", "nn.Linear"]


def test_what_torch_calls_an_empty_stack_is_no_module():
    empty = "_empty_nn_module_stack_from_metadata_hook"
    node = explorer.load(exported(notes={"namespace": f"{empty}: {empty}/size: aten.sym_size"})).nodes[0]
    assert (node.scope, node.modules) == ((), ())


def test_without_metadata_the_name_tells_the_scope_or_nothing_does():
    names = {
        "/encoder/layer.0/fc/Add": SCOPE,
        "__module.encoder.layer.0.fc/aten::add/Add": SCOPE,
        "Add_3": (),
    }
    graph = drawing([("Relu", ["x"], name) for name in names])
    assert told(graph) == [(scope, (), {}) for scope in names.values()]
    with pytest.raises(TypeError):
        graph.nodes[0].metadata["a"] = "b"


def test_the_torchscript_exporters_stack_is_turned_round():
    doc = "/a/linear.py(134): forward\n/a/net.py(20): <module>\n"
    node = explorer.load(exported(notes={}, doc=doc)).nodes[0]
    assert [(frame.file, frame.line) for frame in node.source] == [("/a/net.py", 20), ("/a/linear.py", 134)]
    assert node.metadata == {"doc_string": doc}


@pytest.mark.parametrize("text", [LINEAR, CALL], ids=["fused", "inlined"])
def test_onnx_through_passes_a_rewrite_a_save_and_a_comparison(text, tmp_path):
    @explorer.rewrite("Cos(x)")
    def shifted(match, x):
        return match.op("Sin", match.op("Add", x, 1.57))

    session = explorer.explore(exported(text)).run()
    session.apply(shifted)
    graph = session.graph
    assert not {node.id for node in graph.nodes} & {node.id for node in session.steps[0].graph.nodes}
    compared = explorer.compare(exported(text, {}), graph).steps[-1].graph
    for each in graph, reloaded(graph, tmp_path / "a.onnx"), compared, graph.extract(graph.nodes[:1]):
        assert told(each) == [(SCOPE, SOURCE, NOTES)] * len(each.nodes)


def test_no_page_shows_the_folders_of_a_stack(tmp_path):
    session = explorer.explore(exported(doc=STACK)).run()
    session.export(tmp_path / "a.html")
    packed = re.search('recording">(.*?)<', (tmp_path / "a.html").read_text(encoding="utf-8"))[1]
    assert b"secret" not in gzip.decompress(base64.b64decode(packed))
    assert (
        without_folders(r'"File \"/secret/a/net.py\", line 6"', session.ir) == r'"File \"…/net.py\", line 6"'
    )


def test_openvino_runtime_info_outlives_a_change_of_state(tmp_path):
    examples.accumulator().save(tmp_path / "a.xml")
    document = etree.parse(tmp_path / "a.xml")
    for layer in document.iterfind(".//layer"):
        info = etree.SubElement(layer, "rt_info")
        etree.SubElement(info, "attribute", name="precise", version="0")
        etree.SubElement(etree.SubElement(info, "user_data", name="made"), "user_data", name="by", value="me")
    document.write(tmp_path / "a.xml")
    session = explorer.explore(tmp_path / "a.xml")
    graph = session.apply("make_stateless").graph
    assert session.diff().added
    for each in session.steps[0].graph, graph, reloaded(graph, tmp_path / "b.xml"):
        assert all(node.metadata == {"precise": "", "made/by": "me"} for node in each.nodes)


def test_tensorflow_traces_follow_new_nodes(tmp_path):
    examples.tensorflow_net().save(tmp_path / "a.pb")
    proto = tensorflow_messages.GraphDef.FromString((tmp_path / "a.pb").read_bytes())
    proto.debug_info.files.append("net.py")
    for line, node in enumerate(proto.node):
        node.device = "/device:CPU:0"
        frames = proto.debug_info.traces.add(key=f"{node.name}@").value.file_line_cols
        frames.add(file_index=0, line=line, code=node.name)
    (tmp_path / "a.pb").write_bytes(proto.SerializeToString())
    session = explorer.explore(tmp_path / "a.pb")
    assert all(node.source[0][::2] == ("net.py", node.name) for node in session.graph.nodes)
    graph = session.run().graph
    assert any(node.dialect == "canonical" for node in graph.nodes)
    for each in graph, reloaded(graph, tmp_path / "b.pb"):
        work = [node for node in each.nodes if node.inputs and node.op != "Identity"]
        assert work and all(node.source and node.metadata == {"device": "/device:CPU:0"} for node in work)


@pytest.mark.parametrize(
    "stack",
    [
        ['  File "a.py", line 1, in f', "    g()", '  File "b.py", line 2, in g', "    op()"],
        ['  File "b.py", line 2, in g\n    op()\n', '  File "a.py", line 1, in f\n    g()\n'],
    ],
    ids=["paddle 2", "paddle 1"],
)
def test_paddle_stacks_and_scopes(stack, tmp_path):
    examples.paddle_net().save(tmp_path / "a.pdmodel")
    program = paddle_messages.ProgramDesc.FromString((tmp_path / "a.pdmodel").read_bytes())
    for op in program.blocks[0].ops:
        op.attrs.add(name="op_namescope", type=2, s="/net/head/")
        op.attrs.add(name="op_callstack", type=5, strings=stack)
    (tmp_path / "a.pdmodel").write_bytes(program.SerializeToString())
    graph = explorer.explore(tmp_path / "a.pdmodel").run().graph
    for each in graph, reloaded(graph, tmp_path / "b.pdmodel"):
        node = each.search("op:fc")[0]
        assert (node.scope, node.source) == (("net", "head"), (("a.py", 1, "g()"), ("b.py", 2, "op()")))


def test_the_name_of_a_paddle_result_is_no_scope():
    b = explorer.GraphBuilder("paddle")
    b.output(b.op("elementwise_add", b.input("x", "f32", [2]), np.ones(2, "f"), name="add_0.tmp_0"), "y")
    assert {node.scope for node in b.build().nodes} == {()}
