"""A row for each op: its meaning, and its spellings.

Those read `names: input slots > output slots | names: operands`, for a ProgramDesc and then for PIR.
"""

from collections.abc import Iterator
from functools import cache

from explorer.dialects.paddle.ops import flow, layers, tensors
from explorer.dialects.paddle.ops.arguments import (
    INPUT_SLOTS,
    OUTPUT_SLOTS,
    REFERENCE,
    Signature,
    changed_operand,
    element,
    given,
    into_list,
    listed,
    over_list,
    usual_slots,
)
from explorer.dialects.paddle.ops.tensors import aligned, floating, reduced
from explorer.dialects.paddle.records import LEGACY, PIR, op_kind
from explorer.ir import dims
from explorer.ir.dtypes import BOOL, FLOAT32, INT32, INT64
from explorer.ir.records import Node, OpKind
from explorer.ops import creation, indexing, linear, reduction, windows
from explorer.ops import elementwise as each
from explorer.ops.meaning import Fixed, Input, Meaning, Trait
from explorer.ops.op import Op, Undecided, only_if

_ACTIVATIONS = """celu elu leaky_relu log_softmax logsigmoid mish relu6 selu silu softplus
    softshrink softsign stanh swish tanh_shrink thresholded_relu"""
_REAL_FUNCTIONS = "acos acosh asin asinh atan atanh cosh expm1 log10 log1p log2 rsqrt sinh tan"
UNARY = {
    "abs": tensors.ABS,
    "bitwise_not": each.BITWISE_NOT,
    "ceil": each.CEIL,
    "cos": floating(each.COS),
    "erf": floating(each.ERF),
    "exp": floating(each.EXP),
    "floor": each.FLOOR,
    "gelu": each.GELU,
    "log": floating(each.LOG),
    "logical_not": each.NOT.but(dtypes=(BOOL,)),
    "reciprocal": floating(each.RECIPROCAL),
    "relu": each.RELU,
    "sigmoid": each.SIGMOID,
    "sign": each.SIGN,
    "sin": floating(each.SIN),
    "softmax": linear.SOFTMAX,
    "sqrt": floating(each.SQRT),
    "tanh": each.TANH,
    **dict.fromkeys(_ACTIVATIONS.split(), each.ACTIVATION),
    **dict.fromkeys(("round", "square", "trunc"), each.unary("")),
    **dict.fromkeys(_REAL_FUNCTIONS.split(), floating(each.unary(""))),
}
_BINARY = {
    "elementwise_add add": each.ADD,
    "elementwise_sub subtract": each.SUBTRACT,
    "elementwise_mul multiply": each.MULTIPLY,
    "elementwise_div divide": tensors.DIVIDE,
    "elementwise_floordiv floor_divide": tensors.FLOOR_DIVIDE,
    "elementwise_mod remainder": each.MODULO.reading(floored=Fixed(True)),
    "elementwise_pow": each.POWER,
    "elementwise_min minimum": each.MINIMUM,
    "elementwise_max maximum": each.MAXIMUM,
    "equal": only_if(tensors.compares_exactly, each.EQUAL),
    "not_equal": only_if(tensors.compares_exactly, each.NOT_EQUAL),
    "less_than": each.LESS,
    "less_equal": each.LESS_EQUAL,
    "greater_than": each.GREATER,
    "greater_equal": each.GREATER_EQUAL,
    "logical_and": each.AND,
    "logical_or": each.OR,
    "logical_xor": each.XOR,
    "bitwise_and": each.BITWISE_AND,
    "bitwise_or": each.BITWISE_OR,
    "bitwise_xor": each.BITWISE_XOR,
}
_REDUCTIONS = {
    "mean": reduction.REDUCE_MEAN,
    "max": reduction.REDUCE_MAX,
    "min": reduction.REDUCE_MIN,
    "prod": reduction.REDUCE_PRODUCT,
    "all": reduction.REDUCE_ALL,
    "any": reduction.REDUCE_ANY,
}
_INTERPOLATIONS = [f"{mode}_interp" for mode in ("nearest", "linear", "bilinear", "trilinear", "bicubic")]
_AXIS = given("AxisTensor", "axis")
_SPLIT = indexing.SPLIT.reading(axis=_AXIS, sizes=given("SectionsTensorList", "sections"))
_STATISTICS = "Y MeanOut VarianceOut SavedMean SavedVariance ReserveSpace"


def _parts(op: Op) -> int:
    return len(listed(op, "sections")) or op.integer("num")


