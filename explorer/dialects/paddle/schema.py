"""The protobuf messages of Paddle's files. `tests/dialects/descriptors.py` compiles them."""

from pathlib import Path

from explorer.dialects.schemas import load_messages

messages = load_messages(Path(__file__).with_name("descriptors.binpb"))
VarType = messages.VarType
