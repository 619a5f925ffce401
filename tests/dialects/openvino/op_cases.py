"""Small uses of each op, grouped so that one compilation serves several."""

import numpy as np
import openvino as ov
import openvino.opset16 as op

from tests.dialects.openvino.models import accumulate, branch, dim, filled, ints, repeat, scalar, vector
from tests.dialects.openvino.op_parts import (
    boxes,
    detections,
    even,
    flags,
    floats,
    indices,
    lengths,
    make,
    ones,
    padded,
    pairs,
    priors,
    real,
    recurrent,
    resized,
    rows,
    subscript,
    window,
)

ALIGNED = {"pooled_h": 2, "pooled_w": 3, "sampling_ratio": 1, "spatial_scale": 1.0}
PLAIN_WINDOW = {"strides": [1, 1], "pads_begin": [0, 0], "pads_end": [0, 0], "dilations": [1, 1]}
PADS = ["explicit", "valid", "same_upper", "same_lower"]
UNARY = """Abs Acos Acosh Asin Asinh Atan Atanh Ceiling Cos Cosh Erf Exp Floor Gelu HSigmoid HSwish Identity
IsFinite IsInf IsNaN Log Mish Negative Relu Round Sigmoid Sign Sin Sinh SoftPlus SoftSign Sqrt Swish
Tan Tanh"""
BINARY = """Add Subtract Multiply Divide Mod FloorMod Minimum Maximum Equal NotEqual Less LessEqual Greater
GreaterEqual"""
BITS = "BitwiseAnd BitwiseOr BitwiseXor BitwiseLeftShift BitwiseRightShift"

