"""Running a model from Python."""

from typing import Any

from explorer.api.graph import load
from explorer.runtime import runner
from explorer.support.arguments import check_options

RUNNER_OPTIONS = frozenset(runner.Runner.__init__.__kwdefaults__ or ())


class Runner(runner.Runner):
    """Runs a model on its format's real runtime, in a worker process, and records every inference."""

    def __init__(self, model: object, **options: Any) -> None:
        """`model` is a Graph or anything that `load` takes.

        The options are `device`, `precision`, `extensions`, `python` and `budget`.
        """
        check_options("Runner", options, RUNNER_OPTIONS)
        super().__init__(load(model).ir, **options)
