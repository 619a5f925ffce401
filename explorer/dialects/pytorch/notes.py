"""What a program says beside the computation: modules, source lines and quantisation."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from explorer.dialects.pytorch.records import QUANTIZED, Notes
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Module, Place, Provenance, metas_of, module_place, traceback_frames
from explorer.ir.quantization import Quantization, numbers, quantization, stated_quantization
from explorer.ir.records import Node, ValueId

_MODULES, _STACK = "nn_module_stack", "stack_trace"
_NO_MODULE = "_empty_nn_module_stack"  # What torch calls the module of a node that one of its passes made.
_ROOT = re.compile(r"(?:getattr\()*(?:[LG]\['\w+'\]|L__self__)")
_STEP = re.compile(r", '([^']*)'\)|(?:\._modules)?\['?([^]']*)'?\]")
_NOWHERE = Place(())


def provenance(node: Node) -> Provenance:
    metadata = {
        name: each for notes in reversed(metas_of(node, Notes)) for name, each in notes.metadata.items()
    }
    return Provenance(metadata, traceback_frames(metadata.get(_STACK, "")), *place(node))


def place(node: Node) -> Place:
    for notes in metas_of(node, Notes):
        if found := _place(notes.metadata.get(_MODULES, "")):
            return found
    return _NOWHERE


@lru_cache(maxsize=4096)
def _place(stack: str) -> Place | None:
    """From `key,path,class;key,path,class`. The keys of later calls end in `@1`, `@2` and so on."""
    modules = []
    for entry in stack.split(";"):
        key, _, rest = entry.partition(",")
        path, comma, class_name = rest.rpartition(",")
        _, at, call = key.rpartition("@")
        if comma and not path.startswith(_NO_MODULE):
            modules.append(
                Module(
                    _plain(path), class_name, int(call) if at and call.isdecimal() and len(call) < 9 else 0
                )
            )
    return module_place(tuple(modules)) if modules else None


def _plain(path: str) -> str:
    """Dynamo writes `getattr(L['self'].layers, '0')` or `L['self']._modules['head']`."""
    if not (root := _ROOT.match(path)):
        return path
    return _STEP.sub(lambda step: f".{step[1] or step[2]}", path[root.end() :]).lstrip(".")


def quantization_of(graph: GraphReader, value: ValueId) -> Quantization | None:
    def stated_by(node: Node) -> Iterator[Quantization | None]:
        verb, _, unit = node.op.partition(".")[0].partition("_per_")
        codes = {"quantize": node.outputs, "dequantize": node.inputs}.get(verb, ())
        if node.kind.domain != QUANTIZED or unit not in ("tensor", "channel") or value not in codes[:1]:
            return
        attrs, given = (
            node.attrs,
            [numbers(graph, key) if key is not None else np.zeros(()) for key in node.inputs[1:3]],
        )
        if isinstance(attrs.get("scale"), float) and isinstance(attrs.get("zero_point"), int):
            given = [np.array(attrs["scale"], np.float32), np.array(attrs["zero_point"])]
        limits, axis = (attrs.get("quant_min", ""), attrs.get("quant_max", "")), attrs.get("axis")
        found = (
            quantization(given[0], given[1], axis if isinstance(axis, int) else None)
            if len(given) == 2
            else None
        )
        is_limited = all(isinstance(each, int) for each in limits)
        yield found._replace(limits=limits) if found and is_limited else found

    return stated_quantization(graph, value, stated_by)
