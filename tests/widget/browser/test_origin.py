"""The Node panel tells a node's module, stack and metadata."""

import pytest
from playwright.sync_api import expect

import explorer
from tests.helpers.provenance import exported_linear

pytestmark = pytest.mark.browser


def test_the_users_lines_show_after_a_fusion_and_the_frameworks_on_request(show):
    session = explorer.explore(exported_linear(), ["infer_shapes", "fuse_matmul_add"]).run()
    screen = show(session).click_text("Gemm")
    panel = screen.panel("Node")
    expect(panel.locator(".module")).to_have_text("in block.fc Linear")
    expect(panel.locator(".stack .place")).to_have_text(["net.py:30", "net.py:12"])
    expect(panel.locator(".innermost code")).to_have_text("return self.fc(x) <b>")
    screen.click_button("Show 1 framework frame")
    expect(panel.locator(".stack .place").last).to_have_text("onnx/layers/linear.py:134")
    expect(panel.locator(".metadata dd").first).to_be_hidden()
    panel.get_by_text("Metadata", exact=True).click()
    expect(panel.locator(".metadata")).to_contain_text('File "…/net.py", line 30')
    expect(panel.locator(".metadata dd").first).to_be_visible()
    assert "alice" not in panel.inner_html()
