import pytest

from tests.helpers.requests import Page


@pytest.fixture
def page_of():
    pages = []
    yield lambda session: pages.append(Page(session)) or pages[-1]
    for page in pages:
        page.close()
