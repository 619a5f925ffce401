import ast
import re
import threading
import zipfile
from contextlib import contextmanager, suppress
from copy import deepcopy

import nbformat
import psutil
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook

import explorer
from explorer.examples.stored import FOLDER
from tests.examples.refresh import TUTORIALS, WIDGET, outputs
from tests.helpers.links import broken_links

MEMORY_LIMIT = 10**9
MACHINE_PATH = r"/tmp/|/home/|/root/|/Users/|site-packages"
NEEDS = {"13-mlir": pytest.mark.framework("mlir")}

# Closing a session is worse than any click: a cell that goes on to use it raises. So no viewer can be moved
# by a later cell, or move one. The session of a cell that is tagged `live` is there to be shared.
MEDDLE = """
def _meddle(shown):
    if isinstance(shown, explorer.Session):
        {}
_meddle(get_ipython().last_execution_result.result)
"""
CLOSE, CLICK = (
    MEDDLE.format("shown.close()"),
    MEDDLE.format("shown.run().goto(2), shown.apply('cut', outputs=['image'])"),
)


def tags(cell):
    return cell.metadata.get("tags", ())


def tagged(cells, tag):
    (cell,) = (cell for cell in cells if tag in tags(cell))
    return cell


def pictures(notebook):
    return [each.data for each in outputs(notebook) if "image/svg+xml" in each.get("data", ())]


def said(cell):
    return [each.get("text") or each.data["text/plain"] for each in cell.outputs]


@contextmanager
def watching_memory(pid):
    """Yields a list of what a process and its workers held, moment by moment."""
    samples, done, process = [], threading.Event(), psutil.Process(pid)

    def watch():
        while not done.wait(0.05):
            with suppress(psutil.Error):
                samples.append(sum(each.memory_info().rss for each in (process, *process.children(True))))

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


class Kernel:
    def __init__(self, client, folder):
        self.client, self.folder, self.pid = client, folder, client.km.provisioner.pid

    def run(self, cell):
        """A copy of the cell, with new outputs. One that fails raises."""
        self.client.nb.cells[0] = new_code_cell(cell) if isinstance(cell, str) else deepcopy(cell)
        return self.client.execute_cell(self.client.nb.cells[0], 0)

    def run_and_meddle(self, cell):
        ran = self.run(cell)
        self.run(CLICK if "live" in tags(cell) else CLOSE)
        return ran


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """One for all, since starting it and its worker takes longer than a tutorial does."""
    folder = tmp_path_factory.mktemp("reader")
    client = NotebookClient(new_notebook(cells=[new_code_cell()]), timeout=300, coalesce_streams=True)
    with client.setup_kernel(cwd=str(folder)):
        yield Kernel(client, folder)


def test_they_are_numbered_and_the_tour_links_to_all():
    tour, *others = TUTORIALS
    assert [int(path.name[:2]) for path in TUTORIALS] == list(range(1, len(TUTORIALS) + 1))
    assert tour.name == "01-tour.ipynb"
    assert all(f"]({path.name})" in tour.read_text(encoding="utf-8") for path in others)


@pytest.mark.parametrize(
    "path", [pytest.param(path, id=path.stem, marks=NEEDS.get(path.stem, ())) for path in TUTORIALS]
)
def test_runs_within_a_gigabyte_and_bears_clicks_and_rerunning(path, kernel):
    stored = nbformat.read(path, as_version=4)
    cells = [cell for cell in stored.cells if cell.cell_type == "code"]
    kernel.run("%reset -f")
    with watching_memory(kernel.pid) as memory:
        first = [kernel.run_and_meddle(cell) for cell in cells]
        # Backwards, so that each cell runs again after all that follow it.
        again = [kernel.run_and_meddle(cell) for cell in reversed(cells)][::-1]
    assert 0 < max(memory) < MEMORY_LIMIT
    for one, other in zip(first, again, strict=True):
        assert "varies" in tags(one) or said(one) == said(other), one.source
    notebook = new_notebook(cells=first)
    assert [each.text for each in outputs(notebook) if each.get("name") == "stderr"] == []
    assert all(WIDGET in data for data in pictures(notebook))
    assert len(pictures(notebook)) == len(pictures(stored))
    assert not list(kernel.folder.iterdir()), "a tutorial leaves the reader's folder as it was"
    # The exercise's check turns down the starting point, and the solution has just passed the same check.
    assert tagged(first, "exercise").outputs[-1].text.endswith("Not yet.\n")
    last = ast.parse(tagged(first, "solution").source).body[-1]
    assert ast.unparse(last).startswith("assert is_right(")


@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_reads_well_with_no_kernel(path):
    text = path.read_text(encoding="utf-8")
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "run python -m tests.examples.refresh"
    # An untrusted notebook shows no SVG, only the HTML.
    assert pictures(notebook) and all("<img" in data["text/html"] for data in pictures(notebook))
    assert "vnd.jupyter.widget" not in text
    assert not re.findall(rf"{MACHINE_PATH}|ipykernel_| at 0x", text)
    steady = [cell for cell in notebook.cells if "varies" not in tags(cell)]
    assert not re.findall(r"\d ms\b", str(steady))
    assert len(text) < 250_000
    prose = "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert broken_links(prose, path) == []


@pytest.mark.parametrize("path", sorted(FOLDER.iterdir()), ids=lambda path: path.name)
def test_a_stored_file_is_small_and_names_no_machine(path):
    assert explorer.examples.path(path.name) == path and path.stat().st_size < 200_000
    parts = [path.read_bytes()]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts += map(archive.read, archive.namelist())
    assert not re.findall(MACHINE_PATH.encode(), b"".join(parts))


def test_a_file_that_is_not_stored_lists_those_that_are():
    with pytest.raises(explorer.ExplorerError, match=r"no example file 'spotter'.*spotter\.pt2"):
        explorer.examples.path("spotter")
