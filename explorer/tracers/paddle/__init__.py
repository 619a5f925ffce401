"""Paddle's inference passes."""

from pathlib import Path

from explorer.plugins.tracer import Option, Tracer

TRACER = Tracer(
    name="paddle",
    requirement="ir-explorer[paddle]",
    dialects=("paddle",),
    script=Path(__file__).with_name("script.py"),
    options={"passes": Option(None, "in place of the default passes")},
    keeps_names=False,
)
