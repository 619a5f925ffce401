"""The graph optimisers of onnxruntime."""

from pathlib import Path

from explorer.plugins.tracer import Option, Tracer

TRACER = Tracer(
    name="onnxruntime",
    requirement="ir-explorer[run]",
    dialects=("onnx",),
    script=Path(__file__).with_name("script.py"),
    options={"level": Option("all", "stop after basic, extended, layout or all")},
)
