"""Parameters: their files, and those that a program updates and so carries from one run to the next.

The files hold no names: tensors follow each other in the order of their sorted names. Paddle has no ops for
an update. In the graph, a ReadValue and an Assign mark each, as in the other formats.
"""

import math
import struct
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path

from google.protobuf.message import DecodeError

from explorer.dialects.neighbours import linked_names
from explorer.dialects.paddle.records import dtype_of, element_of
from explorer.dialects.paddle.schema import messages
from explorer.dialects.raw import chunks
from explorer.ir.draft import Draft
from explorer.ir.dtypes import DType
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Node, OpKind, Problem, ValueId
from explorer.ir.tensor import SMALL_BYTES, Stored, Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.variables import variables
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError, WeightsError, model_errors
from explorer.support.wrong_files import describe_non_model

BARE_NAME = "__model__"

# Before each tensor: a version, the levels of raggedness, another version, the size of its description.
_HEAD = struct.Struct("<IQIi")
_MAX_LOD_LEVELS = 16
_MAX_DESCRIPTION = 4096

Updates = Mapping[ValueId, ValueId]  # For each parameter, the value that it holds when a run ends.

READ_VALUE, ASSIGN = OpKind("openvino", "ReadValue", "", 6), OpKind("openvino", "Assign", "", 6)
_LAST = 1 << 62  # A position after that of any op.


def parameter_path(model: Path) -> Path:
    """Where the parameters of a model are saved."""
    is_bare = model.name.lower() == BARE_NAME
    return model.with_name("__params__") if is_bare else model.with_suffix(".pdiparams")


def read_parameters(model: Path, declared: Mapping[str, Type]) -> tuple[dict[str, Tensor], list[Problem]]:
    """From one file beside the model or, as early versions saved them, from a file for each.

    One that has neither data nor a static type is left out.
    """
    if not declared:
        return {}, []
    usual = parameter_path(model)
    beside = {path.name: path for path in model.parent.iterdir()}
    folded = {name.lower(): path for name, path in beside.items()}
    wanted = [usual.name, *(["params"] if usual.name == "__params__" else [])]
    found = (path for name in wanted if (path := beside.get(name) or folded.get(name.lower())))
    linked = (path for path in map(parameter_path, linked_names(model)[1:]) if path.is_file())
    files: dict[Path, dict[str, Type]] = {}
    whole = next(found, None) or next(linked, None)
    for name, type_ in declared.items():
        files.setdefault(whole or beside.get(name, usual), {})[name] = type_
    tensors: dict[str, Tensor] = {}
    problems = []
    for path, held in files.items():
        try:
            read = _read_file(WeightFile(path), held, model)
        except ValueError as error:
            absent = WeightFile.absent(path, str(error))
            tensors |= {name: each for name, type_ in held.items() if (each := _missing(absent, type_))}
            message = f"{path}: the parameter file {error}, so {len(held):,} parameters have no data"
            problems.append(Problem("weights", message))
        else:
            # Held in memory, since a model may have more parameters than a process may have open files.
            tensors |= read if whole else {name: Tensor.of(each.array()) for name, each in read.items()}
    return tensors, problems


def parameter_chunks(tensors: Mapping[str, Tensor]) -> Iterator[bytes]:
    for name in sorted(tensors):
        tensor = tensors[name]
        with model_errors(f"the parameter '{name}' cannot be saved", ValueError):
            code = element_of(tensor.dtype).code
        description = messages.VarType.TensorDesc(data_type=code, dims=tensor.shape).SerializeToString()
        yield _HEAD.pack(0, 0, 0, len(description)) + description
        if tensor.stored is None:
            yield tensor.array().tobytes()
        else:
            yield from chunks(tensor.stored)


def _missing(file: WeightFile, type_: Type) -> Tensor | None:
    shape = tuple(dim for dim in type_.shape or () if isinstance(dim, int))
    if type_.dtype is None or type_.shape is None or len(shape) < len(type_.shape):
        return None
    return Tensor(type_.dtype, shape, stored=Stored(file, 0, math.prod(shape) * type_.dtype.itemsize))


def _read_file(file: WeightFile, declared: Mapping[str, Type], model: Path) -> dict[str, Tensor]:
    """Raises ValueError, with the rest of a sentence about the file."""
    if file.missing:
        raise ValueError(file.fault)
    if (what := describe_non_model(file.read(0, min(file.size, 256)))) is not None:
        raise ValueError(f"is {what}")
    tensors, offset = {}, 0
    for name in sorted(declared):
        try:
            tensor, offset = _read_tensor(file, offset)
        except WeightsError:
            raise ValueError(f"ends before the parameter '{name}' does") from None
        except (ValueError, DecodeError):
            raise ValueError(f"is damaged at the parameter '{name}'") from None
        if not _fits(tensor, declared[name].shape):
            raise ValueError(
                f"is not that of {model.name} "
                f"('{name}' is declared as {declared[name]}, but the file has {tensor.type} in its place)"
            )
        tensors[name] = tensor
    if offset < file.size:
        raise ValueError(
            f"is not that of {model.name} "
            f"({file.size - offset:,} bytes follow the {len(tensors):,} parameters that it declares)"
        )
    return tensors


