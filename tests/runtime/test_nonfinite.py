"""The first NaN is the one nearest to its cause."""

import numpy as np
import pytest

from explorer import GraphBuilder, Runner

FINE = {"x": [1], "gains": np.ones(12)}


def layers(seed=0):
    """Each adds its variable, and stores the sum after some more steps. Writers come in any order."""
    b, random = GraphBuilder(), np.random.default_rng(seed)
    x, gains = b.input("x", "f32", [1]), b.input("gains", "f32", [12])
    held = {layer: b.read_value(str(layer), dtype="f32", shape=[1]) for layer in random.permutation(12)}
    sums = []
    for layer in range(12):
        sums.append(x := b.op("Add", b.op("Mul", x, b.op("Gather", gains, np.int64([layer]))), held[layer]))
    b.output(b.op("Neg", x), "y")
    for layer in random.permutation(12):
        stored = sums[layer]
        for _ in range(random.integers(8)):
            stored = b.op("Abs", stored)
        b.assign(str(layer), stored)
    return Runner(b.build())


def spoil(runner, layer):
    runner.infer(FINE | {"gains": np.where(np.arange(12) == layer, np.nan, 1)})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("in_state", [False, True])
def test_the_order_is_that_of_the_data_flow(seed, in_state):
    runner = layers(seed)
    runner.infer(FINE)
    if in_state:
        runner.state["3"] = [np.nan]
    spoil(runner, None if in_state else 3)
    found = runner.history.first_nonfinite
    assert [name for name in found if name != "y"] == [str(layer) for layer in range(3, 12)]
    assert list(found).index("y") > 7 and set(found.values()) == {1}


def test_an_output_counts_where_no_variable_does():
    b = GraphBuilder()
    root = b.op("Sqrt", b.input("x", "f32", [1]))
    b.output(b.op("Neg", root), "late")
    b.output(root, "early")
    runner = Runner(b.build())
    for x in 1, -1:
        runner.infer({"x": [x]})
    assert list(runner.history.first_nonfinite.items()) == [("early", 1), ("late", 1)]
    runner.reset()
    assert not runner.history.first_nonfinite


def test_it_starts_afresh_after_a_reset_until_that_is_rewound():
    runner = layers()
    spoil(runner, 3)
    runner.infer(FINE)
    earlier = list(runner.history.first_nonfinite.items())
    runner.reset()
    runner.infer(FINE)
    assert not runner.history.first_nonfinite
    spoil(runner, 8)
    assert next(iter(runner.history.first_nonfinite.items())) == ("8", 3)
    runner.rewind(3)
    assert list(runner.history.first_nonfinite.items()) == earlier
    runner.reset("3")
    assert next(iter(runner.history.first_nonfinite)) == "4"
