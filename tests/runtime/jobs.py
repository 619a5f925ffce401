"""A stand-alone script for the worker."""

import ctypes
import os
import sys
import time

from explorer.runtime.remote.serve import emit


def echo(value):
    print("runtimes print too")
    return value


def modules():
    return sorted({name.partition(".")[0] for name, module in sys.modules.items() if module})


def variable(name):
    return os.environ.get(name)


def count(limit):
    for number in range(limit):
        emit(number)
    return "done"


def hang():
    emit("started")
    time.sleep(600)


def crash():
    print("last words", file=sys.stderr, flush=True)
    ctypes.string_at(0)


def fail():
    raise ValueError("it went wrong")


def need_runtime():
    import a_runtime_that_is_not_installed  # noqa: F401
