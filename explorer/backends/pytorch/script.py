"""Runs in the worker: a program on torch's operators, one call at a time.

Every value is written once, so an operator that writes in place gets a copy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch

from explorer.runtime.remote.serve import script
from explorer.runtime.remote.wire import bits_dtype

# By its path, since importing its package takes more than the worker may have.
operators = script(str(Path(__file__).with_name("operators.py")))

Values = dict[Any, Any]
Function = Callable[[list[Any], Values], list[Any]]  # From its inputs, and the values around it.

_OWN = ("updated_inputs", "autocast", "memory_order", "view_result")
_LAYOUTS = {"strided": torch.strided}
_FORMATS = {
    name: getattr(torch, name)
    for name in ("contiguous_format", "channels_last", "channels_last_3d", "preserve_format")
}
_BITS = {1: torch.uint8, 2: torch.uint16}
# A tensor that was cut out of the graph has lost the strides that these ops would rely on.
_RESHAPING = {"view": "size", "_unsafe_view": "size", "_reshape_alias": "size"}
_NEEDS_DENSE = ("view.dtype", "view_as_complex")


def version() -> str:
    return f"PyTorch {torch.__version__}"


def load(model: dict[str, Any], settings: dict[str, Any]) -> Callable[[list[Any]], list[Any]]:
    if (settings["device"].upper(), settings["precision"]) != ("CPU", "f32"):
        raise ValueError("PyTorch programs run on the CPU, at their own precision")
    if settings["extensions"]:
        raise ValueError("PyTorch programs run without extensions: only torch's own operators are called")
    files: dict[str, Any] = {}
    constants = {key: _constant(each, files) for key, each in model["constants"].items()}
    main = _function(model["main"])

    def run(inputs: list[Any]) -> list[Any]:
        with torch.no_grad():
            return list(map(_array, main(list(map(_tensor, inputs)), {None: None, **constants})))

    return run


def _dtype(name: str) -> Any:
    found = vars(torch).get(name)
    if not isinstance(found, torch.dtype):
        raise NotImplementedError(f"torch has no type {name}")
    return found


def _constant(given: Any, files: dict[str, Any]) -> Any:
    if not isinstance(given, tuple):
        return given if given.dtype.hasobject else _tensor(given.copy())  # The array is only lent.
    path, offset, size, dtype, shape = given
    if path not in files:
        files[path] = np.memmap(path, np.uint8, "c")
    return torch.frombuffer(files[path][offset : offset + size], dtype=_dtype(dtype)).reshape(shape)


def _tensor(array: Any) -> Any:
    array = np.require(array, requirements=("C", "W"))
    if not array.dtype.names:
        return torch.from_numpy(array)
    return torch.from_numpy(array.view(array.dtype[0])).view(_dtype(array.dtype.names[0]))


def _array(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return np.asarray(value)
    value = value.detach().resolve_conj().resolve_neg()
    if not value.is_floating_point() or value.dtype in (torch.float16, torch.float32, torch.float64):
        return value.numpy()
    width = value.element_size()
    return value.view(_BITS[width]).numpy().view(bits_dtype(str(value.dtype).removeprefix("torch."), width))


@contextmanager
def _blaming(label: str) -> Iterator[None]:
    try:
        yield
    except NotImplementedError as error:
        raise NotImplementedError(f"{label}: {str(error).splitlines()[0]}") from error
    except Exception as error:
        raise RuntimeError(f"{label}: {error}") from error


def _function(block: dict[str, Any]) -> Function:
    steps = []
    for call in block["calls"]:
        with _blaming(call["label"]):
            steps.append((call, _compiled(call)))

    def run(inputs: list[Any], values: Values) -> list[Any]:
        values.update(zip(block["inputs"], inputs, strict=True))
        for call, step in steps:
            with _blaming(call["label"]):
                results = step([values[key] for key in call["inputs"]], values)
                if len(results) < len(call["outputs"]):
                    raise ValueError(f"it gives {len(results)} results, not {len(call['outputs'])}")
            values.update(each for each in zip(call["outputs"], results, strict=False) if each[0] is not None)
            for key in call["freed"]:
                del values[key]
        return [values[key] for key in block["outputs"]]

    return run


def _compiled(call: dict[str, Any]) -> Function:
    domain, name, attrs = call["domain"], call["op"], call["attrs"]
    if domain == "higher_order":
        return _control(name, attrs, {key: _function(body) for key, body in call["bodies"].items()})
    if domain == "python":
        function = operators.python_operator(name)
        return lambda inputs, _: [function(*(_value(each, inputs) for each in attrs.values()))]
    if (domain, name) == ("aliasing", "write_back"):
        return _write_back(attrs, len(call["inputs"]))
    return _Operator(domain, name, attrs, len(call["inputs"]))


def _value(given: Any, inputs: Sequence[Any]) -> Any:
    if isinstance(given, list):
        return [_value(each, inputs) for each in given]
    if not isinstance(given, dict):
        return given
    ((tag, held),) = given.items()
    if tag in ("dtype", "array"):
        return _dtype(held) if tag == "dtype" else _tensor(held.copy())
    found = inputs[held]
    # A cut, or a pass, can make a tensor of a number and the reverse.
    if tag == "number":
        return found.item() if isinstance(found, torch.Tensor) else found
    return _tensor(np.asarray(found)) if isinstance(found, (int, float)) else found


def _ports(given: Any) -> Iterator[int]:
    if isinstance(given, list):
        yield from (port for each in given for port in _ports(each))
    elif isinstance(given, dict):
        yield from (held for tag, held in given.items() if tag in ("tensor", "number"))


def _flat(result: Any) -> list[Any]:
    return (
        [leaf for each in result for leaf in _flat(each)] if isinstance(result, (list, tuple)) else [result]
    )


class _Operator:
    def __init__(self, domain: str, name: str, attrs: dict[str, Any], count: int) -> None:
        given = {key: each for key, each in attrs.items() if key not in _OWN}
        if not domain and name in _RESHAPING:
            name, given = "reshape", {"shape": given["size"]}
        elif not domain and name == "view_as":
            name = "reshape_as"
        mentioned = set(_ports(list(given.values())))
        free = [port for port in range(count) if port not in mentioned]
        fitting = [(each, _bound(each._schema, given, free)) for each in operators.overloads(domain, name)]
        fitting = [each for each in fitting if each[1] is not None]
        if not fitting:
            raise ValueError("its inputs and attributes do not fit the operator")
        self._function, self._arguments = fitting[0]
        schema = self._function._schema
        written = [each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write]
        self._updated = attrs.get("updated_inputs", [])
        self._copied = {*self._updated, *_ports([self._arguments[key] for key in written])}
        is_followed = not domain and (name.partition(".")[0].endswith("_") or written == ["out"])
        if written and not (self._updated or is_followed or attrs.get("training") is False):
            raise NotImplementedError("it writes to its inputs in a way that is not followed")
        self._returns, self._is_dense = bool(schema.returns), name in _NEEDS_DENSE
        self._autocast = _value(attrs.get("autocast"), ())
        self._order = attrs.get("memory_order", [])
        if self._order is None:
            raise NotImplementedError("it addresses the memory around its input, which is not kept")
        self._positional = [each.name for each in schema.arguments if not each.kwarg_only]

    def __call__(self, inputs: list[Any], values: Values) -> list[Any]:
        for port in self._copied:
            inputs[port] = inputs[port].clone()
        if self._order or self._is_dense:
            inputs[0] = self.laid_out(inputs[0])
        if self._autocast is None:
            results = self.apply(inputs)
        elif self._autocast.itemsize < 4:
            with torch.autocast("cpu", self._autocast):
                results = self.apply(inputs)
        else:
            floats = (isinstance(each, torch.Tensor) and each.is_floating_point() for each in inputs)
            results = self.apply(
                [x.to(self._autocast) if f else x for x, f in zip(inputs, floats, strict=True)]
            )
        return [*results, *(inputs[port] for port in self._updated)]

    def laid_out(self, tensor: Any) -> Any:
        """A copy that fills its own memory, in the order that the capture saw."""
        order = self._order or list(range(tensor.dim()))
        return (
            tensor.permute(order)
            .clone(memory_format=torch.contiguous_format)
            .permute(np.argsort(order).tolist())
        )

    def apply(self, inputs: Sequence[Any]) -> list[Any]:
        given = {name: _value(each, inputs) for name, each in self._arguments.items()}
        positional = [given.pop(name) for name in self._positional]
        result = self._function(*positional, **given)
        return _flat(result) if self._returns else []


def _bound(schema: Any, attrs: dict[str, Any], free: list[int]) -> Any:
    """Each of the schema's arguments, or None if the call does not fit it."""
    arguments, left = {}, [{"tensor": port} for port in free]
    for each in schema.arguments:
        kind = str(each.real_type)
        if each.name in attrs:
            arguments[each.name] = _for_cpu(each.name, kind, attrs[each.name])
        elif left and not each.kwarg_only and kind.startswith("List[") and "Tensor" in kind:
            arguments[each.name], left = left, []
        elif left and not each.kwarg_only and ("Tensor" in kind or kind.startswith("Optional[")):
            arguments[each.name] = left.pop(0)
        elif each.has_default_value():
            if not each.kwarg_only:
                arguments[each.name] = each.default_value
        elif kind.startswith("Optional["):
            arguments[each.name] = None
        else:
            return None
    return None if left or attrs.keys() - arguments.keys() else arguments


