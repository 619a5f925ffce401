"""The edits that the page offers for a node or a tensor, and Save model."""

import ast
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, ValueId
from explorer.ops.meaning import meaning
from explorer.passes import registry
from explorer.passes.edits.naming import node_reference, tensor_reference
from explorer.passes.failure import PassFailedError
from explorer.session.saving import descent_of, save_model
from explorer.support.arguments import user_path
from explorer.support.errors import ArgumentError, ExplorerError
from explorer.widget.protocol import request
from explorer.widget.viewer import Viewer


class EditField(Struct):
    option: str
    label: str
    text: str = ""
    hint: str = ""


class EditOffer(Struct):
    action: str
    label: str
    fields: list[EditField] = []  # With none, it is done at a click.
    subject: str = ""  # What its form is about.


# The options that are typed as Python literals. The others are names, which may look like anything.
_LITERALS = ("value", "attributes", "operands", "input", "data")
_PASSES = {"cut_before": "cut", "cut_after": "cut"}


@request("live")
def edits_for(viewer: Viewer, graph: int, node: NodeId | None, value: ValueId | None) -> list[EditOffer]:
    """Only the current step can be edited, and only what it has."""
    shown = viewer.graph(graph)
    if shown is not viewer.session.graph or not _holds(shown, node, value):
        return []
    known = registry.available(shown.header.dialect)
    offers = [each for each in _offers(shown, node, value) if _PASSES.get(each.action, each.action) in known]
    if (last := viewer.session.current.applied) and last.is_edit:
        offers.append(EditOffer("undo", f"Undo {last.name}"))
    return offers


def _holds(graph: Graph, node: NodeId | None, value: ValueId | None) -> bool:
    return node in graph.nodes if node is not None else value is not None and value in graph.values


def _tensor_of(graph: Graph, node: NodeId | None, value: ValueId | None) -> ValueId | None:
    """A node stands for its first result, or for the output that it marks."""
    if node is None:
        return value
    record = graph.nodes[node]
    return next(iter(record.results or (record.inputs if _is_mark(graph, node) else ())), None)


def _is_mark(graph: Graph, node: NodeId) -> bool:
    return meaning(graph.nodes[node].kind).category in ("interface", "constant")


def _about(graph: Graph, key: ValueId) -> str:
    return f"{graph.values[key].name}: {graph.type(key)}"


def _offers(graph: Graph, node: NodeId | None, value: ValueId | None) -> Iterator[EditOffer]:
    key = _tensor_of(graph, node, value)
    if node is not None and not _is_mark(graph, node):
        record = graph.nodes[node]
        yield EditOffer("rename", "Rename", [EditField("new", "Name", record.name)], record.label)
        fields = [
            EditField("attribute", "Attribute", next(iter(record.attrs), "")),
            EditField("value", "Value"),
        ]
        yield EditOffer("set_attribute", "Set an attribute", fields, record.label)
        if record.inputs:
            fields = [
                EditField("input", "Input", "0", "its number or name"),
                EditField("tensor", "To tensor"),
            ]
            yield EditOffer("reconnect", "Reconnect an input", fields, record.label)
        yield EditOffer("remove_node", "Remove node")
    elif key is not None:
        yield EditOffer(
            "rename", "Rename", [EditField("new", "Name", graph.values[key].name)], _about(graph, key)
        )
    if key is None:
        return
    tensor, about = graph.values[key], _about(graph, key)
    if tensor.tensor is not None:
        data = EditField("data", "Data", hint="weights.npy, or [1, 2]")
        yield EditOffer("set_constant", "Replace the constant", [data], about)
    fields = [
        EditField("op", "Op", hint="Relu"),
        EditField("attributes", "Attributes", hint="{'axis': 1}"),
        EditField("operands", "More inputs", hint="['name', 0.5]"),
    ]
    if len(readers := graph.readers(key)) > 1:
        hint = f"all {len(readers)}, or one such as {node_reference(graph, readers[0])}"
        fields.append(EditField("reader", "For reader", hint=hint))
    yield EditOffer("insert_node", "Insert a node after", fields, about)
    if tensor.block != MAIN:
        return
    if key in graph.main.inputs:
        shape = tensor.declared.shape
        fields = [EditField("dtype", "Element type", hint="f32"), EditField("shape", "Shape", hint="1, 3, n")]
        fields[1].text = "" if shape is None else repr(shape)
        yield EditOffer("set_input", "Change type or shape", fields, about)
        yield EditOffer(
            "set_batch", "Set the batch", [EditField("size", "Size", hint="a number, or N")], about
        )
        return
    if key in graph.main.outputs:
        if len(graph.main.outputs) > 1:
            yield EditOffer("remove_outputs", "Remove from outputs")
        if key != graph.main.outputs[0]:
            yield EditOffer("reorder_outputs", "Make the first output")
    elif tensor.tensor is None:
        yield EditOffer("add_outputs", "Add to outputs")
        yield EditOffer("cut_before", "Cut: start the model here")
        yield EditOffer("cut_after", "Cut: end the model here")


@request("command")
def apply_edit(
    viewer: Viewer, graph: int, node: NodeId | None, value: ValueId | None, action: str, texts: dict[str, str]
) -> bool:
    shown = viewer.graph(graph)
    if action not in (each.action for each in edits_for.handle(viewer, graph, node, value)):
        raise ExplorerError("that edit cannot be made on what is shown")
    if action == "undo":
        viewer.session.undo()
        return True
    typed = {name: _typed(name, text.strip()) for name, text in texts.items() if text.strip()}
    key = _tensor_of(shown, node, value)
    tensor = "" if key is None else tensor_reference(shown, shown.values[key])
    named = None if node is None or _is_mark(shown, node) else node_reference(shown, shown.nodes[node])
    match action:
        case "rename":
            new = typed.pop("new", "")
            options: dict[str, Any] = {"names": {tensor: new}} if named is None else {"nodes": {named: new}}
        case "set_attribute" | "reconnect" | "remove_node":
            options = {"node": named}
        case "set_constant" | "insert_node":
            options = {"tensor": tensor}
        case "set_input":
            options = {"name": tensor}
        case "set_batch":
            options = {"size": typed.pop("size", "")}
        case "cut_before" | "cut_after":
            options = {"inputs" if action == "cut_before" else "outputs": [tensor]}
        case _:
            options = {"names": [tensor]}
    try:
        viewer.session.apply(_PASSES.get(action, action), **options | typed)
    except PassFailedError as error:
        if not isinstance(error.__cause__, ExplorerError):
            raise
        viewer.session.failure = None  # It is a slip in a form, which shows the cause itself.
        raise error.__cause__ from None
    return True


def _typed(option: str, text: str) -> Any:
    """Words and paths need no quotes."""
    if option not in _LITERALS:
        return text
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        if text[0] in "{[('\"":
            raise ArgumentError(f"{text} is not a Python literal, such as [1, 2] or {{'axis': 1}}") from None
        return text


class SavedModel(Struct):
    path: str
    is_taken: bool  # If so, nothing was written.


@request("command")
def save_current(viewer: Viewer, path: str, replace: bool) -> SavedModel:
    target, step = user_path(path), viewer.session.current
    if is_taken := target.exists() and not replace:
        return SavedModel(str(target), is_taken)
    save_model(step.graph, descent_of(step), target)
    return SavedModel(str(target), is_taken)
