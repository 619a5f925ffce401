"""What PyTorch's own exporters write reads as the modules that it was made from."""

import pytest

import explorer
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups
from tests.view.layout.test_modules import tree

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.framework("torch")
nn = torch.nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 4))
        self.norm = nn.LayerNorm(4)

    def forward(self, x):
        return self.norm(x + self.mlp(x))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.shared, self.layers = Block(), nn.ModuleList(Block() for _ in range(3))

    def forward(self, x):
        x = self.shared(self.shared(x))
        for layer in self.layers:
            x = layer(x)
        return self.shared(x)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    import openvino

    folder, model = tmp_path_factory.mktemp("torch"), Net().eval()
    program = torch.export.export(model, (torch.ones(2, 3, 4),))
    torch.export.save(program, folder / "net.pt2")
    torch.onnx.export(program, f=folder / "net.onnx", verbose=False)
    openvino.save_model(openvino.convert_model(folder / "net.onnx"), folder / "net.xml")
    return folder, model


@pytest.mark.parametrize("suffix", [".pt2", ".onnx", ".xml"])
def test_each_call_is_a_group_with_torchs_own_class_before_and_after_passes(exported, suffix):
    folder, model = exported
    session = explorer.explore(folder / f"net{suffix}").run()
    for graph in session.steps[0].graph, session.graph:
        found = tree(graph)
        assert found[""] == ["shared Block", "shared Block", "layers ×3 Block", "shared Block"]
        assert found["/layers ×3/layers.1"][0] == "mlp Sequential"
        for module in filter(None, (group.module for group in all_groups(Frame(graph.ir)))):
            assert module.class_name.endswith(f".{type(model.get_submodule(module.path)).__name__}")
