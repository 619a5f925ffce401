"""The shapes of ai.onnx.ml's operators and of onnxruntime's own, against onnxruntime."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import explorer
from explorer.dialects.onnx.ops import microsoft, ml
from explorer.dialects.onnx.writer import to_proto
from explorer.ir.records import OpKind
from explorer.ops.meaning import meaning
from explorer.shapes.report import is_resolved
from tests.helpers.shape_truth import exposing_runner, parsed, wrong_facts
from tests.helpers.shared import shared_file

SIZES = [{"n": 1, "s": 3}, {"n": 5, "s": 4}]
CODES = onnx.TensorProto


def model_of(inputs, node, version=1):
    """Inputs are as in `float[n,4] x; int64[2] i=1,3`. One with values is a constant."""
    ports = [
        re.fullmatch(r"(\w+)(?:\[(.*)\])? (\w+)(?:=(.*))?", port).groups() for port in inputs.split("; ")
    ]
    graph = helper.make_graph([node], "g", [], [onnx.ValueInfoProto(name=node.output[0])])
    for kind, shape, name, values in ports:
        code = getattr(CODES, kind.upper())
        shape = [int(dim) if dim.isdigit() else dim for dim in shape.split(",")] if shape else []
        if values is None:
            graph.input.append(helper.make_tensor_value_info(name, code, shape))
        else:
            data = np.resize(np.array(values.split(","), float), shape)
            graph.initializer.append(
                numpy_helper.from_array(data.astype(helper.tensor_dtype_to_np_dtype(code)), name)
            )
    if "qk" in node.output:  # onnxruntime cannot tell its type.
        graph.output.append(helper.make_tensor_value_info("qk", CODES.FLOAT, None))
    opsets = {"": 19, node.domain: version if node.domain else 9}
    return helper.make_model(
        graph, ir_version=10, opset_imports=[helper.make_opsetid(*e) for e in opsets.items()]
    )


def feed_of(model, sizes):
    def filled(tensor):
        shape = [sizes.get(dim.dim_param, dim.dim_value) for dim in tensor.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        return np.full(shape, "a b" if dtype.hasobject else 1, dtype)

    return {port.name: filled(port.type.tensor_type) for port in model.graph.input}


def check(model, resolved=True):
    """Each output's type is known and true, and onnxruntime accepts it as stored."""
    graph, run = explorer.load(model).infer_shapes().ir, exposing_runner(model, ["qk"])
    saved = to_proto(graph)
    for sizes in SIZES:
        assert not (*graph.problems, *wrong_facts(graph, run(feed_of(model, sizes))))
    onnxruntime.InferenceSession(saved.SerializeToString()).run(None, feed_of(model, sizes))
    types = [graph.type(value) for node in graph.order() for value in node.outputs if value is not None]
    assert all(each.shape is not None for each in types) and types[0].dtype is not None
    assert not resolved or all(map(is_resolved, types))


def ml_node(op, inputs="x", **attrs):
    outputs = ["y", "scores"] if "Classifier" in op else ["y"]
    return helper.make_node(op, inputs.split(), outputs, domain="ai.onnx.ml", **attrs)


def stump(prefix, targets):
    return {
        "nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3,
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.5] * 3,
        "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0],
        f"{prefix}_treeids": [0, 0], f"{prefix}_nodeids": [1, 2], f"{prefix}_ids": [0, targets - 1],
        f"{prefix}_weights": [0.2, 0.8],
    }  # fmt: skip


def svm(classes, **attrs):
    pairs = classes * (classes - 1) // 2
    return ml_node(
        "SVMClassifier", classlabels_ints=range(classes), vectors_per_class=[1] * classes, kernel_type="RBF",
        kernel_params=[1.0, 0.0, 3.0], support_vectors=[1.0] * 4 * classes, rho=[0.0] * pairs,
        coefficients=[1.0] * classes * (classes - 1),
        **{name: [each] * pairs for name, each in attrs.items()},
    )  # fmt: skip


