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
        """`model` is a Graph or anything that `load` takes. The options are:

        - `runtime`, such as "onnxruntime" or "openvino". The default follows from the format.
        - `optimize`: whether the runtime may optimise the model, as it does when deployed.
        - `device`: an OpenVINO device or an onnxruntime provider. The default is "CPU".
        - `precision`: "f16" or "bf16", which are simulated on a CPU, or "f32".
        - `extensions`: paths of custom-op libraries.
        - `python`: another environment's interpreter, which needs only numpy and the runtime.
        - `budget`: how many bytes of values the history keeps.
        """
        check_options("Runner", options, RUNNER_OPTIONS)
        super().__init__(load(model).ir, **options)
