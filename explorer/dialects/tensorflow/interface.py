"""Settling a graph's inputs and outputs, which only a signature states."""

from collections.abc import Iterable

from explorer.dialects.tensorflow import flow
from explorer.dialects.tensorflow.containers import Contents
from explorer.dialects.tensorflow.messages import Message
from explorer.dialects.tensorflow.records import PLACEHOLDERS, is_op
from explorer.dialects.tensorflow.tensors import RESOURCE
from explorer.dialects.tensorflow.variables import HOLDERS
from explorer.ir.draft import Draft
from explorer.ir.dtypes import same_dtype
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, ValueId
from explorer.ir.types import Type
from explorer.ops.meaning import Trait, meaning
from explorer.support.errors import ModelError, UnknownNameError

_FIRST_WITH_SCALARS = 22  # Before this graph version, a Placeholder's empty shape meant an unknown one.
_SAVING = ("Save", "SaveV2", "SaveSlices", "Restore", "RestoreV2", "RestoreSlice", "MergeV2Checkpoints")
_ONE_RESULT = ("FusedBatchNorm", "Merge", "RefMerge")  # Their other outputs are bookkeeping.


def chosen_signature(meta_graph: Message) -> Message | None:
    """The default one, or else the first by name."""
    offered = [
        each for each in meta_graph.signature_def if not each.key.startswith("__") and each.value.outputs
    ]
    return min(offered, key=lambda each: (each.key != "serving_default", each.key), default=None)


def with_interface(graph: Graph, contents: Contents) -> Graph:
    draft = Draft(graph)
    fed = [node for node in graph.nodes if node.block == MAIN and _can_be_fed(graph, node)]
    _settle_inputs(draft, graph, fed, contents.graph_def.versions.producer)
    signature = None if contents.meta_graph is None else chosen_signature(contents.meta_graph)
    if signature is None:
        outputs = _unread(graph)
    else:
        named, outputs = (
            _signed(draft, graph, ports) for ports in (signature.value.inputs, signature.value.outputs)
        )
        needed = flow.needed_by(graph, outputs)
        fed = [node for node in fed if node.id in needed or node.outputs[0] in named]
    inputs = tuple(node.outputs[0] for node in fed if node.outputs[0] is not None)
    draft.put_block(MAIN, graph.main._replace(name=graph.header.name, inputs=inputs, outputs=tuple(outputs)))
    return draft.freeze()


def _can_be_fed(graph: Graph, node: Node) -> bool:
    if node.op == "PlaceholderWithDefault":
        return is_op(node, node.op) and len(node.inputs) == 1 and graph.constant(node.inputs[0]) is not None
    return node.op in PLACEHOLDERS and is_op(node, node.op) and not node.inputs


def _settle_inputs(draft: Draft, graph: Graph, fed: Iterable[Node], version: int) -> None:
    ranked: set[int] | None = None
    for node in fed:
        assert node.outputs[0] is not None
        value = graph.values[node.outputs[0]]
        if node.inputs:
            draft.put_value(value.id, value._replace(tensor=graph.constant(node.inputs[0]), overridable=True))
        elif value.declared.shape == () and node.op == "Placeholder" and version < _FIRST_WITH_SCALARS:
            # Freezing drops the version. An empty shape is then a scalar, unless a later op minds rank.
            if ranked is None:
                ranked = flow.needed_by(graph, (), [each.id for each in graph.order() if _minds_rank(each)])
            if version or node.id in ranked:
                draft.put_value(value.id, value._replace(declared=Type(value.declared.dtype)))


def _minds_rank(node: Node) -> bool:
    about = meaning(node.kind)
    steers = about.category == "control" and not node.bodies
    return bool(node.inputs) and Trait.ELEMENTWISE not in about.traits and not steers


def _signed(draft: Draft, graph: Graph, ports: Iterable[Message]) -> list[ValueId]:
    """The tensors that a signature names, each of which gets its key as an alias."""
    found = []
    for port in sorted((each for each in ports if each.value.name), key=lambda each: each.key):
        try:
            value = draft.values[graph.find_value(port.value.name).id]
        except UnknownNameError:
            value = None
        if value is None or value.block != MAIN:
            raise ModelError(
                f"{graph.header.title}: its signature names '{port.value.name}', which nothing produces"
            )
        draft.put_value(value.id, value._replace(aliases=(*value.aliases, port.key)))
        found.append(value.id)
    return list(dict.fromkeys(found))


def _unread(graph: Graph) -> list[ValueId]:
    """The results that nothing reads, but for those of saving, of updating variables and of one branch."""
    nodes = [node for node in graph.nodes if node.block == MAIN]
    returned = sorted(
        (node for node in nodes if is_op(node, "_Retval")),
        key=lambda node: str(node.attrs.get("index")).zfill(9),
    )
    if returned:
        return [key for node in returned for key in node.inputs[:1] if key is not None]
    read = {key for node in nodes for key in node.inputs}
    awaited = {key for node in nodes for key in node.controls}
    ends = [node for node in nodes if node.outputs and read.isdisjoint(node.outputs)]
    unfit = flow.conditional(graph) | flow.following(graph, [node.id for node in nodes if node.op in _SAVING])
    ends = [node for node in ends if node.id not in unfit and _gives_result(graph, node)]
    ends = [node for node in ends if node.id not in awaited] or ends
    ends = [node for node in ends if node.op not in ("Const", *PLACEHOLDERS)] or ends
    return [
        key
        for node in ends
        for key in (node.outputs[:1] if node.op.startswith(_ONE_RESULT) else node.outputs)
        if key is not None
    ]


def _gives_result(graph: Graph, node: Node) -> bool:
    handle = node.outputs[0] is not None and same_dtype(graph.type(node.outputs[0]).dtype, RESOURCE)
    return not (handle or node.op in HOLDERS or flow.writes(node))
