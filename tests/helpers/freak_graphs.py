"""Random graphs whose inputs give all their sizes one name, and are fed unequal sizes and empty tensors."""

import math
import random

import numpy as np
import onnx
from onnx import TensorProto, helper

from tests.helpers.random_graphs import INPUTS, SIZES, Maker, RandomGraph, put, random_graph, require

_TRIED_FEEDS = 40
_KEPT_FEEDS = 8


class FreakMaker(Maker):
    fewest_elements = 0

    def make_empty_slice(self, x):
        axis = self.axis(x)
        return self.op("Slice", x.name, [1], [1], [axis]), [put(shape, axis, 0) for shape in x.shapes]

    def make_reshape_like(self, x):
        """To the shape of another tensor, or to its own with two axes merged and parted again."""
        require(x.rank)
        counts = [math.prod(shape) for shape in x.shapes]
        other = self.random.choice([each for each in self.pool if [*map(math.prod, each.shapes)] == counts])
        require(all(counts))
        source = self.op("Flatten", x.name, axis=self.axis(x)) if self.coin() else x.name
        target = self.op("Shape", other.name)
        return self.op("Reshape", source, target, allowzero=int(self.coin())), other.shapes

    def make_reshape_with_zeros(self, x):
        require(x.rank > 1 and all(map(math.prod, x.shapes)))
        axis = self.axis(x)
        target = self.op("Concat", self.dim(x, axis), [-1], axis=0)
        shapes = [(shape[axis], math.prod(shape) // shape[axis]) for shape in x.shapes]
        return self.op("Reshape", x.name, target, allowzero=1), shapes

    def make_size_difference(self, x):
        other = self.random.choice(self.pool)
        kind = self.random.choice(["Sub", "Equal", "Max"])
        both = self.op(kind, self.dim(x, self.axis(x)), self.dim(other, self.axis(other)))
        return self.op("Cast", both, to=1), [(1,)] * len(SIZES)

    def make_unpadded_pool(self, x):
        require(x.rank == 3 and min(x.sizes(2)) >= 2 and all(map(math.prod, x.shapes)))
        result = self.op("MaxPool", x.name, kernel_shape=[2], strides=[2])
        return result, [(n, channels, size // 2) for n, channels, size in x.shapes]

    def make_if_of_two_ranks(self, x):
        """As PyTorch exports `squeeze`."""
        axis = self.axis(x)
        then = self.body(lambda: [(self.op("Squeeze", x.name, [axis]), 1)])
        otherwise = self.body(lambda: [(self.op("Identity", x.name), 1)])
        result = self.op(
            "If", self.op("Equal", self.dim(x, axis), [1]), then_branch=then, else_branch=otherwise
        )
        return self.op("Reshape", result, [-1]), [(math.prod(shape),) for shape in x.shapes]

    def make_scanning_loop(self, x):
        """It may never run, and then its result has whatever shape the runtime likes."""
        rounds = 0 if self.coin() else self.op("Squeeze", self.size()[0], [0])
        ports = [(self.name(), TensorProto.INT64, []), (self.name(), TensorProto.BOOL, [])]

        def step():
            return [(self.op("Identity", ports[1][0]), TensorProto.BOOL), (self.op("Tanh", x.name), 1)]

        body = self.body(step, [helper.make_tensor_value_info(*port) for port in ports])
        scanned = self.op("Loop", rounds, np.bool_(True), body=body)
        return self.op("Cast", self.op("Size", scanned), to=1), [()] * len(SIZES)


def runnable(model):
    """A function from a feed to onnxruntime's outputs."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda feed: session.run(None, feed)


def freak_graph(seed, steps=6):
    """The feeds are those on which onnxruntime runs it, and may be none."""
    model, _ = random_graph(seed, steps, FreakMaker)
    choose, numbers = random.Random(seed).choice, np.random.default_rng(seed)
    for port in model.graph.input if seed % 2 else ():
        for dim in port.type.tensor_type.shape.dim:
            if dim.dim_param:
                dim.dim_param = "length"
    for port in model.graph.output:
        port.type.CopyFrom(onnx.TypeProto(tensor_type=onnx.TypeProto.Tensor(elem_type=TensorProto.FLOAT)))
    try:
        run = runnable(model)
    except Exception:
        return RandomGraph(model, [])

    feeds = []
    for _ in range(_TRIED_FEEDS):
        usual = {name: choose([0, 1, 2, 3]) for name in ("n", "m")}
        shapes = {
            name: [choose([usual[dim]] * 2 + [choose(range(4))]) if dim in usual else dim for dim in shape]
            for name, shape in INPUTS.items()
        }
        feed = {name: numbers.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
        try:
            run(feed)
        except Exception:
            continue
        feeds.append(feed)
    if seed % 3 or not feeds:
        return RandomGraph(model, feeds[:_KEPT_FEEDS])
    for port in model.graph.input:  # With fixed sizes, far more is known and stored.
        for dim, size in zip(port.type.tensor_type.shape.dim, feeds[0][port.name].shape, strict=True):
            dim.dim_value = size
    try:
        runnable(model)(feeds[0])
    except Exception:
        return RandomGraph(model, [])
    return RandomGraph(model, feeds[:1])
