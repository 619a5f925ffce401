"""Public test files, which live beside the checkout and not in it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
ABSENT = "the public test files (../shared) are absent"


def shared_file(relative):
    if not SHARED.is_dir():
        pytest.skip(ABSENT)
    return SHARED / relative


def shared_files(pattern):
    """Parameters for `pytest.mark.parametrize`: one a matching file."""
    found = [pytest.param(path, id=str(path.relative_to(path.parents[1]))) for path in SHARED.glob(pattern)]
    return sorted(found, key=lambda param: param.id) or [pytest.param(None, marks=pytest.mark.skip(ABSENT))]
