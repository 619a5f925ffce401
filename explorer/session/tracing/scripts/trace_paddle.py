"""Paddle's own dumps lack the weights that its fusions compute, so it is run again for each step."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from paddle import inference

from explorer.session.tracing.scripts import events

_FOLDER = Path("dumps")


def trace(path: str, settings: object, passes: Sequence[str] | None) -> None:
    _FOLDER.mkdir()
    model = Path(path)
    if passes is None:
        events.started("an untraced run")
        _run(model, None)
        # A PIR program is saved before the last passes, which prepare it for one executor.
        log = events.LOG.read_text(errors="replace").partition("Optimized model saved")[0]
        passes = re.findall(r"Running P?IR pass \[(\w+)\]", log)
    for count, name in enumerate(["read_model", *passes]):
        events.started(name, len(passes) + 1)
        events.finished(name, None, dump := _run(model, passes[:count]))
    events.untraced(dump)  # The last run was of every pass.


def _run(model: Path, passes: Sequence[str] | None) -> Path:
    events.discard(_FOLDER)
    config, is_pir = (
        inference.Config(str(model), str(model.with_suffix(".pdiparams"))),
        model.suffix == ".json",
    )
    config.disable_gpu()
    config.disable_mkldnn()
    config.enable_new_ir(is_pir)
    if passes is not None and is_pir:
        config.enable_custom_passes(list(passes), True)
    elif passes is not None:
        config.pass_builder().set_passes(list(passes))
    config.enable_save_optim_model(True)
    config.set_optim_cache_dir(str(_FOLDER))
    inference.create_predictor(config)
    return _FOLDER / f"_optimized{model.suffix}"
