"""Time opening XLA's dumps of a JAX transformer, and each step up to its laid-out picture.

python -m benchmarks.xla [--layers 4 40]
"""

import statistics
import tempfile
import time
from functools import partial

import explorer
from benchmarks.timing import command_line, timed
from explorer.view.frame import Frame
from explorer.view.layout.scenes import first_scenes
from tests.dialects.hlo import programs


def show(session: explorer.Session, index: int) -> None:
    step = session.goto(index).ir
    _ = step.patterns
    first_scenes(Frame(step.diff.after, step.diff.before))


def report(layers: int, folder: str) -> None:
    programs.dump(folder, programs.transformer, programs.transformer_inputs(layers))
    opening, session = timed(lambda: explorer.explore(folder), time.perf_counter)
    steps = [timed(partial(show, session, at), time.perf_counter)[0] for at in range(len(session.steps))]
    slowest = max(range(1, len(steps)), key=steps.__getitem__)
    print(
        f"{layers} layers, {len(steps)} steps: the first in {opening + steps[0]:.2f} s; "
        f"the median in {statistics.median(steps[1:]):.2f} s; "
        f"the slowest, {session.steps[slowest].name}, in {steps[slowest]:.2f} s"
    )


if __name__ == "__main__":
    parser = command_line(__doc__)
    parser.add_argument("--layers", type=int, nargs="+", default=[4, 40])
    for count in parser.parse_args().layers:
        with tempfile.TemporaryDirectory() as scratch:
            report(count, scratch)
