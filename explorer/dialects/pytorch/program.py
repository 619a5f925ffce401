"""A program as torch lists it, whether it came from an archive or from an FX graph."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.ir.tensor import Tensor
from explorer.ir.types import Type


@dataclass(slots=True)
class Name:
    """A tensor or number that is known only at run time."""

    text: str
    is_number: bool = False


class Argument(NamedTuple):
    name: str  # Empty where the operator has no schema.
    value: Any  # A Name, a Function, a literal, or a tuple of them.
    is_positional: bool


class Call(NamedTuple):
    name: str
    target: str
    arguments: Sequence[Argument]
    results: Sequence[Name | None]
    metadata: Mapping[str, str]
    written: Sequence[str] = ()  # The arguments that it writes to, where its schema is at hand.


class Layout(NamedTuple):
    """How a tensor lay in memory, at the sizes of the example inputs."""

    sizes: Sequence[int]
    strides: Sequence[int]
    offset: int


@dataclass(slots=True)
class Function:
    """The main graph or a body. It sees no names but its own."""

    name: str
    inputs: Sequence[Name | None]  # None is one that the capture has fixed.
    calls: Sequence[Call]
    outputs: Sequence[Any]  # Names and literals.
    types: Mapping[str, Type]
    layout: Callable[[str], Layout | None]
    constants: Mapping[str, Tensor]  # Names that stand for a tensor and are no input.


class Weight(NamedTuple):
    """A parameter, a buffer or a constant, which torch lists among the inputs."""

    path: str  # As in the module's `state_dict`.
    tensor: Tensor


class Program(NamedTuple):
    main: Function
    weights: Mapping[str, Weight]  # By the input's name.
    # By their place among the outputs, those that are an input's new value, each with that input's name.
    mutations: Mapping[int, str]
