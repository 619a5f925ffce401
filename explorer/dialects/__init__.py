"""One package a format, and what they share."""

TEXT_PROTO_SUFFIXES = (".pbtxt", ".prototxt", ".textproto", ".txtpb")
