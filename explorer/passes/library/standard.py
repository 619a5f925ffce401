"""The shared passes that make up a default pipeline, in the order that breaks ties."""

from explorer.passes.config.transformations import transformations_config
from explorer.passes.library import chains, duplicates, fusions, identities
from explorer.passes.library.control_flow import decide_ifs, inline_functions
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.inference import infer_shapes
from explorer.passes.library.shape_arithmetic import simplify_shapes

STANDARD = (
    transformations_config,
    inline_functions,
    infer_shapes,
    decide_ifs,
    fold_constants,
    identities.eliminate_dropout,
    identities.eliminate_identities,
    simplify_shapes,
    chains.merge_reshapes,
    chains.merge_transposes,
    chains.merge_casts,
    chains.merge_slices,
    fusions.fuse_pad_conv,
    fusions.fuse_conv_batch_norm,
    fusions.fuse_matmul_add,
    fusions.fuse_layer_norm,
    fusions.fuse_gelu,
    duplicates.merge_duplicate_constants,
    duplicates.eliminate_common_subexpressions,
    eliminate_dead_code,
)
