"""The ports and default attributes of TensorFlow's ops, which its files leave out.

`signatures.tsv` has a line for each op: its name, inputs, outputs, defaults, and a 1 if it is stateful.
A port is `name:type`. The type is an attribute, `#code`, or `[attribute]` for a list of types; `*attribute`
after it gives a count, and `&` before the name marks a reference.
`tests/dialects/tensorflow/registry.py` writes it.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from explorer.dialects.tensorflow.tensors import dtype_of
from explorer.ir.dtypes import DType
from explorer.ir.records import Node

_PORT = re.compile(r"(&?)(\w+):(\[?)([#\w]+)\]?\*?(\w*)")


class Port(NamedTuple):
    name: str
    type: str | DType | None  # The attribute that gives it, or the type itself.
    count: str = ""  # type: ignore[assignment]  # The attribute that gives it; one tensor if empty.
    is_list: bool = False  # Whether `type` names a list of types.
    is_reference: bool = False

    @property
    def is_single(self) -> bool:
        return not (self.count or self.is_list)


class Signature(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    defaults: Mapping[str, Any]
    is_stateful: bool


@cache
def _lines() -> dict[str, str]:
    lines = files(__package__).joinpath("signatures.tsv").read_text("utf-8").splitlines()
    return {line[: line.index("\t")]: line for line in lines}


@cache
def _parsed(line: str) -> Signature:
    _, inputs, outputs, defaults, stateful = line.split("\t")
    given = {name: _default(value) for name, value in json.loads(defaults).items()}
    return Signature(_ports(inputs), _ports(outputs), given, stateful == "1")


def signature(op: str) -> Signature | None:
    line = _lines().get(op)
    return None if line is None else _parsed(line)


def _ports(text: str) -> tuple[Port, ...]:
    return tuple(
        Port(name, _default(type_), count, bool(bracket), bool(mark))
        for mark, name, bracket, type_, count in _PORT.findall(text)
    )


def _default(value: Any) -> Any:
    if isinstance(value, str) and value.startswith("#"):
        return dtype_of(int(value[1:]))
    return tuple(value) if isinstance(value, list) else value


def attribute(node: Node, name: str) -> Any:
    """The node's attribute, or else its op's default, or else None."""
    if name in node.attrs:
        return node.attrs[name]
    known = signature(node.op)
    return None if known is None else known.defaults.get(name)


def port_dtypes(port: Port, attrs: Mapping[str, Any]) -> Sequence[DType | None] | int | None:
    """The types of a list of tensors, or else how many the port has. None if the attributes do not say."""
    if port.is_list:
        listed = attrs.get(str(port.type))
        return [as_dtype(each) for each in listed] if isinstance(listed, tuple) else None
    count = attrs.get(port.count) if port.count else 1
    return count if isinstance(count, int) and count >= 0 else None


def as_dtype(value: object) -> DType | None:
    return value if isinstance(value, np.dtype) else None


def spread(ports: Sequence[Port], count: int) -> Iterator[tuple[Port, slice]]:
    """Which of `count` tensors each port takes. Nothing if two ports are lists, which leaves that open."""
    lists = sum(not port.is_single for port in ports)
    at = 0
    for port in ports if lists <= 1 else ():
        size = 1 if port.is_single else count - len(ports) + 1
        yield port, slice(at, at + size)
        at += size
