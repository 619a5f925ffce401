"""Small models whose code can be made to differ while they are exported."""

from contextlib import contextmanager

import torch
from torch import nn

WIDTH = 8


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.axis = -1

    def forward(self, x):
        scores = self.query(x) @ self.key(x).transpose(1, 2)
        scores = scores * 3
        weights = scores.softmax(self.axis)
        return weights @ self.value(x), weights


class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.second = 1.0

    def forward(self, x, is_second):
        return torch.tanh(x * (self.second if is_second else 1.0) + 0.1)


class Split(nn.Module):
    axis = 1

    def forward(self, x):
        summed = x.cumsum(self.axis)
        return {"plain": x.sin(), "summed": summed}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.attention, self.drop = nn.LayerNorm(WIDTH), Attention(), nn.Dropout(0.5)
        self.twice, self.split, self.gate = Twice(), Split(), nn.Sigmoid()
        self.is_gated, self.scale = True, 2.0

    def forward(self, x):
        x = x + self.drop(self.attention(self.norm(x))[0])
        scale = self.scale
        y = x * scale
        parts = self.split(self.twice(self.twice(y, False), True))
        y = parts["summed"]
        if self.is_gated:
            y = self.gate(y)
        y += parts["plain"]
        return x + y


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Linear(4, WIDTH), nn.Linear(WIDTH, 3)
        self.blocks = nn.ModuleList([Block(), Block()])

    def forward(self, x, **options):
        x = self.embed(x)
        for block in self.blocks:
            x = block(x)
        return {"logits": self.head(x) / options.get("temperature", 2.0), "hidden": x}


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.ModuleList(
            nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.BatchNorm2d(3)) for _ in range(3)
        )
        self.relu, self.act = nn.ReLU(inplace=True), nn.LeakyReLU(0.1)
        self.last = nn.Sequential(nn.Conv2d(3, 3, 1), nn.BatchNorm2d(3))
        for spread, norm in zip(
            (0.5, 0.5, 0.01, 0.5), (each[1] for each in (*self.stages, self.last)), strict=True
        ):
            norm.running_mean.uniform_(-spread, spread)
            norm.running_var.uniform_(1 - spread, 1 + spread)

    def forward(self, x):
        for stage in self.stages:
            y = stage(x)
            y += x
            x = self.relu(y)
        return self.last(self.act(x - 1))


class Baked(nn.Module):
    def __init__(self, what):
        super().__init__()
        self.what = what

    def forward(self, x):
        length = int(x.shape[1])
        if self.what == "divisor":
            return x / length
        if self.what == "slice":
            return x[:, :length].exp()
        if self.what == "view":
            return x.reshape(2, length, 2, 4).flip(2).flatten(2)
        return x.sin() if x.sum() > 0 else x.cos()


class Baking(nn.Module):
    def __init__(self, what):
        super().__init__()
        self.first, self.baked, self.last = nn.Tanh(), Baked(what), nn.Linear(WIDTH, 2)

    def forward(self, x):
        return self.last(self.baked(self.first(x)).mean(1))


class WithExtra(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.extra = nn.Linear(4, 4), nn.Softmax(-1)

    def forward(self, x):
        x = self.body(x)
        return (x, self.extra(x)) if self.has_extra else x


class Nested(nn.Module):
    def forward(self, batch, xs):
        return (xs[0] - 2 * xs[1]) * batch["a"] - batch["b"]


def make(kind):
    torch.manual_seed(0)
    if kind == "Transformer":
        return Transformer().eval(), torch.randn(2, WIDTH, 4)
    return Convolutional().eval(), torch.randn(2, 3, 6, 6)


FAULTS = {
    "axis": ("blocks.1.attention", "axis", 1),
    "epsilon": ("blocks.0.norm", "eps", 1e-3),
    "second call": ("blocks.1.twice", "second", 1.5),
    "second result": ("blocks.0.split", "axis", 2),
    "skipped": ("blocks.1", "is_gated", False),
    "argument": ("blocks.0", "scale", 2.5),
    "variance": ("stages.1.1", "eps", 0.3),
    "slope": ("act", "negative_slope", 0.2),
}


@contextmanager
def broken(model, fault):
    path, name, wrong = FAULTS[fault]
    module = model.get_submodule(path)
    right = getattr(module, name)
    setattr(module, name, wrong)
    yield
    setattr(module, name, right)
