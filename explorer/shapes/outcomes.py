"""What rules answered, remembered: a model repeats its layers, so most nodes ask nothing new."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from explorer.ir.dims import Dim
from explorer.ir.facts import Fact, same_fact
from explorer.ir.tensor import Tensor
from explorer.ops.apply import apply_rule, constant_fact, forget
from explorer.ops.op import Conflict, Op
from explorer.shapes.naming import is_open


class Outcome(NamedTuple):
    facts: Sequence[Fact]
    conflict: Conflict | None = None
    is_final: bool = False  # Nothing is wrong, and nothing needs a name.
    question: object = None  # Keeps alive the objects whose ids are its key.


class Outcomes:
    """Equal facts are one object here, so that a question is keyed by ids."""

    def __init__(self) -> None:
        self.known: dict[Hashable, Outcome] = {}
        self.assumed: set[Dim] = set()
        self._facts: dict[Hashable, Fact] = {}
        self._constants: dict[Tensor, Fact] = {}

    def shared(self, fact: Fact) -> Fact:
        content, type_ = fact.content, fact.type
        data = (
            None if content is None else tuple(content.flat) if content.dtype.hasobject else content.tobytes()
        )
        proven = fact.proven and id(self.shared(fact.proven))
        dtype = () if type_.dtype is None else (type_.dtype,)  # numpy holds that float64 equals None.
        return self._facts.setdefault((dtype, type_.shape, type_.containers, data, fact.items, proven), fact)

    def constant(self, tensor: Tensor) -> Fact:
        fact = self._constants.get(tensor)
        if fact is None:
            fact = self._constants[tensor] = self.shared(constant_fact(tensor))
        return fact

    def work_out(self, op: Op) -> Outcome:
        facts, conflict = apply_rule(op)
        self.assumed.update(op.assumed)
        if any(fact is not None and fact.proven is not None for fact in op.inputs):
            inputs = [fact and (fact.proven or fact) for fact in op.inputs]
            sure, _ = apply_rule(Op(op.graph, op.node, op.meaning, inputs))
            facts = [
                fact if same_fact(fact, proven) else fact._replace(proven=forget(proven))
                for fact, proven in zip(facts, sure, strict=True)
            ]
        is_final = conflict is None and op.meaning.category != "state"
        is_final = is_final and not any(fact.type.dtype is None or is_open(fact.type) for fact in facts)
        return Outcome([self.shared(fact) for fact in facts], conflict, is_final, (op.node.attrs, op.inputs))
