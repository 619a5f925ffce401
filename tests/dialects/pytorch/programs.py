"""Small modules that use many of torch's operators, and what they compute node by node. Needs torch."""

import copy
import warnings
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.export import Dim

from explorer.dialects.pytorch.fx import tensor_of

SIZES = {"n": 4, "s": 14, "t": 18}, {"n": 3, "s": 23, "t": 13}, {"n": 7, "s": 16, "t": 29}


class Case(NamedTuple):
    make: type
    shapes: tuple  # Of its inputs, which are floats.

    def inputs(self, sizes):
        seeded = torch.Generator().manual_seed(sum(sizes.values()))
        return tuple(
            torch.randn([sizes.get(dim, dim) for dim in each], generator=seeded) for each in self.shapes
        )

    def module(self):
        torch.manual_seed(0)
        return self.make()

    @property
    def dynamic_shapes(self):
        return [
            {at: Dim.DYNAMIC for at, dim in enumerate(each) if isinstance(dim, str)} for each in self.shapes
        ]


CASES = {}


def case(*shapes):
    def register(made):
        kind = made if isinstance(made, type) else type(made.__name__, (nn.Module,), {"forward": made})
        CASES[made.__name__.lower()] = Case(kind, shapes)

    return register


@cache
def exported(name, core=False):
    """In the training IR, or in core ATen."""
    with warnings.catch_warnings(action="ignore"):
        if core:
            return exported(name).run_decompositions()
        found = CASES[name]
        return torch.export.export(
            found.module(), found.inputs(SIZES[0]), dynamic_shapes=found.dynamic_shapes
        )


def as_array(value):
    return tensor_of(value, copy=True).array() if isinstance(value, torch.Tensor) else np.asarray(value)


def every_value(program, inputs):
    """By name, each as it was when torch made it."""
    seen = {}

    class Recorder(torch.fx.Interpreter):
        def run_node(self, node):
            result = super().run_node(node)
            if node.op != "output" and isinstance(result, torch.Tensor | int | float):
                seen[node.name] = as_array(result)
            return result

    held, given = copy.deepcopy({**program.state_dict, **program.constants}), iter(copy.deepcopy(inputs))
    specs = program.graph_signature.input_specs
    with torch.no_grad():
        Recorder(program.graph_module).run(
            *(held[each.target] if each.target else next(given) for each in specs)
        )
    return seen


@case(("n", "s", 6), (6,))
def arithmetic(self, x, y):
    i, b, h, n = (x * 4).long(), x > 0, x.half(), x.shape[0]
    small, scalar = i.to(torch.int8), y.double().sum()
    return (
        *(
            x + y,
            torch.add(x, y, alpha=2),
            torch.add(y, x, alpha=2),
            1 - x,
            x / 3,
            i / 2,
            i // 3,
            i % 3,
            x**2,
        ),
        *(2**x, i + 0.5, b + 1, b * b, h * 2.5, h + x, h + scalar, i * scalar, small + i, small * n, x * n),
        *(
            small + b.to(torch.uint8),
            h + x.bfloat16(),
            torch.div(i, 2, rounding_mode="trunc"),
            torch.fmod(i, 3),
        ),
        *(
            x.clamp(min=0),
            x.clamp(max=y),
            i.clamp(0.5, 2.5),
            torch.maximum(x, y),
            torch.min(x, y),
            -x,
            x.abs(),
        ),
        *(b & (i > 1), ~b, b | b, i ^ 3, i == 2, x <= y, torch.logical_and(x, i), x.isnan(), x.isinf()),
        *(
            torch.where(b, x, 0.0),
            torch.where(b, i, h),
            torch.where(b, 1, 2.0),
            x.masked_fill(b, float("-inf")),
        ),
        *(i.sin(), x.abs().rsqrt(), x.exp(), x.erf(), i.sigmoid(), x.floor(), x.round(), torch.atan2(x, y)),
        *(F.gelu(x), F.silu(x), F.leaky_relu(x), F.hardswish(x), F.softplus(x), F.glu(x), x.lerp(y, 0.3)),
        *(
            x.softmax(-1),
            x.log_softmax(1),
            h.softmax(1, dtype=torch.float32),
            x.type_as(h),
            x.to(i),
            b.float(),
        ),
        *(
            x.sum(),
            b.sum(1),
            x.mean((0, -1), keepdim=True),
            x.amax(1),
            *x.max(1),
            x.min(),
            x.argmax(),
            b.any(1),
        ),
        *(x.argmin(1, keepdim=True), b.all(), x.var(1), x.std(), *torch.var_mean(x, -1), x.norm(dim=-1)),
        *(x.logsumexp(1), b.cumsum(1), x.cumprod(0), *x.sort(1), x.argsort(), *x.topk(2), small.prod(2)),
        *(
            F.normalize(x),
            F.cosine_similarity(x, x * 2 + y),
            F.mse_loss(x, x + 1),
            scalar.sum(0),
            x.diff(dim=1),
        ),
        torch.view_as_real(torch.polar(x.abs(), x) * 2),
    )