# Each takes x, f32[n, 4, h, w].
RESOLVED = {
    "unary": lambda x: [make(name, x) for name in UNARY.split()],
    "binary": lambda x: [
        make(name, x, ones(4, 1, 1)) for name in [*BINARY.split(), "Power", "SquaredDifference"]
    ],
    "on sizes": lambda x: [make(name, op.shape_of(x), ints(3)) for name in BINARY.split()],
    "on negative sizes": lambda x: [
        make(name, op.subtract(op.shape_of(x), ints(6)), ints(4)) for name in ("Divide", "Mod", "FloorMod")
    ],
    "truncated division": lambda x: [make("Divide", op.negative(op.shape_of(x)), ints(3), m_pythondiv=False)],
    "bits": lambda x: [make(name, op.shape_of(x, "i32"), scalar(1, np.int32)) for name in BITS.split()],
    "logic": lambda x: [
        make(
            f"Logical{name}",
            op.greater(op.shape_of(x), ints(2)),
            op.logical_not(op.equal(op.shape_of(x), ints(4))),
        )
        for name in ("And", "Or", "Xor")
    ],
    "activations": lambda x: [
        op.prelu(x, ones(4)),
        op.elu(x, 1.0),
        op.selu(x, floats(1), floats(1)),
        op.softmax(x, -1),
        op.hard_sigmoid(x, real(1), real(1)),
        op.log_softmax(x, 1),
        op.clamp(op.shape_of(x), 1.5, 4.5),
        op.fake_quantize(x, real(0), real(1), real(0), real(1), 256),
        op.round(floats(0.5, 2.5), "half_away_from_zero"),
    ],
    "casts": lambda x: [
        op.convert(x, "f16"),
        op.convert_like(op.shape_of(x), x),
        op.convert(op.shape_of(x), "boolean"),
    ],
    "reductions": lambda x: [
        make(f"Reduce{name}", data, axes, keep_dims=keep)
        for name in ("Sum", "Prod", "Max", "Min", "Mean", "L1", "L2")
        for data, axes, keep in [(x, ints(-1, 1), True), (x, scalar(0), False), (x, ints(), False)]
    ],
    "reduced sizes": lambda x: [
        filled(op.reduce_prod(op.shape_of(x), ints(0))),
        op.cum_sum(op.shape_of(x), scalar(0)),
    ],
    "ranges": lambda x: [
        op.range(scalar(1), dim(x, 2), scalar(2), "i32"),
        op.range(dim(x, 2), scalar(0), scalar(-1), "f32"),
        op.range(real(0), op.convert(dim(x, 3), "f32"), real(1), "i64"),
        make("Range", scalar(0), dim(x, 3), scalar(3), opset=1),
    ],
    "made": lambda x: [
        op.eye(dim(x, 2), scalar(3), scalar(0), "f32", ints(2)),
        op.random_uniform(op.shape_of(x), real(0), real(1), "f32"),
        op.multinomial(boxes(x), ints(3), "i32", True, False),
        op.one_hot(indices(dim(x, 0)), dim(x, 2), real(1), real(0), -1),
        op.bucketize(x, floats(0.2, 0.5), "i32"),
        op.search_sorted(floats(0.2, 0.5), x),
    ],
    "reshapes": lambda x: [
        op.reshape(x, ints(0, -1), True),
        op.reshape(x, vector(dim(x, 3), -1, 2), False),
        op.transpose(x, ints()),
        op.transpose(x, ints(0, 2, 3, 1)),
        op.squeeze(op.unsqueeze(x, ints(0, -1)), ints(-1)),
        op.squeeze(ones(1, 3, 1)),
        make("Squeeze", ones(1, 3), ints(0, 1), opset=1),
        op.tile(x, ints(2, 3)),
        op.tile(ones(2), op.shape_of(x)),
    ],
    "broadcasts": lambda x: [
        op.broadcast(ones(4, 1, 1), op.shape_of(x)),
        op.broadcast(x, ints(2, 1, 1, 1, 1), broadcast_spec="BIDIRECTIONAL"),
        op.broadcast(ones(4), op.shape_of(x), ints(1), "EXPLICIT"),
        op.broadcast(ints(1, 2), ints(2, 2), ints(0), "EXPLICIT"),
        op.select(op.greater(x, real(0.5)), real(1), ones(2, 1, 1, 1, 1)),
    ],
    "blocks": lambda x: [
        op.depth_to_space(x, "blocks_first", 2),
        op.space_to_depth(even(x), "depth_first", 2),
        op.shuffle_channels(x, 1, 2),
        op.batch_to_space(
            op.space_to_batch(even(x), ints(1, 1, 2, 2), ints(0, 0, 1, 0), ints(0, 0, 1, 2)),
            ints(1, 1, 2, 2),
            ints(0, 0, 1, 0),
            ints(0, 0, 0, 1),
        ),
        op.roll(x, ints(1), ints(2)),
        make("Reverse", x, ints(1), opset=1, mode="index"),
    ],
    "cuts": lambda x: [
        op.split(x, scalar(1), 2),
        op.variadic_split(padded(x), scalar(-1), ints(1, -1, 2)),
        op.concat([x, x], -2),
        op.slice(x, ints(1, -3), ints(2**63 - 1, -1), ints(2, 1), ints(2, 3)),
        op.slice(x, ints(-3), ints(-99), ints(-1)),
        op.pad(padded(x), ints(0, 0, -1, 1), vector(0, 0, 0, dim(x, 0)), "constant"),
        op.topk(padded(x), scalar(3), 2, "max", "value"),
    ],
    "subscripts": lambda x: [
        subscript(x, [0, 1], [0, 3], ellipsis_mask=[1]),
        subscript(
            x,
            [0, 0, 2],
            [0, 0, 0],
            begin_mask=[0, 1],
            end_mask=[0, 1],
            new_axis_mask=[1],
            shrink_axis_mask=[0, 0, 1],
        ),
        subscript(x, [0], [0], [-2], begin_mask=[1], end_mask=[1]),
        filled(subscript(op.shape_of(x), [-1], [0], shrink_axis_mask=[1])),
        op.broadcast(real(0), subscript(op.shape_of(x), [3], [0], [-2])),
    ],
    "gathers": lambda x: [
        op.gather(x, ones(2, 3, dtype=np.int32), scalar(1)),
        op.gather(x, indices(dim(x, 0), 5), scalar(2), 1),
        op.gather_elements(x, indices(dim(x, 0), 7, dim(x, 2), dim(x, 3)), 1),
        *(make("GatherND", x, indices(dim(x, 0), 4, 3, 1), opset=opset, batch_dims=2) for opset in (5, 8)),
    ],
    "scatters": lambda x: [
        op.broadcast(real(0), op.scatter_update(op.shape_of(x), ints(1), ints(7), scalar(0))),
        op.broadcast(real(0), op.scatter_elements_update(op.shape_of(x), ints(-1), ints(2), scalar(0))),
        op.scatter_nd_update(x, indices(1, 4), floats(1)),
    ],
    "bags": lambda x: [
        op.embedding_bag_packed(ones(5, 3), indices(dim(x, 0), 2)),
        op.embedding_bag_offsets(ones(5, 3), ints(0, 1), filled(dim(x, 0), dtype=np.int64)),
        op.embedding_segments_sum(ones(5, 3), ints(0, 1), ints(0, 0), dim(x, 2)),
    ],
    "convolutions": lambda x: [
        window(name, padded(x), weights, pad=pad, dilations=[2, 1])
        for name, weights in [("Convolution", ones(6, 4, 3, 2)), ("GroupConvolution", ones(2, 3, 2, 3, 2))]
        for pad in PADS
    ],
    "transposed convolutions": lambda x: [
        window(name, padded(x), weights, pad=pad, dilations=[2, 1], output_padding=[1, 0])
        for name, weights in [
            ("ConvolutionBackpropData", ones(4, 6, 3, 2)),
            ("GroupConvolutionBackpropData", ones(2, 2, 3, 3, 2)),
        ]
        for pad in PADS
    ],
    "max pools": lambda x: [
        window("MaxPool", padded(x), opset=opset, pad=pad, kernel=[3, 2], rounding_type=rounding, **extra)
        for opset, extra in [(1, {}), (14, {"dilations": [2, 1], "index_element_type": "i32"})]
        for pad in PADS
        for rounding in ["floor", "ceil", "ceil_torch"][: 2 + (opset == 14)]
    ],
    "average pools": lambda x: [
        window(
            "AvgPool",
            padded(x),
            opset=opset,
            pad=pad,
            kernel=[3, 2],
            rounding_type=rounding,
            **{"exclude-pad": True},
        )
        for opset, rounding in [(1, "floor"), (1, "ceil"), (14, "ceil_torch")]
        for pad in PADS
    ],
    "other windows": lambda x: [
        op.adaptive_avg_pool(x, ints(2, 3)),
        op.adaptive_max_pool(x, ints(1, 2), "i32"),
        op.extract_image_patches(padded(x), [2, 3], [2, 1], [2, 1], "valid"),
        op.grid_sample(x, filled(dim(x, 0), 3, 5, 2), {}),
        op.deformable_convolution(
            x, filled(dim(x, 0), 2, dim(x, 2), dim(x, 3)), ones(3, 4, 1, 1), [1, 1], [0, 0], [0, 0], [1, 1]
        ),
        op.col2im(filled(dim(x, 0), 12, 9), ints(4, 4), ints(2, 2)),
    ],
    "resizes": lambda x: [
        resized(data, given, mode, opset, pads_begin=[0, 0, 1, 0], pads_end=[0, 0, 0, 0])
        for opset in (4, 11)
        for data, given, mode in [
            (padded(x), floats(1.5, 1 / 3), "scales"),
            (padded(x), floats(0.7, 2), "scales"),
            (ones(1, 1, 9, 10), floats(0.7, 0.37), "scales"),
            (x, vector(dim(x, 3), 5), "sizes"),
        ]
    ],
    "products": lambda x: [
        op.matmul(x, x, False, True),
        op.matmul(ones(4), rows(x), False, True),
        op.einsum([x, x], "...ab,...cb->...ca"),
        op.scaled_dot_product_attention(x, op.concat([x, x], 2), even(x)),
        op.inverse(op.broadcast(floats(2), vector(dim(x, 0), 1, 1))),
    ],
    "normalisations": lambda x: [
        op.batch_norm_inference(x, *[ones(4)] * 4, 1e-5),
        op.mvn(x, ints(3), True, 1e-5, "inside_sqrt"),
        op.grn(x, 1.0),
        op.lrn(x, ints(1), 1.0, 0.5, 1.0, 3),
        op.normalize_l2(x, ints(1), 1e-5, "add"),
        op.group_normalization(x, ones(4), ones(4), 2, 1e-5),
    ],
    "recurrent": lambda x: [
        *(recurrent(f"{name}Cell", x, gates) for name, gates in [("LSTM", 4), ("GRU", 3), ("RNN", 1)]),
        recurrent("LSTMSequence", x, 4, 2, direction="bidirectional"),
        recurrent("GRUSequence", x, 3, 1, direction="reverse"),
    ],
    "spectra": lambda x: [
        op.dft(pairs(x), ints(-1, 1), ints(6, -1)),
        op.idft(pairs(x), ints(2)),
        op.rdft(x, ints(1, -1)),
        op.rdft(x, ints(1), ints(3)),
        op.irdft(pairs(padded(x)), ints(1, -1)),
        op.irdft(pairs(x), ints(1), ints(5)),
        *(
            op.stft(op.reshape(padded(x), ints(0, -1), True), ones(3), scalar(4), scalar(3), flip)
            for flip in (False, True)
        ),
    ],
    "decoders": lambda x: [
        op.ctc_greedy_decoder(rows(x), filled(dim(x, 0), dim(x, 2))),
        op.ctc_greedy_decoder_seq_len(rows(x), indices(dim(x, 0))),
        op.nv12_to_rgb(filled(dim(x, 0), 6, 4, 1)),
        op.i420_to_bgr(filled(dim(x, 0), 4, 4, 1), *[filled(dim(x, 0), 2, 2, 1)] * 2),
    ],
    "regions": lambda x: [
        op.roi_align(x, boxes(x), indices(dim(boxes(x), 0)), 2, 3, 1, 1.0, "avg"),
        op.roi_pooling(x, filled(dim(x, 2), 5), [2, 3], 1.0),
        op.psroi_pooling(ones(1, 8, 4, 4), ones(3, 5), 2, 2, 1.0, 1, 1, "average"),
        op.region_yolo(ones(1, 12, 3, 2), 4, 1, 2, True, [0], 1, 3),
        op.region_yolo(ones(1, 12, 3, 2), 4, 1, 5, False, [0, 1], 1, 3),
        op.reorg_yolo(ones(1, 4, 4, 6), [2]),
    ],
    "priors": lambda x: [
        *(
            op.prior_box(
                vector(dim(x, 2), dim(x, 3)),
                ints(30, 30),
                {"min_size": [2.0, 3.0], "aspect_ratio": [2.0, 0.5, 3.0], "offset": 0.5} | more,
            )
            for more in ({"flip": True, "max_size": [5.0, 6.0]}, {"flip": False})
        ),
        op.prior_box_clustered(
            vector(dim(x, 2), 3), ints(30, 30), {"width": [2.0, 3.0], "height": [1.0, 2.0], "offset": 0.5}
        ),
        *(
            op.detection_output(
                ones(1, 20),
                ones(1, 15),
                ones(1, 2, 20),
                {"keep_top_k": [kept], "top_k": top, "nms_threshold": 0.5, "normalized": True},
            )
            for kept, top in [(4, -1), (-1, -1)]
        ),
    ],
    "rare arithmetic": lambda x: [
        make("Xor", flags(x), flags(x), opset=1),
        make("BitwiseNot", op.shape_of(x, "i32")),
        make("ErfInv", x, opset=17),
        make("FakeConvert", x, real(1)),
        op.reduce_logical_and(flags(x), ints(1)),
        op.reduce_logical_or(flags(x), ints(1, 2), True),
        op.reduce_sum(x, ints(1, 1)),
    ],
    "rare movement": lambda x: [
        op.unsqueeze(x, ints(0, 0)),
        op.reverse_sequence(x, lengths(x), 0, 2),
        op.gather_tree(*[indices(dim(x, 2), dim(x, 0), 2)] * 2, lengths(x), scalar(0, np.int32)),
        make("SliceScatter", x, x, ints(0), ints(4), ints(1), ints(1)),
        make("EmbeddingBagOffsetsSum", ones(5, 3), ints(0, 1), filled(dim(x, 0), dtype=np.int64)),
        make("EmbeddingBagPackedSum", ones(5, 3), indices(dim(x, 0), 2)),
        make("SegmentMax", x, indices(dim(x, 0)), dim(x, 2), fill_mode="zero"),
        op.nv12_to_bgr(filled(dim(x, 0), 4, 4, 1), filled(dim(x, 0), 2, 2, 2)),
        op.i420_to_rgb(filled(dim(x, 0), 6, 4, 1)),
    ],
    "a computed -1": lambda x: [
        op.variadic_split(
            x,
            scalar(1),
            vector(op.subtract(op.minimum(op.multiply(dim(x, 0), scalar(4)), scalar(8)), scalar(5)), 1),
        )
    ],
    "rare layers": lambda x: [
        recurrent("RNNSequence", x, 1, 1, direction="forward"),
        op.scaled_dot_product_attention(*[filled(1, 1, 3, 8)] * 3, filled(dim(x, 0), 4, 3, 3), causal=True),
        op.ctc_loss(rows(x), lengths(x), indices(dim(x, 0), dim(x, 2)), lengths(x)),
        op.scaled_dot_product_attention(
            *[filled(1, 1, dim(x, 2), 8)] * 3, filled(dim(x, 0), 4, dim(x, 2), dim(x, 2))
        ),
        make(
            "ConvolutionBackpropData",
            x,
            ones(4, 2, 3, 3),
            vector(dim(x, 2), dim(x, 3)),
            auto_pad="same_upper",
            **PLAIN_WINDOW,
        ),
        *(
            window("AvgPool", padded(x), pad=pad, kernel=[3, 2], dilations=[2, 1], **{"exclude-pad": True})
            for pad in PADS
        ),
    ],
    "rare detectors": lambda x: [
        make("ROIAlignRotated", x, filled(dim(x, 2), 5), indices(dim(x, 2)), clockwise_mode=True, **ALIGNED),
        detections(x, 1, num_classes=3, keep_top_k=[-1], top_k=2),
        detections(x, 8, keep_top_k=[0], top_k=2),
        priors(x, aspect_ratio=[2.0, 3.0], flip=True, scale_all_sizes=False, step=0.1),
        priors(x, 1, aspect_ratio=[3.0, 0.333333], flip=True),
    ],
    "first versions": lambda x: [
        make("BatchNormInference", ones(4), ones(4), x, ones(4), ones(4), opset=1, epsilon=1e-5),
        make("Gather", x, ints(0, 0), ints(-1), opset=1),
        make("Interpolate", x, vector(dim(x, 3), 5), opset=1, axes=[2, 3], mode="nearest"),
        make("MVN", x, opset=2, eps=1e-5, across_channels=False, normalize_variance=True),
        make("OneHot", indices(dim(x, 0)), scalar(3), real(1), real(0), opset=1, axis=0),
        make("Pad", x, ints(0, 0, 1, 2), ints(0, 1, 0, 0), opset=1, pad_mode="edge"),
        make("ROIAlign", x, filled(dim(x, 2), 4), indices(dim(x, 2)), opset=3, mode="avg", **ALIGNED),
        make("ShapeOf", x, opset=1),
        make("TopK", x, scalar(3), opset=1, axis=1, mode="max", sort="value"),
    ],
    "tensor iterator": lambda x: [
        *accumulate(rows(x), filled(dim(x, 0), 1, 4)),
        *accumulate(rows(x), filled(dim(x, 0), 1, 4), reverse=True),
    ],
    "if": lambda x: [
        branch(op.greater(dim(x, 0), scalar(1)), x, op.relu, op.negative),
        branch(scalar(False, bool), x, op.relu, even),
    ],
    "loop": lambda x: [
        *repeat(scalar(3), x, op.relu, [-1, 4, -1, -1]),
        *repeat(op.add(dim(x, 2), scalar(1)), x, op.relu, [-1, 4, -1, -1]),
    ],
}

