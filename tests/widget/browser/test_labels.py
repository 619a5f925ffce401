"""On the canvas every shape is written whole, clear of wires, boxes and other shapes."""

import re

import pytest

import explorer
from tests.helpers.language_models import onnx_decoder, stateful_decoder

pytestmark = pytest.mark.browser

# Notes, in pixels, the shapes that the last paint wrote, points along its wires, and its closed boxes.
NOTE_AREAS = """() => {
  const context = CanvasRenderingContext2D.prototype;
  let last;
  const before = (name, note) => {
    const original = context[name];
    context[name] = function (...given) {
      const at = (x, y) => { const p = this.getTransform().transformPoint({ x, y }); return [p.x, p.y]; };
      if (this.canvas === document.querySelector("canvas")) note(given, at, this);
      return original.apply(this, given);
    };
  };
  before("resetTransform", () => { window.drawn = { labels: [], others: [] }; });
  before("moveTo", (point) => { last = point; });
  before("lineTo", ([x, y], at) => {
    const [[a, b], [c, d]] = [last, (last = [x, y])];
    drawn.others.push([...at(Math.min(a, c), Math.min(b, d)), ...at(Math.max(a, c), Math.max(b, d))]);
  });
  before("bezierCurveTo", (p, at, ctx) => {
    for (let t = 0; t < 1 && !ctx.getLineDash().length; t += 0.02) {
      const on = (k) =>
        (1 - t) ** 3 * last[k] + 3 * t * (1 - t) * ((1 - t) * p[k] + t * p[2 + k]) + t ** 3 * p[4 + k];
      drawn.others.push([...at(on(0), on(1)), ...at(on(0), on(1))]);
    }
    last = p.slice(4);
  });
  before("roundRect", ([x, y, w, h, radius], at) => {
    if (radius === 5) drawn.others.push([...at(x, y), ...at(x + w, y + h)]);
  });
  before("fillText", ([text, x, y], at, ctx) => {
    if (/◆ |[?A-Z]\\d*×/.test(text))
      drawn.labels.push([text, ...at(x, y - 4.5), ...at(x + ctx.measureText(text).width, y + 4.5)]);
  });
}"""


@pytest.mark.parametrize("model", [onnx_decoder, stateful_decoder])
def test_shapes_are_whole_and_touch_nothing_in_either_direction(show, model):
    session = explorer.explore(model(), ["infer_shapes"]).run()
    screen = show(session, width=5000, height=3000)
    screen.page.evaluate(NOTE_AREAS)
    screen.click("Expand all")
    for keys in "f", "lf":
        screen.press(*keys)
        drawn = screen.page.evaluate("drawn")
        areas = drawn["others"]
        assert len(drawn["labels"]) > len(session.graph.search("dynamic"))
        for text, left, top, right, bottom in drawn["labels"]:
            assert not re.search("…|_", text)
            assert not any(a < right and left < c and b < bottom and top < d for a, b, c, d in areas), text
            areas.append((left, top, right, bottom))
