"""The passes for canonical graphs: the last of TensorFlow's three phases."""

from dataclasses import replace
from typing import Literal

from explorer.dialects.tensorflow.canonical import clean_up
from explorer.passes.base import Pass, Phase
from explorer.passes.library.dead_code import eliminate_dead_code
from explorer.passes.library.duplicates import eliminate_common_subexpressions, merge_duplicate_constants
from explorer.passes.library.inference import infer_shapes


def in_phase(phase: Phase, stage: Literal["Front", "Middle", "Back"], *passes: Pass) -> tuple[Pass, ...]:
    """The passes in this order, whatever they declare for other pipelines."""
    return tuple(replace(each, phase=phase, stage=stage, run_after=(), run_before=()) for each in passes)


DEFAULT = in_phase(
    Phase("clean up", "saturate"),
    "Back",
    eliminate_dead_code,
    clean_up.fold_canonical_constants,
    clean_up.move_decodes,
    clean_up.cancel_encode_decode,
    clean_up.remove_forwards,
    clean_up.drop_redundant_reshapes,
)
OTHERS = (infer_shapes, merge_duplicate_constants, eliminate_common_subexpressions)
