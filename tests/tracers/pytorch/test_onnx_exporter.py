"""Tracing `torch.onnx.export`, against the exporter left alone and the eager module."""

import json
import threading
import zipfile

import numpy as np
import onnxruntime
import pytest

import explorer
from explorer.cli import main
from explorer.view.frame import Frame
from explorer.view.layout.scenes import build_scene

pytestmark = [pytest.mark.framework("torch"), pytest.mark.filterwarnings("ignore::FutureWarning")]


def assert_same_model(graph, program):
    alone = explorer.load(program.model_proto)
    assert sorted((n.name, n.op) for n in graph.nodes) == sorted((n.name, n.op) for n in alone.nodes)
    assert not explorer.compare(graph, alone).diff(0, 1)
    assert graph.ir.header.opsets == alone.ir.header.opsets


def test_the_stages_are_steps_of_one_session_that_ends_as_the_exporter_does(torch, net, followed, tmp_path):
    module, args = net
    options = {"dynamic_shapes": ({0: "batch"}, None), "opset_version": 21, "output_names": ["p", "q"]}
    session = explorer.trace(module, "torch.onnx", args=args, **options)
    names = [step.name for step in session.steps]
    assert names[:4] == ["load", "decompose", "type_promotion", "translate"]
    assert {"FoldConstantsPass", "RewritePass"} < set(names)
    assert [step.graph.dialect for step in session.steps[2:4]] == ["pytorch", "onnx"]
    assert_same_model(session.graph, torch.onnx.export(module, args, verbose=False, **options))

    assert followed(session, "conv2d") == ["conv2d", "Conv"]
    assert followed(session, "relu_") == ["relu_", "relu", "Relu"]
    assert followed(session, "flatten") == ["flatten.using_ints", "view", "Reshape"]
    assert followed(session, "split") == ["split.Tensor", "SplitToSequence"]
    assert followed(session, "batch_norm")[-1] == "BatchNormalization"
    conv = next(node for node in session.steps[3].graph.nodes if node.op == "Conv")
    assert conv.scope == ("conv",)
    assert "self.conv(x)" in conv.source[0].code
    frame = Frame(session.steps[3].graph.ir, session.steps[2].graph.ir)
    rows = next(box.rows for box in build_scene(frame, frame.root).boxes if box.item == conv.id)
    assert [row.name for row in rows] == ["W", "B"]  # And not also struck out under their old names.
    # The steps share one copy of each weight.
    assert len({id(step.graph.ir.find_value("conv.weight").tensor) for step in session.steps[:5]}) == 1

    x = torch.randn(5, 3, 6, 6)
    wanted = [each.detach().numpy() for each in module(x, args[1])]
    module.head.weight.data.zero_()  # The session has its own.
    session.graph.save(tmp_path / "net.onnx")
    got = onnxruntime.InferenceSession(tmp_path / "net.onnx").run(["p", "q"], {"x": x.numpy(), "scale": [2]})
    for pair in zip(got, wanted, strict=True):
        np.testing.assert_allclose(*pair, atol=1e-5)
    assert "args=model_args, dynamic_shapes=model_dynamic_shapes, opset_version=21" in session.to_python()


def test_verification_crosses_the_border_and_blames_a_wrong_translation(torch, net):
    from onnxscript import opset18

    module, args = net
    report = explorer.trace(module, "torch.onnx", args=args).verify()
    assert report.verdict == "equal", report
    table = {torch.ops.aten.relu.default: lambda self: opset18.Abs(self)}
    session = explorer.trace(module, "torch.onnx", args=args, custom_translation_table=table, optimize=False)
    assert "RewritePass" not in [each.name for each in session.passes]
    assert session.steps[session.verify().first_bad_step].name == "translate"


@pytest.fixture
def archive(torch, net, tmp_path):
    program = torch.export.export(*net, dynamic_shapes=({0: torch.export.Dim("batch")}, None))
    torch.export.save(program, tmp_path / "net.pt2")
    return tmp_path / "net.pt2"


