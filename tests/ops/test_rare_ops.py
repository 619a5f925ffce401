"""onnxruntime's own operators, and forms of ONNX's that its node cases lack, against onnxruntime."""

import re

import numpy as np
import onnx
import pytest

from explorer.dialects.files import read_model
from explorer.dialects.onnx.ops import microsoft
from explorer.shapes.infer import infer
from explorer.shapes.report import is_resolved, resolved_share
from tests.helpers.shape_truth import exposing_runner, parsed, wrong_facts

SIZES = [{"b": 1, "s": 3, "p": 2}, {"b": 2, "s": 4, "p": 5}]
DTYPES = {
    "float": "f4",
    "float16": "f2",
    "uint8": "u1",
    "int8": "i1",
    "int32": "i4",
    "int64": "i8",
    "bool": "?",
}
X, HEADS = "float[b,s,32] x", "float[b,2,p,16]"
SCALE = "float f; uint8 z"
QUANTIZED = f"uint8[b,4,s] q; {SCALE}"
GROUPED = "float[b,1,64] q; float[b,1,32] k; int32[b] last=2; int32 total=3"
GQA = "GroupQueryAttention<num_heads=4, kv_num_heads=2"
PACKED = 'k_quant_type="PER_TENSOR", v_quant_type="PER_TENSOR", kv_cache_bit_width'
MHA = "MultiHeadAttention<num_heads=2>"

