"""The canvas and a still picture draw the same wires."""

from collections import Counter

import pytest

import explorer
from explorer.view.export.picture import open_groups
from explorer.view.export.sheets import lay_out
from explorer.view.frame import Frame
from tests.helpers.drawings import layered, tangle

# Notes the boxes and the tips of the arrows of the last paint, in its scenes' own coordinates.
NOTE_SHAPES = """() => {
  const context = CanvasRenderingContext2D.prototype;
  const before = (name, note) => {
    const original = context[name];
    context[name] = function (...given) {
      if (this.canvas === document.querySelector("canvas")) note(given, String(this.getTransform()));
      return original.apply(this, given);
    };
  };
  let path = [];
  before("resetTransform", () => { window.drawn = { boxes: [], tips: [] }; });
  before("beginPath", () => { path = []; });
  for (const name of ["moveTo", "lineTo"]) before(name, (point) => path.push(point));
  before("roundRect", ([x, y, w], scene) => drawn.boxes.push([scene, x, y, w]));
  before("fill", (_, scene) => path.length === 3 && drawn.tips.push([scene, ...path[0]]));
}"""


def arrivals(boxes, tips):
    """For each box that several wires meet: its width, and where they do. Frames differ with the font."""
    met = (
        (round(w), *sorted({round(u - x) for at, u, v in tips if at == scene and v == y and x < u < x + w}))
        for scene, x, y, w in set(map(tuple, boxes))
    )
    return Counter(each for each in met if len(each) > 2)


@pytest.mark.parametrize("graph", [lambda: layered(3), lambda: tangle(1, 40), lambda: tangle(4, 30)])
def test_wires_meet_boxes_at_the_same_places(show, graph):
    session = explorer.explore(graph(), [])
    frame = Frame(session.graph.ir)
    sheets = [lay_out(frame, frame.root, open_groups(frame, frame.root))]
    boxes, tips = [], []
    for scene, sheet in enumerate(sheets):
        sheets += [each.inside for each in sheet.boxes if each.inside]
        boxes += [(scene, x, y, box.w) for box, x, y, inside in sheet.boxes if not inside]
        tips += [(scene, *wire.points[-1]) for wire in sheet.wires]
    screen = show(session, width=2400, height=sheets[0].height + 1000)
    screen.page.evaluate(NOTE_SHAPES)
    screen.click("Expand all").press("f")
    assert arrivals(**screen.page.evaluate("drawn")) == arrivals(boxes, tips) != Counter()
