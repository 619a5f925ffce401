"""The same computation in forms that make a rewrite's neighbours harder to reach."""

import numpy as np
import onnx
from onnx import TensorProto, helper

CONDITION = {"condition": np.array(True)}


def _copy(model):
    return onnx.ModelProto.FromString(model.SerializeToString())


def with_tail_in_branches(model, cut):
    """The nodes from `cut` on run in both branches of an If, which reads one more input: CONDITION."""
    result = _copy(model)
    graph, tail = result.graph, model.graph.node[cut:]
    made = {name for node in tail for name in node.output}
    returned = [port for port in model.graph.output if port.name in made]
    names = [f"{port.name}_chosen" for port in returned]
    branches = {name: helper.make_graph(tail, name, [], returned) for name in ("then_branch", "else_branch")}
    del graph.node[cut:]
    if returned:
        graph.node.append(helper.make_node("If", list(CONDITION), names, **branches))
    graph.input.append(helper.make_tensor_value_info("condition", TensorProto.BOOL, []))
    for port in graph.output:
        port.name += "_chosen" * (port.name in made)
    return result


def with_output(model, at):
    """The first result of the node at this place is an output too."""
    result, name = _copy(model), model.graph.node[at].output[0]
    if name not in {port.name for port in model.graph.output}:
        result.graph.output.append(onnx.ValueInfoProto(name=name))
    return result
