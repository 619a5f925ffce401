"""A format's protobuf messages from its compiled descriptors, so that reading it needs no framework."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def load_messages(descriptors: Path) -> Any:
    """A class for each top-level message of a FileDescriptorSet, as attributes."""
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptors.read_bytes()).file
    # A pool of its own: the framework may have put the same names in the default one.
    classes = message_factory.GetMessages(files, descriptor_pool.DescriptorPool())
    return SimpleNamespace(**{each.DESCRIPTOR.name: each for each in classes.values()})
