"""A binder/ folder that repeats this installation."""

import base64
import hashlib
import json
import shlex
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from urllib.parse import quote
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from explorer.support.errors import ExplorerError

_NAME = "ir-explorer"
_PACKAGE = Path(__file__).resolve().parents[1]
_JUPYTER_DATA = _PACKAGE / "jupyter" / "data"
_BINDER_PLATFORM = {
    "os_name": "posix",
    "sys_platform": "linux",
    "platform_system": "Linux",
    "platform_machine": "x86_64",
}
# Binder's image pins its own server, along with the hub and Notebook versions that suit it.
_FROM_THE_IMAGE = "jupyterlab"


def write_binder(root: Path, notebook: str | None, *, replace: bool) -> list[Path]:
    folder = root / "binder"
    if (root / ".binder").exists():
        raise ExplorerError(f"{root} has a .binder folder, and Binder refuses one beside binder/")
    if not replace and any(folder.glob("*")):
        raise ExplorerError(f"{folder} exists already; --force replaces its files")
    is_ours = root == _PACKAGE.parent
    extra = "tutorials" if is_ours else "run"
    lines = [f"{name}=={version}" for name, version in sorted(pins(extra).items())]
    folder.mkdir(exist_ok=True)
    # Any other repository carries a copy, so that it needs no address to install this version from.
    wheels = [] if is_ours else [_write_wheel(folder)]
    source = f"./binder/{wheels[0].name}" if wheels else "."
    heading = "# Written by `explorer binder --write`. JupyterLab comes with Binder's image."
    texts = {
        "runtime.txt": [f"python-{sys.version_info.major}.{sys.version_info.minor}"],
        "requirements.txt": [heading, f"{source}[{extra}]", *lines],
    }
    if notebook:
        config = json.dumps({"LabApp": {"default_url": f"/lab/tree/{quote(notebook)}"}})
        texts["postBuild"] = [
            "#!/bin/sh",
            "# A link that names no notebook opens this one.",
            "mkdir -p ~/.jupyter",
            f"echo {shlex.quote(config)} > ~/.jupyter/jupyter_lab_config.json",
        ]
    for name, text in texts.items():
        (folder / name).write_text("\n".join(text) + "\n", encoding="utf-8", newline="\n")
    return [folder / name for name in texts] + wheels


def pins(own_extra: str) -> dict[str, str]:
    """The installed version of all that the package needs on Binder. What is not installed is left open."""
    versions, seen, waiting = {}, set(), [(_NAME, own_extra)]
    while waiting:
        name, extra = wanted = waiting.pop()
        if wanted in seen or name == _FROM_THE_IMAGE:
            continue
        seen.add(wanted)
        for installed in list(metadata.distributions(name=name))[:1]:
            versions[name] = installed.version.partition("+")[0]  # No index has a local build.
            for needed in map(Requirement, installed.requires or ()):
                if not needed.marker or needed.marker.evaluate({**_BINDER_PLATFORM, "extra": extra}):
                    waiting += [(canonicalize_name(needed.name), each) for each in needed.extras or [""]]
    del versions[_NAME]
    return versions


def _write_wheel(folder: Path) -> Path:
    installed = metadata.distribution(_NAME)
    stem = f"{_NAME.replace('-', '_')}-{installed.version}"
    files = {path.relative_to(_PACKAGE.parent).as_posix(): path.read_bytes() for path in _package_files()}
    for path in sorted(_JUPYTER_DATA.rglob("*.*")):
        if path.is_file():
            files[f"{stem}.data/data/{path.relative_to(_JUPYTER_DATA).as_posix()}"] = path.read_bytes()
    preloaded = "share/jupyter/labextensions/ir-explorer/static/page.js"
    files[f"{stem}.data/data/{preloaded}"] = files["explorer/widget/page.js"]
    for name in "METADATA", "WHEEL", "entry_points.txt", "licenses/LICENSE":
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{stem}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    target = folder / f"{stem}-py3-none-any.whl"
    with ZipFile(target, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(ZipInfo(name), data, ZIP_DEFLATED)  # Undated, so that git sees no change.
    return target


def _package_files() -> Iterator[Path]:
    for path in sorted(_PACKAGE.rglob("*")):
        if path.is_file() and {"__pycache__", "frontend"}.isdisjoint(path.relative_to(_PACKAGE).parts):
            yield path


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
