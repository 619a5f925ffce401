"""One package a format. Importing this module registers them all, without importing any."""

from explorer.ir.plugins import Dialect, register_dialect

TEXT_PROTO_SUFFIXES = (".pbtxt", ".prototxt", ".textproto", ".txtpb")

register_dialect(
    Dialect(
        "onnx",
        "ONNX",
        f"{__name__}.onnx",
        (".onnx",),
        ("onnx",),
        (".ort", ".onnxtxt", ".onnxtext", ".onnxjson", ".json", ".pb", *TEXT_PROTO_SUFFIXES),
    )
)
register_dialect(Dialect("openvino", "OpenVINO IR", f"{__name__}.openvino", (".xml",), ("openvino",)))
register_dialect(
    Dialect(
        "tensorflow",
        "TensorFlow",
        f"{__name__}.tensorflow",
        (".pb", ".pbtxt", ".meta"),
        ("tensorflow",),
        TEXT_PROTO_SUFFIXES,
    )
)
register_dialect(Dialect("canonical", "Canonical", f"{__name__}.tensorflow.canonical"))
register_dialect(Dialect("paddle", "Paddle", f"{__name__}.paddle", (".pdmodel", "__model__", ".json")))
