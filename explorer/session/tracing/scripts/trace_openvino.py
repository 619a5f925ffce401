"""OpenVINO dumps the model, weights and all, after every pass. Each dump is consumed as it appears.

Dumping revalidates the model, which can change what later passes do, so no dump is filtered out.
Instead, a first run finds the passes that claim to act, and the others' weights go to the null device.
If one of those turns out to have acted, the run is repeated with its weights.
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
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from explorer.session.tracing.scripts import events

_JOB = Path(__file__).with_name("openvino_job.py")
_FOLDER, _PROFILE, _ERRORS = Path("dumps"), Path("profile.csv"), Path("errors.log")
_DUMP_NAME = re.compile(r"(\D+\d+)_(\d{3,})_(.*)\.xml")
_INCIDENTAL = re.compile(rb'<rt_info>.*?</rt_info>\s*| offset="\d+"', re.DOTALL)
_SOURCE_TRAIL = re.compile(r"(Exception from|Check '.*?' failed at) \S+:\d+:?\s*")
_CHEAP_BYTES = 8 << 20  # Below this, writing every dump's weights costs less than risking a second run.
_POLL_SECONDS = 0.002


class _Pass(NamedTuple):
    name: str
    manager: str
    seconds: float
    claims_change: bool

    @property
    def title(self) -> str:
        name = self.name.rpartition("::")[2]
        return f"{name} in {self.manager}" if name in ("unnamed", "GraphRewrite") else name


class _Dump(NamedTuple):
    number: int
    model: str  # Bodies and fused kernels are models too, and go through passes of their own.
    name: str
    path: Path


def trace(files: list[str], settings: dict[str, Any], **options: Any) -> None:
    if options["stage"] not in ("offline", "cpu"):
        raise ValueError(f"there is no stage {options['stage']!r}: choose from offline, cpu")
    if importlib.util.find_spec("openvino") is None:
        raise ModuleNotFoundError(name="openvino")
    _FOLDER.mkdir()
    _Trace({"files": files, **settings, **options}).run()


class _Trace:
    def __init__(self, job: dict[str, Any]) -> None:
        self._job = job
        self._expected: list[_Pass] = []
        self._reported: list[_Dump] = []
        self._last_change = 0

    def run(self) -> None:
        events.started("read_model")
        read = _FOLDER / "dump.xml"
        with _running(self._job, "before") as process:
            if process.wait() and not _is_whole(read):
                raise RuntimeError(_last_words(process))
        self._expected = _profile()
        is_large = read.with_suffix(".bin").stat().st_size > _CHEAP_BYTES and sys.platform != "win32"
        events.finished("read_model", None, read)
        quiet = {number for number, each in enumerate(self._expected[:-1]) if not each.claims_change}
        quiet = quiet - {0} if is_large else set()
        while missed := self._follow(quiet):
            quiet = (quiet | set(range(1, len(self._reported)))) - missed
        events.started("an untraced run")
        self._run_untraced()

    def _follow(self, weightless: Collection[int]) -> set[int]:
        """Report the passes up to the first that acted without leaving its weights. Returns all such."""
        missed: set[int] = set()
        main, outline, weights = "", b"", -1
        with _running(self._job, dumps="true") as process:
            for dump in _dumps(process):
                if not main:
                    main = dump.model
                    self._divert(main, weightless)
                binary, changed = dump.path.with_suffix(".bin"), False
                if dump.model == main:
                    last, outline = (
                        outline,
                        hashlib.sha256(_INCIDENTAL.sub(b"", dump.path.read_bytes())).digest(),
                    )
                    changed = last != outline
                if missed or dump.number < len(self._reported):
                    weights = -1
                elif dump.model == main and not binary.is_symlink():
                    was, weights = weights, _checksum(binary)
                    self._report(dump, changed or was != weights)
                elif not changed:
                    self._report(dump, False)
                if changed and dump.number >= len(self._reported):
                    missed.add(dump.number)
                for path in dump.path, binary:
                    path.unlink(missing_ok=True)
            if process.wait() and not missed:
                raise RuntimeError(_last_words(process))
        return missed

    def _divert(self, model: str, numbers: Collection[int]) -> None:
        for number in numbers:
            with suppress(FileExistsError):  # Already written; no harm but the time.
                (_FOLDER / f"{model}_{number:03}_{self._expected[number].name}.bin").symlink_to(os.devnull)

    def _report(self, dump: _Dump, changed: bool) -> None:
        # Times are from the first run where possible: here they would include dumps and pauses.
        first = self._expected[dump.number : dump.number + 1]
        known = next((each for each in first if each.name == dump.name), None)
        title = known.title if known else dump.name.rpartition("::")[2]
        events.finished(title, known and known.seconds, dump.path if changed else None)
        self._reported.append(dump)
        self._last_change = len(self._reported) - 1 if changed else self._last_change
        following = self._expected[dump.number + 1 : dump.number + 2] if known else []
        events.started(
            following[0].title if following else f"the pass after {title}", len(self._expected) + 1
        )

    def _run_untraced(self) -> None:
        """A compiled model cannot be saved, so there one dump is asked for, once nothing changes any more."""
        if self._job["stage"] == "offline":
            name, save = None, "after"
        else:
            late = [
                dump for dump in self._reported[self._last_change :] if dump.model == self._reported[0].model
            ]
            alone = [
                dump.name for dump in late if sum(dump.name in each.name for each in self._expected) == 1
            ]
            if not alone:
                return
            name, save = alone[-1], None
        with _running(self._job, save, name) as process:
            if process.wait():
                raise RuntimeError(_last_words(process))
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
    command = [sys.executable, str(_JOB), json.dumps({**job, "save": save, "environment": environment})]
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


def _dumps(process: subprocess.Popen[bytes]) -> Iterator[_Dump]:
    """Each dump once it is complete, which it is when the next begins. The process waits meanwhile."""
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
        if sys.platform != "win32":
            process.send_signal(signal.SIGSTOP)
        yield from found[:-1]
        if sys.platform != "win32":
            process.send_signal(signal.SIGCONT)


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


def _last_words(process: subprocess.Popen[bytes]) -> str:
    said = "".join(_ERRORS.read_text(errors="replace").strip().splitlines()[-1:])
    if process.returncode < 0:
        return (
            f"it was stopped by signal {-process.returncode} ({signal.strsignal(-process.returncode)}) {said}"
        )
    return _SOURCE_TRAIL.sub("", said) or f"it exited with code {process.returncode}"
