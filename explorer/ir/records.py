"""The records that a graph is made of. They refer to each other by id, so a step can share them.

`meta` carries whatever a format stores that has no field here, so that load and save loses nothing.
Only the dialect that wrote it looks inside. From `inherited`, it picks what is no part of an op: doc strings,
metadata, devices, scopes.
"""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeAlias

from explorer.ir.tensor import Tensor
from explorer.ir.types import UNKNOWN_TYPE, Type

NodeId: TypeAlias = int
ValueId: TypeAlias = int
BlockId: TypeAlias = int

MAIN: BlockId = 0
EMPTY: Mapping[Any, Any] = MappingProxyType({})


class OpKind(NamedTuple):
    """An operation in its own format's words. One graph can mix dialects."""

    dialect: str
    name: str
    domain: str = ""
    version: int = 0  # The opset that the node is to be read in. Below 0, a variant known to its dialect.

    @property
    def opset(self) -> int:
        return max(self.version, 0)


class Node(NamedTuple):
    id: NodeId
    name: str  # May be empty, and need not be unique.
    kind: OpKind
    inputs: tuple[ValueId | None, ...]  # None is an omitted optional port.
    outputs: tuple[ValueId | None, ...]
    attrs: Mapping[str, Any] = EMPTY  # Immutable values: numbers, text, tuples, Tensor, Type, Shape.
    block: BlockId = MAIN
    position: int = 0  # Place in the file. A new node takes that of the node it replaces.
    bodies: Mapping[str, BlockId] = EMPTY
    controls: tuple[NodeId, ...] = ()  # Nodes that must run first.
    meta: Any = None
    # The `meta` of what it stands for, or of the call that it was inlined from.
    inherited: tuple[Any, ...] = ()

    @property
    def op(self) -> str:
        return self.kind.name

    @property
    def results(self) -> tuple[ValueId, ...]:
        """The outputs that are not omitted."""
        outputs: Any = self.outputs
        return tuple(key for key in outputs if key is not None) if None in outputs else outputs

    @property
    def label(self) -> str:
        """How a message names the node."""
        return f"{self.op} '{self.name}'" if self.name else f"{self.op} #{self.position}"


class Value(NamedTuple):
    id: ValueId
    name: str
    producer: NodeId | None = None  # None for an input that is no node, and for an initializer.
    block: BlockId = MAIN
    declared: Type = UNKNOWN_TYPE  # What the file said.
    tensor: Tensor | None = None  # The data of an initializer, or of a constant node's output.
    overridable: bool = False  # The tensor is only the default of an input.
    aliases: tuple[str, ...] = ()
    meta: Any = None


class Block(NamedTuple):
    """The main graph, a body or a function. A body's nodes may read values of the blocks around it.

    Formats that mark their interface with nodes (Parameter, Result) keep those nodes; `inputs` and
    `outputs` then list the values that they produce and read.
    """

    id: BlockId
    name: str = ""
    inputs: tuple[ValueId, ...] = ()
    outputs: tuple[ValueId, ...] = ()
    owner: NodeId | None = None  # The node that has it as a body.
    meta: Any = None


class Problem(NamedTuple):
    """Something wrong with a graph that does not stop it from opening."""

    kind: Literal["weights", "conflict", "variable", "failure"]
    message: str
    node: NodeId | None = None
    value: ValueId | None = None

    def __str__(self) -> str:
        return self.message


class Header(NamedTuple):
    """What holds for the model as a whole."""

    dialect: str
    name: str = ""
    path: Path | None = None
    opsets: Mapping[str, int] = EMPTY  # By domain; the default domain is "".
    functions: Mapping[tuple[str, str], BlockId] = EMPTY  # By the (domain, op) that calls them.
    properties: Mapping[str, str] = EMPTY  # For people: producer, IR version, metadata.
    meta: Any = None

    @property
    def title(self) -> str:
        """How a message names the model."""
        # A file's name need not be UTF-8, and pages must be.
        return self.path.name.encode(errors="replace").decode() if self.path else self.name or "model"
