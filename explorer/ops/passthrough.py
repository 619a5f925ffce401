"""Ops of our own: the opaque Passthrough, and the node that keeps the sub-graph it replaced."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from explorer.ir.dtypes import Array
from explorer.ir.records import Node, OpKind
from explorer.ir.types import UNKNOWN_TYPE, Type
from explorer.ops.meaning import UNTOLD, Meaning, Trait
from explorer.ops.op import Conflict, Each, Op

DOMAIN = "explorer"
NAME = "Passthrough"
BODY = "body"


class Language(NamedTuple):
    """A user's handler. Both functions get the node's function text first."""

    infer: Callable[[str, Sequence[Type | None]], Sequence[Type]] | None = None
    compute: Callable[[str, Sequence[Array | None]], Sequence[Array]] | None = None


# Replaced whole on every change, so that inference can tell by identity whether it is out of date.
_languages: Mapping[str, Language] = MappingProxyType({})


def languages() -> Mapping[str, Language]:
    return _languages


def set_language(name: str, handler: Language | None) -> None:
    global _languages
    others = {each: known for each, known in _languages.items() if each != name}
    _languages = MappingProxyType(others if handler is None else {**others, name: handler})


def is_passthrough(node: Node) -> bool:
    return node.kind.domain == DOMAIN and node.kind.name == NAME and not node.bodies


def keeps_sub_graph(node: Node) -> bool:
    return node.kind.domain == DOMAIN and BODY in node.bodies


def handler_of(node: Node) -> Language:
    return _languages.get(str(node.attrs.get("language", ""))) or Language()


def function_of(node: Node) -> str:
    return str(node.attrs.get("function", ""))


def is_taken_on_trust(node: Node) -> bool:
    """Whether nothing but the declared types says what this op of ours gives."""
    if node.kind.domain != DOMAIN or keeps_sub_graph(node):
        return False
    return not is_passthrough(node) or handler_of(node).infer is None


def _rule(op: Op) -> Each | Type:
    node = op.node
    if keeps_sub_graph(node):
        return Each(op.run_body(BODY, [op.fact(port) for port in range(len(node.inputs))]))
    infer = handler_of(node).infer if is_passthrough(node) else None
    if infer is None:
        return UNKNOWN_TYPE
    handler = f"the handler for '{node.attrs.get('language', '')}'"
    try:
        types = infer(function_of(node), [None if fact is None else fact.type for fact in op.inputs])
    except Exception as error:
        raise Conflict(f"is refused by {handler} ({type(error).__name__}: {error})") from None
    if len(types) != len(node.outputs):
        raise Conflict(f"declares {len(node.outputs)} outputs, but {handler} infers {len(types)}")
    return Each(types)


_PASSTHROUGH = Meaning("passthrough", "unknown", Trait.NONE, rule=_rule, dtypes=(UNTOLD,))
_REPLACEMENT = Meaning("", "layer", Trait.NONE, rule=_rule, dtypes=(UNTOLD,))


def meaning(kind: OpKind) -> Meaning:
    return _PASSTHROUGH if kind.name == NAME else _REPLACEMENT
