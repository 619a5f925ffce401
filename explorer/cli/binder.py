"""`explorer binder`"""

import argparse
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

from explorer.cli.common import Commands, add_command
from explorer.support.errors import ExplorerError

_BINDER = "https://mybinder.org"
_SCP_STYLE = re.compile(r"(?:[^/@]+@)?(?P<host>[^/:\\]{2,}):(?!//)(?P<path>.+)")  # One letter is a drive.


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "binder", binder)
    parser.add_argument("notebook", nargs="?", help="the one to open (default: the repository's first)")
    parser.add_argument("--remote", help="the git remote that is public (default: the branch's, or origin)")
    parser.add_argument("--ref", help="a branch, tag or commit (default: the current branch)")
    parser.add_argument("--write", action="store_true", help="write binder/, pinned to what is installed")
    parser.add_argument("--force", action="store_true", help="with --write, replace the files in binder/")


def binder(options: argparse.Namespace) -> None:
    """Print the link and badge that launch a git repository's notebook on Binder."""
    given = Path(options.notebook).expanduser().resolve() if options.notebook else None
    if given and not given.is_file():
        raise ExplorerError(f"{options.notebook}: no such notebook")
    start = given.parent if given else Path.cwd()
    if not (top := _git(start, "rev-parse", "--show-toplevel")):
        raise ExplorerError(f"{start} is not in a git repository, and Binder launches only those")
    root = Path(top).resolve()
    notebook = given.relative_to(root).as_posix() if given else _first_notebook(root)
    if options.write:
        from explorer.cli.binder_files import write_binder

        for path in write_binder(root, notebook, replace=options.force):
            print(f"Wrote {path.relative_to(root).as_posix()}")
        if not _git(root, "remote"):
            print("Commit and push it to a public host. `explorer binder` then prints the link.")
            return
    link = launch_link(*_published(root, options.remote, options.ref), notebook)
    print(f"{link}\n[![Launch on Binder]({_BINDER}/badge_logo.svg)]({link})")
    for needed in filter(None, (notebook, "binder")):
        if not _git(root, "ls-tree", "HEAD", "--", needed):
            hint = "commit and push it" if (root / needed).exists() else "--write makes one"
            print(f"explorer: Binder will not find '{needed}': {hint}", file=sys.stderr)


def launch_link(remote: str, ref: str, notebook: str | None) -> str:
    """Of the remote's address only the host and path are used: it may hold a user's name and token."""
    scp = _SCP_STYLE.fullmatch(remote)
    address = urlsplit(f"ssh://{scp['host']}/{scp['path']}" if scp else remote)
    host, path = (address.hostname or "").removeprefix("www."), address.path.strip("/")
    if not host or not path or address.scheme == "file":
        raise ExplorerError("the git remote is a local folder, and Binder needs one on a public host")
    project = path.removesuffix(".git")
    if host in ("github.com", "ssh.github.com"):
        source = f"gh/{project}"
    elif host == "gitlab.com":
        source = f"gl/{quote(project, safe='')}"
    else:
        is_web = address.scheme in ("http", "https")
        site = f"{address.scheme}://{address.netloc.rpartition('@')[2]}" if is_web else f"https://{host}"
        source = f"git/{quote(f'{site}/{path}', safe='')}"
    # Quoted twice: Binder decodes the query, and then goes to it as an address.
    page = quote(f"lab/tree/{quote(notebook)}") if notebook else "lab"
    return f"{_BINDER}/v2/{source}/{quote(ref, safe='')}?urlpath={page}"


def _published(root: Path, remote: str | None, ref: str | None) -> tuple[str, str]:
    """The remote's address, and the name there of what is checked out."""
    remotes = _git(root, "remote").splitlines()
    if not remotes:
        raise ExplorerError(f"{root} has no git remote: push it to a public host to get a Binder link")
    branch = _git(root, "branch", "--show-current")
    followed = _git(root, "config", f"branch.{branch}.remote")
    remote = remote or next((each for each in (followed, "origin") if each in remotes), remotes[0])
    if remote not in remotes:
        raise ExplorerError(f"there is no git remote '{remote}': choose from {', '.join(remotes)}")
    return _git(root, "remote", "get-url", remote), ref or branch or _git(root, "rev-parse", "HEAD")


def _first_notebook(root: Path) -> str | None:
    listed = _git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.ipynb").split("\0")
    visible = [name for name in listed if name and "/." not in f"/{name}"]
    return min(visible, key=lambda name: (not name.startswith("notebooks/"), name), default=None)


def _git(folder: Path, *arguments: str) -> str:
    """What git prints, which is nothing if it has no answer."""
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, encoding="utf-8", check=False)
    return "" if done.returncode else done.stdout.strip()
