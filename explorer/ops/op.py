"""One node as rules, kernels and passes see it: operands and parameters, with no format."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import Array, DType
from explorer.ir.facts import UNKNOWN_FACT, Fact
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node
from explorer.ir.types import Shape, Type
from explorer.ops.meaning import Attribute, Fixed, Input, Meaning

# Elements are followed through tensors up to this size, which covers shapes, pads and scales.
MAX_CONTENT = 64
MAX_RANK = 64
EXACT_IN_FLOAT32 = 1 << 24

# The origin of a symbol that a rule has made up, and the driver has yet to name.
UNNAMED = -1

# While this holds a list, `agree` adds to it each pair of dims that must be equal.
AGREEMENTS: ContextVar[list[tuple[Dim, Dim]] | None] = ContextVar("agreements", default=None)


class Undecided(Exception):
    """What is asked for is known only at run time."""


class Conflict(Exception):
    """The node cannot run. The message completes a sentence that starts with the node's name."""

    def __init__(self, message: str, *operands: int) -> None:
        """`operands` are those to blame; all of them if none is given."""
        super().__init__(message)
        self.operands = operands


Output: TypeAlias = Fact | Type | Sequence[Dim] | None


class Each(NamedTuple):
    """A rule's answer when its outputs differ. Any other answer holds for all of them."""

    outputs: Sequence[Output]


Rule: TypeAlias = Callable[["Op"], Output | Each]
Kernel: TypeAlias = Callable[["Op"], Any]  # An array, or a list of them for several outputs.
BodyRunner: TypeAlias = Callable[[str, Sequence[Fact], bool], list[Fact]]


class Op:
    """Anything asked of it that is not known raises Undecided."""

    __slots__ = (
        "_bodies", "_made_up", "assumed", "exact", "graph", "inputs", "meaning", "node", "operands",
        "partial", "results", "settled",
    )  # fmt: skip

    def __init__(
        self,
        graph: GraphReader,
        node: Node,
        meaning: Meaning,
        inputs: Sequence[Fact | None],
        bodies: BodyRunner | None = None,
        exact: bool = False,
    ) -> None:
        self.graph, self.node, self.meaning = graph, node, meaning
        self.inputs = inputs  # As the node lists them. None is an omitted one.
        # Of a loop that has been visited before: each carried value's first and final fact of that time.
        self.settled: Sequence[tuple[Fact, Fact]] = ()
        self.operands = inputs if meaning.operands is None else meaning.pick(inputs)
        self.results: Sequence[Type] = ()  # For the kernel: what the rule found.
        self.partial = False  # Whether `array` may give object arrays of dims.
        self.exact = exact  # Whether the answer must hold in every run, however freak.
        self.assumed: list[Dim] = []
        self._made_up = 0
        self._bodies = bodies

    def has(self, operand: int) -> bool:
        return operand < len(self.operands) and self.operands[operand] is not None

    def fact(self, operand: int = 0) -> Fact:
        fact = self.operands[operand] if operand < len(self.operands) else None
        if fact is None:
            raise Conflict(f"lacks input {operand}")
        return fact

    def dtype(self, operand: int = 0) -> DType | None:
        return self.fact(operand).type.dtype

    def shape(self, operand: int = 0, rank: int | None = None) -> Shape:
        """With `rank`, the operand must have that rank, and an unknown shape is taken to have it."""
        shape = self.fact(operand).type.shape
        if shape is None:
            if rank is None:
                raise Undecided
            return Shape([dims.UNKNOWN_DIM] * rank)
        if rank is not None and len(shape) != rank:
            raise Conflict(f"needs rank {rank}, not {len(shape)}", operand)
        return shape

    def array(self, operand: int = 0) -> Array:
        """The operand's elements."""
        fact = self.fact(operand)
        if fact.content is not None and (self.partial or not is_symbolic(fact)):
            return fact.content
        if self.partial and (blank := _blank(fact.type, MAX_CONTENT)) is not None:
            return blank
        raise Undecided

    def arrays(self) -> list[Array]:
        return [self.array(index) for index in range(len(self.operands))]

    def param(self, name: str) -> Any:
        """A number, text or tuple; None if it is absent and has no default. An input may yield dims."""
        source = self.meaning.sources.get(name)
        if source is None:
            found = self.node.attrs.get(name)
        elif isinstance(source, Input):
            found = self.input(source.port)
            found = self.node.attrs.get(name) if found is None else found
        elif isinstance(source, Attribute):
            found = self.node.attrs.get(*source)
        else:
            found = source.value if isinstance(source, Fixed) else source(self)
        return self.meaning.defaults.get(name) if found is None else found

    def input(self, port: int) -> Any:
        """The elements of one of the node's inputs, as a number or a flat tuple. None if it is omitted."""
        fact = self.inputs[port] if port < len(self.inputs) else None
        if fact is None:
            return None
        content = _blank(fact.type, 2 * MAX_RANK) if fact.content is None else fact.content
        if content is None:
            raise Undecided
        return tuple(content.ravel().tolist()) if content.ndim else content.item()

    def dims(self, name: str) -> tuple[Dim, ...]:
        """A list parameter, empty if absent. Elements that are not known are anonymous."""
        found = self.param(name)
        return () if found is None else found if isinstance(found, tuple) else (found,)

    def dim(self, name: str) -> Dim:
        """A parameter of one element, anonymous if that is not known."""
        try:
            found = self.dims(name)
        except Undecided:
            return dims.ANY_INTEGER
        if len(found) != 1:
            raise Conflict(f"needs one number for '{name}'")
        return found[0]

    def ints(self, name: str) -> tuple[int, ...]:
        """A list parameter whose elements are all known, empty if absent."""
        found: tuple[Any, ...] = self.dims(name)
        for element in found:
            if not isinstance(element, int):
                raise _not_integer(name, element)
        return found

    def integer(self, name: str) -> int:
        found = self.dim(name)
        if not isinstance(found, int):
            raise _not_integer(name, found)
        return found

    def axis(self, rank: int, name: str = "axis") -> int:
        return normal_axis(self.integer(name), rank)

    def axes(self, rank: int, name: str = "axes") -> list[int]:
        return [normal_axis(axis, rank) for axis in self.ints(name)]

    def fresh(self, lower: int = 0, upper: Dim | None = None) -> Dim:
        """A size known only at run time, for use in several places. In one, an anonymous dim will do."""
        most = None if upper is None else dims.bounds(upper)[1]
        if most is not None and most <= lower:
            return most
        self._made_up += 1
        return dims.symbol(f"?{self._made_up}", lower, most, UNNAMED)

    def assumes(self, *margins: Dim) -> bool:
        """Whether the rule may give an answer that is wrong in a run where one of these is negative.

        Such an answer is shown, for being readable. Passes need the exact one.
        """
        doubted = [margin for margin in margins if dims.lowest(margin) < 0]
        if self.exact:
            return not doubted
        self.assumed += doubted
        return True

    def run_body(self, name: str, inputs: Sequence[Fact], live: bool = True) -> list[Fact]:
        """The facts of a body's outputs, given those of its inputs. The last run's are kept in the graph.

        Sizes that arise inside come out anonymous. A body that is not `live` reports no conflicts.
        """
        if name not in self.node.bodies:
            raise Conflict(f"lacks its body '{name}'")
        if self._bodies is None:
            return [UNKNOWN_FACT] * len(self.graph.blocks[self.node.bodies[name]].outputs)
        return self._bodies(name, inputs, live)


