"""The default pipeline: those of the shared passes that have something to do on ATen's ops."""

from explorer.passes.config.transformations import transformations_config
from explorer.passes.library import chains, duplicates, identities
from explorer.passes.library.control_flow import decide_ifs
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.fusions import fuse_conv_batch_norm
from explorer.passes.library.inference import infer_shapes

DEFAULT = (
    transformations_config,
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
