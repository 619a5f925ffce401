import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit
from zipfile import ZipFile

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from explorer.cli import main
from explorer.cli.binder import launch_link

ROOT = Path(__file__).parents[2]


def git(*arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    done = subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True)
    return done.stdout.strip()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notebooks").mkdir()
    for name in "a.ipynb", "notebooks/2.ipynb", "notebooks/1.ipynb":
        (tmp_path / name).write_text("{}")
    git("init", "--initial-branch=main")
    git("add", ".")
    git("commit", "-m", "Start")
    return tmp_path


def pins(folder):
    lines = (folder / "requirements.txt").read_text().splitlines()
    return dict(line.split("==") for line in lines if "==" in line)


@pytest.mark.parametrize(
    ("remote", "source"),
    [
        ("https://github.com/owner/repo", "gh/owner/repo"),
        ("https://user:secret@GitHub.com/owner/repo.git/", "gh/owner/repo"),
        ("git@github.com:owner/repo.git", "gh/owner/repo"),
        ("ssh://git@ssh.github.com:443/owner/repo.git", "gh/owner/repo"),
        ("git@gitlab.com:group/sub/repo.git", "gl/group%2Fsub%2Frepo"),
        ("https://user:secret@example.org:8443/a/b.git", "git/https%3A%2F%2Fexample.org%3A8443%2Fa%2Fb.git"),
        ("ssh://git@example.org:22/a/b.git", "git/https%3A%2F%2Fexample.org%2Fa%2Fb.git"),
    ],
)
def test_link_for_each_kind_of_remote(remote, source):
    expected = f"https://mybinder.org/v2/{source}/fix%2Fx?urlpath=lab/tree/n/x.ipynb"
    assert launch_link(remote, "fix/x", "n/x.ipynb") == expected


def test_any_name_survives_both_decodings():
    name = "é #1 & (50%).ipynb"
    link = launch_link("https://github.com/owner/repo", "main", name)
    (page,) = parse_qs(urlsplit(link).query)["urlpath"]
    assert unquote(urlsplit(page).path) == f"lab/tree/{name}"


def test_prints_link_and_badge(repository, monkeypatch, capsys):
    git("remote", "add", "origin", "git@github.com:owner/repo.git")
    assert main(["binder"]) == 0
    link = "https://mybinder.org/v2/gh/owner/repo/main?urlpath=lab/tree/notebooks/1.ipynb"
    printed = capsys.readouterr()
    assert printed.out == f"{link}\n[![Launch on Binder](https://mybinder.org/badge_logo.svg)]({link})\n"
    assert printed.err == "explorer: Binder will not find 'binder': --write makes one\n"

    git("checkout", "--detach")
    monkeypatch.chdir("notebooks")
    Path("new.ipynb").write_text("{}")
    assert main(["binder", "new.ipynb"]) == 0
    printed = capsys.readouterr()
    assert f"/{git('rev-parse', 'HEAD')}?urlpath=lab/tree/notebooks/new.ipynb\n" in printed.out
    assert "'notebooks/new.ipynb': commit and push it" in printed.err


@pytest.mark.parametrize(
    ("remote", "arguments", "cause"),
    [
        (None, [], "has no git remote"),
        ("/srv/repo.git", [], "local folder"),
        ("C:\\repo", [], "local folder"),
        ("file:///srv/repo", [], "local folder"),
        ("git@github.com:a/b", ["--remote", "fork"], "choose from origin"),
        ("git@github.com:a/b", ["gone.ipynb"], "no such notebook"),
    ],
)
def test_invents_no_link(repository, capsys, remote, arguments, cause):
    if remote:
        git("remote", "add", "origin", remote)
    assert main(["binder", *arguments]) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and cause in printed.err


def test_needs_a_repository(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    assert main(["binder"]) == 2
    assert "not in a git repository" in capsys.readouterr().err


def test_writes_this_installation(repository):
    assert main(["binder", "--write", "a.ipynb"]) == 0
    folder = repository / "binder"
    found = pins(folder)
    for name in "numpy", "onnxruntime", "openvino", "traitlets":
        assert found[name] == metadata.version(name)
    assert "pytest" not in found and "jupyterlab" not in found
    assert (folder / "runtime.txt").read_text() == "python-{}.{}\n".format(*sys.version_info)
    assert "/lab/tree/a.ipynb" in (folder / "postBuild").read_text()

    (wheel,) = folder.glob("*.whl")
    assert f"./binder/{wheel.name}[run]" in (folder / "requirements.txt").read_text().splitlines()
    (carried,) = metadata.distributions(path=[str(wheel)])
    assert carried.requires == metadata.requires("ir-explorer")
    with ZipFile(wheel) as archive:
        archive.extractall("unpacked")
    assert list(Path("unpacked").glob("*.data/data/share/jupyter/labextensions/ir-explorer/package.json"))
    code = "import explorer.widget.widget as widget; print(widget.__file__)"
    assert "unpacked" in subprocess.check_output([sys.executable, "-c", code], cwd="unpacked", text=True)


def test_replaces_a_users_files_only_when_forced(repository, capsys):
    own = repository / "binder" / "requirements.txt"
    own.parent.mkdir()
    own.write_text("pandas\n")
    assert main(["binder", "--write"]) == 2
    assert own.read_text() == "pandas\n" and "--force" in capsys.readouterr().err
    assert main(["binder", "--write", "--force"]) == 0
    assert "numpy" in pins(own.parent)


def test_our_own_binder_pins_what_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    found = pins(ROOT / "binder")
    python = (ROOT / "binder" / "runtime.txt").read_text().strip().removeprefix("python-")
    extras = project["optional-dependencies"]
    for needed in map(Requirement, project["dependencies"] + extras["run"] + extras["mlir"]):
        if needed.marker and not needed.marker.evaluate({"python_version": python}):
            continue
        version = found.get(canonicalize_name(needed.name))
        is_pinned = version is not None and version in needed.specifier
        assert is_pinned or needed.name == "jupyterlab", f"{needed}: run `explorer binder --write --force`"
    text = (ROOT / "binder" / "requirements.txt").read_text()
    assert ".[tutorials]" in text.splitlines() and "://" not in text
    assert "/lab/tree/notebooks/01-tour.ipynb" in (ROOT / "binder" / "postBuild").read_text()
