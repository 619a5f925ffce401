"""Passes rest on what holds in every run: not on a shared name, nor on a size being usual."""

import numpy as np
import pytest

import explorer
from explorer.dialects.onnx.writer import to_proto
from tests.helpers.freak_graphs import freak_graph, runnable
from tests.helpers.passes import ops
from tests.helpers.shape_truth import exposing_runner, parsed, wrong_proofs
from tests.helpers.truth import assert_same_outputs


def assert_kept(model, feeds):
    """After inference alone, whose shapes are saved, and after the whole pipeline."""
    expected = list(map(runnable(model), feeds))
    session = explorer.explore(model).run()
    for graph in session.steps[0].graph.infer_shapes(), session.graph:
        assert_same_outputs(list(map(runnable(to_proto(graph.ir)), feeds)), expected)
    return session.graph


def ones(**shapes):
    return {name: np.ones(shape, np.float32) for name, shape in shapes.items()}


@pytest.mark.parametrize("start", range(0, 150, 15))
def test_random_graphs_with_shared_names_and_empty_tensors(start):
    made = [freak_graph(seed, steps=10) for seed in range(start, start + 15)]
    runs = [(model, feeds) for model, feeds in made if feeds]
    assert len(runs) > 7
    for model, feeds in runs:
        graph, run = explorer.load(model).infer_shapes(), exposing_runner(model)
        for feed in feeds:
            assert not wrong_proofs(graph.ir, run(feed)), model.graph.name
        assert_kept(model, feeds)


def test_the_random_feeds_are_freaks():
    feeds = [feed for seed in range(20) for feed in freak_graph(seed).feeds]
    assert sum(0 in feed["x"].shape for feed in feeds) > 20
    assert sum(len(feed["x"]) != len(feed["y"]) for feed in feeds) > 20


TWO_LENGTHS = """g (float[batch, length] a, float[batch, length] b) => (int64[2] gap) {
    first = Shape(a)  second = Shape(b)  gap = Sub(first, second) }"""


def test_a_shared_name_is_shown_but_proves_nothing():
    graph = assert_kept(parsed(TWO_LENGTHS), [ones(a=(2, 9), b=(1, 3))])
    assert str(graph.value("b").shape) == "batch×length"


@pytest.mark.parametrize(
    ("options", "is_folded"),
    [
        ({"equal": ["batch", "length"]}, True),
        ({"equal": "batch, length"}, True),
        ({"equal": ["batch"]}, False),
        ({"inputs": {"a": ["n", "m"], "b": ["n", "m"]}}, True),
        ({"inputs": {"a": [1, "length"]}, "equal": ["length"]}, True),
        ({"inputs": {"a": [1, "length"], "b": [1, "length"]}}, False),  # It only repeats the file.
        ({"inputs": {"a": ["n", "m"]}}, False),
    ],
)
def test_the_user_states_which_sizes_are_equal(options, is_folded):
    session = explorer.explore(parsed(TWO_LENGTHS))
    session.apply("infer_shapes", **options)
    assert (session.run().graph.value("gap").constant is not None) == is_folded


def test_a_name_that_no_input_has_is_refused():
    with pytest.raises(explorer.ExplorerError, match=r"no input has a dim named 'seq'.*length"):
        explorer.load(parsed(TWO_LENGTHS)).infer_shapes(equal=["seq"])


def test_an_expression_in_the_file_proves_nothing():
    model = parsed(TWO_LENGTHS)
    model.graph.input[1].type.tensor_type.shape.dim[1].dim_param = "length + 1"
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = 1
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    assert_kept(model, [ones(a=(1, 5), b=(1, 0))])


def test_the_runtime_is_not_led_to_trust_a_shared_name():
    """It would reuse the buffer of one tower's tensor for the other's."""
    towers = [
        f"""{x}_size = Shape<end=2>({x})  {x}_to = Concat<axis=0>({x}_size, heads)
            {x}0 = Reshape({x}, {x}_to)  {x}1 = Sin({x}0)  {x}2 = Cos({x}1)  {x}3 = Sin({x}2)
            {x}_sum = ReduceSum<keepdims=0>({x}3)"""
        for x in "ac"
    ]
    model = parsed(f"""g (float[n, length, 8] a, float[n, length, 8] b) => (float c_sum) {{
        heads = Constant<value_ints=[2, 4]>()  {towers[0]}  c = Add(b, a_sum)  {towers[1]} }}""")
    assert_kept(model, [ones(a=(1, 3, 8), b=(1, 9, 8)), ones(a=(1, 9, 8), b=(1, 3, 8))])


def test_an_equality_that_the_graph_forces_is_used():
    model = parsed("""g (float[n, 4] a, float[n, 4] b) => (float[?, 4] y) {
        r = Relu(a)  size = Shape(a)  same = Reshape(r, size)  y = Add(same, b) }""")
    assert ops(assert_kept(model, [ones(a=(1, 4), b=(3, 4))])) == ["Relu", "Add"]


