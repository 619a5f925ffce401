import json
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

from hatchling.builders.wheel import WheelBuilder

from explorer.jupyter import server
from explorer.plugins.dialect import Dialect, installed_dialects

ROOT = Path(__file__).parents[2]


def test_suffixes_come_from_the_dialects_and_generic_ones_are_not_taken(monkeypatch):
    class Later(Dialect):
        suffixes = (".later", ".zip")

    dialects = [*installed_dialects(), Later("later", "Later")]
    monkeypatch.setattr(server, "installed_dialects", lambda: dialects)
    found = server.model_suffixes()
    assert {".onnx", ".ort", ".pb", ".pdmodel", "__model__", ".later"} <= set(found["own"])
    assert {".xml", ".json", ".pbtxt", ".zip"} <= set(found["generic"]) - set(found["own"])


def test_the_wheel_carries_the_extension(tmp_path):
    for wheel in WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"]):
        with ZipFile(wheel) as archive:
            data = {name.partition(".data/data/")[2]: name for name in archive.namelist()}
            folder = "share/jupyter/labextensions/ir-explorer"
            manifest = json.loads(archive.read(data[f"{folder}/package.json"]))
            assert f"{folder}/{manifest['jupyterlab']['_build']['load'].partition('?')[0]}" in data
            page = archive.read("explorer/widget/page.js")
            assert archive.read(data[f"{folder}/static/page.js"]) == page
            assert sha256(page).hexdigest()[:16].encode() in archive.read(
                data[f"{folder}/static/remoteEntry.js"]
            )
            config = json.loads(archive.read(data["etc/jupyter/jupyter_server_config.d/ir-explorer.json"]))
            assert config["ServerApp"]["jpserver_extensions"] == {server.__name__: True}
