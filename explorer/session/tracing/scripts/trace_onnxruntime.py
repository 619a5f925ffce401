"""onnxruntime saves a model only when it has done optimising, so it is run again for each step.

Its log says which optimisers act at a level. They are switched on one after another, in that order.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

from explorer.session.tracing.scripts import events

LEVELS = "ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_LAYOUT", "ORT_ENABLE_ALL"

# The log shows these as one optimiser. A name that this version lacks is ignored.
_RULE_SET = "Level1_RuleBasedTransformer"
_RULES = (
    "EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout", "ExpandElimination",
    "CastElimination", "CastChainElimination", "PreShapeNodeElimination", "NoopElimination", "DivMulFusion",
    "FuseReluClip", "GemmSumFusion", "GemmTransposeFusion", "NotWhereFusion", "ConvAddFusion",
    "ConvMulFusion", "ConvBNFusion", "Pad_Fusion", "MatMul_BatchNormalization_Fusion", "LabelEncoderFusion",
    "ClipQuantRewrite", "ReluQuantRewrite",
)  # fmt: skip
_LOADING = "loading alone fills in default attributes and makes Constant nodes initializers"
_DUMP = Path("dump.onnx")
_STAMP = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}")
_BEGUN = re.compile(r"Applying graph transformer (\S+) on step")
_ENDED = re.compile(r"GraphTransformer (\S+) modified: ([01])")


class _Survey(NamedTuple):
    seconds: dict[str, float]  # Every optimiser, over all of its turns.
    acting: list[str]


def trace(path: str, settings: dict[str, Any], level: str) -> None:
    wanted = "ORT_ENABLE_" + level.upper().removeprefix("ORT_ENABLE_")
    levels = [name for name in LEVELS if hasattr(onnxruntime.GraphOptimizationLevel, name)]
    if wanted not in levels:
        known = ", ".join(name.removeprefix("ORT_ENABLE_").lower() for name in levels[1:])
        raise ValueError(f"there is no level '{level}': choose from {known}")
    earlier: set[str] = set()
    for name in levels[: levels.index(wanted) + 1]:
        earlier |= _Level(path, settings, name).trace(earlier)
    events.untraced(_DUMP)  # A level's last run has nothing switched off.


class _Level:
    def __init__(self, path: str, settings: dict[str, Any], name: str) -> None:
        self._path, self._settings, self._name = path, settings, name

    def trace(self, earlier: set[str]) -> set[str]:
        """Returns the level's optimisers. Those of `earlier` levels stay on."""
        events.started(self._name)
        survey = self._survey()
        own = [name for name in survey.seconds if name not in earlier and self._name != LEVELS[0]]
        off, acting = set(own), [name for name in survey.acting if name in own]
        idle = [name for name in own if name not in acting]
        if own and self._name != LEVELS[1]:
            # An optimiser that two levels share has one switch for both.
            events.finished(f"{self._name}: optimisers of earlier levels", None, self._run(off))
        for name in acting:
            while idle and own.index(idle[0]) < own.index(name):
                events.finished(idle[0], survey.seconds[idle.pop(0)], None)
            events.started(name)
            off.remove(name)
            if name == _RULE_SET:
                self._trace_rules(off)
            events.finished(name, survey.seconds[name], self._run(off))
        for name in idle:
            events.finished(name, survey.seconds[name], None)
        events.started(self._name)
        note = _LOADING if self._name == LEVELS[0] else ""
        events.finished(self._name, sum(survey.seconds.values()), self._run(()), always=True, note=note)
        return set(own)

    def _trace_rules(self, off: set[str]) -> None:
        def run(count: int) -> Path:
            return self._run({*off, *_RULES[count:]})

        for count in events.turning_points(
            len(_RULES), lambda count: hashlib.sha256(run(count).read_bytes()).digest()
        ):
            events.finished(_RULES[count - 1], None, run(count))

    def _survey(self) -> _Survey:
        """If it fails, the optimiser under way counts as acting, and will fail again in its turn."""
        offset, failed = events.LOG.stat().st_size, False
        try:
            self._run((), verbose=True)
        except Exception:
            failed = True
        with events.LOG.open("rb") as file:
            file.seek(offset)
            lines = file.read().decode(errors="replace").splitlines()
        survey, last, begun = _Survey({}, []), None, None
        for line in lines:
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
        if failed and begun and begun not in survey.acting:
            survey.seconds.setdefault(begun, 0)
            survey.acting.append(begun)
        return survey

    def _run(self, off: Collection[str], verbose: bool = False) -> Path:
        events.discard(Path(), "dump.*")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, self._name)
        options.log_severity_level = 0 if verbose else 4
        options.intra_op_num_threads = 1
        options.optimized_model_filepath = str(_DUMP)
        for key, value in {
            "optimized_model_external_initializers_file_name": "dump.data",
            "optimized_model_external_initializers_min_size_in_bytes": "4097",
            "disable_prepacking": "1",
        }.items():
            options.add_session_config_entry(f"session.{key}", value)
        for library in self._settings["extensions"]:
            options.register_custom_ops_library(library)
        onnxruntime.InferenceSession(
            self._path, options, ["CPUExecutionProvider"], disabled_optimizers=set(off), enable_fallback=False
        )
        return _DUMP
