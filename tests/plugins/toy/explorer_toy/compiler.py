"""Runs in the worker: a compiler of toy models, which reports each of its passes."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from explorer.tracers import events

Model = dict[str, Any]


def bypass(model: Model, sources: dict[str, str]) -> None:
    """Let the readers of these values read their sources, and drop what is then unused."""
    for node in model["nodes"]:
        node[1] = [sources.get(name, name) for name in node[1]]
    used = set(model["outputs"])
    for _, operands, result in reversed(model["nodes"]):
        used.update(operands if result in used else ())
    model["nodes"] = [node for node in model["nodes"] if node[2] in used]


def operands_of(model: Model, wanted: str) -> dict[str, str]:
    return {result: operands[0] for op, operands, result in model["nodes"] if op == wanted}


def drop_copies(model: Model) -> None:
    bypass(model, operands_of(model, "copy"))


def cancel_negations(model: Model) -> None:
    negated = operands_of(model, "minus")
    bypass(model, {result: negated[source] for result, source in negated.items() if source in negated})


def drop_ramps(model: Model) -> None:
    model["nodes"] = [["copy" if op == "ramp" else op, *rest] for op, *rest in model["nodes"]]


PASSES: dict[str, Callable[[Model], None]] = {
    each.__name__: each for each in (drop_copies, cancel_negations, drop_ramps)
}


def dump(model: Model) -> Path:
    path = Path("dump.toy").absolute()
    path.write_text(json.dumps(model))
    return path


def trace(path: str, settings: dict[str, Any], careless: bool) -> None:
    model = json.loads(Path(path).read_bytes())
    names = ["drop_copies", "cancel_negations", "drop_copies", *["drop_ramps"] * careless]
    for name in names:
        events.started(name, len(names))
        start = time.perf_counter()
        PASSES[name](model)
        events.finished(name, time.perf_counter() - start, dump(model))


def apply(path: str, settings: dict[str, Any], name: str) -> str:
    if name not in PASSES:
        raise ValueError(f"toyc has no pass '{name}'; try {', '.join(PASSES)}")
    model = json.loads(Path(path).read_bytes())
    PASSES[name](model)
    return str(dump(model))
