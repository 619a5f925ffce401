import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from explorer.dialects.paddle.schema import messages
from tests.dialects.descriptors import MODULES, compiled, nested, stored_at


def fields(descriptors):
    return {
        (name, field.number): (field.type, field.label)
        for file in descriptors.file
        for name, message in nested(file.package, file.message_type)
        for field in message.field
    }


FRAMEWORKS = {**{name: name for name in MODULES}, "hlo": "mlir"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.framework(each)) for name, each in FRAMEWORKS.items()]
)
def test_the_stored_descriptors_agree_with_the_framework(name):
    ours, theirs = fields(FileDescriptorSet.FromString(stored_at(name).read_bytes())), fields(compiled(name))
    shared = ours.keys() & theirs.keys()  # Its release may be older or newer.
    assert len(shared) > 0.8 * len(ours)
    assert {key: ours[key] for key in shared} == {key: theirs[key] for key in shared}


def test_a_code_that_paddle_adds_later_is_not_read_as_another():
    assert messages.VarType.TensorDesc.FromString(b"\x08\x63").data_type == 99
