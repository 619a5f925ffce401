"""Paddle's own dumps lack the weights that its fusions compute, so it is run again for each step."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from paddle import inference

from explorer.tracers import events

_FOLDER = Path("dumps")
# What these leave cannot be saved.
_FOR_THE_EXECUTOR = {"replace_fetch_with_shadow_output_pass", "remove_shadow_feed_pass", "inplace_pass"}


def trace(path: str, settings: dict[str, Any], passes: Sequence[str] | None) -> None:
    if (settings["device"].upper(), settings["precision"]) != ("CPU", "f32"):
        raise ValueError("it is traced on the CPU, at the program's own precision")
    _FOLDER.mkdir()
    model = Path(path)
    is_pir = model.suffix == ".json"
    events.started("an untraced run")
    logged = events.listen()
    _run(model, None)
    names = re.findall(r"Running P?IR pass \[(\w+)\]", logged())
    if not names and (passes is None or not is_pir):
        raise RuntimeError("no pass can be read from its log, so its steps are unknown")
    if is_pir:
        names = [name for name in names if name not in _FOR_THE_EXECUTOR] if passes is None else list(passes)
    elif passes is not None:  # These can only be switched off, not put in another order.
        for name in set(passes).difference(names):
            raise ValueError(f"there is no pass '{name}': choose from {', '.join(names)}")
        names = [name for name in names if name in passes]
    for count, name in enumerate(["read_model", *names]):
        events.started(name, len(names) + 1)
        events.finished(name, None, dump := _run(model, names[:count]))
    if not is_pir:  # Left alone, Paddle saves a PIR program before its last passes.
        events.untraced(dump)


def _run(model: Path, passes: Sequence[str] | None) -> Path:
    events.discard(_FOLDER)
    is_pir = model.suffix == ".json"
    config = inference.Config(str(model), str(model.with_suffix(".pdiparams")))
    config.disable_gpu()
    config.disable_mkldnn()
    config.enable_new_ir(is_pir)
    config.enable_save_optim_model(True)
    config.set_optim_cache_dir(str(_FOLDER))
    if passes is not None and is_pir:
        config.enable_custom_passes(list(passes), True)
    elif passes is not None:
        for name in set(config.pass_builder().all_passes()).difference(passes):
            config.delete_pass(name)
    inference.create_predictor(config)
    return _FOLDER / f"_optimized{model.suffix}"
