import tempfile

import psutil
import pytest


@pytest.fixture
def leaves_nothing(tmp_path, monkeypatch):
    """No scratch file and no process outlives the test."""
    scratch, earlier = tmp_path / "scratch", set(psutil.Process().children(recursive=True))
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield lambda: set(psutil.Process().children(recursive=True)) - earlier
    assert not list(scratch.iterdir())
    assert set(psutil.Process().children(recursive=True)) <= earlier
