"""The worker's main loop: run functions of stand-alone scripts, one call at a time."""

from __future__ import annotations

import importlib.util
import os
import queue
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from explorer.runtime.remote import sweep
from explorer.runtime.remote.wire import GREETING, SPOOL, Decoder, Encoder, Spool, read_frame, write_frame


class _Parent:
    def __init__(self, pid: int) -> None:
        self.folder = Path.cwd()
        self.spool = Spool(self.folder / SPOOL)
        self.inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # Runtimes print, and may read. The pipes move out of their way.
        self._incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._outgoing.write(GREETING)
        threading.Thread(target=self._listen, daemon=True).start()
        if os.name == "posix":
            threading.Thread(target=self._watch_parent, args=(pid,), daemon=True).start()

    def send(self, message: bytes) -> None:
        try:
            write_frame(self._outgoing, message)
        except OSError:
            self._leave()

    def _listen(self) -> None:
        while (message := read_frame(self._incoming)) is not None:
            self.inbox.put(message)
        self._leave()

    def _watch_parent(self, pid: int) -> None:
        """A fork of the kernel keeps the pipe open after the kernel itself has died."""
        try:
            while True:
                time.sleep(1)
                os.kill(pid, 0)
        except OSError:
            self._leave()

    def _leave(self) -> NoReturn:
        """Runtimes hold files in the folder, so it is removed by a process that outlasts this one."""
        try:
            _sweeper = subprocess.Popen(  # Held, so that its pipe closes only as this process ends.
                [sys.executable, sweep.__file__, str(self.folder)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=self.folder.parent,
            )
        finally:
            os._exit(0)


_parent: _Parent


def emit(event: object) -> None:
    """Hand `event` to the caller's `on_event`, and wait until that has returned."""
    _parent.send(Encoder(_parent.spool).encode(("event", event)))
    _parent.inbox.get()


@cache
def script(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"script_{hash(path)}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextmanager
def working_in(folder: str) -> Iterator[None]:
    """As `contextlib.chdir`, which an older Python lacks."""
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(_parent.folder)


def main(pid: str, *blocked: str) -> NoReturn:
    global _parent
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    _parent = _Parent(int(pid))
    while True:
        _parent.send(_answer(_parent.inbox.get()))


def _answer(request: bytes) -> bytes:
    try:
        path, function, arguments, keywords = Decoder(request, _parent.spool, borrow=True).load()
        result = getattr(script(path), function)(*arguments, **keywords)
        return Encoder(_parent.spool).encode(("result", result))
    except Exception as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        message = str(error).strip() or type(error).__name__
        failure = message, missing, isinstance(error, NotImplementedError), traceback.format_exc()
        return Encoder(None).encode(("error", failure))
