"""Runs in the worker: the only things that a program can call.

A program names its ops, and is not trusted. So a name is looked up in a fixed table or among torch's
registered tensor operators, and never imported or fetched from a module.
"""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import torch

_NAMESPACES = ("aten", "prims", "quantized_decomposed")
_NAME = re.compile(r"(\w+)(?:\.(\w+))?", re.ASCII)
# What an operator may take and return. Anything else is a storage, a stream, an object or a container.
_PLAIN_TYPES = re.compile(
    r"(?:Optional\[|List\[)*"
    r"(?:Tensor|int|SymInt|float|SymFloat|bool|SymBool|complex|number|Scalar|str|Device|ScalarType|Layout|"
    r"MemoryFormat|Generator|NoneType)\]*"
)
# These pass every other test, but touch files, the console or the state of the process, or check no bounds.
_BARRED = re.compile(
    r"from_file|save|_?print|warn|.*seed|set_|set_data|_?resize.*|record_stream|_?backward|_?pin_memory|"
    r"_cufft.*|_test_.*|_foobar|_sink_tokens|_make_token|.*rng.*|_?debug.*|.*sparse.*|.*nested.*"
)
_WIDEST_INTEGER = 64

PYTHON: dict[str, Callable[..., Any]] = {
    "add": operator.add, "sub": operator.sub, "mul": operator.mul, "truediv": operator.truediv,
    "floordiv": operator.floordiv, "mod": operator.mod, "neg": operator.neg, "pos": operator.pos, "abs": abs,
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le, "gt": operator.gt,
    "ge": operator.ge, "and_": operator.and_, "or_": operator.or_, "rshift": operator.rshift,
    "sym_not": operator.not_, "sym_min": min, "sym_max": max, "sym_sum": sum, "sym_int": int,
    "sym_float": float, "_sym_sqrt": math.sqrt, "trunc": math.trunc, "floor": math.floor, "ceil": math.ceil,
    "round": round, "sym_ite": lambda test, a, b: a if test else b,
    # Python's integers would grow until memory ends.
    "pow": lambda a, b: a**b if isinstance(a, int) and abs(b) <= _WIDEST_INTEGER else math.pow(a, b),
    "lshift": lambda a, b: a << min(b, _WIDEST_INTEGER),
}  # fmt: skip


def python_operator(name: str) -> Callable[..., Any]:
    """For numbers alone."""
    if name not in PYTHON:
        raise NotImplementedError("it is a Python function, and only tensor operators are run")

    def call(*given: Any) -> Any:
        flat = [each for one in given for each in (one if isinstance(one, list) else [one])]
        if not all(isinstance(each, (int, float)) for each in flat) or (
            name != "sym_sum" and flat != [*given]
        ):
            raise NotImplementedError("Python's operators are run on numbers alone")
        result = PYTHON[name](*given)
        if isinstance(result, int) and result.bit_length() >= _WIDEST_INTEGER:
            raise OverflowError("its result does not fit in 64 bits")
        return result

    return call


def overloads(domain: str, name: str) -> list[Any]:
    """The one that is named. Where none is and there is no default, all that are allowed."""
    space, match = domain or "aten", _NAME.fullmatch(name)
    if space not in _NAMESPACES or match is None:
        raise NotImplementedError(f"only the tensor operators of {', '.join(_NAMESPACES)} are run")
    if space == "quantized_decomposed":
        import_module("torch.ao.quantization.fx._decomposed")  # It registers them.
    schemas = torch._C._jit_get_schemas_for_operator(f"{space}::{match[1]}")
    named = [each for each in schemas if each.overload_name == (match[2] or "")]
    if not (found := named or ([] if match[2] else schemas)):
        raise NotImplementedError(f"torch {torch.__version__} has no such operator")
    allowed = [each for each in found if _is_tensor_operator(each) and not _BARRED.fullmatch(match[1])]
    if not allowed and not match[2]:
        allowed = [each for each in schemas if _is_tensor_operator(each) and not _BARRED.fullmatch(match[1])]
    if not allowed:
        raise NotImplementedError("it does more than compute with tensors, so it is never run")
    packet = getattr(getattr(torch.ops, space), match[1])
    return [getattr(packet, each.overload_name or "default") for each in allowed]


def _is_tensor_operator(schema: Any) -> bool:
    """TorchScript's builtins share the namespace, but not the dispatcher."""
    name = f"{schema.name}.{schema.overload_name}".rstrip(".")
    is_measure = schema.name in ("aten::sym_size", "aten::sym_numel", "aten::size", "aten::numel")
    ports = (*schema.arguments, *schema.returns)
    return (is_measure or torch._C._dispatch_has_kernel(name)) and all(
        _PLAIN_TYPES.fullmatch(str(each.real_type)) for each in ports
    )
