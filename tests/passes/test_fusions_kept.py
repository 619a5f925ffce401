"""The default pipeline is judged by what the runtimes make of its output."""

import numpy as np
import onnx
import pytest

import explorer
from benchmarks.kernels import losses, on_onnxruntime, on_openvino, on_transformer_optimiser
from tests.helpers.shape_truth import parsed

WIDTH, HEADS, WORDS = 16, 4, 50


def ints(name, *values):
    return f"{name} = Constant<value=int64[{len(values)}] {{{', '.join(map(str, values))}}}>()"


def size(name, tensor, axis):
    return f"""{name}_all = Shape({tensor})  {name}_at = Constant<value=int64 {{{axis}}}>()
        {name}_one = Gather<axis=0>({name}_all, {name}_at)  {name} = Unsqueeze<axes=[0]>({name}_one)"""


def reshaped(name, tensor, *last):
    """As PyTorch exports `x.view(x.size()[:2] + last)`."""
    return f"""{size(f"{name}_b", tensor, 0)}  {size(f"{name}_s", tensor, 1)}
        {" ".join(ints(f"{name}_{at}", each) for at, each in enumerate(last))}
        {name}_to = Concat<axis=0>({name}_b, {name}_s, {", ".join(f"{name}_{at}" for at in range(len(last)))})
        {name} = Reshape({tensor}, {name}_to)"""


def dense(name, tensor):
    return f"{name}_product = MatMul({tensor}, {name}_w)  {name} = Add({name}_product, {name}_bias)"


def heads(name, order):
    return f"""{dense(name, "h")}  {reshaped(f"{name}_split", name, HEADS, WIDTH // HEADS)}
        {name}_heads = Transpose<perm={order}>({name}_split)"""


def encoder():
    """BERT's embeddings and one attention, as PyTorch's exporter writes them."""
    model = parsed(
        f"""g (int64[batch, length] input_ids, int64[batch, length] attention_mask,
               int64[batch, length] token_type_ids) => (float[batch, length, {WIDTH}] y) {{
        one = Constant<value=float {{1}}>()  far = Constant<value=float {{-10000}}>()
        two = Constant<value=float {{2}}>()
        m1 = Unsqueeze<axes=[1]>(attention_mask)  m2 = Unsqueeze<axes=[2]>(m1)  m3 = Cast<to=1>(m2)
        m4 = Sub(one, m3)  mask = Mul(m4, far)
        {size("count", "input_ids", 1)}  {ints("start", 0)}  {ints("along", 1)}
        places = Slice(positions, start, count, along, along)
        e1 = Gather(words, input_ids)  e2 = Gather(kinds, token_type_ids)  e3 = Gather(offsets, places)
        e4 = Add(e1, e2)  e5 = Add(e4, e3)  h = LayerNormalization<axis=-1>(e5, scale, shift)
        {heads("q", [0, 2, 1, 3])}  {heads("k", [0, 2, 3, 1])}  {heads("v", [0, 2, 1, 3])}
        s1 = MatMul(q_heads, k_heads)  s2 = Div(s1, two)  s3 = Add(s2, mask)  s4 = Softmax<axis=3>(s3)
        c1 = MatMul(s4, v_heads)  c2 = Transpose<perm=[0, 2, 1, 3]>(c1)  {reshaped("joined", "c2", WIDTH)}
        {dense("o", "joined")}  sum = Add(o, h)  y = LayerNormalization<axis=-1>(sum, scale, shift) }}""",
        opset=12,
    )
    shapes = {
        "words": (WORDS, WIDTH),
        "kinds": (2, WIDTH),
        "offsets": (32, WIDTH),
        "scale": WIDTH,
        "shift": WIDTH,
    }
    for name in "qkvo":
        shapes |= {f"{name}_w": (WIDTH, WIDTH), f"{name}_bias": WIDTH}
    random = np.random.default_rng(0)
    arrays = {name: random.random(shape, np.float32) for name, shape in shapes.items()}
    arrays["positions"] = np.arange(32)[None]
    model.graph.initializer.extend(onnx.numpy_helper.from_array(data, name) for name, data in arrays.items())
    for index, node in enumerate(model.graph.node):
        node.name = f"{node.op_type}_{index}"
    del model.opset_import[1:]
    return model


@pytest.mark.parametrize(
    ("judge", "fusions"),
    [
        (on_onnxruntime, {"Attention"}),
        (lambda path: on_transformer_optimiser(path, level=0), {"Attention", "EmbedLayerNormalization"}),
    ],
    ids=["onnxruntime", "its transformer optimiser"],
)
def test_no_fusion_is_lost(judge, fusions, tmp_path):
    onnx.save(encoder(), source := tmp_path / "source.onnx")
    session = explorer.explore(source).run()
    session.graph.save(ours := tmp_path / "ours.onnx")
    before = judge(source)
    assert {f"com.microsoft.{op}" for op in fusions} <= before.keys()
    assert not losses(before, judge(ours))
    assert len(session.graph.nodes) < len(session.steps[0].graph.nodes) * 0.6


def test_openvino_gets_no_more_kernels(tmp_path):
    model = parsed(f"""g (float[n, m, 8] x, float[8, 8] w) => (float[?, ?, ?] y) {{
        {ints("flat", -1, 8)}  r = Relu(x)  size = Shape(x)  again = Shape(r)  rows = Reshape(r, flat)
        p = MatMul(rows, w)  back = Reshape(p, again)
        filled = ConstantOfShape(size)  y = Add(back, filled) }}""")
    onnx.save(model, source := tmp_path / "source.onnx")
    graph = explorer.explore(source).run().graph
    graph.save(ours := tmp_path / "ours.onnx")
    assert not losses(on_openvino(source), on_openvino(ours))
    assert graph.value("again").producer.inputs[0].name == "r"


def test_the_step_says_why_and_the_user_can_insist():
    session = explorer.explore(encoder(), [])
    step = session.apply("merge_reshapes")
    assert not step.diff and "runtimes fuse" in step.declined[0].reason
    assert session.apply("merge_reshapes", at=[session.graph.value("m2").producer]).diff
