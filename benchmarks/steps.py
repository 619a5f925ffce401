"""Time what the page asks for after a step: patterns, the first change, the text view and single rewrites.

    python -m benchmarks.steps MODEL [MODEL ...]

Times are CPU milliseconds, for each step of the default pipeline that changes the model.
"""

from functools import partial

import explorer
from benchmarks.timing import command_line, timed
from explorer.ir.text import aligned
from explorer.widget import panels  # noqa: F401  # Registers the requests.
from explorer.widget.protocol import answer, encode
from explorer.widget.viewer import Viewer

_LINES_IN_VIEW = 80
_UNDONE = 20
_COLUMNS = "step", "pass", "first change", "rewrite list", "patterns", "text outline", "text lines", "undo"


def step_row(session: explorer.Session, viewer: Viewer) -> list[str]:
    def seconds(method: str, **params: object) -> float:
        return timed(lambda: encode(answer(viewer, method, params)))[0]

    step, index = session.ir.current, session.index
    pair = {"before": viewer.number(step.diff.before), "after": viewer.number(step.graph)}
    lines = [("node", node.id) for node in step.graph.order()[:_LINES_IN_VIEW]]
    times = [
        step.seconds,
        seconds("first_change", **pair),
        seconds("rewrite_list", step=index, most=100),
        seconds("pattern_cards", **pair),
        seconds("text_outline", **pair),
        seconds("text_lines", graph=pair["after"], lines=lines),
    ]
    counts = range(len(step.rewrites) - 1, 0, -1)[:_UNDONE]
    undoing = sorted(timed(partial(session.goto, index, rewrites=count))[0] for count in counts) or [0]
    session.goto(index)
    return [step.name, *(f"{each * 1e3:,.1f}" for each in (*times, undoing[len(undoing) // 2]))]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("models", nargs="+")
    for path in parser.parse_args().models:
        with explorer.explore(path) as session:
            viewer, rows = Viewer(session.ir), [list(_COLUMNS)]
            while (step := session.step()) is not None:
                if step.diff:
                    rows.append(step_row(session, viewer))
            print(f"{path}: {session.steps[0].ir.summary}", *aligned(rows), sep="\n")


if __name__ == "__main__":
    main()
