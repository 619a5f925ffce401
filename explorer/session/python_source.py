"""Python source for values, and for the user's functions with all that they refer to."""

import ast
import base64
import builtins
import inspect
import linecache
import math
import os
import symtable
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import partial, reduce
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from explorer.ir.dtypes import Array

_MOST_ELEMENTS = 10_000
_MOST_PACKED_BYTES = 64 << 20
_UNBOUND = object()


class NoSourceError(Exception):
    """No source can stand for the object."""


class SourceWriter:
    """Spells the objects of one statement exactly. `lines` are what must come before that statement."""

    def __init__(self, bound: Mapping[str, object], reserved: Iterable[str]) -> None:
        """`bound` is what earlier lines have given names to."""
        self.lines: list[str] = []
        self.names: dict[str, object] = {}
        self._bound, self._reserved = bound, set(reserved)
        self._within: set[int] = set()
        self.packs_arrays = False  # Whether an array that is too large to list is given as its bytes.

    def spell(self, value: Any) -> str:
        """Raises NoSourceError."""
        if value is None or type(value) in (bool, int, float, str, bytes):
            return f"float('{value}')" if type(value) is float and not math.isfinite(value) else repr(value)
        if isinstance(value, ModuleType):
            return self._imported(value.__name__)
        if (name := _import_name(value)) is not None:
            return name[1] if name[0] == "builtins" else f"{self._imported(name[0])}.{name[1]}"
        if isinstance(value, FunctionType):
            if value.__code__.co_name == "<lambda>":
                return ast.unparse(self._definition(value))
            self._bind(value.__code__.co_name, value)
            return value.__code__.co_name
        if id(value) in self._within:
            raise NoSourceError
        self._within.add(id(value))
        text = self._built(value)
        self._within.remove(id(value))
        return text

    def call(self, function: str, *arguments: Any, **keywords: Any) -> str:
        named = (f"{name}={self.spell(each)}" for name, each in keywords.items())
        return f"{function}({', '.join([*map(self.spell, arguments), *named])})"

    def _built(self, value: Any) -> str:
        kind = type(value)
        if kind in (list, tuple, dict, set, frozenset) and len(value) <= _MOST_ELEMENTS:
            if kind is dict:
                return "{" + ", ".join(f"{self.spell(k)}: {self.spell(v)}" for k, v in value.items()) + "}"
            items = ", ".join(map(self.spell, value))
            if kind is tuple:
                return f"({items}{',' * (len(value) == 1)})"
            return f"[{items}]" if kind is list else f"{kind.__name__}([{items}])"
        if isinstance(value, np.dtype) and value.isbuiltin:
            return self.call(self.spell(np.dtype), value.type)
        if isinstance(value, np.generic):
            return self.call(self.spell(kind), value.item())
        if kind is np.ndarray and not value.size:
            return self.call(self.spell(np.zeros), value.shape, value.dtype)
        if kind is np.ndarray and value.size <= _MOST_ELEMENTS:
            return self.call(self.spell(np.array), value.tolist(), value.dtype)
        if kind is np.ndarray and self.packs_arrays and not value.dtype.hasobject:
            return self._packed(value)
        if isinstance(value, os.PathLike):
            return self.call(f"{self._imported('pathlib')}.Path", os.fspath(value))
        if kind is partial:
            return self.call(self.spell(partial), value.func, *value.args, **value.keywords)
        if is_dataclass(value) and not isinstance(value, type):
            return self.call(self.spell(kind), **{f.name: getattr(value, f.name) for f in fields(value)})
        raise NoSourceError

    def _packed(self, array: Array) -> str:
        if array.nbytes > _MOST_PACKED_BYTES:
            raise NoSourceError
        data = self.call(self.spell(base64.b64decode), base64.b64encode(array.tobytes()).decode())
        return f"{self.spell(np.frombuffer)}({data}, {self.spell(array.dtype)}).reshape({array.shape})"

    def _imported(self, module: str) -> str:
        package, line = module.partition(".")[0], f"import {module}"
        self._claim(package, sys.modules.get(package))
        is_there = line in self._bound and self._bound[package] is sys.modules.get(package)
        if self._claim(line, True) and not is_there:
            self.lines.append(line)
        return module

    def _claim(self, name: str, value: object) -> bool:
        """Whether the name is new to this statement, within which it can mean only one thing."""
        if name in self._reserved or self.names.get(name, value) is not value:
            raise NoSourceError
        is_new = name not in self.names
        self.names[name] = value
        return is_new

    def _bind(self, name: str, value: object) -> None:
        if isinstance(value, ModuleType) and value.__name__ == name:
            self._imported(name)
            return
        if not self._claim(name, value):
            return
        if isinstance(value, ModuleType):
            line = f"import {value.__name__} as {name}"
        elif isinstance(value, FunctionType) and _import_name(value) is None:
            tree = self._definition(value)
            if isinstance(tree, ast.Lambda):
                line = f"{name} = {ast.unparse(tree)}"
            else:
                tree.name = name
                line = f"\n{ast.unparse(tree)}\n"
        else:
            line = f"{name} = {self.spell(value)}"
        if self._bound.get(name, _UNBOUND) is not value:
            self.lines.append(line)

    def _definition(self, function: FunctionType) -> ast.FunctionDef | ast.Lambda:
        """Without decorators, once every name that it uses is bound."""
        tree = _syntax(function)
        tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
        try:
            used = list(_global_names(symtable.symtable(ast.unparse(tree), "", "exec")))
            cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
            closure = {name: cell.cell_contents for name, cell in cells}
        except (SyntaxError, ValueError):  # It has a `nonlocal`, or a variable that is not yet set.
            raise NoSourceError from None
        for name in used:
            if (value := closure.get(name, function.__globals__.get(name, _UNBOUND))) is not _UNBOUND:
                self._bind(name, value)
                for module in _submodules(tree, name, value):
                    self._imported(module)
            elif not hasattr(builtins, name):
                raise NoSourceError

        def expression(value: object) -> ast.expr:
            return ast.parse(self.spell(value), mode="eval").body

        given = function.__kwdefaults__ or {}
        tree.args.defaults = list(map(expression, function.__defaults__ or ()))
        tree.args.kw_defaults = [
            expression(given[each.arg]) if each.arg in given else None for each in tree.args.kwonlyargs
        ]
        return tree


