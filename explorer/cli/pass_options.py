"""Passes and their options, as they are typed after `explorer run`."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from explorer.passes import registry
from explorer.passes.base import Pass
from explorer.passes.edits.naming import nearest
from explorer.support.errors import ArgumentError

# A comma ends a pass unless it is within brackets or quotes.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", re.DOTALL)


def typed_passes(texts: Sequence[str], dialect: str) -> list[Pass]:
    """From texts such as `fold_constants(max_growth=0),eliminate_dead_code`."""
    return [_typed_pass(each, dialect) for text in texts for each in _split(text)]


def _split(text: str) -> list[str]:
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return list(filter(None, map(str.strip, parts)))


def _typed_pass(text: str, dialect: str) -> Pass:
    name, bracket, rest = text.partition("(")
    found = registry.find(name.strip(), dialect)
    if not bracket:
        return found
    try:
        call = ast.parse(f"f({rest}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError
        options = {str(each.arg): _value(each.value) for each in call.keywords}
    except (SyntaxError, ValueError, TypeError):
        raise ArgumentError(
            f"cannot read {text}: write name(option=value, ...), with text in quotes"
        ) from None
    return found.with_options(**options)


def _value(tree: ast.expr) -> Any:
    """A bare word is text, since the shell may have taken its quotes."""
    if isinstance(tree, ast.Name):
        return tree.id
    if isinstance(tree, ast.List | ast.Tuple):
        return list(map(_value, tree.elts))
    if isinstance(tree, ast.Dict):
        return {key and _value(key): _value(each) for key, each in zip(tree.keys, tree.values, strict=True)}
    return ast.literal_eval(tree)


def with_settings(passes: Sequence[Pass], settings: Sequence[str]) -> list[Pass]:
    """Each setting is `PASS.OPTION=VALUE`. A value that is no Python literal is text."""
    for setting in settings:
        place, equals, text = setting.partition("=")
        name, _, option = place.rpartition(".")
        if not (equals and name):
            raise ArgumentError(f"--set takes PASS.OPTION=VALUE, not {setting!r}")
        if name not in (names := [each.name for each in passes]):
            raise ArgumentError(f"--set {place}: '{name}' is not among the passes{nearest(name, names)}")
        try:
            value = _value(ast.parse(text.strip(), mode="eval").body)
        except (SyntaxError, ValueError, TypeError):
            value = text
        passes = [each.with_options(**{option: value}) if each.name == name else each for each in passes]
    return list(passes)
