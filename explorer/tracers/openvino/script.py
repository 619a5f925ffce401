"""OpenVINO dumps the model, weights and all, after every pass. Each dump is consumed as it appears.

Dumping revalidates the model, which can change what later passes do, so no dump is filtered out.
Instead, a first run finds the passes that claim to act, and the others' weights go to the null device.
If one of those acts after all, the next whole dump stands in for its own; failing that, the run is repeated.
"""

from __future__ import annotations

import hashlib
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from explorer.runtime.remote.serve import script
from explorer.tracers import events

_JOB = str(Path(__file__).with_name("openvino_job.py"))
_FOLDER, _PROFILE, _ERRORS = Path("dumps"), Path("profile.csv"), Path("errors.log")
_DUMP_NAME = re.compile(r"(\D+\d+)_(\d{3,})_(.*)\.xml")
_NOTES, _OFFSETS = re.compile(rb"<rt_info>.*?</rt_info>\s*", re.DOTALL), re.compile(rb' offset="\d+"')
_SOURCE_TRAIL = re.compile(r"(Exception from|Check '.*?' failed at) \S+:\d+:?\s*")
_CHEAP_BYTES = 8 << 20  # Below this, writing every dump's weights costs less than risking a second run.
_RELAXING = (
    "MOCTransformations sets the sizes of inputs and variables aside here, and restores them at its end"
)
_POLL_SECONDS = 0.002
_VALIDATE = "ov::pass::Validate"  # The pass that comes and goes.


class _Pass(NamedTuple):
    name: str
    manager: str
    seconds: float | None
    claims_change: bool

    @property
    def title(self) -> str:
        name = self.name.rpartition("::")[2]
        return f"{name} in {self.manager}" if self.manager and name in ("unnamed", "GraphRewrite") else name


class _Dump(NamedTuple):
    number: int
    model: str  # Bodies and fused kernels are models too, and go through passes of their own.
    name: str
    path: Path

    @property
    def weights(self) -> Path:
        return self.path.with_suffix(".bin")


class _PassRun(NamedTuple):
    dump: _Dump
    known: _Pass
    following: _Pass | None
    changed: bool  # In anything but the values of weights.
    has_weights: bool


def trace(files: str | list[str], settings: dict[str, Any], **options: Any) -> None:
    if options["stage"] not in ("offline", "cpu"):
        raise ValueError(f"there is no stage {options['stage']!r}: choose from offline, cpu")
    if options["stage"] == "cpu" and settings["device"].upper() != "CPU":
        raise ValueError(f"the stage 'cpu' compiles for the CPU, not for {settings['device']!r}")
    if importlib.util.find_spec("openvino") is None:
        raise ModuleNotFoundError(name="openvino")
    _FOLDER.mkdir()
    _Trace({"files": [files] if isinstance(files, str) else files, **settings, **options}).run()


class _Plan:
    """The passes that a run is expected to make. With dumps on, OpenVINO may add or skip a few."""

    def __init__(self, passes: list[_Pass]) -> None:
        self.passes = passes
        self._places: dict[str, list[int]] = {}
        for place, each in reversed(list(enumerate(passes))):
            self._places.setdefault(each.name, []).append(place)

    def take(self, name: str) -> int | None:
        """The place of the next run of this pass."""
        places = self._places.get(name)
        return places.pop() if places else None


class _Trace:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._reported: list[_Dump] = []
        self._last_change = 0
        self._is_large = False

    def run(self) -> None:
        events.started("read_model")
        read = _FOLDER / "dump.xml"
        with _running(self._job, "before") as process:
            if process.wait() == script(_JOB).REFUSED or (process.returncode and not _is_whole(read)):
                raise RuntimeError(_crash_message(process))
        self._is_large = read.with_suffix(".bin").stat().st_size > _CHEAP_BYTES and sys.platform != "win32"
        events.finished("read_model", None, read)
        plan = self._follow(_Plan(_profile()))
        while plan is not None:
            plan = self._follow(plan)
            self._is_large = False  # A run that does not repeat itself gets all of its weights.
        if not self._reported:
            raise RuntimeError("it wrote no dump that can be read, so its steps are unknown")
        events.started("an untraced run")
        self._run_untraced()

    def _follow(self, plan: _Plan) -> _Plan | None:
        """Report passes until one acts and its weights cannot be had. Then returns a better plan."""
        seen: list[_Pass] = []
        waiting: list[_PassRun] = []  # From a change without weights on.
        weights, lost = -1, False
        events.started(plan.passes[0].title if plan.passes else "its first pass", len(plan.passes) + 1)
        with _running(self._job, dumps="true") as process:
            for ran in _pass_runs(process, plan, self._is_large):
                is_new = ran.dump.number >= len(self._reported)
                acts = ran.changed or ran.known.claims_change
                seen.append(ran.known._replace(claims_change=is_new and acts))
                lost |= bool(waiting) and acts
                if lost or not is_new:
                    continue
                waiting.append(ran)
                if ran.has_weights:
                    # Nothing has changed since the first that waits, so this is its dump too.
                    was, weights = weights, _checksum(ran.dump.weights)
                    first = waiting.pop(0)
                    self._report(first, ran.dump.path if first.changed or was != weights else None)
                elif waiting[0].changed:
                    _undivert(ran.dump.number + 2)  # The very next dump has already begun.
                    continue
                for each in waiting:
                    self._report(each, None)
                waiting = []
            if process.wait() and not (lost or waiting):
                raise RuntimeError(_crash_message(process))
        return _Plan(seen) if lost or waiting else None

    def _report(self, ran: _PassRun, dump: Path | None) -> None:
        """Times are those of the first run: here they would include dumps and pauses."""
        is_first = not self._reported and self._job["stage"] == "offline" and not self._job["smart_reshape"]
        events.finished(ran.known.title, ran.known.seconds, dump, note=_RELAXING if is_first else "")
        if dump is not None:
            self._last_change = len(self._reported)
        self._reported.append(ran.dump)
        events.started(ran.following.title if ran.following else f"the pass after {ran.known.title}")

    def _run_untraced(self) -> None:
        """A compiled model cannot be saved, so there one dump is asked for, once nothing changes any more."""
        if self._job["stage"] == "offline":
            name, save = None, "after"
        else:
            dumps = self._reported
            late = [dump.name for dump in dumps[self._last_change :] if dump.model == dumps[0].model]
            alone = [name for name in late if sum(name in each.name for each in dumps) == 1]
            if not alone:
                return
            name, save = alone[-1], None
        with _running(self._job, save, name) as process:
            if process.wait():
                raise RuntimeError(_crash_message(process))
            for path in _FOLDER.glob("*.xml"):
                events.untraced(path)


