"""onnxruntime's own operators, against onnxruntime."""

import numpy as np
import pytest

from explorer.dialects.files import read_model
from explorer.shapes.infer import infer
from explorer.shapes.table import resolved_share
from tests.support.shape_truth import exposing_runner, parsed, wrong_facts

SIZES = {"b": 1, "s": 3, "p": 2}
DTYPES = {"float": "f4", "uint8": "u1", "int32": "i4", "int64": "i8"}
X, HEADS = "float[b,s,32] x", "float[b,2,p,16]"
QUANTIZED = "uint8[b,4,s] q; float f; uint8 z"

CASES = [
    (f"{X}; float[32] g", "y = BiasGelu(x, g)"),
    (X, "y = QuickGelu(x)"),
    (f"{X}; float[32] g", "y, , , t = SkipLayerNormalization(x, x, g)"),
    (f"{X}; float[32] g", "y, , , t = SkipSimplifiedLayerNormalization(x, x, g)"),
    ("int32[b,s] i; float[9,32] w; float[32] g", "y, mask = EmbedLayerNormalization(i, , w, w, , g, g, i)"),
    (
        f"{X}; float[32,48] w; float[48] g; float[2,b,2,p,8] past",
        "y, now = Attention<num_heads=2>(x, w, g, , past)",
    ),
    (f"{X}; float[32,24] w; float[24] g", "y = Attention<num_heads=2, qkv_hidden_sizes=[4, 4, 16]>(x, w, g)"),
    (f"{X}; {HEADS} past", "y, k, v = MultiHeadAttention<num_heads=2>(x, x, x, , , , past, past)"),
    (f"{X}; float[b,p,32] k; float[b,p,8] v", "y = MultiHeadAttention<num_heads=2>(x, k, v)"),
    (f"{X}; int64[b,s] i; float[9,8] c", "y = RotaryEmbedding(x, i, c, c)"),
    (f"{X}; float[5,32] w", "y = FusedMatMul<transB=1>(x, w)"),
    ("float[s,4] x; float[5,4] w", 'y = FusedGemm<transB=1, activation="Relu">(x, w)'),
    ("float[b,2,s,s] x; float[4,2,2,2] w", 'y = FusedConv<activation="Relu">(x, w)'),
    (f"{X}; uint8[5,1,16] w; float[5] f", "y = MatMulNBits<K=32, N=5, bits=4, block_size=32>(x, w, f)"),
    (f"{X}; uint8[32,5] w; float f", "y = DynamicQuantizeMatMul(x, w, f)"),
    (f"{QUANTIZED}; uint8[s,5] w", "y = MatMulIntegerToFloat(q, w, f, f)"),
    (f"{QUANTIZED}; uint8[4,1] w", "y = QLinearAdd(q, f, z, w, f, z, f, z)"),
    (QUANTIZED, "y = QLinearConcat<axis=2>(f, z, q, f, z, q, f, z)"),
    (QUANTIZED, "y = QLinearGlobalAveragePool(q, f, z, f, z)"),
    (QUANTIZED, "y = QLinearAveragePool<kernel_shape=[2]>(q, f, z, f, z)"),
    (QUANTIZED, "y = DequantizeLinear(q, f, z)"),
    ("uint8[s,4] q; float f; uint8 z; uint8[4,5] w", "y = QGemm(q, f, z, w, f, z)"),
    ("uint8[s,4] q; float f; uint8 z; uint8[4,5] w", "y = QGemm(q, f, z, w, f, z, , f, z)"),
    ("uint8[9,16] w; int64[b,s] i; float[9,1] f", "y = GatherBlockQuantized<block_size=32>(w, i, f)"),
]


def check(inputs, body, **given):
    model = parsed(f"g ({inputs.replace(';', ',')}) => (float[] y) {{ {body} }}")
    model.graph.output[0].ClearField("type")
    feed = {}
    for port in inputs.split("; "):
        type_, name = port.split()
        dtype, _, shape = type_.rstrip("]").partition("[")
        sizes = [SIZES.get(dim) or int(dim) for dim in shape.split(",") if dim]
        feed[name] = np.full(sizes, given.get(name, 1), DTYPES[dtype])
    graph = infer(read_model(model))
    assert not (*graph.problems, *wrong_facts(graph, exposing_runner(model)(feed)))
    return graph


@pytest.mark.parametrize(("inputs", "call"), CASES)
def test_shapes_are_right_and_resolved(inputs, call):
    resolved, total = resolved_share(check(inputs, call.replace(" = ", " = com.microsoft.", 1)))
    assert resolved == total


@pytest.mark.parametrize("cached", [2, 8])
def test_group_query_attention_grows_its_cache_only_when_it_is_full(cached):
    inputs = f"float[b,1,64] q; float[b,1,32] k; float[b,2,{cached},16] past; int32[b] last; int32 total"
    op = "com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>"
    call = f"y, k2, v2 = {op}(q, k, k, past, past, last, total)"
    graph = check(inputs, call, last=2, total=3)
    assert repr(graph.type(graph.main.outputs[0])) == "f32[b, 1, 64]"
