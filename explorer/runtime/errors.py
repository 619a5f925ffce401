"""What can go wrong when a model is run."""

from explorer.support.errors import ExplorerError


class RunError(ExplorerError):
    """A model cannot be run."""


class InputError(RunError):
    """An input, or a value given to a variable, does not fit the model."""


class CompileError(RunError):
    """The runtime refuses the model, whatever its inputs."""


class UnsupportedError(CompileError):
    """The runtime lacks something that the model needs, which is no fault of the model."""


class MissingRuntimeError(RunError):
    """The worker's Python lacks the runtime."""


class WorkerCrashError(RunError):
    """The worker process ended without answering."""
