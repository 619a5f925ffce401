"""The passes for ONNX graphs."""

from explorer.passes.library.standard import STANDARD
from explorer.passes.stateful import make_stateful, make_stateless

DEFAULT = STANDARD
OTHERS = (make_stateful, make_stateless)
