"""What the kernel of a model's own tab runs."""

from pathlib import Path
from typing import Any

from IPython.core.getipython import get_ipython

from explorer.api.opening import explore
from explorer.api.session import Session

_shown: dict[tuple[int, int, int] | None, Session] = {}  # At most one, by the state of its file.


def open_requested() -> None:
    """Open the file that the request's metadata names, and publish the id of its widget."""
    shell: Any = get_ipython()
    session = _session_of(Path.cwd() / shell.parent_header["metadata"]["file"])
    shell.display_pub.publish({}, {"widget": session.widget.model_id})


def _session_of(path: Path) -> Session:
    """The same after a reload of the page, unless the file has changed."""
    status = path.stat() if path.exists() else None
    state = status and (status.st_ino, status.st_size, status.st_mtime_ns)
    if state not in _shown:
        while _shown:
            _shown.popitem()[1].close()
        _shown[state] = explore(path)
    return _shown[state]
