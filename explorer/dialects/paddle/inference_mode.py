"""Taking a program from training to inference."""

import numpy as np

from explorer.dialects.paddle.ops.arguments import listed
from explorer.dialects.paddle.records import DIALECT, LEGACY, PIR, op_kind
from explorer.ir.records import Node
from explorer.passes.base import graph_pass
from explorer.passes.emitter import Operand
from explorer.passes.journal import Decline
from explorer.passes.library.proofs import data, known, result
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


@graph_pass(dialects=(DIALECT,), stage="Front", changes_results=True)
def is_test(rewriter: Rewriter) -> None:
    """Set `is_test` on every op that has or declares it, and insert it for activations and pooling.

    PIR ops list all their attributes, so there nothing is inserted.
    """
    for node in rewriter.nodes():
        if not node.attrs.get("is_test") and (reason := _why(node)) is not None:
            with rewriter.rewrite(reason, node):
                # Early files hold it as an integer.
                rewriter.update(
                    node, attrs={**node.attrs, "is_test": type(node.attrs.get("is_test", True))(1)}
                )


def _why(node: Node) -> str | None:
    if isinstance(node.attrs.get("is_test"), int):
        return "it has is_test, which was off"
    if "is_test" in node.attrs or node.kind != op_kind(node.op, LEGACY):
        return None
    if node.op in _DECLARING:
        return "its op declares is_test"
    return "activations and pooling get is_test" if node.op in _ACTIVATIONS else None


@graph_pass(dialects=(DIALECT,), stage="Middle", needs_shapes=True, run_after=("is_test",))
def simplify_dropout(rewriter: Rewriter) -> None:
    """Remove a dropout that scaled up in training, and turn any other into a scale by 1 − p.

    One in training mode stays, as does one whose mask is read.
    """
    graph = rewriter.graph
    for node in rewriter.nodes(where=lambda kind: kind[:3] == (DIALECT, "dropout", "")):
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
