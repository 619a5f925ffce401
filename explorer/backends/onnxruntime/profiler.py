"""Runs in the worker: a model on onnxruntime as it is deployed, with its profiler on until the report."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import onnxruntime

from explorer.runtime.remote.serve import script

_runtime = script(str(Path(__file__).with_name("script.py")))
_INTERPRETING = (
    "CPUExecutionProvider",
    "CUDAExecutionProvider",
)  # A model that others compile cannot be saved.

version = _runtime.version


class Profiled:
    def __init__(self, model: dict[str, Any], settings: dict[str, Any]) -> None:
        folder, options = Path(settings["folder"]), onnxruntime.SessionOptions()
        settings = {**settings, "precision": settings["precision"] or "f32"}
        options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
        options.intra_op_num_threads = settings["threads"] or 0
        # Idle threads would go on spinning, and slow whatever is timed next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._graph = folder / "kernels.onnx" if _runtime.provider_for(settings) in _INTERPRETING else None
        if self._graph is not None:
            options.optimized_model_filepath = str(self._graph)
            options.add_session_config_entry(
                "session.optimized_model_external_initializers_file_name", "kernels.data"
            )
        self._session = _runtime.open_session(model, settings, options)
        self.run = _runtime.runner(self._session, model)

    def reset(self) -> None:
        """Its models have no state."""

    def state_shapes(self) -> dict[str, list[int]]:
        return {}

    def note(self) -> None:
        """Its profiler keeps every run."""

    def report(self) -> dict[str, str | None]:
        return {"events": self._session.end_profiling(), "graph": self._graph and str(self._graph)}


load = Profiled