SIZED_AT_RUN_TIME = {
    "selections": lambda x: [
        op.non_zero(op.greater(x, real(0.5)), "i32"),
        op.unique(op.round(x)),
        op.unique(x, scalar(2)),
    ],
    "suppression": lambda x: [
        make(
            "NonMaxSuppression",
            rows(x),
            filled(dim(x, 0), 2, dim(x, 2)),
            ints(3),
            real(0.5),
            real(-1),
            opset=opset,
        )
        for opset in (5, 9)
    ],
    "by class": lambda x: [
        make(name, rows(x), op.exp(filled(dim(x, 0), 2, dim(x, 2))))
        for name in ("MatrixNms", "MulticlassNms")
    ],
    "rare selections": lambda x: [
        make("SegmentMax", x, indices(dim(x, 0)), fill_mode="zero"),
        make("SparseFillEmptyRows", floats(1), vector(dim(x, 2), 3), filled(1, 2, dtype=np.int64), real(0)),
        make(
            "StringTensorUnpack",
            make("StringTensorPack", indices(dim(x, 0)), lengths(x), ones(3, dtype=np.uint8)),
        ),
        make(
            "NMSRotated",
            filled(dim(x, 0), dim(x, 2), 5),
            filled(dim(x, 0), 2, dim(x, 2)),
            ints(3),
            real(0.5),
            real(-1),
        ),
        make(
            "NonMaxSuppression",
            rows(x),
            filled(dim(x, 0), 2, dim(x, 2)),
            scalar(3),
            real(0.5),
            real(-1),
            opset=3,
        ),
        make(
            "GenerateProposals",
            op.exp(filled(dim(x, 0), 3)),
            filled(dim(x, 2), dim(x, 3), 1, 4),
            x,
            filled(dim(x, 0), 1, dim(x, 2), dim(x, 3)),
            min_size=0.0,
            nms_threshold=0.7,
            pre_nms_count=5,
            post_nms_count=3,
        ),
        make("ConvertPromoteTypes", x, op.convert(rows(x), "f16")),
    ],
    "rounded range": lambda x: [
        op.range(real(0.5), real(4.2), real(1.5), "i32"),
        op.range(real(0), op.divide(op.convert(dim(x, 2), "f32"), real(2)), real(1), "i32"),
    ],
    "branches that differ": lambda x: [branch(op.greater(dim(x, 0), scalar(1)), x, op.relu, even)],
    "growing loop": lambda x: [
        *repeat(dim(x, 0), x, lambda value: op.concat([value, value], 2), [-1, 4, -1, -1])
    ],
    "loop that stops": lambda x: [*repeat(scalar(5), x, op.relu, [-1, 4, -1, -1], go_on=False)],
    "loop that may not run": lambda x: [
        *repeat(op.subtract(dim(x, 0), scalar(1)), x, op.relu, [-1, 4, -1, -1])
    ],
}

