"""The passes of onnxscript's optimiser."""

from pathlib import Path

from explorer.plugins.tracer import Tracer

TRACER = Tracer(
    name="onnxscript",
    requirement="ir-explorer[onnxscript]",
    dialects=("onnx",),
    script=Path(__file__).with_name("script.py"),
    offers_passes=True,
)
