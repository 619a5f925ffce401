"""What a program says beside the computation: a node's modules and its source lines."""

from functools import lru_cache

from explorer.dialects.pytorch.records import Notes
from explorer.ir.provenance import Module, Place, Provenance, metas_of, module_place, traceback_frames
from explorer.ir.records import Node

_MODULES, _STACK = "nn_module_stack", "stack_trace"
_NO_MODULE = "_empty_nn_module_stack"  # What torch calls the module of a node that one of its passes made.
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
                Module(path, class_name, int(call) if at and call.isdecimal() and len(call) < 9 else 0)
            )
    return module_place(tuple(modules)) if modules else None