# Inputs are filled with 1, or with what follows `=`.
MICROSOFT = [
    *((X, f"y = {name}(x)") for name in ("Gelu", "FastGelu", "QuickGelu")),
    (f"{X}; float[32] g", "y = BiasGelu(x, g)"),
    (f"{X}; float[32] g", "y, mean, spread, t = SkipLayerNormalization(x, x, g)"),
    (f"{X}; float[s,32] k; float[32] g", "y, , , t = SkipLayerNormalization(x, k, g)"),
    ("float16[s,32] x; float16[32] g", "y, , spread, t = SkipSimplifiedLayerNormalization(x, x, g)"),
    ("int32[b,s] i; float[9,32] w; float[32] g",
     "y, mask, t = EmbedLayerNormalization(i, , w, w, , g, g, i)"),
    (f"{X}; float[32,48] w; float[48] g; float[2,b,2,p,8] past",
     "y, now = Attention<num_heads=2>(x, w, g, , past)"),
    (f"{X}; float[32,48] w; float[48] g", "y, now = Attention<num_heads=2>(x, w, g)"),
    (f"{X}; float[32,24] w; float[24] g", "y = Attention<num_heads=2, qkv_hidden_sizes=[4, 4, 16]>(x, w, g)"),
    (f"uint8[b,s,32] x; uint8[32,48] w; float[48] g; {SCALE}; float[2,b,2,p,8] past",
     "y, now = QAttention<num_heads=2>(x, w, g, f, f, , z, z, past)"),
    (f"{X}; {HEADS} past", f"y, k, v, qk = {MHA}(x, x, x, , , , past, past)"),
    (X, f"y, k, v = {MHA}(x, x, x)"),
    (f"{X}; float[b,p,32] k; float[b,p,8] v", f"y = {MHA}(x, k, v)"),
    (f"{X}; {HEADS} c", f"y, k, v, qk = {MHA}(x, c, c)"),
    (f"{X}; {HEADS} c; float[b,2,7,16] past", f"y, k, v = {MHA}(x, c, c, , , , past, past)"),
    (f"{X}; int64[b,s] i; float[9,8] c", "y = RotaryEmbedding(x, i, c, c)"),
    (f"{X}; float[5,32] w", "y = FusedMatMul<transB=1>(x, w)"),
    ("float[s] x; float[s,5] w", "y = FusedMatMul<transA=1>(x, w)"),
    ("float[s,4] x; float[5,4] w", 'y = FusedGemm<transB=1, activation="Relu">(x, w)'),
    ("float[b,2,s,s] x; float[4,2,2,2] w", 'y = FusedConv<activation="Relu">(x, w)'),
    (f"{X}; uint8[5,1,16] w; float[5] f", "y = MatMulNBits<K=32, N=5, bits=4, block_size=32>(x, w, f)"),
    (f"{X}; uint8[80] w; float[5] f", "y = MatMulBnb4<K=32, N=5, block_size=32, quant_type=1>(x, w, f)"),
    ("float[b,s,16] x; uint8[256] w; float[16] f",
     "y = MatMulBnb4<K=32, N=16, block_size=32, quant_type=1, transB=0>(x, w, f)"),
    (f"{X}; uint8[32,5] w; float f", "y = DynamicQuantizeMatMul(x, w, f)"),
    (f"{QUANTIZED}; uint8[s,5] w", "y = MatMulIntegerToFloat(q, w, f, f)"),
    (f"{X}; uint8[2,32,20] w; uint8[2,5,20] r; float[2] f; uint8[2] z",
     'y, h, c = DynamicQuantizeLSTM<hidden_size=5,direction="bidirectional">(x, w, r, , , , , , f, z, f, z)'),
    ("float[s,32] x; float[s,2] r; float[2,8,32] u; float[2,32,8] d", "y = MoE<k=1>(x, r, u, , d)"),
    ("float[s,32] x; float[s,2] r; uint8[2,64,16] u; float[2,64] f; uint8[2,32,16] d; float[2,32] g",
     'y = QMoE<k=1, activation_type="swiglu", swiglu_fusion=1>(x, r, u, f, , d, g)'),
    *((f"{QUANTIZED}; uint8[2,1,4,1] w",
     f"y = QLinear{name}(q, f, z, w, f, z, f, z)") for name in ("Add", "Mul")),
    *((QUANTIZED, f"y = QLinear{call}(q, f, z, f, z)") for call in [
        "Sigmoid", "LeakyRelu", "Softmax<opset=13>",
        "GlobalAveragePool", "GlobalAveragePool<channels_last=1>",
        "AveragePool<kernel_shape=[2]>", "AveragePool<kernel_shape=[2], channels_last=1>",
        "AveragePool<kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1>",
        'AveragePool<kernel_shape=[2], strides=[2], auto_pad="SAME_UPPER">',
    ]),
    (QUANTIZED, "y = QLinearConcat<axis=2>(f, z, q, f, z, q, f, z)"),
    (f"{QUANTIZED}; uint8[6,4,2] w", "y = QLinearConv(q, f, z, w, f, z, f, z)"),
    (f"uint8[b,s,4] q; {SCALE}; uint8[6,4,2] w", "y = QLinearConv<channels_last=1>(q, f, z, w, f, z, f, z)"),
    (QUANTIZED, "y = DequantizeLinear(q, f, z)"),
    (f"{X}; float f; int8 z", "y = QuantizeLinear(x, f, z)"),
    (f"{X}; float f", "y = QuantizeLinear(x, f)"),
    (f"uint8[s,4] q; {SCALE}; uint8[4,5] w", "y = QGemm(q, f, z, w, f, z)"),
    (f"uint8[4,s] q; {SCALE}; uint8[5,4] w", "y = QGemm<transA=1, transB=1>(q, f, z, w, f, z, , f, z)"),
    *(("uint8[9,16] w; int64[b,s] i; float[9,1] f",
     f"y = GatherBlockQuantized<block_size=64, bits={bits}>(w, i, f)") for bits in (2, 4, 8)),
]  # fmt: skip

