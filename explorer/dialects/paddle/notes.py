"""What a Paddle program says beside the computation: scopes, call stacks and quantisation."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np

from explorer.dialects.paddle.legacy import attributes
from explorer.dialects.paddle.pir.reading import SCOPE
from explorer.dialects.paddle.records import OpMeta
from explorer.ir.graph import GraphReader
from explorer.ir.provenance import Place, Provenance, metas_of, path_scope, traceback_frames
from explorer.ir.quantization import Quantization, numbers, quantization, stated_quantization
from explorer.ir.records import Node, ValueId

_SCOPES = (SCOPE, "op_namescope")


def _said(node: Node, wanted: Container[str]) -> dict[str, Any]:
    said: dict[str, Any] = {}
    for record, _ in reversed(metas_of(node, OpMeta)):
        if not isinstance(record, dict):
            said |= {each.name: attributes.decode(each) for each in record.attrs if each.name in wanted}
        elif record["#"] != "p":
            said |= {each["N"]: each["AT"]["D"] for each in record["A"] if each["N"] == SCOPE}
    return said


def place(node: Node) -> Place | None:
    said = _said(node, _SCOPES)
    scope = next(filter(None, (path_scope(str(said.get(name, ""))) for name in _SCOPES)), ())
    # An op goes by its result's name, and the dots in `conv2d_0.tmp_1` part no scopes.
    return None if "/" in node.name and not scope else Place(scope)


def provenance(node: Node) -> Provenance:
    said = _said(node, attributes.HIDDEN)
    if isinstance(stack := said.get("op_callstack"), tuple):
        entries = list(map(str, stack))
        # Paddle 1 has a whole frame in each entry, innermost first. Later versions have a line.
        is_reversed = all(each.endswith("\n") for each in entries)
        said["op_callstack"] = "".join(reversed(entries)) if is_reversed else "\n".join(entries)
    metadata = {name: str(each) for name, each in said.items()}
    return Provenance(metadata, traceback_frames(metadata.get("op_callstack", "")), *place(node) or ())


def quantization_of(graph: GraphReader, value: ValueId) -> Quantization | None:
    """Paddle's Scale is the real number that the largest code stands for. Its kernels ignore ZeroPoint."""

    def stated_by(node: Node) -> Iterator[Quantization | None]:
        codes = {"quantize_linear": node.outputs, "dequantize_linear": node.inputs}.get(node.op, ())
        if value in codes[:1] and len(node.inputs) > 1 and not node.attrs.get("only_observer"):
            limit, bits = numbers(graph, node.inputs[1]), node.attrs.get("bit_length", 8)
            largest = node.attrs.get("qmax", 2 ** (bits - 1) - 1) if bits in range(2, 33) else 0
            scale = limit / largest if limit is not None and largest else None
            yield quantization(scale, np.zeros((), np.int32), node.attrs.get("quant_axis", 0))

    return stated_quantization(graph, value, stated_by)