# Each takes x, f32[2, 4, 5, 3]. The CPU plugin lacks these or fails on them, so OpenVINO's core is the judge.
NOT_RUN = {
    "binary convolution": lambda x: [
        window(
            "BinaryConvolution",
            x,
            op.constant(np.ones((8, 4, 2, 2)), ov.Type.u1),
            mode="xnor-popcount",
            pad_value=0.0,
            dilations=[1, 1],
        )
    ],
    "proposal": lambda x: [
        make(
            "Proposal",
            x,
            ones(2, 8, 5, 3),
            floats(9, 9, 1),
            opset=opset,
            base_size=4,
            pre_nms_topn=6,
            post_nms_topn=5,
            nms_thresh=0.7,
            feat_stride=1,
            min_size=1,
            ratio=[1.0],
            scale=[1.0, 2.0],
        )
        for opset in (1, 4)
    ],
    "deformable pool": lambda x: [
        make("DeformablePSROIPooling", x, ones(7, 5), output_dim=1, group_size=2, spatial_scale=1.0)
    ],
    "negative repeats": lambda x: [op.tile(x, ints(1, 1, -1, 1))],
    "skipped axis": lambda x: [make("Squeeze", x, ints(1), allow_axis_skip=True)],
    "pdpd broadcast": lambda x: [make("Select", flags(x), x, ones(1), auto_broadcast="pdpd")],
}
