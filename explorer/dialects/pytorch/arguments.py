"""Calling a module with the inputs of its export."""

import inspect
from collections.abc import Mapping
from typing import Any

from explorer.runtime.errors import InputError

_Kind = inspect.Parameter


def call_arguments(
    module: Any, tensors: Mapping[str, Any], fixed: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """Inputs go to the parameters that they are named after, and the rest in order to those that are left.

    The exporter names the items of a list `xs_0` and `xs_1`, and those of a dict `batch_ids`.
    """
    signature = inspect.signature(module.forward)
    free = {name: each for name, each in signature.parameters.items() if name not in fixed}
    named = [
        name for name, each in free.items() if each.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD)
    ]
    bound = {name: tensor for name, tensor in tensors.items() if name in named}
    rest = {name: tensor for name, tensor in tensors.items() if name not in named}
    for name in sorted(named, key=len, reverse=True):
        items = {
            key.removeprefix(f"{name}_"): each for key, each in rest.items() if key.startswith(f"{name}_")
        }
        # Alone, `input_ids` is more likely a name that the user chose than an item of `input`.
        if name not in bound and (len(items) > 1 or "0" in items) and not _fills(rest, free, bound):
            bound[name] = _nested(items)
            rest = {key: each for key, each in rest.items() if not key.startswith(f"{name}_")}
    # An empty cache, as in `past_key_values.0.key`, is no cache.
    rest = {key: each for key, each in rest.items() if each.numel() or key.partition(".")[0] not in named}
    left = list(rest.values())
    for name in named:
        if left and name not in bound and free[name].kind != _Kind.KEYWORD_ONLY:
            bound[name] = left.pop(0)
    kinds = {each.kind for each in free.values()}
    if left and _Kind.VAR_POSITIONAL not in kinds:
        if _Kind.VAR_KEYWORD not in kinds:
            raise InputError(
                f"{type(module).__name__}.forward{signature} cannot take the inputs {', '.join(tensors)}; "
                "give as the reference the module that was exported"
            )
        bound |= dict(list(rest.items())[-len(left) :])
        left = []
    args = []  # As far as they go, for the sake of hooks and wrappers that look only at those.
    for name, each in signature.parameters.items():
        if name not in bound or each.kind not in (_Kind.POSITIONAL_ONLY, _Kind.POSITIONAL_OR_KEYWORD):
            break
        args.append(bound.pop(name))
    return [*args, *left], {**fixed, **bound}


def _fills(rest: Mapping[str, Any], free: Mapping[str, inspect.Parameter], bound: Mapping[str, Any]) -> bool:
    """Whether there is just one input for each parameter that still needs one."""
    plain = (each for each in free.values() if each.kind not in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD))
    return 1 < len(rest) == sum(each.default is each.empty and each.name not in bound for each in plain)


def _nested(items: Mapping[str, Any]) -> Any:
    if list(items) == [""]:
        return items[""]
    if not all(key.partition("_")[0].isdecimal() for key in items):
        return dict(items)
    parts: dict[int, dict[str, Any]] = {}
    for key, tensor in items.items():
        index, _, inner = key.partition("_")
        parts.setdefault(int(index), {})[inner] = tensor
    return [_nested(parts[index]) for index in sorted(parts)]
