"""Removing a worker's folder, which Windows allows only once the worker has let go of its files by ending.

As a script, it waits for the end of its standard input first.
"""

import os
import shutil
import sys
import time

_TRIES, _PAUSE_SECONDS = 40, 0.05


def sweep(folder: str) -> None:
    """A process is reported to have ended a little before its files are free."""
    for _ in range(_TRIES):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(_PAUSE_SECONDS)


if __name__ == "__main__":
    sys.stdin.read()
    sweep(sys.argv[1])