@case(("n", "s", 6), ("n", "t", 6))
def movement(self, x, y):
    n, s, _ = x.shape
    order, rows = x.argsort(-1), torch.arange(n)
    return (
        *(x.view(n, -1), x.reshape(-1, 2, 3), x.flatten(), x.flatten(1), x.unflatten(2, (-1, 2)), x[None]),
        *(x.permute(2, 0, 1), x.transpose(1, 2).contiguous(), x[0].t(), x.mT, x.movedim(0, -1), x[0].T),
        *(
            x[:, :1].squeeze(1),
            x[:1, :1].squeeze(),
            x.squeeze(2),
            x[:, :1].expand(-1, s, -1),
            x.repeat(2, 1, 1, 3),
        ),
        *(x[:, :1].expand_as(y), x.tile(2), x.repeat_interleave(2, 1), x.flip(1), x.roll(1, 1), x.view_as(x)),
        *(
            x[:, 1:],
            x[:, -3:],
            x[:, ::2],
            x[:, : s // 2],
            x[..., -1],
            x.narrow(1, 2, s - 3),
            x.view(torch.int32),
        ),
        *(*x.split(4, 2), *x.split([1, s - 1], 1), *x.chunk(4, -1), *x.unbind(2), *x.tensor_split(4, 2)),
        *(torch.cat([x, y.half()], 1), torch.cat([torch.empty(0), x], -2), torch.stack([x, x], -1)),
        *(x[rows], x[:, order[0, 0]], x[rows, :, rows % 6], x[:, order[0, 0, :2, None], order[0, 0]]),
        *(
            x.gather(2, order),
            x.index_select(2, order[0, 0, :3]),
            x.scatter(2, order, x),
            F.embedding(order, y[0]),
        ),
        *(
            x[0, :2].take_along_dim(order[0, :1], 1),
            x.index_put((rows,), x * 2),
            x.tril(),
            x.triu(1),
            x.diagonal(1, 1, 2),
        ),
        *(F.pad(x, (1, 2, 0, 3)), F.pad(x, (2, 2), mode="reflect"), F.one_hot(order, 6), x.unfold(1, 3, 2)),
        *(torch.zeros(n, s), torch.ones(s, dtype=torch.bool), torch.full((n, 2), 3), torch.arange(1, s, 2)),
        *(
            torch.arange(0, 2, 0.5),
            torch.linspace(0, 1, 5),
            torch.eye(3),
            torch.tensor([1, 2]),
            x.new_ones(s),
        ),
        *(torch.zeros_like(x), torch.full_like(order, 2), x.new_full((n,), 2.0), torch.scalar_tensor(s)),
        *(
            *torch.meshgrid(order[0, 0], order[0, 0, :2], indexing="ij"),
            *torch.broadcast_tensors(x, order[:, :1]),
        ),
        *(x.new_zeros(torch.sym_max(s, y.shape[1]), s % 5 + 1), x.numel(), x.as_strided((2, 3), (1, 6))),
    )


@case(("n", 4, "s", "t"))
class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(
            [
                nn.Sequential(nn.Conv2d(4, 6, 3, 2, 1, bias=False), nn.BatchNorm2d(6), nn.ReLU(inplace=True)),
                nn.Sequential(nn.Conv2d(4, 4, (3, 1), dilation=2, groups=2), nn.BatchNorm2d(4)),
                *(nn.Conv2d(4, 2, 3, padding="same"), nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2)),
                *(nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2), nn.MaxPool2d(3, 2, ceil_mode=True)),
                *(nn.AdaptiveAvgPool2d(1), nn.GroupNorm(2, 4), nn.InstanceNorm2d(4), nn.PReLU(4)),
                *(nn.Upsample(scale_factor=2), nn.Upsample((5, 7), mode="bilinear"), nn.PixelShuffle(2)),
                *(nn.Upsample(scale_factor=1.5, mode="bicubic"), nn.Dropout2d(), nn.Unfold(3, stride=2)),
            ]
        )
        self.line = nn.Conv1d(4, 3, 2, stride=3)
        for norm in self.layers[0][1], self.layers[1][1]:
            for each in norm.weight, norm.bias, norm.running_mean, norm.running_var:
                nn.init.uniform_(each, 0.5, 2)
        self.eval()

    def forward(self, x):
        sampled = F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False)
        return *(layer(x) for layer in self.layers), self.line(x[:, :, 0]), self.line(x[0, :, 0]), sampled


