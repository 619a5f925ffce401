"""Following a node across formats, and finding where a tool gave up."""

import pytest
from playwright.sync_api import expect

import explorer
from explorer import sdk
from explorer.plugins.tracer import TRACERS

pytestmark = pytest.mark.browser


@pytest.fixture
def failed(monkeypatch):
    """The session of a tool that translates a model to OpenVINO, and then gives up at its last node."""

    def model(dialect, ops):
        b = explorer.GraphBuilder(dialect)
        value = b.input("x", "f32", [4])
        for op in ops:
            value = b.op(op, value)
        b.output(value, "y")
        return b.build()

    old, new = model("onnx", ["Neg", "Relu", "Erf"]), model("openvino", ["Negative", "ReLU", "Erf"])

    def run(_, recorder):
        recorder.begin(old.ir)
        made = (
            [node.outputs[0].name for node in each.nodes if node.inputs and node.outputs]
            for each in (new, old)
        )
        recorder.finished("translate", 0.1, new.ir, dict(zip(*made, strict=True)))
        recorder.started("fuse")
        recorder.fail("no kernel <b>", next(node.id for node in recorder.graph.nodes if node.op == "Erf"))

    tool = sdk.Tracer(name="crosser", requirement="", dialects=("onnx",), run=run)
    monkeypatch.setattr(TRACERS, "named", lambda _: tool)
    with pytest.raises(explorer.ExplorerError, match="crosser failed in fuse, at Erf") as caught:
        explorer.trace(None, "crosser")
    return caught.value.session


def test_the_page_opens_at_the_node_where_the_tool_gave_up(show, failed):
    screen = show(failed)
    notice = screen.root.locator(".notice.ending")
    expect(notice).to_have_text("crosser failed in fuse at Erfno kernel <b>")
    expect(screen.panel("Node").locator("p.problem")).to_have_text("crosser failed in fuse: no kernel <b>")
    screen.click("Previous pass").shows_step(0)
    expect(notice).to_be_hidden()
    expect(screen.panel("Node").locator("p.problem")).to_have_count(0)


def test_the_selection_crosses_the_border(show, failed):
    failed.goto(0)
    screen = show(failed).click_text("Neg").click("Next pass").shows_step(1)
    panel = screen.panel("Node")
    expect(panel.locator("h3 del")).to_have_text("Neg")
    expect(panel.locator("h3 ins")).to_have_text("Negative")
    expect(panel.locator(".port")).to_have_count(2)
    expect(panel).to_contain_text("changed by translate")
    screen.click_button("Erf")
    expect(panel.locator("p.problem")).to_be_visible()