def _rows() -> Iterator[tuple[Meaning, str]]:
    yield from ((about, f"{name}: X > Out | {name}: x") for name, about in UNARY.items())
    for names, about in _BINARY.items():
        yield aligned(about), f"{names.split()[0]}: X Y > Out | {names.split()[-1]}: x y"
    for name, about in _REDUCTIONS.items():
        yield reduced(about), f"reduce_{name}: X > Out | {name}: x axis"
    for name in _INTERPOLATIONS:
        slots = "OutSize SizeTensor Scale"
        yield layers.INTERPOLATE, f"{name} {name}_v2: X OutSize Scale SizeTensor* > Out | {name}: x {slots}"
    yield from [
        (creation.INPUT, "feed: > Out | data feed:"),
        (creation.OUTPUT, "fetch: X > | fetch cf.yield: x*"),
        (creation.CONSTANT, "| builtin.parameter:"),
        (each.IDENTITY, "assign share_data: X > Out | assign share_data: x"),
        (each.CAST.reading(to=element("out_dtype", "dtype")), "cast: X > Out | cast: x"),
        (each.ACTIVATION, "brelu hard_shrink hard_sigmoid hard_swish soft_relu: X > Out |"),
        (each.ACTIVATION, "prelu: X Alpha > Out | hardshrink hardsigmoid hardswish hardtanh prelu: x alpha"),
        (each.ACTIVATION, "clip: X Min Max > Out | clip: x min max"),
        (each.SHAPE_PRESERVING, "pow: X FactorTensor > Out | pow: x"),
        (each.SHAPE_PRESERVING, "flip increment reverse shuffle_channel tril_triu: X > Out |"),
        (
            each.SHAPE_PRESERVING,
            "roll: X ShiftsTensor > Out | channel_shuffle flip increment roll tril triu: x shifts",
        ),
        (each.IS_NAN, "isnan_v2: X > Out | isnan: x"),
        (each.SELECT, "where: Condition X Y > Out | where: condition x y"),
        (over_list(each.SUM), "sum: X* > Out | add_n: inputs"),
        (tensors.SCALE, "scale: X ScaleTensor > Out | scale: x scale"),
        (tensors.RESHAPE, "reshape2: X Shape ShapeTensor* > Out XShape | reshape: x shape"),
        (tensors.RESHAPE, "reshape: X Shape ShapeTensor* > Out |"),
        (tensors.TRANSPOSE, "transpose2: X > Out XShape | transpose: x"),
        (tensors.TRANSPOSE, "transpose: X > Out |"),
        (tensors.FLATTEN, "flatten2: X > Out XShape |"),
        (tensors.FLATTEN, "flatten: X > Out |"),
        (tensors.FLATTEN_RANGE, "flatten_contiguous_range: X > Out XShape | flatten: x"),
        (tensors.SQUEEZE, "squeeze2 squeeze: X > Out XShape | squeeze: x axis"),
        (
            tensors.UNSQUEEZE,
            "unsqueeze2 unsqueeze: X AxesTensor AxesTensorList* > Out XShape | unsqueeze: x axis",
        ),
        (tensors.EXPAND, "expand_v2: X Shape expand_shapes_tensor* > Out | expand: x shape"),
        (tensors.EXPAND_AS, "expand_as_v2: X Y > Out | expand_as: x y"),
        (tensors.TILE, "tile: X RepeatTimes repeat_times_tensor* > Out | tile: x repeat_times"),
        (tensors.TILE, "expand: X ExpandTimes expand_times_tensor* > Out |"),
        (tensors.SLICE, "slice strided_slice: Input > Out | slice strided_slice: x starts ends strides"),
        (tensors.GATHER, "gather: X Index Axis > Out | gather: x index axis"),
        (
            indexing.GATHER.reading(axis=given("dim", "axis")),
            "index_select: X Index > Out | index_select: x index",
        ),
        (indexing.GATHER_ND, "gather_nd: X Index > Out | gather_nd: x index"),
        (
            indexing.GATHER_ELEMENTS.reading(axis=given("Axis", "axis")),
            "take_along_axis: Input Index > Result | take_along_axis: x indices",
        ),
        (indexing.SCATTER, "scatter: X Ids Updates > Out | scatter scatter_nd_add: x index updates"),
        (indexing.SCATTER, "set_value: Input ValueTensor > Out | set_value set_value_with_tensor: x"),
        (over_list(indexing.CONCAT.reading(axis=_AXIS)), "concat: X* AxisTensor > Out | concat: x axis"),
        (over_list(indexing.STACK), "stack: X* > Y | stack: x"),
        (
            into_list(_SPLIT, _parts),
            "split: X AxisTensor SectionsTensorList* > Out* | split: x sections axis",
        ),
        (into_list(_SPLIT, _parts), "| split_with_num: x axis"),
        (into_list(indexing.UNSTACK, _parts), "unstack: X > Y* | unstack: x"),
        (tensors.PAD, "pad: X > Out | pad: x pad_value"),
        (indexing.TOP_K.reading(k=given("K", "k")), "top_k top_k_v2: X K > Out Indices | topk: x k"),
        (each.SHAPE_PRESERVING.but(dtypes=(0, INT64)), "argsort: X > Out Indices | argsort: x"),
        (
            indexing.ONE_HOT.but(dtypes=(FLOAT32,)).reading(depth=given("depth_tensor", "depth")),
            "one_hot_v2: X depth_tensor > Out | one_hot: x depth",
        ),
        (tensors.REDUCE_SUM, "reduce_sum: X > Out | sum: x axis"),
        (reduced(reduction.REDUCE_MEAN), "mean: X > Out |"),
        (tensors.ARG_REDUCE, "arg_max arg_min: X > Out | argmax argmin: x axis"),
        (tensors.CUMULATE, "cumsum: X > Out | cumsum: x axis"),
        (creation.NON_ZERO_ROWS, "where_index: Condition > Out | nonzero: condition"),
        (
            creation.COMPRESS.but(family="", rule=lambda op: [dims.UNKNOWN_DIM]),
            "masked_select: X Mask > Y | masked_select: x mask",
        ),
        (creation.SHAPE_OF.but(dtypes=(INT32,)), "shape: Input > Out | shape: input"),
        (creation.SHAPE_OF, "| shape64: input"),
        (creation.SIZE_OF, "size: Input > Out | numel: x"),
        (tensors.FILL, "fill_constant: ValueTensor ShapeTensor ShapeTensorList* > Out | full:"),
        (tensors.FILL, "| full_with_tensor: value shape"),
        (tensors.FILL_LIKE, "fill_any_like fill_zeros_like: X > Out | full_like: x value"),
        (tensors.FILL_BATCH_LIKE, "fill_constant_batch_size_like: Input > Out | full_batch_size_like: input"),
        (tensors.INTEGERS, "| full_int_array:"),
        (tensors.LISTED, "assign_value: > Out | assign_value: output"),
        (
            creation.RANGE.but(dtypes=("dtype",)).reading(
                start=Input(0), stop=Input(1), step=Input(2), dtype=element("dtype", like=0)
            ),
            "range: Start End Step > Out | arange: start end step",
        ),
        (
            tensors.RANDOM,
            "uniform_random gaussian_random: ShapeTensor ShapeTensorList* > Out | uniform gaussian: shape",
        ),
        (layers.CONVOLUTION, "conv2d conv3d depthwise_conv2d: Input Filter > Output |"),
        (layers.CONVOLUTION, "| conv2d conv3d depthwise_conv2d: input filter"),
        (
            layers.TRANSPOSED_CONVOLUTION,
            "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose: Input Filter > Output |",
        ),
        (
            layers.TRANSPOSED_CONVOLUTION,
            "| conv2d_transpose conv3d_transpose depthwise_conv2d_transpose: x filter output_size",
        ),
        (layers.POOL, "pool2d pool3d: X > Out | pool2d pool3d: x kernel_size"),
        (layers.POOL, "max_pool2d_with_index: X > Out Mask | max_pool2d_with_index: x"),
        (layers.PAD_IMAGE, "pad2d pad3d: X Paddings > Out | pad3d: x paddings"),
        (layers.PIXEL_SHUFFLE, "pixel_shuffle: X > Out | pixel_shuffle: x"),
        (windows.GRID_SAMPLE, "grid_sampler: X Grid > Output | grid_sample: x grid"),
        (layers.BATCH_NORM, f"batch_norm sync_batch_norm: X Scale Bias Mean Variance > {_STATISTICS} |"),
        (
            layers.BATCH_NORM.but(operands=(0, 3, 4, 1, 2)),
            "| batch_norm batch_norm_ sync_batch_norm_: x mean variance scale bias",
        ),
        (layers.NORMALIZATION, "layer_norm group_norm: X Scale Bias > Y Mean Variance |"),
        (layers.NORMALIZATION, "instance_norm: X Scale Bias > Y SavedMean SavedVariance |"),
        (layers.NORMALIZATION, "lrn: X > Out MidOut | layer_norm group_norm instance_norm: x scale bias"),
        (layers.NORMALIZATION, "norm: X > Out Norm | norm: x"),
        (layers.DROPOUT, "dropout: X Seed > Out Mask | dropout: x seed p"),
        (layers.MATMUL, "matmul matmul_v2 bmm: X Y > Out | matmul bmm: x y"),
        (layers.MUL, "mul: X Y > Out |"),
        (layers.FC, "fc: Input W Bias > Out | fc: input w bias"),
        (layers.EMBEDDING, "lookup_table_v2: Ids W > Out | embedding: x weight"),
        (layers.OLD_EMBEDDING, "lookup_table: Ids W > Out |"),
        (layers.LSTM, "lstm: Input Weight Bias H0 C0 > Hidden Cell BatchGate BatchCellPreAct |"),
        (layers.GRU, "gru: Input Weight Bias H0 > Hidden BatchGate BatchResetHiddenPrev BatchHidden |"),
        (
            layers.RNN,
            "rnn: Input PreState* WeightList* > Out DropoutState State* Reserve | rnn: x state weights",
        ),
        (layers.SEQUENCE_POOL, "sequence_pool: X > Out MaxIndex |"),
        (layers.CRF_DECODING, "crf_decoding: Emission Transition Label Length > ViterbiPath |"),
        (layers.PRIOR_BOX, "prior_box: Input Image > Boxes Variances | prior_box: input image"),
        (
            layers.BOX_CODER,
            "box_coder: PriorBox PriorBoxVar TargetBox > OutputBox | box_coder: prior variance target",
        ),
        (layers.SUPPRESS, "multiclass_nms: BBoxes Scores > Out |"),
        (layers.SUPPRESS, "multiclass_nms2 multiclass_nms3: BBoxes Scores RoisNum > Out Index NmsRoisNum? |"),
        (layers.SUPPRESS, "| multiclass_nms3: bboxes scores rois_num"),
        (layers.YOLO_BOX, "yolo_box: X ImgSize > Boxes Scores | yolo_box: x img_size"),
        (
            layers.ROI_POOL,
            "roi_align roi_pool: X ROIs RoisNum > Out Argmax? | roi_align roi_pool: x boxes boxes_num",
        ),
        (layers.QUANTIZE, "quantize_linear dequantize_linear: X Scale ZeroPoint > Y |"),
        (flow.CONDITIONAL_BLOCK, "conditional_block: Cond carried* > carried* |"),
        (flow.LEGACY_WHILE, "while: carried* > carried* |"),
        (flow.WHILE, "| while: condition carried*"),
        (flow.IF, "| if: condition carried*"),
        (flow.SELECT, "select_input: Mask X* > Out |"),
        (flow.COMBINE, "| builtin.combine: x*"),
        (flow.UNPACK, "| builtin.split: x"),
        (flow.PICK, "| builtin.slice: x"),
        (flow.NEW_ARRAY, "| create_array:"),
        (flow.LEGACY_WRITE, "write_to_array: X I carried > carried |"),
        (flow.WRITE, "| array_write_: array x i"),
        (flow.READ, "read_from_array: X I > Out | array_read: array i"),
        (flow.LENGTH, "lod_array_length: X > Out | array_length: x"),
        (flow.ARRAY_TO_TENSOR, "tensor_array_to_tensor: X > Out OutIndex | array_to_tensor: x"),
    ]


