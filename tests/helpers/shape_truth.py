"""Inferred facts, held against what onnxruntime really computes."""

import numpy as np
import onnx
import onnx.parser

from explorer.dialects.files import read_model
from explorer.ir import dims
from explorer.ops.elements import Ratio
from explorer.shapes.infer import infer


def parsed(text, opset=19, functions=""):
    """A model from ONNX's text form, less its header."""
    domains = f'"": {opset}, "com.microsoft": 1, "local": 1, "vendor": 1, "ai.onnx.ml": 3'
    return onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{domains}]>\n{text}\n{functions}")


def inferred(text, inputs=None, **options):
    return infer(read_model(parsed(text, **options)), inputs)


def type_of(graph, name):
    return repr(graph.type(graph.find_value(name).id))


def exposing_runner(model, float_outputs=()):
    """A function from a feed to every tensor of the main graph, by name. Some ops cannot type their own."""
    import onnxruntime

    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:], exposed.graph.value_info[:]
    names = [name for node in model.graph.node for name in node.output if name]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    for output in exposed.graph.output:
        if output.name in float_outputs:
            output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(exposed.SerializeToString(), options, ["CPUExecutionProvider"])
    return lambda feed: feed | dict(zip(names, session.run(names, feed), strict=True))


def wrong_facts(graph, arrays):
    """A line for each fact, shown or proven, that the run contradicts."""
    return _contradicted(graph, graph.facts, arrays) + wrong_proofs(graph, arrays)


def wrong_proofs(graph, arrays):
    return _contradicted(graph, graph.inference.proven(), arrays)


def _contradicted(graph, facts, arrays):
    """A symbol takes the size that it is first seen with."""
    pairs = [
        (name, fact, np.asarray(array))
        for name, array in arrays.items()
        if isinstance(array, np.ndarray | np.generic) and (fact := facts.get(graph.find_value(name).id))
    ]
    sizes = {}
    for _, fact, array in pairs:
        for dim, size in zip(fact.type.shape or (), array.shape, strict=False):
            if dims.symbol_name(dim) is not None:
                sizes.setdefault(*dims.symbol_atoms(dim), size)

    def allows(claim, actual):
        if isinstance(claim, Ratio):
            return allows(claim.numerator, round(actual * claim.denominator))
        if not isinstance(claim, dims.SymbolicDim):
            return claim == actual
        return all(
            dims.lowest(dim) <= actual <= dims.highest(dim) for dim in (claim, dims.substitute(claim, sizes))
        )

    def holds(fact, array):
        dtype, shape, content = fact.type.dtype, fact.type.shape, fact.content
        if dtype is not None and dtype != (object if array.dtype.kind in "SU" else array.dtype):
            return False
        if shape is not None and not (len(shape) == array.ndim and all(map(allows, shape, array.shape))):
            return False
        if content is None or content.dtype.hasobject:
            return content is None or all(map(allows, content.flat, array.ravel().tolist()))
        return same_numbers(content, array)

    named = {part.text: size for part, size in sizes.items()}
    return [
        f"{name}: inferred {fact.type} {fact.content}, ran as {array.dtype}{list(array.shape)} with {named}"
        for name, fact, array in pairs
        if not holds(fact, array)
    ]


def same_numbers(a, b):
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.dtype.kind != "f" or a.dtype.itemsize == 1:
        return a.tolist() == b.tolist() or a.tobytes() == b.tobytes()
    return np.allclose(a, b, rtol=2e-3 if a.dtype == np.float16 else 1e-5, atol=1e-6, equal_nan=True)
