"""Writes a dialect's descriptors.binpb from the installed framework.

python -m tests.dialects.descriptors tensorflow|paddle|hlo
"""

import mmap
import sys
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.internal.decoder import _DecodeVarint

MODULES = {
    "tensorflow": ["tensorflow.core.protobuf.saved_model_pb2", "tensorflow.core.protobuf.tensor_bundle_pb2"],
    "paddle": ["paddle.base.proto.framework_pb2"],
}


def stored_at(dialect):
    return Path(__file__).parents[2] / "explorer" / "dialects" / dialect / "descriptors.binpb"


def compiled(dialect):
    """The framework's files, each after those that it imports."""
    if dialect == "hlo":
        return inside_jaxlib("xla/service/hlo.proto")
    found = FileDescriptorSet()

    def add(file):
        if all(each.name != file.name for each in found.file):
            for imported in file.dependencies:
                add(imported)
            found.file.add().ParseFromString(file.serialized_pb)

    for module in MODULES[dialect]:
        add(import_module(module).DESCRIPTOR)
    for file in found.file:
        for _, message in nested(file.package, file.message_type):
            loosen(message, has_closed_enums=file.syntax in ("", "proto2"))
    return found


def inside_jaxlib(name):
    """jaxlib has no generated Python, but its library holds each descriptor, which ends at a zero byte."""
    found = FileDescriptorSet()
    (library,) = Path(import_module("jaxlib").__file__).parent.glob("libjax_common.*")

    def add(name):
        if all(each.name != name for each in found.file):
            start = end = data.find(b"\n%c%s\x12" % (len(name), name.encode()))
            while data[end] & 7 == 2:
                end = sum(_DecodeVarint(data, end + 1))
            file = FileDescriptorProto.FromString(data[start:end])
            for imported in file.dependency:
                add(imported)
            found.file.append(file)

    with library.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        add(name)
    return found


def nested(scope, messages):
    for message in messages:
        yield f"{scope}.{message.name}", message
        yield from nested(f"{scope}.{message.name}", message.nested_type)


def loosen(message, has_closed_enums):
    """None of these changes the bytes of a file."""
    if message.options.map_entry:  # As a list of entries, a map keeps the file's order.
        message.ClearField("options")
    for field in message.field:
        if field.label == Field.LABEL_REQUIRED:  # A file that lacks one can still be shown and saved.
            field.label = Field.LABEL_OPTIONAL
        if field.type == Field.TYPE_ENUM and has_closed_enums:  # A newer code would read as the first.
            field.type = Field.TYPE_INT32
            field.ClearField("type_name")


if __name__ == "__main__":
    stored_at(sys.argv[1]).write_bytes(compiled(sys.argv[1]).SerializeToString())
