"""A model with the notes that PyTorch's exporter leaves."""

import numpy as np
import onnx
from onnx import helper

# Any format's own package counts as a framework.
STACK = """File "/scratch/alice/net.py", line 30, in forward
    return self.block(x)
  File "/scratch/alice/net.py", line 12, in forward
    return self.fc(x) <b>
  File "/scratch/alice/env/lib/python3.11/site-packages/onnx/layers/linear.py", line 134, in forward
    return F.linear(input, self.weight, self.bias)"""


def exported_linear():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 18]> g (float[2, 4] x) => (float[2, 4] y)
        { [product] m = MatMul(x, w) [sum] a = Add(m, b) [relu] y = Relu(a) }"""
    )
    for name, shape in ("w", (4, 4)), ("b", 4):
        data = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(data, name))
    for node in model.graph.node:
        namespace = f": net.Net/block: net.Block/block.fc: torch.nn.Linear/{node.name}: aten.linear.default"
        helper.set_metadata_props(node, {"namespace": namespace, "pkg.torch.onnx.stack_trace": STACK})
    return model