ROWS, ROW = "float[n,4] x", "float[4] x"
FOUR = [1.0, 2.0, 3.0, 4.0]
PREDICTORS = [
    ml_node("LinearClassifier", coefficients=FOUR, intercepts=[0.0], classlabels_ints=[0, 1]),
    ml_node("LinearClassifier", coefficients=FOUR * 3, intercepts=[0.0] * 3, classlabels_strings=list("abc")),
    ml_node("LinearRegressor", coefficients=FOUR * 2, intercepts=[0.0] * 2, targets=2),
    ml_node("LinearRegressor", coefficients=FOUR, targets=1),
    *(svm(classes) for classes in (2, 3, 4)),
    svm(4, prob_a=1.0, prob_b=0.0),
    ml_node(
        "SVMClassifier",
        classlabels_strings=list("abcd"),
        coefficients=FOUR * 4,
        rho=[0.0],
        kernel_params=FOUR[:3],
    ),
    ml_node("SVMRegressor", coefficients=FOUR, rho=[0.0], n_supports=0, kernel_params=FOUR[:3]),
    ml_node("TreeEnsembleClassifier", classlabels_int64s=[0, 1], **stump("class", 1)),
    ml_node("TreeEnsembleClassifier", classlabels_strings=list("abc"), **stump("class", 3)),
    ml_node("TreeEnsembleRegressor", n_targets=2, **stump("target", 2)),
]
TREES = ml_node(
    "TreeEnsemble", n_targets=2, tree_roots=[0], nodes_featureids=[0], nodes_truenodeids=[0],
    nodes_trueleafs=[1], nodes_falsenodeids=[1], nodes_falseleafs=[1], leaf_targetids=[0, 1],
    nodes_modes=numpy_helper.from_array(np.uint8([0])), nodes_splits=numpy_helper.from_array(np.float64([1])),
    leaf_weights=numpy_helper.from_array(np.float64([1, 2])),
)  # fmt: skip
ML = [
    *((ROWS, node, 1) for node in PREDICTORS),
    *((ROW, node, 1) for node in PREDICTORS if "Tree" not in node.op_type),
    ("int64[n,4] x", PREDICTORS[0], 1),
    ("double[n,4] x", PREDICTORS[-1], 3),
    ("double[n,4] x", TREES, 5),
    (f"{ROWS}; int64[s] i", ml_node("ArrayFeatureExtractor", "x i"), 1),
    ("string[4] x; int64[n,s] i", ml_node("ArrayFeatureExtractor", "x i"), 1),
    ("int64[n,s,4] x; int64 i", ml_node("ArrayFeatureExtractor", "x i"), 1),
    (ROWS, ml_node("Binarizer"), 1),
    *(
        (f"{kind}[n,s] x", ml_node("CategoryMapper", cats_strings=["a"], cats_int64s=[1]), 1)
        for kind in ("string", "int64")
    ),
    *((f"{kind}[n] x", ml_node("LabelEncoder", classes_strings=["a"]), 1) for kind in ("string", "int64")),
    ("string[n] x", ml_node("LabelEncoder", keys_strings=["a"], values_floats=[1.0]), 2),
    ("int64[n,s] x", ml_node("LabelEncoder", keys_int64s=[1], values_int64s=[2]), 2),
    (
        "string[n] x",
        ml_node(
            "LabelEncoder",
            keys_strings=["a"],
            values_tensor=numpy_helper.from_array(np.int16([1])),
            default_tensor=numpy_helper.from_array(np.int16([0])),
        ),
        4,
    ),
    ("int64[n,4] x; int64[n,s] z", ml_node("FeatureVectorizer", "x z", inputdimensions=[4, 2]), 1),
    (ROW, ml_node("FeatureVectorizer", inputdimensions=[4]), 1),
    ("int64[n,4] x", ml_node("Imputer", imputed_value_int64s=[0], replaced_value_int64=1), 1),
    ("double[n,4] x", ml_node("Normalizer", norm="L1"), 1),
    (ROW, ml_node("Normalizer", norm="MAX"), 1),
    ("string[n,s] x", ml_node("OneHotEncoder", cats_strings=list("abc")), 1),
    ("double[n] x", ml_node("OneHotEncoder", cats_int64s=[1, 2]), 1),
    *(
        (each, ml_node("Scaler", scale=FOUR, offset=FOUR), 1)
        for each in ("int64[n,4] x", ROW, "float[n,4,s] x")
    ),
    ("double[n,s] x", ml_node("Scaler", scale=[2.0], offset=[1.0]), 1),
]


