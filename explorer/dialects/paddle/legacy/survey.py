"""A first look at a program: which variable each name in an op means, and what each block writes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from explorer.dialects.paddle.legacy import attributes
from explorer.dialects.paddle.legacy.attributes import OpAttributes, text
from explorer.dialects.paddle.records import MAX_NESTING, SEQUENCE, dtype_of, read_shape
from explorer.dialects.paddle.schema import VarType
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.support.errors import ModelError, model_errors

NO_VARIABLE = "@EMPTY@"
# Slots that only repeat what a body reads and writes, or hold Paddle's bookkeeping.
_DERIVED_INPUTS = {"feed": ("X",), "while": ("X", "Condition"), "conditional_block": ("Input",)}
_DERIVED_OUTPUTS = {"fetch": ("Out",), "while": ("Out", "StepScopes"), "conditional_block": ("Out", "Scope")}


@dataclass(slots=True, eq=False)
class Variable:
    name: str
    block: int  # The index of the block that declares it. A persistable one belongs to the first.
    type: Type
    record: Any
    writes: int = 0


Port = tuple[str, Variable | None]  # With its slot.


class Statement(NamedTuple):
    """An op, with its names resolved."""

    record: Any
    op: str
    scope: str
    attributes: OpAttributes
    reads: list[Port]
    results: list[Port]
    carried: list[Variable]  # Those that it changes in part, or only in some runs.


class Survey:
    """Raises ModelError, without the file's name."""

    def __init__(self, program: Any) -> None:
        self.statements: dict[int, list[Statement]] = {}  # By the index of their block.
        self._blocks = program.blocks
        self._declared: dict[int, dict[str, Variable]] = {}
        self._parents: dict[int, int] = {}
        # A model has few distinct types and sets of attributes, so each is decoded once.
        self._types: dict[bytes, Type] = {}
        self._attributes: dict[tuple[bytes, ...], OpAttributes] = {}
        self._survey(0, 0)

    def parameters(self) -> Mapping[str, Variable]:
        fed = {variable for each in self.statements[0] if each.op == "feed" for _, variable in each.results}
        return {
            name: each
            for name, each in self._declared[0].items()
            if each.record.persistable and each.record.type.type == VarType.DENSE_TENSOR and each not in fed
        }

    def _survey(self, index: int, depth: int) -> list[Variable]:
        """Returns what the block writes of the variables around it."""
        self._declared[index], self.statements[index] = {}, []
        for record in self._blocks[index].vars:
            self._declare(record, index)
        outer: dict[Variable, None] = {}
        for place, record in enumerate(self._blocks[index].ops):
            try:
                statement, written = self._statement(record, index, depth)
            except ValueError as error:
                raise ModelError(f"op {place} of block {index} ({record.type}): {error}") from None
            self.statements[index].append(statement)
            for variable in written:
                variable.writes += 1
                if variable.block != index:
                    outer[variable] = None
        return list(outer)

    def _declare(self, record: Any, index: int) -> None:
        name, key = text(record.name), record.type.SerializeToString()
        home = 0 if record.persistable else index
        if key not in self._types:
            with model_errors(f"the variable '{name}'", ValueError):
                self._types[key] = _declared_type(record.type)
        self._declared[home].setdefault(name, Variable(name, home, self._types[key], record))

    def _statement(self, record: Any, index: int, depth: int) -> tuple[Statement, list[Variable]]:
        """With the variables that it writes."""
        op, (scope, attrs) = text(record.type), self._read_attributes(record)
        inner = [each for body in attrs.bodies.values() for each in self._survey_body(body, index, depth)]
        reads = self._ports(record.inputs, _DERIVED_INPUTS.get(op, ()), index)
        reads += [(slot, self._resolve(name, index)) for slot, name in attrs.references]
        results = self._ports(record.outputs, _DERIVED_OUTPUTS.get(op, ()), index)
        own = [each for _, each in results if each and not is_statistic(op, each)]
        carried = own + inner if op == "write_to_array" else inner
        if op == "while":  # Its condition comes first.
            conditions = [each for slot, each in self._ports(record.inputs, (), index) if slot == "Condition"]
            if len(conditions) != 1 or conditions[0] is None:
                raise ValueError("it should have one condition")
            carried = [conditions[0], *inner]
        if op in ("feed", "fetch"):
            named = [each for _, each in (*reads, *results)]
            if len(named) != 1 or None in named or inner:
                raise ValueError("it should name one variable")
            if index != 0:
                raise ValueError("it belongs in the main block")
        return Statement(record, op, scope, attrs, reads, results, list(dict.fromkeys(carried))), inner + own

    def _survey_body(self, index: int, parent: int, depth: int) -> list[Variable]:
        if not 0 < index < len(self._blocks) or index in self._parents:
            raise ValueError(f"its block {index} does not exist, or belongs to another op too")
        if depth >= MAX_NESTING:
            raise ValueError(f"blocks are nested more than {MAX_NESTING} deep")
        self._parents[index] = parent
        return self._survey(index, depth + 1)

    def _read_attributes(self, record: Any) -> tuple[str, OpAttributes]:
        """The op's name scope, and its attributes."""
        scope, shown = "", []
        for each in record.attrs[:]:
            if (name := each.name) not in attributes.HIDDEN:
                shown.append(each)
            elif name == "op_namescope":
                scope = text(each.s).strip("/")
        key = tuple([each.SerializeToString() for each in shown])
        if key not in self._attributes:
            self._attributes[key] = attributes.read_all(shown)
        return scope, self._attributes[key]

    def _ports(self, slots: Any, skipped: Iterable[str], index: int) -> list[Port]:
        return [
            (parameter, self._resolve(name, index))
            for slot in slots[:]
            if (parameter := text(slot.parameter)) not in skipped
            for name in slot.arguments[:]
        ]

    def _resolve(self, name: str, index: int) -> Variable | None:
        if name == NO_VARIABLE:
            return None
        while name not in self._declared[index]:
            if index not in self._parents:
                raise ValueError(f"no block declares its variable '{name}'")
            index = self._parents[index]
        return self._declared[index][name]


def is_statistic(op: str, variable: Variable) -> bool:
    """Batch norm names its running statistics as outputs even where it leaves them alone."""
    return op in ("batch_norm", "sync_batch_norm") and variable.record.persistable


def _declared_type(record: Any) -> Type:
    if record.type == VarType.DENSE_TENSOR_ARRAY:  # Its stored shape is that of one element, if of any.
        return Type(containers=SEQUENCE)
    if record.type != VarType.DENSE_TENSOR:
        return UNKNOWN_TYPE
    return Type(dtype_of(record.dense_tensor.tensor.data_type), read_shape(record.dense_tensor.tensor.dims))
