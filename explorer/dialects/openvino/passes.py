"""The passes for OpenVINO graphs."""

from explorer.dialects.openvino.low_latency import low_latency
from explorer.passes.library.standard import STANDARD
from explorer.passes.stateful import make_stateful, make_stateless

# OpenVINO has no functions, no Dropout and no Gemm.
DEFAULT = tuple(
    each for each in STANDARD if each.name not in ("inline_functions", "eliminate_dropout", "fuse_matmul_add")
)
OTHERS = (make_stateful, make_stateless, low_latency)
