"""Opening a `.pt2` archive. No member that is a pickle is ever read, and weights stay where they lie."""

import math
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from explorer.dialects.pytorch import document
from explorer.dialects.pytorch.program import Function, Layout, Program, Weight
from explorer.dialects.pytorch.reader import read_program
from explorer.dialects.pytorch.records import DIALECT_NAME
from explorer.ir.dtypes import Array
from explorer.ir.graph import Graph
from explorer.ir.records import Header, Problem
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError, WeightsError

# Before torch 2.8 the program had the second of these names, and no folder around it.
_PROGRAM = re.compile(r"((?:[^/]*/)?)models/([^/]+)\.json|serialized_exported_program\.json")
_LARGEST_DOCUMENT = 1 << 30
_LOCAL_HEADER = struct.Struct("<4s22xHH")
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)
_BAD_DOCUMENT = (msgspec.ValidationError, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)
_WEIGHT_SPECS = {
    "parameter": "parameter_name",
    "buffer": "buffer_name",
    "tensor_constant": "tensor_constant_name",
}
_MUTATION_SPECS = {
    "buffer_mutation": "buffer_name", "parameter_mutation": "parameter_name",
    "user_input_mutation": "user_input_name",
}  # fmt: skip
_PICKLED = "holds them as a pickle, which could run code and is never loaded"


