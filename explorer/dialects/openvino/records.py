"""What the OpenVINO dialect keeps in `attrs` and `meta`."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from explorer.ir.records import EMPTY, OpKind

DIALECT_NAME = "openvino"

# Each body's name, with the attribute (and XML element) that holds its port map.
PORT_MAPS = {"body": "port_map", "then_body": "then_port_map", "else_body": "else_port_map"}


class Slicing(NamedTuple):
    """An input is cut into parts along `axis`, one an iteration; an output is joined from such parts."""

    axis: int
    start: int = 0
    end: int = -1
    stride: int = 1
    part_size: int = 1


class PortLink(NamedTuple):
    outer: int | None  # An index into the node's inputs or outputs. None for a Loop's special ports.
    inner: int  # An index into the body's inputs or outputs.
    slicing: Slicing | None = None
    purpose: str = ""  # "current_iteration" or "execution_condition".


class PortMap(NamedTuple):
    inputs: tuple[PortLink, ...]
    outputs: tuple[PortLink, ...]


class BackEdge(NamedTuple):
    """The body's output `result` becomes its input `parameter` in the next iteration."""

    result: int
    parameter: int


class Data(NamedTuple):
    """A layer's `<data>`. An attribute that still has its decoded value is saved with its old spelling."""

    texts: Mapping[str, str]
    decoded: Mapping[str, Any]


NO_DATA = Data(EMPTY, EMPTY)


class LayerMeta(NamedTuple):
    id: int
    input_ids: tuple[int, ...]
    output_ids: tuple[int, ...]
    data: Data
    attributes: Mapping[str, str]  # Those of `<layer>` that have no field of their own.
    extras: str  # XML of the other children, such as `<rt_info>`.
    input_extras: Mapping[int, str]  # The same inside input ports, by index.


NEW_LAYER = LayerMeta(-1, (), (), NO_DATA, EMPTY, "", EMPTY)


class PortMeta(NamedTuple):
    names: tuple[str, ...]  # In the file's order; none for an unnamed tensor.
    extras: str = ""


class BlockMeta(NamedTuple):
    attributes: Mapping[str, str]  # Those of `<net>`, with the IR version, or of a body's element.
    extras: str  # XML of `<rt_info>`, `<meta_data>` and the like.


@cache
def op_kind(name: str, version: str) -> OpKind:
    match = re.fullmatch(r"opset([1-9][0-9]{0,3})", version)
    return OpKind(DIALECT_NAME, name, "", int(match[1])) if match else OpKind(DIALECT_NAME, name, version)


def version_text(kind: OpKind) -> str:
    return f"opset{kind.version}" if kind.version else kind.domain


def default_name(layer: str, index: int, outputs: int) -> str:
    """What an unnamed tensor is called."""
    return layer if outputs == 1 else f"{layer}:{index}"
