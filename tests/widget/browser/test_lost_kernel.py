"""A viewer says when its kernel has gone, and what to do. It is never left busy."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.helpers.browser import Screen, new_page
from tests.helpers.lab import KERNEL_READY, RUN_CELL, Notebook

pytestmark = [pytest.mark.browser, pytest.mark.slow]

OPEN = "import explorer\nsession = explorer.explore(explorer.examples.conv_net())\nsession"
CONTEXT = "jupyterapp.shell.currentWidget.sessionContext"
ENDINGS = {
    "was restarted": f"{CONTEXT}.restartKernel()",
    "died": f"({RUN_CELL})('import os; os._exit(1)')",
    # As a server does with an idle kernel: the notebook is not asked.
    "has stopped": f"""fetch(`${{jupyterapp.serviceManager.serverSettings.baseUrl}}api/kernels/${{
        {CONTEXT}.session.kernel.id}}?token=${{jupyterapp.serviceManager.serverSettings.token}}`,
        {{ method: "DELETE" }})""",
}
# Keeps the kernel's sockets, and while `offline` is set has new ones ask for a path that the server lacks.
UNPLUG = """
window.sockets = [];
window.WebSocket = class extends WebSocket {
  constructor(url, protocols) {
    super(window.offline ? url.replace("/channels", "/nowhere") : url, protocols);
    if (url.includes("/channels")) sockets.push(this);
  }
};
"""


def opened(page, server, name):
    home, url = server
    (home / f"{name}.ipynb").write_bytes((home / "empty.ipynb").read_bytes())
    return Notebook(page, url.replace("tree/empty", f"workspaces/{name}/tree/{name}"))


@pytest.mark.parametrize("has_extension", [True, False])
def test_a_kernel_that_restarts_dies_or_is_stopped(browser, server, has_extension):
    with new_page(browser, height=1000) as page:
        if not has_extension:
            page.route("**/ir-explorer/static/**", lambda route: route.abort())
        notebook = opened(page, server, f"ended{has_extension:d}")
        for words, end in ENDINGS.items():
            page.wait_for_function(KERNEL_READY)
            notebook.clear()
            notebook.run(OPEN)
            screen = Screen(page)
            page.evaluate(f"() => {{ {end}; }}")
            notice = page.locator(".jp-OutputArea").get_by_role("alert")
            expect(notice).to_contain_text(f"The kernel {words}")
            expect(notice).to_contain_text("cells again")
            if words == "died":
                page.locator(".jp-Dialog button").last.click()
            if has_extension:
                expect(page.locator(".jp-OutputArea img")).to_have_count(1)
            else:
                assert screen.click("Next pass").painted == 0 and "Conv" in screen.texts()
                expect(notice).to_have_count(1)
        page.evaluate("() => jupyterapp.commands.execute('docmanager:save')")
        saved = nbformat.read(server[0] / f"ended{has_extension:d}.ipynb", 4)
        assert "kernel" not in saved.cells[-1].outputs[0].data["text/html"].split("<img")[0]


def test_a_server_that_is_out_of_reach_and_comes_back(browser, server, tmp_path):
    with new_page(browser, height=1000) as page:
        page.add_init_script(UNPLUG)
        notebook, gate = opened(page, server, "unplugged"), tmp_path / "gate"
        notebook.run(
            "import explorer, os, time\n"
            "@explorer.rewrite('Softmax(x)')\n"
            "def slow(match, x):\n"
            f"    while not os.path.exists({str(gate)!r}): time.sleep(0.02)\n"
            "explorer.explore(explorer.examples.conv_net(), [slow, 'fuse_pad_conv'])"
        )
        screen = Screen(page).click_text("Conv")
        try:
            screen.root.get_by_label("Next pass", exact=True).click()
            expect(screen.root).to_have_attribute("aria-busy", "true")
            page.evaluate("() => { window.offline = true; sockets.forEach((each) => each.close(4000)); }")
            expect(screen.root.get_by_role("alert")).to_contain_text("server cannot be reached")
            assert screen.settle().click("Next pass").painted == 0
        finally:
            gate.touch()
        page.evaluate(f"() => {{ window.offline = false; {CONTEXT}.session.kernel.reconnect(); }}")
        screen.shows_step(1)
        expect(screen.root.get_by_role("alert")).to_have_count(0)
        expect(screen.click("Next pass").shows_step(2).panel("Node")).to_contain_text("Conv")
        page.evaluate(f"() => {CONTEXT}.shutdown()")
