"""Small uses of each op, grouped so that one compilation serves several."""

import numpy as np
import openvino as ov
import openvino.opset16 as op
from openvino.utils.node_factory import NodeFactory

from tests.openvino.models import (
    accumulate,
    branch,
    dim,
    filled,
    ints,
    repeat,
    scalar,
    vector,
)


def make(name, *inputs, opset=16, **attributes):
    ports = [each if isinstance(each, ov.Output) else each.output(0) for each in inputs]
    return NodeFactory(f"opset{opset}").create(name, ports, attributes)


def ones(*shape, dtype=np.float32):
    return op.constant(np.ones(shape, dtype))


def floats(*values):
    return op.constant(np.float32(values))


def real(value):
    return scalar(value, np.float32)


def window(name, *inputs, opset=16, pad="explicit", stride=2, **attributes):
    geometry = {"strides": [stride, 3], "pads_begin": [1, 0], "pads_end": [2, 1], "auto_pad": pad}
    return make(name, *inputs, opset=opset, **geometry, **attributes)


def padded(x):
    # Without the Exp, OpenVINO would fuse the Pad into a pool, which changes what ceil_torch counts.
    return op.exp(op.pad(x, ints(0, 0, 2, 2), ints(0, 0, 2, 2), "constant"))


def even(x):
    return op.tile(x, ints(1, 1, 2, 2))


def rows(x):
    """[n, h, 4]"""
    return op.transpose(op.reduce_max(x, ints(3)), ints(0, 2, 1))


def pairs(x):
    return op.concat([op.unsqueeze(x, ints(4))] * 2, 4)


def boxes(x):
    return op.reshape(x, ints(-1, 4), False)


def recurrent(name, x, gates, directions=None, **attributes):
    lead = [] if directions is None else [directions]
    states = [filled(dim(x, 0), *lead, 5)] * (2 if gates == 4 else 1)
    lengths = [op.broadcast(op.convert(dim(x, 2), "i32"), vector(dim(x, 0)))] if lead else []
    weights = ones(*lead, 5 * gates, 4), ones(*lead, 5 * gates, 5), ones(*lead, 5 * gates)
    data = rows(x) if lead else op.reduce_max(x, ints(2, 3))
    activations = ["sigmoid", "tanh", "tanh"][: min(gates, 3) - (gates == 3)]
    return make(name, data, *states, *lengths, *weights, hidden_size=5, activations=activations, **attributes)


def resized(x, given, mode, opset, **attributes):
    inputs = (given,) if opset == 11 else (ints(9, 9), given) if mode == "scales" else (given, floats(1, 1))
    return make(
        "Interpolate",
        x,
        *inputs,
        ints(2, 3),
        opset=opset,
        mode="nearest",
        shape_calculation_mode=mode,
        **attributes,
    )


def subscript(x, begin, end, step=None, **masks):
    names = [f"{name}_mask" for name in ("begin", "end", "new_axis", "shrink_axis", "ellipsis")]
    masks = {name: [*masks.get(name, []), 0, 0, 0, 0][: len(begin)] for name in names}
    return op.strided_slice(x, ints(*begin), ints(*end), ints(*step or [1] * len(begin)), **masks)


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
        op.one_hot(filled(dim(x, 0), dtype=np.int32), dim(x, 2), real(1), real(0), -1),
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
        op.gather(x, filled(dim(x, 0), 5, dtype=np.int32), scalar(2), 1),
        op.gather_elements(x, filled(dim(x, 0), 7, dim(x, 2), dim(x, 3), dtype=np.int32), 1),
        *(
            make("GatherND", x, filled(dim(x, 0), 4, 3, 1, dtype=np.int32), opset=opset, batch_dims=2)
            for opset in (5, 8)
        ),
    ],
    "scatters": lambda x: [
        op.broadcast(real(0), op.scatter_update(op.shape_of(x), ints(1), ints(7), scalar(0))),
        op.broadcast(real(0), op.scatter_elements_update(op.shape_of(x), ints(-1), ints(2), scalar(0))),
        op.scatter_nd_update(x, filled(1, 4, dtype=np.int32), floats(1)),
    ],
    "bags": lambda x: [
        op.embedding_bag_packed(ones(5, 3), filled(dim(x, 0), 2, dtype=np.int32)),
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
        op.ctc_greedy_decoder_seq_len(rows(x), filled(dim(x, 0), dtype=np.int32)),
        op.nv12_to_rgb(filled(dim(x, 0), 6, 4, 1)),
        op.i420_to_bgr(filled(dim(x, 0), 4, 4, 1), *[filled(dim(x, 0), 2, 2, 1)] * 2),
    ],
    "regions": lambda x: [
        op.roi_align(x, boxes(x), filled(dim(boxes(x), 0), dtype=np.int32), 2, 3, 1, 1.0, "avg"),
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
