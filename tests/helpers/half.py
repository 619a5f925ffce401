"""Small models in either format, for the tests of half precision."""

import numpy as np
import onnx

import explorer
from explorer.ir.dtypes import is_float

RUNNERS = [("onnx", "onnxruntime"), ("onnx", "openvino"), ("openvino", "openvino")]
_LONG = {"Mul": "Multiply", "Sub": "Subtract", "Div": "Divide"}
_CODES = {"f32": 1, "f16": 10, "bf16": 16, "i64": 7}


def parsed(text, opset=18):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "local": 1]> {text}')


def binary(b, dialect, op, x, y, **options):
    if dialect == "onnx":
        return b.op(op, x, y, **options)
    return b.op(_LONG.get(op, op), x, y, auto_broadcast="numpy", **options)


def cast(b, dialect, x, dtype):
    return (
        b.op("Cast", x, to=_CODES[dtype]) if dialect == "onnx" else b.op("Convert", x, destination_type=dtype)
    )


def loop_of(dialect, dtype):
    """Four turns of v = sqrt(v * v) + 1."""
    if dialect == "onnx":
        kind = {"f32": "float", "f16": "float16"}[dtype]
        return parsed(f"""g ({kind}[2] x) => ({kind}[2] y) <int64 n = {{4}}, bool go = {{1}}> {{
            y = Loop(n, go, x) <body = b (int64 i, bool c, {kind}[2] v) => (bool d, {kind}[2] w) {{
                d = Identity(c) [square] square = Mul(v, v) [root] root = Sqrt(square)
                k = Constant<value_float = 1.0>() one = CastLike(k, v) w = Add(root, one) }}> }}""")
    import openvino
    from openvino import opset13 as ops

    element = {"f32": np.float32, "f16": np.float16}[dtype]
    x, v = ops.parameter([2], element, name="x"), ops.parameter([2], element, name="v")
    w = ops.add(ops.sqrt(ops.multiply(v, v, name="square"), name="root"), ops.constant(1, element))
    body = openvino.Model([ops.constant(True), w], [v])
    loop = ops.loop(ops.constant(4, np.int64), ops.constant(True))
    loop.set_function(body)
    loop.set_special_body_ports([-1, 0])
    loop.set_merged_input(v, x.output(0), w.output(0))
    y = loop.get_iter_value(w.output(0), -1)
    loop.validate_and_infer_types()
    y.set_names({"y"})
    return openvino.Model([ops.result(y)], [x])


def cast_pairs(graph):
    """The casts between floats that read a cast's result."""
    casts = [node for node in graph.ir.nodes if node.op in ("Cast", "Convert")]
    made = {node.outputs[0] for node in casts}
    ir = explorer.explore(graph, pipeline=["infer_shapes"]).run().graph.ir
    return [
        node.name
        for node in casts
        if node.inputs[0] in made
        and all(is_float(ir.type(key).dtype) for key in (*node.inputs, *node.outputs))
    ]
