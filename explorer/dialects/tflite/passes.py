"""The default pipeline, and the pass that turns to another signature."""

from explorer.dialects.tflite.records import DIALECT_NAME, SUBGRAPH
from explorer.ir.records import MAIN, BlockId
from explorer.passes.base import graph_pass
from explorer.passes.config.transformations import transformations_config
from explorer.passes.library import chains, duplicates, identities
from explorer.passes.library.control_flow import decide_ifs
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.inference import infer_shapes
from explorer.passes.library.restoring import restore_float
from explorer.passes.rewriter import Rewriter
from explorer.support.errors import PassError


@graph_pass(dialects=(DIALECT_NAME,), stage="Front")
def select_signature(rewriter: Rewriter, *, signature: str = "") -> None:
    """Make another signature's subgraph the main graph, so that it can be run, and drop the rest."""
    start = rewriter.start
    others = {node.name: node for node in start.order() if node.kind == SUBGRAPH}
    if signature == start.header.meta and signature not in others:
        return
    if signature not in others:
        known = ", ".join(filter(None, (start.header.meta, *others))) or "none"
        raise PassError(f"{start.header.title} has no signature '{signature}'; it has {known}")
    chosen = start.blocks[others[signature].bodies["body"]]

    def stays(block: BlockId) -> bool:
        return chosen.id in start.enclosing(block)

    with rewriter.rewrite(f"'{signature}' becomes the main graph", prune=False):
        for node in start.nodes:
            if node.block == chosen.id or not stays(node.block):
                rewriter.put_node(node.id, node._replace(block=MAIN) if node.block == chosen.id else None)
        for value in start.values:
            if value.block == chosen.id or not stays(value.block):
                rewriter.put_value(value.id, value._replace(block=MAIN) if value.block == chosen.id else None)
                rewriter.put_fact(value.id, None)
        for block in start.blocks:
            if block.id != MAIN and (block is chosen or not stays(block.id)):
                rewriter.put_block(block.id, None)
        rewriter.put_block(MAIN, chosen._replace(id=MAIN, owner=None))
        rewriter.put_header(start.header._replace(meta=signature))


DEFAULT = (
    transformations_config,
    infer_shapes,
    decide_ifs,
    fold_constants,
    identities.eliminate_identities,
    chains.merge_transposes,
    duplicates.merge_duplicate_constants,
    duplicates.eliminate_common_subexpressions,
    eliminate_dead_code,
)
OTHERS = (select_signature, restore_float)
