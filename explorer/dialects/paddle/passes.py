"""The passes for Paddle graphs."""

from explorer.dialects.paddle.fusions import fuse_bias_batch_norm, fuse_fc
from explorer.dialects.paddle.inference_mode import is_test, simplify_dropout
from explorer.passes.config.transformations import transformations_config
from explorer.passes.library.convolutions import fuse_conv_batch_norm
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.inference import infer_shapes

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
