"""Finding an op's meaning by its name."""

from explorer.dialects.mlir.ops import frameworks, linalg, stablehlo, words
from explorer.dialects.mlir.ops.rows import Rows, alike, broadcast, rows
from explorer.dialects.mlir.symbols import LOADS, STORES
from explorer.ir.records import OpKind
from explorer.ops import costs, creation, general
from explorer.ops.meaning import Meaning, Trait

BLOCK = "block"  # Our own node, at the start of a basic block.
NAMED_BY_ATTRIBUTE = "torch.operator"
CONSTANTS = frozenset({
    "stablehlo.constant", "mhlo.constant", "chlo.constant", "arith.constant", "tosa.const",
    "index.constant", "llvm.mlir.constant", "flow.tensor.constant", "util.unfoldable_constant",
    "torch.vtensor.literal", "torch.tensor.literal", "torch.constant.int", "torch.constant.float",
    "torch.constant.bool", "torch.constant.str", "torch.constant.device", "torch.constant.none",
    "onnx.Constant", "tf.Const", "tfl.pseudo_const", "tfl.pseudo_qconst", "tfl.no_value", "tosa.const_shape",
})  # fmt: skip


def _steps(op: costs.Sized) -> int:
    bounds = [op.graph.constant(value) for value in op.node.inputs[:3]]
    return len(range(*(int(each.array()) for each in bounds if each))) if all(bounds) else costs.unknown(op)


_PLAIN_CALLS = ("func.call", "util.call", "stablehlo.composite")
_DISPATCH = Meaning("", "control", Trait.NONE)  # Its function takes other arguments than it does.
_WHOLE_NAMES: Rows = {
    **dict.fromkeys(CONSTANTS, creation.CONSTANT),
    **rows(
        f"{BLOCK} builtin.module func.func util.func util.initializer flow.executable flow.executable.export "
        "flow.dispatch.region flow.dispatch.workgroups stream.executable stream.executable.export "
        "stream.async.execute stream.cmd.execute hal.executable hal.executable.variant hal.executable.export",
        "control",
        Trait.NONE,
    ),
    **rows("scf.for", "control", Trait.NONE, iterations=_steps),
    **rows("affine.for", "control", Trait.NONE, iterations=costs.unknown),
    **rows(" ".join(LOADS), "state", Trait.NONE),
    **rows(" ".join(STORES), "state", Trait.SINK),
    **rows("util.global ml_program.global memref.global cf.assert", "data", Trait.NONE),
    **rows("affine.apply affine.min affine.max hal.buffer_view.dim", "shape"),
    **rows("sdy.sharding_constraint", "layout", rule=alike),
    # These change what is known of a type, which the file states.
    **rows("tensor.cast memref.cast", "layout"),
}
# The dialects whose words are known, each with its own rows, and whether its elementwise ops broadcast.
_DIALECTS: dict[str, tuple[Rows, bool]] = {
    "stablehlo": (stablehlo.OPS, False),
    "mhlo": (stablehlo.OPS, False),
    "tosa": (frameworks.TOSA, True),
    "torch": (frameworks.TORCH, True),
    "onnx": (frameworks.ONNX, True),
    "tfl": (frameworks.TFLITE, True),
    "tf": (rows("Select Where", "data") | rows("Max Min", "reduce"), True),
    "chlo": ({}, True),
    **{
        name: ({}, False)
        for name in (
            "arith",
            "math",
            "tensor",
            "memref",
            "vector",
            "scf",
            "cf",
            "func",
            "quant",
            "affine",
            "tt",
        )
    },
}
_IREE_TENSORS = ("flow.tensor.", "hal.tensor.", "iree_tensor_ext.dispatch.tensor.", "iree_linalg_ext.")


def meaning(kind: OpKind) -> Meaning | None:
    if kind.domain not in ("", NAMED_BY_ATTRIBUTE):
        return general.CALL if kind.domain in _PLAIN_CALLS else _DISPATCH
    if kind.name in _WHOLE_NAMES:
        return _WHOLE_NAMES[kind.name]
    dialect, _, name = kind.name.partition(".")
    if dialect == "linalg":
        return linalg.meaning(name)
    if kind.name.startswith(_IREE_TENSORS):
        found = words.OTHERS.get(kind.name.rpartition(".")[2])
        return found and found.but(rule=None)
    if dialect not in _DIALECTS:
        return None
    if dialect == "torch":  # As in torch.aten.add.Tensor.
        name, _, overload = name.partition(".")[2].partition(".")
        if overload == "t" or overload.endswith("_list"):  # It works on lists.
            name = "list_construct"
    own, broadcasts = _DIALECTS[dialect]
    word = name.removeprefix("broadcast_" if dialect == "chlo" else "").replace("_", "").lower()
    if name in own or word not in words.POINTWISE:
        return own.get(name) or words.OTHERS.get(word)
    # CHLO's ops may say which axes they broadcast along.
    rule = None if dialect == "chlo" and "broadcast_" in name else broadcast
    return words.POINTWISE[word].but(rule=rule if broadcasts else alike)
