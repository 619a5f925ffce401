"""Hands a Paddle graph to Paddle or, where that is not installed, to OpenVINO's front end."""

from pathlib import Path

from explorer.dialects.paddle.ops.layers import is_training
from explorer.dialects.paddle.ops.ports import WRITTEN, changed_operand
from explorer.dialects.paddle.parameters import parameter_chunks
from explorer.dialects.paddle.records import PIR, form_of
from explorer.dialects.paddle.schema import messages
from explorer.dialects.paddle.writer import encode
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.ops.meaning import meaning
from explorer.passes.editor import Editor
from explorer.passes.rewriter import Rewriter
from explorer.runtime.program import Staged

SCRIPT = Path(__file__).with_name("runtime_script.py")
EXTRA = "paddle"

# With the attribute that counts the axes of its rows.
_PRODUCTS = {"mul": "x_num_col_dims", "fc": "in_num_col_dims"}


def stage(graph: Graph, folder: Path) -> Staged:
    """The script gets `portable` if OpenVINO may run it, and puts empty arrays at the `blank` outputs."""
    blank = [index for index, key in enumerate(graph.main.outputs) if _is_never_filled(graph, key)]
    graph = _runnable(graph)
    program, tensors = encode(graph)
    path = folder / ("model.json" if form_of(graph) == PIR else "model.pdmodel")
    path.write_bytes(program)
    with path.with_suffix(".pdiparams").open("wb") as file:
        file.writelines(parameter_chunks(tensors))
    model: dict[str, object] = {
        "blank": blank,
        "program": str(path),
        "parameters": str(path.with_suffix(".pdiparams")),
    }
    if form_of(graph) != PIR and not any(map(_needs_paddle, graph.nodes)):
        if any(node.op in _PRODUCTS for node in graph.nodes):
            program = encode(_with_plain_products(graph))[0]
        ops = messages.ProgramDesc.FromString(program).blocks[0].ops
        inputs = [op.outputs[0].arguments[0] for op in ops if op.type == "feed"]
        outputs = [op.inputs[0].arguments[0] for op in ops if op.type == "fetch"]
        model["portable"] = program, inputs, outputs
    return Staged(model)


def _is_never_filled(graph: Graph, key: ValueId) -> bool:
    """Outside training, dropout leaves its mask without memory, and fetching that is an error."""
    node = graph.producer(key)
    return (
        node is not None
        and node.op == "dropout"
        and key != node.outputs[0]
        and bool(node.attrs.get("is_test"))
    )


def _runnable(graph: Graph) -> Graph:
    editor = Editor(graph)
    outputs = [key for key in graph.main.outputs if not _is_never_filled(graph, key)]
    with editor.rewrite("it is to be run", prune=False):
        if form_of(graph) == PIR:
            outputs = [_fetchable(editor, key) for key in outputs]
            key = next(graph.lineage.value_ids)  # Paddle's predictor refuses a program with no parameter.
            editor.put_value(key, Value(key, "unused", tensor=Tensor.of([0.0])))
        editor.put_block(MAIN, graph.main._replace(outputs=tuple(outputs)))
    return editor.graph.freeze()


def _fetchable(editor: Editor, key: ValueId) -> ValueId:
    """Fetching renames a tensor, so an input that was changed in place would lose its name."""
    node = editor.graph.producer(key)
    if node is None or (changed_operand(node.kind) is None and WRITTEN not in node.attrs):
        return key
    return editor.build("identity", [key], node)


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
                kind = node.kind._replace(name=op)
                (value,) = rewriter.add_node(
                    kind, (value, *operands), attrs, near=node, outputs=results
                ).outputs
    return rewriter.graph.freeze()
