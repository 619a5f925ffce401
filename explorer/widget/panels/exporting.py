"""The export menu."""

import base64

from explorer.view.export.svg import Theme
from explorer.widget.panels.jobs import command
from explorer.widget.viewer import Viewer


@command
def download(viewer: Viewer, suffix: str, before: int, after: int, opened: list[str], theme: Theme) -> str:
    """The file in base64. A picture has the groups open that the page has."""
    from explorer.widget.export import picture_bytes
    from explorer.widget.page import page_html

    if suffix == ".html":
        return base64.b64encode(page_html(viewer.session).encode()).decode()
    with viewer.lock:
        frame = viewer.frame(viewer.graph(after), viewer.graph(before))
        return base64.b64encode(
            picture_bytes(viewer.session, frame, frame.root, set(opened), suffix, theme)
        ).decode()
