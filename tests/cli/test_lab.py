import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from playwright.sync_api import expect

import explorer
from explorer.cli import main
from explorer.cli.lab import copy_tutorials, model_notebook
from tests.support.browser import Screen, chromium, new_page
from tests.support.lab import HOST, KERNEL_READY, STARTUP_SECONDS
from tests.tutorials.refresh import TUTORIALS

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


def save_model(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    explorer.examples.conv_net().save(path)
    return str(path)


def test_copies_the_tutorials_and_keeps_edits(tmp_path):
    tour, second, *_ = copies = copy_tutorials(tmp_path / "new" / "folder")
    assert [each.read_bytes() for each in copies] == [each.read_bytes() for each in TUTORIALS]
    tour.write_text("edited")
    second.unlink()
    assert copy_tutorials(tour.parent) == copies
    assert tour.read_text() == "edited" and second.exists()


@pytest.mark.parametrize("name", ["model.onnx", "réseau d'été 1.ONNX"])
def test_a_models_notebook_opens_it_from_anywhere(tmp_path, monkeypatch, name):
    save_model(tmp_path / "models" / name)
    monkeypatch.chdir(tmp_path / "models")
    notebook = model_notebook(name, tmp_path / "notebooks")
    assert model_notebook(f"../models/{name}", tmp_path / "notebooks") == notebook
    monkeypatch.chdir(notebook.parent)
    names = {}
    exec(nbformat.read(notebook, as_version=4).cells[0].source, names)
    assert names["session"].graph.name == "conv_net"


def test_models_of_one_name_get_a_notebook_each_and_overwrite_nothing(tmp_path):
    (tmp_path / "model.ipynb").write_text("a user's own, and not even JSON")
    first, second = (save_model(tmp_path / folder / "model.onnx") for folder in "ab")
    made = [model_notebook(model, tmp_path).name for model in (first, second, first)]
    assert made == ["model-2.ipynb", "model-3.ipynb", "model-2.ipynb"]
    assert (tmp_path / "model.ipynb").read_text().startswith("a user's own")


def test_a_bad_model_is_reported_before_anything_starts(tmp_path, capsys):
    (tmp_path / "empty.onnx").touch()
    assert main(["lab", str(tmp_path / "empty.onnx"), "--dir", str(tmp_path / "notebooks")]) == 2
    assert "empty.onnx" in capsys.readouterr().err
    assert not (tmp_path / "notebooks").exists()


@pytest.mark.browser
def test_opens_the_tour_which_shows_its_pictures_and_runs_offline(tmp_path):
    with chromium() as browser, explorer_lab(tmp_path) as address:
        page, asked = new_page(browser, height=1400), []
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
