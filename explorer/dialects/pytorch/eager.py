"""An `nn.Module` as a reference. It runs in the user's process, which has imported torch already."""

import dataclasses
import linecache
import sys
import weakref
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.weak import WeakIdKeyDictionary

from explorer.dialects.pytorch.arguments import call_arguments
from explorer.ir.dtypes import Array
from explorer.ir.provenance import SourceFrame
from explorer.ops.frames import is_plumbing
from explorer.runtime.eager import Call, OnBorder, OnOperation, Side
from explorer.runtime.errors import RunError
from explorer.support.errors import ArgumentError, ExplorerError

_OURS = str(Path(__file__).parents[2])
_DEEPEST = 6  # Of containers in containers.


class EagerModule:
    def __init__(self, model: object) -> None:
        self._fixed: Mapping[str, Any] = {}
        if isinstance(model, partial) and not model.args:
            self._fixed, model = model.keywords, model.func
        module: Any = getattr(model, "_orig_mod", model)  # What torch.compile wraps.
        if not isinstance(module, torch.nn.Module) or isinstance(module, torch.jit.ScriptModule):
            raise ArgumentError(f"a reference is an eager nn.Module, not a {type(module).__name__}")
        self._module = module
        self._paths = {each: path for path, each in module.named_modules()}
        self.names = {path: self._paths[each] for path, each in module.named_modules(remove_duplicate=False)}
        self.has_state = False
        self._state = _Buffers(module)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        modes, buffers = {each: each.training for each in self._paths}, self._state
        try:
            self._module.eval()
            with torch.inference_mode(False), torch.no_grad():
                yield
        finally:
            buffers.restore()
            for each, training in modes.items():
                each.training = training

    def run(
        self,
        inputs: Mapping[str, Array],
        on_border: OnBorder,
        on_operation: OnOperation | None = None,
        keep_state: bool = False,
    ) -> None:
        device = next((each.device for each in self._module.parameters()), None)
        tensors = {name: _tensor(array).to(device) for name, array in inputs.items()}
        args, kwargs = call_arguments(self._module, tensors, self._fixed)
        run = _Run(self._paths, on_border, on_operation)
        with ExitStack() as stack:
            stack.callback(self._state.restore)
            stack.enter_context(torch.random.fork_rng(devices=[]))
            stack.enter_context(run.watching())
            try:
                self._module(*args, **kwargs)
            except ExplorerError:
                raise
            except Exception as error:
                where = f" in {run.stack[-1].path}" if run.stack and run.stack[-1].path else ""
                raise RunError(
                    f"the reference {type(self._module).__name__} raised{where}, "
                    f"given {', '.join(inputs) or 'no inputs'}: {type(error).__name__}: {error}. "
                    "If it needs other arguments, wrap it in a module that takes the export's inputs"
                ) from error
            kept = _Buffers(self._module) if keep_state and self._state.has_changed() else None
        if kept is not None:
            self._state, self.has_state = kept, True
            kept.restore()


class _Buffers:
    """A copy of what a forward pass may write to."""

    def __init__(self, module: Any) -> None:
        self._kept = [
            (owner, name, buffer, buffer.clone())
            for owner in module.modules()
            for name, buffer in owner.named_buffers(recurse=False)
        ]

    def has_changed(self) -> bool:
        return any(not torch.equal(getattr(owner, name), copy) for owner, name, _, copy in self._kept)

    def restore(self) -> None:
        for owner, name, buffer, copy in self._kept:
            setattr(owner, name, buffer)
            if not torch.equal(buffer, copy):
                buffer.data = copy.clone()


class _Handed:
    def __init__(self, tensor: Any, replaced: Any) -> None:
        self.version = _version(tensor)
        self._tensor, self._replaced = weakref.ref(tensor), replaced

    @property
    def array(self) -> Array:
        return _array(self._tensor())

    def replace(self, array: Array) -> None:
        """The tensor gets new storage, since its own may be part of a weight or of another tensor."""
        tensor: Any = self._tensor()
        self._replaced.setdefault(tensor, tensor.data)
        tensor.data = torch.empty_like(tensor).copy_(_tensor(array))


