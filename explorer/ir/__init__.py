"""The immutable IR. It knows no file format."""
