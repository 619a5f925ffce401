"""A session of TensorFlow."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.backend import Backend, Staged


def _stage(graph: Graph, folder: Path) -> Staged:
    from explorer.backends.tensorflow.staging import stage

    return stage(graph, folder)


BACKEND = Backend(
    name="tensorflow",
    requirement="ir-explorer[tensorflow]",
    dialects={"tensorflow": "default", "canonical": "on request"},
    stage=_stage,
    script=Path(__file__).with_name("script.py"),
)
