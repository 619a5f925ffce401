"""The export menu."""

import base64

from explorer.session.measurements import Overlay
from explorer.view.export.colours import Palette, Theme
from explorer.widget.messages import ShownOverlay
from explorer.widget.protocol import request
from explorer.widget.viewer import Viewer


@request("command")
def download(
    viewer: Viewer,
    suffix: str,
    before: int,
    after: int,
    opened: list[str],
    theme: Theme,
    overlay: ShownOverlay | None = None,
    weights: bool = False,
    sideways: bool = False,
) -> str:
    """The file in base64. A picture has the open groups, the overlay and the direction that the page has."""
    from explorer.widget.export import picture_bytes
    from explorer.widget.page import page_html

    if suffix == ".html":
        return base64.b64encode(page_html(viewer.session, weights, sideways).encode()).decode()
    with viewer.lock:
        frame = viewer.frame(before, after)
        shown = None
        if overlay:
            amounts = dict(zip(overlay.nodes, overlay.amounts, strict=True))
            shown = Overlay(
                overlay.title, amounts, overlay.unit, overlay.combine, overlay.sizes, overlay.unknown
            )
        picture = picture_bytes(
            viewer.session, frame, frame.root, set(opened), suffix, Palette(theme, shown), sideways
        )
    return base64.b64encode(picture).decode()
