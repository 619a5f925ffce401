from itertools import count

import pytest

from tests.helpers.browser import Screen, chromium, new_page
from tests.helpers.lab import Notebook, Workspace, jupyterlab


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """`show(session, width=..., color_scheme=...)` opens the session's exported page, and gives a Screen."""
    pages, numbers = [], count()

    def open_page(session, export_options=None, **page_options):
        path = tmp_path / f"page{next(numbers)}.html"
        session.export(path, **(export_options or {}))
        pages.append(new_page(browser, **page_options))
        pages[-1].goto(path.as_uri())
        return Screen(pages[-1])

    yield open_page
    for page in pages:
        page.close()
        assert not page.errors


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    """The suite's one JupyterLab: its folder, and the address of an empty notebook there."""
    home = tmp_path_factory.mktemp("lab")
    with jupyterlab(home) as url:
        yield home, url


@pytest.fixture(scope="package")
def running_lab(browser, server):
    page = new_page(browser, height=1000)
    notebook = Notebook(page, server[1])
    notebook.run("import numpy as np, explorer\nfrom explorer import examples")
    yield notebook
    page.close()


@pytest.fixture(scope="package")
def running_workspace(browser, server):
    with new_page(browser, height=1000) as page:
        yield Workspace(page, *server)


@pytest.fixture
def workspace(running_workspace):
    """JupyterLab with no tabs, and its file browser on a new folder."""
    running_workspace.begin()
    yield running_workspace
    running_workspace.end()


@pytest.fixture
def notebook(running_lab):
    """The suite's one notebook, with no outputs. Its kernel has imported `np`, `explorer` and `examples`."""
    running_lab.clear()
    return running_lab