class _Run(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, paths: Mapping[Any, str], on_border: OnBorder, on_operation: OnOperation | None):
        super().__init__()
        self.stack: list[Call] = []
        self._paths, self._on_border, self._on_operation = paths, on_border, on_operation
        self._calls = Counter[str]()
        self._handed, self._replaced = WeakIdKeyDictionary(), WeakIdKeyDictionary()
        self._is_ours = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as stack:
            stack.callback(self._put_back)
            for module in self._paths:
                if not isinstance(module, torch.jit.ScriptModule):  # Those take no hooks.
                    stack.enter_context(module.register_forward_pre_hook(self._enter, with_kwargs=True))
                    stack.enter_context(module.register_forward_hook(self._leave, always_call=True))
            if self._on_operation is not None:
                stack.enter_context(self)
            yield

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        if self.stack and self._on_operation is not None and not self._is_ours:
            for tensor in _tensors(result):
                self._on_operation(self.stack[-1], _array(tensor), _users_line())
        return result

    def _enter(self, module: Any, args: Any, kwargs: Any) -> None:
        path, caller = self._paths[module], self.stack[-1] if self.stack else None
        line = _users_line() if caller else _first_line(module)
        self.stack.append(
            Call(path, type(module).__name__, self._calls[path], caller, line, hasattr(module, "running_var"))
        )
        self._calls[path] += 1
        self._tell("input", _tensors((args, kwargs)))

    def _leave(self, module: Any, args: Any, result: Any) -> None:
        if result is None and sys.exc_info()[0] is not None:
            return  # The stack goes on saying where it raised.
        self._tell("output", _tensors(result, in_objects=len(self.stack) == 1))
        self.stack.pop()

    def _tell(self, side: Side, found: Iterator[Any]) -> None:
        self._is_ours = True
        tensors = list({id(each): each for each in found}.values())
        for tensor in tensors:
            if tensor not in self._handed or self._handed[tensor].version != _version(tensor):
                self._handed[tensor] = _Handed(tensor, self._replaced)
        self._on_border(self.stack[-1], side, [self._handed[tensor] for tensor in tensors])
        self._is_ours = False

    def _put_back(self) -> None:
        """Some outlive the run: weights that are handed on, and what a module caches."""
        for tensor, data in list(self._replaced.items()):
            tensor.data = data


def _tensors(held: Any, in_objects: bool = False, depth: int = _DEEPEST) -> Iterator[Any]:
    """`in_objects` also looks at attributes, where a returned cache keeps its tensors."""
    parts: Any = ()
    if isinstance(held, torch.Tensor):
        if held.layout == torch.strided and not (held.is_quantized or held.is_nested or held.is_meta):
            yield held
    elif isinstance(held, Mapping):
        parts = held.values()
    elif isinstance(held, list | tuple):
        parts = held
    elif (in_objects or dataclasses.is_dataclass(held)) and not isinstance(held, torch.nn.Module | type):
        parts = getattr(held, "__dict__", {}).values()
    for part in parts if depth else ():
        yield from _tensors(part, in_objects, depth - 1)


def _version(tensor: Any) -> int:
    return 0 if tensor.is_inference() else int(tensor._version)


def _array(tensor: Any) -> Array:
    is_narrow = tensor.is_floating_point() and tensor.element_size() < 4
    array: Array = (tensor.float() if is_narrow else tensor).numpy(force=True)
    return array


def _tensor(array: Array) -> Any:
    if array.dtype.type.__module__ == "numpy":
        return torch.from_numpy(np.array(array))
    return torch.from_numpy(array.astype(np.float32)).to(getattr(torch, array.dtype.name, None))


def _users_line() -> SourceFrame | None:
    frame: Any = sys._getframe(1)
    while frame and (is_plumbing(frame.f_code.co_filename) or frame.f_code.co_filename == __file__):
        frame = frame.f_back
    if frame is None or frame.f_code.co_filename.startswith(_OURS):  # The model is all torch's own.
        return None
    return _frame(frame.f_code.co_filename, frame.f_lineno)


def _first_line(module: Any) -> SourceFrame | None:
    code = getattr(module.forward, "__code__", None)
    if code is None or is_plumbing(code.co_filename):
        return None
    return _frame(code.co_filename, code.co_firstlineno)


def _frame(file: str, line: int) -> SourceFrame:
    return SourceFrame(file, line, linecache.getline(file, line).strip())
