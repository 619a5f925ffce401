"""onnxruntime saves a model only when it has done optimising, so it is run again for each step.

Its log says which optimisers act at a level. They are switched on one after another, in that order.
The run that is logged has the process to itself, so its times are true, and a crash names its level.
"""

from __future__ import annotations

import os
import re
import shutil
import tempfile
from collections import deque
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

from explorer.runtime.remote.serve import script
from explorer.tracers import events

_runtime = script(str(Path(__file__).parents[2] / "backends" / "onnxruntime" / "script.py"))

LEVELS = "ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_LAYOUT", "ORT_ENABLE_ALL"

# The log shows these rules as one optimiser. A name that this version lacks is ignored.
# Each has the ops that it removes, which only decide the order in which the rules are tried.
_RULE_SET = "Level1_RuleBasedTransformer"
_RULES = {
    "EliminateIdentity": "Identity", "EliminateSlice": "Slice", "UnsqueezeElimination": "Unsqueeze",
    "EliminateDropout": "Dropout", "ExpandElimination": "Expand", "CastElimination": "Cast",
    "CastChainElimination": "Cast", "PreShapeNodeElimination": "Cast", "NoopElimination": "Add Sub Mul Div",
    "DivMulFusion": "Mul", "FuseReluClip": "Relu", "GemmSumFusion": "Sum", "GemmTransposeFusion": "Transpose",
    "NotWhereFusion": "Not", "ConvAddFusion": "Add", "ConvMulFusion": "Mul",
    "ConvBNFusion": "BatchNormalization", "Pad_Fusion": "Pad",
    "MatMul_BatchNormalization_Fusion": "BatchNormalization", "LabelEncoderFusion": "LabelEncoder",
    "ClipQuantRewrite": "Clip", "ReluQuantRewrite": "Relu",
}  # fmt: skip
_LOADING = "loading alone fills in default attributes and makes Constant nodes initializers"
_OF_LEVEL = Path("level", "dump.onnx")  # It waits while those that lead up to it are made.
_MOST_THREADS = 4
_WEIGHTS_AT_ONCE = 1 << 30  # Bytes, over all threads. A run holds them two or three times.
_STAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")
_BEGUN = re.compile(r"Applying graph transformer (\S+) on step")
_ENDED = re.compile(r"GraphTransformer (\S+) modified: ([01])")


class _Survey(NamedTuple):
    seconds: dict[str, float]  # Every optimiser, over all of its turns.
    acting: list[str]
    dump: Path | None  # None if the run failed.


def trace(path: str, settings: dict[str, Any], level: str) -> None:
    wanted = "ORT_ENABLE_" + level.upper().removeprefix("ORT_ENABLE_")
    levels = [name for name in LEVELS if hasattr(onnxruntime.GraphOptimizationLevel, name)]
    if wanted not in levels:
        known = ", ".join(name.removeprefix("ORT_ENABLE_").lower() for name in levels[1:])
        raise ValueError(f"there is no level '{level}': choose from {known}")
    earlier: set[str] = set()
    for name in levels[: levels.index(wanted) + 1]:
        earlier |= _Level(path, settings, name).trace(earlier)
    events.untraced(_OF_LEVEL)  # That run had nothing switched off.


