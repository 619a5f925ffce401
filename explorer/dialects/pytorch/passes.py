"""The default pipeline: one pass of its own, and the shared ones that have something to do on ATen's ops."""

from explorer.dialects.pytorch.records import DIALECT_NAME, HIGHER_ORDER, SHARES_MEMORY, WRAPPERS
from explorer.passes.base import graph_pass
from explorer.passes.config.transformations import transformations_config
from explorer.passes.journal import Decline
from explorer.passes.library import chains, duplicates, identities
from explorer.passes.library.control_flow import decide_ifs, inline
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.fusions import fuse_conv_batch_norm
from explorer.passes.library.inference import infer_shapes
from explorer.passes.rewriter import Rewriter


@graph_pass(
    dialects=(DIALECT_NAME,),
    stage="Front",
    run_before=("infer_shapes",),
    concerns=lambda graph: any(node.op in WRAPPERS for node in graph.nodes),
)
def inline_wrappers(rewriter: Rewriter) -> None:
    """Replace the wrappers for no_grad and autocast by their nodes, which say what autocast does to them."""
    wrappers = rewriter.nodes(where=lambda kind: kind.domain == HIGHER_ORDER and kind.name in WRAPPERS)
    # Inner ones first, so that none is copied.
    for stale in sorted(wrappers, key=lambda node: -len(list(rewriter.graph.enclosing(node.block)))):
        node = rewriter.graph.nodes[stale.id]
        with rewriter.rewrite("its body runs once", node):
            if SHARES_MEMORY in node.attrs or "body" not in node.bodies:
                raise Decline
            inline(rewriter, node, node.bodies["body"], node.inputs, range(len(node.outputs)), is_call=False)


DEFAULT = (
    transformations_config,
    inline_wrappers,
    infer_shapes,
    decide_ifs,
    fold_constants,
    identities.eliminate_dropout,
    identities.eliminate_identities,
    chains.merge_transposes,
    chains.merge_casts,
    fuse_conv_batch_norm,
    duplicates.merge_duplicate_constants,
    duplicates.eliminate_common_subexpressions,
    eliminate_dead_code,
)
