"""Loading at import what every first picture needs, since that takes longer than drawing a small model."""

from contextlib import suppress

from explorer.ir.plugins import dialect_part
from explorer.ir.records import OpKind
from explorer.ops.meaning import meaning
from explorer.passes import registry
from explorer.support.errors import PassError
from explorer.widget import widget as widget


def warm_up() -> None:
    for dialect in "onnx", "openvino":
        for part in "reader", "ops", "passes", "variables":
            dialect_part(dialect, part)
    # Port names come from a registry that fills on first use.
    len(meaning(OpKind("onnx", "Conv", "", 1)).inputs)
    with suppress(PassError):  # A package's pass that fails to load is reported when a model is opened.
        registry.available("onnx")
