"""Generated models of any size. Each function takes a rough number of nodes.

Weights are tiny, so that a timing measures the graph.
"""

import re
from collections.abc import Callable
from itertools import accumulate, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.parser

import explorer
from explorer.dialects.tensorflow.attributes import write_attribute
from explorer.dialects.tensorflow.messages import messages
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape

_DATA = "float[batch, length, 8]"
_SHARED = """
    zero = Constant <value = int64[1] {0}> ()
    one = Constant <value = int64[1] {1}> ()
    two = Constant <value = int64[1] {2}> ()
    far = Constant <value = int64[1] {9223372036854775807}> ()
    last = Constant <value = int64[1] {-1}> ()
    unit = Constant <value = float {1}> ()
    half = Constant <value = float {0.5}> ()
    yes = Constant <value = bool {1}> ()
    total = ReduceSum <keepdims = 0> (x0)
    positive = Greater (total, half)
"""
_FUNCTIONS = '<domain: "local", opset_import: ["": 20]> Swish (x) => (y) { s = Sigmoid (x) y = Mul (x, s) }'

# One layer, with work for every default pass. `$` starts a name of the layer's own, and `__` ends a scope.
_LAYER = """
    $norm__mean = ReduceMean (IN, last)
    $norm__centred = Sub (IN, $norm__mean)
    $norm__square = Mul ($norm__centred, $norm__centred)
    $norm__variance = ReduceMean ($norm__square, last)
    $norm__safe = Add ($norm__variance, half)
    $norm__spread = Sqrt ($norm__safe)
    $norm__normal = Div ($norm__centred, $norm__spread)
    $norm__out = Mul ($norm__normal, $w_scale)
    $attention__shape = Shape ($norm__out)
    $attention__batch = Gather ($attention__shape, zero)
    $attention__length = Gather ($attention__shape, one)
    $attention__heads = Constant <value = int64[2] {2, 4}> ()
    $attention__target = Concat <axis = 0> ($attention__batch, $attention__length, $attention__heads)
    $attention__weight = Transpose ($w_attention)
    $attention__projected = MatMul ($norm__out, $attention__weight)
    $attention__split = Reshape ($attention__projected, $attention__target)
    $attention__query = Transpose <perm = [0, 2, 1, 3]> ($attention__split)
    $attention__value = Transpose <perm = [0, 2, 1, 3]> ($attention__split)
    $attention__key = Transpose <perm = [0, 1, 3, 2]> ($attention__query)
    $attention__scores = MatMul ($attention__query, $attention__key)
    $attention__masked = Add ($attention__scores, total)
    $attention__shares = Softmax ($attention__masked)
    $attention__dropped = Dropout ($attention__shares)
    $attention__mixed = MatMul ($attention__dropped, $attention__value)
    $attention__turned = Transpose <perm = [0, 2, 1, 3]> ($attention__mixed)
    $attention__out = Reshape ($attention__turned, $attention__shape)
    $dense__rows = Constant <value = int64[2] {-1, 8}> ()
    $dense__flat = Reshape ($attention__out, $dense__rows)
    $dense__product = MatMul ($dense__flat, $w_dense)
    $dense__biased = Add ($dense__product, $w_bias)
    $dense__root = Constant <value = float {1.4142135}> ()
    $dense__scaled = Div ($dense__biased, $dense__root)
    $dense__erf = Erf ($dense__scaled)
    $dense__gate = Add ($dense__erf, unit)
    $dense__gated = Mul ($dense__biased, $dense__gate)
    $dense__gelu = Mul ($dense__gated, half)
    $dense__wide = Cast <to = 11> ($dense__gelu)
    $dense__narrow = Cast <to = 1> ($dense__wide)
    $dense__out = Reshape ($dense__narrow, $attention__shape)
    $conv__turned = Transpose <perm = [0, 2, 1]> ($dense__out)
    $conv__pads = Constant <value = int64[6] {0, 0, 1, 0, 0, 0}> ()
    $conv__padded = Pad ($conv__turned, $conv__pads)
    $conv__conv = Conv ($conv__padded, $w_kernel)
    $conv__norm = BatchNormalization ($conv__conv, $w_norm, $w_norm, $w_norm, $w_norm)
    $conv__tail = Slice ($conv__norm, one, far, two)
    $conv__cut = Slice ($conv__tail, one, far, one)
    $conv__swish = local.Swish ($conv__cut)
    $conv__out = Transpose <perm = [0, 2, 1]> ($conv__swish)
    $unused = Neg ($conv__out)
    $same = Identity ($conv__out)
    OUT = Add ($same, IN)
"""
_WEIGHTS = {
    "scale": (8,),
    "bias": (8,),
    "attention": (8, 8),
    "dense": (8, 8),
    "kernel": (9, 8, 1),
    "norm": (9,),
}

_BODIES = """
    $chosen = If (CONDITION) <
        then_branch = $then () => (float[batch, length, 8] $a) { $copy = Identity (IN) $a = Tanh ($copy) },
        else_branch = $else () => (float[batch, length, 8] $b) { $b = Sigmoid (IN) }>
    $trips = Constant <value = int64 {2}> ()
    OUT = Loop ($trips, yes, $chosen) <
        body = $loop (int64 $i, bool $go, float[batch, length, 8] $in)
            => (bool $on, float[batch, length, 8] $out) { $on = Identity ($go) $out = Mul ($in, half) }>
"""


