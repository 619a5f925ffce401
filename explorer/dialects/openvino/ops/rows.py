"""Shorthand for the rows of the op table."""

from collections.abc import Callable

from explorer.dialects.openvino.attributes import dtype_of
from explorer.ir.dtypes import DType
from explorer.ops.meaning import Category, Input, Meaning, Source
from explorer.ops.op import Op, Rule


def row(base: Meaning, ports: str, **sources: Source) -> Meaning:
    """`ports` names the inputs. One that holds a parameter is `name=parameter`, or `name=` if they agree."""
    names, operands = [], []
    for index, port in enumerate(ports.split()):
        name, is_parameter, parameter = port.partition("=")
        names.append(name)
        if is_parameter:
            sources.setdefault(parameter or name, Input(index))
        else:
            operands.append(index)
    chosen = base.operands if len(operands) == len(names) else tuple(operands)
    return base.reading(**sources).but(inputs=tuple(names), operands=chosen)


def own(
    category: Category, rule: Rule | None, ports: str, *dtypes: int | str | DType, **sources: Source
) -> Meaning:
    """A pure op that no other format shares. Without a rule, its stored output types are trusted."""
    return row(Meaning("", category, rule=rule, dtypes=dtypes or (0,)), ports, **sources)


def named_type(attribute: str, default: str | None = None) -> Callable[[Op], DType | None]:
    return lambda op: dtype_of(op.node.attrs.get(attribute, default))


def word(op: Op, attribute: str, default: str = "") -> str:
    """An attribute that is one of a few words, which files write in either case."""
    return str(op.node.attrs.get(attribute, default)).lower()
