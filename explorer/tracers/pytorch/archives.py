"""A `.pt2` archive as an ExportedProgram, with nothing in it run.

`torch.export.load` unpickles parts of an archive, evaluates its sizes and guards as Python, and pastes its
names into generated code. So only the graph is handed to torch, once checked, with weights that we have read.
"""

import ast
import json
import re
import zipfile
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from explorer.dialects.pytorch.records import DTYPES
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN
from explorer.ir.tensor import Tensor
from explorer.support.errors import ExplorerError, ModelError
from explorer.tracers.pytorch.hooks import Hooks, root_cause

_SERDE = "torch._export.serde.serialize"
_OPERATOR = re.compile(
    r"torch\.ops\.[a-zA-Z]\w*\.\w+(\.\w+)?|torch\._?sym_[a-z_]+|math\.(trunc|ceil|floor)|_operator\."
    r"(getitem|add|sub|mul|truediv|floordiv|mod|pow|neg|pos|abs|eq|ne|lt|le|gt|ge|and_|or_|xor|not_|lshift|rshift)"
)
_NAME = re.compile(r"\w*")
_INERT = re.compile(r"""[^"'\\\n\r]*""")  # It cannot end the quotes that it is put in.
_NUMBER_OR_SYMBOL = re.compile(r"[a-z]{1,3}\d+|[-+]?[\d.]+(e[-+]?\d+)?|oo|int_oo|true|false")
_ARITHMETIC = (
    ast.Expression, ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.Tuple, ast.keyword, ast.Load,
    ast.operator, ast.unaryop, ast.cmpop,
)  # fmt: skip
_ONLY_DATA = ("metadata", "as_string", "as_strings", "as_float", "as_floats")


def program_of(
    graph: Graph, on_weight: Callable[[torch.Tensor, Tensor], None]
) -> torch.export.ExportedProgram:
    """`graph` was read from the archive, and lacks no weights."""
    path = graph.header.path
    assert path is not None
    serde = Hooks("a .pt2 file")
    to_schema, schema = serde.find(f"{_SERDE}:_dict_to_dataclass"), serde.find(f"{_SERDE}:ExportedProgram")
    reader = serde.find(f"{_SERDE}:ExportedProgramDeserializer")()
    try:
        with zipfile.ZipFile(path) as archive:
            wanted = f"/models/{graph.header.properties.get('program', '')}"
            member = min(
                (name for name in archive.namelist() if wanted in f"/{name}" and name.endswith(".json")),
                key=len,
            )
            document = json.loads(archive.read(member))
        module = document["graph_module"]
        _check([module["graph"], module["signature"]])
        document["guards_code"], module["module_call_graph"] = [], [_flat_call(module["signature"])]
        state, constants = _weights(graph, module["signature"], on_weight)
        program = reader.deserialize(to_schema(schema, document), state, constants)
    except ExplorerError as error:
        raise type(error)(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    except Exception as error:
        raise ModelError(f"{path}: torch {torch.__version__} cannot load it: {root_cause(error)}") from error
    return program


def _check(part: Any, key: str = "") -> None:
    if key in _ONLY_DATA:
        return
    if isinstance(part, dict | list):
        for name, each in part.items() if isinstance(part, dict) else ((key, each) for each in part):
            _check(each, name)
    elif isinstance(part, str) and not _is_harmless(part, key):
        what = "op" if key in ("target", "as_operator") else "size" if key == "expr_str" else "name"
        raise ModelError(f"the {what} {part[:80]!r} is not handed to torch, which might run it as code")


def _is_harmless(text: str, key: str) -> bool:
    if key == "expr_str":
        return all(map(_is_arithmetic, ast.walk(ast.parse(text, mode="eval"))))
    if key in ("target", "as_operator"):
        return bool(_OPERATOR.fullmatch(text)) and _is_op(text)
    return bool((_NAME if key in ("name", "as_name", "user_input_name") else _INERT).fullmatch(text))


def _is_op(target: str) -> bool:
    if not target.startswith("torch.ops."):
        return True
    found = torch.ops
    for part in target.split(".")[2:]:
        if (found := getattr(found, part, None)) is None:
            raise ModelError(f"torch has no op {target}; import what defines it first")
    return isinstance(found, torch._ops.OpOverload | torch._ops.HigherOrderOperator)


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, str) or bool(_NUMBER_OR_SYMBOL.fullmatch(node.value))
    if isinstance(node, ast.Name):
        sympy = import_module("sympy")
        named = getattr(torch.utils._sympy.functions, node.id, None) or getattr(sympy, node.id, None)
        is_term = isinstance(named, type) and issubclass(named, sympy.Basic)
        return is_term or bool(_NUMBER_OR_SYMBOL.fullmatch(node.id))
    return isinstance(node, _ARITHMETIC)


def _flat_call(signature: dict[str, Any]) -> dict[str, Any]:
    """The archive's own says how to nest the inputs and outputs, in classes that torch would import."""
    specs = signature["input_specs"]
    inputs = [
        spec["user_input"]["arg"] if "user_input" in spec else spec.get("constant_input") for spec in specs
    ]
    names = [_argument_name(each) for each in inputs if each]
    outputs = tuple(0 for spec in signature["output_specs"] if "user_output" in spec)
    call = {
        "inputs": [],
        "outputs": [],
        "in_spec": pytree.treespec_dumps(pytree.tree_structure((tuple(names), {}))),
        "out_spec": pytree.treespec_dumps(pytree.tree_structure(outputs)),
        "forward_arg_names": names,
    }
    return {"fqn": "", "signature": call}


def _argument_name(argument: dict[str, Any]) -> str:
    held = argument if "name" in argument else next(iter(argument.values()))
    return str(held.get("name") or held["as_name"])


def _weights(
    graph: Graph, signature: dict[str, Any], on_weight: Callable[[torch.Tensor, Tensor], None]
) -> tuple[dict[str, torch.Tensor], dict[str, torch.Tensor]]:
    state: dict[str, torch.Tensor] = {}
    constants: dict[str, torch.Tensor] = {}
    dtypes = {dtype: getattr(torch, name) for name, dtype in DTYPES.items() if hasattr(torch, name)}
    values = {
        name: each for each in graph.values if each.block == MAIN for name in (each.name, *each.aliases)
    }
    for ((kind, spec),) in map(dict.items, signature["input_specs"]):
        if kind not in ("parameter", "buffer", "tensor_constant"):
            continue
        value = values[spec["arg"]["name"]]
        if value.tensor is None and (reader := graph.producer(value.id)):  # A variable.
            value = graph.values[reader.inputs[0] or 0]
        tensor = value.tensor
        assert tensor is not None
        source = torch.empty(tensor.shape, dtype=dtypes[tensor.dtype])
        source.view(-1).view(torch.uint8).numpy()[:] = np.ravel(tensor.array()).view(np.uint8)
        on_weight(source, tensor)
        if kind == "parameter":
            source = torch.nn.Parameter(source, source.is_floating_point())
        is_state = kind == "parameter" or spec.get("persistent")
        (state if is_state else constants)[spec[f"{kind}_name"]] = source
    return state, constants
