"""A canonical graph has no format of its own: it is saved as ONNX or as a GraphDef, by the file's suffix."""

from explorer.dialects.tensorflow.writer import write_file

__all__ = ["write_file"]
