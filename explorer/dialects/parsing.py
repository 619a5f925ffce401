"""Running a format's native parser in a process of its own, since bad input can crash one."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from explorer.runtime.errors import RunError, WorkerCrashError
from explorer.runtime.worker import Worker
from explorer.support.errors import ModelError


class Parser:
    """The process starts on first need, and stays for the next file."""

    def __init__(self, script: Path, requirement: str) -> None:
        """`script` stands alone, as a backend's does. `requirement` installs what it imports."""
        self._script, self._requirement = script, requirement
        self._worker = Worker()

    def start(self, function: str) -> None:
        """Have the process call a function of no arguments, and so load its script, while we go on."""

        def call() -> None:
            with suppress(ModelError):  # The first file's call reports it.
                self.call("", function)

        if self._worker.pid is None:
            threading.Thread(target=call, daemon=True).start()

    def call(self, source: object, function: str, *arguments: object) -> Any:
        """Whatever goes wrong is a ModelError that names `source`."""
        self._worker.discard_if_dead()
        try:
            return self._worker.call(self._script, function, *arguments, requirement=self._requirement)
        except WorkerCrashError as error:
            how = str(error).removesuffix("; the next call starts a new one")
            raise ModelError(f"{source}: the parser crashed on it: {how}") from error
        except RunError as error:
            raise ModelError(f"{source}: {error}") from error
