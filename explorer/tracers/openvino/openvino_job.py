"""One run of OpenVINO's passes, as a process of its own, so that it can be paused between dumps."""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
from typing import Any

REFUSED = 64  # The exit code for a job that is not worth tracing.
_SIGNAL_ON_PARENT_DEATH = 1


def main(job: dict[str, Any]) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SIGNAL_ON_PARENT_DEATH, signal.SIGKILL)
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino
    from openvino._offline_transformations import apply_moc_transformations

    core = openvino.Core()
    for library in job["extensions"]:
        core.add_extension(library)
    model = core.read_model(*job["files"])
    if job["save"] == "before":
        openvino.serialize(model, "dump.xml", "dump.bin")
    os.environ.update(job["environment"])
    if job["stage"] == "cpu":
        compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": job["precision"]})
        if (used := compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()) != job["precision"]:
            print(f"it would compute in {used} on this CPU, not in {job['precision']}", file=sys.stderr)
            sys.exit(REFUSED)
    else:
        apply_moc_transformations(model, job["fold_constants"], job["smart_reshape"])
    for name in job["environment"]:
        del os.environ[name]
    if job["save"] == "after":
        openvino.serialize(model, "dump.xml", "dump.bin")


if __name__ == "__main__":
    try:
        main(json.loads(sys.argv[1]))
    except RuntimeError as error:
        sys.exit(" ".join(str(error).split()))
