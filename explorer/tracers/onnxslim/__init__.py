"""The rounds of onnxslim."""

from pathlib import Path

from explorer.plugins.tracer import Tracer

TRACER = Tracer(
    name="onnxslim",
    requirement="ir-explorer[onnxslim]",
    dialects=("onnx",),
    script=Path(__file__).with_name("script.py"),
)
