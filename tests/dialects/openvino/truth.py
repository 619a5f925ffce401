"""Inferred facts, held against what OpenVINO really computes."""

import numpy as np
import openvino as ov

from explorer.ir import dims
from explorer.ir.draft import Draft
from explorer.ir.types import UNKNOWN_TYPE
from explorer.shapes.infer import infer
from tests.dialects.openvino.models import CORE, EXACT


def name_tensors(model):
    """Returns the ports of everything that the main graph computes, each now with a name of its own."""
    skipped = ("Parameter", "Constant", "Result", "Assign")
    ports = [
        port
        for node in model.get_ordered_ops()
        if node.get_type_name() not in skipped
        for port in node.outputs()
    ]
    for index, port in enumerate(ports):
        port.add_names({f"seen{index}"})
    return {f"seen{index}": port for index, port in enumerate(ports)}


def exposing_runner(model, ports):
    """A function from a feed to the inputs and these ports, by name. Variables go on from call to call."""
    results = [ov.opset15.result(port) for port in ports.values()]
    exposed = ov.Model(results, model.get_sinks(), model.get_parameters())
    request = CORE.compile_model(exposed, "CPU", EXACT).create_infer_request()
    return lambda feed: feed | dict(zip(ports, request.infer(feed).to_tuple(), strict=True))


def by_rules_alone(graph):
    """The graph inferred without the types that the file stores for intermediates."""
    draft = Draft(graph)
    for value in graph.values:
        if graph.producer(value.id).op not in ("Parameter", "Const"):
            draft.put_value(value.id, value._replace(declared=UNKNOWN_TYPE))
    return infer(draft.freeze())


def unresolved(graph):
    """The tensors of the main graph whose types do not follow from the inputs."""
    types = {value.name: graph.type(value.id) for value in graph.values if value.block == 0}
    return {
        name: type_
        for name, type_ in types.items()
        if type_.dtype is None or type_.shape is None or not all(map(dims.is_resolved, type_.shape))
    }


def random_array(rng, shape, dtype):
    return rng.uniform(0.1, 1, shape).astype(dtype) if np.dtype(dtype).kind == "f" else np.zeros(shape, dtype)