# Some length of these depends on an input's value.
CACHED = [
    (f"{X}; float[b,2,9,16] past; int32[1] n", f"y, k, v, qk = {MHA}(x, x, x, , , , past, past, n)"),
    (
        "float[b,1,32] x; float[b,2,9,16] past; int32[1] n; int32[b,1,9] c=0",
        f"y, k, v, qk = {MHA}(x, x, x, , , , past, past, n, c)",
    ),
    (f"{GROUPED}; {HEADS} past", f"y, k2, v2 = {GQA}>(q, k, k, past, past, last, total)"),
    (
        f"{GROUPED}; float[b,2,2,16] past",
        f"y, k2, v2 = {GQA}, sliding_window_cache=1, local_window_size=2>(q, k, k, past, past, last, total)",
    ),
    ("float[b,3,128] q; int32[b] last=2; int32 total=3", f"y, k2, v2 = {GQA}>(q, , , , , last, total)"),
    (
        f"{GROUPED}; int8[b,2,p,16] past; float[1] f",
        f"y, k2, v2 = {GQA}, {PACKED}=8>(q, k, k, past, past, last, total, , , , , , f, f)",
    ),
    (
        f"{GROUPED}; uint8[b,2,p,8] past; float[1] f",
        f"y, k2, v2 = {GQA}, {PACKED}=4>(q, k, k, past, past, last, total, , , , , , f, f)",
    ),
]

IMAGE = "float[b,2,s,p] x"
STANDARD = [
    (19, f"{X}; float[32] g", "y, spread = SimplifiedLayerNormalization(x, g)"),
    (19, f"{X}; float[s,32] g", "y, spread = SimplifiedLayerNormalization<axis=1>(x, g)"),
    (19, f"{X}; float16[32] g", "y, spread = SimplifiedLayerNormalization(x, g)"),
    (19, "float[b,s] x", "y = Multinomial<sample_size=3>(x)"),
    (19, "float[b,s] x", "y = Multinomial<dtype=6>(x)"),
    (19, f"{IMAGE}; float[s,5] r=0", "y = MaxRoiPool<pooled_shape=[2, 3]>(x, r)"),
    (7, IMAGE, "y = Upsample<scales=[1.0, 1.0, 2.0, 1.5]>(x)"),
    (10, IMAGE, "f = Constant<value=float[4] {1, 1, 0.5, 3}>()  y = Resize(x, f)"),
    (9, IMAGE, "y, mask = Dropout(x)"),
    (10, IMAGE, "y, mask = Dropout(x)"),
    (9, IMAGE, "y = Slice<starts=[1], ends=[-1], axes=[2]>(x)"),
    (9, IMAGE, "y = Pad<pads=[0, 0, 1, 2, 0, 0, 3, -1]>(x)"),
    (9, IMAGE, "y, i = TopK<k=2>(x)"),
    (11, IMAGE, "y, z = Split<axis=1, split=[1, 1]>(x)"),
    (9, f"{IMAGE}; float[2] g", "y, m, v, sm, sv = BatchNormalization(x, g, g, g, g)"),
    (7, "float[b,2,3] x; float[2,3] g", "y = BatchNormalization<spatial=0>(x, g, g, g, g)"),
    (
        19,
        IMAGE,
        'y = AveragePool<kernel_shape=[1, 2], strides=[3, 3], auto_pad="SAME_LOWER", ceil_mode=1>(x)',
    ),
    (10, IMAGE, "y = AveragePool<kernel_shape=[2, 2], strides=[2, 2], pads=[1,1,1,1], ceil_mode=1>(x)"),
    (19, IMAGE, "y = LpPool<kernel_shape=[2, 2], strides=[2, 2], pads=[1,1,1,1], ceil_mode=1>(x)"),
    (
        19,
        f"{IMAGE}; int64[b,2,s,p] i",
        "y = MaxUnpool<kernel_shape=[2, 3], strides=[2, 2], pads=[1,0,0,1]>(x, i)",
    ),
    (19, f"{IMAGE}; int64[b,2,s,p] i", "y = MaxUnpool<kernel_shape=[2, 3]>(x, i)"),
    (19, "float[b,s,32] x; float[7,0,32] w", "y = Concat<axis=1>(w, x)"),
    (19, "float[1,s] x; float[b,s] w", "y = PRelu(x, w)"),
    (19, "float[1,s,32] x; int64[b,1,1] i=0", "y = GatherND<batch_dims=1>(x, i)"),
    (19, "float[b,s] x; float[1,s] w", 'y = Einsum<equation="bs,bs->b">(w, x)'),
    (19, "float[b,32,1] x; float[8] w", "k = Constant<value_int=4>() y = STFT(x, k, w)"),
    (19, "float[b,32] x; float[8] w", "k = Constant<value_int=4>() y = STFT<onesided=0>(x, k, w)"),
    (19, "float[b,s,1] x", "y = DFT<onesided=1>(x)"),
    (19, "float[b,s,2] x", "y = DFT<onesided=1,inverse=1>(x)"),
    (
        19,
        "float[b,2,s,p] x; float[2,3,2,2] w",
        'y = ConvTranspose<auto_pad="SAME_UPPER", strides=[2,2], output_padding=[1,1]>(x, w)',
    ),
    (23, f"{X}; float[b,s,32] g", "y, m, v = LayerNormalization<axis=1>(x, g)"),
]


