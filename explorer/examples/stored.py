"""Models that only another tool can make, kept as that tool wrote them."""

from pathlib import Path

from explorer.support.errors import UnknownNameError

FOLDER = Path(__file__).with_name("files")


def path(name: str) -> Path:
    """Where the example file of this name is, such as "spotter.pt2"."""
    names = sorted(each.name for each in FOLDER.iterdir())
    if name not in names:
        raise UnknownNameError(f"there is no example file {name!r}; the files: {', '.join(names)}")
    return FOLDER / name