class _Level:
    def __init__(self, path: str, settings: dict[str, Any], name: str) -> None:
        self._path, self._settings, self._name = path, settings, name

    def trace(self, earlier: set[str]) -> set[str]:
        """Returns the level's optimisers. Those of `earlier` levels stay on."""
        events.started(self._name)
        start = _OF_LEVEL.read_bytes() if self._name != LEVELS[0] else b""
        survey = self._survey()
        own = [name for name in survey.seconds if name not in earlier and self._name != LEVELS[0]]
        acting = [name for name in survey.acting if name in own]
        idle = [name for name in own if name not in acting]
        is_idle = not acting and survey.dump is not None and survey.dump.read_bytes() == start
        # An optimiser that two levels share has one switch for both.
        repeats = bool(own) and self._name != LEVELS[1] and not is_idle
        offs = [{*idle, *acting[count:]} for count in range(len(acting) + 1)]
        threads = self._threads(survey.dump)
        dumps = self._run_each(offs if repeats else offs[1:], threads)
        if repeats:
            events.finished(f"{self._name}: optimisers of earlier levels", None, next(dumps))
        for name, off in zip(acting, offs[1:], strict=True):
            while idle and own.index(idle[0]) < own.index(name):
                events.finished(idle[0], survey.seconds[idle.pop(0)], None)
            events.started(name)
            dump = next(dumps)
            if name == _RULE_SET:
                self._trace_rules(off, start, dump.read_bytes(), threads)
            events.finished(name, survey.seconds[name], dump)
        for name in idle:
            events.finished(name, survey.seconds[name], None)
        events.started(self._name)
        note = _LOADING if self._name == LEVELS[0] else ""
        dump = survey.dump or self._run((), _OF_LEVEL)
        events.finished(self._name, sum(survey.seconds.values()), dump, always=True, note=note)
        return set(own)

    def _trace_rules(self, off: set[str], model: bytes, end: bytes, threads: int) -> None:
        """Switch the rules on, likeliest first, until the model is what all of them make."""
        likely = [rule for rule in _RULES if _counts(model, rule) != _counts(end, rule)]
        rules = list(dict.fromkeys([*likely, *_RULES]))
        offs = [{*off, *rules[count:]} for count in range(len(rules) + 1)]
        ahead = len(likely) + 1
        dumps = chain(self._run_each(offs[:ahead], threads), self._run_each(offs[ahead:], 0))
        for name in f"{_RULE_SET}: other rules", *rules:
            previous, dump = model, next(dumps)
            if (model := dump.read_bytes()) != previous:
                events.finished(name, None, dump)
            if model == end:
                break

    def _threads(self, dump: Path | None) -> int:
        """How many runs may be under way at once, beside the reading of a dump."""
        if dump is None or _runtime.provider_for(self._settings) != "CPUExecutionProvider":
            return 0
        size = sum(path.stat().st_size for path in dump.parent.iterdir())
        return min(os.cpu_count() or 1, _MOST_THREADS, _WEIGHTS_AT_ONCE // size)

    def _run_each(self, offs: list[set[str]], ahead: int) -> Iterator[Path]:
        """Their dumps, in order. Each lasts until the next is asked for, and `ahead` more are being made."""
        folder = Path(tempfile.mkdtemp(dir="."))
        try:
            with ThreadPoolExecutor(max(ahead, 1)) as pool:
                runs = (
                    pool.submit(self._run, off, folder / str(at) / "dump.onnx") for at, off in enumerate(offs)
                )
                begun = deque(islice(runs, ahead))
                for _ in offs:
                    begun.extend(islice(runs, 1))
                    yield (dump := begun.popleft().result())
                    events.discard(dump.parent)
        finally:
            shutil.rmtree(folder)

    def _survey(self) -> _Survey:
        """If it fails, the optimiser under way counts as acting, and will fail again in its turn."""
        logged, dump = events.listen(), None
        with suppress(Exception):
            dump = self._run((), _OF_LEVEL, verbose=True)
        survey, last, begun = _Survey({}, [], dump), None, None
        for line in logged().splitlines():
            if (stamp := _STAMP.search(line)) is None:
                continue
            now = datetime.fromisoformat(stamp[0])
            if found := _BEGUN.search(line):
                begun = found[1]
            elif found := _ENDED.search(line):
                name, begun = found[1], None
                survey.seconds[name] = survey.seconds.get(name, 0) + (now - (last or now)).total_seconds()
                if found[2] == "1" and name not in survey.acting:
                    survey.acting.append(name)
            last = now
        if dump is None and begun and begun not in survey.acting:
            survey.seconds.setdefault(begun, 0)
            survey.acting.append(begun)
        if dump is not None and not survey.seconds and self._name != LEVELS[0]:
            raise RuntimeError("no optimiser can be read from its log, so its steps are unknown")
        return survey

    def _run(self, off: Collection[str], dump: Path, verbose: bool = False) -> Path:
        dump.parent.mkdir(exist_ok=True)
        events.discard(dump.parent)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, self._name)
        options.log_severity_level = 0 if verbose else 4
        options.intra_op_num_threads = 1
        options.optimized_model_filepath = str(dump)
        for key, value in {
            "optimized_model_external_initializers_file_name": "dump.data",
            "optimized_model_external_initializers_min_size_in_bytes": "4097",
            "disable_prepacking": "1",
        }.items():
            options.add_session_config_entry(f"session.{key}", value)
        for library in self._settings["extensions"]:
            options.register_custom_ops_library(library)
        provider = _runtime.provider_for(self._settings)
        session = onnxruntime.InferenceSession(
            self._path, options, [provider], disabled_optimizers=set(off), enable_fallback=False
        )
        _runtime.check_loaded(session, provider)
        return dump


def _counts(model: bytes, rule: str) -> list[int]:
    """How often each op that the rule removes is a node's `op_type`, which is field 4."""
    return [model.count(bytes([4 << 3 | 2, len(op)]) + op.encode()) for op in _RULES[rule].split()]
