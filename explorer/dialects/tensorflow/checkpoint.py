"""The values that a SavedModel or MetaGraph keeps for its variables. They stay on disk until asked for.

A variable's node gets its saved value as an extra input, which is no node of the graph.
"""

import math
from collections.abc import Container, Iterator
from io import BytesIO
from pathlib import Path

from google.protobuf.message import DecodeError

from explorer.dialects.tensorflow.messages import Message, messages
from explorer.dialects.tensorflow.records import GraphOrigin, before_identities, is_op
from explorer.dialects.tensorflow.tensors import bytes_of, dtype_of, read_shape
from explorer.dialects.tensorflow.variables import ASSIGNS, HOLDERS, holder_of
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, NodeId, Problem, Value
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError

_FOOTER_BYTES = 48
_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_LONGEST_KEY = 4096


def prefix_beside(model: Path, kind: str) -> Path:
    """How the names of the checkpoint's files begin."""
    return model.parent / "variables" / "variables" if kind == "SavedModel" else model.with_suffix("")


def saved_files(graph: Graph) -> set[WeightFile]:
    """The checkpoint's files that the graph's variables take their values from."""
    values = (value for node in graph.nodes if is_op(node, *HOLDERS) for value in node.inputs)
    tensors = (graph.constant(value) for value in values)
    return {each.stored.file for each in tensors if each and each.stored and not each.missing}


def with_checkpoint(graph: Graph, prefix: Path) -> Graph:
    keys = restored_keys(graph)
    if not keys:
        return graph
    draft, index = Draft(graph), prefix.with_name(f"{prefix.name}.index")
    try:
        entries = dict(_entries(index.read_bytes()))
        shards = messages.BundleHeaderProto.FromString(entries[b""]).num_shards
        parse = messages.BundleEntryProto.FromString
        saved = {node: parse(entries[key]) for node, key in keys.items() if key in entries}
        paths = {each.shard_id: f"{prefix}.data-{each.shard_id:05}-of-{shards:05}" for each in saved.values()}
        files = {shard: WeightFile(Path(path)) for shard, path in paths.items()}
        for entry in saved.values():
            if not (file := files[entry.shard_id]).missing and entry.offset + entry.size > file.size:
                files[entry.shard_id] = file.too_short()
        tensors = {node: _tensor(entry, files[entry.shard_id]) for node, entry in saved.items()}
        faults = [f"{file.path} {file.fault}" for file in files.values() if file.missing]
    except FileNotFoundError:
        tensors, faults = {}, [f"{index} is missing"]
    except OSError as error:
        tensors, faults = {}, [f"{index} cannot be read: {error.strerror}"]
    except (DecodeError, ModelError, ValueError, LookupError, OverflowError):
        tensors, faults = {}, [f"{index} is damaged"]
    originals = _originals(graph, keys)
    for key, tensor in tensors.items():
        if tensor is not None:
            holder, value = graph.nodes[originals.get(key, key)], next(graph.lineage.value_ids)
            draft.put_value(value, Value(value, f"{holder.name}/saved", declared=tensor.type, tensor=tensor))
            for each in {key, holder.id}:
                draft.put_node(each, graph.nodes[each]._replace(inputs=(value,)))
    draft.problems += tuple(
        Problem("weights", f"the variables have no saved values: {each}") for each in faults
    )
    return draft.freeze()


def restored_keys(graph: Graph) -> dict[NodeId, bytes]:
    """Each variable's key in the checkpoint, as the graph's own restore ops give it."""
    keys = {}
    for node in graph.nodes:
        if not is_op(node, *ASSIGNS) or len(node.inputs) != 2:
            continue
        stored = before_identities(graph, node.inputs[1])
        source = graph.producer(stored)
        if source is None or not is_op(source, "RestoreV2") or len(source.inputs) != 3:
            continue
        names, holder = graph.constant(source.inputs[1]), holder_of(graph, node.inputs[0])
        listed = names is not None and names.dtype.hasobject and names.shape == (len(source.outputs),)
        if names and listed and holder and holder.op in HOLDERS and holder.block == MAIN:
            keys[holder.id] = names, source.outputs.index(stored)
    arrays = {names: names.array() for names in {names for names, _ in keys.values()}}
    return {key: bytes_of(arrays[names][port]) for key, (names, port) in keys.items()}


def _originals(graph: Graph, restored: Container[NodeId]) -> dict[NodeId, NodeId]:
    """For each restored variable that is a mere copy: the one that the functions read in its place.

    `tf.saved_model.save` writes a Keras 3 model so. TensorFlow 2 loads the two as one variable.
    """
    origin = graph.header.meta
    meta_graph = origin.contents.meta_graph if isinstance(origin, GraphOrigin) else None
    found = {}
    for node in graph.order() if meta_graph is not None and meta_graph.HasField("object_graph_def") else ():
        if is_op(node, "AssignVariableOp") and len(node.inputs) == 2:
            copy, read = holder_of(graph, node.inputs[0]), graph.producer(node.inputs[1])
            if copy and copy.id in restored and read and is_op(read, "ReadVariableOp") and read.inputs:
                original = holder_of(graph, read.inputs[0])
                if original and original.op in HOLDERS and original.id not in restored:
                    found[copy.id] = original.id
    return found


def _tensor(entry: Message, file: WeightFile) -> Tensor | None:
    """None for one that is not plain elements in one piece: strings, and partitioned variables."""
    dtype, shape = dtype_of(entry.dtype), read_shape(entry.shape)
    if dtype is None or shape is None or dtype.hasobject or dtype.names or entry.slices:
        return None
    sizes = tuple(dim.size for dim in entry.shape.dim)
    if min(sizes, default=0) < 0 or math.prod(sizes) * dtype.itemsize != entry.size:
        raise ValueError("the size does not fit the shape")
    return Tensor(dtype, sizes, stored=Stored(file, entry.offset, entry.size))


def _entries(table: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The index is a LevelDB table: a footer leads to a block that lists the blocks of entries."""
    if not table.endswith(_MAGIC):
        raise ValueError("no footer")
    footer = BytesIO(table[-_FOOTER_BYTES:])
    _varint(footer), _varint(footer)
    for handle in dict.fromkeys(handle for _, handle in _block(table, footer)):
        yield from _block(table, BytesIO(handle))


def _block(table: bytes, handle: BytesIO) -> Iterator[tuple[bytes, bytes]]:
    start = _varint(handle)
    end = start + _varint(handle)
    if table[end]:
        raise ValueError("compressed")
    end -= 4 * (int.from_bytes(table[end - 4 : end], "little") + 1)  # The offsets of whole keys come last.
    block, key = BytesIO(table[start : max(end, start)]), b""
    while block.tell() < end - start:
        shared, own, size = _varint(block), _varint(block), _varint(block)
        key = key[: min(shared, _LONGEST_KEY)] + block.read(own)
        yield key, block.read(size)


def _varint(stream: BytesIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        (byte,) = stream.read(1)
        number |= (byte & 127) << shift
        if byte < 128:
            return number
    raise ValueError("the number does not end")
