"""What the graph itself needs: scenes, and the values that variables hold."""

import time
from collections.abc import Iterator, Sequence

from explorer.ir.variables import variables
from explorer.support.garbage_collection import collector_paused
from explorer.view.labels import state_labels
from explorer.view.layout.folding import find_folds
from explorer.view.layout.scenes import Scene, all_groups, build_scene, first_scenes
from explorer.widget.jobs import Throttle
from explorer.widget.messages import RunnerChanged
from explorer.widget.protocol import Recorded, Table, recorder, request
from explorer.widget.viewer import Viewer

_SCENES = Table[tuple[int, int, str], Scene]("scenes of groups")  # By before, after and key.


@request("recorded")
def opening(viewer: Viewer, before: int, after: int) -> dict[str, Scene]:
    with viewer.lock, collector_paused():
        return first_scenes(viewer.frame(before, after))


@request("worked out")
def scenes(
    viewer: Viewer, before: int, after: int, keys: list[str], seconds: float
) -> dict[str, Scene | None]:
    """As many as there is time for, so that a click never waits long. None for a group that is not there."""
    found: dict[str, Scene | None] = {}
    with viewer.lock, collector_paused():
        frame = viewer.frame(before, after)
        deadline = time.perf_counter() + seconds
        for key in keys:
            group = frame.root.find(key)
            found[key] = None if group is None else build_scene(frame, group)
            if time.perf_counter() > deadline:
                break
    return found


@request("live")
def scenes_around(viewer: Viewer, before: int, after: int, key: str, item: int) -> dict[str, Scene]:
    """A group and those inside it that hold the item: a round trip a level would take longer than they do."""
    found = {}
    with viewer.lock, collector_paused():
        frame = viewer.frame(before, after)
        group = frame.root.find(key)
        while group is not None:
            found[group.key] = scene = build_scene(frame, group)
            holders = (box.group for box in scene.boxes if _is_in(item, box.items))
            group = next(map(frame.root.find, holders), None)
    return found


def _is_in(item: int, ranges: Sequence[int]) -> bool:
    return any(first <= item <= last for first, last in zip(ranges[::2], ranges[1::2], strict=True))


@request("recorded")
def variable_values(viewer: Viewer) -> dict[str, str]:
    follow_runner(viewer)
    return state_labels(viewer.session.runner.state)


def follow_runner(viewer: Viewer) -> None:
    """Have the runner's next change reach the page as a "runner" event, however soon it comes.

    The page asks again after each event, and so learns of the changes that were too quick to send.
    """
    viewer.remembered(_observe_runner, viewer).reset()


def _observe_runner(viewer: Viewer) -> Throttle:
    runner, throttle = viewer.session.runner, Throttle()
    stop = runner.observe(
        lambda: throttle.allows() and viewer.emit(RunnerChanged(state_labels(runner.state)))
    )
    viewer.on_close.append(stop)
    return throttle


@recorder
def record(viewer: Viewer, weights: bool) -> Iterator[Recorded]:
    steps = viewer.step_pairs()
    pairs = dict.fromkeys([*steps, (steps[-1][1], steps[-1][1])])
    if any(any(find_folds(graph)) for graph in viewer.session.distinct_graphs()):
        pairs |= dict.fromkeys([(before, ~after) for before, after in pairs])
    for before, after in pairs:
        frame = viewer.frame(before, after)
        for group in all_groups(frame):
            yield _SCENES.record((before, after, group.key), build_scene(frame, group))
    before, after = steps[viewer.session.index]
    yield opening.record(viewer, before=before, after=after)
    if variables(viewer.session.graph):
        yield variable_values.record(viewer)
