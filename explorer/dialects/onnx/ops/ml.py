"""The operators of ai.onnx.ml: those of scikit-learn, LightGBM and XGBoost models.

The specification leaves many shapes open. These are onnxruntime's.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from explorer.ir import dims
from explorer.ir.dims import Dim
from explorer.ir.dtypes import FLOAT32, INT64, STRING, DType, dtype_name
from explorer.ir.types import Shape, Type
from explorer.ops import costs
from explorer.ops.elementwise import same_shape
from explorer.ops.meaning import Category, Meaning, Trait
from explorer.ops.op import Conflict, Each, Op, Rule, Undecided, agree


def _rows(op: Op) -> Dim:
    """A vector is one row."""
    shape = op.fact().type.shape
    if shape is None:
        return op.fresh()
    if not shape:
        raise Conflict("needs rows of features, not a scalar", 0)
    return 1 if len(shape) == 1 else shape[0]


def _listed(op: Op, *names: str) -> int:
    """The length of the first of these lists that the node has."""
    count = next(filter(None, (len(op.dims(name)) for name in names)), 0)
    if not count:
        raise Conflict(f"needs {' or '.join(map(repr, names))}")
    return count


def _classes(op: Op) -> int:
    return _listed(op, "classlabels_strings", "classlabels_int64s", "classlabels_ints")


def _label_type(op: Op) -> DType:
    return STRING if op.param("classlabels_strings") else INT64


def _linear_scores(op: Op) -> int:
    """One function that tells two classes apart gives a score for each."""
    functions = len(op.dims("intercepts"))
    return _classes(op) if not functions or (functions == 1 and _classes(op) == 2) else functions


def _check_features(op: Op, vectors: int, functions: int) -> None:
    """Of a support vector machine. Linear models and trees run on rows of other lengths too."""
    count = (
        len(op.dims("support_vectors")) // vectors if vectors else len(op.dims("coefficients")) // functions
    )
    if (shape := op.fact().type.shape) and len(shape) <= 2:
        agree(shape[-1], count, "its features and its vectors", 0)


def _svm_regression(op: Op) -> list[Dim]:
    _check_features(op, op.param("n_supports") or 0, 1)
    return [_rows(op), 1]


def _svm_scores(op: Op) -> int:
    """Support vectors without probabilities give a score for each pair of classes."""
    classes, vectors = _classes(op), sum(op.ints("vectors_per_class"))
    _check_features(op, vectors, classes)
    if not vectors or op.param("prob_a"):
        return classes
    return max(classes * (classes - 1) // 2, 2)


def _classifier(scores: Callable[[Op], int]) -> Meaning:
    def rule(op: Op) -> Each:
        rows = _rows(op)
        return Each([[rows], [rows, scores(op)]])

    return _op("layer", rule, "labels", FLOAT32).reading(labels=_label_type)


def _regression(op: Op) -> list[Dim]:
    return [_rows(op), op.param("n_targets") or op.param("targets") or 1]


def _extracted(op: Op) -> list[Dim]:
    shape, picks = op.shape(), op.fact(1).type.shape
    if not shape:
        raise Conflict("cannot pick from a scalar", 0)
    return [*(shape[:-1] or [1]), dims.UNKNOWN_DIM if picks is None else dims.product(picks)]


def _scaled(op: Op) -> Sequence[Dim]:
    shape, count = op.shape(), len(op.dims("scale"))
    if count > 1 and shape:
        agree(shape[min(1, len(shape) - 1)], count, "its features and its scales", 0)
    return shape


def _encoded_type(op: Op) -> DType | None:
    if (tensor := op.node.attrs.get("values_tensor")) is not None:
        dtype: DType = tensor.dtype
        return dtype
    lists = {"values_strings": STRING, "values_int64s": INT64, "values_floats": FLOAT32}
    return next((dtype for name, dtype in lists.items() if name in op.node.attrs), None) or _other_type(op)


def _other_type(op: Op) -> DType:
    """Of a mapping between strings and numbers, which goes either way."""
    dtype = op.dtype()
    if dtype is None:
        raise Undecided
    return INT64 if dtype.hasobject else STRING


def _cast_type(op: Op) -> DType | None:
    return {"TO_FLOAT": FLOAT32, "TO_INT64": INT64, "TO_STRING": STRING}.get(
        op.param("cast_to") or "TO_FLOAT"
    )


def _cast_map(op: Op) -> list[Dim]:
    return [1, op.param("max_map") or 1 if op.param("map_form") == "SPARSE" else dims.UNKNOWN_DIM]


def _zip_map(op: Op) -> Type:
    if shape := op.fact().type.shape:
        agree(shape[-1], _classes(op), "its scores and its labels", 0)
    return Type(FLOAT32, Shape(), ("sequence", f"map<{dtype_name(_label_type(op))}>"))


def _linear_flops(op: costs.Sized) -> int:
    return 2 * prod(op.input(0)[:-1]) * len(op.node.attrs["coefficients"])


def _op(category: Category, rule: Rule, *dtypes: Any) -> Meaning:
    return Meaning("", category, Trait.PURE | Trait.HAS_THRESHOLDS, rule=rule, dtypes=dtypes or (0,))


_REGRESSOR = _op("layer", _regression, FLOAT32)

OPS: dict[str, Meaning] = {
    "ArrayFeatureExtractor": _op("data", _extracted),
    "Binarizer": _op("math", same_shape),
    "CastMap": _op("data", _cast_map, "dtype").reading(dtype=_cast_type),
    "CategoryMapper": _op("data", same_shape, "dtype").reading(dtype=_other_type),
    "DictVectorizer": _op("data", lambda op: [1, _listed(op, "string_vocabulary", "int64_vocabulary")]),
    "FeatureVectorizer": _op("data", lambda op: [_rows(op), sum(op.ints("inputdimensions"))], FLOAT32),
    "Imputer": _op("math", same_shape),
    "LabelEncoder": _op("data", same_shape, "dtype").reading(dtype=_encoded_type),
    "LinearClassifier": _classifier(_linear_scores).but(flops=_linear_flops),
    "LinearRegressor": _REGRESSOR.but(flops=_linear_flops),
    "Normalizer": _op("normalization", same_shape, FLOAT32),
    "OneHotEncoder": _op(
        "data", lambda op: [*op.shape(), _listed(op, "cats_strings", "cats_int64s")], FLOAT32
    ),
    "SVMClassifier": _classifier(_svm_scores),
    "SVMRegressor": _op("layer", _svm_regression, FLOAT32),
    "Scaler": _op("normalization", _scaled, FLOAT32),
    "TreeEnsemble": _op("layer", _regression),
    "TreeEnsembleClassifier": _classifier(_classes),
    "TreeEnsembleRegressor": _REGRESSOR,
    "ZipMap": _op("data", _zip_map),
}
