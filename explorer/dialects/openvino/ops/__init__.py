"""What OpenVINO's ops mean. An op of an extension or of a plugin's own opset has no row."""

from explorer.dialects.openvino.ops import arithmetic, control, detection, layers, movement
from explorer.ir.records import OpKind
from explorer.ops.meaning import Meaning

# A row is keyed by the op's name, with `-N` if it holds only from opset N on.
_ROWS = arithmetic.ROWS | movement.ROWS | layers.ROWS | detection.ROWS | control.ROWS
NAMES = sorted({name.partition("-")[0] for name in _ROWS})
_NEWEST_OPSET = 17
# OpenVINO looks names up without regard to case, and files spell some both ways: ReLU, Relu.
_BY_NAME = {name.lower(): row for name, row in _ROWS.items()}


def meaning(kind: OpKind) -> Meaning | None:
    if not 0 < kind.version <= _NEWEST_OPSET:
        return None
    name = kind.name.lower()
    keys = [*(f"{name}-{version}" for version in range(kind.version, 0, -1)), name]
    return next((_BY_NAME[key] for key in keys if key in _BY_NAME), None)
