"""Runs in the parser's process: has MLIR parse a module, and copies it into the data of `document.py`."""

from __future__ import annotations

import io
import mmap
import pickle
import re
from contextlib import suppress
from typing import Any

from iree.compiler import ir
from iree.compiler._mlir_libs import _mlir

# Otherwise each dialect's Python classes are imported as its ops are met, which takes longer than parsing.
_mlir.globals.dialect_search_modules = []

_BYTECODE = b"ML\xefR"
_LARGE = 4096  # Data of more bytes stays in the file.
_TAIL = 1 << 16  # The resources end within so many bytes of the end.
_CUT = "explorer_cut_"
_DISGUISE = "explorer_unchecked_"  # Put before a dialect's name, it makes the verifier pass an op by.
_OWN_FILE = "-"  # What the parser calls its input.
_GENERIC_OP = re.compile(rb'"(?=\w+\.[\w.$]+"\s*\()(?<!loc\(")')
_DIALECT_ATTRIBUTE = re.compile(rb"#(?=\w+[.<])")
_OLD_TOSA = re.compile(rb'(?<![\w"#!.])(tosa\.\w+) *((?:%[\w$.#-]+,? *)*)(\{[^{}]*\})?\s*(?=:\s*\()')
_OLD_ENUM = re.compile(rb"mode = ([A-Z_]+)\b")
_RESOURCE = re.compile(rb'("[^"\n]*"|[\w$.-]+)\s*:\s*"0x')
_RESULT_NAMES = re.compile(rb"((?:%[\w$.:-]+[\s,]*)+)=\s*$")
_VALUE_NAME = re.compile(rb"%([\w$.-]+)(?::(\d+))?")
_PROPERTIES = re.compile(r'[^"]*"[^"]*"\([^)]*\)(?:\[[^\]]*\])? <(?=\{)')
_BRACE = re.compile(r'"(?:[^"\\]|\\.)*"|[{}]')
_UNKNOWN_SYNTAX = re.compile(r"Dialect `(\w+)' not found|custom op '[^']*' is unknown")
_KNOWN_TO_JAX = ("mhlo", "sdy")
_SEQUENCES = (
    ir.DenseI64ArrayAttr, ir.DenseI32ArrayAttr, ir.DenseI16ArrayAttr, ir.DenseI8ArrayAttr,
    ir.DenseBoolArrayAttr, ir.DenseF32ArrayAttr, ir.DenseF64ArrayAttr,
)  # fmt: skip

Bytes = bytes | mmap.mmap
Span = tuple[int, int]


def warm_up() -> None:
    """Loading this script takes longer than most parses."""