def _model(lines: list[str], inputs: list[str], outputs: list[str], named: bool = True) -> onnx.ModelProto:
    ports = [", ".join(f"{_DATA} {name}" for name in names) for names in (inputs, outputs)]
    body = "\n".join([_SHARED, *lines])
    if not named:
        numbers: dict[str, int] = {}
        body = re.sub(r"\w+__\w+", lambda name: f"v{numbers.setdefault(name[0], len(numbers))}", body)
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 20, "local": 1]>'
        f"generated ({ports[0]}) => ({ports[1]}) {{ {body} }} {_FUNCTIONS}"
    )
    for node in model.graph.node if named else ():
        node.name = "/" + re.sub(r"^layers(?=\d)", "layers.", node.output[0]).replace("__", "/")
    return model


def _repeated(template: str, index: int) -> str:
    own = template.replace("$w_", f"w{index}_").replace("$", f"layers{index}__")
    return own.replace("IN", f"x{index}").replace("OUT", f"x{index + 1}")


def layers(nodes: int, named: bool = True) -> onnx.ModelProto:
    """Like an exported transformer: scoped names, shape arithmetic, and a value that every layer reads."""
    count = max(1, nodes // len(_LAYER.strip().splitlines()))
    model = _model([_repeated(_LAYER, index) for index in range(count)], ["x0"], [f"x{count}"], named)
    chance = np.random.default_rng(0)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(chance.uniform(0.05, 0.2, shape).astype(np.float32), f"w{index}_{name}")
        for index in range(count)
        for name, shape in _WEIGHTS.items()
    )
    return model


def unnamed(nodes: int) -> onnx.ModelProto:
    return layers(nodes, named=False)


def modules(nodes: int) -> onnx.ModelProto:
    """As PyTorch's exporter writes it: metadata tells each node's modules, and its name tells nothing."""
    model = layers(nodes)
    for at, node in enumerate(model.graph.node):
        parts = node.name.split("/")[1:-1]
        paths = accumulate(parts, lambda outer, name: f"{outer}.{name}")
        around = (
            f"{path}: nn.{name.partition('.')[0].title()}" for path, name in zip(paths, parts, strict=True)
        )
        node.metadata_props.add(key="namespace", value="/".join([": Model", *around, f"op_{at}: aten.op"]))
        node.name = f"node_{node.op_type}_{at}"
    return model


