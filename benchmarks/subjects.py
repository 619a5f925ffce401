"""Models to mutate, each with a source of valid inputs that owes nothing to verification's own."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from explorer.ir.dtypes import Array
from tests.helpers.random_graphs import random_graph

Random = np.random.Generator
Feeds = Callable[[Random], list[dict[str, Array]]]  # The inputs of a few inferences in a row.


class Subject(NamedTuple):
    path: Path
    feeds: Feeds


def _floats(random: Random, *shape: int) -> Array:
    scale = random.choice([1, 1, 1, 0.01, 10, 1000])
    return np.asarray(scale * random.standard_normal(shape), np.float32)


def _size(random: Random, least: int = 1) -> int:
    return least + int(random.integers(random.choice([4, 12, 60])))


class _Net:
    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def _constant(self, data: Any) -> str:
        array = np.asarray(data, np.float32 if isinstance(data, float) else None)
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def weights(self, *shape: int, fan: int = 1) -> Array:
        return np.asarray(self.random.standard_normal(shape) / fan**0.5, np.float32)

    def pick(self, *options: Any) -> Any:
        return options[self.random.integers(len(options))]

    def save(self, path: Path, inputs: dict[str, tuple[int, list[Any]]], outputs: dict[str, int]) -> Path:
        """`outputs` are floats, each given with its rank."""
        ports = [helper.make_tensor_value_info(name, *type_) for name, type_ in inputs.items()]
        results = [helper.make_tensor_value_info(name, 1, [None] * rank) for name, rank in outputs.items()]
        graph = helper.make_graph(self._nodes, path.stem, ports, results, self._constants)
        onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
        return path


def shapes(seed: int, folder: Path) -> Subject:
    """Shape arithmetic, layout, branches and loops."""
    model, given = random_graph(seed)
    onnx.save(model, path := folder / f"shapes{seed}.onnx")

    def feeds(random: Random) -> list[dict[str, Array]]:
        sizes: dict[str, int] = {}
        feed = {}
        for port in model.graph.input:
            shape = [
                sizes.setdefault(dim.dim_param, _size(random) % 24 + 1) if dim.dim_param else dim.dim_value
                for dim in port.type.tensor_type.shape.dim
            ]
            if port.type.tensor_type.elem_type == TensorProto.FLOAT:
                feed[port.name] = _floats(random, *shape)
        return [given[random.integers(len(given))] | (feed if random.random() < 0.7 else {})]

    return Subject(path, feeds)


def vision(seed: int, folder: Path) -> Subject:
    """Convolutions with bounded activations, pools that round up, and a head that may resize."""
    net, x, width = _Net(seed), "image", 3
    for _ in range(net.pick(2, 3, 5)):
        kernel, wider = net.pick(1, 3, 3), net.pick(4, 6, 8)
        weights = net.weights(wider, width, kernel, kernel, fan=net.pick(1, 4) * width * kernel**2)
        x, width = net.op("Conv", x, weights, pads=[kernel // 2] * 4, strides=[net.pick(1, 1, 2)] * 2), wider
        if net.pick(True, False):
            statistics = [net.weights(width, fan=25) + shift for shift in (1, 0, 0, 1)]
            x = net.op("BatchNormalization", x, *statistics)
        kind = net.pick("Clip", "Clip", "Relu", "HardSwish", "LeakyRelu")
        x = net.op(kind, x, *[0.0, 6.0] * (kind == "Clip"))
        if net.pick(True, False):
            window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "ceil_mode": net.pick(0, 1)}
            x = net.op(net.pick("MaxPool", "AveragePool"), x, **window)
    if net.pick(True, False):
        pooled = net.op("Flatten", net.op("GlobalAveragePool", x))
        outputs = {net.op("Softmax", net.op("Gemm", pooled, net.weights(width, 10), net.weights(10))): 2}
    else:
        shape = net.op("Shape", "image")
        height, across = (net.op("Gather", shape, [axis]) for axis in (2, 3))
        sizes = net.op("Concat", net.op("Gather", shape, [0]), [width], height, across, axis=0)
        outputs = {net.op("Sigmoid", net.op("Resize", x, "", "", sizes, mode="linear")): 4}
    path = net.save(folder / f"vision{seed}.onnx", {"image": (1, ["n", 3, "height", "width"])}, outputs)
    return Subject(
        path,
        lambda random: [{"image": _floats(random, random.integers(1, 4), 3, _size(random), _size(random))}],
    )


def text(seed: int, folder: Path) -> Subject:
    """Tables of words and positions, masked attention, and perhaps a mean over the unmasked tokens."""
    net, words, width = _Net(seed), 3000, 16
    length = net.op("Gather", net.op("Shape", "ids"), 1)
    places = net.op("Gather", net.weights(64, width), net.op("Range", 0, length, 1))
    x = net.op("Add", net.op("Gather", net.weights(words, width), "ids"), places)
    kept = net.op("Cast", "attention_mask", to=1)
    penalty = net.op("Mul", net.op("Sub", 1.0, net.op("Unsqueeze", kept, [1])), -1e4)
    for _ in range(net.pick(1, 2)):
        query, key, value = (net.op("MatMul", x, net.weights(width, width, fan=width)) for _ in range(3))
        scores = net.op("Div", net.op("MatMul", query, net.op("Transpose", key, perm=[0, 2, 1])), 4.0)
        mixed = net.op("MatMul", net.op("Softmax", net.op("Add", scores, penalty), axis=-1), value)
        x = net.op(
            "LayerNormalization", net.op("Add", x, mixed), 1 + net.weights(width, fan=25), epsilon=1e-5
        )
        hidden = net.op(net.pick("Relu", "Tanh"), net.op("MatMul", x, net.weights(width, 32, fan=width)))
        x = net.op("Add", x, net.op("MatMul", hidden, net.weights(32, width, fan=32)))
    if net.pick(True, False):
        weights = net.op("Unsqueeze", kept, [2])
        total = net.op("ReduceSum", net.op("Mul", x, weights), [1])
        x = net.op("Div", total, net.op("Clip", net.op("ReduceSum", weights, [1]), 1e-9))
    ports = dict.fromkeys(("ids", "attention_mask"), (int(TensorProto.INT64), ["batch", "length"]))
    path = net.save(folder / f"text{seed}.onnx", ports, {x: 3})

    def feeds(random: Random) -> list[dict[str, Array]]:
        shape = int(random.integers(1, 40)), _size(random)
        return [{"ids": random.integers(0, words, shape), "attention_mask": _padding(random, *shape)}]

    return Subject(path, feeds)


def integers(seed: int, folder: Path) -> Subject:
    """Integer arithmetic, comparisons and selections."""
    net = _Net(seed)
    made = ["a", net.op("Cast", "b", to=TensorProto.INT32)]
    for _ in range(8):
        x, y, number = net.pick(*made[-2:]), net.pick(*made), np.int32(net.pick(2, 3, 7, 100, 255, 1000))
        match net.pick("pair", "number", "select", "unary"):
            case "pair":
                made.append(net.op(net.pick("Add", "Sub", "Max", "Min"), x, y))
            case "number":
                made.append(net.op(net.pick("Div", "Mod", "Min", "Mul"), x, number))
            case "select":
                made.append(net.op("Where", net.op(net.pick("Less", "Greater", "Equal"), y, number), y, x))
            case _:
                made.append(net.op(net.pick("Abs", "Neg"), x))
    ports = {"a": (int(TensorProto.INT32), ["n", 4]), "b": (int(TensorProto.UINT8), ["n", 4])}
    outputs = {net.op("Cast", each, to=1): 2 for each in (made[-1], made[5])}
    path = net.save(folder / f"integers{seed}.onnx", ports, outputs)

    def feeds(random: Random) -> list[dict[str, Array]]:
        shape, most = (_size(random), 4), random.choice([5, 300, 100_000])
        return [
            {
                "a": random.integers(-most, most, shape, np.int32),
                "b": random.integers(0, 256, shape, np.uint8),
            }
        ]

    return Subject(path, feeds)


def converted(make: Callable[[int, Path], Subject]) -> Callable[[int, Path], Subject]:
    """The same as OpenVINO IR."""

    def convert(seed: int, folder: Path) -> Subject:
        import openvino

        path, feeds = make(seed, folder)
        openvino.save_model(
            openvino.Core().read_model(path), path.with_suffix(".xml"), compress_to_fp16=False
        )
        return Subject(path.with_suffix(".xml"), feeds)

    return convert


def decoder(seed: int, folder: Path) -> Subject:
    """OpenVINO: attention over a cache in variables, which beam search reorders."""
    import openvino
    import openvino.opset13 as op

    net, words, width = _Net(seed), 500, 8
    ids = op.parameter([-1, -1], np.int64, name="input_ids")
    mask = op.parameter([-1, -1], np.int64, name="attention_mask")
    beams = op.parameter([-1], np.int32, name="beam_idx")
    x, sinks = op.gather(net.weights(words, width), ids, 0), []
    empty = op.concat([op.gather(op.shape_of(ids), [0], 0), op.constant(np.array([0, width]))], 0)
    kept = op.unsqueeze(op.convert(mask, np.float32), 1)
    penalty = op.multiply(op.subtract(kept, np.float32(1)), np.float32(1e4))
    for layer in range(net.pick(1, 2)):
        query, *cached = (op.matmul(x, net.weights(width, width, fan=width), False, False) for _ in range(3))
        for at, name in enumerate((f"past.{layer}.key", f"past.{layer}.value")):
            past = op.read_value(op.broadcast(np.float32(0), empty), name, np.float32, [-1, -1, width])
            cached[at] = op.concat([op.gather(past, beams, 0), cached[at]], 1)
            sinks.append(op.assign(cached[at], name))
        scores = op.softmax(op.add(op.matmul(query, cached[0], False, True), penalty), -1)
        x = op.add(x, op.tanh(op.matmul(scores, cached[1], False, False)))
    model = openvino.Model([op.result(x)], sinks, [ids, mask, beams])
    openvino.save_model(model, path := folder / f"decoder{seed}.xml", compress_to_fp16=False)
    return Subject(
        path, lambda random: _generation(random, words, ("input_ids", "attention_mask", "beam_idx"))
    )


def _padding(random: Random, batch: int, length: int) -> Array:
    return np.asarray(np.arange(length) < random.integers(1, length + 1, (batch, 1)), np.int64)


def _generation(random: Random, words: int, names: tuple[str, ...]) -> list[dict[str, Array]]:
    """A prompt, and then two tokens."""
    batch, length = int(random.integers(1, 5)), int(random.integers(1, 12))
    mask, feeds = _padding(random, batch, length), []
    for count in length, 1, 1:
        feed = {
            "input_ids": random.integers(0, words, (batch, count)),
            "attention_mask": mask,
            "position_ids": np.tile(np.arange(mask.shape[1])[-count:], (batch, 1)),
            "beam_idx": random.integers(0, batch, batch, np.int32),
        }
        feeds.append({name: feed[name] for name in names})
        mask = np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
    return feeds


def _minilm(random: Random) -> list[dict[str, Array]]:
    shape = int(random.integers(1, 4)), _size(random)
    ids, kinds = random.integers(0, 30522, shape), random.integers(0, 2, shape)
    return [{"input_ids": ids, "attention_mask": _padding(random, *shape), "token_type_ids": kinds}]


def _distilgpt2(random: Random) -> list[dict[str, Array]]:
    feed = _generation(random, 50257, ("input_ids", "attention_mask", "position_ids"))[random.integers(2)]
    batch, past = len(feed["input_ids"]), feed["attention_mask"].shape[1] - feed["input_ids"].shape[1]
    names = (f"past_key_values.{layer}.{part}" for layer in range(6) for part in ("key", "value"))
    return [feed | {name: random.standard_normal((batch, 12, past, 64), np.float32) for name in names}]


GENERATED = {
    "shapes": shapes,
    "vision": vision,
    "text": text,
    "integers": integers,
    "vision_openvino": converted(vision),
    "text_openvino": converted(text),
    "decoder_openvino": decoder,
}
# Those whose results are not random.
REAL: dict[str, Feeds] = {
    "minilm": _minilm,
    "minilm_q": _minilm,
    "distilgpt2": _distilgpt2,
    "smollm2": lambda random: _generation(
        random, 49152, ("input_ids", "attention_mask", "position_ids", "beam_idx")
    ),
}