def parse(source: str | bytes) -> bytes:
    """From a file's path, or its content. Pickled here, since the worker's own way looks at each object."""
    if isinstance(source, bytes):
        return pickle.dumps(_document(source, False))
    with open(source, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return pickle.dumps(_document(data, True))


def _document(data: Bytes, is_file: bool) -> tuple[Any, ...]:
    is_portable = data[:4] == _BYTECODE and b"StableHLO_v" in data[:32]
    if is_portable or (data[:4] != _BYTECODE and b"vhlo.func_v1" in data[:4096]):
        try:
            text = _through_jax(data[:], True)
        except ValueError as error:
            raise ValueError("its StableHLO artifact is damaged, or newer than the installed jax") from error
        return _Copy(text, data, is_file).document()
    try:
        return _Copy(data, data, is_file).document()
    except _UnknownSyntax as error:
        if error.dialect in _KNOWN_TO_JAX:
            with suppress(Exception):  # The first fault is the one to tell.
                return _Copy(_through_jax(data[:], False), data, is_file).document()
        raise


def _through_jax(data: bytes, is_portable: bool) -> bytes:
    """The generic form of what only JAX's copy of MLIR can read."""
    # Importing `jax` for its own context would take ten times as long.
    from jaxlib.mlir import ir as jax_ir
    from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _mlirHlo, _sdy, _stablehlo

    with jax_ir.Context() as context:
        _jax_mlir_ext.register_dialects(registry := jax_ir.DialectRegistry())
        context.append_dialect_registry(registry)
        context.load_all_available_dialects()
        for dialect in _chlo, _sdy, _stablehlo:
            dialect.register_dialect(context)
        _mlirHlo.register_mhlo_dialect(context)
        context.allow_unregistered_dialects = True
        if is_portable:
            module = _stablehlo.deserialize_portable_artifact(context, data)
        else:
            module = jax_ir.Module.parse(data)
        return bytes(
            module.operation.get_asm(binary=True, print_generic_op_form=True, enable_debug_info=True)
        )


class _UnknownSyntax(ValueError):
    dialect: str | None


def _without_resources(text: Bytes, spans: dict[str, Span]) -> int:
    """Where the text ends and its resources begin. The bindings give no way to their data."""
    if b"#-}" not in text[-_TAIL:] or (start := text.find(b"\n{-#")) < 0:
        return len(text)
    at = start
    while (found := _RESOURCE.search(text, at)) and (at := text.find(b'"', found.end())) >= 0:
        spans[found[1].decode().strip('"')] = found.end() + 8, at  # Its alignment comes first.
        at += 1
    return start


def _without_large_constants(text: Bytes, end: int, spans: dict[str, Span]) -> bytes:
    """Each is exchanged for a resource, so that nothing decodes it before it is asked for."""
    pieces: list[bytes] = []
    done = at = 0
    while (at := text.find(b'dense<"0x', at, end)) >= 0:
        opening, first = at, at + len(b'dense<"0x')
        if (at := text.find(b'"', first, end)) < 0:
            raise ValueError("the file is cut off inside a constant")
        if at - first > 2 * _LARGE:
            spans[name := f"{_CUT}{len(spans)}"] = first, at
            pieces += text[done:opening], f"dense_resource<{name}".encode()
            done = at + 1
    return b"".join([*pieces, text[done:end]])


def _as_generic(op: re.Match[bytes]) -> bytes:
    """TOSA's own syntax has changed. It used to be the generic form, less its quotes and brackets."""

    def enum(found: re.Match[bytes]) -> bytes:
        is_rounding, is_nan = b"ROUND" in found[1], found[1] in (b"PROPAGATE", b"IGNORE")
        kind = b"rounding" if is_rounding else b"nan" if is_nan else b"resize"
        return b"mode = #tosa.%b_mode<%b>" % (kind, found[1])

    return b'"%b"(%b) %b ' % (op[1], op[2], _OLD_ENUM.sub(enum, op[3] or b""))


def _parsed(source: bytes) -> Any:
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    context.allow_unregistered_dialects = True
    return ir.Module.parse(source, context)


class _Copy:
    def __init__(self, source: Bytes, original: Bytes, is_file: bool) -> None:
        """`source` is the `original`, or what that was converted to."""
        self._source, self._original, self._is_file = source, original, is_file
        self._is_bytecode = source[:4] == _BYTECODE
        self._spans: dict[str, Span] = {}
        self._text = b""
        self._lines: list[bytes] | None = None
        self._searched = 0
        self._values: dict[Any, int] = {}
        self._declared: dict[int, tuple[str, str]] = {}
        self._types: dict[Any, str] = {}
        self._attributes: dict[Any, int] = {}
        self._copied: list[Any] = []
        self._locations: dict[Any, Any] = {}
        self._registered: dict[str, bool] = {}
        self._fault: tuple[str, Any] | None = None

    def document(self) -> tuple[Any, ...]:
        module = self._module()
        self._context = module.context
        self._state = ir.AsmState(module.operation, True)
        self._has_properties = self._is_bytecode or b"<{" in self._text
        self._has_own_lines = self._source is self._original and b'"-":' not in self._text
        if self._is_bytecode:
            self._source = module.operation.get_asm(
                binary=True, large_elements_limit=16, large_resource_limit=1 << 62, assume_verified=True
            )
            _without_resources(self._source, self._spans)
        root = self._operation(module.operation, {})
        values = [self._declared[key] for key in range(len(self._declared))]
        fault = self._fault and (self._fault[0], self._location(self._fault[1]))
        return root, values, self._copied, self._text if self._lines else b"", fault

    def _module(self) -> Any:
        """What the verifier refuses, or another version wrote, is still read if it is in the generic form."""
        source = self._source
        if self._is_bytecode:
            try:
                return _parsed(source[:])
            except ir.MLIRError as error:
                causes = "cut off, damaged or from another version of MLIR"
                raise ValueError(f"the bytecode is {causes}: {_complaint(error)[0]}") from None
        end = _without_resources(source, self._spans)
        self._text = _without_large_constants(source, end, self._spans)
        try:
            return _parsed(self._text)
        except ir.MLIRError as error:
            message, location = _complaint(error)
        text = self._text
        if "custom op 'tosa." in message:
            text = _OLD_TOSA.sub(_as_generic, text)
            try:
                return _parsed(text)
            except ir.MLIRError as error:
                message, location = _complaint(error)
        if _UNKNOWN_SYNTAX.search(message):
            raise self._refusal(message, location)
        if self._spans and "constraint" in message:  # The op may insist on dense data.
            with suppress(ir.MLIRError):
                return _parsed(source[:end])
        text = _GENERIC_OP.sub(f'"{_DISGUISE}'.encode(), text)
        for attempt in text, _DIALECT_ATTRIBUTE.sub(f"#{_DISGUISE}".encode(), text):
            try:
                module = _parsed(attempt)
            except ir.MLIRError as error:
                if _UNKNOWN_SYNTAX.search(_complaint(error)[0]):
                    message, location = _complaint(error)
                continue
            self._fault = message, location
            return module
        raise self._refusal(message, location)

    def _refusal(self, message: str, location: Any) -> ValueError:
        place = ""
        if isinstance(location, ir.FileLineColLoc) and location.filename == _OWN_FILE:
            place = f"line {location.start_line}: "
            if location.start_line >= self._text.rstrip().count(b"\n") + 1 > 1:
                message += "; the file may be cut off"
        if not (unknown := _UNKNOWN_SYNTAX.search(message)):
            return ValueError(place + message)
        error = _UnknownSyntax(
            f"{place}{message}. Any dialect opens in the generic form: have the tool that wrote the file "
            "print it with --mlir-print-op-generic, or in Python with get_asm(print_generic_op_form=True)"
        )
        error.dialect = unknown[1]
        return error

    def _operation(self, op: Any, blocks: dict[Any, int]) -> tuple[Any, ...]:
        name, values, location = op.name, self._values, self._location(op.location)
        operands = tuple([values.setdefault(each, len(values)) for each in op.operands])
        results = tuple(map(self._value, op.results, self._result_names(op, location)))
        try:
            named = op.attributes.items()
        except TypeError:
            named = [_held(op.attributes[at]) for at in range(len(op.attributes))]
        if self._has_properties and not self._is_registered(name):
            named += self._properties(op)
        attributes = tuple([(key, self._attribute(each)) for key, each in named])
        regions = tuple(map(self._region, op.regions))
        successors = tuple([blocks[each] for each in op.successors]) if len(blocks) > 1 else ()
        return name.removeprefix(_DISGUISE), operands, results, attributes, location, regions, successors

    def _region(self, region: Any) -> list[Any]:
        blocks = {block: index for index, block in enumerate(region.blocks)}
        return [
            (
                [self._argument(each) for each in block.arguments],
                [self._operation(op, blocks) for op in block.operations],
            )
            for block in blocks
        ]

    def _value(self, value: Any, name: str | None) -> int:
        key, type_ = self._values.setdefault(value, len(self._values)), value.type
        if (text := self._types.get(type_)) is None:
            text = self._types[type_] = self._printed(type_)
        self._declared[key] = name or value.get_name(self._state)[1:], text
        return key

    def _argument(self, value: Any) -> tuple[int, Any]:
        location = self._location(value.location)
        line, column = self._own_place(location)
        found = _VALUE_NAME.match(line, column)
        return self._value(value, found[1].decode() if found else None), location

    def _result_names(self, op: Any, location: Any) -> list[str | None]:
        """The parser forgets them, but it notes where each op stands."""
        names: list[str | None] = []
        line, column = self._own_place(location)
        if line and (found := _RESULT_NAMES.search(line, max(column - 400, 0), column)):
            for name, count in _VALUE_NAME.findall(found[1]):
                names += [f"{name.decode()}#{at}" for at in range(int(count))] if count else [name.decode()]
        return names if len(names) == len(op.results) else [None] * len(op.results)

    def _own_place(self, location: Any) -> tuple[bytes, int]:
        frames = location[1]
        if not (self._has_own_lines and len(frames) == 1 and frames[0][0] == _OWN_FILE and self._text):
            return b"", 0
        if self._lines is None:
            self._lines = self._text.split(b"\n")
        return self._lines[frames[0][1] - 1], frames[0][2] - 1

    def _location(self, location: Any) -> Any:
        key = location.attr
        if (known := self._locations.get(key)) is None:
            known = self._locations[key] = self._resolved(location)
        return known

    def _resolved(self, location: Any) -> tuple[tuple[str, ...], tuple[Any, ...]]:
        if isinstance(location, ir.FileLineColLoc):
            return (), ((location.filename, location.start_line, location.start_col),)
        if isinstance(location, ir.NameLoc):
            names, frames = self._location(location.child_loc)
            name = location.name_str.removeprefix(_DISGUISE)
            return names if name.endswith(":") else (name,), frames  # As in "Conv2D:", the op's type.
        if isinstance(location, ir.CallSiteLoc):
            names, frames = self._location(location.callee)
            outer, callers = self._location(location.caller)
            if outer and "/" in outer[0]:  # An inlined call, and no mere frame of a stack.
                names = tuple(f"{outer[0]}/{name}" for name in names) or outer
            return names, (*callers, *frames)[-64:]
        if isinstance(location, ir.FusedLoc):
            parts = list(map(self._location, location.locations))
            names = tuple(dict.fromkeys(name for part in parts for name in part[0]))[:16]
            return names, next((part[1] for part in parts if part[1]), ())
        return (), ()

    def _is_registered(self, name: str) -> bool:
        if name not in self._registered:
            self._registered[name] = self._context.is_registered_operation(name)
        return self._registered[name]

    def _properties(self, op: Any) -> list[tuple[str, Any]]:
        """Those of an unknown op can only be had in print."""
        op.print(self._state, file := io.StringIO())
        depth, text = 0, file.getvalue()
        if opening := _PROPERTIES.match(text):
            for token in _BRACE.finditer(text, opening.end()):
                depth += {"{": 1, "}": -1}.get(token[0], 0)
                if not depth:
                    found = ir.Attribute.parse(text[opening.end() : token.end()], self._context)
                    return list(map(_held, found))
        return []

    def _attribute(self, attribute: Any) -> int:
        if (index := self._attributes.get(attribute)) is None:
            index = self._attributes[attribute] = len(self._copied)
            self._copied.append(self._plain(attribute))
        return index

    def _plain(self, attribute: Any) -> Any:
        if isinstance(attribute, str) and attribute.startswith("dense<"):
            return [attribute.rpartition("> : ")[2], "", self._printed_elements(attribute)]
        if isinstance(attribute, ir.DenseElementsAttr):
            return [self._printed(attribute.type), "", self._elements(attribute)]
        if isinstance(attribute, ir.BoolAttr | ir.FloatAttr):
            return attribute.value
        if isinstance(attribute, ir.IntegerAttr):
            return int(str(attribute).partition(" ")[0]) if "128" in str(attribute.type) else attribute.value
        if isinstance(attribute, ir.StringAttr):
            with suppress(UnicodeDecodeError):
                return attribute.value_bytes.decode()
            return attribute.value_bytes
        if isinstance(attribute, _SEQUENCES):
            return tuple(attribute)
        if isinstance(attribute, ir.ArrayAttr):
            with suppress(TypeError):  # See `_held`.
                return tuple(map(self._plain, attribute))
        if isinstance(attribute, ir.DictAttr):
            return {name: self._plain(each) for name, each in map(_held, attribute)}
        if isinstance(attribute, ir.FlatSymbolRefAttr):
            return f"@{attribute.value}"
        if isinstance(attribute, ir.SymbolRefAttr):
            return "::".join(f"@{part}" for part in attribute.value)
        if isinstance(attribute, ir.UnitAttr):
            return True
        text = self._printed(attribute)
        if not text.startswith("dense_resource<"):
            return text
        name = text[len("dense_resource<") : text.rindex("> : ")].strip('"')
        return [self._printed(attribute.type), "" if name.startswith(_CUT) else name, self._resource(name)]

    def _printed(self, item: Any) -> str:
        return str(item).replace(_DISGUISE, "")

    def _elements(self, attribute: Any) -> Any:
        if not attribute.is_splat:
            with suppress(BufferError, TypeError, ValueError):  # Of a type that Python's buffers lack.
                return self._placed(bytes(memoryview(attribute)))
        return self._printed_elements(str(attribute))

    def _printed_elements(self, text: str) -> Any:
        text = text[len("dense<") : text.rindex("> : ")]
        return self._placed(bytes.fromhex(text[3:-1])) if text.startswith('"0x') else text

    def _resource(self, name: str) -> Any:
        if name not in self._spans:
            return None
        start, end = self._spans[name]
        if self._is_file and self._source is self._original and end - start > 2 * _LARGE:
            return start, end - start, True
        return self._placed(bytes.fromhex(self._source[start:end].decode()))

    def _placed(self, data: bytes) -> Any:
        """Bytecode holds data as it is, and mostly in the order in which it is used."""
        if self._is_file and len(data) > _LARGE and self._original[:4] == _BYTECODE:
            for start in self._searched, 0:
                if (at := self._original.find(data, start)) >= 0:
                    self._searched = at + len(data)
                    return at, len(data), False
        return data


def _held(named: Any) -> tuple[str, Any]:
    """The bindings cannot hand over a tensor of complex numbers, but they can print it."""
    try:
        return named.name, named.attr
    except TypeError:
        return named.name, repr(named)[len(f"NamedAttribute({named.name}=") : -1]


def _complaint(error: Any) -> tuple[str, Any]:
    for diagnostic in error.error_diagnostics:
        found = diagnostic.location
        location = ir.Location.from_attr(found.attr, found.context)  # Only so has it the class of its kind.
        return diagnostic.message.strip().replace(_DISGUISE, "")[:1000], location
    return str(error), None
