"""Modules, nested frames and the link of a variable on the canvas."""

from itertools import pairwise

import pytest

import explorer
from tests.helpers.browser import Screen
from tests.helpers.nesting import crosses, nested
from tests.view.layout.test_modules import encoder

pytestmark = pytest.mark.browser

# Notes the cards and the dashed links of the last paint, in the canvas's coordinates.
NOTE_LINKS = """() => {
  const context = CanvasRenderingContext2D.prototype;
  const before = (name, note) => {
    const original = context[name];
    context[name] = function (...given) {
      const at = (x, y) => (({ x, y }) => [x, y])(this.getTransform().transformPoint({ x, y }));
      if (this.canvas === document.querySelector("canvas")) note(given, at, this);
      return original.apply(this, given);
    };
  };
  let path = [];
  before("resetTransform", () => { window.drawn = { cards: [], links: [] }; });
  before("beginPath", () => { path = []; });
  for (const name of ["moveTo", "lineTo"]) before(name, ([x, y], at) => path.push(at(x, y)));
  before("roundRect", ([x, y, w, h, radius], at) =>
    radius === 5 && drawn.cards.push([...at(x + 2, y + 2), ...at(x + w - 2, y + h - 2)]));
  before("stroke", (_, at, ctx) => String(ctx.getLineDash()) === "5,4" && drawn.links.push(path));
}"""


def test_modules_are_titled_with_their_classes_open_and_closed(show):
    screen = show(explorer.explore(encoder(), []))
    assert {"encoder", "Encoder", "layer ×4", "Block"} <= set(screen.texts())
    screen.click("Collapse all")
    assert {"embed", "Linear", "encoder", "Encoder"} <= set(screen.texts())
    assert "Block" not in screen.texts()


def test_a_value_that_crosses_five_frames_has_one_port(show):
    screen = show(explorer.explore(nested(5), []), height=1100).click("Expand all").press("f")
    # The graph's own input or output, and the outermost frame's port.
    assert screen.texts().count("x") == screen.texts().count("y") == 2
    assert set("abcde") <= set(screen.texts())


@pytest.mark.parametrize("keys", ["f", "lf"])
def test_the_link_of_a_variable_covers_no_node(show, keys):
    session = explorer.explore(explorer.examples.tiny_decoder(), [])
    screen = show(session, width=4000 if "l" in keys else 1400, height=1200 if "l" in keys else 2400)
    screen.page.evaluate(NOTE_LINKS)
    screen.click("Expand all").press(*keys)
    drawn = screen.page.evaluate("drawn")
    assert drawn["links"]
    assert drawn["cards"]
    lines = [line for link in drawn["links"] for line in pairwise(link)]
    assert not any(crosses(*line, card) for line in lines for card in drawn["cards"])


def flows_right(screen):
    (x0, y0), (x1, y1) = screen.place("x"), screen.place("Add")
    return x1 - x0 > abs(y1 - y0)


def test_a_page_can_open_from_left_to_right_and_remembers_a_change_of_mind(show):
    screen = show(explorer.explore(explorer.examples.accumulator(), []), {"left_to_right": True})
    assert flows_right(screen)
    assert not flows_right(screen.press("l"))
    screen.page.reload()
    assert not flows_right(Screen(screen.page))


def test_python_and_the_page_agree_on_the_direction(notebook):
    notebook.run("widget = explorer.explore(examples.accumulator()).new_widget(left_to_right=True)\nwidget")
    screen = Screen(notebook.page)
    assert flows_right(screen)
    assert not flows_right(screen.press("l"))
    assert notebook.run("print(widget.left_to_right)") == "False"
    notebook.run("widget.left_to_right = True")
    assert flows_right(screen.settle())
    with notebook.page.expect_download() as download:
        screen.click("Export").click("Graphviz (DOT)")
    assert "rankdir=LR" in download.value.path().read_text()


def test_turning_brings_the_selected_node_to_the_middle(show):
    screen = show(explorer.explore(explorer.examples.conv_net(), [])).click_text("MaxPool").press("l")
    (x, y), size = screen.place("MaxPool"), screen.canvas.bounding_box()
    assert abs(x - size["width"] / 2) < 60 > abs(y - size["height"] / 2)
