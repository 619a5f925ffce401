"""Finding the row of an op. One that names no overload serves all that have none of their own."""

from contextlib import suppress

from explorer.dialects.pytorch.aliasing import out_of_place, writes_operand
from explorer.dialects.pytorch.ops import arithmetic, flow, layers, movement, numbers
from explorer.dialects.pytorch.ops.arguments import named
from explorer.dialects.pytorch.records import AUTOCAST, HIGHER_ORDER, PYTHON, QUANTIZED, WRITE_BACK, Variant
from explorer.ir.dtypes import FLOAT32
from explorer.ir.records import OpKind
from explorer.ir.types import Shape
from explorer.ops import indexing, linear
from explorer.ops.elementwise import same_shape
from explorer.ops.meaning import Meaning, Trait
from explorer.ops.op import Op, Rule, Undecided

ATEN = arithmetic.ROWS | movement.ROWS | layers.ROWS | numbers.ROWS
# Overloads that do something else than their namesakes.
_APART = frozenset({"narrow.Tensor"})
_DRAWING_IN_PLACE = frozenset({"normal", "random", "cauchy", "geometric", "log_normal"})
_QUANTIZING = {
    f"{verb}_per_{unit}": row
    for verb, row in (("quantize", linear.QUANTIZE), ("dequantize", linear.DEQUANTIZE))
    for unit in ("tensor", "channel", "channel_group", "token")
}
_OTHERS = {
    PYTHON: numbers.PYTHON_ROWS,
    HIGHER_ORDER: flow.ROWS,
    WRITE_BACK.domain: {WRITE_BACK.name: indexing.SCATTER},
    "prims": {"convert_element_type": ATEN["to"], "iota": movement.IOTA},
}


def meaning(kind: OpKind) -> Meaning | None:
    row = _OTHERS.get(kind.domain, {}).get(kind.name) if kind.domain else _aten(kind)
    if kind.domain == QUANTIZED:
        row = _quantizing(kind.name.partition(".")[0])
    if row is None or kind.version == Variant.PLAIN:
        return row
    # A family and a kernel promise what the plain op does.
    row = row.but(family="", kernel=None, traits=row.traits & ~Trait.COMMUTATIVE)
    if kind.version == Variant.DRAWING:
        return row.but(traits=Trait.RANDOM)
    return row.but(dtypes=(AUTOCAST, *row.dtypes[1:])) if kind.version == Variant.AUTOCAST else row


def _aten(kind: OpKind) -> Meaning | None:
    name, dot, overload = kind.name.partition(".")
    if kind.name in _APART or "out" in overload.lower().split("_") or name.startswith("_foreach"):
        return None
    plain = out_of_place(name)
    row = _row(plain, dot + overload) or _row(plain.removesuffix("_copy"), dot + overload)
    if not writes_operand(kind):
        return row
    if plain in _DRAWING_IN_PLACE:
        return ATEN["bernoulli"]
    if row is None or row.family in ("dropout", "relu"):
        return row
    # Its operand is not broadcast or promoted, whatever the other is.
    traits = row.traits & ~(Trait.ELEMENTWISE | Trait.COMMUTATIVE)
    return row.but(family="", rule=_kept_by(row), kernel=None, traits=traits, dtypes=(0,), operands=None)


def _row(name: str, overload: str) -> Meaning | None:
    return ATEN.get(name + overload) or ATEN.get(name)


def _kept_by(row: Meaning) -> Rule:
    def rule(op: Op) -> Shape:
        if Trait.ELEMENTWISE in row.traits:
            with suppress(Undecided):
                row.infer(op)  # For its conflicts.
        return same_shape(op)

    return rule


def _quantizing(name: str) -> Meaning | None:
    row = _QUANTIZING.get(name)
    if row is None or row.family == "quantize":
        return row
    return row.reading(
        dtype=named("output_dtype" if name.endswith(("group", "token")) else "out_dtype", FLOAT32)
    )