SIZE = "n = Shape<end=1>(x)  m = Shape<start=1, end=2>(x)"


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        pytest.param(
            f"{SIZE}  six = Shape<start=2>(x)  flat = Flatten<axis=2>(x)  to = Concat<axis=0>(n, m, six)"
            " r = Reshape(flat, to)",
            [(0, 0, 6), (0, 2, 6)],
            id="two zeros in a target",
        ),
        pytest.param(
            f"{SIZE}  rest = Constant<value_ints=[-1]>()  to = Concat<axis=0>(n, rest)"
            " r = Reshape<allowzero=1>(x, to)",
            [(0, 0, 6), (0, 2, 6), (2, 2, 6)],
            id="a -1 beside a size of 0",
        ),
        pytest.param(
            "t = Transpose<perm=[0, 2, 1]>(x)  r = MaxPool<kernel_shape=[2], strides=[2]>(t)",
            [(1, 1, 6), (1, 4, 6)],
            id="a window longer than its axis",
        ),
        pytest.param(
            "t = Transpose<perm=[1, 0, 2]>(x)  r = Concat<axis=2>(t, x)",
            [(0, 2, 6), (2, 0, 6)],
            id="empty parts of a Concat",
        ),
    ],
)
def test_freak_sizes(body, shapes):
    model = parsed(f"""g (float[N, M, 6] x) => (int64[?] size, float[?] flat_result) {{
        {body}  size = Shape(r)  all = Constant<value_ints=[-1]>()  flat_result = Reshape(r, all) }}""")
    feeds, graph = [ones(x=shape) for shape in shapes], explorer.load(model).infer_shapes()
    assert_kept(model, feeds)
    for feed in feeds:
        assert not wrong_proofs(graph.ir, exposing_runner(model)(feed))


def test_a_size_is_rounded_in_single_precision():
    model = parsed("""g (bool[n] x) => (int64[1] y) {
        size = Shape(x)  near = Cast<to=1>(size)  back = Cast<to=7>(near)  y = Sub(back, size) }""")
    assert_kept(model, [{"x": np.zeros((1 << 24) + 1, bool)}])


def test_no_target_holds_both_a_copy_and_a_wildcard():
    model = parsed("""g (float[n, 3, h, w] x) => (float[?, ?] y) {
        batch = Shape<end=1>(x)  rest = Constant<value_ints=[-1]>()  to = Concat<axis=0>(batch, rest)
        y = Reshape<allowzero=1>(x, to) }""")
    graph = assert_kept(model, [ones(x=(0, 3, 2, 2)), ones(x=(2, 3, 2, 2))])
    assert graph.search("op:Reshape")[0].inputs[1].constant is None


# The runtime cannot infer the shape of `v`, though we can.
HIDDEN = "size = Shape(x)  same = Abs(size)  v = Reshape(x, same)  yes = Constant<value=bool {1}>()"
STEP = "step (int64 i, bool going) => (bool on, float[?, ?] o) { on = Identity(going)"


@pytest.mark.parametrize(
    "body",
    [
        f"y = Loop(rounds, yes) <body = {STEP}  o = Relu(v) }}>",
        f"y = Loop(rounds, yes) <body = {STEP}  o = MatMul(v, v) }}>",
        """c = Cast<to=9>(rounds)  r = If(c) <then_branch = a () => (float[?, ?] o) { o = MatMul(v, v) },
            else_branch = b () => (float[?, ?] p) { p = Relu(v) }>
            first = Constant<value_ints=[0]>()  y = Unsqueeze(r, first)""",
    ],
    ids=["a skipped loop", "a body that cannot run", "a branch that cannot run"],
)
def test_the_runtime_is_not_told_what_would_trip_it(body):
    model = parsed(f"g (float[2, 3] x, int64 rounds) => (float[?, ?, ?] y) {{ {HIDDEN}  {body} }}")
    assert_kept(model, [ones(x=(2, 3)) | {"rounds": np.array(0)}])


def test_no_stored_shape_makes_the_runtime_refuse_an_empty_tensor():
    model = parsed("""g (float[2, 3] x, float[0, 1] e) => (float[?, ?] y) {
        size = Shape(e)  same = Abs(size)  r = Reshape<allowzero=1>(e, same)  y = Concat<axis=0>(x, r) }""")
    assert_kept(model, [ones(x=(2, 3), e=(0, 1))])


def test_a_shared_name_is_not_stored_on_other_tensors():
    model = parsed("""g (float[n, k] a, float[n] b) => (float[?, ?] y, float[?] z) {
        p = Relu(a)  y = Neg(p)  q = Relu(b)  z = Neg(q) }""")
    saved = to_proto(explorer.load(model).infer_shapes().ir)
    assert [
        [dim.dim_param for dim in entry.type.tensor_type.shape.dim] for entry in saved.graph.value_info
    ] == [
        ["", "k"],
        [""],
    ]
