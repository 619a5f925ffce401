"""Opening PyTorch's objects: a module, which is exported first, an exported program, and an ONNX program."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils import _pytree as pytree

from explorer.dialects.pytorch.fx import read_fx, tensor_of
from explorer.ir.graph import Graph
from explorer.ir.tensor import Tensor
from explorer.plugins.dialect import dialect_named
from explorer.support.errors import ArgumentError, ModelError

_LONGEST_CAUSE = 1500
_NOT_THE_MODEL = ("torch", "explorer", "contextlib", "inspect", "sympy")


def read_object(model: Any, args: Any = None, kwargs: Any = None, dynamic_shapes: Any = None) -> Graph:
    title, is_bare = type(model).__name__, args is None and kwargs is None and dynamic_shapes is None
    if isinstance(model, torch.fx.GraphModule) and is_bare:
        return read_fx(model, {}, name=title)
    if isinstance(model, torch.nn.Module):
        program = export(model, args, kwargs, dynamic_shapes)
        symbols = symbol_names(program, model, args, kwargs, dynamic_shapes)
        return read_fx(
            program.graph_module, weights_of(program), name=title, program=program, symbols=symbols
        )
    if not isinstance(model, torch.export.ExportedProgram | torch.onnx.ONNXProgram):
        raise ModelError(
            f"cannot read a {title}: expected an nn.Module, an ExportedProgram or an ONNXProgram"
        )
    if not is_bare:
        raise ArgumentError(
            f"an {title} has been captured already, so it takes no args, kwargs or dynamic_shapes"
        )
    if isinstance(model, torch.onnx.ONNXProgram):
        return dialect_named("onnx").read_object(model.model_proto, {})
    return read_fx(model.graph_module, weights_of(model), name=title, program=model)


def weights_of(program: torch.export.ExportedProgram, copy: bool = True) -> dict[str, Tensor]:
    """By the names of their placeholders. Copies, since the user may go on training the module."""
    held, made = {**program.constants, **program.state_dict}, dict[object, Tensor]()
    weights = {}
    for spec in program.graph_signature.input_specs:
        if isinstance(source := held.get(spec.target), torch.Tensor):
            if id(source) not in made:  # Weights may be tied.
                made[id(source)] = tensor_of(source, copy)
            weights[spec.arg.name] = made[id(source)]
    return weights


def export(
    module: torch.nn.Module, args: Any, kwargs: Any, dynamic_shapes: Any
) -> torch.export.ExportedProgram:
    """A dim of `dynamic_shapes` may also be a name, as for the ONNX exporter."""
    title = type(module).__name__
    check_capture(module, args, kwargs)
    free = pytree.tree_map_only(str, lambda _: torch.export.Dim.DYNAMIC, dynamic_shapes)
    try:
        with unchanged(module):
            return torch.export.export(module, positional(args), dict(kwargs or {}), dynamic_shapes=free)
    except Exception as error:
        raise ModelError(f"{title} cannot be captured by torch.export: {failure_cause(error)}") from error


def check_capture(module: torch.nn.Module, args: Any, kwargs: Any) -> None:
    title = type(module).__name__
    if args is None and kwargs is None:
        raise ArgumentError(f"{title} is a module, which is captured on example inputs: give args=(x,)")
    if not isinstance(kwargs, Mapping | None):
        raise ArgumentError(f"kwargs is a dict of the module's inputs, not a {type(kwargs).__name__}")
    if isinstance(module, torch.jit.ScriptModule):
        raise ModelError(f"{title} is TorchScript, which torch.export does not take; open the module itself")


def symbol_names(
    program: torch.export.ExportedProgram,
    module: torch.nn.Module,
    args: Any,
    kwargs: Any,
    dynamic_shapes: Any,
) -> dict[str, str]:
    """The names that `dynamic_shapes` gives to torch's symbols, which torch itself forgets."""
    if not isinstance(dynamic_shapes, dict | list | tuple):
        return {}
    inputs = [*positional(args), *(kwargs or {}).values()]
    if isinstance(dynamic_shapes, dict):
        keys = [
            *inspect.signature(module.forward).bind_partial(*positional(args)).arguments,
            *(kwargs or {}),
        ]
        dynamic_shapes = [dynamic_shapes.get(key) for key in keys]
    user_inputs = {spec.arg.name for spec in program.graph_signature.input_specs if spec.target is None}
    placeholders = [node for node in program.graph.nodes if node.name in user_inputs]
    wanted = list(_by_leaf(inputs, dynamic_shapes))
    names: dict[str, str] = {}
    for node, axes in zip(placeholders, wanted, strict=True) if len(placeholders) == len(wanted) else ():
        example = node.meta.get("val")
        if not isinstance(example, torch.Tensor) or not isinstance(axes, dict | list | tuple):
            continue
        for axis, dim in axes.items() if isinstance(axes, dict) else enumerate(axes):
            root = getattr(dim, "root", dim)  # That of `2 * batch` is `batch`.
            name, size = dim if isinstance(dim, str) else getattr(root, "__name__", ""), example.shape[axis]
            if isinstance(size, torch.SymInt) and name.isidentifier() and name not in names.values():
                symbols = size.node.expr.free_symbols
                if len(symbols) == 1 and (size.node.expr.is_Symbol or root is not dim):
                    names.setdefault(str(*symbols), name)
    return names