@pytest.mark.parametrize(("inputs", "node", "version"), ML, ids=lambda each: getattr(each, "op_type", None))
def test_ml_ops(inputs, node, version):
    check(model_of(inputs, node, version))


@pytest.mark.parametrize(
    ("kind", "call", "given", "expected"),
    [
        ("string, float", 'DictVectorizer<string_vocabulary=["a", "b"]>', {"a": 1.0}, "f32[1, 2]"),
        ("int64, float", "DictVectorizer<int64_vocabulary=[1, 2, 3]>", {1: 1.0}, "f32[1, 3]"),
        ("int64, float", 'CastMap<cast_to="TO_INT64", map_form="SPARSE", max_map=5>', {1: 1.0}, "i64[1, 5]"),
        ("int64, float", "CastMap", {1: 1.0, 7: 2.0}, "f32[1, castmap_1]"),
    ],
)
def test_ops_that_read_a_map(kind, call, given, expected):
    model = parsed(f"g (map({kind}) x) => (float[] y) {{ y = ai.onnx.ml.{call}(x) }}")
    model.graph.output[0].ClearField("type")
    graph = explorer.load(model).infer_shapes()
    assert str(graph.value("y").type) == expected
    assert not wrong_facts(graph.ir, exposing_runner(model)({"x": given}))


@pytest.mark.parametrize("labels", [{"classlabels_strings": list("abcd")}, {"classlabels_int64s": range(4)}])
def test_zip_map(labels):
    model = model_of(ROWS, ml_node("ZipMap", **labels))
    (ours,) = to_proto(explorer.load(model).infer_shapes().ir).graph.output
    assert ours.type == onnx.shape_inference.infer_shapes(model).graph.output[0].type


def test_every_ml_op_has_a_rule():
    assert ml.OPS.keys() == {each.name for each in onnx.defs.get_all_schemas() if each.domain == "ai.onnx.ml"}


def test_a_stored_batch_of_one_is_not_believed():
    graph = explorer.load(shared_file("faults/ml-shapes-unknown.onnx")).infer_shapes()
    types = [str(graph.value(name).type) for name in ("a", "b", "c", "y", "label")]
    assert types == ["f32[n, 2]"] * 3 + ["f32[n, 1]", "i64[n]"]


def own_node(call, domain="com.microsoft"):
    node = onnx.parser.parse_node(call)
    node.domain = domain
    return node


