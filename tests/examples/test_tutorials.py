import ast
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import nbformat
import psutil
import pytest

from tests.examples.refresh import TUTORIALS, WIDGET, executed, outputs
from tests.helpers.links import broken_links

MEMORY_LIMIT = 10**9
each_tutorial = pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)


def tagged(notebook, tag):
    (cell,) = (cell for cell in notebook.cells if tag in cell.metadata.get("tags", ()))
    return cell


def pictures(notebook):
    return [each.data for each in outputs(notebook) if "image/svg+xml" in each.get("data", ())]


def resident_bytes(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def test_there_are_eight_and_the_tour_is_first():
    assert [path.name[:2] for path in TUTORIALS] == [f"{number:02}" for number in range(1, 9)]
    assert TUTORIALS[0].name == "01-tour.ipynb"


@each_tutorial
def test_runs_within_a_gigabyte(path, tmp_path):
    us, peak = psutil.Process(), 0
    others = set(us.children(recursive=True))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(executed, path, tmp_path)
        while not running.done():
            peak = max(peak, resident_bytes(set(us.children(recursive=True)) - others))
            time.sleep(0.05)
    notebook = running.result()
    assert 0 < peak < MEMORY_LIMIT
    assert [each.text for each in outputs(notebook) if each.get("name") == "stderr"] == []
    assert any(WIDGET in data for data in pictures(notebook))
    assert len(pictures(notebook)) == len(pictures(nbformat.read(path, as_version=4)))
    assert not list(tmp_path.iterdir()), "a tutorial leaves the reader's folder as it was"
    # The exercise's check turns down the starting point, and the solution has just passed the same check.
    assert tagged(notebook, "exercise").outputs[-1].text.endswith("Not yet.\n")
    last = ast.parse(tagged(notebook, "solution").source).body[-1]
    assert ast.unparse(last).startswith("assert is_right(")


@each_tutorial
def test_reads_well_with_no_kernel(path):
    text = path.read_text(encoding="utf-8")
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "run python -m tests.examples.refresh"
    # An untrusted notebook shows no SVG, only the HTML.
    assert pictures(notebook) and all("<img" in data["text/html"] for data in pictures(notebook))
    assert "vnd.jupyter.widget" not in text
    assert not re.findall(r"/tmp/|/home/|/Users/|site-packages|ipykernel_| at 0x|\d ms\b", text)
    assert len(text) < 250_000
    prose = "\n\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert broken_links(prose, path) == []
