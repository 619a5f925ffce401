"""torch's own operators, called one by one on the CPU."""

from pathlib import Path

from explorer.ir.graph import Graph
from explorer.plugins.backend import Backend, Staged


def _stage(graph: Graph, folder: Path) -> Staged:
    from explorer.backends.pytorch.staging import stage

    return stage(graph)


BACKEND = Backend(
    name="pytorch",
    requirement="ir-explorer[torch]",
    dialects={"pytorch": "default"},
    stage=_stage,
    script=Path(__file__).with_name("script.py"),
)
