"""Groups by the modules that a file's metadata names, and stacks by structure where nothing is named."""

import re
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import helper

import explorer
from explorer.view.export.picture import find_group
from explorer.view.frame import Frame
from explorer.view.layout.boxes import group_box, item_box
from explorer.view.layout.groups import Group
from explorer.view.layout.repeats import repeats
from tests.helpers.drawings import drawing, onnx_model

WEIGHT = np.eye(4, dtype=np.float32) + 1


class Exporter:
    """Writes nodes as torch's does: their names say nothing, and their metadata lists the modules."""

    def __init__(self):
        self.nodes, self.weights = [], {}

    def op(self, op, inputs, *modules, told=True):
        name = f"{op.lower()}_{len(self.nodes)}"
        self.nodes.append(node := helper.make_node(op, inputs, [name], f"node_{name}"))
        around = [": m.Net", *(f"{path}: pkg.{kind}" for path, kind in modules), f"{name}: aten.{op}"]
        helper.set_metadata_props(node, {"namespace": "/".join(around)} if told else {})
        return name

    def linear(self, x, path, *around, told=True):
        self.weights |= {f"{path}.weight": WEIGHT, f"{path}.bias": WEIGHT[0]}
        product = self.op("MatMul", [x, f"{path}.weight"], *around, (path, "Linear"), told=told)
        return self.op("Add", [product, f"{path}.bias"], *around, (path, "Linear"), told=told)

    def block(self, x, path, *around, told=True):
        around = (*around, (path, "Block"))
        y = self.linear(x, f"{path}.fc", *around, told=told)
        return self.op("Add", [x, self.op("Tanh", [y], *around, (f"{path}.act", "Tanh"))], *around)

    def model(self, inputs=("x",)):
        return onnx_model(self.nodes, inputs, initializers=self.weights)


def encoder(layers=4):
    e = Exporter()
    x = e.linear("x", "embed")
    for at in range(layers):
        x = e.block(x, f"encoder.layer.{at}", ("encoder", "Encoder"))
    e.op("Softmax", [x])
    return e.model()


def tree(graph, before=None):
    """Each group by its path of titles, with what it holds."""
    frame, found = Frame(graph.ir, before and before.ir), {}
    waiting = [("", frame.root)]
    for path, group in waiting:
        found[path] = []
        for child in group.children:
            if isinstance(child, Group):
                box = group_box(frame, child)
                found[path].append(f"{box.title} {box.role}".strip())
                waiting.append((f"{path}/{box.title}", child))
            elif (box := item_box(frame, child, group.depth)).kind == "op":
                found[path].append(box.title)
    return found


def test_an_export_reads_as_its_module_tree():
    found = tree(explorer.load(encoder()))
    assert found[""] == ["embed Linear", "encoder Encoder", "Softmax"]
    assert found["/encoder"] == ["layer ×4 Block"]
    assert found["/encoder/layer ×4"] == [f"layer.{at} Block" for at in range(4)]
    assert found["/encoder/layer ×4/layer.2"] == ["fc Linear", "Tanh", "Add"]


def test_the_tree_survives_passes_and_saving(tmp_path):
    session = explorer.explore(encoder()).run()
    session.graph.save(tmp_path / "a.onnx")
    for graph in session.graph, explorer.load(tmp_path / "a.onnx"):
        assert tree(graph)["/encoder/layer ×4/layer.2"] == ["Gemm", "Tanh", "Add"]
    step = tree(session.graph, session.steps[0].graph)
    assert step["/encoder/layer ×4/layer.2"] == ["fc Linear", "Tanh", "Add"]


def test_a_sequential_is_a_level_and_numbered_attributes_are_no_stack():
    e, x = Exporter(), "x"
    for stage in "layer1", "layer2", "layer3":
        for at in range(3):
            x = e.block(x, f"{stage}.{at}", (stage, "Sequential"))
    found = tree(explorer.load(e.model()))
    assert found[""] == [f"layer{at} Sequential" for at in (1, 2, 3)]
    assert found["/layer2"] == [f"layer2.{at} Block" for at in range(3)]


