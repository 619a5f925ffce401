"""Interrupts, a full disk and a killed worker lose nothing and leave nothing."""

import gc
import os
import shutil
import sys
import tempfile

import numpy as np
import psutil
import pytest

import explorer
from explorer import ExplorerError, examples
from explorer.passes.config import entries
from explorer.runtime.worker import shared_worker
from tests.helpers.faults import contents, disk_full, interrupted

ONES = {"x": np.ones((1, 4), "f4")}


def moments(action, count):
    """Some calls spread over the action, and each of its last, where results are put in place."""
    total = interrupted(action)
    return sorted({*range(1, total, -(-total // count)), *range(max(1, total - count), total + 1)})


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty temporary folder for a new worker. It, and the list of processes, must end as they began."""
    shared_worker().close()
    folder, earlier = tmp_path / "scratch", set(psutil.Process().children())
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    shared_worker().close()
    assert not list(folder.iterdir()) and set(psutil.Process().children()) <= earlier


@pytest.mark.parametrize("move", ["step", "step_rewrite", "run"])
def test_an_interrupted_pass_ends_as_if_left_alone(move):
    graph, passes = examples.conv_net(), ["fold_constants", "fuse_conv_batch_norm"]
    expected = str(explorer.explore(graph, passes).run().graph)
    for moment in moments(getattr(explorer.explore(graph, passes), move), 12):
        session = explorer.explore(graph, passes)
        interrupted(getattr(session, move), moment)
        assert gc.isenabled()
        assert [step.name for step in session.run().steps] == ["load", *passes]
        assert str(session.graph) == expected


def test_an_interrupted_inference_counts_wholly_or_not_at_all():
    with explorer.Runner(examples.accumulator()) as runner:
        runner.infer(ONES)
        for moment in moments(lambda: runner.infer(ONES), 5):
            interrupted(lambda: runner.infer(ONES), moment)
            assert runner.state["total"][0, 0] == len(runner.history)


def test_an_interrupted_verification_can_be_repeated(scratch):
    session = explorer.explore(examples.conv_net()).run()
    session.verify()
    for moment in moments(session.verify, 4):
        interrupted(session.verify, moment)
    assert session.verify().verdict == "equal"


def test_an_interrupted_trace_keeps_its_steps(scratch):
    def press(progress):
        if progress.done >= 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        explorer.trace(examples.conv_net(), "onnxruntime", progress=press)
    assert not list(scratch.iterdir())
    assert len(caught.value.session.steps) > 1 and caught.value.session.verify().verdict == "equal"


def test_a_worker_killed_between_jobs_is_replaced(scratch):
    session = explorer.explore(examples.conv_net()).run()
    session.verify()
    worker = psutil.Process(shared_worker().pid)
    worker.kill()
    worker.wait(30)
    assert session.verify().verdict == "equal"


@pytest.mark.parametrize("failing", range(4))
def test_a_model_and_its_weights_are_replaced_together(failing, tmp_path, monkeypatch):
    examples.tiny_decoder().save(tmp_path / "model.xml")
    before, rename, calls = contents(tmp_path), os.replace, iter(range(100))

    def flaky(source, target):
        if next(calls) == failing:
            raise KeyboardInterrupt
        rename(source, target)

    monkeypatch.setattr(os, "replace", flaky)
    with pytest.raises(KeyboardInterrupt):
        examples.accumulator().save(tmp_path / "model.xml")
    assert contents(tmp_path) == before


def test_a_full_disk_keeps_the_old_files(saved):
    session = explorer.explore(saved).run()
    page = saved.with_suffix(".html")
    page.write_text("yesterday's")
    before = contents(saved.parent)
    for write, target in (session.graph.save, saved), (session.export, page):
        with pytest.raises(ExplorerError, match=f"{target.name}.*too large"), disk_full(5000):
            write(target)
    assert contents(saved.parent) == before


def test_a_full_scratch_folder_is_named(saved, scratch):
    session = explorer.explore(saved).run()
    tool = {".onnx": "onnxruntime", ".xml": "openvino"}[saved.suffix]
    with disk_full(5000):
        for action in session.runner.infer, lambda: explorer.trace(session.graph, tool):
            with pytest.raises(ExplorerError, match="too large"):
                action()
    shared_worker().close()  # It has inherited the limit.
    assert session.verify().verdict == "equal"


def test_a_step_that_cannot_run_does_not_trap_the_session():
    session = explorer.explore(examples.accumulator())
    session.runner.infer(ONES)

    @explorer.rewrite("Add(a, b)", changes_results=True)
    def write_twice(match, a, b):
        match.op("Assign", a, variable_id="total")
        return match.op("Subtract", a, b)

    session.apply(write_twice)
    with pytest.raises(ExplorerError, match="total"):
        session.runner.infer(ONES)
    session.undo()
    assert session.runner.infer(ONES)["sum"].shape == (1, 4)


def test_a_scratch_folder_that_was_cleaned_away_is_made_again(scratch):
    explorer.Runner(examples.accumulator()).infer(ONES)
    shutil.rmtree(shared_worker().folder, ignore_errors=True)
    assert explorer.Runner(examples.accumulator()).infer(ONES)["sum"].tolist() == [[1, 1, 1, 1]]


@pytest.mark.skipif(os.name != "posix", reason="needs a shell script")
def test_a_python_that_prints_as_it_starts(tmp_path):
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\nprintf "Welcome\\nLoading..."\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    with shared_worker(python), explorer.Runner(examples.accumulator(), python=python) as runner:
        assert runner.infer(ONES)["sum"].tolist() == [[1, 1, 1, 1]]
        shared_worker(python).close()
        python.write_text("#!/bin/sh\necho 'No such environment'\nexit 3\n")
        with pytest.raises(ExplorerError, match="exited with code 3"):
            runner.infer(ONES)


def test_a_config_that_backtracks_without_end_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "_MATCH_SECONDS", 0.05)
    b = explorer.GraphBuilder()
    b.output(b.op("Relu", b.input("x"), name="a" * 60 + "!"))
    config = tmp_path / "config.json"
    config.write_text('[{"id": "Slow", "match_kind": "scope", "instances": ["(a|aa)+$"], "op": "Fused"}]')
    session = explorer.explore(b.build(), transformations_config=config)
    with pytest.raises(ExplorerError, match="takes too long to match"):
        session.step()
    assert len(session.steps) == 1
