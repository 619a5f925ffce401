"""Reading an FX graph that is in memory. torch's own serialiser would refuse many, such as Inductor's."""

import inspect
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from explorer.dialects.pytorch.program import Argument, Call, Function, Layout, Name, Program, Weight
from explorer.dialects.pytorch.reader import read_program
from explorer.dialects.pytorch.records import DIALECT_NAME, DTYPES, PYTHON, op_kind
from explorer.dialects.pytorch.sizes import Range, Sizes, example_size
from explorer.ir.dtypes import BOOL, INT64, UINT8
from explorer.ir.graph import Graph
from explorer.ir.records import Header, Problem
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import model_errors

_NUMBERS = (
    ((bool, torch.SymBool), BOOL),
    ((int, torch.SymInt), INT64),
    ((float, torch.SymFloat), np.dtype(np.float64)),
)
_NO_DATA = "are fake, sparse, on the meta device or of a type that is not known"
# torch keeps the frames of any file whose path ends in `torch/__init__.py`, as that of this package does.
_OWN_FRAME = re.compile(r' *File "[^"]*dialects.pytorch.__init__\.py".*\n.*\n *')


def read_fx(
    module: torch.fx.GraphModule,
    weights: Mapping[str, Tensor],
    *,
    name: str = "",
    program: torch.export.ExportedProgram | None = None,
    symbols: Mapping[str, str] | None = None,
) -> Graph:
    """`weights` are by the names of placeholders. `program` lends its signature and its ranges of sizes.

    `symbols` renames those of torch.
    """
    ranges = {str(key): _range(each) for key, each in program.range_constraints.items()} if program else {}
    with model_errors(name or "the FX graph"):
        main = _Walk(module, Sizes(ranges, symbols)).function("")
        present = [each.text for each in main.inputs if each]
        specs = program.graph_signature.input_specs if program else ()
        paths = {spec.arg.name: spec.target for spec in specs if spec.target}
        held = {key: Weight(paths.get(key, key), weights[key]) for key in present if key in weights}
        inputs = {weight.path: key for key, weight in held.items()}
        mutations = {}
        for index, spec in enumerate(program.graph_signature.output_specs if program else ()):
            if spec.kind.name.endswith("_MUTATION"):
                is_input = spec.kind.name.startswith("USER")
                mutations[index] = spec.target if is_input else inputs.get(spec.target, spec.target)
        absent = sum(weight.tensor.missing for weight in held.values())
        problems = [Problem("weights", f"the model cannot be run: {absent:,} of its weights {_NO_DATA}")]
        header = Header(DIALECT_NAME, name, properties={"producer": f"torch {torch.__version__}"})
        return read_program(Program(main, held, mutations), header, problems if absent else ())


def tensor_of(source: torch.Tensor, copy: bool = False) -> Tensor:
    """Without `copy`, it reads the source's own memory, which must then stay as it is."""
    dtype, shape = DTYPES.get(_short(source.dtype)), tuple(map(int, source.shape))
    has_data = type(source.data) is torch.Tensor and not source.is_meta and source.layout == torch.strided
    if dtype is None or not has_data:
        blank = Tensor(UINT8 if dtype is None else dtype, shape)
        file = WeightFile.absent(Path("memory"), f"has no data for tensors that {_NO_DATA}")
        return Tensor(blank.dtype, shape, stored=Stored(file, 0, blank.nbytes))
    # A tracer may call this while torch is making every new tensor a fake one.
    with torch.utils._python_dispatch._disable_current_modes(), torch._C.DisableTorchFunction():
        plain = source.detach().cpu().resolve_conj().resolve_neg().contiguous()
        flat = plain.as_strided((plain.numel(),), (1,))
        array = flat.view(torch.uint8).numpy().view(dtype).reshape(shape)
    return Tensor.of(array) if copy else Tensor(dtype, shape, lambda _: array)


def _range(limits: Any) -> Range:
    low, high = (int(each) if each.is_Integer else None for each in (limits.lower, limits.upper))
    return low, high


def _short(named: object) -> str:
    return str(named).removeprefix("torch.")


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, tuple):
        for each in nested:
            yield from _leaves(each)
    else:
        yield nested