def holds_program(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (OSError, *_BAD_ZIP):
        return False
    marks = ("archive_format", "serialized_exported_program.json")
    return any(name.rpartition("/")[2] in marks for name in names)


def read_archive(path: Path) -> Graph:
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except (ModelError, WeightsError) as error:
        raise ModelError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from error
    except _BAD_ZIP as error:
        raise ModelError(f"{path}: not a .pt2 archive, or a damaged or truncated one ({error})") from error


def _read(archive: zipfile.ZipFile, path: Path) -> Graph:
    found = [match for name in archive.namelist() if (match := _PROGRAM.fullmatch(name))]
    if not found:
        raise ModelError(f"not an exported program: {_contents(archive.namelist())}")
    first, *others = sorted(found, key=lambda match: (match[2] != "model", match[0]))
    try:
        tree = document.parsed(_member(archive, first[0]))
        version = msgspec.convert(tree, document.Versioned).schema_version
        version = document.Version(version) if isinstance(version, int) else version
        if version.major > document.NEWEST_SCHEMA:
            raise ModelError(
                f"its schema is of version {version.major}, and the newest known is {document.NEWEST_SCHEMA}"
            )
        exported = msgspec.convert(tree, document.ExportedProgram)
        main = document.Decoder(exported).function("", exported.graph_module.graph)
        store = _Store(archive, path, first[1] or "", first[2] or "")
        program = _program(main, exported.graph_module.signature, store)
    except (*_BAD_DOCUMENT, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelError(f"the program in {first[0]} is damaged: {cause}") from error
    properties = {
        "producer": exported.torch_version and f"torch {exported.torch_version}",
        "schema": f"{version.major}.{version.minor}",
        "IR": ", ".join(exported.verifiers).lower(),
        "program": first[2] if others else "",
        "other programs": ", ".join(each[2] or each[0] for each in others),
    }
    header = Header(DIALECT_NAME, path.stem, path, properties={k: v for k, v in properties.items() if v})
    return read_program(program, header, store.problems())


def _contents(names: Iterable[str]) -> str:
    names = [f"/{name}" for name in names]
    if any("/data/aotinductor/" in name for name in names):
        return "it holds only code that AOTInductor compiled; save the program with torch.export.save"
    if any(name.endswith("/data.pkl") for name in names):
        what = "a TorchScript module" if any("/code/" in name for name in names) else "a checkpoint"
        return f"it is {what}, whose pickle is never loaded; save a program with torch.export.save"
    return "the zip archive has no models/model.json"


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if (size := archive.getinfo(name).file_size) > _LARGEST_DOCUMENT:
        raise ModelError(f"{name} would unpack to {size:,} bytes")
    return archive.read(name)


def _program(main: Function, signature: document.Signature, store: "_Store") -> Program:
    weights: dict[str, Weight] = {}
    for tag, spec in map(document.chosen, signature.input_specs):
        if tag in _WEIGHT_SPECS:
            name, path = document.text(spec["arg"]["name"]), document.text(spec[_WEIGHT_SPECS[tag]])
            weights[name] = Weight(path, store.tensor(path, main.types.get(name, UNKNOWN_TYPE)))
    inputs = {weight.path: name for name, weight in weights.items()}
    mutations = {}
    for index, (tag, spec) in enumerate(map(document.chosen, signature.output_specs)):
        if tag in _MUTATION_SPECS:
            target = document.text(spec[_MUTATION_SPECS[tag]])
            mutations[index] = target if tag == "user_input_mutation" else inputs[target]
    return Program(main, weights, mutations)


class _Store:
    """The weights and constants of one program."""

    def __init__(self, archive: zipfile.ZipFile, path: Path, root: str, model: str) -> None:
        self._path, self._file = path, WeightFile(path)
        self._members: Mapping[str, zipfile.ZipInfo] = {each.filename: each for each in archive.infolist()}
        self._payloads: dict[str, tuple[str, document.Payload]] = {}
        self._faults: Counter[str] = Counter()
        self._absent: dict[str, WeightFile] = {}
        for kind in "weights", "constants":
            folder = f"{root}data/{kind}/"
            if (name := f"{folder}{model}_{kind}_config.json") in self._members:
                listed = msgspec.convert(document.parsed(_member(archive, name)), document.Payloads)
                self._payloads |= {key: (folder, each) for key, each in listed.config.items()}
        self._is_old = not model or f"{root}data/weights/{model}.pt" in self._members
        order = f"{root}byteorder"
        self._is_big_endian = order in self._members and _member(archive, order) == b"big"

    def problems(self) -> list[Problem]:
        advice = "; save the program again with a current torch" if self._is_old else ""
        return [
            Problem(
                "weights",
                f"{count:,} weight{' is' if count == 1 else 's are'} unavailable, so the model cannot be "
                f"run: {self._path.name} {fault}{advice}",
            )
            for fault, count in self._faults.items()
        ]

    def tensor(self, path: str, declared: Type) -> Tensor:
        if declared.shape is None or not declared.shape.is_static:
            raise ModelError(f"the weight '{path}' has no fixed shape")
        shape = tuple(dim for dim in declared.shape if isinstance(dim, int))
        blank = Tensor(np.dtype(np.uint8) if declared.dtype is None else declared.dtype, shape)
        found = (
            "holds them in a type that is not known" if declared.dtype is None else self._find(path, blank)
        )
        if isinstance(found, Tensor):
            return found
        self._faults[found] += 1
        file = self._absent.get(found) or self._absent.setdefault(found, WeightFile.absent(self._path, found))
        # Each at a place of its own, or they would count as equal.
        place = Stored(file, self._faults[found], blank.nbytes)
        return Tensor(blank.dtype, shape, stored=place)

    def _find(self, path: str, blank: Tensor) -> Tensor | str:
        """The tensor, or the end of a sentence about the archive that says why not."""
        dtype, shape = blank.dtype, blank.shape
        if path not in self._payloads:
            return _PICKLED if self._is_old else "does not list them"
        folder, payload = self._payloads[path]
        if payload.use_pickle:
            return _PICKLED
        meta, member = payload.tensor_meta, self._members.get(folder + payload.path_name)
        layout = document.layout_of(meta)
        if (
            meta is None
            or layout is None
            or tuple(layout.sizes) != shape
            or dtype != document.dtype_of(meta.dtype)
        ):
            return "gives them other types than the program does"
        if not blank.size and math.prod(filter(None, shape)) < 1 << 48:
            return Tensor.of(np.empty(shape, dtype))
        if member is None or not member.file_size:
            return "holds no data for them"
        is_readable = (
            member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and not member.flag_bits & 1
        )
        if self._is_big_endian or meta.layout != document.STRIDED or not is_readable:
            return "holds them in an encoding that is not read"
        span = 1 + sum((size - 1) * stride for size, stride in zip(shape, layout.strides, strict=True))
        mark, *lengths = _LOCAL_HEADER.unpack(self._file.read(member.header_offset, _LOCAL_HEADER.size))
        start = member.header_offset + _LOCAL_HEADER.size + sum(lengths)
        is_packed = member.compress_type == zipfile.ZIP_DEFLATED
        held = member.file_size if is_packed else min(member.compress_size, self._file.size - start)
        is_inside = (
            min(layout.offset, *layout.strides, 0) == 0 and (layout.offset + span) * dtype.itemsize <= held
        )
        if mark != b"PK\x03\x04" or not is_inside or not blank.size:
            return "holds too little data for them, and may be damaged"
        whole = Stored(self._file, start, member.compress_size)
        if is_packed or not _is_contiguous(layout):
            return Tensor(dtype, shape, partial(_gathered, whole, layout, span, is_packed))
        return Tensor(
            dtype, shape, stored=Stored(self._file, start + layout.offset * dtype.itemsize, blank.nbytes)
        )


def _is_contiguous(layout: Layout) -> bool:
    sizes = layout.sizes
    return all(size == 1 or layout.strides[at] == math.prod(sizes[at + 1 :]) for at, size in enumerate(sizes))


def _gathered(member: Stored, layout: Layout, span: int, is_packed: bool, tensor: Tensor) -> Array:
    width = tensor.dtype.itemsize
    first, last = layout.offset * width, (layout.offset + span) * width
    try:
        if is_packed:
            data = zlib.decompressobj(-zlib.MAX_WBITS).decompress(member.read(), last)[first:]
        else:
            data = member.file.read(member.offset + first, last - first)
        strides = [stride * width * (size > 1) for size, stride in zip(*layout[:2], strict=True)]
        return np.ndarray(tensor.shape, tensor.dtype, data, 0, strides).copy()
    except (zlib.error, ValueError, TypeError, MemoryError) as error:
        raise WeightsError(f"{member.file.path}: a weight is damaged ({error})") from error
