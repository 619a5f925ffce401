"""One small use of each builtin op. An input is written as its sizes, in which a letter may be any size."""

from typing import NamedTuple

import numpy as np

from tests.dialects.tflite.models import Model, type_code

SAME, VALID = 0, 1
RELU, RELU6, TANH = 1, 3, 4


def i(*numbers):
    return np.int32(numbers)


def w(*shape):
    return np.random.default_rng(len(shape)).uniform(-1, 1, shape).astype("f4")


class State(NamedTuple):
    shape: tuple


class Case:
    """`"n 3:i4"` is an input of n×3 integers. `out` lists the types of the results."""

    def __init__(self, op, *operands, out="f4", known=True, **options):
        self.op, self.operands, self.out, self.options = op, operands, out.split(), options
        self.known = known  # Whether its shapes follow from those of its inputs.

    def feed(self, sizes, random):
        arrays = {}
        for port, operand in enumerate(self.operands):
            if isinstance(operand, str):
                spelt, _, dtype = operand.partition(":")
                shape = [sizes.get(each) or int(each) for each in spelt.split()]
                numbers = random.uniform(0.1, 2, shape)
                arrays[f"x{port}"] = np.asarray(numbers > 1 if dtype == "?" else numbers).astype(
                    dtype or "f4"
                )
        return arrays

    def model(self, feed, dynamic=False, constant=False):
        """No shape is stored for a result."""
        g, given = Model().main, list(self.operands)
        for port, operand in enumerate(self.operands):
            if isinstance(operand, State):
                given[port] = g.tensor(shape=operand.shape, is_variable=True)
            elif isinstance(operand, str):
                array, spelt = feed[f"x{port}"], operand.partition(":")[0].split()
                shape = [
                    -1 if dynamic and a.isalpha() else b for a, b in zip(spelt, array.shape, strict=True)
                ]
                given[port] = array if constant else g.input(f"x{port}", shape, array.dtype)
        results = [g.tensor(f"y{at}", dtype=dtype) for at, dtype in enumerate(self.out)]
        return g.output(*g.op(self.op, *given, out=results, **self.options))


def each(ops, *operands, **more):
    return [Case(op, *operands, **more) for op in ops.split()]


def lstm(units=4, depth=3):
    return [*[w(units, depth)] * 4, *[w(units, units)] * 4, None, None, None, *[w(units)] * 4, None, None]


def rnn(units=4, depth=3):
    return [w(units, depth), w(units, units), w(units), State((2, units))]


def sliced(shape, begin, end, strides, **masks):
    return Case("STRIDED_SLICE", shape, i(*begin), i(*end), i(*strides), options="StridedSlice", **masks)


IMAGE, STATES = "n h w 4", [State((2, 4))] * 2
WINDOWS = [{"padding": padding, "stride_h": 2, "stride_w": 3} for padding in (SAME, VALID)]
DILATED = {"padding": VALID, "stride_h": 1, "stride_w": 2, "dilation_h_factor": 2}
PADS = np.int32([[1, 0], [2, 3]])
CUBE = {"options": "Conv3D", "stride_d": 2, "stride_h": 1, "stride_w": 2}
BOXES = [w(6, 4), "6", np.int32(4), np.float32(0.5), np.float32(0)]