class _Walk:
    def __init__(self, module: torch.fx.GraphModule, sizes: Sizes) -> None:
        self._module, self._sizes = module, sizes
        self._meant: dict[torch.fx.Node, Any] = {}  # A Name, a Function, a literal, or a tuple of them.
        self._types: dict[str, Type] = {}
        self._examples: dict[str, torch.Tensor] = {}
        self._constants: dict[str, Tensor] = {}

    def function(self, name: str) -> Function:
        inputs: list[Name | None] = []
        calls, outputs = [], []
        for node in self._module.graph.nodes:
            example = node.meta.get("val", node.meta.get("example_value"))
            if node.op == "placeholder":
                is_fixed = isinstance(example, str | int | float) or (example is None and "val" in node.meta)
                inputs.append(None if is_fixed and not node.users else self._named(node.name, example))
                self._meant[node] = inputs[-1]
            elif node.op == "get_attr":
                self._meant[node] = self._attribute(node)
            elif node.op == "output":
                outputs = list(_leaves(self._value(node.args[0])))
            elif self._is_pick(node):
                self._meant[node] = self._meant[node.args[0]][node.args[1]]
            else:
                calls.append(self._call(node, example))
        return Function(name, inputs, calls, outputs, self._types, self._layout, self._constants)

    def _is_pick(self, node: torch.fx.Node) -> bool:
        """Whether it only takes one of a node's several results."""
        if node.target is not operator.getitem or not isinstance(node.args[0], torch.fx.Node):
            return False
        results, index = self._meant[node.args[0]], node.args[1]
        return isinstance(results, tuple) and isinstance(index, int) and -len(results) <= index < len(results)

    def _attribute(self, node: torch.fx.Node) -> Any:
        found = self._module
        for part in node.target.split("."):
            found = getattr(found, part)
        if isinstance(found, torch.fx.GraphModule):
            return _Walk(found, self._sizes).function(node.target)
        if isinstance(found, torch.Tensor):
            self._constants[node.name] = tensor_of(found, copy=True)
            return self._named(node.name, found)
        return self._value(found)

    def _call(self, node: torch.fx.Node, example: Any) -> Call:
        target = node.target
        schema = target._schema if isinstance(target, torch._ops.OpOverload) else None
        spelt = _target_name(node)
        names = [each.name for each in schema.arguments] if schema else []
        if op_kind(spelt).domain == PYTHON:
            with suppress(ValueError):
                names = list(inspect.signature(target).parameters)
        arguments = [
            Argument(names[index] if index < len(names) else "", self._value(each), True)
            for index, each in enumerate(node.args)
        ]
        arguments += [Argument(name, self._value(each), False) for name, each in node.kwargs.items()]
        self._meant[node] = () if schema and not schema.returns else self._results(node, node.name, example)
        declared = schema.arguments if schema and target.namespace != "aten" else ()
        written = [each.name for each in declared if each.alias_info and each.alias_info.is_write]
        return Call(node.name, spelt, arguments, list(_leaves(self._meant[node])), _metadata(node), written)

    def _results(self, node: torch.fx.Node | None, name: str, example: Any) -> Any:
        """Each of several goes by the name of the node that picks it, as in an archive."""
        if not isinstance(example, list | tuple):
            return self._named(name, example)
        users = reversed(list(node.users)) if node else ()
        picks = {
            user.args[1]: user
            for user in users
            if user.target is operator.getitem and type(user.args[1]) is int
        }
        return tuple(
            None
            if each is None and index not in picks
            else self._results(
                picks.get(index), picks[index].name if index in picks else f"{name}_unused_{index}", each
            )
            for index, each in enumerate(example)
        )

    def _named(self, name: str, example: Any) -> Name:
        if isinstance(example, torch.Tensor):
            sizes = () if example.is_nested else example.shape
            shape = Shape(
                size if type(size) is int else self._sizes.dim(str(size.node.expr)) for size in sizes
            )
            self._types[name] = Type(DTYPES.get(_short(example.dtype)), None if example.is_nested else shape)
            self._examples[name] = example
        for kinds, dtype in _NUMBERS:
            if isinstance(example, kinds):
                self._types[name] = Type(dtype, Shape())
                return Name(name, is_number=True)
        return Name(name)

    def _value(self, given: Any) -> Any:
        if isinstance(given, torch.fx.Node):
            meant = self._meant[given]
            # The reader tells arguments apart by identity.
            return Name(meant.text, meant.is_number) if isinstance(meant, Name) else meant
        if isinstance(given, list | tuple):
            return tuple(map(self._value, given))
        if isinstance(given, dict):
            return tuple((str(key), self._value(each)) for key, each in given.items())
        if isinstance(given, slice):
            return "slice", *map(self._value, (given.start, given.stop, given.step))
        if isinstance(given, torch.dtype):
            return DTYPES.get(_short(given), _short(given))
        if given is None or isinstance(given, int | float | complex | str):
            return given
        return getattr(given, "__name__", None) or re.sub(" at 0x[0-9a-f]+", "", _short(given))

    def _layout(self, name: str) -> Layout | None:
        example = self._examples.get(name)
        if example is None or example.layout != torch.strided or example.is_nested:
            return None
        sizes, strides, (offset,) = map(
            _examples, (example.shape, example.stride(), [example.storage_offset()])
        )
        return None if None in (*sizes, *strides, offset) else Layout(sizes, strides, offset)


def _examples(sizes: Sequence[Any]) -> list[Any]:
    """Without `int`, which would tie a symbol to its example."""
    return [
        size
        if type(size) is int
        else example_size(str(size.node.expr))
        if size.node.hint is None
        else size.node.hint
        for size in sizes
    ]


def _target_name(node: torch.fx.Node) -> str:
    target = node.target
    if node.op == "call_module" and (owner := node.graph.owning_module) is not None:
        return f"{node.op}.{type(owner.get_submodule(target)).__name__}"
    if isinstance(target, str):
        return f"{node.op}.{target.replace('.', '/')}"
    if isinstance(target, torch._ops.HigherOrderOperator):
        return f"torch.ops.higher_order.{target.name()}"
    if isinstance(target, torch._ops.OpOverload | torch._ops.OpOverloadPacket):
        return f"torch.ops.{target}"
    module = getattr(target, "__module__", None) or "function"
    return f"{module}.{getattr(target, '__name__', type(target).__name__)}"


def _metadata(node: torch.fx.Node) -> dict[str, str]:
    """As an archive spells it."""
    meta = node.meta
    modules = (
        f"{key},{path},{_class_name(kind)}"
        for key, (path, kind) in (meta.get("nn_module_stack") or {}).items()
    )
    said = {
        "stack_trace": _OWN_FRAME.sub("", meta.get("stack_trace") or ""),
        "nn_module_stack": ";".join(modules),
        "source_fn_stack": ";".join(
            f"{key},{_class_name(each)}" for key, each in meta.get("source_fn_stack") or ()
        ),
        "torch_fn": ";".join(meta.get("torch_fn") or ()),
        "custom": str(meta.get("custom") or ""),
    }
    return {name: each for name, each in said.items() if each}


def _class_name(kind: Any) -> str:
    named = hasattr(kind, "__module__") and hasattr(kind, "__name__")
    return f"{kind.__module__}.{kind.__name__}" if named else str(kind)