def _for_cpu(name: str, kind: str, given: Any) -> Any:
    if given is None:
        return None
    if "Device" in kind:
        return torch.device("cpu")
    if "Layout" in kind or "MemoryFormat" in kind:
        if (found := (_LAYOUTS | _FORMATS).get(given)) is None:
            raise NotImplementedError(f"the layout {given} is not run")
        return found
    return False if name == "pin_memory" else given


def _write_back(attrs: dict[str, Any], count: int) -> Function:
    """The view is taken of a copy of the tensor, and filled."""
    own = {name: each for name, each in attrs.items() if name not in ("view", "src")}
    name, dot, overload = attrs["view"].partition(".")
    view = _Operator("", name.removesuffix("_") + dot + overload, own, count - 1)

    def run(inputs: list[Any], values: Values) -> list[Any]:
        whole, part = view.laid_out(inputs[0]), inputs[-1]
        seen = view.apply([whole, *inputs[1:-1]])[attrs.get("view_result", 0)]
        if seen.untyped_storage().data_ptr() != whole.untyped_storage().data_ptr():
            raise NotImplementedError(f"{attrs['view']} gives no view")
        # Along an expanded axis, all elements are one.
        once = tuple(slice(0, 1) if stride == 0 else slice(None) for stride in seen.stride())
        seen[once].copy_(part[once])
        return [whole]

    return run


