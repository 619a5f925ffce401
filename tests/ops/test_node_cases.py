"""ONNX's own node test cases, whose expected outputs are independent truth."""

import numpy as np
import onnx
from onnx import numpy_helper

from explorer.dialects.files import read_model
from explorer.ops.apply import compute
from explorer.shapes.infer import infer
from tests.helpers.node_cases import node_cases
from tests.helpers.shape_truth import same_numbers, wrong_facts

SIZED_BY_DATA = {
    "Unique",
    "NonZero",
    "NonMaxSuppression",
    "Compress",
    "StringNormalizer",
    "StringSplit",
    "ImageDecoder",
}
SMALL = 64


def tensors(ports, data):
    arrays = (numpy_helper.to_array(each) if isinstance(each, onnx.TensorProto) else each for each in data)
    named = zip(ports, arrays, strict=False)
    return {
        port.name: np.asarray(array)
        for port, array in named
        if isinstance(array, np.ndarray | np.generic) and port.type.HasField("tensor_type")
    }


def prepared(case, constant_up_to=-1, symbolic=False):
    """The case's graph without stored results, and the tensors that go in and come out."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, (fed, expected) = model.graph, case.data_sets[0]
    inputs, outputs = tensors(graph.input, fed), tensors(graph.output, expected)
    for port in list(graph.input):
        if (
            port.name in inputs
            and inputs[port.name].size <= constant_up_to
            and not (symbolic and inputs[port.name].ndim > 1)
        ):
            graph.initializer.append(numpy_helper.from_array(inputs[port.name], port.name))
            graph.input.remove(port)
        elif symbolic and port.name in inputs:
            for dim in port.type.tensor_type.shape.dim:
                dim.Clear()
    del graph.value_info[:]
    for port in graph.output:
        port.ClearField("type")
    return read_model(model), inputs, outputs


def faults(**how):
    found = []
    for case in node_cases():
        graph, inputs, outputs = prepared(case, **how)
        graph = infer(graph)
        found += [
            f"{case.name}: {fault}" for fault in (*graph.problems, *wrong_facts(graph, inputs | outputs))
        ]
    return found


def test_none_is_wrong_with_inputs_left_open():
    assert not faults()


def test_none_is_wrong_with_symbolic_inputs():
    assert not faults(constant_up_to=SMALL, symbolic=True)


def test_nearly_all_resolve_with_small_inputs_as_constants():
    resolved, unresolved = 0, []
    for case in node_cases():
        graph, _, outputs = prepared(case, SMALL)
        graph = infer(graph)
        assert not (graph.problems or wrong_facts(graph, outputs)), case.name
        for name in outputs if not any(node.op in SIZED_BY_DATA for node in graph.nodes) else ():
            type_ = graph.type(graph.find_value(name).id)
            if type_.dtype is not None and type_.shape is not None and type_.shape.is_static:
                resolved += 1
            else:
                unresolved.append(case.name)
    assert resolved >= 0.97 * (resolved + len(unresolved)), unresolved


def test_kernels_give_the_expected_outputs_or_decline():
    computed, wrong = 0, []
    for case in node_cases():
        if len(case.model.graph.node) == 1:
            graph, _, outputs = prepared(case, 1 << 20)
            (node,) = graph.order()
            arrays = compute(graph, node)
            computed += arrays is not None
            if arrays is not None and not all(map(same_numbers, arrays, outputs.values())):
                wrong.append(case.name)
    assert not wrong
    assert computed > 400
