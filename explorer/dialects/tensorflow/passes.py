"""The passes for TensorFlow graphs. The default pipeline makes a graph canonical, in three phases."""

from dataclasses import replace

from explorer.dialects.tensorflow import canonicalizers, freezing, simplifications
from explorer.dialects.tensorflow.canonical.passes import DEFAULT as CLEAN_UP
from explorer.dialects.tensorflow.canonical.passes import in_phase
from explorer.dialects.tensorflow.canonicalization import canonicalize_outputs
from explorer.passes.base import Phase
from explorer.passes.config.transformations import transformations_config
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.folding import fold_constants
from explorer.passes.library.identities import eliminate_identities
from explorer.passes.library.inference import infer_shapes
from explorer.passes.library.standard import STANDARD

SIMPLIFY = in_phase(
    Phase("simplify", "saturate"),
    "Front",
    freezing.inline_calls,
    freezing.remove_idle_control_edges,
    infer_shapes,
    eliminate_identities,  # First: a frozen graph reads each weight through one, and folding it is a copy.
    fold_constants,
    simplifications.resolve_fused_batch_norm,
    simplifications.fuse_binary_into_producer,
    simplifications.resolve_reshape_wildcards,
    simplifications.resolve_squared_difference,
    simplifications.split_squeeze_from_reductions,
    replace(eliminate_dead_code, name="remove_dead_nodes"),  # A default pipeline holds each name once.
)
CANONICALIZE = (
    *in_phase(Phase("canonicalize", "restart", 2 * len(canonicalizers.ALL)), "Middle", *canonicalizers.ALL),
    canonicalize_outputs.within(Phase("canonicalize")),
)

DEFAULT = (transformations_config, *SIMPLIFY, *CANONICALIZE, *CLEAN_UP)
OTHERS = (freezing.freeze_graph, *STANDARD)
