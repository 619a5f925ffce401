"""Dialects beside each other: who gets a file or an object, and what a missing or broken one does."""

import subprocess
import sys
import zipfile
from importlib.metadata import EntryPoint

import numpy as np
import onnx
import pytest

import explorer
from explorer import ExplorerError, examples
from explorer.dialects.files import read_model
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN, Block, Header, Node, OpKind, Value
from explorer.ir.types import Shape, Type
from explorer.ops import elementwise
from explorer.plugins import discovery
from explorer.plugins.dialect import DIALECTS, Dialect, installed_dialects
from tests.plugins.samples import SAMPLES

GROUP = "explorer.dialects"
BUILT_IN = list(discovery.entries(GROUP))


class Minimal(Dialect):
    """All that a format needs to be drawn. Every file is the same graph."""

    suffixes = (".mini",)

    def read_file(self, path):
        values = [Value(0, "x", declared=Type(np.dtype("f4"), Shape([2]))), Value(1, "y", producer=0)]
        node = Node(0, "n", OpKind(self.name, "ramp"), (0,), (1,))
        main = Block(MAIN, inputs=(0,), outputs=(1,))
        return Graph.build(Header(self.name, "model", path), [node], values, [main])


@pytest.fixture
def install(monkeypatch):
    """Each keyword is a dialect's members, or the text of an entry point."""

    def install(others=BUILT_IN, **given):
        entries = list(others)
        for name, members in given.items():
            if not isinstance(members, str):
                module = type(sys)(f"plugin_{name}")
                module.DIALECT = type("Made", (Minimal,), members)(name, name.title())
                monkeypatch.setitem(sys.modules, module.__name__, module)
                members = f"{module.__name__}:DIALECT"
            entries.insert(0, EntryPoint(name, members, GROUP))
        monkeypatch.setattr(discovery, "entries", lambda group: entries)
        fresh = discovery.Installed(GROUP, Dialect)
        list(fresh)
        monkeypatch.setattr(discovery, "entries", ENTRIES)
        for name, state in vars(fresh).items():
            monkeypatch.setattr(DIALECTS, name, state)

    return install


ENTRIES = discovery.entries


def fail(*arguments):
    raise RuntimeError("a fault of the plugin")


def zipped(path, member):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(member, "")
    return path


def test_a_reader_alone_draws_and_each_missing_part_is_named(install, tmp_path):
    install(mini={"meaning": lambda self, kind: elementwise.RELU})
    (path := tmp_path / "a.mini").write_text("model")
    session = explorer.explore(path).run()
    assert [step.name for step in session.steps] == ["load", "infer_shapes"]
    assert session.graph.value("y").shape == (2,) and not session.graph.variables
    session.export(tmp_path / "a.svg")
    assert "ramp" in (tmp_path / "a.svg").read_text("utf-8")
    assert session.apply("make_stateless").skipped == "it is for onnx and openvino graphs"
    for attempt, message in [
        (lambda: session.graph.save(tmp_path / "b.mini"), "b.mini: .* mini dialect cannot be saved"),
        (lambda: session.apply(explorer.rewrite("ramp(x)")(copy)), "no node or constant can be added"),
        (lambda: session.apply(explorer.rewrite("ramp(x)")(fold)), "no node or constant can be added"),
        (lambda: session.apply(lambda model: model), "a Mini model has no object"),
        (lambda: session.runner.infer(), "no runtime"),
        (lambda: explorer.GraphBuilder("mini"), "built in onnx or openvino or paddle"),
    ]:
        with pytest.raises(ExplorerError, match=message) as caught:
            attempt()
        assert "Error" not in str(caught.value)


def copy(match, x):
    return match.op("copy", x)


def fold(match, x):
    return np.zeros(2, "f4")


def test_a_zip_reaches_the_dialect_that_claims_it_and_no_other(install, tmp_path):
    def recognises(self, path):
        return "program" in zipfile.ZipFile(path).namelist()

    install(packed={"suffixes": (".packed",), "signature": b"PK\x03\x04", "recognises": recognises})
    for name in "a.packed", "a.zip", "a.onnx":
        assert explorer.load(zipped(tmp_path / name, "program")).dialect == "packed"
    for name in "b.packed", "b.onnx":
        with pytest.raises(ExplorerError, match=f"{name}: not a model: the file is a zip archive"):
            explorer.load(zipped(tmp_path / name, "data.pkl"))
    with pytest.raises(ExplorerError, match=r"not a model file that can be read .*\.packed"):
        explorer.load(zipped(tmp_path / "b.zip", "data.pkl"))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("rival", [{}, {"recognises": fail}])
