"""Running a model from Python."""

from typing import Any

from explorer.api.graph import load
from explorer.runtime import runner
from explorer.runtime.program import Settings
from explorer.support.arguments import check_options

RUNNER_OPTIONS = frozenset({*Settings.__annotations__, "budget"})


class Runner(runner.Runner):
    """Runs a model on a real runtime, in a worker process, and records every inference."""

    def __init__(self, model: object, **options: Any) -> None:
        """`model` is a Graph or anything that `load` takes.

        The options are `runtime`, `optimize`, `device`, `precision`, `extensions`, `python` and `budget`.
        """
        check_options("Runner", options, RUNNER_OPTIONS)
        super().__init__(load(model).ir, **options)
