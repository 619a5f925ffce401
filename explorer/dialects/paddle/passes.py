"""The passes for Paddle graphs: from training to inference, then absorbing the additions that are biases."""

import numpy as np

from explorer.dialects.paddle.ops.arguments import listed
from explorer.dialects.paddle.records import DIALECT_NAME, LEGACY, PIR, op_kind
from explorer.ir.graph import GraphReader
from explorer.ir.records import Node, ValueId
from explorer.ops.apply import op_of
from explorer.ops.meaning import meaning
from explorer.passes.base import graph_pass
from explorer.passes.config.transformations import transformations_config
from explorer.passes.emitter import Operand
from explorer.passes.journal import Decline
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.fusions import fuse_conv_batch_norm
from explorer.passes.library.inference import infer_shapes
from explorer.passes.library.proofs import data, has_one_reader, known, result, shape_of, source, weights
from explorer.passes.rewriter import Rewriter

# A file need not list `is_test` for these: Paddle declares it for them.
_DECLARING = frozenset(
    """batch_norm conv2d conv2d_transpose conv2d_transpose_bias conv3d cudnn_lstm depthwise_conv2d
    depthwise_conv2d_transpose dequantize_linear dropout eigvalsh fake_channel_wise_quantize_abs_max
    fake_quantize_dequantize_moving_average_abs_max fake_quantize_moving_average_abs_max
    fake_quantize_range_abs_max flash_attn flash_attn_qkvpacked flash_attn_unpadded
    flash_attn_varlen_qkvpacked flashmask_attention fused_bias_dropout_residual_layer_norm
    fused_conv2d_add_act fused_dropout_add fused_multi_transformer fused_multi_transformer_int8_xpu
    fused_multi_transformer_xpu gru layer_norm lookup_table lrn lstm memory_efficient_attention
    moving_average_abs_max_scale nce norm prelu quantize_linear resnet_basic_block resnet_unit rnn rrelu
    run_program sequence_pool softmax sparse_batch_norm sparse_sync_batch_norm sync_batch_norm
    while""".split()  # noqa: SIM905
)
_ACTIVATIONS = frozenset(
    """abs brelu ceil celu cos elu exp floor gumbel_softmax hard_shrink hard_sigmoid leaky_relu log
    logsigmoid mish pool2d pow reciprocal relu relu6 round sigmoid silu sin soft_relu softplus softshrink
    softsign sqrt square stanh swish tanh tanh_shrink thresholded_relu""".split()  # noqa: SIM905
)

_PRODUCTS = ("mul", "matmul", "matmul_v2")


@graph_pass(dialects=(DIALECT_NAME,), stage="Front", changes_results=True)
def is_test(rewriter: Rewriter) -> None:
    """Set `is_test` on every op that has or declares it, and insert it for activations and pooling.

    PIR ops list all their attributes, so there nothing is inserted.
    """
    for node in rewriter.nodes():
        if not node.attrs.get("is_test") and (reason := _reason_to_set_is_test(node)) is not None:
            with rewriter.rewrite(reason, node):
                # Early files hold it as an integer.
                on = type(node.attrs.get("is_test", True))(1)
                rewriter.update(node, attrs={**node.attrs, "is_test": on})


def _reason_to_set_is_test(node: Node) -> str | None:
    if isinstance(node.attrs.get("is_test"), int):
        return "it has is_test, which was off"
    if "is_test" in node.attrs or node.kind != op_kind(node.op, LEGACY):
        return None
    if node.op in _DECLARING:
        return "its op declares is_test"
    return "activations and pooling get is_test" if node.op in _ACTIVATIONS else None


@graph_pass(dialects=(DIALECT_NAME,), stage="Middle", needs_shapes=True, run_after=("is_test",))
def simplify_dropout(rewriter: Rewriter) -> None:
    """Remove a dropout that scaled up in training, and turn any other into a scale by 1 − p.

    One in training mode stays, as does one whose mask is read.
    """
    graph = rewriter.graph
    for node in rewriter.nodes(where=lambda kind: kind[:3] == (DIALECT_NAME, "dropout", "")):
        is_copy = "upscale_in_train" in (node.attrs.get("dropout_implementation"), node.attrs.get("mode"))
        reason = "outside training, it " + ("passes its data through" if is_copy else "scales by 1 − p")
        with rewriter.rewrite(reason, node), known(graph, node) as op:
            if not node.attrs.get("is_test"):
                raise Decline("it is in training mode")
            if any(map(graph.is_used, node.outputs[1:])):
                raise Decline("its mask is read")
            if not is_copy:
                (share,) = listed(op, "dropout_prob", "p") or (0.5,)
                _scale(rewriter, node, float(np.float32(1) - np.float32(share)))
            elif rewriter.can_forward(result(node), data(node)):
                rewriter.forward(result(node), data(node))
            else:
                rewriter.replace(node, "identity", [data(node)])


def _scale(rewriter: Rewriter, node: Node, factor: float) -> None:
    inputs: list[Operand] = [data(node)]
    attrs = {"bias": 0.0, "bias_after_scale": True}
    if node.kind.version == PIR:
        inputs.append(np.array([factor], np.float32))
    else:
        attrs = {"scale": factor, **attrs}
    kind = node.kind._replace(name="scale")
    rewriter.add_node(kind, inputs, attrs, near=node, outputs=node.outputs[:1], name=node.name)


