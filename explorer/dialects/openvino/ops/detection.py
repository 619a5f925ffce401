"""Rows for the ops of object detectors."""

import numpy as np

from explorer.dialects.openvino.ops.rows import named_type, own, row
from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32
from explorer.ops.meaning import Attribute, Meaning
from explorer.ops.op import Each, Op, Rule
from explorer.ops.reshaping import SPACE_TO_DEPTH
from explorer.ops.windows import REGION_POOL

_OUTPUT_TYPE = named_type("output_type", "i64")


def _suppressed(op: Op) -> Each:
    count = op.fresh()
    return Each([[count, 3], [count, 3], [1]])


def _suppressed_by_class(op: Op) -> Each:
    count = op.fresh()
    batch = op.shape(2, 1)[0] if op.has(2) else op.shape(0, 3)[0]
    return Each([[count, 6], [count, 1], [batch]])


def _position_sensitive(op: Op) -> list[Dim]:
    return [op.shape(1, 2)[0], op.dim("output_dim"), op.dim("group_size"), op.dim("group_size")]


def _proposal(op: Op) -> Each:
    count = op.shape(0, 4)[0] * op.dim("post_nms_topn")
    return Each([[count, 5], [count]])


def _generated_proposals(op: Op) -> Each:
    count = op.fresh()
    return Each([[count, 4], [count], op.shape(0, 2)[:1]])


def _detections(op: Op) -> list[Dim]:
    batch, kept, top = op.shape(0, 2)[0], op.ints("keep_top_k")[0], op.integer("top_k")
    if kept > 0:
        return [1, 1, batch * kept, 7]
    scores = op.shape(1, 2)[1]  # One for each prior box and class.
    if top <= 0 or kept != -1:
        return [1, 1, batch * scores, 7]
    return [1, 1, batch * top * (op.param("num_classes") or dims.UNKNOWN_DIM), 7]


def _region_yolo(op: Op) -> list[Dim]:
    shape = op.shape(0, 4)
    if not op.param("do_softmax"):
        return [shape[0], (op.dim("classes") + op.dim("coords") + 1) * len(op.dims("mask")), *shape[2:]]
    first, last = op.axis(4), op.axis(4, "end_axis")
    return [*shape[:first], dims.product(shape[first : last + 1]), *shape[last + 1 :]]


def _priors(op: Op, each: int) -> list[Dim]:
    return [2, 4 * each * dims.product(op.dims("output_size"))]


def _prior_box(op: Op) -> list[Dim]:
    if op.dims("fixed_size") or op.dims("density"):
        return [2, dims.UNKNOWN_DIM]
    given = [float(ratio) for ratio in op.node.attrs.get("aspect_ratio", ())]
    flipped = [1 / ratio for ratio in given] if op.param("flip") else []
    ratios = len({round(ratio, 6) for ratio in (1.0, *given, *flipped)})
    smallest, largest = len(op.dims("min_size")), len(op.dims("max_size"))
    if op.node.attrs.get("scale_all_sizes", True):
        return _priors(op, ratios * smallest + largest)
    return _priors(op, ratios + smallest - 1)


def _selection(rule: Rule, ports: str, *dtypes: int | str | np.dtype[np.float32]) -> Meaning:
    return own("data", rule, ports, *dtypes, index=_OUTPUT_TYPE).but(sized_by_data=True)


_SUPPRESSION = "boxes scores max_output_boxes_per_class iou_threshold score_threshold soft_nms_sigma"
_DETECTRON = "DetectionOutput GenerateProposalsSingleImage PriorGridGenerator ROIFeatureExtractor TopKROIs"
_ALIGN = row(
    REGION_POOL, "data rois batch_indices", height=Attribute("pooled_h"), width=Attribute("pooled_w")
)
_POSITION_SENSITIVE = own("pool", _position_sensitive, "data rois offsets")

ROWS: dict[str, Meaning] = {
    "NonMaxSuppression": _selection(lambda op: [dims.UNKNOWN_DIM, 3], _SUPPRESSION, "index"),
    "NonMaxSuppression-5": _selection(_suppressed, _SUPPRESSION, "index", FLOAT32, "index"),
    "NMSRotated": _selection(_suppressed, _SUPPRESSION, "index", FLOAT32, "index"),
    "MatrixNms": _selection(_suppressed_by_class, "boxes scores", FLOAT32, "index"),
    "MulticlassNms": _selection(_suppressed_by_class, "boxes scores roisnum", 0, "index"),
    "GenerateProposals": _selection(
        _generated_proposals, "im_info anchors deltas scores", 0, 0, "index"
    ).reading(index=named_type("roi_num_type", "i64")),
    "Proposal": own("data", _proposal, "class_probs bbox_deltas image_shape"),
    "DetectionOutput": own(
        "data", _detections, "box_logits class_preds proposals aux_class_preds aux_box_preds"
    ),
    "PriorBox": own("data", _prior_box, "output_size= image_size", FLOAT32),
    "PriorBoxClustered": own(
        "data", lambda op: _priors(op, len(op.dims("width"))), "output_size= image_size", FLOAT32
    ),
    "ROIAlign": _ALIGN,
    "ROIAlignRotated": _ALIGN,
    "ROIPooling": _ALIGN.but(inputs=("data", "rois")),
    "PSROIPooling": _POSITION_SENSITIVE,
    "DeformablePSROIPooling": _POSITION_SENSITIVE,
    "RegionYolo": own("layer", _region_yolo, "data"),
    "ReorgYolo": own("layout", SPACE_TO_DEPTH.rule, "data", blocksize=lambda op: op.dims("stride")[0]),
    **{f"ExperimentalDetectron{name}": own("data", None, "") for name in _DETECTRON.split()},
}
