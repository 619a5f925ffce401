import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import Screen, new_page
from tests.helpers.lab import HOST, KERNEL_READY, STARTUP_SECONDS

pytestmark = pytest.mark.browser

# The command, except that looking up any other host is logged and refused.
WATCHED_COMMAND = f"""
import sys
from explorer.cli import main

def refuse(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ({HOST!r}, "localhost"):
        print("LOOKED UP", arguments[0], flush=True)
        raise OSError

sys.addaudithook(refuse)
sys.exit(main())
"""


@contextmanager
def explorer_lab(folder):
    """Yields the address that the command prints."""
    settings = (
        "JUPYTER_CONFIG_DIR",
        "JUPYTER_DATA_DIR",
        "JUPYTERLAB_SETTINGS_DIR",
        "JUPYTERLAB_WORKSPACES_DIR",
    )
    environment = os.environ | {name: str(folder / name) for name in settings}
    command = [sys.executable, "-c", WATCHED_COMMAND, "lab", "--ip", HOST, "--no-browser"]
    command.append("--LabApp.expose_app_in_browser=True")
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not (printed := re.search(rf"(http://{HOST}:\S+)\s", log.read_text("utf-8"))):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text("utf-8")
            time.sleep(0.1)
        yield printed[1]
    finally:
        server.terminate()
        server.wait(30)


def test_opens_the_tour_which_shows_its_pictures_and_runs_offline(browser, tmp_path):
    with explorer_lab(tmp_path) as address, new_page(browser, height=1400) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        page.wait_for_function(KERNEL_READY)
        picture = page.locator(".jp-OutputArea img").first
        expect(picture).not_to_have_js_property("naturalWidth", 0)
        expect(page.get_by_text("Jupyter news")).to_have_count(0)

        page.locator(".jp-CodeCell .cm-content").first.click()
        page.keyboard.press("Control+Enter")
        assert "Conv" in Screen(page).click("Next pass").shows_step(1).texts()

        page.get_by_role("tab", name="Extension Manager").click()
        page.get_by_text("jupyterlab-manager").first.wait_for(state="attached")
    assert [url for url in asked if url.startswith("http") and not url.startswith(f"http://{HOST}:")] == []
    assert "LOOKED UP" not in (tmp_path / "server.log").read_text("utf-8")
