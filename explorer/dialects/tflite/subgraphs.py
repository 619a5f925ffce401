"""A file's tables as plain records, with every index checked."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from explorer.dialects.tflite import schema
from explorer.dialects.tflite.options import Options, blob_as_attribute, blob_attributes, read_options
from explorer.dialects.tflite.records import CUSTOM, DIALECT_NAME, QUANTIZATION, Intermediate, OpNotes
from explorer.dialects.tflite.tables import Damaged, Source, numbers, text
from explorer.dialects.tflite.tensors import Entry, read_entries
from explorer.ir.records import EMPTY, OpKind
from explorer.ir.tensor import Stored


class Operator(NamedTuple):
    kind: OpKind
    inputs: tuple[int, ...]  # Of tensors. An omitted one is -1.
    outputs: tuple[int, ...]
    attrs: Mapping[str, Any]
    subgraphs: Mapping[str, int]
    mutating: tuple[bool, ...]  # For each input, if the file says so.
    notes: OpNotes


class Subgraph(NamedTuple):
    name: str
    tensors: list[Entry]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    operators: list[Operator]


class Signature(NamedTuple):
    key: str
    subgraph: int
    inputs: dict[str, int]
    outputs: dict[str, int]


def read_buffers(source: Source, model: Any) -> list[Stored | None]:
    """None for an empty one. In a file over 2 GB, they lie behind the flatbuffer."""

    def place(buffer: Any) -> Stored | None:
        found = buffer.DataAsNumpy()
        if not (found and found.size) and buffer.Offset() > 1:
            found = source.stored(buffer.Offset(), buffer.Size())
        return found if found and found.size else None

    return [place(buffer) for buffer in source.each(model, "Buffers")]


def read_subgraphs(source: Source, model: Any, buffers: Sequence[Stored | None]) -> list[Subgraph]:
    kinds = [_kind(code) for code in source.each(model, "OperatorCodes")]
    subgraphs = [_subgraph(source, table, kinds, buffers) for table in source.each(model, "Subgraphs")]
    if not subgraphs:
        raise Damaged("it has no subgraph")
    for operator in (each for subgraph in subgraphs for each in subgraph.operators if each.subgraphs):
        _check(
            operator.subgraphs.values(),
            len(subgraphs),
            f"{_label(operator.kind, operator.notes.number)} calls subgraph",
        )
    return subgraphs


def read_signatures(source: Source, model: Any, subgraphs: Sequence[Subgraph]) -> list[Signature]:
    found = []
    for table in source.each(model, "SignatureDefs"):
        key, index = text(table.SignatureKey()), table.SubgraphIndex()
        _check([index], len(subgraphs), f"the signature '{key}' names subgraph")
        inputs, outputs = (
            {text(port.Name()): port.TensorIndex() for port in source.each(table, side)}
            for side in ("Inputs", "Outputs")
        )
        ports = [*inputs.values(), *outputs.values()]
        _check(ports, len(subgraphs[index].tensors), f"the signature '{key}' names tensor")
        found.append(Signature(key, index, inputs, outputs))
    return found


def _kind(code: Any) -> OpKind:
    number, version = max(code.BuiltinCode(), code.DeprecatedBuiltinCode()), max(code.Version(), 0)
    name = schema.enum("BuiltinOperator").get(number, f"BUILTIN_{number}")
    if name == "CUSTOM":
        return OpKind(DIALECT_NAME, text(code.CustomCode()) or name, CUSTOM, version)
    return OpKind(DIALECT_NAME, name, "", version)


def _subgraph(
    source: Source, table: Any, kinds: Sequence[OpKind], buffers: Sequence[Stored | None]
) -> Subgraph:
    name, tensors = text(table.Name()), read_entries(source, table, buffers)
    inputs, outputs = numbers(table.InputsAsNumpy()), numbers(table.OutputsAsNumpy())
    inputs, outputs = (tuple(index for index in side if index != -1) for side in (inputs, outputs))
    _check((*inputs, *outputs), len(tensors), "the inputs and outputs of a subgraph include tensor")
    operators = [
        _operator(source, each, index, kinds, tensors)
        for index, each in enumerate(source.each(table, "Operators"))
    ]
    return Subgraph(name, tensors, tuple(dict.fromkeys(inputs)), outputs, operators)


def _operator(
    source: Source, table: Any, index: int, kinds: Sequence[OpKind], tensors: list[Entry]
) -> Operator:
    _check([table.OpcodeIndex()], len(kinds), f"op {index} has the operator code")
    kind = kinds[table.OpcodeIndex()]
    inputs, outputs = numbers(table.InputsAsNumpy()), numbers(table.OutputsAsNumpy())
    inner = numbers(table.IntermediatesAsNumpy())
    given = [each for each in (*inputs, *outputs) if each != -1]
    _check((*given, *inner), len(tensors), f"{_label(kind, index)} names tensor")
    options = Options(blob=_custom_options(source, table)) if kind.domain else read_options(source, table)
    fixed: dict[str, Any] = {}
    if options.blob:
        found = blob_attributes(options.blob)
        found = {"custom_options": blob_as_attribute(options.blob)} if found is None else found
        fixed = {f"attributes.{key}" if key in options.attrs else key: each for key, each in found.items()}
    for name, ports in zip(QUANTIZATION, (inputs, outputs, inner), strict=True):
        grids = [tensors[each].notes.grid if each >= 0 else None for each in ports]
        if any(grids):
            fixed[name] = tuple([grid.as_attribute() if grid else "-" for grid in grids])
    notes = OpNotes(
        index,
        options.table,
        tuple([tensors[each].notes if each >= 0 else None for each in inputs]),
        tuple([Intermediate(tensors[each].type.dtype, tensors[each].notes) for each in inner]),
        options.blob,
        fixed or EMPTY,
        options.is_understood,
    )
    attrs = MappingProxyType({**options.attrs, **fixed} if fixed else options.attrs)
    mutating = numbers(table.MutatingVariableInputsAsNumpy())
    return Operator(kind, inputs, outputs, attrs, options.subgraphs, mutating, notes)


def _custom_options(source: Source, table: Any) -> bytes:
    if table.LargeCustomOptionsOffset() > 1:
        return source.read(table.LargeCustomOptionsOffset(), table.LargeCustomOptionsSize())
    found = table.CustomOptionsAsNumpy()
    return source.read(found.offset, found.size) if found else b""


def _label(kind: OpKind, index: int) -> str:
    return f"op {index} ({kind.name})"


def _check(indices: Any, count: int, what: str) -> None:
    for index in indices:
        if not 0 <= index < count:
            raise Damaged(f"{what} {index:,}, but there are {count:,}")
