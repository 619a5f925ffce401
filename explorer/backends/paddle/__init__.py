"""Paddle's predictor."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.backend import Backend, Staged


def _stage(graph: Graph, folder: Path) -> Staged:
    from explorer.backends.paddle.staging import stage

    return stage(graph, folder)


BACKEND = Backend(
    name="paddle",
    requirement="ir-explorer[paddle]",
    dialects={"paddle": "default"},
    stage=_stage,
    script=Path(__file__).with_name("script.py"),
)
