"""Seeded random ONNX graphs with symbolic inputs, in the idioms that exporters use.

`random_graph(seed)` gives a model, and feeds of several sizes on which it runs. Its floats stay finite
and moderate, and it has no random ops.
"""

import math
import random
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZES = ({"n": 1, "m": 1}, {"n": 2, "m": 3}, {"n": 5, "m": 1}, {"n": 1, "m": 7}, {"n": 4, "m": 4})
INPUTS = {"x": ["n", 4, "m"], "y": ["n", 1, 6], "z": ["m"], "w": [2, 3, 4]}
END = 2**63 - 1
MAX_ELEMENTS = 4000


class RandomGraph(NamedTuple):
    model: onnx.ModelProto
    feeds: list[dict[str, np.ndarray]]


class Floats(NamedTuple):
    """A float tensor, with its shape under each of SIZES."""

    name: str
    shapes: list[tuple[int, ...]]

    @property
    def rank(self):
        return len(self.shapes[0])

    def sizes(self, axis):
        return [shape[axis] for shape in self.shapes]

    def fixed(self, axis):
        """The axis's size, if it is always the same."""
        return self.shapes[0][axis] if len(set(self.sizes(axis))) == 1 else None


class Unfit(Exception):
    """The op chosen does not suit the tensor chosen."""


def require(condition):
    if not condition:
        raise Unfit


def put(shape, axis, *sizes):
    axis %= len(shape)
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


