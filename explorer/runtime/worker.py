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
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, Self

import ml_dtypes
import numpy as np

from explorer.ir.cancelling import check_cancelled
from explorer.ir.dtypes import Array
from explorer.ir.errors import Cancelled
from explorer.runtime.errors import MissingRuntimeError, RunError, WorkerCrashError
from explorer.runtime.remote.wire import GREETING, Arena, Decoder, Encoder, read_frame, write_frame

REMOTE = Path(__file__).with_name("remote")

_QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OPENBLAS_NUM_THREADS": "1",  # numpy only carries arrays there; its idle threads would spin.
}
# Libraries keep caches and identifiers under these. In the worker they all mean the scratch folder.
_FOLDERS = (
    "HOME", "USERPROFILE", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP",
    "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
)  # fmt: skip
_POLL_SECONDS = 0.05


class Worker:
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
        on_event: Callable[[Any], object] | None = None,
        extra: str = "run",
    ) -> Any:
        """Run a function of a stand-alone script. `extra` is the one to name if a module is missing."""
        with self.turn():
            check_cancelled()
            process = self._started()
            try:
                kind, body = process.exchange((str(script), function, arguments))
                while kind == "event":
                    if on_event is not None:
                        on_event(body)
                    kind, body = process.exchange("resume")
            except BaseException:
                self.close()  # Native code cannot be stopped in any gentler way.
                raise
        if kind == "result":
            return body
        message, missing, trace = body
        error = RunError(message) if missing is None else self._missing(missing, extra)
        raise error from RuntimeError(f"in the worker:\n{trace}")

    def call_if_idle(self, script: Path, function: str, *arguments: object) -> None:
        """For tidying up: it neither starts a process nor waits for one, and a dead one needs no tidying."""
        if self._lock.acquire(blocking=False):
            try:
                if self._process is not None:
                    with suppress(WorkerCrashError, Cancelled):
                        self.call(script, function, *arguments)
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _started(self) -> "_Process":
        if self._process is None:
            self._process = _Process(self.python, self._environment)
        return self._process

    def _missing(self, module: str, extra: str) -> MissingRuntimeError:
        if self.python != sys.executable:
            return MissingRuntimeError(f"{module} is not installed for {self.python}")
        return MissingRuntimeError(
            f"{module} is not installed; it is in the `{extra}` extra: pip install 'ir-explorer[{extra}]'"
        )


_shared: dict[str | None, Worker] = {}


def shared_worker(python: str | os.PathLike[str] | None = None) -> Worker:
    """The one worker that everything using this Python shares."""
    name = None if python is None else os.fspath(python)
    return _shared.setdefault(name, Worker(name))


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_shared.clear)


class _OwningDecoder(Decoder):
    """Arrays become the caller's own, with their true types."""

    def persistent_load(self, description: Any) -> Array:
        array = super().persistent_load(description)
        if array.dtype.names and hasattr(ml_dtypes, name := array.dtype.names[0]):
            array = array.view(np.dtype(getattr(ml_dtypes, name)))
        return array.copy()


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
        self._log = self.folder / "worker.log"
        try:
            self._requests, self._replies = (Arena(_shared_file(self.folder)) for _ in range(2))
            self._popen = self._launch(os.path.abspath(executable), environment)
        except OSError as error:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise RunError(f"the worker cannot be started with {python}: {error.strerror}") from error
        self.pid = self._popen.pid
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=_listen, args=(self._popen.stdout, self._inbox), daemon=True).start()
        assert self._popen.stdin is not None
        files = self._popen.stdin, self._requests.file, self._replies.file
        self.stop = weakref.finalize(self, _stop, os.getpid(), self._popen, files, self.folder)

    def _launch(self, executable: str, extra: Mapping[str, str]) -> subprocess.Popen[bytes]:
        environment = {**os.environ, **_QUIET, **dict.fromkeys(_FOLDERS, str(self.folder)), **extra}
        environment["PYTHONUSERBASE"] = site.getuserbase()  # `pip install --user` outlives the new HOME.
        if "PYTHONPATH" in environment:
            entries = environment["PYTHONPATH"].split(os.pathsep)
            environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, filter(None, entries)))
        arenas = self._requests.file.name, self._replies.file.name
        with self._log.open("wb") as log:
            return subprocess.Popen(
                [executable, str(REMOTE / "boot.py"), str(os.getpid()), *map(str, arenas)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.folder,
                env=environment,
                pass_fds=[name for name in arenas if isinstance(name, int)],
                # A restart kills the kernel's whole group. The worker must live to remove its folder.
                start_new_session=True,
            )

    @property
    def has_ended(self) -> bool:
        return self._popen.poll() is not None

    def exchange(self, request: object) -> tuple[str, Any]:
        assert self._popen.stdin is not None
        message = Encoder(self._requests).encode(request)
        with suppress(OSError):  # The listener will report that it has gone.
            write_frame(self._popen.stdin, message)
        while True:
            try:
                reply = self._inbox.get(timeout=_POLL_SECONDS)
                break
            except queue.Empty:
                check_cancelled()
        if reply is None:
            raise WorkerCrashError(self._last_words())
        kind, body = _OwningDecoder(reply, self._replies).load()
        if kind != "event":
            self._requests.trim()
            self._replies.trim()
        return kind, body

    def _last_words(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            self._popen.wait(timeout=2)
        code = self._popen.returncode or 0
        how = (
            f"was stopped by signal {-code} ({signal.strsignal(-code)})"
            if code < 0
            else f"exited with code {code}"
        )
        said = self._log.read_text(errors="replace").strip().splitlines()[-1:] if self._log.exists() else []
        words = "".join(f", after printing: {line[:500]}" for line in said)
        return f"the worker process ({self._python}) {how}{words}; the next call starts a new one"


def _shared_file(folder: Path) -> IO[bytes]:
    if sys.platform == "linux":
        return open(os.memfd_create("explorer"), "r+b")  # Unlike /dev/shm, not capped at 64 MB in containers.
    handle, name = tempfile.mkstemp(dir=folder)
    os.close(handle)
    return open(name, "r+b")


def _listen(pipe: IO[bytes], inbox: "queue.SimpleQueue[bytes | None]") -> None:
    try:
        with pipe:
            if any(line.endswith(GREETING) for line in pipe):
                while (message := read_frame(pipe)) is not None:
                    inbox.put(message)
    finally:
        inbox.put(None)


def _stop(owner: int, popen: subprocess.Popen[bytes], files: tuple[IO[bytes], ...], folder: Path) -> None:
    if os.getpid() != owner:
        return  # A fork of the kernel is ending; the worker is not its to stop.
    popen.kill()
    popen.wait()
    for file in files:
        with suppress(OSError):
            file.close()
    shutil.rmtree(folder, ignore_errors=True)
