"""Small models built with OpenVINO's own API, and OpenVINO's own results for them."""

import numpy as np
import openvino as ov
import openvino.opset15 as op

from explorer.dialects.files import read_model

CORE = ov.Core()
EXACT = {"INFERENCE_PRECISION_HINT": "f32", "KV_CACHE_PRECISION": "f32"}


def parameter(name, shape, dtype=np.float32):
    node = op.parameter(ov.PartialShape(shape), dtype, name=name)
    node.output(0).set_names({name})
    return node


def ints(*values):
    return op.constant(np.array(values, np.int64))


def scalar(value, dtype=np.int64):
    return op.constant(np.array(value, dtype))


def dim(x, axis):
    return op.gather(op.shape_of(x), scalar(axis), scalar(0))


def vector(*parts):
    return op.concat(
        [ints(part) if isinstance(part, int) else op.reshape(part, ints(1), False) for part in parts], 0
    )


def filled(*sizes, dtype=np.float32):
    return op.broadcast(scalar(0, dtype), vector(*sizes))


def model_of(outputs, parameters, sinks=()):
    ports = [output if isinstance(output, ov.Output) else output.output(0) for output in outputs]
    for index, port in enumerate(ports):
        port.add_names({f"out{index}"})
    return ov.Model([op.result(port) for port in ports], list(sinks), list(parameters), "sample")


def graph_of(outputs, parameters, sinks=()):
    return read_model(model_of(outputs, parameters, sinks))


def saved(model, folder, name="model.xml"):
    ov.serialize(model, folder / name, (folder / name).with_suffix(".bin"))
    return folder / name


def run(model, *inputs):
    return list(CORE.compile_model(model, "CPU", EXACT)(list(inputs)).to_tuple())


def accumulate(data, total, *, reverse=False):
    """A TensorIterator over axis 1 of `data`; returns the last sum and every sum."""
    part, before = parameter("part", [-1, 1, 4]), parameter("before", [-1, 1, 4])
    body = model_of([op.add(part, before)], [part, before])
    after = body.results[0].output(0)
    start, stride, end = (-1, -1, 0) if reverse else (0, 1, -1)
    node = ov.op.tensor_iterator()
    node.set_function(body)
    node.set_sliced_input(part, data.output(0), start, stride, 1, end, 1)
    node.set_merged_input(before, total.output(0), after)
    return node.get_iter_value(after, -1), node.get_concatenated_slices(after, start, stride, 1, end, 1)


def branch(condition, data, then, otherwise):
    """An If whose bodies apply the two functions to `data`."""
    node = op.if_op(condition.output(0))
    inner = [parameter(name, data.get_output_partial_shape(0)) for name in ("a", "b")]
    bodies = [model_of([make(each)], [each]) for make, each in zip((then, otherwise), inner, strict=True)]
    node.set_then_body(bodies[0])
    node.set_else_body(bodies[1])
    node.set_input(data.output(0), *inner)
    return node.set_output(bodies[0].results[0], bodies[1].results[0])


def repeat(count, data, step, shape, go_on=True):
    """A Loop that applies `step` to a value of the partial `shape`; returns the last value and every one."""
    index, before = parameter("index", [], np.int64), parameter("carried", shape)
    body = model_of([scalar(go_on, bool), step(before), op.unsqueeze(index, ints(0))], [index, before])
    node = op.loop(count, scalar(True, bool))
    node.set_function(body)
    node.set_special_body_ports([0, 0])
    node.set_merged_input(before, data.output(0), body.results[1].output(0))
    last = node.get_iter_value(body.results[1].output(0), -1)
    return last, node.get_concatenated_slices(body.results[2].output(0), 0, 1, 1, -1, 0)


def variable(name, shape, dtype=ov.Type.f32):
    info = ov.op.util.VariableInfo()
    info.data_shape, info.data_type, info.variable_id = ov.PartialShape(shape), dtype, name
    return ov.op.util.Variable(info)


def everything():
    """Bodies of each kind, a variable, shared weights and runtime info."""
    x, flag = parameter("x", "[1..8,3,4]"), parameter("flag", [], bool)
    weights = np.arange(4, dtype=np.float32)
    scaled = op.add(op.multiply(x, op.constant(weights)), op.constant(weights.reshape(1, 4)))
    scaled.output(0).set_names({"scaled", "a,b", '<"名前">'})
    scaled.get_rt_info()["note"] = "kept"
    last, every = accumulate(scaled, op.reduce_sum(x, ints(1), True), reverse=True)
    chosen = branch(flag, x, op.relu, op.negative)
    doubled, _ = repeat(scalar(3), x, lambda value: op.add(value, value), [-1, 3, 4])
    state = variable("total", [])
    total = op.add(op.read_value(scalar(1, np.float32), state), op.reduce_sum(x, ints(0, 1, 2)))
    model = model_of([every, last, chosen, doubled, total], [flag, x], [op.assign(total, state)])
    model.set_rt_info("3 & 4", ["config", "levels"])
    ov.layout_helpers.set_layout(x.output(0), ov.Layout("NCW"))
    return model
