"""onnxruntime's offline optimiser for transformers, which fuses attention."""

from pathlib import Path

from explorer.plugins.tracer import Option, Tracer

TRACER = Tracer(
    name="onnxruntime.transformers",
    requirement="ir-explorer[run]",
    dialects=("onnx",),
    script=Path(__file__).with_name("script.py"),
    options={
        "model_type": Option("bert", "the family whose patterns to look for, such as gpt2, vit or t5"),
        "num_heads": Option(0, "of attention; 0 reads it off the graph"),
        "hidden_size": Option(0, "0 reads it off the graph"),
        "opt_level": Option(
            -1, "of onnxruntime's own optimisers, which run first; -1 is the family's default"
        ),
    },
)
