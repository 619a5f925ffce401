"""Running a model from Python."""

from typing import Any

from explorer.api.graph import load
from explorer.api.investigation import RUNNER_OPTIONS
from explorer.ir.arguments import check_options
from explorer.runtime import runner


class Runner(runner.Runner):
    """Runs a model on its format's real runtime, in a worker process, and records every inference."""

    def __init__(self, model: object, **options: Any) -> None:
        """`model` is a Graph or anything that `load` takes.

        The options are `device`, `precision`, `extensions`, `python` and `budget`.
        """
        check_options("Runner", options, RUNNER_OPTIONS)
        super().__init__(load(model).ir, **options)
