"""Seeded edits of ONNX models, each with the changes that a comparison should list for it."""

import random
from collections import Counter

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

UNARY = {"Relu", "Sigmoid", "Sqrt", "Neg", "Erf", "Tanh", "Softmax", "Cast", "Transpose"}


def tower(layers, seed=None):
    """Layers that are all alike, weights included unless a seed is given, with a mask that feeds them all."""
    nodes, weights, chance = [], [], np.random.default_rng(seed)

    def op(kind, *inputs, **attrs):
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], f"{kind}_{len(nodes)}", **attrs))
        return nodes[-1].output[0]

    def weight():
        data = np.full((4, 4), 0.1) if seed is None else chance.standard_normal((4, 4)) / 2
        weights.append(numpy_helper.from_array(data.astype(np.float32), f"w{len(weights)}"))
        return weights[-1].name

    x, mask = "x", op("Neg", "mask")
    for _ in range(layers):
        q, k, v = (op("Tanh", op("MatMul", x, weight())) for _ in range(3))
        scores = op("Add", op("MatMul", q, op("Transpose", k, perm=[1, 0])), mask)
        x = op("Add", x, op("MatMul", op("Softmax", scores, axis=-1), v))
        x = op("Add", x, op("Relu", op("MatMul", x, weight())))
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [4, 4]) for name in ("x", "mask", x)]
    graph = helper.make_graph(nodes, "tower", ports[:2], ports[2:], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def edited(model, seed):
    """Five edits, one of each kind, on nodes that are not neighbours. Returns the model and what changed."""
    chance, copy = random.Random(seed), onnx.ModelProto()
    copy.CopyFrom(model)
    graph, expected, used = copy.graph, [], set()
    reads = Counter(name for node in graph.node for name in node.input)
    reader = {name: node for node in graph.node for name in node.input}
    made = {name: index for index, node in enumerate(graph.node) for name in node.output}
    weights = {each.name: each for each in graph.initializer if each.data_type == TensorProto.FLOAT}
    constants = {node.output[0] for node in graph.node if node.op_type == "Constant"}
    computed = made.keys() - constants

    def pick(fits):
        def ports(node):
            return {
                *node.input,
                *node.output,
                *(reader[node.output[0]].output if node.output[0] in reader else ()),
            }

        node = chance.choice([node for node in graph.node if fits(node) and used.isdisjoint(ports(node))])
        used.update(ports(node))
        return node

    def note(kind, node):
        expected.append((kind, f"{node.op_type} '{node.name}'"))

    node = pick(lambda node: any(each.name == "axis" for each in node.attribute))
    next(each for each in node.attribute if each.name == "axis").i -= 1
    note("attribute", node)

    node = pick(lambda node: any(name in weights and reads[name] == 1 for name in node.input))
    tensor = next(weights[name] for name in node.input if name in weights and reads[name] == 1)
    data = numpy_helper.to_array(tensor).copy()
    data.flat[chance.randrange(data.size)] += 1
    tensor.CopyFrom(numpy_helper.from_array(data, tensor.name))
    note("weight", node)

    node = pick(lambda node: node.op_type == "Add" and node.input[1] in computed and made[node.input[1]] > 3)
    earlier = [name for name in sorted(computed - used) if made[name] < made[node.input[1]]]
    node.input[1] = chance.choice(earlier)
    used.add(node.input[1])
    note("rewired", node)

    gone = pick(
        lambda node: node.op_type in UNARY and reads[node.output[0]] == 1 and node.input[0] in computed
    )
    after = reader[gone.output[0]]
    after.input[list(after.input).index(gone.output[0])] = gone.input[0]
    note("removed", gone)
    note("rewired", after)

    node = pick(lambda node: node.input and node.input[0] in computed and node.op_type != "If")
    graph.node.append(helper.make_node(chance.choice(["Relu", "Abs"]), [node.input[0]], ["put in"], "new"))
    node.input[0] = "put in"
    expected.append(("added", graph.node[-1].op_type))
    note("rewired", node)
    graph.node.remove(gone)
    return copy, sorted(expected)


def found(changes):
    """In the form of `edited`. An added node goes by its op, since its name may be scrambled."""
    return sorted(
        (each.kind, each.subject.split()[0] if each.kind == "added" else each.subject) for each in changes
    )
