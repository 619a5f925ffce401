"""XLA's protobuf messages. `tests/dialects/descriptors.py` takes them from jaxlib."""

from pathlib import Path
from typing import Any, TypeAlias

from explorer.dialects.schemas import load_messages

Message: TypeAlias = Any

messages = load_messages(Path(__file__).with_name("descriptors.binpb"))
