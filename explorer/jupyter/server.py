"""A server extension that tells JupyterLab's page which files are models."""

from mimetypes import MimeTypes
from typing import Any

from explorer.plugins.dialect import installed_dialects

# Like those with a registered media type, these are mostly not models.
_GENERIC = {".meta", ".pbtxt", ".prototxt", ".textproto", ".txtpb", ".yaml", ".yml"}


def model_suffixes() -> dict[str, list[str]]:
    """A double click opens those that are `own`. The `generic` ones are only offered under Open With."""
    suffixes = {suffix for each in installed_dialects() for suffix in each.suffixes + each.other_suffixes}
    generic = suffixes & _GENERIC.union(*MimeTypes().types_map)
    logs = {suffix for each in installed_dialects() for suffix in each.dump_suffixes} - suffixes
    return {"own": sorted(suffixes - generic), "generic": sorted(generic | logs)}


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    server.web_app.settings.setdefault("page_config_data", {})["irExplorerSuffixes"] = model_suffixes()
