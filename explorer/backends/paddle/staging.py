"""A graph as the files of a Paddle program."""

from pathlib import Path

from explorer.dialects.paddle.ops.arguments import WRITTEN, changed_operand
from explorer.dialects.paddle.parameters import parameter_chunks
from explorer.dialects.paddle.records import PIR, form_of
from explorer.dialects.paddle.writer import encode
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Value, ValueId
from explorer.ir.tensor import Tensor
from explorer.passes.editor import Editor
from explorer.plugins.backend import Staged


def stage(graph: Graph, folder: Path) -> Staged:
    unfilled = [index for index, key in enumerate(graph.main.outputs) if _is_never_filled(graph, key)]
    program, tensors = encode(_runnable(graph))
    path = folder / ("model.json" if form_of(graph) == PIR else "model.pdmodel")
    path.write_bytes(program)
    with path.with_suffix(".pdiparams").open("wb") as file:
        file.writelines(parameter_chunks(tensors))
    return Staged(str(path), unfilled=unfilled)


def _is_never_filled(graph: Graph, key: ValueId) -> bool:
    """Outside training, dropout leaves its mask without memory, and fetching that is an error."""
    node = graph.producer(key)
    return bool(node and node.op == "dropout" and key != node.outputs[0] and node.attrs.get("is_test"))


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