@contextmanager
def _running(
    job: dict[str, Any], save: str | None = None, dumps: str | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    events.discard(_FOLDER)
    _PROFILE.write_bytes(b"")
    environment = {"OV_ENABLE_PROFILE_PASS": str(_PROFILE.absolute())}
    if dumps:
        environment["OV_ENABLE_SERIALIZE_TRACING"] = dumps
    command = [sys.executable, _JOB, json.dumps({**job, "save": save, "environment": environment})]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OV_ENABLE_")}
    with _ERRORS.open("wb") as errors:
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=errors, cwd=_FOLDER, env=inherited
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _pass_runs(process: subprocess.Popen[bytes], plan: _Plan, diverts: bool) -> Iterator[_PassRun]:
    """A dump is deleted when the next is asked for."""
    main, outline = "", b""  # The main model's name, and a hash of its XML.
    shift = None  # How far the dumps' numbers are ahead of the plan.
    for dump in _dumps(process):
        main, place, last = main or dump.model, plan.take(dump.name), outline
        known, following = _Pass(dump.name, "", None, False), None
        if place is not None:
            known, following = plan.passes[place], next(iter(plan.passes[place + 1 :]), None)
            if diverts and dump.name != _VALIDATE and shift != dump.number - place:
                shift = dump.number - place
                _divert(main, plan.passes, place + 1, shift)
        if dump.model == main:
            outline = hashlib.sha256(_OFFSETS.sub(b"", _NOTES.sub(b"", dump.path.read_bytes()))).digest()
        yield _PassRun(dump, known, following, last != outline, dump.model == main and dump.weights.is_file())
        for path in dump.path, dump.weights:
            path.unlink(missing_ok=True)


def _dumps(process: subprocess.Popen[bytes]) -> Iterator[_Dump]:
    """Each dump once it is complete, which it is when the next begins. The process waits for large ones."""
    while True:
        ended = process.poll() is not None
        found = sorted(
            _Dump(int(parts[2]), parts[1], parts[3], _FOLDER / name)
            for name in os.listdir(_FOLDER)
            if (parts := _DUMP_NAME.fullmatch(name))
        )
        if ended:
            yield from (dump for dump in found if _is_whole(dump.path))
            return
        if len(found) < 2:
            time.sleep(_POLL_SECONDS)
            continue
        if sys.platform == "win32" or (len(found) == 2 and not found[0].weights.is_file()):
            yield found[0]
        else:
            process.send_signal(signal.SIGSTOP)
            yield from found[:-1]
            process.send_signal(signal.SIGCONT)


def _divert(model: str, passes: list[_Pass], start: int, shift: int) -> None:
    """Send to the null device the weights that will follow passes that claim no change."""
    for place, each in enumerate(passes[start:-1], start):
        if not each.claims_change:
            with suppress(FileExistsError):  # Already being written; no harm but the time.
                (_FOLDER / f"{model}_{place + shift:03}_{each.name}.bin").symlink_to(os.devnull)


def _undivert(number: int) -> None:
    for link in _FOLDER.glob(f"*_{number:03}_*.bin"):
        if link.is_symlink():
            link.unlink()


def _is_whole(path: Path) -> bool:
    return path.exists() and path.read_bytes().rstrip().endswith(b"</net>")


def _checksum(path: Path) -> int:
    total = 0
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(1 << 18):
            total = zlib.crc32(chunk, total)
    return total


def _profile() -> list[_Pass]:
    rows = (line.split(";") for line in _PROFILE.read_text(errors="replace").splitlines())
    return [
        _Pass(row[1], row[2], int(row[3]) / 1e9, row[4] == "1")
        for row in rows
        if row[0] == "t" and len(row) == 5
    ]


def _crash_message(process: subprocess.Popen[bytes]) -> str:
    said = "".join(_ERRORS.read_text(errors="replace").strip().splitlines()[-1:])
    if (number := -process.returncode) > 0:
        return f"it was stopped by signal {number} ({signal.strsignal(number)}) {said}"
    return _SOURCE_TRAIL.sub("", said) or f"it exited with code {process.returncode}"
