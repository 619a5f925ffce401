"""A graph as plain lists, for the script to walk. No code is generated."""

from typing import Any

import numpy as np

from explorer.dialects.pytorch.records import DIALECT_NAME, DTYPES, SHARES_MEMORY, UNFOLLOWED_WRITE, Port
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, BlockId, Node
from explorer.ir.tensor import SMALL_BYTES, Tensor
from explorer.ir.weight_file import WeightFile
from explorer.plugins.backend import Staged
from explorer.runtime.errors import UnsupportedError
from explorer.support.errors import ModelError


def stage(graph: Graph) -> Staged:
    files: set[WeightFile] = set()
    constants = {value.id: _constant(value.tensor, files) for value in graph.values if value.tensor}
    return Staged({"constants": constants, "main": _block(graph, MAIN)}, files)


def _constant(tensor: Tensor, files: set[WeightFile]) -> Any:
    """A large weight is mapped from where it lies."""
    stored = tensor.plainly_stored
    is_mapped = stored and stored.size > SMALL_BYTES and not stored.offset % tensor.dtype.itemsize
    if not (stored and is_mapped and tensor.dtype.name in DTYPES and stored.file.is_at_path()):
        return tensor.array()
    files.add(stored.file)
    return str(stored.file.path), stored.offset, stored.size, tensor.dtype.name, tensor.shape


def _block(graph: Graph, key: BlockId) -> dict[str, Any]:
    block, nodes = graph.blocks[key], graph.order(key)
    # Each tensor is freed after its last reader.
    last = {value: node.id for node in nodes for value in (*graph.reads(node), *node.results)}
    freed: dict[int, list[int]] = {}
    for value, reader in last.items():
        if graph.values[value].block == key and not graph.values[value].tensor and value not in block.outputs:
            freed.setdefault(reader, []).append(value)
    calls = [_call(graph, node) | {"freed": freed.get(node.id, [])} for node in nodes]
    return {"inputs": block.inputs, "outputs": block.outputs, "calls": calls}


def _call(graph: Graph, node: Node) -> dict[str, Any]:
    if node.kind.dialect != DIALECT_NAME:
        raise ModelError(f"{node.label} is an op of the {node.kind.dialect} dialect, which PyTorch lacks")
    if node.kind == UNFOLLOWED_WRITE or SHARES_MEMORY in node.attrs:
        raise UnsupportedError(f"{node.label} stands for a write to shared memory that cannot be followed")
    return {
        "label": node.label,
        "domain": node.kind.domain,
        "op": node.op,
        "inputs": node.inputs,
        "outputs": node.outputs,
        "attrs": {name: _attribute(each) for name, each in node.attrs.items()},
        "bodies": {name: _block(graph, key) for name, key in node.bodies.items()},
    }


def _attribute(given: Any) -> Any:
    if isinstance(given, Port):
        return {"number" if given.is_number else "tensor": given.index}
    if isinstance(given, np.dtype):
        return {"dtype": given.name}
    if isinstance(given, tuple):
        return list(map(_attribute, given))
    return {"array": given.array()} if isinstance(given, Tensor) else given
