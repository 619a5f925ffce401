"""Runs in the worker: a model on OpenVINO as it is deployed, variables and all, with its counters on."""

from __future__ import annotations

import itertools
from pathlib import Path
from typing import Any

from explorer.runtime.remote.serve import script

_runtime = script(str(Path(__file__).with_name("script.py")))
_AVERAGING = "CPU", "GPU"  # Their counters give the mean of all runs so far.

version = _runtime.version


class Profiled:
    def __init__(self, model: dict[str, Any], settings: dict[str, Any]) -> None:
        self._core = _runtime.core_with(tuple(settings["extensions"]))
        self._device = settings["device"].upper()
        self._precision = settings["precision"]
        self._counts: list[dict[str, float]] = []
        with _runtime.plain_errors():
            self._options = _runtime.configuration(self._core, self._device, settings)
            self._network, self._read, self._weights = _runtime.read(self._core, model)
            self._compile(True)

    def _compile(self, is_counting: bool) -> None:
        compiled = self._core.compile_model(
            self._network, self._device, {**self._options, "PERF_COUNT": is_counting}
        )
        if self._precision is not None:
            _runtime.check_precision(compiled, self._device, self._precision)
        self._compiled, self._request = compiled, compiled.create_infer_request()
        self._types = [port.get_element_type() for port in compiled.inputs]

    def reset(self) -> None:
        self._request.reset_state()

    def run(self, inputs: list[Any]) -> None:
        with _runtime.plain_errors():
            _runtime.infer(self._request, [inputs[place] for place in self._read], self._types)

    def state_shapes(self) -> dict[str, list[int]]:
        return {each.name: list(each.state.shape) for each in self._request.query_state()}

    def note(self) -> None:
        self._counts.append(
            {each.node_name: each.real_time.total_seconds() for each in self._request.profiling_info}
        )

    def report(self) -> dict[str, Any]:
        devices = [each.partition(".")[0] for each in self._compiled.get_property("EXECUTION_DEVICES")]
        layers = []
        for node in self._compiled.get_runtime_model().get_ordered_ops():
            name, told = (
                node.get_friendly_name(),
                {key: each.astype(str) for key, each in node.get_rt_info().items()},
            )
            seconds = [counts.get(name, 0.0) for counts in self._counts]
            if set(devices) <= set(_AVERAGING):
                sums = [0.0, *(mean * count for count, mean in enumerate(seconds, 1))]
                seconds = [max(now - was, 0.0) for was, now in itertools.pairwise(sums)]
            sources = [each.get_node().get_friendly_name() for each in node.input_values()]
            layers.append({**told, "name": name, "seconds": seconds, "sources": sources})
        if devices != ["CPU"]:  # There the counters are two readings of the clock, and are lost in the noise.
            with _runtime.plain_errors():
                self._compile(False)
        return {"layers": layers, "device": ",".join(devices)}


load = Profiled
