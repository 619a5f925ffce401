"""A script: exports small models with Paddle itself, in the format that FLAGS_enable_pir_api selects.

Beside each model it leaves `<name>.npz`, with the inputs and what Paddle computes from them.
"""

import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.static import InputSpec


class Function(nn.Layer):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.LayerList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def vision():
    return nn.Sequential(
        nn.Conv2D(3, 4, 3, padding=[1, 0, 2, 1], bias_attr=False),
        nn.BatchNorm2D(4),
        nn.ReLU(),
        nn.MaxPool2D(3, 2, ceil_mode=True),
        nn.Conv2D(4, 4, 3, stride=2, padding="SAME", groups=4),
        nn.BatchNorm2D(4),
        nn.Hardswish(),
        nn.Conv2DTranspose(4, 2, 3, stride=2, output_padding=1),
        nn.Upsample(scale_factor=2),
        nn.Pad2D([1, 2, 0, 1]),
        nn.AvgPool2D(2, padding=1),
        nn.AdaptiveAvgPool2D(3),
        nn.Dropout(0.3),
        nn.Flatten(),
        nn.Linear(18, 8),
        nn.ReLU(),
        nn.Dropout(0.25, mode="downscale_in_infer"),
        nn.Linear(8, 3),
        nn.Softmax(),
    )


def channels_last():
    layout = {"data_format": "NHWC"}
    return nn.Sequential(
        nn.Conv2D(3, 4, 3, dilation=2, **layout), nn.BatchNorm2D(4, **layout), nn.MaxPool2D(2, **layout)
    )


def encoder():
    return nn.Sequential(nn.Embedding(10, 8), nn.TransformerEncoderLayer(8, 2, 16, activation="gelu"))


def tensors(x):
    n = paddle.shape(x)[0]
    a, b = paddle.split(x, [2, -1], axis=1)
    top, places = paddle.topk(x, 2)
    return [
        paddle.concat([a, b, a], 1).reshape([n, -1]),
        paddle.stack([a, a], -1).squeeze(-1).unsqueeze([0, 3]),
        x[:, 1:, ::2] * 2 - x.mean([1, 2], keepdim=True),
        x[:, 0].tile([2, 1, 3]).clip(0, 1),
        x.sum(1).cumsum(-1) + paddle.zeros([n, 1]) + paddle.arange(6, dtype="float32"),
        paddle.gather(x, paddle.to_tensor([0, 3]), axis=2).transpose([2, 0, 1]),
        paddle.where(x > 0, x, paddle.full_like(x, 2)).argmax(1),
        x[:, :1].expand([-1, 4, -1]).max(),
        (x > 0).sum(0),
        paddle.matmul(x, x, transpose_y=True).flip([1]),
        F.interpolate(x.unsqueeze(1), size=[4, 7], mode="bilinear"),
        F.interpolate(x.unsqueeze(1), scale_factor=1.5),
        F.pixel_shuffle(x[:, :4].unsqueeze(-1), 2),
        F.one_hot(places, 6).cast("int32"),
        paddle.nonzero(x > 0),
        paddle.add_n(list(paddle.unstack(top, 2))),
        paddle.chunk(x, 3, -1)[1].prod(0),
    ]


def branch(x):
    if x.mean() > 0:  # noqa: SIM108
        y = F.relu(x) * 2
    else:
        y = F.dropout(x, 0.5, training=False, mode="downscale_in_infer") - 1
    return y + x


def loop(x, linear):
    count, seen = paddle.zeros([1], "int64"), x
    while count < 3:
        x = F.relu(linear(x))
        if x.mean() > 0.2:
            x = x - 1
        seen = seen + x
        count += 1
    return x, seen


def collect(x):
    rows = []
    for index in range(paddle.shape(x)[0]):
        rows.append(x[index] * 2)
    return paddle.stack(rows)


def recurrent(x, lstm):
    return lstm(x)[0]


class Counter(nn.Layer):
    """As a ProgramDesc, each run leaves the next another total. The PIR exporter drops the update."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", paddle.full([2], 5.0), persistable=True)

    def forward(self, x):
        y = x * (self.total * 2)
        return y + paddle.assign(self.total + x, self.total)


MODELS = {
    "counter": (Counter, [2], (2,)),
    "vision": (vision, [None, 3, 13, 12], (2, 3, 13, 12)),
    "channels_last": (channels_last, [None, 9, 9, 3], (2, 9, 9, 3)),
    "encoder": (encoder, [None, None], (2, 5)),
    "tensors": (lambda: Function(tensors), [None, 5, 6], (3, 5, 6)),
    "branch": (lambda: Function(branch), [None, 4], (2, 4)),
    "loop": (lambda: Function(loop, nn.Linear(4, 4)), [None, 4], (2, 4)),
    "collect": (lambda: Function(collect), [None, 4], (3, 4)),
    "recurrent": (lambda: Function(recurrent, nn.LSTM(4, 3, direction="bidirect")), [None, 5, 4], (2, 5, 4)),
}


# Paddle 3 can no longer trace the others into a ProgramDesc.
PLAIN = ("counter", "vision", "channels_last")


def export(folder):
    paddle.seed(0)
    random = np.random.default_rng(0)
    for name, (make, declared, shape) in MODELS.items():
        if name not in PLAIN and not paddle.framework.use_pir_api():
            continue
        model = make()
        for layer in model.sublayers():
            for statistic in layer.parameters() if isinstance(layer, nn.BatchNorm2D) else ():
                statistic.set_value(random.uniform(0.5, 1.5, statistic.shape).astype(np.float32))
        model.eval()
        x = random.integers(0, 10, shape) if name == "encoder" else random.standard_normal(shape, np.float32)
        results = model(paddle.to_tensor(x))
        results = results if isinstance(results, list | tuple) else [results]
        np.savez(folder / f"{name}.npz", *[each.numpy() for each in results], x=x)
        spec = InputSpec(declared, x.dtype.name, "x")
        paddle.jit.save(paddle.jit.to_static(model, [spec], full_graph=True), str(folder / name))


if __name__ == "__main__":
    export(Path(sys.argv[1]))
