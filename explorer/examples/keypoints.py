"""A model whose shapes are worth asking about."""

from explorer.api.builder import GraphBuilder
from explorer.api.graph import Graph
from explorer.examples.weights import Weights


def keypoint_detector(seed: int = 0) -> Graph:
    """ONNX: takes an `image`, 1×3×height×width, and gives the row and column of each of its `points`.

    It halves the image and doubles it again, which suits only some sizes. The number of points depends on
    the data.
    """
    b, w = GraphBuilder("onnx", "keypoint_detector"), Weights(seed)
    image = b.input("image", "f32", [1, 3, "height", "width"])
    fine = b.op("Conv", image, b.constant(w.normal(4, 3, 3, 3), "fine.weight"), name="fine", pads=[1] * 4)
    coarse = b.op(
        "Conv", fine, b.constant(w.normal(8, 4, 2, 2), "coarse.weight"), name="coarse", strides=[2, 2]
    )
    up = b.op(
        "ConvTranspose", coarse, b.constant(w.normal(8, 4, 2, 2), "up.weight"), name="up", strides=[2, 2]
    )
    joined = b.op("Concat", fine, up, name="joined", axis=1)
    heat = b.op("ReduceMax", joined, [0, 1], name="heat", keepdims=0)
    found = b.op("NonZero", b.op("Greater", heat, 3.0, name="hot"), name="found")
    b.output(b.op("Transpose", found, name="by_point", perm=[1, 0]), "points")
    return b.build()
