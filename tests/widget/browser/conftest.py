from itertools import count

import pytest

from tests.helpers.browser import Screen, chromium, new_page
from tests.helpers.lab import Notebook, jupyterlab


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
def running_lab(browser, tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as url:
        page = new_page(browser, height=1000)
        notebook = Notebook(page, url)
        notebook.run("import numpy as np, explorer\nfrom explorer import examples")
        yield notebook
        page.close()


@pytest.fixture
def notebook(running_lab):
    """The suite's one notebook, with no outputs. Its kernel has imported `np`, `explorer` and `examples`."""
    running_lab.clear()
    return running_lab
