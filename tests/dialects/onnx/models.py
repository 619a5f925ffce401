"""Small ONNX models, built with ONNX's own helpers."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper, parser

from explorer.dialects.files import read_model, write_model
from explorer.ir.validate import validate

WEIGHT = np.arange(2048, dtype=np.float32)


def parse(graph, ir_version=10, opset=21):
    return parser.parse_model(f'<ir_version: {ir_version}, opset_import: ["": {opset}, "my": 1]> {graph}')


def info(name, shape=(2,), code=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, code, shape)


def model_of(nodes, inputs, outputs, initializers=(), **fields):
    graph = helper.make_graph(nodes, "g", inputs, outputs, initializers, **fields)
    imports = [helper.make_opsetid("", 21), helper.make_opsetid("my", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=imports)


def holding(tensor):
    """A model that returns the tensor, which is named w."""
    output = info("y", tensor.dims, tensor.data_type)
    return model_of([helper.make_node("Identity", ["w"], ["y"])], [], [output], [tensor])


def external(location, name="w", **entries):
    tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=WEIGHT.shape)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def branching():
    return parse("""g (bool c, float[2] x) => (float[2] y) {
        a = Neg(x)
        y = If(c) <then_branch = t () => (float[2] r) { r = Abs(a) },
                   else_branch = e () => (float[2] r) { r = Add(a, x) }>
    }""")


def everything():
    """A model that uses every kind of field, with large tensors in each place that can hold one."""
    large = numpy_helper.from_array(WEIGHT)
    sparse = helper.make_sparse_tensor(
        numpy_helper.from_array(np.float32([5, 7]), "s"), numpy_helper.from_array(np.int64([1, 4])), [2, 3]
    )
    tensor_type = helper.make_tensor_type_proto(TensorProto.FLOAT, ["n", None, -1], ["N", "C", "H"])
    tensor_type.denotation = "IMAGE"
    body = helper.make_graph(
        [helper.make_node("Add", ["x", "inner"], ["sum"])],
        "body",
        [],
        [info("sum", None)],
        [numpy_helper.from_array(WEIGHT + 1, "inner")],
        value_info=[info("x")],
    )
    custom = helper.make_node(
        "Custom",
        ["x", "", "w", "s"],
        ["a", "", "b"],
        "custom",
        "about the node",
        "my",
        f=0.1,
        i=-3,
        s="é",
        raw=b"\xff\x00",
        t=large,
        tp=tensor_type,
        g=body,
        fs=[1.0, -0.0],
        ints=[1],
        ss=["a", b"\xfe"],
        ts=[large, large],
        gs=[body, body],
        sparse=sparse,
        sparses=[sparse],
        tps=[tensor_type],
    )
    custom.attribute[0].doc_string = "about the attribute"
    for name in "FLOATS", "STRINGS", "GRAPHS", "INT":
        custom.attribute.add(name=f"empty {name}", type=getattr(onnx.AttributeProto, name))
    custom.metadata_props.add(key="stack", value="line 1")
    custom.device_configurations.add(configuration_id="pair", pipeline_stage=1)
    nodes = [
        custom,
        helper.make_node("Constant", [], ["c"], value=large, domain="ai.onnx"),
        helper.make_node("Scale", ["a"], ["y"], domain="my", overload="fast", by=2.0),
    ]
    weight = numpy_helper.from_array(WEIGHT, "w")
    weight.doc_string = "about the weight"
    weight.metadata_props.add(key="k", value="v")
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.INT64, tensor_type))
    inputs = [
        helper.make_value_info("x", tensor_type, "about the input"),
        helper.make_value_info("maps", helper.make_optional_type_proto(maps)),
        helper.make_sparse_tensor_value_info("thin", TensorProto.FLOAT, [3]),
        helper.make_value_info("blob", onnx.TypeProto(opaque_type={"domain": "my", "name": "Blob"})),
    ]
    model = model_of(
        nodes,
        inputs,
        [info("y"), onnx.ValueInfoProto(name="b"), info("w", ["k"]), info("y")],
        [weight],
        doc_string="about the graph",
        value_info=[info("gone"), info("c", [None]), info("a", ["n + 1"]), info("y", None)],
        sparse_initializer=[sparse],
    )
    scale = helper.make_node("Constant", [], ["by"])
    scale.attribute.add(name="value_float", ref_attr_name="by", type=onnx.AttributeProto.FLOAT)
    for overload, op in ("fast", "Mul"), ("", "Div"):
        model.functions.add(
            domain="my",
            name="Scale",
            overload=overload,
            input=["p"],
            output=["q"],
            node=[scale, helper.make_node(op, ["p", "by"], ["q"]), nodes[1]],
            opset_import=[helper.make_opsetid("", 20)],
            attribute=["unused"],
            attribute_proto=[helper.make_attribute("by", 3.0)],
            value_info=[info("q")],
            doc_string="about the function",
        )
    model.graph.quantization_annotation.add(tensor_name="a").quant_parameter_tensor_names.add(
        key="k", value="w"
    )
    model.graph.metadata_props.add(key="k", value="v")
    model.training_info.add().algorithm.CopyFrom(body)
    model.configuration.add(name="pair", num_devices=2)
    model.doc_string, model.model_version, model.domain = "about the model", 7, "org.example"
    helper.set_model_props(model, {"labels": "cat, dog"})
    for proto in model, model.graph, model.graph.node[0], model.graph.initializer[0]:
        proto.MergeFromString(b"\xf8\x07\x01")  # A field from some later version of ONNX.
    return model


def opened(model, folder, name="model.onnx"):
    (folder / name).write_bytes(model.SerializeToString())
    graph = read_model(folder / name)
    validate(graph)
    return graph


def saved(graph, folder, name="saved.onnx"):
    write_model(graph, folder / name)
    return onnx.load(folder / name, load_external_data=False)


def run(model, **inputs):
    """Check the model strictly, then run it."""
    onnx.checker.check_model(model, full_check=True)
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"]).run(None, inputs)