def _not_integer(name: str, found: object) -> Exception:
    if isinstance(found, dims.SymbolicDim):
        return Undecided()
    return Conflict(f"needs a whole number for '{name}', not {found!r}")


def is_symbolic(fact: Fact) -> bool:
    """Whether the fact's content holds dims. Strings too are kept in object arrays."""
    dtype = fact.type.dtype
    return (
        fact.content is not None and fact.content.dtype.hasobject and (dtype is None or not dtype.hasobject)
    )


def _blank(type_: Type, limit: int) -> Array | None:
    """The elements of a small integer tensor, when none is known. Those of an empty tensor all are."""
    shape: Any = type_.shape
    if not is_small(type_, limit) or type_.dtype is None or type_.containers:
        return None
    if 0 in shape:
        return np.empty(shape, type_.dtype)
    if type_.dtype.kind not in "iub":
        return None
    return np.full(shape, dims.interval(0, 1) if type_.dtype.kind == "b" else dims.ANY_INTEGER, object)


def is_small(type_: Type, limit: int) -> bool:
    """Whether the shape is static with at most `limit` elements, and no longer axis even if it is empty."""
    size = 1
    for dim in type_.shape or ():
        if not isinstance(dim, int) or dim > limit:
            return False
        size *= dim
    return type_.shape is not None and size <= limit


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Conflict(f"has axis {axis}, which is out of range for rank {rank}")
    return axis % rank


def unknown_dims(rank: int) -> list[Dim]:
    if not 0 <= rank <= MAX_RANK:
        raise Conflict(f"would make a tensor of rank {rank}")
    return [dims.UNKNOWN_DIM] * rank


def agree(a: Dim, b: Dim, what: str, *operands: int) -> Dim:
    """The size that two dims must share."""
    merged = dims.merge(a, b)
    if (watcher := AGREEMENTS.get()) is not None:
        watcher.append((a, b))
    if merged is None:
        raise Conflict(f"needs {what} to match, but they are {a} and {b}", *operands)
    return merged


def replaced(shape: Sequence[Dim], axis: int, *new: Dim) -> list[Dim]:
    return [*shape[:axis], *new, *shape[axis + 1 :]]


def only_if(applies: Callable[[Op], object], base: Meaning) -> Meaning:
    """The meaning, with its kernel kept to the nodes that it is right for."""

    def guarded(op: Op) -> Any:
        if not applies(op):
            raise Undecided
        return base.compute(op)

    return base.but(kernel=base.kernel and guarded)
