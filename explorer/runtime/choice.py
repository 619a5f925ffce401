"""Which backend runs a graph."""

from explorer.plugins.backend import BACKENDS, Backend
from explorer.plugins.dialect import dialect_named
from explorer.runtime.errors import MissingRuntimeError, UnsupportedError
from explorer.runtime.worker import Worker


def candidates(dialect: str, runtime: str | None) -> list[Backend]:
    """The one asked for, or else the defaults before the fallbacks, and ours before any other package's."""
    named = None if runtime is None else BACKENDS.named(runtime)
    if named is not None and dialect in named.dialects:
        return [named]
    able = [each for each in BACKENDS.working() if dialect in each.dialects]
    found = [each for each in able if each.dialects[dialect] != "on request"]
    if named is not None or not found:
        who = f"{named.name} does not take" if named else "no runtime takes" + " by default" * bool(able)
        choices = f"; choose from {', '.join(each.name for each in able)}" if able else ""
        raise UnsupportedError(f"{who} {dialect_named(dialect).title} models{choices}")
    return sorted(
        found, key=lambda each: (not BACKENDS.is_built_in(each.name), each.dialects[dialect] != "default")
    )


def choose(dialect: str, runtime: str | None, worker: Worker) -> tuple[Backend, MissingRuntimeError | None]:
    """The first candidate that the worker has, with what the very first lacks if that is passed over."""
    backends, lacking = candidates(dialect, runtime), None
    for each in backends if len(backends) > 1 else ():  # A sole one is staged for while the worker starts.
        worker.discard_if_dead()
        try:
            worker.call(each.script, "version", requirement=each.requirement)
            return each, lacking
        except MissingRuntimeError as error:
            lacking = lacking or error
    return backends[0], None
