"""A format, a runtime and a compiler from another package, really installed, and used in a fresh process."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

TOY = Path(__file__).with_name("toy")
PRELUDE = """
import numpy as np, pytest, explorer
from explorer.cli import main
X = np.float32([[1, 2, 3], [-1, 0, 4]])
Y = np.maximum(X @ [[1, 0], [0, 2], [1, -1]] * 2, 0)
def ops(graph): return [node.op for node in graph.nodes]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    options = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--target", target]
    run([sys.executable, "-m", "pip", "install", "--disable-pip-version-check", *options, TOY])
    return target


def run(command, *paths, cwd=None):
    entries = [*map(str, paths), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(entries), "PYTHONUTF8": "1"}
    done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def python(site, tmp_path):
    shutil.copy(TOY / "sample.toy", tmp_path)
    return lambda code: run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)], tmp_path, site, cwd=tmp_path
    )


def test_it_is_drawn_inferred_rewritten_run_and_verified(python):
    python("""
        session = explorer.explore("sample.toy")
        assert repr(session.graph.infer_shapes().value("y").shape) == "[n, 2]"
        session.export("picture.svg", depth=9)
        assert "ramp" in open("picture.svg").read()

        @explorer.rewrite("minus(minus(x))")
        def cancel(match, x):
            return x

        session.run().apply("cancel")
        assert ops(session.graph) == ["dot", "times", "ramp"]
        results = session.runner.infer({"x": X}, watch="product")
        assert (results["y"] == Y).all() and results["product"].shape == (2, 2)
        report = session.verify()
        assert (report.verdict, report.runtime) == ("equal", "toyrun 1.0")
        session.export("page.html")
        session.graph.save("small.toy")
        assert (explorer.Runner("small.toy").infer(X)["y"] == Y).all()

        @explorer.rewrite("times(a, b)")
        def wrong(match, a, b):
            return match.op("plus", a, b)

        session.apply("wrong")
        assert session.verify().first_bad_step == session.index
        with pytest.raises(explorer.ExplorerError, match="not take Toy models; choose from toyrun"):
            explorer.Runner("sample.toy", runtime="openvino")
    """)


def test_it_is_traced_from_python_and_the_command(python):
    printed = python("""
        session = explorer.trace("sample.toy", "toyc")
        assert [step.name for step in session.steps] == ["load", "drop_copies", "cancel_negations"]
        assert [each.name for each in session.idle] == ["drop_copies"]
        assert ops(session.graph) == ["times", "dot", "times", "ramp"]
        assert session.verify().verdict == "equal"
        assert "copy" not in ops(explorer.explore("sample.toy").apply("toyc.drop_copies").graph)
        assert main("trace sample.toy toyc --careless --reduce bug --runtime toyrun".split()) == 1
    """)
    assert "drop_ramps" in printed and "different" in printed


def test_it_conforms(site):
    suite = TOY.with_name("test_conformance.py")
    assert " passed" in run(
        [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", suite, "-k", "toy"], site
    )


RIVALS = """
from dataclasses import replace
from explorer import sdk
from explorer_toy import BACKEND, TRACER
EAGER = replace(BACKEND, name="eager", dialects={"onnx": "default"}, stage=lambda *_: 1 / 0)
CLASHING = replace(TRACER, name="clashing", options={"verify": sdk.Option(True, "100%")})
"""
ENTRY_POINTS = """
[explorer.backends]
eager = rivals:EAGER
onnxruntime = rivals:EAGER
broken = absent:BACKEND
[explorer.tracers]
broken = absent:TRACER
clashing = rivals:CLASHING
"""


def test_other_packages_neither_displace_nor_break_what_is_built_in(python, tmp_path):
    (tmp_path / "rivals.py").write_text(RIVALS)
    (tmp_path / "rivals-1.dist-info").mkdir()
    (tmp_path / "rivals-1.dist-info" / "METADATA").write_text("Name: rivals\nVersion: 1\n")
    (tmp_path / "rivals-1.dist-info" / "entry_points.txt").write_text(ENTRY_POINTS)
    python("""
        runner = explorer.Runner(explorer.examples.conv_net())
        runner.infer()
        assert runner.runtime.startswith("onnxruntime")
        assert main(["trace", "sample.toy", "toyc", "--verify"]) == 0
        with pytest.raises(explorer.ExplorerError, match="'broken' .* failed to load"):
            explorer.Runner(explorer.examples.conv_net(), runtime="broken")
    """)
