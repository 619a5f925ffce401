"""LiteRT's interpreter."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.backend import Backend, Staged


def _stage(graph: Graph, folder: Path) -> Staged:
    from explorer.backends.litert.staging import stage

    return stage(graph, folder)


BACKEND = Backend(
    name="litert",
    requirement="ir-explorer[tflite]",
    dialects={"tflite": "default"},
    stage=_stage,
    script=Path(__file__).with_name("script.py"),
    always_fuses=False,
)
