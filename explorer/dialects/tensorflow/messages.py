"""The protobuf messages of TensorFlow's files. `tests/dialects/descriptors.py` compiles them."""

from pathlib import Path
from typing import Any, TypeAlias

from explorer.dialects.schemas import load_messages

Message: TypeAlias = Any

messages = load_messages(Path(__file__).with_name("descriptors.binpb"))
POOL = messages.GraphDef.DESCRIPTOR.file.pool