X, IMAGE, SCALE = "float[n,s,32] x", "float[n,2,s,6] x", "float f=1; uint8 z=1"
OWN = [
    ("double[n,4] x; double[s,4] w", 'y = CDist<metric="euclidean">(x, w)'),
    ("string[n,s] x", "y = MurmurHash3(x)"),
    ("int32[n] x", "y = MurmurHash3<positive=0>(x)"),
    ("float[n,1,1] x", "y = Inverse(x)"),
    (X, "y = Trilu<upper=0>(x)"),
    ("int64 a=2; int64 b=9", "y = Range(a, b)"),
    ("float[1] a=9; float[1] b=2; float[1] c=-2", "y = Range(a, b, c)"),
    ("float[n,s] x; int64[1,4] p=0,1,2,-1", "y = Pad(x, p)"),
    (f"{X}; int32[7,2] i=0", "y = GatherND(x, i)"),
    (f"{X}; int32 a=-2", "y = ExpandDims(x, a)"),
    (f"{IMAGE}; float[n,7,s,2] g", "y = GridSample(x, g)"),
    (f"{IMAGE}; float[3,4] r=0; int32[3] i=0; int32[2] c=5,7", "y = CropAndResize(x, r, i, c)"),
    (X, "y = UnfoldTensor<size=5, step=2>(x)"),
    (X, "y = UnfoldTensor<size=2, dim=1>(x)"),
    ("float[s,n,2,4] x; float[n,2,4,5] w", "y = FusedMatMul<transBatchA=1>(x, w)"),
    ("float[4,n,s] x; float[5,n,4] w",
     "y = FusedMatMul<transBatchA=1, transA=1, transBatchB=1, transB=1>(x, w)"),
    (f"{X}; float[5,32] w", "y = TransposeMatMul<transB=1>(x, w)"),
    ("int16[n,4] x; int16[4,s] w", "y = MatMulInteger16(x, w)"),
    (f"bool[n,1] c; uint8[s] x; uint8[2,1,1] w; {SCALE}", "y = QLinearWhere(c, x, f, z, w, f, z, f, z)"),
    ("uint8[n,s,7,2] x",
     "y = NhwcMaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)"),
    (f"{IMAGE}; int32[n,2,s,6] m", "y = MaxpoolWithMask<kernel_shape=[2,2]>(x, m)"),
    (f"int32[n,s] i; uint8[9,32] w; uint8[32] g; {SCALE}",
     "y, m = QEmbedLayerNormalization(i, , w, w, , g, g, i, f, f, , f, f, z, z, , z, z)"),
    ("int64[n,s] i; float[n,9] x", "y = NGramRepeatBlock<ngram_size=2>(i, x)"),
    (f"{X}; float[32] g", "y = GatedRMSNorm(x, g, x)"),
    (f"{X}; float[8] g", "y = BranchwiseRMSNorm<num_branches=4>(x, g)"),
    (X, "y = ScaledSiLU(x)"),
    (f"{X}; float[32] g", "y, b = LinearAttentionGate(x, g, g, x)"),
    (f"{X}; int64[3,n,s] i; float[9,8] c",
     "y = MRotaryEmbedding<num_heads=2, mrope_section=[4,2,2]>(x, i, c, c)"),
    (f"{X}; float[n,s,16] k; float[n,s,10] v",
     'y, state = LinearAttention<q_num_heads=4, kv_num_heads=2, update_rule="linear">(x, k, v)'),
    ("float[n,8,s] x; float[8,1,3] w", "y, state = CausalConvWithState<dilation=2>(x, w)"),
    ("float[n,8,s] x; float[8,1,3] w; float[n,8,2] p", "y, state = CausalConvWithState(x, w, , p)"),
    ("float[n,1,32] x; float[n,2,9,16] c; int32[1] p=2",
     "y, k, v = DecoderMaskedMultiHeadAttention<num_heads=2, past_present_share_buffer=1>"
     "(x, x, x, , , c, c, p)"),
    ("float[n,1,32] x; float[n,2,s,16] c",
     "y, , , qk = DecoderMaskedMultiHeadAttention<num_heads=2, output_qk=1>(x, c, c)"),
    ("float[n,1,64] q; float[n,1,32] k; float[n,2,7,16] c; int32[n] last; int32 total=2",
     "y, k2, v2, qk = GroupQueryAttention<num_heads=4, kv_num_heads=2, qk_output=1>"
     "(q, k, k, c, c, last, total)"),
    (f"{X}; float[32,24] w; float[24] g",
     "y, now = Attention<num_heads=2, qkv_hidden_sizes=[4, 4, 16]>(x, w, g)"),
]  # fmt: skip
SIZED_BY_DATA = [
    ("string[n,s] x", 'y = Tokenizer<mark=1, mincharnum=1, pad_value="#", separators=[" "]>(x)'),
    ("float[s] x", "y, places, counts = Unique(x)"),
    ("float[s,6] x", "y = DynamicTimeWarping(x)"),
]
IN_DEFAULT_DOMAIN = [
    *((IMAGE, f"y = {call}(x)") for call in [
        "Affine<alpha=2.0, beta=1.0>", "ImageScaler<scale=2.0, bias=[1.0, 2.0]>", "Scale<scale=2.0>",
        "ParametricSoftplus<alpha=1.0, beta=1.0>", "ScaledTanh<alpha=1.0, beta=1.0>",
        "Crop<border=[1, 0, 2, 1]>", "Crop<border=[1, 0, 0, 0], scale=[2, 3]>",
    ]),
    (f"{IMAGE}; int64[1] a=1; int64[1] b=-1; int64[1] c=2", "y = DynamicSlice(x, a, b, c)"),
]  # fmt: skip


