"""A module's functions and globals, what refers to them, and which function is the model."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from explorer.dialects.mlir.attributes import AttributeReader
from explorer.dialects.mlir.document import Operation
from explorer.ir.tensor import Tensor
from explorer.support.walking import reachable

SymbolPath: TypeAlias = tuple[str, ...]  # From the outermost module. Modules without a name do not count.

LOADS = ("util.global.load", "ml_program.global_load", "ml_program.global_load_const", "memref.get_global")
STORES = ("util.global.store", "ml_program.global_store")
_CALLEES = ("callee", "decomposition", "entry_points", "entry_point", "kernel", "f")
_ENTRY_NAMES = ("main", "forward", "main_graph", "serving_default")


class Symbol(NamedTuple):
    op: Operation
    attrs: Mapping[str, Any]

    @property
    def is_function(self) -> bool:
        return "function_type" in self.attrs and any(self.op[5])

    @property
    def is_variable(self) -> bool:
        return "is_mutable" in self.attrs

    @property
    def constant(self) -> Tensor | None:
        """The data of a global that never changes."""
        is_fixed = "constant" in self.attrs if self.op[0] == "memref.global" else not self.is_variable
        value = self.attrs.get("initial_value", self.attrs.get("value"))
        return value if is_fixed and isinstance(value, Tensor) else None


class Symbols:
    """Ops are told apart by `id`, since equal ones may stand in two places."""

    def __init__(self, module: Operation, attributes: AttributeReader) -> None:
        self._attributes = attributes
        self._symbols: dict[SymbolPath, Symbol] = {}
        self._references: list[tuple[Operation, str, SymbolPath, int]] = []
        self._collect(module, (), 0)
        self.targets: dict[int, Symbol] = {}  # By op, the function that it calls or the global that it uses.
        calls: dict[int, list[int]] = {}
        for op, reference, scope, function in self._references:
            if target := self._resolve(reference, scope):
                self.targets[id(op)] = target
                if not target.is_variable:
                    calls.setdefault(function, []).append(id(target.op))
        functions = [id(each.op) for each in self._symbols.values() if each.is_function]
        called = {callee for caller, callees in calls.items() for callee in callees if callee != caller}
        self.entry = self._entry(module, called)
        roots = [0, *(key for key in functions if key not in called), *map(id, filter(None, [self.entry]))]
        # These are drawn where they are used. Functions that only call each other are not among them.
        self.absorbed = set(reachable(roots, lambda key: calls.get(key, ()))) - set(roots)

    def _collect(self, parent: Operation, scope: SymbolPath, function: int) -> None:
        for op in (op for region in parent[5] for _, ops in region for op in ops if op[3] or op[5]):
            attrs = self._attributes.read(op[3])
            inner, owner = scope, function
            if isinstance(name := attrs.get("sym_name"), str):
                symbol = Symbol(op, attrs)
                # An executable's export shares its name with the function that it stands for.
                if symbol.is_function or (*scope, name) not in self._symbols:
                    self._symbols[(*scope, name)] = symbol
                inner, owner = (scope, id(op)) if symbol.is_function else ((*scope, name), function)
            elif reference := _reference(op[0], attrs):
                self._references.append((op, reference, scope, function))
            if op[5]:
                self._collect(op, inner, owner)

    def _resolve(self, reference: str, scope: SymbolPath) -> Symbol | None:
        path = tuple(reference[1:].split("::@"))
        for depth in range(len(scope), -1, -1):
            if found := self._symbols.get(full := scope[:depth] + path):
                if isinstance(exported := found.attrs.get("function_ref"), str):
                    found = self._symbols.get((*full[:-1], exported[1:]), found)
                return found if found.is_function or found.is_variable or found.constant else None
        return None

    def _entry(self, module: Operation, called: set[int]) -> Operation | None:
        own = {id(op) for op in top_level(module)}
        functions = {
            path[-1]: each for path, each in self._symbols.items() if each.is_function and id(each.op) in own
        }
        uncalled = [each for each in functions.values() if id(each.op) not in called]
        public = [each for each in uncalled if each.attrs.get("sym_visibility", "public") == "public"]
        named = [functions[name] for name in _ENTRY_NAMES if name in functions][:1]
        return next((found[0].op for found in (named, public, uncalled) if len(found) == 1), None)


def top_level(module: Operation) -> list[Operation]:
    return [op for region in module[5] for _, ops in region for op in ops]


def global_of(attrs: Mapping[str, Any]) -> Any:
    """The reference by which a load or a store names its global."""
    return attrs.get("global", attrs.get("name"))


def _reference(name: str, attrs: Mapping[str, Any]) -> str | None:
    found = (
        global_of(attrs)
        if name in LOADS + STORES
        else next((attrs[key] for key in _CALLEES if key in attrs), None)
    )
    if isinstance(found, tuple) and found:  # One entry point for each target.
        found = found[0]
    return found if isinstance(found, str) and found.startswith("@") else None
