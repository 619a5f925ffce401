"""Graphs whose structure, not meaning, is the point."""

import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import explorer

HOSTILE = "</script><img src=x onerror=\"window.hit=1\"> \\N &amp; 'q' \x01 名"


def onnx_model(nodes, inputs=("x",), outputs=None, initializers=None, shape=(2, 4), **options):
    """`nodes` are NodeProtos, or (op, inputs, name) with the output named `name_out`."""
    made = [
        helper.make_node(node[0], node[1], [f"{node[2]}_out"], node[2]) if isinstance(node, tuple) else node
        for node in nodes
    ]
    graph = helper.make_graph(
        made,
        "drawing",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in outputs or made[-1].output],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (initializers or {}).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, **options)


def drawing(*arguments, **options):
    return explorer.load(onnx_model(*arguments, **options))


def layered(layers):
    """Residual blocks in `/model/layers.N/`, each of which also reads `mask`."""
    nodes, x = [], "x"
    for layer in range(layers):
        at = f"/model/layers.{layer}"
        nodes += [
            ("Mul", [x, "weight"], f"{at}/attn/Mul"),
            ("Add", [f"{at}/attn/Mul_out", "mask"], f"{at}/attn/Add"),
            ("Softmax", [f"{at}/attn/Add_out"], f"{at}/attn/Softmax"),
            ("Add", [x, f"{at}/attn/Softmax_out"], f"{at}/Add"),
        ]
        x = f"{at}/Add_out"
    nodes.append(helper.make_node("Tanh", [x], ["y"], "/head/Tanh"))
    return drawing(nodes, ("x", "mask"), initializers={"weight": np.ones((2, 4), np.float32)})


def tangle(seed, size=300):
    """Scopes that the flow leaves and re-enters, nameless nodes, long edges, fans and work for passes."""
    rng, nodes, values = random.Random(seed), [], ["x", "z"]
    scopes = [None, "/"] + [f"/{a}.{i}/{b}" for a in "ab" for i in range(4) for b in ("", "p/", "q/")]
    scope = None
    for index in range(size):
        scope = rng.choice(scopes) if seed % 4 and rng.random() < 0.2 else scope
        op = rng.choice(["Add", "Mul", "Relu", "Identity", "Sum"])
        reads = [
            rng.choice(rng.choice([values[-3:], values[-3:], values, ["c"]]))
            for _ in range({"Add": 2, "Mul": 2, "Sum": 4}.get(op, 1))
        ]
        nodes.append(helper.make_node(op, reads, [f"v{index}"], f"{scope}{op}_{index}" if scope else ""))
        values.append(f"v{index}")
    return drawing(nodes, ("x", "z"), values[-3:], {"c": np.ones(4, np.float32)})


def with_bodies():
    """An If whose branches capture an outer value, and a function called twice."""

    def branch(op):
        output = helper.make_empty_tensor_value_info(f"{op}_out")
        return helper.make_graph([helper.make_node(op, ["first_out"], [f"{op}_out"], op)], op, [], [output])

    inside = [helper.make_node("Sin", ["a"], ["b"]), helper.make_node("Cos", ["b"], ["c"])]
    function = helper.make_function("local", "Wave", ["a"], ["c"], inside, [helper.make_opsetid("", 17)])
    nodes = [
        helper.make_node("Wave", ["x"], ["first_out"], "first", domain="local"),
        helper.make_node("ReduceSum", ["x"], ["sum"], keepdims=0),
        helper.make_node("IsNaN", ["sum"], ["flag"]),
        helper.make_node(
            "If", ["flag"], ["chosen"], "if", then_branch=branch("Exp"), else_branch=branch("Neg")
        ),
        helper.make_node("Wave", ["chosen"], ["y"], "second", domain="local"),
    ]
    return drawing(nodes, functions=[function])


def twin_branches():
    """Both have a node of one name."""

    def branch(name):
        nodes = [helper.make_node("Neg", ["x"], [name], "/m/Neg")]
        return helper.make_graph(nodes, "body", [], [helper.make_empty_tensor_value_info(name)])

    choice = helper.make_node(
        "If", ["flag_out"], ["y"], "if", then_branch=branch("a"), else_branch=branch("b")
    )
    return drawing([("IsNaN", ["x"], "flag"), choice])


def with_modules():
    """As PyTorch's exporter notes them."""
    stacks = [
        {"": "net.Net", "layers.1": "net.Block"},
        {"": "net.Net", "layers.10": "net.Block", "layers.10.act": "torch.nn.ReLU"},
    ]
    nodes = [
        helper.make_node("Neg", ["x"], ["a"], "node_0"),
        helper.make_node("Relu", ["a"], ["y"], "node_1"),
    ]
    for node, stack in zip(nodes, stacks, strict=True):
        notes = {"name_scopes": [*stack, "op"], "class_hierarchy": [*stack.values(), "aten.op.default"]}
        for key, listed in notes.items():
            node.metadata_props.add(key=f"pkg.torch.onnx.{key}", value=repr(listed))
    return drawing(nodes)


def hostile():
    """Every name and attribute is markup."""
    names = [f"{HOSTILE}/{HOSTILE}{index}" for index in range(2)]
    nodes = [
        helper.make_node("<b>Op", [HOSTILE], ["a"], names[0], domain="local", note=HOSTILE),
        helper.make_node("Relu", ["a"], ["<y>"], names[1]),
    ]
    return drawing(nodes, (HOSTILE,), shape=(HOSTILE, 4))


# On examples.conv_net, with shapes inferred: each query, and the ops that it finds.
QUERIES = {
    "op:conv": ["Conv", "Conv"],
    "op:Re*": ["Relu", "Relu", "ReduceMean", "Reshape"],
    "BLOCK2 -op:Pad -category:layer": ["BatchNormalization", "Relu", "MaxPool"],
    "debug_mean": ["ReduceMean"],
    "image": ["Sub"],
    "dtype:i64 -op:Pad": ["Shape", "Gather", "Concat"],
    "dtype:int64 -op:Pad": ["Shape", "Gather", "Concat"],
    "shape:16x8x3x3": ["Conv"],
    'shape:"[batch, 8, 16, 16]"': ["MaxPool"],
    "shape:*x10": ["MatMul", "Add", "Softmax"],
    "shape:34": ["Pad"],
    "strides=2,2": ["MaxPool", "MaxPool"],
    "strides=[2, 2] block1": ["MaxPool"],
    "block2 strides = 2": ["MaxPool"],
    "strides=[2]": [],
    "kernel_shape=(3, 3) -strides=2": ["Conv", "Conv"],
    "f32[batch, 8, 16, 16]": ["MaxPool"],
    "i64[batch, 8, 16, 16]": [],
    "shape:[batch, 8, 16, 16] op:Max*": ["MaxPool"],
    "B×8×16×16": ["MaxPool"],
    "shape:Bx8x16x16": ["MaxPool"],
    "16x8x3x3": ["Conv"],
    "shape:[34]": [],
    "scope:block2 category:layer": ["Conv"],
    "scope:block": [],
    "attr:axis": ["Concat", "Softmax"],
    "normalize dynamic": ["Sub", "Mul"],
    "problem": [],
    "((* [ \\ -": [],
}
