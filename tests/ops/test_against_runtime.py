"""Single ops with random parameters and symbolic inputs, run by onnxruntime at many sizes, 0 and 1 included.

Runs that it refuses are passed over. Of the others, every inferred fact must be true.
"""

import itertools
import random

import numpy as np
import pytest

from explorer.dialects.files import read_model
from explorer.ops.apply import compute
from explorer.shapes.infer import infer
from tests.helpers.shape_truth import exposing_runner, parsed, same_numbers, wrong_facts

END = 2**63 - 1


class Case:
    """The text of a graph over x[n, m, 6] and y[k]. `n`, `m` and `k` also hold those sizes."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice
        self.lines = ["n = Shape<end=1>(x)", "m = Shape<start=1, end=2>(x)", "k = Shape(y)"]

    def add(self, call):
        self.lines.append(f"v{len(self.lines)} = {call}")
        return f"v{len(self.lines) - 1}"

    def ints(self, *numbers):
        return self.add(f"Constant<value_ints={list(numbers)}>()")

    def floats(self, *numbers):
        return self.add(f"Constant<value_floats={list(map(float, numbers))}>()")

    def size(self, depth=1, numbers=(-3, -1, 1, 2, 3)):
        if depth == 0 or self.pick([0, 1, 1]) == 0:
            return self.pick(["n", "m", "k", self.ints(self.pick(numbers))])
        op = self.pick(["Add", "Sub", "Mul", "Div", "Mod", "Min", "Max"])
        other = self.size(depth - 1)
        if op in ("Div", "Mod"):  # Dividing by 0 would bring the process down.
            other = self.pick([self.ints(self.pick([-2, 2, 3])), self.add(f"Add(k, {self.ints(1)})")])
        return self.add(f"{op}({self.size(depth - 1)}, {other})")

    def vector(self, *parts):
        return self.add(f"Concat<axis=0>({', '.join(parts)})")

    def scalar(self, vector):
        return self.add(f"Squeeze({vector})")

    def arithmetic(self):
        a, b = self.size(3), self.size(2)
        test = self.add(f"{self.pick(['Less', 'Equal', 'GreaterOrEqual'])}({a}, {b})")
        test = self.add(self.pick([f"Not({test})", f"Xor({test}, {self.add(f'Cast<to=9>({b})')})"]))
        chosen = self.add(f"Where({test}, {self.add(f'Abs({a})')}, {self.add(f'Neg({b})')})")
        self.add(f"{self.pick(['ReduceProd', 'ReduceSum', 'ReduceMax'])}({self.vector(chosen, a)})")
        self.add(f"Clip({b}, {self.scalar(self.ints(1))}, {self.scalar(a)})")
        self.add(f"Cast<to={self.pick([2, 6, 7])}>({self.pick([a, test])})")

    def float_arithmetic(self):
        real = self.add(f"Cast<to=1>({self.size()})")
        for _ in range(2):
            number = self.floats(self.pick([0.5, 2, 3, 0.7, 1.25]))
            real = self.add(f"{self.pick(['Mul', 'Div', 'Add'])}({real}, {number})")
        self.add(f"Cast<to=7>({self.add(self.pick(['Floor', 'Ceil', 'Identity']) + f'({real})')})")

    def slice(self):
        start, end = (
            self.pick([self.size(), self.ints(self.pick([0, 1, -1, -9, 9, END, -END]))]) for _ in "se"
        )
        axis, step = self.ints(self.pick([0, 1, -1])), self.ints(self.pick([1, 1, 2, -1, -3]))
        sliced = self.add(f"Slice(x, {start}, {end}, {axis}, {step})")
        self.add(f"Slice({sliced}, {self.size()}, {self.ints(END)}, {axis})")
        self.add(f"Slice({self.add('Shape(x)')}, {start}, {end}, {self.ints(0)}, {step})")

    def reshape(self):
        source = self.pick(["x", self.add("Flatten<axis=2>(x)"), self.add("Transpose(x)")])
        parts = ["n", "m", *self.pick([[self.ints(6)], [self.ints(2), self.ints(3)]])]
        parts = list(self.pick(list(itertools.permutations(parts))))
        lines = len(self.lines)
        for _ in range(self.pick([0, 1, 1, 2])):
            parts[self.pick(range(len(parts)))] = self.pick(
                [self.ints(-1), self.ints(-1), self.ints(0), self.size()]
            )
        # With allowzero, a target that holds both 0 and -1 is not valid.
        allowzero = self.pick([0, 1]) if len(self.lines) == lines else 0
        self.add(f"Reshape<allowzero={allowzero}>({source}, {self.vector(*parts)})")

    def range(self):
        step = self.pick([self.ints(self.pick([1, 2, -1, -2])), "k"])
        self.add(f"Range({self.scalar(self.size())}, {self.scalar(self.size())}, {self.scalar(step)})")

    def broadcast(self):
        a, b, c = (self.add(f"ConstantOfShape({self.size(2, (1, 2))})") for _ in "abc")
        self.add(f"Expand({self.add(f'Add({a}, {b})')}, {self.size()})")
        self.add(f"Sum({a}, {self.pick([c, 'y'])})")

    def pad_tile_split(self):
        padded = self.add(
            f"Pad(x, {self.vector(self.size(1, (1,)), self.ints(1))}, , {self.ints(self.pick([0, 1]))})"
        )
        tiled = self.add(f"Tile({padded}, {self.vector('k', self.ints(1, 2))})")
        self.lines.append(f"a, b, c = Split<num_outputs=3, axis={self.pick([0, 1, 2])}>({tiled})")

    def window(self):
        kernel, stride, dilation = self.pick([1, 2, 3]), self.pick([1, 2, 3]), self.pick([1, 1, 2])
        pads = f"pads={[self.pick(range(kernel)), self.pick(range(kernel))]}"
        pads = self.pick([pads, pads, 'auto_pad="SAME_UPPER"', 'auto_pad="VALID"'])
        common = f"kernel_shape=[{kernel}], strides=[{stride}], dilations=[{dilation}], {pads}"
        # A window larger than its input is not valid, though onnxruntime pools with it.
        room = self.ints(0, 0, 0, 0, 0, (kernel - 1) * dilation + 1)
        source = self.add(f"Pad({self.add('Transpose<perm=[0, 2, 1]>(x)')}, {room})")
        weights = self.add(f"ConstantOfShape({self.ints(6, 2, kernel)})")
        self.add(self.pick([
            f"MaxPool<{common}, ceil_mode={self.pick([0, 1])}>({source})",
            f"AveragePool<{common}, ceil_mode=1>({source})",
            f"Conv<{common}, group=3>({source}, {weights})",
            f"ConvTranspose<{common}, output_padding=[{self.pick(range(stride))}]>({source}, {weights})",
        ]))  # fmt: skip

    def resize(self):
        source = self.add(f"Tile(x, {self.ints(1, 10, 1)})")
        scale = self.pick([0.5, 0.7, 0.1, 1 / 3, 1.5, 0.9, 2.3])
        self.add(f"Resize({source}, , {self.floats(1, scale, 2)})")
        self.add(f"Resize<axes=[1]>({source}, , , {self.add(f'Add(k, {self.ints(1)})')})")

    def by_data(self):
        filled = self.add(f"Pad(x, {self.ints(1, 1, 0, 0, 0, 0)})")
        self.lines.append(f"a, b, c, d = Unique{self.pick(['', '<axis=1>'])}({filled})")
        self.lines.append(f"e, f = TopK<axis=1>(x, {self.size()})")
        self.add(f"Compress{self.pick(['', '<axis=0>'])}(x, {self.add('Cast<to=9>(y)')})")
        self.add(f"Reshape({self.add('NonZero(x)')}, {self.ints(*self.pick([(-1, 3), (-1,), (0, -1, 1)]))})")

    def model(self):
        body = "\n".join(self.lines)
        return parsed(f"g (float[N, M, 6] x, float[K] y) => (int64[1] k) {{ {body} }}")


KINDS = [
    "arithmetic", "float_arithmetic", "slice", "reshape", "range", "broadcast", "pad_tile_split", "window",
    "resize", "by_data",
]  # fmt: skip


def sweep(kind, seeds):
    numbers, runs = np.random.default_rng(0), 0
    for seed in seeds:
        case = Case(seed)
        getattr(case, kind)()
        model = case.model()
        graph = infer(read_model(model))
        try:
            run = exposing_runner(model)
        except Exception:
            continue
        for n, m, k in itertools.product((0, 1, 2, 5), (0, 1, 3, 4), (0, 1, 2)):
            feed = {
                "x": numbers.integers(0, 2, (n, m, 6)).astype("f"),
                "y": numbers.integers(0, 2, k).astype("f"),
            }
            try:
                arrays = run(feed)
            except Exception:
                continue
            if kind == "reshape" and arrays[model.graph.node[-1].input[1]].tolist().count(0) > 1:
                continue  # Several sizes come out 0 at once, which test_assumptions.py covers.
            runs += 1
            graphs = [graph, infer(graph, {"x": [n, m, 6], "y": [k]})] if runs % 8 == 0 else [graph]
            for each in graphs:
                assert not (*each.problems, *wrong_facts(each, arrays)), (seed, case.lines[3:], (n, m, k))
    return runs


@pytest.mark.parametrize("kind", KINDS)
def test_no_fact_is_wrong(kind):
    assert sweep(kind, range(30)) > 100


@pytest.mark.parametrize("dtype", ["float", "int64", "int32", "float16"])
def test_kernels_agree_or_decline(dtype):
    calls = [
        *(f"{op}(a, b)" for op in ["Add", "Sub", "Mul", "Div", "Mod<fmod=1>", "Min", "Max", "Less", "Equal"]),
        *(f"{op}(a)" for op in ["Neg", "Abs", "Sign", "ReduceSum", "ReduceProd", "ReduceMax", "ReduceMean"]),
        *(f"Cast<to={code}>(a)" for code in (1, 3, 7, 9, 10, 11)),
        *(
            ("Round(a)", "Floor(a)", "Sqrt(a)", "Exp(a)", "Log(a)", "Pow(a, b)")
            if "float" in dtype
            else ("Mod(a, b)",)
        ),
    ]
    a = {"float": "-7.5, 2.5, 0.5, 3.25", "float16": "50176, 16640, 14336, 17024"}.get(dtype, "-7, 7, 0, 100")
    b = "16384, 49152, 16896, 15360" if dtype == "float16" else "2, -2, 3, 1"
    body = "\n".join(f"y{at} = {call}" for at, call in enumerate(calls))
    model = parsed(f"g () => ({dtype}[4] y0) <{dtype}[4] a = {{{a}}}, {dtype}[4] b = {{{b}}}> {{ {body} }}")
    graph, truth = read_model(model), exposing_runner(model)({})
    results = {at: compute(graph, node) for at, node in enumerate(graph.order())}
    assert not [
        calls[at] for at, found in results.items() if found and not same_numbers(found[0], truth[f"y{at}"])
    ]
    assert sum(found is None for found in results.values()) <= 1


@pytest.mark.parametrize(
    ("constants", "call"),
    [
        ("int64[1] a = {1}, int64[1] b = {0}", "Div(a, b)"),
        ("float[1] a = {300}", "Cast<to=3>(a)"),
        ("float[1] a = {0.5}", "Cast<to=16>(a)"),
        ("int64[2] a = {1, 2}, int64[1] b = {2}", "Gather(a, b)"),
        ("float a = {0}, float b = {1}, float c = {0.1}", "Range(a, b, c)"),
        ("int32[2] a = {2000000000, 2000000000}", "ReduceSum(a)"),
    ],
)
def test_kernels_decline_where_runtimes_differ_or_fail(constants, call):
    graph = read_model(parsed(f"g () => (float[] y) <{constants}> {{ y = {call} }}"))
    assert compute(graph, *graph.order()) is None
