"""Protobuf messages described in code, so that reading a format needs neither its framework nor protoc."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def describe(
    package: str,
    messages: Mapping[str, str],
    enums: Mapping[str, Mapping[str, int]] | None = None,
    syntax: str = "proto3",
) -> Any:
    """A class for each message, as attributes. Fields that are not described survive load and save.

    A message is its fields, as in `"1 name string, 2 dims int64*, 3 text bytes|, 4 count int32|"`:
    `*` marks a repeated field and `|` a member of the message's oneof, which is named `choice`.
    """
    enums = enums or {}
    file = descriptor_pb2.FileDescriptorProto(name=f"{package}.proto", package=package, syntax=syntax)
    for name, members in enums.items():
        enum = file.enum_type.add(name=name)
        for member, code in members.items():
            enum.value.add(name=member, number=code)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, field_name, spelling in map(str.split, fields.split(",")):
            kind = spelling.rstrip("*|")
            label = _Field.LABEL_REPEATED if spelling.endswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            if kind in messages or kind in enums:
                field.type = _Field.TYPE_MESSAGE if kind in messages else _Field.TYPE_ENUM
                field.type_name = f".{package}.{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
            if spelling.endswith("|"):
                field.oneof_index = 0
        if "|" in fields:
            message.oneof_decl.add(name="choice")
    # A pool of its own: the framework may have put the same names in the default one.
    described = descriptor_pool.DescriptorPool().AddSerializedFile(file.SerializeToString())
    classes = {
        name: message_factory.GetMessageClass(described.message_types_by_name[name]) for name in messages
    }
    return SimpleNamespace(**classes)