@graph_pass(
    dialects=(DIALECT_NAME,),
    stage="Middle",
    needs_shapes=True,
    run_after=("fold_constants",),
    run_before=("fuse_conv_batch_norm",),
)
def fuse_bias_batch_norm(rewriter: Rewriter) -> None:
    """Take a convolution's bias off the mean of the inference-mode batch norm that follows it."""
    graph = rewriter.graph
    for node in rewriter.nodes("batch_norm"):
        add = source(graph, node.inputs[0], "add") if node.inputs else None
        if add is None or len(add.inputs) != 2 or source(graph, add.inputs[0], "convolution") is None:
            continue
        reason = "adding a bias is subtracting it from the mean"
        with rewriter.rewrite(reason, node, add), known(graph, node) as norm:
            if norm.integer("training") or any(map(graph.is_used, node.outputs[1:])):
                raise Decline("it is in training mode")
            mean, rank = weights(graph, data(node, 3), "the mean"), len(norm.shape())
            bias = _bias(graph, add, rank, rank - 1 if norm.param("channels_last") else 1, mean.size)
            shift = weights(graph, bias, "the bias").ravel()
            if shift.dtype != mean.dtype:
                raise Decline("the bias and the mean differ in type")
            port = norm.meaning.pick(range(len(node.inputs)))[3]
            inputs = [data(add), *node.inputs[1:port], mean - shift, *node.inputs[port + 1 :]]
            rewriter.update(node, inputs)


@graph_pass(dialects=(DIALECT_NAME,), stage="Middle", needs_shapes=True, run_after=("fold_constants",))
def fuse_fc(rewriter: Rewriter) -> None:
    """Make one `fc` of a product with constant weights, its bias and, if one follows, a relu."""
    graph = rewriter.graph
    for add in rewriter.nodes("add"):
        product = graph.producer(add.inputs[0]) if len(add.inputs) == 2 else None
        if product is None or product.op not in _PRODUCTS or product.kind.domain or len(product.inputs) != 2:
            continue
        weight = graph.constant(product.inputs[1])
        if weight is None or len(weight.shape) != 2:
            continue
        reason = "fc does the product and the bias in one op"
        with rewriter.rewrite(reason, add, product), known(graph, product):
            if not has_one_reader(graph, result(product)):
                raise Decline("the product has a second reader")
            if weight.dtype not in (np.float32, np.float64):
                raise Decline("fc does not take this element type on every device")
            rows, shape = _row_axes(graph, product), shape_of(graph, data(product))
            if shape is None or (len(shape) > 3 and (rows, *shape[2:]) != (1, 1, 1)):
                raise Decline("its input may be an image, on whose layout Paddle's oneDNN fc fails")
            bias = _bias(graph, add, rows + 1, rows, weight.shape[1])
            if len(shape_of(graph, bias) or ()) > 2:
                raise Decline("fc takes a bias of rank 1 or 2")
            last = _following_relu(graph, add) or add
            if last is not add:
                rewriter.matched.append(last)
            attrs = {"in_num_col_dims": rows, "activation_type": "" if last is add else "relu"}
            attrs |= {"padding_weights": False} if add.kind.version == PIR else {}
            # The range that calibration found for the result.
            attrs |= {name: last.attrs[name] for name in ("out_threshold",) if name in last.attrs}
            inputs, kind = [*product.inputs, bias], add.kind._replace(name="fc")
            rewriter.add_node(kind, inputs, attrs, near=last, outputs=last.outputs[:1], name=last.name)


def _row_axes(graph: GraphReader, product: Node) -> int:
    """How many leading axes of the product's input count as rows."""
    if product.op == "mul":
        return int(product.attrs.get("x_num_col_dims", 1))
    op = op_of(graph, product)
    if op.param("transpose_a") or op.param("transpose_b") or product.attrs.get("alpha", 1) != 1:
        raise Decline("the product transposes or scales")
    if len(op.shape()) < 2:
        raise Decline("its input is a vector")
    return len(op.shape()) - 1


def _bias(graph: GraphReader, add: Node, rank: int, axis: int, size: int) -> ValueId:
    """The addition's second operand, if it is a constant with one number for each place along `axis`."""
    tensor = graph.constant(data(add, 1))
    if tensor is None:
        raise Decline
    start = add.attrs.get("axis", -1)
    start = rank - len(tensor.shape) if start == -1 or len(tensor.shape) == rank else start
    fits = 0 <= start <= axis < start + len(tensor.shape) and len(tensor.shape) <= rank
    if not fits or not tensor.shape[axis - start] == tensor.size == size:
        raise Decline("the addend is not one number a channel")
    return data(add, 1)


def _following_relu(graph: GraphReader, add: Node) -> Node | None:
    if not has_one_reader(graph, result(add)):
        return None
    (reader,) = graph.readers(result(add))
    return reader if meaning(reader.kind).family == "relu" and reader.block == add.block else None


DEFAULT = (
    transformations_config,
    infer_shapes,
    is_test,
    simplify_dropout,
    fold_constants,
    fuse_bias_batch_norm,
    fuse_conv_batch_norm,
    fuse_fc,
    eliminate_dead_code,
)
