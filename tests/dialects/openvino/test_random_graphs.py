"""Seeded random graphs of shape arithmetic and layout ops, against OpenVINO."""

import random

import numpy as np
import openvino.opset15 as op
import pytest

from explorer.dialects.files import read_model
from explorer.ir import dims
from explorer.shapes.infer import infer
from tests.dialects.openvino.models import CORE, dim, ints, model_of, parameter, scalar, vector
from tests.dialects.openvino.truth import (
    by_rules_alone,
    exposing_runner,
    name_tensors,
    random_array,
    unresolved,
)
from tests.helpers.shape_truth import wrong_facts
from tests.helpers.shared import shared_files

FAR = 2**31 - 1


def random_size(rng, x, rank):
    size = dim(x, rng.randrange(-rank, rank))
    combine = rng.choice([op.add, op.multiply, op.maximum, op.minimum, op.divide, op.floor_mod, op.subtract])
    return combine(size, scalar(rng.randint(1, 3)))


def random_subscript(rng, x, rank):
    count = rng.randint(1, rank)
    begin, end = ([rng.choice([-FAR, -9, -2, -1, 0, 1, 2, 9, FAR]) for _ in range(count)] for _ in "be")
    masks = [[int(rng.random() < chance) for _ in range(count)] for chance in (0.6, 0.6, 0.15, 0.15, 0.1)]
    begin = [rng.choice([0, -1]) if single else start for start, single in zip(begin, masks[3], strict=True)]
    return op.strided_slice(
        x, ints(*begin), ints(*end), ints(*rng.choices([1, 1, 2, -1, -2], k=count)), *masks
    )


def random_step(rng, x, others):
    rank = len(x.get_output_partial_shape(0))
    axis = rng.randrange(rank)
    at, size = ints(axis), random_size(rng, x, rank)
    index = rng.choice([-FAR, -9, -2, -1, 0, 1, 2, 9, size, op.negative(size)])
    step = rng.choice([1, 2, -1, -3])
    return rng.choice(
        [
            lambda: op.transpose(x, ints(*rng.sample(range(rank), rank))),
            lambda: op.unsqueeze(x, ints(rng.randint(-rank - 1, rank))),
            lambda: op.reshape(x, vector(*(dim(x, at) for at in range(axis)), -1), rng.random() < 0.5),
            lambda: op.concat([x, op.relu(x)], axis),
            lambda: op.add(x, rng.choice(others)),
            lambda: op.reduce_max(x, at, rng.random() < 0.5),
            lambda: op.slice(x, vector(index), ints(FAR if step > 0 else -FAR), ints(step), at),
            lambda: op.slice(x, ints(0 if step > 0 else -1), vector(index), ints(step), at),
            lambda: op.tile(x, vector(op.add(op.abs(size), scalar(1)))),
            lambda: op.pad(
                x, vector(*[0] * (rank - 1), op.abs(size)), ints(*rng.choices([0, 1], k=rank)), "constant"
            ),
            lambda: op.gather(x, op.range(scalar(0), dim(x, axis), scalar(2), "i64"), scalar(axis)),
            lambda: op.broadcast(x, vector(op.abs(size), *[1] * rank), broadcast_spec="BIDIRECTIONAL"),
            lambda: op.matmul(x, x, False, True),
            lambda: random_subscript(rng, x, rank),
            lambda: random_subscript(rng, x, rank),
        ]
    )()


def random_model(rng):
    inputs = [parameter("x", [-1, 3, -1]), parameter("y", [-1])]
    made = list(inputs)
    while len(made) < 9:
        try:
            node = random_step(rng, rng.choice(made), made)
        except RuntimeError:
            continue  # OpenVINO refuses it.
        if node.get_output_partial_shape(0).rank.is_static and 0 < len(node.get_output_partial_shape(0)) < 5:
            made.append(node)
    return model_of(made[2:], inputs)


def compared_runs(seed):
    rng = random.Random(seed)
    model = random_model(rng)
    ports = name_tensors(model)
    inferred, runs = by_rules_alone(read_model(model)), 0
    run = exposing_runner(model, ports)
    for n, w, k in (4, 6, 6), (1, 1, 1), (2, 5, 1), (3, 3, 3), (1, 2, 2):
        try:
            arrays = run({"x": np.ones((n, 3, w), np.float32), "y": np.ones(k, np.float32)})
        except RuntimeError:
            break  # These sizes do not fit the graph, and the request may be spoilt.
        runs += 1
        assert not wrong_facts(inferred, arrays), seed
        assert not inferred.problems, seed
    return runs


def test_random_graphs():
    assert sum(map(compared_runs, range(40))) > 100


@pytest.mark.parametrize("path", shared_files("corpus/openvino_ir/*.xml"))
def test_corpus(path):
    if "v6" in path.name:
        pytest.skip("too old to read")
    graph = read_model(path)
    inferred = infer(graph)
    # The body of that Loop stores the shape of its joined output for a single part.
    assert len(inferred.problems) == len(graph.problems) + (path.name == "loop_2d_add.xml")
    if (
        graph.problems
        or any(not node.kind.version for node in graph.nodes)
        or "u1" in path.name
        or "string" in path.name
    ):
        return
    model = CORE.read_model(path)
    ports = name_tensors(model)
    inferred, run = by_rules_alone(read_model(model)), exposing_runner(model, ports)
    assert not unresolved(inferred)
    for size in 1, 3:
        feed = {}
        for value in (inferred.values[key] for key in inferred.main.inputs):
            shape = [dims.bounds(each)[1] or size for each in value.declared.shape]
            feed[value.name] = random_array(np.random.default_rng(0), shape, value.declared.dtype)
        assert not wrong_facts(inferred, run(feed))
