"""Runs in the worker: a compiler of toy models, which writes a log of its own."""

import json
import os
import runpy
from pathlib import Path
from typing import Any

PASSES = runpy.run_path(str(Path(__file__).with_name("compiler.py")))["PASSES"]


def trace(path: str, settings: dict[str, Any], passes: list[str] | None, dumps: str) -> None:
    model = json.loads(Path(path).read_bytes())
    with open(dumps, "w", buffering=1) as log:
        print("toy after load:", json.dumps(model), file=log)
        for name in passes or ["drop_copies", "drop_copies", "cancel_negations"]:
            if name == "crash":
                os._exit(3)
            if name == "lower":
                print("toy failed lower:", model["nodes"][-1][2], file=log)
                return
            PASSES[name](model)
            print(f"toy after {name}:", json.dumps(model), file=log)
