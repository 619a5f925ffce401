"""A model that is double-clicked in JupyterLab's file browser opens in a tab of its own."""

import time

import pytest
from playwright.sync_api import expect

from explorer import examples
from tests.helpers.browser import Screen

pytestmark = [pytest.mark.browser, pytest.mark.slow]


def wait_for_kernels(workspace, count):
    deadline = time.monotonic() + 30
    while len(workspace.sessions()) != count:
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_it_opens_steps_outlives_a_reload_and_ends_with_its_tab(workspace):
    # A name that would be code in any kind of quotes, beside a module that opening a model imports.
    path = workspace.folder / """~a'+open('ran','w')+'"+open("ran","w")+" {1} $x é.ONNX"""
    examples.conv_net().save(workspace.folder / "a.onnx")
    (workspace.folder / "a.onnx").rename(path)
    (workspace.folder / "onnx.py").write_text("open('ran', 'w')")
    content, page, fetched = path.read_bytes(), workspace.page, []
    page.on("request", lambda request: fetched.append(request.url))

    workspace.listed(path.name).dblclick()
    screen = Screen(page)
    assert "Conv" in screen.texts() and screen.root.bounding_box()["height"] > 850
    assert not [url for url in fetched if "ONNX" in url and "content=1" in url]
    page.keyboard.press("n")
    step = screen.settle().painted
    assert step > 0
    expect(screen.click_text("Relu").panel("Node").locator("h3")).to_contain_text("Relu")
    page.keyboard.press("Control+s")
    for command in "docmanager:save", "docmanager:save-all":
        workspace.command(command)

    workspace.reload()
    expect(Screen(page).shows_step(step).panel("Node").locator("h3")).to_contain_text("Relu")
    wait_for_kernels(workspace, 1)
    workspace.command("application:close")
    wait_for_kernels(workspace, 0)
    assert path.read_bytes() == content
    assert {each.name for each in workspace.folder.rglob("*") if each.is_file()} == {path.name, "onnx.py"}


def test_a_bad_file_says_what_is_wrong_and_opens_once_it_is_mended(workspace):
    path, page = workspace.folder / "bad.onnx", workspace.page
    path.write_text("<html><b>Not found</b></html>")
    workspace.listed(path.name).dblclick()
    alert = page.locator(".jp-MainAreaWidget").get_by_role("alert")
    expect(alert).to_contain_text("bad.onnx: not a model")
    examples.conv_net().save(path)
    alert.get_by_role("button", name="Open again").click()
    assert "Conv" in Screen(page).texts()

    (session,) = workspace.sessions()
    page.evaluate("id => jupyterapp.serviceManager.sessions.shutdown(id)", session["id"])
    expect(alert).to_contain_text("It was shut down")
    alert.get_by_role("button", name="Open again").click()
    assert "Conv" in Screen(page).texts()


def test_a_generic_suffix_is_only_offered(workspace):
    examples.accumulator().save(workspace.folder / "a.xml")
    page = workspace.page
    workspace.listed("a.xml").dblclick()
    expect(page.locator(".jp-FileEditor")).to_contain_text("<net")
    workspace.listed("a.xml").click(button="right")
    for item in "Open With", "IR Explorer":
        page.locator(".lm-Menu").get_by_text(item).click()
    assert "ReadValue" in Screen(page).texts()


def test_a_tab_that_is_closed_while_its_kernel_starts_leaves_none(workspace):
    examples.conv_net().save(workspace.folder / "a.onnx")
    page = workspace.page
    with page.expect_response(lambda reply: reply.request.method == "POST" and "sessions" in reply.url):
        with page.expect_request(lambda request: request.method == "POST" and "sessions" in request.url):
            workspace.listed("a.onnx").dblclick()
        workspace.command("application:close")
    wait_for_kernels(workspace, 0)