CASES = [
    *each("ADD SUB MUL DIV POW MINIMUM MAXIMUM SQUARED_DIFFERENCE FLOOR_DIV FLOOR_MOD", "n 1 w", "h 1"),
    *each("ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD RIGHT_SHIFT BITWISE_XOR", i(-7, 7), i(2), out="i4"),
    Case("SUB", "h", "h", options="Sub", fused_activation_function=RELU),
    Case("ADD", i(5, -9), i(3), out="i4", options="Add", fused_activation_function=RELU6),
    *each("ATAN2 ADD_N STABLEHLO_ADD STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_MINIMUM", "n h", "n h"),
    *each("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", "n h", "h", out="?"),
    *each("LOGICAL_AND LOGICAL_OR", "n 1:?", "h:?", out="?"),
    Case("LOGICAL_NOT", "n h:?", out="?"),
    *each("NEG ABS SIGN FLOOR CEIL ROUND SQRT RSQRT SQUARE EXP LOG SIN COS ZEROS_LIKE", "n h"),
    *each("RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 TANH LOGISTIC ELU HARD_SWISH LOG_SOFTMAX", "n h"),
    *each("RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND SIGN", np.float32([-7, -0.5, 0, 0.5, 1.5, 2.5, 7])),
    *each("REAL IMAG COMPLEX_ABS", "n h:c8"),
    Case("GELU", "n h", options="Gelu", approximate=True),
    Case("LEAKY_RELU", "n h", options="LeakyRelu", alpha=0.25),
    Case("PRELU", IMAGE, w(1, 1, 4)),
    Case("SOFTMAX", "n h", options="Softmax", beta=2.0),
    Case("L2_NORMALIZATION", "n h"),
    Case("LOCAL_RESPONSE_NORMALIZATION", IMAGE, options="LocalResponseNormalization", radius=1, bias=1.0),
    Case("FAKE_QUANT", "n h", options="FakeQuant", min=-1.0, max=1.0, num_bits=8),
    Case("DEQUANTIZE", "n h:f2"),
    Case("BUCKETIZE", "n h", out="i4", options="Bucketize", boundaries=np.float32([0.5, 1])),
    *(Case("CAST", "n h", out=dtype) for dtype in ("i4", "f4", "?")),
    Case("BITCAST", "n h", out="u1"),
    Case("BITCAST", "n 2:i2", out="i4"),
    Case("SELECT", "n:?", "n h", "n h"),
    Case("SELECT_V2", "n 1:?", "h", ""),
    *(Case("CONV_2D", IMAGE, w(6, 3, 2, 4), w(6), options="Conv2D", **how) for how in (*WINDOWS, DILATED)),
    Case(
        "CONV_2D", IMAGE, w(6, 1, 1, 2), w(6), options="Conv2D", **WINDOWS[0], fused_activation_function=RELU
    ),
    *(
        Case("DEPTHWISE_CONV_2D", IMAGE, w(1, 3, 2, 8), w(8), options="DepthwiseConv2D", **how)
        for how in (*WINDOWS, DILATED)
    ),
    *(Case("CONV_3D", "n h w 5 2", w(2, 3, 2, 2, 3), padding=padding, **CUBE) for padding in (SAME, VALID)),
    Case("CONV_3D_TRANSPOSE", i(1, 4, 3, 4, 5), w(2, 2, 2, 5, 2), "1 2 3 2 2", **CUBE),
    Case("TRANSPOSE_CONV", i(1, 6, 6, 5), w(5, 3, 3, 2), "1 3 2 2", options="TransposeConv", **WINDOWS[0]),
    *(
        case
        for how in WINDOWS
        for case in each(
            "MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D",
            IMAGE,
            options="Pool2D",
            filter_height=3,
            filter_width=2,
            **how,
        )
    ),
    Case("FULLY_CONNECTED", "n h 6", w(5, 3), w(5)),
    Case("FULLY_CONNECTED", "n h 3", w(5, 3), None),
    Case("FULLY_CONNECTED", "n h 3", w(5, 3), None, options="FullyConnected", keep_num_dims=True),
    Case("BATCH_MATMUL", "n 1 h w", "2 w 3", options="BatchMatMul"),
    Case("BATCH_MATMUL", "n w h", "3 w", options="BatchMatMul", adj_x=True, adj_y=True),
    Case("RESIZE_BILINEAR", IMAGE, i(3, 5), options="ResizeBilinear"),
    Case("RESIZE_NEAREST_NEIGHBOR", IMAGE, i(3, 5), options="ResizeNearestNeighbor"),
    Case("DEPTH_TO_SPACE", IMAGE, options="DepthToSpace", block_size=2),
    Case("SPACE_TO_DEPTH", "n 4 6 w", options="SpaceToDepth", block_size=2),
    Case("SPACE_TO_BATCH_ND", "n 3 4 w", i(2, 3), PADS),
    Case("SPACE_TO_BATCH_ND", "n 3 w", i(2), PADS[:1]),
    Case("BATCH_TO_SPACE_ND", "12 h w n", i(2, 3), PADS),
    Case("LSTM", "2 3", *lstm(), *STATES, options="LSTM", fused_activation_function=TANH),
    *(
        Case(
            "UNIDIRECTIONAL_SEQUENCE_LSTM",
            shape,
            *lstm(),
            *STATES,
            options="UnidirectionalSequenceLSTM",
            fused_activation_function=TANH,
            time_major=shape[0] == "h",
        )
        for shape in ("2 h 3", "h 2 3")
    ),
    *(
        Case(
            "BIDIRECTIONAL_SEQUENCE_LSTM",
            "h 2 3",
            *lstm(),
            *lstm(),
            *STATES,
            *STATES,
            *[None] * 9,
            out=out,
            options="BidirectionalSequenceLSTM",
            merge_outputs=out == "f4",
        )
        for out in ("f4", "f4 f4")
    ),
    Case("RNN", "2 3", *rnn(), options="RNN", fused_activation_function=TANH),
    Case("UNIDIRECTIONAL_SEQUENCE_RNN", "2 h 3", *rnn(), options="SequenceRNN"),
    Case(
        "BIDIRECTIONAL_SEQUENCE_RNN",
        "2 h 3",
        *rnn(),
        *rnn(5),
        None,
        None,
        None,
        out="f4 f4",
        options="BidirectionalSequenceRNN",
    ),
    Case("SVDF", "2 3", w(8, 3), w(8, 5), w(4), State((2, 40)), options="SVDF", rank=2),
    Case("RESHAPE", "n h 6", i(3, -1, 2)),
    Case("RESHAPE", "n h 6", options="Reshape", new_shape=i(-1, 3)),
    Case("RESHAPE", "1 1", options="Reshape", new_shape=i(0)),
    Case("RESHAPE", "1 1", i()),
    Case("RESHAPE", "n 6", np.int32([[2, -1]]), options="Reshape", new_shape=i(-1, 3)),
    Case("SQUEEZE", "1 h 1", options="Squeeze", squeeze_dims=i(-1)),
    Case("SQUEEZE", "1 3 1", options="Squeeze"),
    Case("EXPAND_DIMS", "n h", np.int32(-2)),
    Case("TRANSPOSE", "n h w", i(2, 0, 1)),
    Case("TILE", "n h", i(2, 3)),
    Case("BROADCAST_TO", "3 1", i(2, 3, 4), version=2),
    Case("BROADCAST_ARGS", i(3, 1), i(2, 1, 4), out="i4"),
    Case("CONCATENATION", "n h", "n w", options="Concatenation", axis=-1),
    Case("SPLIT", np.int32(-1), "n 6", out="f4 f4 f4", options="Split", num_splits=3),
    Case("SPLIT_V", "n h", i(2, -1), np.int32(1), out="f4 f4", options="SplitV", num_splits=2),
    Case("PACK", "n h", "n h", options="Pack", values_count=2, axis=-2),
    Case("UNPACK", "n 2 h", out="f4 f4", options="Unpack", num=2, axis=1),
    Case("SLICE", "n h w", i(0, 1, 2), i(1, -1, 2)),
    sliced("h w", (1, -1), (-1, -9), (2, -1)),
    sliced("n h w", (0, 1, 0), (0, 2, 0), (1, 1, -2), begin_mask=5, end_mask=5, shrink_axis_mask=2),
    sliced("n h w", (0, 0, 1), (0, 0, 4), (1, 1, 1), ellipsis_mask=1, new_axis_mask=2),
    sliced("h w", (1, 2), (3, 2), (1, 1), offset=True),
    sliced("h w", (1,), (3,), (1,)),
    Case("PAD", "n h", PADS),
    Case("PADV2", "n h", PADS, np.float32(2)),
    Case("MIRROR_PAD", "h w", PADS, options="MirrorPad", mode=1),
    Case("DILATE", "n h", i(2, 3), np.float32(0)),
    Case("GATHER", "n h w", "2 3:i4", options="Gather", axis=1),
    Case("GATHER", "n h w", "n 3:i4", options="Gather", axis=2, batch_dims=1),
    Case("GATHER_ND", "h w 3", "n 2:i4"),
    Case("EMBEDDING_LOOKUP", "n:i4", w(4, 3)),
    Case("HASHTABLE_LOOKUP", "n:i4", i(0, 5), w(2, 3), out="f4 u1"),
    Case("SCATTER_ND", "n 1:i4", "n 3", i(4, 3)),
    Case("SPARSE_TO_DENSE", i(1, 3), i(5), "2", np.float32(0), options="SparseToDense"),
    Case("REVERSE_V2", "n h", i(1)),
    Case("REVERSE_SEQUENCE", "2 h", i(1, 3), options="ReverseSequence", seq_dim=1),
    Case("MATRIX_DIAG", "n h"),
    Case("MATRIX_SET_DIAG", "n h h", "n h"),
    Case("DYNAMIC_UPDATE_SLICE", "h w", w(2, 2), i(1, 1)),
    *(Case("ONE_HOT", "n h:i4", np.int32(3), w(), w(), options="OneHot", axis=axis) for axis in (-1, 0)),
    Case("TOPK_V2", "n h", np.int32(2), out="f4 i4"),
    Case("WHERE", "n h:?", out="i8", known=False),
    Case("UNIQUE", "h:i4", out="i4 i8", options="Unique", idx_out_type=type_code("i8"), known=False),
    Case("NON_MAX_SUPPRESSION_V4", *BOXES, out="i4 i4"),
    Case("NON_MAX_SUPPRESSION_V5", *BOXES, np.float32(0), out="i4 f4 i4"),
    *(
        Case("LSH_PROJECTION", w(3, 2), "h:i4", out="i4", options="LSHProjection", type=kind)
        for kind in (1, 2)
    ),
    *(
        Case("SHAPE", "n h w", out=dtype, options="Shape", out_type=type_code(dtype))
        for dtype in ("i4", "i8")
    ),
    Case("RANK", "n h", out="i4"),
    Case("FILL", i(2, 3), ""),
    Case("RANGE", np.int32(7), np.int32(-1), np.int32(-3), out="i4"),
    *each("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL", i(2, 3), options="Random", seed=1, seed2=2),
    Case("MULTINOMIAL", "2 3", np.int32(5), out="i8", options="Random", seed=1, seed2=2),
    *(
        case
        for keep in (False, True)
        for case in (
            *each(
                "SUM MEAN REDUCE_PROD REDUCE_MAX REDUCE_MIN",
                "n h w",
                i(-1, 0),
                options="Reducer",
                keep_dims=keep,
            ),
            *each("REDUCE_ALL REDUCE_ANY", "n h:?", np.int32(1), out="?", options="Reducer", keep_dims=keep),
        )
    ),
    Case("SUM", "n h", i(), options="Reducer"),
    Case("SUM", "n h", i(1, -1), options="Reducer"),
    Case("ARG_MAX", "n h w", np.int32(1), out="i4", options="ArgMax", output_type=type_code("i4")),
    Case("ARG_MIN", "n h w", i(-1), out="i8", options="ArgMin", output_type=type_code("i8")),
    Case("CUMSUM", "n h:i4", np.int32(1), out="i4", options="Cumsum", reverse=True),
    Case("SEGMENT_SUM", "3 h", i(0, 0, 1), known=False),
    *each(
        "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN",
        "3 h",
        i(1, 0, 1),
        np.int32(4),
    ),
    Case("RFFT2D", "n h w", i(4, 8), out="c8"),
    Case(
        "STABLEHLO_PAD",
        "n h",
        np.float32(0),
        options="StablehloPad",
        edge_padding_low=np.int64([1, -1]),
        edge_padding_high=np.int64([0, 2]),
        interior_padding=np.int64([2, 1]),
    ),
]