@case(("n", "s", 8), ("n", "t", 8))
class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm, self.rms = nn.Linear(8, 5), nn.LayerNorm(8), nn.RMSNorm(8)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.eval()

    def forward(self, x, y):
        query, key = x.unflatten(2, (4, 2)).transpose(1, 2), y.unflatten(2, (4, 2)).transpose(1, 2)
        return (
            *(self.linear(x), self.norm(x), self.rms(x), *self.attention(x, y, y), x @ y.mT, x @ y[0, 0]),
            *(
                torch.einsum("bsd,btd->bst", x, y),
                torch.baddbmm(x[:, :, :1], x, y.mT),
                torch.outer(x[0, 0], y[0, 0]),
            ),
            F.scaled_dot_product_attention(query, key, key),
            F.scaled_dot_product_attention(query, key[:, :2], key[:, :2], enable_gqa=True),
            torch.fft.rfft(x).abs(),
        )


@case(("n", 3, 4))
class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = (
            nn.LSTM(4, 5, bidirectional=True, batch_first=True),
            nn.GRU(4, 2, batch_first=True),
        )
        self.cell = nn.LSTMCell(4, 3)

    def forward(self, x):
        out, (h, c) = self.lstm(x)
        return out, h, c, *self.gru(x), *self.cell(x[:, 0])


@case(("n", "s", 6))
def aliases(self, x):
    a, b, c, d, e, f = (x + number for number in range(6))
    row, flat, before = a[1], a.flatten(), a * 2
    a[:, 2:5, 0] = 7
    a.mT[0].mul_(2)
    left, right = b.chunk(2, -1)
    left.add_(right).relu_()
    right += left
    copied, same, cast = c.mT.reshape(-1), c.contiguous().to(torch.float32), c.double()
    copied.zero_()
    cast.zero_()
    same.sub_(1)
    d.detach().masked_fill_(x > 0, 3)
    with torch.no_grad():
        e[0] += 1
        inner = e[1:]
    inner *= 2
    first, second = torch.zeros(3), torch.zeros(3)
    first[1:] += x[0, 0, :2]
    f[torch.arange(2)] = x[:2]
    f.clone().unsqueeze_(0).add_(1)
    return a, row * 1, flat * 1, before, a * 2, b, left * 1, c, d, e, f, first + 1, second + 1, x * 1


@case(("n", 3))
class State(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(3)
        for name in "total", "last", "quiet", "unchanged":
            self.register_buffer(name, torch.zeros(3))
        self.register_buffer("ring", torch.zeros(4, 3), persistent=False)

    def forward(self, x):
        before = self.total + self.last + self.unchanged
        self.total.add_(x.sum(0))
        self.last = x[-1] * 1
        self.ring[1:] = self.ring[:-1].clone()
        self.ring[0] = x[0]
        with torch.no_grad():
            self.quiet += 1
        return before, self.total * 2, self.ring.sum(0) + self.quiet, self.norm(x)


@case(("n", 3))
class Flow(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)

    def forward(self, x):
        chosen = torch.cond(x.sum() > 0, lambda x: self.linear(x), lambda x: x * x.shape[0], (x,))
        start = torch.zeros((), dtype=torch.int64), x.clone()
        turns, grown = torch.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, y * 2 + x), start)
        rows = torch._higher_order_ops.map(lambda row, other: row + other.sum(), x, x * 2)
        with torch.autocast("cpu", torch.bfloat16):
            narrow = self.linear(x).relu()
        return chosen, turns, grown, rows, narrow


@case(("n", 4))
def rarer(self, x):
    from torch.ao.quantization.fx._decomposed import quantized_decomposed_lib  # noqa: F401

    ops, ids = torch.ops.quantized_decomposed, x.argsort(-1)
    coding = 0.05, 3, -100, 100, torch.int8
    by_channel = torch.tensor([0.1, 0.2, 0.3, 0.4]), None, 1, -127, 127, torch.int8
    return (
        *(x.diff(0, prepend=x[:, :1]), x[0].masked_scatter(x[:2] > 0, x), x.sum().topk(1)[0]),
        *(x[:2].flatten().stft(4, return_complex=each) for each in (False, True)),
        ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *coding), *coding),
        ops.dequantize_per_channel((x * 9).to(torch.int8), *by_channel),
        *(torch.hstack([x, x]), torch.hstack([x[0], x[:, 0]]), torch.vstack([x, x[0]]), x.histc(5)),
        *(
            torch.cdist(x, x[:2]),
            torch.fft.irfft(torch.fft.rfft(x)),
            F.embedding_bag(ids[:2], x[:1].expand(4, 4)),
        ),
    )


@case(("n", 3))
def data_dependent(self, x):
    count = (x > 0).sum().item()
    torch._check(count >= 0)
    return (
        x.nonzero(),
        x[x > 0] * 2,
        x[x[:, 0] > 0],
        x.masked_select(x < 0),
        torch.zeros(count),
        *torch.where(x > 0),
    )