@pytest.mark.parametrize("name", ["aaa", "zzz"])
def test_shared_suffixes_go_by_content_in_any_order(install, order, rival, name, tmp_path):
    from tests.dialects.paddle.models import pir

    install(BUILT_IN[::order], **{name: {"suffixes": (".json", ".pb", ".prototxt"), **rival}})
    for suffix in ".json", ".pb", ".prototxt":
        examples.conv_net().save(path := tmp_path / f"onnx{suffix}")
        assert explorer.load(path).dialect == "onnx"
        (path := tmp_path / f"other{suffix}").write_text("?")
        assert explorer.load(path).dialect == name
    for suffix in ".pb", ".prototxt":
        examples.tensorflow_net().save(path := tmp_path / f"graph{suffix}")
        assert explorer.load(path).dialect == "tensorflow"
    assert explorer.load(pir(tmp_path / "program.json")).dialect == "paddle"
    listed = [each.name for each in installed_dialects()]
    assert listed.index("onnx") < listed.index("tensorflow") < listed.index("canonical") < listed.index(name)
    assert explorer.get_pass("eliminate_dead_code") is explorer.list_passes("onnx")["eliminate_dead_code"]


def test_a_subclass_from_any_package_reaches_its_dialect_with_its_options(install):
    def read_object(self, model, options):
        seen.append(options)
        return self.read_file(None)

    seen, base = [], type("Module", (), {"__module__": "framework.nn"})
    install(
        eager={"object_packages": ("framework",), "object_options": ("args",), "read_object": read_object}
    )
    model = type("Net", (base,), {"__module__": "__main__"})()
    assert read_model(model, args=(1,)).header.dialect == "eager" and seen == [{"args": (1,)}]
    for source in model, onnx.ModelProto(), "model.onnx":
        with pytest.raises(ExplorerError, match="no option 'arguments'"):
            read_model(source, arguments=())


def test_broken_dialects_stop_only_their_own_users(install, tmp_path):
    parts = dict.fromkeys(("owns", "passes", "warm_up", "named_weights", "read_file"), fail)
    install(absent="no_such_module:DIALECT", wrong="os:sep", onnx="os:sep", faulty=parts)
    path = SAMPLES["onnx"].make(tmp_path)
    assert explorer.explore(path).run().graph.dialect == explorer.load(onnx.load(path)).dialect == "onnx"
    assert explorer.get_pass("low_latency") and "fuse_fc" in explorer.list_passes()
    assert explorer.explore(examples.tensorflow_net()).apply("make_stateless").skipped
    for _ in range(2):  # The second looks for other users of the weights.
        SAMPLES["openvino"].make(tmp_path)
    (tmp_path / "a.unknown").write_text("?")
    with pytest.raises(
        ExplorerError, match=r"can be read .*'absent' \(no_such_module:DIALECT\) failed to load"
    ):
        explorer.load(tmp_path / "a.unknown")
    with pytest.raises(ExplorerError, match=r"'wrong' .* is a str, not a Dialect"):
        explorer.list_passes("wrong")


def test_without_any_dialect_it_says_to_install_the_package(install, tmp_path):
    path = SAMPLES["onnx"].make(tmp_path)
    model = onnx.load(path)
    install(others=())
    for attempt in lambda: explorer.load(path), lambda: explorer.load(model), explorer.GraphBuilder:
        with pytest.raises(ExplorerError, match=r"no dialect is installed.*pip"):
            attempt()


def imported_by(code, *arguments):
    script = f"import sys, explorer\n{code}\nprint(*sys.modules)"
    return subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()


def test_listing_dialects_imports_no_reader_or_parser():
    modules = imported_by("explorer.plugins.dialect.installed_dialects()")
    assert not {"onnx", "lxml", "google.protobuf"} & set(modules)
    assert not [name for name in modules if name.startswith(GROUP) and name.endswith(("reader", "ops"))]


@pytest.mark.parametrize("suffix", [".onnx", ".pb", ".json"])
def test_drawing_an_onnx_model_imports_no_other_formats_parts(suffix, tmp_path):
    examples.conv_net().save(path := tmp_path / f"model{suffix}")
    modules = imported_by("explorer.explore(sys.argv[1]).run().export(sys.argv[1] + '.svg')", path)
    others = tuple(f"{GROUP}.{name}." for name in ("openvino", "paddle", "tensorflow"))
    assert {name.rpartition(".")[2] for name in modules if name.startswith(others)} <= {
        "records",
        "canonical",
    }
