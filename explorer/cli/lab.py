"""`explorer lab`"""

import argparse
import json
import os
import shutil
import sysconfig
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from explorer.api.opening import explore
from explorer.cli.common import Commands, add_command, add_runtime_options, given_options, runtime_options
from explorer.support.errors import ExplorerError

_PACKAGE = Path(__file__).parents[1]

# JupyterLab would otherwise ask the network for news, updates and extensions.
_OFFLINE = (
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
)


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "lab", lab)
    parser.add_argument("model", nargs="?", help="open a notebook on this model, not the tour")
    parser.add_argument(
        "--dir", default="explorer-notebooks", help="where the notebooks go (default: %(default)s)"
    )
    parser.add_argument("--ip", help="the address to listen on (default: localhost)")
    parser.add_argument("--port", type=int, help="the port to listen on (default: the first free from 8888)")
    add_runtime_options(parser)
    parser.set_defaults(passed_on=[])
    parser.epilog = "Other options, written as --no-browser or --NAME=VALUE, go to JupyterLab."


def lab(options: argparse.Namespace) -> None:
    """Open the tutorials, or a model, in JupyterLab."""
    folder = Path(options.dir).expanduser().absolute()
    settings = runtime_options(options)
    if settings and not options.model:
        raise ExplorerError(f"--{next(iter(settings))} says how to run a model, so name one")
    notebook = (
        model_notebook(options.model, folder, **settings) if options.model else copy_tutorials(folder)[0]
    )
    # So that `!explorer` and `!pip` in a cell are this environment's, even if it was never activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])

    from jupyterlab.labapp import LabApp

    server = LabApp.initialize_server(
        [
            f"--ServerApp.root_dir={folder}",
            f"--LabApp.default_url=/lab/tree/{quote(notebook.name)}",
            "--allow-root",
            *_OFFLINE,
            *(f"--{name}={given}" for name, given in given_options(options, "ip", "port").items()),
            *options.passed_on,
        ],
        tornado_settings={"page_config_hook": _without_news_prompt},
    )
    server.start()


def _without_news_prompt(handler: object, page: dict[str, Any]) -> dict[str, Any]:
    disabled = [*page.get("disabledExtensions", ()), "@jupyterlab/apputils-extension:announcements"]
    return page | {"disabledExtensions": disabled}


def copy_tutorials(folder: Path) -> list[Path]:
    """The tutorials in order. Those already in the folder may hold a user's edits, and are left."""
    packaged = _PACKAGE / "examples" / "notebooks"
    source = packaged if packaged.is_dir() else _PACKAGE.parent / "notebooks"
    folder.mkdir(parents=True, exist_ok=True)
    tutorials = sorted(source.glob("*.ipynb"))
    for tutorial in tutorials:
        if not (folder / tutorial.name).exists():
            shutil.copyfile(tutorial, folder / tutorial.name)
    return [folder / tutorial.name for tutorial in tutorials]


def model_notebook(model: str, folder: Path, **settings: Any) -> Path:
    """The notebook that opens this model: the one made before, or else a new one."""
    import nbformat
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    given = Path(model).expanduser()
    # A link to a file stays a link: in the Hugging Face cache, only the link has a name and neighbours.
    path = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    explore(path, pipeline=[], **settings)  # A bad model is reported here, before a server starts.
    keywords = "".join(f", {name}={each!r}" for name, each in settings.items())
    opening = f"explorer.explore({str(path)!r}{keywords}"
    as_saved = json.dumps(opening, ensure_ascii=False)[1:-1].encode()
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        target = folder / f"{path.stem}{f'-{number}' if number > 1 else ''}.ipynb"
        if not target.exists():
            break
        if as_saved in target.read_bytes():
            return target
    cells = [
        new_code_cell(f"import explorer\n\nsession = {opening})\nsession"),
        new_markdown_cell("Run the cell above with Shift+Enter. In the viewer, `?` lists the keys."),
    ]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), target)
    return target
