"""Paddle's own dumps lack the weights that its fusions compute, so it is run again for each step."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from paddle import inference

from explorer.session.tracing.scripts import events

_FOLDER = Path("dumps")
_DUMP = _FOLDER / "_optimized.pdmodel"


def trace(path: str, settings: object, passes: Sequence[str] | None) -> None:
    _FOLDER.mkdir()
    names = _config(path).pass_builder().all_passes() if passes is None else list(passes)
    for count, name in enumerate(["read_model", *names]):
        events.started(name, len(names) + 1)
        events.finished(name, None, _run(path, names[:count]))
    events.untraced(_DUMP)  # The last run was of every pass.


def _run(path: str, passes: Sequence[str]) -> Path:
    events.discard(_FOLDER)
    config = _config(path)
    config.pass_builder().set_passes(list(passes))
    config.enable_save_optim_model(True)
    config.set_optim_cache_dir(str(_FOLDER))
    inference.create_predictor(config)
    return _DUMP


def _config(path: str) -> inference.Config:
    config = inference.Config(path, str(Path(path).with_suffix(".pdiparams")))
    config.disable_gpu()
    config.disable_mkldnn()
    config.disable_glog_info()
    config.enable_new_ir(False)
    return config
