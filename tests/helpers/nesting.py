"""Frames within frames, and the geometry to check them with."""

from onnx import helper

from tests.helpers.drawings import drawing


def nested(depth):
    """`x` enters and `y` leaves the scopes a, a/b and so on. Each of those has an op of its own beside."""
    scopes = ["/" + "/".join("abcdefgh"[: at + 1]) for at in range(depth)]
    nodes = [("Relu", ["x"], f"{scopes[-1]}/Relu")]
    nodes.append(helper.make_node("Tanh", [f"{scopes[-1]}/Relu_out"], ["y"], f"{scopes[-1]}/Tanh"))
    nodes += [("Neg", ["x"], f"{scope}/Neg") for scope in scopes[:-1]]
    nodes += [("Abs", ["z"], f"/Abs{at}") for at in range(2)]
    return drawing(nodes, ("x", "z"), ["y"])


def crosses(start, stop, area):
    """Whether the rectangle between two points, which may be a line, reaches into the area."""
    (left, right), (top, bottom) = (sorted(pair) for pair in zip(start, stop, strict=True))
    return area[0] < right and left < area[2] and area[1] < bottom and top < area[3]
