"""The process that real runtimes run in. They can crash, and they send telemetry unless told not to."""

import os
import queue
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import ml_dtypes
import numpy as np

from explorer.ir.dtypes import Array
from explorer.plugins.backend import BACKENDS
from explorer.runtime.errors import MissingRuntimeError, RunError, UnsupportedError, WorkerCrashError
from explorer.runtime.remote.sweep import sweep
from explorer.runtime.remote.wire import (
    GREETING,
    LOG,
    SPOOL,
    Decoder,
    Encoder,
    Spool,
    read_frame,
    read_log,
    write_frame,
)
from explorer.support.cancelling import cancellable, check_cancelled
from explorer.support.closing import Closing

REMOTE = Path(__file__).with_name("remote")

_QUIET = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "OPENBLAS_NUM_THREADS": "1",  # numpy only carries arrays there; its idle threads would spin.
}
# Libraries keep caches and identifiers under these. In the worker they all mean the scratch folder.
_FOLDERS = (
    "HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
)  # fmt: skip
_POLL_SECONDS = 0.05
_STACK_FOLLOWS = "*** Check failure stack trace"  # Abseil prints this after the cause.


class Worker(Closing):
    """Starts on first need, and again after a crash or an interrupt. Threads take turns."""

    def __init__(
        self, python: str | os.PathLike[str] | None = None, environment: Mapping[str, str] | None = None
    ) -> None:
        self.python = sys.executable if python is None else os.path.expanduser(python)
        self._environment = dict(environment or {})
        self._lock = threading.RLock()
        self._process: _Process | None = None

    @property
    def pid(self) -> int | None:
        """None while no process is running."""
        return None if self._process is None else self._process.pid

    @property
    def folder(self) -> Path:
        """The scratch and working folder. Each process has its own, which goes when it does."""
        with self.turn():
            return self._started().folder

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other threads out for several calls."""
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            check_cancelled()
        try:
            yield
        finally:
            self._lock.release()

    def call(
        self,
        script: Path,
        function: str,
        *arguments: object,
        keywords: Mapping[str, object] | None = None,
        on_event: Callable[[Any], object] | None = None,
        requirement: str = "ir-explorer[run]",
    ) -> Any:
        """Run a function of a stand-alone script. `requirement` is what installs a missing module."""
        with self.turn():
            check_cancelled()
            process = self._started()
            with self._talking(process):
                kind, body = process.exchange((str(script), function, arguments, dict(keywords or {})))
                while kind == "event":
                    if on_event is not None:
                        on_event(body)
                    kind, body = process.exchange("resume")
        if kind == "result":
            return body
        message, missing, is_unsupported, trace = body
        error = (UnsupportedError if is_unsupported else RunError)(message)
        if missing is not None:
            error = self._missing(missing, requirement)
        raise error from RuntimeError(f"in the worker:\n{trace}")

    def add_cleanup(self, script: Path, function: str, *arguments: object, at_once: bool = False) -> None:
        """Tidying up, which the running process does once it is idle. A finalizer may call this."""
        if (process := self._process) is not None:
            process.cleanups.append((str(script), function, arguments))
            if at_once:
                self.run_cleanups()
            if process.cleanups:
                process.bell.put(True)

    def run_cleanups(self) -> None:
        """Do them now, unless a call is under way. A dead process needs no tidying."""
        if not self._lock.acquire(blocking=False):
            return
        try:
            process = self._process
            if process is not None and not process.is_busy and process.owner == os.getpid():
                with self._talking(process), suppress(WorkerCrashError), cancellable(threading.Event()):
                    while process.cleanups:
                        process.exchange((*process.cleanups.popleft(), {}))
        finally:
            self._lock.release()

    def discard_if_dead(self) -> None:
        """For a caller that had nothing in the process, and so need not hear that it was killed."""
        with self.turn():
            # A notebook can stay open for longer than the system keeps temporary folders.
            if self._process is not None and (self._process.has_ended or not self._process.folder.is_dir()):
                self.close()

    def close(self) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process is not None:
                process.stop()

    @contextmanager
    def _talking(self, process: "_Process") -> Iterator[None]:
        try:
            process.is_busy = True
            yield
        except BaseException:
            self.close()  # Native code cannot be stopped in any gentler way.
            raise
        process.is_busy = False

    def _started(self) -> "_Process":
        if self._process is None:
            self._process = _Process(self.python, self._environment)
            arguments = weakref.ref(self), self._process.bell
            threading.Thread(target=_clean_up_when_idle, args=arguments, daemon=True).start()
        return self._process

    def _missing(self, module: str, requirement: str) -> MissingRuntimeError:
        if self.python != sys.executable:
            return MissingRuntimeError(f"{module} is not installed for {self.python}")
        extra = requirement.partition("[")[2].removesuffix("]")
        place = f"; it is in the `{extra}` extra" if extra else ""
        return MissingRuntimeError(f"{module} is not installed{place}: pip install '{requirement}'")


_shared: dict[str | None, Worker] = {}


def shared_worker(python: str | os.PathLike[str] | None = None) -> Worker:
    """The one worker that everything using this Python shares."""
    name = None if python is None else os.fspath(python)
    return _shared.setdefault(name, Worker(name))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_shared.clear)


class _TypingDecoder(Decoder):
    """Arrays get their true types."""

    def persistent_load(self, description: Any) -> Array:
        array = super().persistent_load(description)
        if array.dtype.names and hasattr(ml_dtypes, name := array.dtype.names[0]):
            array = array.view(np.dtype(getattr(ml_dtypes, name)))
        return array


class _Process:
    def __init__(self, python: str, environment: Mapping[str, str]) -> None:
        executable = shutil.which(python)
        if executable is None:
            raise RunError(f"python={python!r} is not a Python interpreter that can be started")
        self._python = python
        try:
            self.folder = Path(tempfile.mkdtemp(prefix="explorer-"))
        except OSError as error:
            raise RunError(f"the worker cannot make its scratch folder: {error}") from error
        self._log = self.folder / LOG
        try:
            (self.folder / SPOOL).touch()
            self._spool = Spool(self.folder / SPOOL)
            self._popen = self._launch(os.path.abspath(executable), environment)
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise RunError(f"the worker cannot be started with {python}: {error.strerror}") from error
        self.pid = self._popen.pid
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(self._popen.stdout, self._inbox), daemon=True).start()
        assert self._popen.stdin is not None
        self.owner, self.is_busy = os.getpid(), False
        self.cleanups: deque[tuple[str, str, tuple[object, ...]]] = deque()
        self.bell: queue.SimpleQueue[bool] = queue.SimpleQueue()  # True for a new cleanup, False at the end.
        files = self._popen.stdin, self._spool.file
        self.stop = weakref.finalize(self, _stop, self.owner, self._popen, files, self.folder, self.bell)

    def _launch(self, executable: str, extra: Mapping[str, str]) -> subprocess.Popen[bytes]:
        environment = {**os.environ, **_QUIET, **dict.fromkeys(_FOLDERS, str(self.folder)), **extra}
        environment |= {name: text for each in BACKENDS.working() for name, text in each.environment.items()}
        blocked = [name for each in BACKENDS.working() for name in each.blocked_modules]
        environment["PYTHONUSERBASE"] = site.getuserbase()  # `pip install --user` outlives the new HOME.
        if "PYTHONPATH" in environment:
            entries = environment["PYTHONPATH"].split(os.pathsep)
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, filter(None, entries)))
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [executable, str(REMOTE / "boot.py"), str(os.getpid()), *blocked],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env=environment,
                # A restart kills the kernel's whole group. The worker must live to remove its folder.
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._popen.poll() is not None

    def exchange(self, request: object) -> tuple[str, Any]:
        assert self._popen.stdin is not None
        try:
            message = Encoder(self._spool).encode(request)
        except OSError as error:
            raise RunError(f"{self.folder}: {error.strerror}") from error
        with suppress(OSError):  # The listener will report that it has gone.
            write_frame(self._popen.stdin, message)
        while True:
            try:
                reply = self._inbox.get(timeout=_POLL_SECONDS)
                break
            except queue.Empty:
                check_cancelled()
        if reply is None:
            self._inbox.put(None)  # A cleanup may have been the first to notice.
            raise WorkerCrashError(self._crash_message())
        kind, body = _TypingDecoder(reply, self._spool).load()
        if kind != "event":
            self._spool.trim()
        return kind, body

    def _crash_message(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(timeout=2)
        code = self._popen.returncode or 0
        how = f"exited with code {code}"
        if code < 0:
            how = f"was stopped by signal {-code} ({signal.strsignal(-code)})"
        log = read_log(self._log) if self._log.exists() else ""
        said = log.partition(_STACK_FOLLOWS)[0].strip().splitlines()[-1:]
        words = "".join(f", after printing: {line[:500]}" for line in said)
        return f"the worker process ({self._python}) {how}{words}; the next call starts a new one"


def _clean_up_when_idle(owner: "weakref.ref[Worker]", bell: "queue.SimpleQueue[bool]") -> None:
    while bell.get() and (worker := owner()) is not None:
        with worker.turn(), suppress(ValueError):  # As Python exits, its files are closed under us.
            worker.run_cleanups()
        del worker  # One that is dropped stops its process.


def _listen(pipe: IO[bytes], inbox: "queue.SimpleQueue[bytes | None]") -> None:
    try:
        with pipe:
            if any(line.endswith(GREETING) for line in pipe):
                while (message := read_frame(pipe)) is not None:
                    inbox.put(message)
    finally:
        inbox.put(None)


def _stop(
    owner: int,
    popen: subprocess.Popen[bytes],
    files: tuple[IO[bytes], ...],
    folder: Path,
    bell: "queue.SimpleQueue[bool]",
) -> None:
    if os.getpid() != owner:
        return  # A fork of the kernel is ending; the worker is not its to stop.
    popen.kill()
    popen.wait()
    for file in files:
        with suppress(OSError):
            file.close()
    bell.put(False)
    sweep(str(folder))
