"""The passes of onnxoptimizer."""

from pathlib import Path

from explorer.plugins.tracer import Option, Tracer

TRACER = Tracer(
    name="onnxoptimizer",
    requirement="ir-explorer[onnxoptimizer]",
    dialects=("onnx",),
    script=Path(__file__).with_name("script.py"),
    options={"passes": Option(None, "in place of the default passes")},
    offers_passes=True,
)