def _import_name(value: object) -> tuple[str, str] | None:
    """The module and name of a class or function that can be imported; its package's, where that has it."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(name, str) or module == "__main__":
        return None
    for home in module.partition(".")[0], module:
        found = reduce(lambda held, part: getattr(held, part, None), name.split("."), sys.modules.get(home))
        if found is value:
            return home, name
    return None


def _syntax(function: FunctionType) -> ast.FunctionDef | ast.Lambda:
    code = function.__code__
    try:
        file = ast.parse("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        raise NoSourceError from None
    found = [
        tree
        for tree in ast.walk(file)
        if isinstance(tree, ast.FunctionDef | ast.Lambda)
        and getattr(tree, "name", "<lambda>") == code.co_name
        and min(each.lineno for each in (tree, *getattr(tree, "decorator_list", ()))) == code.co_firstlineno
    ]
    if len(found) > 1:  # Lambdas on one line: the innermost that holds all of the code.
        places = {(line, column) for line, _, column, end in code.co_positions() if end}
        found = [tree for tree in found if places and all(_holds(tree, place) for place in places)][-1:]
    # A wrapper's signature and name are those of what it wraps, which its source does not say.
    if not found or inspect.unwrap(function) is not function:
        raise NoSourceError
    if isinstance(found[0], ast.FunctionDef):
        found[0].decorator_list = []
    return found[0]


def _holds(tree: ast.FunctionDef | ast.Lambda, place: tuple[Any, Any]) -> bool:
    body = tree.body if isinstance(tree, ast.Lambda) else tree
    return (body.lineno, body.col_offset) <= place < (body.end_lineno, body.end_col_offset)


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in table.get_symbols() if each.is_global() and each.is_referenced())
    for inner in table.get_children():
        yield from _global_names(inner)


def _submodules(tree: ast.AST, name: str, value: object) -> list[str]:
    """Those that the source reaches through a package, which importing the package may not load."""
    if not isinstance(value, ModuleType):
        return []
    paths = (ast.unparse(each).partition(".") for each in ast.walk(tree) if isinstance(each, ast.Attribute))
    found = (f"{value.__name__}.{rest}" for first, _, rest in paths if first == name)
    return [module for module in dict.fromkeys(found) if module in sys.modules]