@pytest.mark.parametrize(("inputs", "call"), [*OWN, *SIZED_BY_DATA, *IN_DEFAULT_DOMAIN])
def test_onnxruntimes_own_ops(inputs, call):
    node = own_node(call, "" if (inputs, call) in IN_DEFAULT_DOMAIN else "com.microsoft")
    check(model_of(inputs, node), (inputs, call) not in SIZED_BY_DATA)


@pytest.mark.parametrize(
    ("inputs", "node"),
    [
        ("float[n,5] x", ml_node("Scaler", scale=FOUR, offset=FOUR)),
        *((f"float[n,{count}] x", node) for count in (3, 8) for node in PREDICTORS if "SVM" in node.op_type),
        ("float[n,5] x", ml_node("ZipMap", classlabels_int64s=range(4))),
        ("float[n,4] x; float[s,5] w", own_node("y = CDist(x, w)")),
        (
            "float[n,64] x; uint8[5,1,16] w=1; float[5] f=1",
            own_node("y = MatMulNBits<K=32, N=5, bits=4, block_size=32>(x, w, f)"),
        ),
    ],
)
def test_sizes_that_must_agree_must_on_the_runtime(inputs, node):
    model = model_of(inputs, node)
    assert [problem.kind for problem in explorer.load(model).infer_shapes().problems] == ["conflict"]
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        exposing_runner(model)(feed_of(model, SIZES[1]))


TOKENS, OFFSETS = "float[s,32] x", "int32[n,7] o; int32[9] c"
NOT_RUN = [
    (
        "float[n,1,96] x; float[n,2,16,16] c; int32[1,2] r; int32 t; int32[n] m",
        "y, k, v = SparseAttention<num_heads=2, kv_num_heads=2, sparse_block_size=16>(x,,, c, c, r, r, t, m)",
    ),
    (f"{X}; int32[n] c", "y, o, t, m = RemovePadding(x, c)"),
    (f"{TOKENS}; {OFFSETS}", "y = RestorePadding(x, o)"),
    (f"{TOKENS}; float[32,48] w; float[48] g; {OFFSETS}", "y = PackedAttention<num_heads=2>(x, w, g, o, c)"),
    (f"{TOKENS}; float[s,8] v; {OFFSETS}", "y = PackedMultiHeadAttention<num_heads=2>(x, x, v, , o, c)"),
    (f"float[s,2,3,8] x; {OFFSETS}", "y = PackedMultiHeadAttention<num_heads=2>(x, , , , o, c)"),
    (f"{X}; float[32] g", "y = GatedRelativePositionBias<num_heads=2>(x, g, x, g, g, g)"),
    ("float[9,2] t; int64 a=5", "y = RelativePositionBias<max_distance=9>(t, a, a)"),
    (f"{X}; float[32,5] w", "y = GemmFastGelu(x, w)"),
    (
        f"{X}; float[32] g; int32[n,s] m",
        "y = LongformerAttention<num_heads=2, window=2>(x, g, g, x, g, g, m)",
    ),
    (
        "float[s,32] x; float[s,16] k; float[9,4,1,16] c; int32[9] i",
        "y = PagedAttention<num_heads=2, kv_num_heads=1>(x, k, k, c, c, i, i, i)",
    ),
    (f"{X}; float[32] g", "y = BiasSplitGelu(x, g)"),
    (f"{X}; float[32] g", "y = BiasAdd(x, g, x)"),
    ("float[n,s,6,8] x; float[8] g", "y, t = SkipGroupNorm<groups=2, activation=0>(x, g, g, x)"),
]


