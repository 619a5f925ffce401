"""What rules answered, remembered: a model repeats its layers, so most nodes ask what another has asked."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from explorer.ir.dims import Dim
from explorer.ir.facts import Fact
from explorer.ir.polynomial import Atom
from explorer.ir.tensor import Tensor
from explorer.ops.apply import apply_rule, constant_fact
from explorer.ops.op import Conflict, Op
from explorer.shapes.fixed_inputs import forced_size
from explorer.shapes.naming import is_open


class Outcome(NamedTuple):
    facts: Sequence[Fact]
    conflict: Conflict | None = None
    is_final: bool = False  # Nothing is wrong, and nothing needs a name.
    question: object = None  # Keeps alive the objects whose ids are its key.
    forcing: Conflict | None = None  # The node runs at just one size of an input that was set free.


class Outcomes:
    """What rules answered, remembered: a model repeats its layers, so most nodes ask nothing new.

    Equal facts are one object here, so that a question is keyed by ids.
    """

    def __init__(self, freed: Mapping[Atom, int]) -> None:
        self._freed = freed
        self.known: dict[Hashable, Outcome] = {}
        self.assumed: set[Dim] = set()
        self._facts: dict[Hashable, Fact] = {}
        self._constants: dict[Tensor, Fact] = {}

    def shared(self, fact: Fact) -> Fact:
        content, type_ = fact.content, fact.type
        data = (
            None if content is None else tuple(content.flat) if content.dtype.hasobject else content.tobytes()
        )
        dtype = () if type_.dtype is None else (type_.dtype,)  # numpy holds that float64 equals None.
        return self._facts.setdefault((dtype, type_.shape, type_.containers, data, fact.items), fact)

    def constant(self, tensor: Tensor) -> Fact:
        fact = self._constants.get(tensor)
        if fact is None:
            fact = self._constants[tensor] = self.shared(constant_fact(tensor))
        return fact

    def work_out(self, op: Op) -> Outcome:
        facts, conflict = apply_rule(op)
        self.assumed.update(op.assumed)
        forcing = forced_size(op, self._freed) if self._freed and conflict is None else None
        is_final = conflict is None and forcing is None and op.meaning.category != "state"
        is_final = is_final and not any(fact.type.dtype is None or is_open(fact.type) for fact in facts)
        return Outcome([*map(self.shared, facts)], conflict, is_final, (op.node.attrs, op.inputs), forcing)
