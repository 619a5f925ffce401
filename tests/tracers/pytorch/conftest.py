import pytest


@pytest.fixture
def torch():
    import torch

    torch.manual_seed(0)
    return torch


@pytest.fixture
def net(torch):
    """A module, with its example inputs. It writes in place, mixes types, and has several outputs."""

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv, self.norm = torch.nn.Conv2d(3, 32, 3), torch.nn.BatchNorm2d(32)
            self.head = torch.nn.Linear(32, 64)
            self.norm.running_var.uniform_(0.5, 2)

        def forward(self, x, scale):
            y = self.norm(self.conv(x)).relu_().flatten(2).transpose(1, 2)
            first, second = (self.head(y) * scale).split(32, 2)
            return first.softmax(-1), torch.nn.functional.gelu(second).mean(1)

    return Net().eval(), (torch.randn(2, 3, 6, 6), torch.tensor([2]))


@pytest.fixture
def followed():
    """`followed(session, name)` lists the ops that a node of the first step is, as long as it lasts."""

    def ops(session, name):
        key = session.steps[0].graph.node(name).id
        found = (node.op for step in session.steps for node in step.graph.nodes if node.id == key)
        return list(dict.fromkeys(found))

    return ops
