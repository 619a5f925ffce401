"""`explorer lab`"""

import argparse
import os
import shutil
import sys
from itertools import count
from pathlib import Path

from explorer.api.graph import load
from explorer.cli.common import Commands, add_command

_PACKAGE = Path(__file__).parents[1]


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "lab", lab)
    parser.add_argument("model", nargs="?", help="open a new notebook on this model, not the tour")
    parser.add_argument("--dir", type=Path, help="where the notebooks go (default: ./explorer-notebooks)")
    parser.add_argument("--port", type=int, default=8888, help="the first port to try")
    parser.set_defaults(passed_on=[])
    parser.epilog = "Other options, such as --no-browser or --ip=ADDRESS, go to JupyterLab."


def lab(options: argparse.Namespace) -> None:
    """Open the tutorials, or a model, in JupyterLab."""
    from jupyterlab.labapp import LabApp

    folder = (options.dir or Path("explorer-notebooks")).expanduser().absolute()
    notebook = model_notebook(options.model, folder) if options.model else copy_tutorials(folder)[0]
    # The kernel is started as `python`, which must be this environment's even if it was never activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    LabApp.launch_instance(
        [
            str(notebook),
            f"--ServerApp.root_dir={folder}",
            f"--port={options.port}",
            "--allow-root",
            # JupyterLab would otherwise ask the network for news and updates.
            "--LabApp.news_url=None",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
            *options.passed_on,
        ]
    )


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


def model_notebook(model: str, folder: Path) -> Path:
    """The notebook that opens this model: the one made before, or else a new one."""
    import nbformat
    from nbformat.v4 import new_code_cell, new_notebook

    path = load(model).ir.header.path  # A bad model is reported here, before a server starts.
    assert path is not None
    opening = f"explorer.explore({str(path)!r}"
    folder.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        target = folder / f"{path.stem}{f'-{number}' if number > 1 else ''}.ipynb"
        if not target.exists():
            break
        if any(opening in cell.source for cell in nbformat.read(target, as_version=4).cells):
            return target
    cells = [new_code_cell(f"import explorer\n\nsession = {opening})\nsession")]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), target)
    return target