def _fits(tensor: Tensor, shape: Shape | None) -> bool:
    """Quantised models store int8 under a float declaration, and early versions saved scalars as [1]."""
    if shape == tensor.shape or (not shape and tensor.size == 1):
        return True
    return Type(shape=shape).compatible(Type(shape=tensor.type.shape))


def _read_tensor(file: WeightFile, offset: int) -> tuple[Tensor, int]:
    """The tensor, and where it ends. Raises ValueError or DecodeError."""
    version, levels, inner_version, length = _HEAD.unpack(file.read(offset, _HEAD.size))
    if version or levels > _MAX_LOD_LEVELS:
        raise ValueError
    for _ in range(levels):  # The offsets of ragged rows lie in the middle of the head.
        offset += 8 + int.from_bytes(file.read(offset + 12, 8), "little")
        *_, inner_version, length = _HEAD.unpack(file.read(offset, _HEAD.size))
    if inner_version or not 0 <= length <= _MAX_DESCRIPTION:
        raise ValueError
    dtype, shape = _described(file.read(offset + _HEAD.size, length))
    stored = Stored(file, offset + _HEAD.size + length, math.prod(shape) * dtype.itemsize)
    tensor = Tensor(dtype, shape, stored=stored)
    if stored.size <= SMALL_BYTES:
        tensor.array()
    else:
        file.read(stored.offset + stored.size, 0)  # Raises if the file ends sooner.
    return tensor, stored.offset + stored.size


@lru_cache(maxsize=256)
def _described(data: bytes) -> tuple[DType, tuple[int, ...]]:
    description = messages.VarType.TensorDesc.FromString(data)
    dtype, shape = dtype_of(description.data_type), tuple(description.dims)
    if dtype is None or min(shape, default=0) < 0:
        raise ValueError
    return dtype, shape


def with_variables(graph: Graph, updates: Updates) -> Graph:
    """The parameter's value becomes the result of a ReadValue, and its data that node's initial value."""
    updates = {first: last for first, last in updates.items() if _is_state(graph, first, last)}
    if not updates:
        return graph
    draft, ids = Draft(graph), graph.lineage
    for first, last in updates.items():
        value, attrs = graph.values[first], {"variable_id": graph.values[first].name}
        initial = next(ids.value_ids)
        read = Node(next(ids.node_ids), value.name, READ_VALUE, (initial,), (first,), attrs)
        write = Node(next(ids.node_ids), f"{value.name}/Assign", ASSIGN, (last,), (), attrs, MAIN, _LAST)
        if (holder := graph.producer(first)) is not None:
            draft.put_node(holder.id, holder._replace(outputs=(initial,)))
        draft.put_value(initial, value._replace(id=initial, name=f"{value.name}/initial", overridable=False))
        draft.put_value(first, value._replace(producer=read.id, tensor=None, overridable=False))
        draft.put_node(read.id, read)
        draft.put_node(write.id, write)
    draft.put_block(MAIN, graph.main._replace(inputs=tuple(k for k in graph.main.inputs if k not in updates)))
    return draft.freeze()


def _is_state(graph: Graph, first: ValueId, last: ValueId) -> bool:
    """An op with a training mode, such as a quantiser, lists outputs that it fills only in that mode."""
    writer = graph.producer(last)
    return bool(graph.users(first) and writer and (writer.bodies or "is_test" not in writer.attrs))


def without_variables(graph: Graph) -> tuple[Graph, Updates]:
    """For a writer: each variable is a parameter again. Its Assign stays, last, to keep its input alive."""
    if not (found := variables(graph)):
        return graph, {}
    draft, updates = Draft(graph), {}
    for variable in found.values():
        nodes = [graph.nodes[key] for key in (*variable.readers, *variable.writers)]
        is_pair = [(node.kind.name, node.block) for node in nodes] == [("ReadValue", MAIN), ("Assign", MAIN)]
        if not (is_pair and variable.initial and variable.written and graph.constant(variable.initial[0])):
            raise ModelError(
                f"{graph.header.title}: the variable '{variable.id}' is no Paddle parameter: "
                "that takes one ReadValue of a constant and one Assign, outside any body"
            )
        (read, write), initial = nodes, graph.values[variable.initial[0]]
        first = read.outputs[0]
        if first is None or graph.is_output(first) or any(map(graph.is_used, write.outputs)):
            raise ModelError(
                f"{graph.header.title}: Paddle cannot return the variable '{variable.id}' itself"
            )
        draft.put_node(read.id, None)
        draft.put_node(write.id, write._replace(position=_LAST))
        holder = None
        if not draft.is_used(initial.id):  # Else a pass has merged it with an equal constant.
            draft.put_value(initial.id, None)
            if (holder := graph.producer(initial.id)) is not None:
                draft.put_node(holder.id, holder._replace(outputs=(first,)))
        parameter = graph.values[first]._replace(tensor=initial.tensor, overridable=True)
        draft.put_value(first, parameter._replace(producer=holder.id if holder else None))
        updates[first] = variable.written[0]
    return draft.freeze(), updates
