"""A few rounds of `benchmarks.mutations`: the runtimes say which edits are wrong, and so must `verify`."""

import numpy as np
import pytest

from benchmarks.mutations import Witness, mutants, right_edits
from benchmarks.subjects import GENERATED


@pytest.fixture(scope="module")
def witness():
    opened = Witness()
    yield opened
    opened.close()


@pytest.mark.parametrize("name", GENERATED)
def test_mutants_are_different_and_the_default_pipeline_is_not(name, witness, tmp_path):
    subject = GENERATED[name](1, tmp_path)
    trials = list(mutants(subject, np.random.default_rng(1), 3, witness, tries=12))
    assert len(trials) >= 6
    assert [(each.edit, each.report) for each in trials if each.report.verdict != "different"] == []
    assert [each.report.verdict for each in right_edits(subject, witness, peers=())] == ["equal"]
