"""XLA's own parser. It runs in a worker, since it aborts the process on some bad input."""

from jaxlib import xla_client


def parse(text: str) -> bytes:
    """An HloModuleProto."""
    home = getattr(xla_client, "hlo", xla_client._xla)  # Newer releases have moved it.
    return bytes(home.hlo_module_from_text(text).as_serialized_hlo_module_proto())
