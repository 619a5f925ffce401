"""The modules that PyTorch's exporter names in a node's metadata."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from onnx import NodeProto, StringStringEntryProto

from explorer.dialects.onnx.types import text
from explorer.ir.provenance import Module, Place, module_place, path_scope
from explorer.ir.records import Node

_QUOTED = re.compile("'([^']*)'")
_NO_MODULE = "_empty_nn_module_stack"  # What torch calls the module of a node that one of its passes made.


def place(node: Node) -> Place | None:
    for meta in (node.meta, *node.inherited):
        if isinstance(meta, NodeProto) and (entries := meta.metadata_props) and (found := _told(entries)):
            return found
    return None


def _told(entries: Sequence[StringStringEntryProto]) -> Place | None:
    """Each list ends with the node itself."""
    said = {}
    for entry in entries:
        if entry.key == "namespace" and (around := text(entry.value).rpartition("/")[0]):
            return _namespace_place(around)
        said[entry.key] = entry
    paths, classes = said.get("pkg.torch.onnx.name_scopes"), said.get("pkg.torch.onnx.class_hierarchy")
    return _listed_place(text(paths.value), text(classes.value) if classes else "") if paths else None


@lru_cache(maxsize=4096)
def _namespace_place(around: str) -> Place | None:
    """From `: models.Net/head: torch.nn.Linear`. Other exporters write a plain path."""
    if ": " not in around.rpartition("/")[2]:
        return Place(path_scope(around))
    return _place([Module(*each.partition(": ")[::2]) for each in around.split("/")])


def _listed_place(paths: str, classes: str) -> Place | None:
    names = _QUOTED.findall(paths)[:-1]
    kinds = _QUOTED.findall(classes)[: len(names)]
    return _place([Module(*pair) for pair in zip_longest(names, kinds, fillvalue="")])


def _place(modules: list[Module]) -> Place | None:
    real = tuple(each for each in modules if not each.path.startswith(_NO_MODULE))
    return module_place(real) if real else None