class Maker:
    """Each `make_` method adds a few nodes, and returns their result's name and shapes."""

    fewest_elements = 1

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.nodes, self.initializers, self.count = [], [], 0
        self.pool = [
            Floats(name, [tuple(sizes.get(dim, dim) for dim in shape) for sizes in SIZES])
            for name, shape in INPUTS.items()
        ]

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def op(self, kind, *inputs, outputs=1, **attributes):
        given = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(kind, given, names, f"{kind}_{names[0]}", **attributes))
        return names[0] if outputs == 1 else names

    def constant(self, data):
        array = np.asarray(data, None if isinstance(data, np.ndarray | np.generic) else np.int64)
        if self.coin():
            return self.op("Constant", value=numpy_helper.from_array(array))
        self.initializers.append(numpy_helper.from_array(array, self.name()))
        return self.initializers[-1].name

    def weights(self, *shape):
        return np.asarray(self.numbers.uniform(-0.5, 0.5, shape), np.float32)

    def coin(self):
        return self.random.random() < 0.5

    def axis(self, x):
        require(x.rank)
        return self.random.randrange(-x.rank, x.rank)

    def dim(self, x, axis):
        """One dim of `x`, as a vector of one element."""
        shape, axis = self.op("Shape", x.name), axis % x.rank
        if self.coin():
            return self.op("Unsqueeze", self.op("Gather", shape, axis), [0])
        return (
            self.op("Slice", shape, [axis], [axis + 1]) if self.coin() else self.op("Gather", shape, [axis])
        )

    def size(self):
        """A small computed integer, which may be negative, and its values."""
        x = self.random.choice(self.pool)
        axis, k = self.axis(x), self.random.randint(1, 3)
        kind, function = self.random.choice([
            ("Add", lambda a: a + k), ("Sub", lambda a: a - k), ("Mul", lambda a: a * k),
            ("Div", lambda a: a // k),
            ("Mod", lambda a: a % k), ("Min", lambda a: min(a, k)), ("Max", lambda a: max(a, k)),
        ])  # fmt: skip
        return self.op(kind, self.dim(x, axis), [k]), [function(size) for size in x.sizes(axis)]

    def make_unary(self, x):
        return self.op(
            self.random.choice(["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Identity", "Dropout"]), x.name
        ), x.shapes

    def make_with_constant(self, x):
        kind, neutral = self.random.choice([("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1)])
        shape = self.random.choice([(), (1,), (1, 1, 1), ((x.rank and x.fixed(-1)) or 1,)])
        other = np.full(shape, neutral, np.float32) if self.coin() else np.asarray(self.weights(*shape) + 1)
        return self.op(kind, x.name, other), [np.broadcast_shapes(each, shape) for each in x.shapes]

    def make_broadcast(self, x):
        other = self.random.choice(self.pool)
        try:
            shapes = list(map(np.broadcast_shapes, x.shapes, other.shapes))
        except ValueError:
            raise Unfit from None
        kind = self.random.choice(["Add", "Sub", "Mul", "Max"])
        return self.op(kind, x.name, self.op("Tanh", other.name) if kind == "Mul" else other.name), shapes

    def make_cast(self, x):
        return self.op("Cast", self.op("Cast", x.name, to=self.random.choice([1, 11])), to=1), x.shapes

    def make_transpose(self, x):
        require(x.rank)
        order = self.random.sample(range(x.rank), x.rank)
        attributes = {} if order == sorted(order, reverse=True) else {"perm": order}
        shapes = [tuple(shape[axis] for axis in order) for shape in x.shapes]
        return self.op("Transpose", x.name, **attributes), shapes

    def make_unsqueeze(self, x):
        axis = self.random.randint(0, x.rank)
        shapes = [(*shape[:axis], 1, *shape[axis:]) for shape in x.shapes]
        return self.op("Unsqueeze", x.name, [axis - (x.rank + 1) * self.coin()]), shapes

    def make_squeeze(self, x):
        axis = self.axis(x)
        require(x.fixed(axis) == 1)
        return self.op("Squeeze", x.name, [axis]), [put(shape, axis) for shape in x.shapes]

    def make_flatten(self, x):
        axis = self.axis(x)
        shapes = [(math.prod(shape[:axis]), math.prod(shape[axis:])) for shape in x.shapes]
        return self.op("Flatten", x.name, axis=axis), shapes

    def make_reshape(self, x):
        require(x.rank)
        order = self.random.sample(range(x.rank), x.rank) if self.coin() else list(range(x.rank))
        merged = self.random.randint(0, min(2, x.rank))
        kept = order[: x.rank - merged]
        parts = [[0] if at == axis and self.coin() else self.dim(x, axis) for at, axis in enumerate(kept)]
        shapes = [tuple(shape[axis] for axis in kept) for shape in x.shapes]
        if merged:
            require(all(map(math.prod, shapes)))
            parts.append([-1])
            shapes = [
                (*new, math.prod(old) // math.prod(new)) for old, new in zip(x.shapes, shapes, strict=True)
            ]
        return self.op("Reshape", x.name, self.op("Concat", *parts, axis=0)), shapes

    def make_expand(self, x):
        other = self.random.choice(self.pool)
        axis = self.axis(other)
        target = self.op("Concat", self.dim(other, axis), [-1] * x.rank, axis=0)
        ones = self.op(
            "ConstantOfShape", self.op("Shape", target), value=numpy_helper.from_array(np.ones(1, np.int64))
        )
        target = self.op("Where", self.op("Equal", target, self.op("Mul", ones, -1)), ones, target)
        shapes = [(size, *shape) for size, shape in zip(other.sizes(axis), x.shapes, strict=True)]
        return self.op("Expand", x.name, target), shapes

    def make_idle_layout(self, x):
        require(x.rank)
        return self.op(self.random.choice(["Expand", "Reshape"]), x.name, self.op("Shape", x.name)), x.shapes

    def make_slice(self, x):
        axis, step = self.axis(x), self.random.choice([1, 1, 1, 2, -1, -2])
        start = self.random.choice([0, 0, 1, -2] if step > 0 else [-1, 2, END])
        end = self.random.choice([END, END, 3, -1] if step > 0 else [-END, 0])
        given, ends = self.size() if self.random.random() < 0.3 else ([end], [end] * len(SIZES))
        sizes = [len(range(size)[start:stop:step]) for size, stop in zip(x.sizes(axis), ends, strict=True)]
        shapes = [put(shape, axis, size) for shape, size in zip(x.shapes, sizes, strict=True)]
        return self.op("Slice", x.name, [start], given, [axis], [step]), shapes

    def make_concat(self, x):
        axis = self.axis(x)
        rest = [put(shape, axis) for shape in x.shapes]
        other = self.random.choice(
            [
                each
                for each in self.pool
                if each.rank == x.rank and [put(s, axis) for s in each.shapes] == rest
            ]
        )
        shapes = [put(a, axis, a[axis] + b[axis]) for a, b in zip(x.shapes, other.shapes, strict=True)]
        return self.op("Concat", x.name, other.name, axis=axis), shapes

    def make_split(self, x):
        axis = self.axis(x)
        require(all(size % 2 == 0 for size in x.sizes(axis)))
        halves = self.op("Split", x.name, axis=axis, outputs=2)
        return self.random.choice(halves), [put(shape, axis, shape[axis] // 2) for shape in x.shapes]

    def make_gather(self, x):
        axis, indices = self.axis(x), self.random.choice([0, -1, [0], [0, -1], [[0], [0]]])
        shapes = [put(shape, axis, *np.shape(indices)) for shape in x.shapes]
        return self.op("Gather", x.name, indices, axis=axis), shapes

    def make_pad(self, x):
        require(x.rank)
        pads = [self.random.choice([0, 0, 1, 2]) for _ in range(2 * x.rank)]
        shapes = [tuple(size + pads[at] + pads[at + x.rank] for at, size in enumerate(s)) for s in x.shapes]
        return self.op("Pad", x.name, pads), shapes

    def make_tile(self, x):
        require(x.rank)
        repeats = [self.random.choice([1, 1, 2]) for _ in range(x.rank)]
        return self.op("Tile", x.name, repeats), [tuple(np.multiply(s, repeats).tolist()) for s in x.shapes]

    def make_reduce(self, x):
        axis, keep = self.axis(x), self.coin()
        result = self.op(
            self.random.choice(["ReduceMean", "ReduceMax"]), x.name, axes=[axis], keepdims=int(keep)
        )
        return result, [put(shape, axis, *[1] * keep) for shape in x.shapes]

    def make_softmax(self, x):
        return self.op("Softmax", x.name, axis=self.axis(x)), x.shapes

    def make_dense(self, x):
        require(x.rank > 1 and x.fixed(-1))
        width = self.random.randint(1, 5)
        result = self.op("MatMul", x.name, self.weights(x.fixed(-1), width))
        return self.op("Add", result, self.weights(width)), [put(shape, -1, width) for shape in x.shapes]

    def make_convolution(self, x):
        require(x.rank == 3 and x.fixed(1))
        kernel, stride, pad, width = (self.random.randint(low, 3) for low in (1, 1, 0, 1))
        require(min(x.sizes(2)) + 2 * pad >= kernel)
        source, pads = (self.op("Pad", x.name, [0, 0, pad] * 2), 0) if self.coin() else (x.name, pad)
        result = self.op(
            "Conv", source, self.weights(width, x.fixed(1), kernel), strides=[stride], pads=[pads] * 2
        )
        if self.coin():
            result = self.op("BatchNormalization", result, *(self.weights(width) + 1 for _ in range(4)))
        return result, [(n, width, (size + 2 * pad - kernel) // stride + 1) for n, _, size in x.shapes]

    def make_pool(self, x):
        require(x.rank == 3)
        result = self.op(
            self.random.choice(["MaxPool", "AveragePool"]), x.name, kernel_shape=[3], strides=[2], pads=[1, 1]
        )
        return result, [(n, channels, (size + 1) // 2) for n, channels, size in x.shapes]

    def make_range(self, _):
        limit, limits = self.size()
        start, step = self.random.randint(-2, 1), self.random.randint(1, 2)
        counted = self.op("Range", start, self.op("Squeeze", limit, [0]), step)
        return self.op("Sin", self.op("Cast", counted, to=1)), [
            (len(range(start, stop, step)),) for stop in limits
        ]

    def make_masked_sum(self, x):
        """Goes through tensors whose size depends on the data."""
        require(x.rank)
        indices = self.op("Transpose", self.op("NonZero", self.op("Greater", x.name, np.float32(0.1))))
        picked = self.op("Relu", self.op("GatherND", x.name, indices))
        return self.op("Tanh", self.op("ReduceSum", picked, keepdims=0)), [()] * len(SIZES)

    def body(self, make, inputs=()):
        outer, self.nodes = self.nodes, []
        results = make()
        inner, self.nodes = self.nodes, outer
        outputs = [helper.make_tensor_value_info(name, dtype, None) for name, dtype in results]
        return helper.make_graph(inner, self.name(), list(inputs), outputs)

    def make_if(self, x):
        (size, sizes), axis = self.size(), self.axis(x)
        doubles = self.coin()
        then = self.body(lambda: [(self.op("Concat", *[x.name] * (1 + doubles), axis=axis), 1)])
        otherwise = self.body(lambda: [(self.op("Neg", x.name), 1)])
        result = self.op("If", self.op("Greater", size, [2]), then_branch=then, else_branch=otherwise)
        return result, [
            put(s, axis, s[axis] * (1 + (doubles and k > 2))) for s, k in zip(x.shapes, sizes, strict=True)
        ]

    def make_loop(self, x):
        axis, grows, rounds = self.axis(x), self.coin(), self.random.randint(1, 2)
        ports = [
            (self.name(), TensorProto.INT64, []),
            (self.name(), TensorProto.BOOL, []),
            (self.name(), 1, None),
        ]
        going, carried = ports[1][0], ports[2][0]

        def step():
            result = (
                self.op("Concat", carried, x.name, axis=axis) if grows else self.op("Add", carried, x.name)
            )
            return [(self.op("Identity", going), TensorProto.BOOL), (result, 1)]

        body = self.body(step, [helper.make_tensor_value_info(*port) for port in ports])
        shapes = [put(shape, axis, shape[axis] * (1 + rounds * grows)) for shape in x.shapes]
        return self.op("Loop", rounds, np.bool_(True), x.name, body=body), shapes

    def grow(self):
        """Tries one op on one tensor, and takes it back if it does not fit."""
        marks = len(self.nodes), len(self.initializers)
        make = getattr(self, self.random.choice([name for name in dir(self) if name.startswith("make_")]))
        try:
            made = Floats(*make(self.random.choice(self.pool[-3:] if self.coin() else self.pool)))
            counts = [math.prod(shape) for shape in made.shapes]
            require(made.rank <= 5 and min(counts) >= self.fewest_elements and max(counts) <= MAX_ELEMENTS)
            self.pool.append(made)
        except Unfit:
            del self.nodes[marks[0] :], self.initializers[marks[1] :]


def random_graph(seed, steps=16, kind=Maker):
    """Each step adds from one to a dozen nodes. Some results are left unused."""
    maker = kind(seed)
    while len(maker.pool) < len(INPUTS) + steps:
        maker.grow()
    *made, last = maker.pool[len(INPUTS) :]
    results = [*(each for each in made if maker.random.random() < 0.4), last]
    graph = helper.make_graph(
        maker.nodes,
        f"random_{seed}",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in INPUTS.items()],
        [helper.make_tensor_value_info(each.name, TensorProto.FLOAT, [None] * each.rank) for each in results],
        maker.initializers,
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    inputs = maker.pool[: len(INPUTS)]
    feeds = [{each.name: 2 * maker.weights(*each.shapes[at]) for each in inputs} for at in range(len(SIZES))]
    return RandomGraph(model, feeds)
