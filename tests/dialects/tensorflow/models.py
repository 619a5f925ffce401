"""Small GraphDefs, built with no framework."""

import numpy as np

from explorer.dialects.tensorflow.attributes import FunctionName, write_attribute
from explorer.dialects.tensorflow.messages import messages
from explorer.dialects.tensorflow.signatures import signature
from explorer.ir.tensor import Tensor
from explorer.ir.types import Shape

F32, I32, BOOL = np.dtype("f4"), np.dtype("i4"), np.dtype(bool)


class Net:
    """`net.Relu(x)` adds a node and gives its name. Arrays, numbers and lists become Consts."""

    def __init__(self, version=27):
        self.proto = messages.GraphDef(versions={"producer": version})
        self.nodes = self.proto.node
        self._random = np.random.default_rng(0)

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *inputs, **attrs: self.op(op, *inputs, **attrs)

    def op(self, op, *inputs, name=None, **attrs):
        inputs = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        node = self.nodes.add(name=name or f"{op}_{len(self.nodes)}", op=op, input=inputs)
        known = signature(op)
        if known and any(port.type == "T" for port in known.inputs):
            attrs = {"T": F32, **attrs}
        for key, value in attrs.items():
            write_attribute(node.attr.add(key=key).value, value)
        return node.name

    def input(self, name, *shape, dtype=F32):
        return self.Placeholder(name=name, dtype=dtype, shape=Shape(shape))

    def constant(self, data, *after, name=None):
        array = np.asarray(data)
        tensor = Tensor.of(array, {"f": F32, "i": I32}.get(array.dtype.kind))
        return self.Const(*after, name=name, dtype=tensor.dtype, value=tensor)

    def weights(self, *shape):
        return self._random.uniform(-1, 1, shape)

    def function(self, name, argument, build):
        """A function of one float. `build` takes its argument, and gives `node:port:index`."""
        function = self.proto.library.function.add(
            signature={
                "name": name,
                "input_arg": [{"name": argument, "type": 1}],
                "output_arg": [{"name": "y", "type": 1}],
            }
        )
        self.nodes = function.node_def
        function.ret.add(key="y", value=build(argument))
        self.nodes = self.proto.node
        return FunctionName(name)

    def call(self, function, x, **attrs):
        return self.PartitionedCall(x, f=function, Tin=(F32,), Tout=(F32,), **attrs)


def branching():
    """`x + (2 * 3 if p else 10 - 1)` in TensorFlow 1: only a pivot keeps a constant in its branch."""
    n = Net()
    p = n.input("p", dtype=BOOL)
    switch = n.Switch(p, p, T=BOOL)
    no, yes = (f"^{n.Identity(f'{switch}:{port}', T=BOOL)}" for port in (0, 1))
    product = n.Mul(n.constant(2.0, yes), n.constant(3.0, yes))
    difference = n.Sub(n.constant(10.0, no), n.constant(1.0, no))
    n.Add(n.Identity(n.input("x", 2)), n.Merge(difference, product, N=2), name="y")
    return n


def growing_loop():
    """Appends a row to `x` three times."""
    n = Net()
    frame = {"frame_name": "loop"}
    i = n.Merge(n.Enter(0, T=I32, **frame), "next_i", N=2, T=I32, name="i")
    rows = n.Merge(n.Enter(n.input("x", 1, 4), **frame), "next_rows", N=2, name="rows")
    going = n.LoopCond(n.Less(i, n.constant(3, "^i"), T=I32))
    i, rows = n.Switch(i, going, T=I32), n.Switch(rows, going)
    pivot = n.Identity(f"{i}:1", T=I32)
    n.NextIteration(n.Add(pivot, n.constant(1, f"^{pivot}"), T=I32), T=I32, name="next_i")
    row, axis = n.constant(np.ones((1, 4)), f"^{pivot}"), n.constant(0, f"^{pivot}")
    n.NextIteration(n.ConcatV2(f"{rows}:1", row, axis, N=2), name="next_rows")
    n.Relu(n.Exit(rows), name="y")
    return n


def counting(resource):
    """Adds `x` to a variable that starts at 5, and gives twice the sum."""
    n = Net()
    x, held = n.input("x", 2), {"dtype": F32, "shape": Shape([2])}
    if resource:
        total = n.VarHandleOp(name="total", shared_name="total", **held)
        n.AssignVariableOp(total, [5.0, 5.0], dtype=F32, name="total/Assign")
        now = n.ReadVariableOp(total, f"^{n.AssignAddVariableOp(total, x, dtype=F32)}", dtype=F32)
    else:
        total = n.VariableV2(name="total", **held)
        n.Assign(total, [5.0, 5.0], name="total/Assign")
        now = n.AssignAdd(total, x)
    n.Mul(n.Identity(now), 2.0, name="y")
    return n


def calling():
    n = Net()
    inner = n.function("inner", "a", lambda a: f"{n.Relu(n.Identity(a) + ':output:0')}:activations:0")
    outer = n.function("outer", "b", lambda b: f"{n.call(inner, n.Neg(b) + ':y:0')}:output:0")
    n.Add(n.call(outer, n.input("x", 3)), n.op("inner", "x"), name="y")
    return n
