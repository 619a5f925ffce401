"""What an operation means, whatever its format calls it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from explorer.ir.dtypes import DType
from explorer.ir.records import Node, OpKind
from explorer.plugins.dialect import dialect_named

if TYPE_CHECKING:
    from explorer.ops.costs import Cost
    from explorer.ops.op import Kernel, Op, Rule

Category: TypeAlias = Literal[
    "interface", "constant", "layer", "activation", "normalization", "pool", "math", "reduce",
    "layout", "shape", "data", "quantize", "control", "state", "unknown",
]  # fmt: skip


class Trait(Flag):
    NONE = 0
    PURE = auto()  # Its outputs depend on its inputs alone: it can be folded, merged and dropped.
    RANDOM = auto()  # It can be dropped when unused, but never folded or merged.
    SINK = auto()  # A root that no pass drops: Result, Assign.
    ELEMENTWISE = auto()
    COMMUTATIVE = auto()
    APPROXIMATE = auto()  # Its kernel may differ from a runtime's in the last bit of a float.
    STEPPED = auto()  # The last bit of a float can change its result by much: Floor.
    HAS_THRESHOLDS = auto()  # It compares its input with numbers in its attributes: a decision tree.
    READS_TYPE_ONLY = auto()  # It needs no element of its input: ZerosLike.
    ROUNDS_INPUT = auto()  # It rounds its first input to 8 bits, over that input's own range.


class Input(NamedTuple):
    """A parameter given as the node's input or, where that is absent, as an attribute of its own name."""

    port: int


class Attribute(NamedTuple):
    name: str
    default: Any = None


class Fixed(NamedTuple):
    value: Any


Source: TypeAlias = "Input | Attribute | Fixed | Callable[[Op], Any]"

# An output's element type: that of an operand, that which a parameter names, or a fixed one.
DTypeSource: TypeAlias = int | str | DType
UNTOLD: DTypeSource = ""  # No parameter has this name, so only the rule can tell the type.


@dataclass(frozen=True, slots=True, eq=False)
class Meaning:
    family: str  # The format-free name that passes match: "reshape", "convolution". Empty if it has none.
    category: Category
    traits: Trait = Trait.PURE
    inputs: Sequence[str] = ()  # Port names, for people.
    rule: "Rule | None" = None  # Without one, the stored types of its outputs are taken.
    kernel: "Kernel | None" = None
    symbolic: bool = False  # The kernel also takes object arrays of dims.
    dtypes: tuple[DTypeSource, ...] = (0,)  # By output; the last serves for the rest.
    defaults: Mapping[str, Any] = field(default_factory=dict)  # Of parameters.
    sources: Mapping[str, Source] = field(default_factory=dict)  # Any other is the attribute of its name.
    operands: slice | tuple[int, ...] | None = None  # The inputs that hold data, in the rule's order.
    sized_by_data: bool = False  # Its output's size depends on its input's elements: NonZero.
    flops: "Cost | None" = None  # Without one, its category tells what it costs.
    iterations: "Cost | None" = None  # How often it runs its bodies, if not once.

    def reading(self, **sources: Source) -> "Meaning":
        """This meaning, for a format that keeps these parameters in these places."""
        return replace(self, sources={**self.sources, **sources})

    def pick(self, ports: Sequence[Any]) -> Sequence[Any]:
        """Of something listed by input, such as `node.inputs`, the entries of the operands."""
        chosen = self.operands
        if isinstance(chosen, tuple):
            return [ports[port] if port < len(ports) else None for port in chosen]
        return ports if chosen is None else ports[chosen]

    def infer(self, op: "Op") -> Any:
        """What its rule answers, for a rule that builds on it."""
        assert self.rule is not None
        return self.rule(op)

    def compute(self, op: "Op") -> Any:
        """What its kernel answers, for a kernel that builds on it."""
        assert self.kernel is not None
        return self.kernel(op)

    def but(self, **changes: Any) -> "Meaning":
        return replace(self, **changes)


# An op with no row: its declared output types are trusted, and no pass touches it unasked.
UNKNOWN_OP = Meaning("", "unknown", Trait.NONE)


@cache
def meaning(kind: OpKind) -> Meaning:
    from explorer.ops import passthrough  # It builds on this module.

    if kind.domain == passthrough.DOMAIN:
        return passthrough.meaning(kind)
    return dialect_named(kind.dialect).meaning(kind) or UNKNOWN_OP


def is_pure(node: Node) -> bool:
    """Whether its results depend on its inputs alone, so that it can be folded or merged."""
    return not node.bodies and _is_pure_kind(node.kind)


@cache
def _is_pure_kind(kind: OpKind) -> bool:
    return Trait.PURE in meaning(kind).traits  # Remembered, since flags are slow.


def is_source(node: Node) -> bool:
    """Whether running it again would not give what it gave: it reads a variable or draws at random."""
    about = meaning(node.kind)
    return about.category == "state" or Trait.RANDOM in about.traits


def family(node: Node) -> str:
    return meaning(node.kind).family