def _by_leaf(given: Any, axes: Any) -> Iterator[Any]:
    """What `dynamic_shapes` says of each of the inputs' leaves."""
    if isinstance(given, dict) and isinstance(axes, dict):
        for key, each in given.items():
            yield from _by_leaf(each, axes.get(key))
    elif isinstance(given, list | tuple) and isinstance(axes, list | tuple) and len(given) == len(axes):
        for pair in zip(given, axes, strict=True):
            yield from _by_leaf(*pair)
    elif isinstance(given, torch.Tensor):
        yield axes
    else:
        yield from (None for _ in pytree.tree_leaves(given))


def positional(args: Any) -> tuple[Any, ...]:
    return () if args is None else tuple(args) if isinstance(args, tuple | list) else (args,)


@contextmanager
def unchanged(module: torch.nn.Module) -> Iterator[None]:
    """Capturing runs `forward`. torch undoes what that does to a module only in part, and not if it fails."""
    held = [vars(each) for each in module.modules()]
    held += [each for own in list(held) for each in own.values() if isinstance(each, dict | list | set)]
    saved = [(each, list(each.items() if isinstance(each, dict) else each)) for each in held]
    # It fakes parameters and buffers, but really writes to any other tensor.
    members = (item[1] if isinstance(each, dict) else item for each, items in saved for item in items)
    faked = set(map(id, (*module.parameters(), *module.buffers())))
    plain: list[Any] = [each for each in members if type(each) is torch.Tensor and id(each) not in faked]
    copies = [(each, each._version, each.detach().clone()) for each in plain if not each.is_inference()]
    try:
        with torch.random.fork_rng(devices=()):
            yield
    finally:
        for tensor, version, copy in copies:
            if tensor._version != version:
                tensor.data.copy_(copy)
        for container, items in saved:
            now = list(container.items() if isinstance(container, dict) else container)
            if list(map(_identity, now)) != list(map(_identity, items)):
                container.clear()
                (container.extend if isinstance(container, list) else container.update)(items)


def _identity(item: Any) -> object:
    return tuple(map(id, item)) if type(item) is tuple else id(item)


def failure_cause(error: Exception) -> str:
    """torch's first paragraph, and the line of the model that it stopped at."""
    paragraphs = str(error).strip().split("\n\n")
    cause = f"{type(error).__name__}: {paragraphs[0][:_LONGEST_CAUSE]}"
    frames = inspect.getinnerframes(error.__traceback__) if error.__traceback__ else []
    packages = [each.frame.f_globals.get("__name__", "").partition(".")[0] for each in frames]
    own = [each for each, package in zip(frames, packages, strict=True) if package not in _NOT_THE_MODEL]
    if not own:
        return cause
    line = "".join(own[-1].code_context or ()).strip()
    return f"{cause}\n  at {own[-1].filename}:{own[-1].lineno}{f': {line}' if line else ''}"
