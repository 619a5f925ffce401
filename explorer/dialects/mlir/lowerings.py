"""Models in memory: what JAX lowers or exports, and the modules of MLIR's Python bindings."""

from collections.abc import Mapping, Sequence
from typing import Any

from explorer.dialects.mlir.reader import read_text
from explorer.dialects.mlir.source import with_source
from explorer.ir.graph import Graph
from explorer.support.errors import ArgumentError, ModelError


def read_object(
    model: Any, args: Sequence[Any] | None = None, kwargs: Mapping[str, Any] | None = None
) -> Graph:
    text = module_text(model, args, kwargs, generic=True)
    return with_source(read_text(text), text)


def module_text(
    model: Any,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    generic: bool = False,
) -> str:
    """With its locations. The generic form does not depend on the parser knowing the same dialects."""
    kind = type(model).__name__
    if kind == "PjitFunction":
        if not isinstance(args, tuple | list) and not (args is None and kwargs):
            raise ArgumentError("a jitted function is lowered for example inputs: give them as args=(x,)")
        try:
            model = model.lower(*args or (), **kwargs or {})
        except Exception as error:
            raise ModelError(f"JAX cannot lower the function for these inputs: {error}") from error
    elif args is not None or kwargs is not None:
        raise ArgumentError(f"args and kwargs are for a jitted function; a {kind} already has its inputs")
    if kind == "Exported":
        return str(model.mlir_module())
    model = model.lower() if kind == "Traced" else model
    module = model if kind == "Module" else model.compiler_ir("stablehlo")
    return str(module.operation.get_asm(print_generic_op_form=generic, enable_debug_info=True))