def _control(name: str, attrs: dict[str, Any], bodies: dict[str, Function]) -> Function:
    def branch(inputs: list[Any], values: Values) -> list[Any]:
        return bodies["true_graph" if inputs[0] else "false_graph"](inputs[1:], values)

    def repeat(inputs: list[Any], values: Values) -> list[Any]:
        while bodies["cond_graph"](inputs, values)[0]:
            carried = bodies["body_graph"](inputs, values)
            inputs = [*carried, *inputs[len(carried) :]]
        return inputs

    def scan(inputs: list[Any], values: Values) -> list[Any]:
        first = attrs.get("num_carried", 0)
        carried, end, stacks = inputs[:first], first + attrs["num_mapped"], []
        if not len(inputs[first]):
            raise ValueError("it has no rows to go through")
        for rows in zip(*inputs[first:end], strict=True):
            results = bodies["body_graph"]([*carried, *rows, *inputs[end:]], values)
            carried = results[:first]
            stacks.append(results[first:])
        return [*carried, *map(torch.stack, zip(*stacks, strict=True))]

    if name in ("wrap_with_set_grad_enabled", "wrap_with_autocast"):
        return bodies["body"]  # Each node says for itself what autocast does to it.
    if (found := {"cond": branch, "while_loop": repeat, "map_impl": scan, "scan": scan}.get(name)) is None:
        raise NotImplementedError("this higher-order operator is not run")
    return found
