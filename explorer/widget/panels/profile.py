"""The Profile panel: where a step's time goes."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from explorer.plugins.backend import BACKENDS
from explorer.session.measurements.profiling.result import Profile
from explorer.support.errors import ExplorerError
from explorer.view.queries import times as queries
from explorer.widget.panels.checks import uploaded
from explorer.widget.protocol import Recorded, recorder, request
from explorer.widget.viewer import Viewer


def _profile_of(viewer: Viewer, step: int) -> Profile | None:
    found = viewer.session.steps[step].measurements.get("time")
    return found if isinstance(found, Profile) else None


@request("recorded")
def times(viewer: Viewer, step: int) -> list[queries.Times]:
    """For each phase."""
    profile = _profile_of(viewer, step)
    return [queries.times(each) for each in profile.phases.values()] if profile else []


@request("live")
def profilers(viewer: Viewer, graph: int) -> list[str]:
    """The runtimes that can profile a graph; the session's own, or else the default, first."""
    dialect, chosen = viewer.graph(graph).header.dialect, viewer.session.runner.settings.runtime
    able = [each for each in BACKENDS.working() if each.profiler and dialect in each.dialects]
    able.sort(key=lambda each: (each.name != chosen, each.dialects[dialect] != "default"))
    return [each.name for each in able]


@request("command")
def measure_time(viewer: Viewer, runtime: str, against: int | None, file: str | None) -> bool:
    """Without a file, on the inputs that any step was last profiled on, or else on generated ones."""
    session = viewer.session
    profiles = (_profile_of(viewer, step) for step in (session.index, *reversed(range(len(session.steps)))))
    earlier = next((each.inputs for each in profiles if each and each.inputs is not None), None)
    inputs = earlier if file is None else uploaded(viewer, file)
    session.profile(inputs, session.index, against, {"runtime": runtime})
    return True


@request("command")
def read_time(viewer: Viewer, file: str) -> bool:
    with TemporaryDirectory(prefix="explorer-") as folder:
        path = Path(folder, Path(file).name or "profile")
        path.write_bytes(viewer.upload.getbuffer())
        try:
            viewer.session.read_profile(path, None)
        except ExplorerError as error:
            raise ExplorerError(str(error).replace(str(path), file)) from error
    return True


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    steps = range(len(viewer.session.steps))
    yield from (times.record(viewer, step=step) for step in steps if _profile_of(viewer, step))