@pytest.mark.parametrize("second", ["in a row", "side by side", "later"])
@pytest.mark.parametrize("kind", ["block", "linear"])
def test_each_call_of_a_module_is_a_group(second, kind):
    e = Exporter()
    first = getattr(e, kind)("x", "shared")
    fed = {"in a row": lambda: first, "side by side": lambda: "z", "later": lambda: e.op("Neg", [first])}
    e.op("Mul", [first, getattr(e, kind)(fed[second](), "shared")])
    found = tree(explorer.load(e.model(("x", "z"))))
    assert found[""].count(f"shared {kind.title()}") == 2
    assert len(found["/shared"]) == {"block": 3, "linear": 2}[kind]


def test_a_module_that_is_called_in_a_loop_is_a_stack():
    e, x = Exporter(), "x"
    for _ in range(5):
        x = e.block(x, "cell")
    e.op("Neg", [x])
    assert tree(explorer.load(e.model()))[""] == ["cell ×5 Block", "Neg"]


def test_a_module_with_two_like_layers_of_its_own_is_one_call():
    e, x = Exporter(), "x"
    for at in range(2):
        e.weights[f"w{at}"] = WEIGHT
        x = e.op("Relu", [e.op("MatMul", [x, f"w{at}"], ("mlp", "Mlp"))], ("mlp", "Mlp"))
    e.op("Neg", [x])
    assert tree(explorer.load(e.model()))[""] == ["mlp Mlp", "Neg"]


def test_a_borrowed_module_is_drawn_in_its_caller():
    e, x = Exporter(), "x"
    for path in "a", "b":
        x = e.op("Neg", [e.linear(e.op("Abs", [x], (path, "User")), "table", (path, "User"))], (path, "User"))
    found = tree(explorer.load(e.model()))
    assert (found[""], found["/b"]) == (["a User", "b User"], ["Abs", "table Linear", "Neg"])


def test_nodes_without_metadata_go_by_their_weights_or_their_readers():
    e = Exporter()
    x = e.op("Neg", [e.block("x", "a", told=False)], told=False)
    e.nodes[-1].name = "node_neg"
    e.block(x, "b")
    found = tree(explorer.load(e.model()))
    assert found[""] == ["a Block", "b Block"]
    assert (found["/a"], found["/b"]) == (["fc", "Tanh", "Add"], ["Neg", "fc Linear", "Tanh", "Add"])


@pytest.mark.parametrize(
    ("name", "title"),
    [
        ("encoder.layer.2", "layer.2"),
        ("encoder/layer.2", "layer.2"),
        ("layer.1.fc", "fc"),
        ("encoder.layer", "layer"),
        ("encoder.layer.3.act", "layer.3"),
        ("Block", "layer.0"),
    ],
)
def test_a_picture_finds_its_group_by_module(name, title):
    assert find_group(Frame(explorer.load(encoder()).ir), name).title == title


def test_openvino_takes_its_modules_from_the_model_that_it_was_converted_from(tmp_path):
    openvino = pytest.importorskip("openvino")
    onnx.save(encoder(), tmp_path / "net.onnx")
    openvino.save_model(openvino.convert_model(str(tmp_path / "net.onnx")), tmp_path / "ir.xml")
    graph = explorer.load(tmp_path / "ir.xml")
    assert tree(graph)[""] == ["embed Linear", "encoder Encoder", "SoftMax"]
    assert tree(explorer.explore(graph).run().graph)["/encoder"] == ["layer ×4 Block"]
    assert graph.search("op:Tanh")[1].scope == ("encoder", "layer.1", "act")
    # Neither another model of that name nor a damaged one is believed.
    for other in encoder(1).SerializeToString(), b"\xff\xff":
        (tmp_path / "net.onnx").write_bytes(other)
        assert not any(node.modules for node in explorer.load(tmp_path / "ir.xml").nodes)