def chain(nodes: int) -> onnx.ModelProto:
    """As deep as it is large. Its first half is one run of ops that merge or cancel."""
    merging = islice(cycle(["Transpose <perm = [1, 0, 2]>", "Identity"]), nodes // 8 * 4)
    ops = [*merging, *islice(cycle(["Tanh", "Neg", "Relu", "Cos"]), nodes // 2)]
    lines = [f"x{index + 1} = {op} (x{index})" for index, op in enumerate(ops)]
    return _model(lines, ["x0"], [f"x{len(ops)}"])


def branches(nodes: int) -> onnx.ModelProto:
    """Parallel branches of one op, between a Split and a Concat."""
    parts, results = (", ".join(f"{letter}{at}" for at in range(nodes)) for letter in "pb")
    lines = [
        f"times = Constant <value = int64[3] {{1, 1, {nodes}}}> () wide = Tile (x0, times)",
        f"{parts} = Split <axis = 2, num_outputs = {nodes}> (wide)",
        *(f"b{at} = Relu (p{at})" for at in range(nodes)),
        f"all = Concat <axis = 2> ({results}) mean = ReduceMean (all, last) y = Add (x0, mean)",
    ]
    return _model(lines, ["x0"], ["y"])


def fan(nodes: int) -> onnx.ModelProto:
    """One value with very many readers, which one node joins. Some are equal, idle or constant."""
    kinds = ["Elu <alpha = {}.5> (x0)", "Relu (x0)", "Identity (x0)", "Neg (half)"]
    lines = [f"b{index} = {kinds[index % 4].format(index)}" for index in range(nodes)]
    return _model([*lines, f"y = Sum ({', '.join(f'b{index}' for index in range(nodes))})"], ["x0"], ["y"])


def ports(nodes: int) -> onnx.ModelProto:
    """Very many inputs and outputs."""
    lanes = range(nodes // 4)
    lane = "a{0} = Mul (x{0}, half) b{0} = Add (a{0}, x{0}) c{0} = Tanh (b{0}) y{0} = Identity (c{0})"
    return _model(list(map(lane.format, lanes)), [f"x{at}" for at in lanes], [f"y{at}" for at in lanes])


def split(nodes: int) -> onnx.ModelProto:
    """Two nodes with very many outputs. One folds, and the parts of the other are the model's outputs."""
    count = nodes // 2
    parts, numbers = (", ".join(f"{letter}{at}" for at in range(count)) for letter in "pn")
    lines = [
        f"times = Constant <value = int64[3] {{1, 1, {count}}}> () wide = Tile (x0, times)",
        f"{parts} = Split <axis = 2, num_outputs = {count}> (wide)",
        f"all = Expand (half, times) {numbers} = Split <axis = 2, num_outputs = {count}> (all)",
        *(f"a{at} = Add (p{at}, n{at})" if at % 2 else f"a{at} = Identity (p{at})" for at in range(count)),
        *(f"y{at} = Identity (a{at})" for at in range(count)),
    ]
    return _model(lines, ["x0"], [f"y{at}" for at in range(count)])


def bodies(nodes: int) -> onnx.ModelProto:
    """Ifs, of which half can be decided, and Loops."""
    count = nodes // 8
    lines = [_repeated(_BODIES.replace("CONDITION", ("yes", "positive")[at % 2]), at) for at in range(count)]
    return _model(lines, ["x0"], [f"x{count}"])


def nested(nodes: int, depth: int = 20) -> onnx.ModelProto:
    """Loops within Loops. Each counts, grows a tensor, and reads the counts of those around it."""

    def loop(level: int, data: str, result: str) -> str:
        at = f"$level{level}__"
        inner = loop(level + 1, f"{at}in", f"{at}inner") if level < depth else f"{at}inner = Tanh ({at}in)"
        around = f"$level{level - 1}__sum" if level > 1 else "unit"
        return f"""{at}counted, {at}grown, {result} = Loop (two, yes, unit, one, {data}) <
            body = {at}body (int64 {at}i, bool {at}go, float {at}count, int64[?] {at}list, {_DATA} {at}in)
                => (bool {at}on, float {at}next, int64[?] {at}longer, {_DATA} {at}out) {{
                {at}on = Identity ({at}go)
                {at}next = Add ({at}count, unit)
                {at}sum = Add ({at}count, {around})
                {at}longer = Concat <axis = 0> ({at}list, one)
                {inner}
                {at}out = Mul ({at}inner, {at}sum)
            }}>"""

    count = max(1, nodes // (6 * depth))
    return _model([_repeated(loop(1, "IN", "OUT"), at) for at in range(count)], ["x0"], [f"x{count}"])


def openvino(nodes: int) -> explorer.Graph:
    """A language model with two variables in each layer."""
    return explorer.examples.tiny_decoder(layers=max(1, nodes // 50))


def tensorflow(nodes: int) -> explorer.Graph:
    graph_def, f32 = messages.GraphDef(versions={"producer": 27}), np.dtype(np.float32)
    chance = np.random.default_rng(0)

    def op(kind: str, name: str, *inputs: str, **attrs: Any) -> str:
        node = graph_def.node.add(name=name, op=kind, input=inputs)
        for key, value in {"T" if inputs else "dtype": f32, **attrs}.items():
            write_attribute(node.attr.add(key=key).value, value)
        return name

    def weight(name: str, *shape: int) -> str:
        return op("Identity", f"{name}/read", op("Const", name, value=Tensor.of(chance.random(shape), f32)))

    x = op("Placeholder", "x0", shape=Shape([1, 8, 8, 4]))
    for scope in (f"block_{index}" for index in range(nodes // 8)):
        kernel = weight(f"{scope}/kernel", 1, 1, 4, 4)
        y = op("Conv2D", f"{scope}/Conv2D", x, kernel, strides=(1, 1, 1, 1), padding="SAME")
        y = op("BiasAdd", f"{scope}/BiasAdd", y, weight(f"{scope}/bias", 4))
        x = op("AddV2", f"{scope}/add", x, op("Tanh", f"{scope}/Tanh", y))
    return explorer.load(graph_def)


def paddle(nodes: int) -> explorer.Graph:
    b, chance = explorer.GraphBuilder("paddle"), np.random.default_rng(0)
    x = b.input("x0", "f32", ["batch", 8])
    for index in range(nodes // 4):
        with b.scope(f"layer_{index}"):
            x = b.op("mul", x, chance.random((8, 8), np.float32), x_num_col_dims=1, y_num_col_dims=1)
            x = b.op("relu", b.op("elementwise_add", x, chance.random(8, np.float32), axis=1))
            x = b.op("dropout", x, dropout_prob=0.5, dropout_implementation="upscale_in_train", is_test=False)
    b.output(x, "y", "f32", ["batch", 8])
    return b.build()


MAKERS: dict[str, Callable[[int], onnx.ModelProto | explorer.Graph]] = {
    maker.__name__: maker
    for maker in (
        layers,
        unnamed,
        modules,
        chain,
        branches,
        fan,
        ports,
        split,
        bodies,
        nested,
        openvino,
        tensorflow,
        paddle,
    )
}
_SUFFIXES = {"openvino": ".xml", "tensorflow": ".pb", "paddle": ".pdmodel"}


def write(kind: str, nodes: int, folder: Path) -> Path:
    model, path = MAKERS[kind](nodes), folder / f"{kind}{nodes}{_SUFFIXES.get(kind, '.onnx')}"
    if isinstance(model, explorer.Graph):
        model.save(path)
    else:
        onnx.save(model, path)
    return path
