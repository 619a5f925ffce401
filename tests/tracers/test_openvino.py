import os
import subprocess
import sys
import threading
import time

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import psutil
import pytest

import explorer
from tests.helpers.openvino_dumps import OWN_RUN
from tests.helpers.shared import shared_file
from tests.helpers.truth import assert_same_outputs, random_feed, run_saved

pytestmark = pytest.mark.skipif(os.name == "nt", reason="OpenVINO names its dumps with colons")


def network(rows=4):
    """It has a no-op, constants to fold, a fusion, and an operand whose rank a pass changes unannounced."""
    random = np.random.default_rng(0)
    ids = ops.parameter([2, 3], np.int64, name="ids")
    table = ops.constant(random.standard_normal((rows, 8)).astype(np.float32))
    x = ops.gather(table, ids, ops.constant(0))
    x = ops.multiply(x, ops.constant(np.float32(1)))
    x = ops.multiply(x, ops.sigmoid(x))
    x = ops.matmul(x, ops.exp(ops.constant(random.standard_normal((8, 8)).astype(np.float32))), False, False)
    return ov.Model(
        [ops.add(x, ops.constant(random.standard_normal(8).astype(np.float32)))], [ids], "network"
    )


@pytest.fixture(scope="module")
def traced():
    return explorer.trace(network(), "openvino")


def test_acting_passes_are_steps_and_the_rest_are_idle(traced):
    assert all(step.diff for step in traced.steps[1:])
    assert [each.step for each in traced.passes if each.step] == traced.steps[1:]
    assert len(traced.idle) > 50
    assert all(each.seconds > 0 for each in traced.passes[1:])
    assert {"Swish"} == {node.op for node in traced.graph.nodes} & {"Swish", "Sigmoid", "Exp"}
    assert traced.untraced is not None


def test_steps_outlive_their_dumps(traced):
    feeds = [random_feed(traced.graph)]
    assert_same_outputs(run_saved(traced.graph, feeds), run_saved(traced.steps[0].graph, feeds))
    assert traced.verify().verdict == "equal"


def test_sparing_the_weights_of_a_large_model_loses_no_step(traced, leaves_nothing):
    large = explorer.trace(network(rows=300_000), "openvino")
    assert list(map(repr, large.steps)) == list(map(repr, traced.steps))
    assert [each.name for each in large.passes] == [each.name for each in traced.passes]
    tables = {
        value.tensor
        for step in large.steps
        for value in step.graph.ir.values
        if value.tensor and value.tensor.size > 1000
    }
    assert len(tables) == 1


def test_it_ends_where_openvino_does_with_dumps_on(tmp_path):
    path = shared_file("corpus/openvino_ir/SampLeNet.xml")
    subprocess.run([sys.executable, "-c", OWN_RUN, path], cwd=tmp_path, check=True)
    last = max(tmp_path.glob("*.xml"), key=lambda dump: int(dump.name.split("_")[1]))
    assert not explorer.compare(explorer.trace(path, "openvino").graph, last).diff()


def test_internal_ops_of_the_cpu_plugin_draw(tmp_path):
    session = explorer.trace(network(), "openvino", stage="cpu")
    assert "FullyConnected" in {node.op for node in session.graph.nodes}
    session.export(tmp_path / "cpu.svg")
    assert "FullyConnected" in (tmp_path / "cpu.svg").read_text()


def test_a_crash_keeps_the_steps_and_names_a_pass(leaves_nothing):
    def crash(progress):
        if progress.label == "NopElimination":
            for process in leaves_nothing():
                if "openvino_job" in " ".join(process.cmdline()):
                    process.kill()

    with pytest.raises(explorer.ExplorerError, match=r"openvino failed in \w+.*signal 9") as caught:
        explorer.trace(network(rows=200_000), "openvino", progress=crash)
    assert len(caught.value.session.passes) > 10


def test_cancelling_stops_openvino_too(leaves_nothing):
    cancel, running = threading.Event(), set()

    def stop(progress):
        if progress.done == 5:
            running.update(leaves_nothing())
            cancel.set()

    with pytest.raises(explorer.ExplorerError, match="cancelled"):
        explorer.trace(network(rows=200_000), "openvino", progress=stop, cancel=cancel)
    assert len(running) == 2
    deadline = time.monotonic() + 10
    while any(map(is_alive, running)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(is_alive, running))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_variables_whose_sizes_are_set_aside_still_verify():
    assert explorer.trace(explorer.examples.tiny_decoder(), "openvino").verify().verdict == "equal"
