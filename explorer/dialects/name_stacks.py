"""The scopes in the names that JAX gives to ops, whichever format holds them."""

import re
from functools import lru_cache

from explorer.ir.provenance import Scope

_DEEPEST = 16
_WRAPPED = re.compile(r"((?:\w+\()+)([^()]*)\)+")
_LEVEL = re.compile(r"(?:\w+\()+[^()]*\)+|[^/]+")  # A slash between brackets ends no level.
# These only repeat that an op lies in the body that it lies in.
_BODIES = re.compile(r"/(?:while/(?:body|cond)|cond/branch_\d+_fun|closed_call)(?=/|$)")
_CALLS = ("jit", "pjit")


def jax_scope(name: str) -> Scope:
    """`jit(f)/transpose(jvp(layer0))/jit(relu)/max` lies in transpose(jvp) › layer0 › relu."""
    path = name.partition(";")[0]  # Ops that were merged list all their names.
    return _levels(path[: path.rfind("/")]) if "/" in path else ()


@lru_cache(maxsize=4096)
def _levels(path: str) -> Scope:
    scope: list[str] = []
    for at, level in enumerate(_LEVEL.findall(_BODIES.sub("", f"/{path}"))[:_DEEPEST]):
        if not (wrapped := _WRAPPED.fullmatch(level)):
            scope.append(level)
            continue
        *around, _ = wrapped[1].split("(")
        transforms = [each for each in around if each not in _CALLS]
        if transforms:  # As a level of their own, so that the layers within are seen to be a list.
            scope.append("(".join(transforms) + ")" * (len(transforms) - 1))
        if transforms or at:  # The first call is the whole program.
            scope += filter(None, wrapped[2].split("/"))
    return tuple(scope[:_DEEPEST])