def test_a_file_is_traced_without_unpickling(torch, archive, monkeypatch, capsys):
    alone = torch.onnx.export(torch.export.load(archive), verbose=False, opset_version=19)
    monkeypatch.setattr(torch, "load", lambda *_, **__: pytest.fail("a pickle was loaded"))
    assert_same_model(explorer.trace(archive, "torch.onnx", opset_version=19).graph, alone)
    assert main(["trace", str(archive), "torch.onnx", "--opset-version", "19"]) == 0
    assert "translate" in capsys.readouterr().out


def rewritten(archive, edit):
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(new := archive.with_stem("edited"), "w") as out:
        for name in old.namelist():
            data = old.read(name)
            out.writestr(name, edit(data.decode()) if name.endswith("models/model.json") else data)
    return new


def test_nothing_in_a_file_is_run(archive, tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w')"
    edits = {
        '"expr_str": "': f'"expr_str": "{code} and ',
        '"x"': f'"x={code}"',
        "torch.ops.aten.relu_.default": "torch.save",
    }
    for old, new in edits.items():
        edited = rewritten(archive, lambda text: text.replace(old, new))  # noqa: B023
        with pytest.raises(explorer.ExplorerError, match=r"edited\.pt2: .*might run it as code"):
            explorer.trace(edited, "torch.onnx")
    guarded = rewritten(archive, lambda text: json.dumps(json.loads(text) | {"guards_code": [code]}))
    explorer.trace(guarded, "torch.onnx", optimize=False)
    assert not (tmp_path / "ran").exists()


def test_a_failed_translation_keeps_the_steps_and_marks_the_node(torch):
    class Spectrum(torch.nn.Module):
        def forward(self, x):
            return torch.linalg.eigvalsh(x.sin())

    model = torch.nn.Sequential(torch.nn.Linear(3, 3), Spectrum()).eval()
    with pytest.raises(explorer.ExplorerError, match=r"(?s)failed in translate.*No ONNX function") as caught:
        explorer.trace(model, "torch.onnx", args=(torch.eye(3),))
    assert "in module 1\n" in str(caught.value)
    assert "return torch.linalg.eigvalsh(x.sin())" in str(caught.value)
    session = caught.value.session
    assert [step.name for step in session.steps] == ["load", "decompose"]
    (problem,) = session.graph.problems
    assert "eigh" in session.graph.ir.nodes[problem.node].op
    assert "except explorer.ExplorerError" in session.to_python()


def test_a_failed_capture_names_the_line_and_leaves_the_module(torch):
    class Branching(torch.nn.Module):
        def forward(self, x):
            self.last = x
            return x if x.sum() > 0 else -x

    module = Branching().eval()
    with pytest.raises(explorer.ExplorerError, match=r"(?s)Branching cannot be captured.*x\.sum\(\) > 0"):
        explorer.trace(module, "torch.onnx", args=(torch.ones(2),))
    assert not hasattr(module, "last")


def test_stopping_keeps_the_steps_and_undoes_every_hook(torch, net):
    import onnx_ir
    from torch.onnx._internal.exporter import _core, _fx_passes

    owners = _core, _fx_passes, onnx_ir.passes.PassBase
    before, cancel = [dict(vars(each)) for each in owners], threading.Event()
    with pytest.raises(explorer.ExplorerError, match="cancelled") as caught:
        explorer.trace(
            torch.export.export(*net),
            "torch.onnx",
            cancel=cancel,
            progress=lambda now: now.label == "translate" and cancel.set(),
        )
    assert caught.value.session.steps[-1].name == "translate"
    assert [dict(vars(each)) for each in owners] == before


def test_refusals(torch, net, monkeypatch):
    from torch.onnx._internal.exporter import _fx_passes

    module, args = net
    for model, options, message in [
        (module, {}, "give args="),
        (module, {"args": args, "opset": 18}, "no option 'opset'"),
        (module, {"args": args, "dynamo": False}, "TorchScript exporter"),
        (explorer.examples.conv_net(), {}, "takes an nn.Module"),
    ]:
        with pytest.raises(explorer.ExplorerError, match=message):
            explorer.trace(model, "torch.onnx", **options)
    first = _fx_passes.decompose_with_registry
    monkeypatch.delattr(_fx_passes, "remove_assertion_nodes")
    with pytest.raises(explorer.ExplorerError, match=r"cannot be traced with torch .*remove_assertion_nodes"):
        explorer.trace(module, "torch.onnx", args=args)
    assert _fx_passes.decompose_with_registry is first