def checked(inputs, body, opset=19):
    """The graph with symbolic inputs. It is true of each run, as is that with the feed as constants."""
    ports = [
        re.fullmatch(r"(\w+)(?:\[(.*)\])? (\w+)(?:=(\d+))?", port).groups() for port in inputs.split("; ")
    ]
    model = parsed(
        f"g ({re.sub('=[0-9]+', '', inputs).replace(';', ',')}) => (float[] y) {{ {body} }}", opset
    )
    model.graph.output[0].ClearField("type")
    graph, run = infer(read_model(model)), exposing_runner(model, float_outputs=["qk"])
    for sizes in SIZES:
        feed = {
            name: np.full(
                [sizes.get(dim) or int(dim) for dim in shape.split(",")] if shape else [],
                int(fill or 1),
                DTYPES[dtype],
            )
            for dtype, shape, name, fill in ports
        }
        fixed = onnx.ModelProto()
        fixed.CopyFrom(model)
        del fixed.graph.input[:]
        fixed.graph.initializer.extend(map(onnx.numpy_helper.from_array, feed.values(), feed))
        for each in graph, infer(read_model(fixed)):
            assert not (*each.problems, *wrong_facts(each, run(feed)))
    return graph


def is_all_resolved(graph):
    resolved, total = resolved_share(graph)
    return resolved == total


def in_microsoft_domain(call):
    return call.replace(" = ", " = com.microsoft.", 1)


@pytest.mark.parametrize(("inputs", "call"), MICROSOFT)
def test_microsoft_ops_are_right_and_resolved(inputs, call):
    assert is_all_resolved(checked(inputs, in_microsoft_domain(call)))


@pytest.mark.parametrize(("inputs", "call"), CACHED)
def test_attention_over_a_buffer_is_right(inputs, call):
    graph = checked(inputs, in_microsoft_domain(call))
    assert is_resolved(graph.type(graph.main.outputs[0]))


def test_every_microsoft_row_that_runs_on_a_cpu_has_a_case():
    tried = {re.search(r"= (\w+)", call)[1] for _, call in (*MICROSOFT, *CACHED)}
    assert microsoft.OPS.keys() - tried == {
        "BiasAdd",
        "BiasSoftmax",
        "BiasSplitGelu",
        "GroupNorm",
        "SkipGroupNorm",
    }


@pytest.mark.parametrize(("opset", "inputs", "body"), STANDARD)
def test_standard_ops_are_right_and_resolved(opset, inputs, body):
    assert is_all_resolved(checked(inputs, body, opset))


@pytest.mark.parametrize("trips", [0, 2])
def test_the_scan_output_of_a_loop_that_may_not_run(trips):
    body = "b (int64 i, bool c) => (bool d, float[?,?,?] o) { d = Identity(c)  o = Relu(x) }"
    graph = checked(f"{X}; int64 n={trips}; bool go", f"y = Loop<body = {body}>(n, go)")
    assert graph.type(graph.main.outputs[0]).shape.evaluate({"loop_1": 2, "b": 1, "s": 3}) == (2, 1, 3, 32)