def nameless(blocks, rewired=()):
    """Residual blocks that begin with a normalisation, between a stem and a head that resemble them."""
    nodes = [("Neg", ["x"], "n_0"), ("Add", ["x", "n_0_out"], "n_1")]
    for block in range(blocks):
        x = f"{nodes[-1][2]}_out"
        for op in "LayerNormalization", "MatMul", "Relu", "MatMul", "Add":
            last = f"{nodes[-1][2]}_out"
            other = f"{nodes[-3][2]}_out" if block in rewired else x
            reads = [last] if op == "Relu" else [last, other if op == "Add" else "w"]
            nodes.append((op, reads, f"n_{len(nodes)}"))
    nodes.append(("LayerNormalization", [f"{nodes[-1][2]}_out", "w"], "n_9999"))
    return drawing(nodes, initializers={"w": WEIGHT})


def test_nameless_blocks_stack_by_structure_with_whole_op_names():
    found = tree(nameless(8))
    stack = "LayerNormalization … MatMul ×8"
    assert found[""] == ["Neg", "Add", stack, "LayerNormalization"]
    assert found[f"/{stack}"] == [f"block {at}" for at in range(1, 9)]
    assert found[f"/{stack}/block 8"] == ["LayerNormalization", "MatMul", "Relu", "MatMul", "Add"]


def test_a_block_that_is_wired_otherwise_is_no_repeat():
    assert re.findall(r"×(\d+)", str(tree(nameless(8, rewired=[3]))[""])) == ["3", "4"]


def test_lists_that_take_turns_stack_by_structure():
    parts = {
        "attn": ("MatMul", "Softmax"),
        "norm": ("Abs", "Neg"),
        "ffn": ("MatMul", "Relu"),
        "out": ("Exp", "Log"),
    }
    named = [(op, f"/{part}.{at}/{op}") for at in range(7) for part, ops in parts.items() for op in ops]
    nodes = [(op, [f"{a}_out" if a else "x"], b) for (_, a), (op, b) in pairwise([("", ""), *named])]
    assert tree(drawing(nodes))[""] == ["attn … out ×7"]


def test_branches_side_by_side_are_no_repeats():
    tokens = "abc" * 10
    assert repeats(tokens, lambda: [[at - 1] if at % 3 else [] for at in range(30)]) == []
    (found,) = repeats(tokens, lambda: [[at - 1] if at else [] for at in range(30)])
    assert found == [range(at, at + 3) for at in range(0, 30, 3)]


def test_paddles_numbering_stacks_from_the_bare_name():
    scopes = ["/Block/Sequential", "/Block_1", "/Block_2/Sequential", "/Block_3", "/Head"]
    names = [f"{scope}/{op}" for scope in scopes for op in ("a", "b")]
    nodes = [("Relu", [f"{last}_out" if last else "x"], name) for last, name in pairwise(["", *names])]
    assert tree(drawing(nodes))[""] == ["Block ×4", "Head"]


def test_openvinos_names_for_an_exported_program_are_no_scopes():
    graph = drawing([("Relu", ["x"], "relu_3/aten.relu.default/Relu")])
    assert graph.nodes[0].scope == ()


def test_a_few_modules_among_named_scopes_may_gain_a_level():
    e, x = Exporter(), "x"
    for name in (f"block_{block}_{part}" for block in range(6) for part in "abc"):
        x = e.linear(x, name)
    for at in range(300):
        x = e.op("Neg", [x], told=False)
        e.nodes[-1].name = f"/tail{at // 100}/Neg"
    found = tree(explorer.load(e.model()))
    assert found["/block ×6/block_2"] == [f"block_2_{part} Linear" for part in "abc"]


def test_a_fused_node_that_is_named_after_its_op_stays_in_its_scope():
    nodes, last = [], "x"
    for scope, fused in ("a", "Relu"), ("b", "Relu_token_0"):
        for op, name in ("Neg", f"/{scope}/Neg"), ("Relu", fused), ("Abs", f"/{scope}/Abs"):
            nodes.append(helper.make_node(op, [last], [last := f"/{scope}/{op}_output_0"], name))
    graph = explorer.load(onnx_model(nodes))
    assert [node.scope for node in graph.nodes] == [("a",)] * 3 + [("b",)] * 3
    groups = [child for child in Frame(graph.ir).root.children if isinstance(child, Group)]
    assert [(group.title, len(group.members)) for group in groups] == [("a", 3), ("b", 3)]
