"""A drawing as a PNG."""

import math
import sys

from explorer.support.errors import ExplorerError
from explorer.view.export.svg import Drawing

# What image viewers will open.
_MOST_PIXELS = 60e6
_LONGEST_SIDE = 32_000
_LEAST_ZOOM = 0.4


def png_zoom(drawing: Drawing) -> float:
    _, width, height = drawing
    return min(2, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height))


def png_bytes(drawing: Drawing) -> bytes:
    (svg, width, height), zoom = drawing, png_zoom(drawing)
    if zoom < _LEAST_ZOOM:
        raise ExplorerError(
            f"{width:,} × {height:,} pixels is too large for a PNG: open fewer groups, or use SVG"
        )
    # Two bindings of one renderer. The faster has no wheels for Python 3.15.
    if sys.version_info >= (3, 15):
        from resvg_py import svg_to_bytes

        return svg_to_bytes(svg, zoom=zoom)
    from resvg import render, usvg

    options = usvg.Options.default()
    options.load_system_fonts()
    size = math.floor(width * zoom), math.floor(height * zoom)
    return render(usvg.Tree.from_str(svg, options), (zoom, 0, 0, 0, zoom, 0), bg_size=size)