@cache
def _table() -> dict[OpKind, tuple[Meaning, Signature]]:
    table = {}
    for about, row in _rows():
        for form, half in zip((LEGACY, PIR), row.split("|"), strict=True):
            names, _, slots = half.partition(":")
            inputs, _, outputs = slots.partition(">")
            ports = Signature(tuple(inputs.split()), tuple(outputs.split()))
            for name in names.split():
                domain, _, op = name.rpartition(".")
                table[op_kind(op, form, domain)] = _with_slots(about, ports), ports
    return table


def _with_slots(about: Meaning, ports: Signature) -> Meaning:
    """The meaning, with its input slots as port names and as the parameter `slots`."""

    def rule(op: Op) -> object:
        if any(slot.startswith(REFERENCE) for slot in op.node.attrs.get(INPUT_SLOTS, ())):
            raise Undecided  # A variable supplies an attribute that the rule would take its default for.
        return about.infer(op)

    names = tuple(slot.rstrip("*") for slot in ports.inputs)
    return about.but(
        inputs=names, rule=about.rule and rule, defaults={**about.defaults, "slots": ports.inputs}
    )


def meaning(kind: OpKind) -> Meaning | None:
    table = _table()
    if kind in table:
        return table[kind][0]
    plain = table.get(kind._replace(name=kind.name.removesuffix("_")))
    if plain is None or changed_operand(kind) is None:
        return None
    return plain[0].but(family="", traits=Trait.NONE)  # It changes an operand, so passes leave it alone.


def signature(kind: OpKind) -> Signature:
    found = _table().get(kind)
    return Signature() if found is None else found[1]


def input_slots(node: Node) -> tuple[str, ...]:
    """Raises ValueError."""
    return _slots(node.attrs.get(INPUT_SLOTS), signature(node.kind).inputs, len(node.inputs), "inputs")


def output_slots(node: Node) -> tuple[str, ...]:
    return _slots(node.attrs.get(OUTPUT_SLOTS), signature(node.kind).outputs, len(node.outputs), "outputs")


def _slots(named: tuple[str, ...] | None, usual: tuple[str, ...], count: int, side: str) -> tuple[str, ...]:
    slots = usual_slots(usual, count) if named is None else named
    if len(slots) != count or "" in slots:
        raise ValueError(f"it has {count} {side}, and no slot for some of them")
    return slots
