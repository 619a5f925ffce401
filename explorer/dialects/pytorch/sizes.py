"""torch's symbolic sizes, from their text. It is parsed, and never evaluated."""

import ast
import re
from collections.abc import Mapping

from explorer.ir import dims
from explorer.ir.dims import Dim

_LONGEST = 4000  # Characters.
_HUGE = 1 << 62  # torch's stand-in for "no limit" is above this.
_INFIX = {
    "Add": "+", "Mul": "*", "Pow": "**", "PowByNatural": "**", "FloorDiv": "//", "CleanDiv": "//",
    "Mod": "%", "PythonMod": "%",
}  # fmt: skip
_SYMBOL = re.compile(r"\b[^\W\d]\w*\b(?!\()")
_ANY_SIZE = 64

Range = tuple[int | None, int | None]


class Sizes:
    def __init__(self, ranges: Mapping[str, Range], renamed: Mapping[str, str] | None = None) -> None:
        """`renamed` gives symbols the names that the user knows them by."""
        self._ranges, self._renamed = ranges, renamed or {}
        self._known: dict[str, Dim] = {}

    def dim(self, text: str) -> Dim:
        """An expression becomes a symbol named by its formula, which inference knows how to read."""
        if (known := self._known.get(text)) is None:
            formula = _formula(text)
            found = dims.parse(formula, {name: self._symbol(name) for name in _SYMBOL.findall(formula)})
            if found is None or dims.highest(found) < 0:
                known = dims.UNKNOWN_DIM
            elif isinstance(found, int) or dims.symbol_name(found) or dims.is_anonymous(found):
                known = found
            else:
                known = dims.symbol(str(found), *dims.bounds(found))
            self._known[text] = known
        return known

    def _symbol(self, name: str) -> Dim:
        low, high = self._ranges.get(name, (0, None))
        # torch assumes 2 or more while it traces, but lets a program run on 0 and 1.
        low = low if low is not None and 2 < low < _HUGE else 0
        high = high if high is not None and low < high < _HUGE else None
        return dims.symbol(self._renamed.get(name, name), low, high)


def example_size(text: str) -> int | None:
    """For a size that has no example: what it would be, were its symbols of an ordinary size."""
    formula = _formula(text)
    found = dims.parse(formula, dict.fromkeys(_SYMBOL.findall(formula), _ANY_SIZE))
    return found if isinstance(found, int) else None


def _formula(text: str) -> str:
    """`Add(Symbol('s0'), Integer(1))` is `(s0)+(1)`, as older archives spell it. Empty for other text."""
    if text.isidentifier():
        return text
    try:
        return _spelt(ast.parse(text, mode="eval").body) if len(text) <= _LONGEST else ""
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ""


def _spelt(tree: ast.expr) -> str:
    match tree:
        case ast.Call(func=ast.Name(id="Symbol"), args=[ast.Constant(value=str(name))]) if (
            name.isidentifier()
        ):
            return name
        case ast.Call(func=ast.Name(id="Integer" | "Identity"), args=[only]):
            return _spelt(only)
        case ast.Call(func=ast.Name(id="CeilDiv"), args=[top, bottom]):
            return f"ceil(({_spelt(top)})/({_spelt(bottom)}))"
        case ast.Call(func=ast.Name(id=name), args=arguments) if name in _INFIX:
            return _INFIX[name].join(f"({_spelt(each)})" for each in arguments)
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return f"{name}({', '.join(map(_spelt, arguments))})"
    return ast.unparse(tree)