@pytest.mark.parametrize(("inputs", "call"), NOT_RUN)
def test_ops_that_need_a_gpu_or_bound_buffers_against_onnxruntimes_inference(inputs, call):
    tool = pytest.importorskip("onnxruntime.tools.symbolic_shape_infer")
    model = model_of(inputs, own_node(call))
    theirs = explorer.load(tool.SymbolicShapeInference.infer_shapes(model)).value("y").type
    ours = explorer.load(model).infer_shapes().value("y").type
    assert ours.dtype == theirs.dtype
    for a, b in zip(ours.shape, theirs.shape, strict=True):
        assert str(a) == str(b) or (not isinstance(b, int) and str(b) not in SIZES[0])


@pytest.mark.parametrize(("op", "weights"), [("NhwcConv", "4,3,5,2"), ("NhwcFusedConv", "4,2,3,5")])
def test_a_convolution_with_its_channels_last(op, weights):
    plain = model_of("float[1,2,9,7] x; float[4,2,3,5] w", own_node("y = Conv<strides=[2, 1]>(x, w)", ""))
    expected = exposing_runner(plain)(feed_of(plain, {}))["y"].transpose(0, 2, 3, 1)
    model = model_of(f"float[1,9,7,2] x; float[{weights}] w", own_node(f"y = {op}<strides=[2, 1]>(x, w)"))
    assert explorer.load(model).infer_shapes().value("y").shape == expected.shape


def test_no_op_of_its_own_passes_for_a_standard_one():
    for domain, table in microsoft.DOMAINS.items():
        for name in table.keys() - {"QuantizeLinear", "DequantizeLinear"}:
            about = meaning(OpKind("onnx", name, domain, 1))
            assert (about.family, about.kernel) == ("", None), name


@pytest.mark.parametrize("level", ["EXTENDED", "ALL"])
def test_a_network_as_onnxruntime_lays_it_out(level, tmp_path):
    model = parsed("""g (float[n, 16, s, 12] x) => (float[] y) <float[4] by = {1, 1, 2, 2}> {
        a = Conv<pads=[1, 1, 1, 1]>(x, w)  b = Relu(a)  c = MaxPool<kernel_shape=[2, 2], strides=[2, 2]>(b)
        d = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(c, , by)
        e = AveragePool<kernel_shape=[1, 3]>(d)  f = Conv(e, v)  y = GlobalAveragePool(f)
    }""")
    for name, shape in ("w", (32, 16, 3, 3)), ("v", (20, 32, 1, 1)):
        model.graph.initializer.append(numpy_helper.from_array(np.ones(shape, "f4"), name))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, f"ORT_ENABLE_{level}")
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "m.onnx"), 3
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    laid_out = onnx.load(tmp_path / "m.onnx")
    del laid_out.graph.value_info[:]
    check(laid_out)


@pytest.mark.parametrize(
    "call",
    [
        "y = GreedySearch<{}>(i, most)",
        "y = Sampling<{}>(i, most)",
        "y, t = BeamSearch<{}>(i, most, kept, beams, kept, one, one)",
    ],
)
def test_generation(call):
    decoder = """decoder = d (
        int32[b, t] input_ids, int32[b, t] position_ids, int32[b, u] attention_mask,
        float[2, b, 2, p, 4] past_0
    ) => (float[b, t, 8] logits, float[2, b, 2, u, 4] present_0)
    <int64[2] a = {8, 8}, int64[2] c = {8, 24}, int64[1] d = {24}> {
        table = ConstantOfShape(a)  w = ConstantOfShape(c)  g = ConstantOfShape(d)
        h = Gather(table, input_ids)
        logits, present_0 = com.microsoft.Attention<num_heads=2>(h, w, g, attention_mask, past_0)
    }"""
    body = call.replace(" = ", " = com.microsoft.").format(f"eos_token_id=7, pad_token_id=0, {decoder}")
    constants = "int32[1] most = {9}, int32[1] beams = {3}, int32[1] kept = {2}, float[1] one = {1}"
    check(parsed(f"g (int32[n, s] i) => (int32[] y) <{constants}> {{ {body} }}"))
