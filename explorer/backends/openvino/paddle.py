"""A Paddle graph as OpenVINO's front end takes it."""

from pathlib import Path

from explorer.backends.paddle import staging
from explorer.dialects.paddle.ops.layers import is_training
from explorer.dialects.paddle.records import PIR, form_of
from explorer.dialects.paddle.schema import messages
from explorer.ir.graph import Graph
from explorer.ir.records import Node, ValueId
from explorer.ops.meaning import meaning
from explorer.passes.rewriter import Rewriter
from explorer.plugins.backend import Staged
from explorer.runtime.errors import UnsupportedError

# With the attribute that counts the axes of its rows.
_PRODUCTS = {"mul": "x_num_col_dims", "fc": "in_num_col_dims"}


def stage(graph: Graph, folder: Path) -> Staged:
    if form_of(graph) == PIR:
        raise UnsupportedError("OpenVINO does not read Paddle's PIR programs")
    for node in filter(_needs_paddle, graph.nodes):
        raise UnsupportedError(f"OpenVINO would not compute {node.label} as Paddle does")
    staged = staging.stage(_with_plain_products(graph), folder)
    ops = messages.ProgramDesc.FromString(Path(staged.model).read_bytes()).blocks[0].ops
    inputs = [op.outputs[0].arguments[0] for op in ops if op.type == "feed"]
    # A tensor loses its name when an op that copies it follows, but its Result node keeps that.
    outputs = [f"{op.inputs[0].arguments[0]}/Result" for op in ops if op.type == "fetch"]
    return staged._replace(model={"path": staged.model, "inputs": inputs, "outputs": outputs})


def _needs_paddle(node: Node) -> bool:
    """OpenVINO would accept these and give other results: training, arrays, and output padding."""
    if node.op.endswith("_transpose"):
        return any(node.attrs.get("output_padding", ())) or bool(node.attrs.get("output_size"))
    if meaning(node.kind).family == "batch_norm":
        return is_training(node)
    return node.op == "write_to_array" or (node.op == "dropout" and not node.attrs.get("is_test"))


def _with_plain_products(graph: Graph) -> Graph:
    """OpenVINO's front end knows neither mul nor fc."""
    rewriter = Rewriter(graph)
    for node in rewriter.nodes(where=lambda kind: kind.name in _PRODUCTS):
        weight = graph.constant(node.inputs[1]) if len(node.inputs) > 1 else None
        if weight is None or len(weight.shape) != 2:
            continue
        steps: list[tuple[str, tuple[ValueId | None, ...], dict[str, object]]] = [
            ("reshape2", (), {"shape": (0,) * node.attrs.get(_PRODUCTS[node.op], 1) + weight.shape[:1]}),
            ("matmul_v2", node.inputs[1:2], {"trans_x": False, "trans_y": False}),
        ]
        steps += [("elementwise_add", (bias,), {"axis": -1}) for bias in node.inputs[2:3]]
        steps += [(activation, (), {})] if (activation := node.attrs.get("activation_type")) else []
        with rewriter.rewrite("it is spelt out", node):
            value = node.inputs[0]
            for index, (op, operands, attrs) in enumerate(steps, 1):
                results = node.outputs if index == len(steps) else 1
                kind, inputs = node.kind._replace(name=op), (value, *operands)
                (value,) = rewriter.add_node(kind, inputs, attrs, near=node, outputs=results).outputs
    return rewriter.graph.freeze()
