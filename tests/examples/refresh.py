"""Run the tutorials and store their outputs: `python -m tests.examples.refresh [NOTEBOOK ...]`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

TUTORIALS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"

_METADATA = {
    "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"},
    "language_info": {"name": "python"},
}


def executed(path: Path, folder: Path) -> NotebookNode:
    """The notebook after a run in `folder`. A cell that fails raises."""
    client = NotebookClient(
        nbformat.read(path, as_version=4),
        timeout=300,
        store_widget_state=False,
        record_timing=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(folder)}},
    )
    return client.execute()


def outputs(notebook: NotebookNode) -> list[NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def refresh(path: Path) -> None:
    with TemporaryDirectory() as folder:
        notebook = executed(path, Path(folder))
    notebook.metadata = nbformat.from_dict(_METADATA)
    for output in outputs(notebook):
        # With no kernel behind it a widget shows as "model not found". Without it, its still picture shows.
        output.get("data", {}).pop(WIDGET, None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for tutorial in list(map(Path, sys.argv[1:])) or TUTORIALS:
        refresh(tutorial)
        print(f"{tutorial.name}: {tutorial.stat().st_size // 1000} kB")
