"""At freak sizes that onnxruntime still runs, `evaluate` gives the true size or none."""

import itertools

import numpy as np
import pytest

import explorer
from tests.helpers.shape_truth import exposing_runner, parsed

SIZES = (
    "n = Shape<end=1>(x)  m = Shape<start=1, end=2>(x)  six = Shape<start=2>(x)  flat = Flatten<axis=2>(x)"
)


@pytest.mark.parametrize(
    "body",
    [
        f"{SIZES}  target = Concat<axis=0>(n, m, six)  y = Reshape(flat, target)",
        f"{SIZES}  turned = Transpose(x)  target = Concat<axis=0>(m, n, six)  y = Reshape(turned, target)",
        "turned = Transpose<perm=[0, 2, 1]>(x)  y = MaxPool<kernel_shape=[2], strides=[2]>(turned)",
    ],
)
def test_no_size_is_wrong(body):
    model = parsed(f"g (float[N, M, 6] x) => (float[?, ?, ?] z) {{ {body}  z = Concat<axis=1>(y, y) }}")
    graph, run = explorer.load(model).infer_shapes(), exposing_runner(model)
    withheld = 0
    for n, m in itertools.product(range(4), repeat=2):
        try:
            arrays = run({"x": np.zeros((n, m, 6), "f")})
        except Exception:
            continue
        for name, array in arrays.items():
            told = graph.value(name).shape.evaluate({"N": n, "M": m})
            assert all(size in (None, true) for size, true in zip(told, array.shape, strict=True)), (
                name,
                n,
                m,
            )
            assert None not in told or (name != "x" and min(n, m) < 2)
            withheld += None in told
    assert withheld
