"""Writing a session as an interactive page or a still picture."""

import os
from collections.abc import Collection
from functools import partial
from numbers import Integral
from typing import Any

from explorer.session.excerpt import excerpt
from explorer.session.history import History
from explorer.support.arguments import expect, user_path, whole_number
from explorer.support.errors import ExplorerError
from explorer.support.saving import replacing
from explorer.view.export.colours import Palette, Theme
from explorer.view.export.dot import draw_dot
from explorer.view.export.picture import all_open, find_group, open_groups
from explorer.view.export.svg import Drawing, draw_svg, png_bytes, png_zoom
from explorer.view.frame import Frame
from explorer.view.layout.groups import Group
from explorer.view.layout.scenes import first_scenes
from explorer.widget.page import page_html
from explorer.widget.still import held_state, step_overlay

_PICTURE_OPTIONS = ("step", "diff", "group", "depth", "theme", "overlay", "fold_qdq", "left_to_right")
_OPTIONS = {
    ".html": ("weights", "left_to_right", "steps"),
    **dict.fromkeys((".svg", ".png", ".dot"), _PICTURE_OPTIONS),
}
_SYNONYMS = {".htm": ".html", ".gv": ".dot"}
# Unless told a depth, a picture opens every group while it has this few boxes, and a PNG this much zoom.
_ALL_OPEN_UP_TO = 1000
_READABLE_ZOOM = 0.7


def export(session: History, path: str | os.PathLike[str], **options: Any) -> None:
    """The format follows the suffix.

    A page takes `weights=True`, to include large constants, and `steps`, a range of indexes.
    A picture takes `step` (an index; the current one by default), `diff` (True for what the step changed, or
    the index of the step to compare with), `group` (a scope such as "encoder/layer.0"), `depth` (how many
    levels of groups to open), `theme`, and `overlay` (a name such as "flops" or "errors", or False; by
    default the step's latest measurement).
    Both take `left_to_right=True`.
    With `fold_qdq`, it draws pairs that quantise and dequantise as edges.
    """
    target = user_path(path)
    suffix = _SYNONYMS.get(target.suffix.lower(), target.suffix.lower())
    if suffix not in _OPTIONS:
        raise ExplorerError(f"{target}: cannot export to this kind of file; use {', '.join(_OPTIONS)}")
    if strange := sorted(options.keys() - _OPTIONS[suffix]):
        raise ExplorerError(
            f"{target}: '{strange[0]}' is no option for {suffix}; it takes {', '.join(_OPTIONS[suffix])}"
        )
    expect(options.get("left_to_right", False), bool, "left_to_right is True or False")
    if (steps := options.pop("steps", None)) is not None:
        session = excerpt(session, steps)
    try:
        with replacing(target) as (file,):
            if suffix == ".html":
                file.write(page_html(session, **options).encode())
            else:
                file.write(_picture(session, suffix, **options))
    except OSError as error:
        raise ExplorerError(f"{target}: cannot be written: {error.strerror or error}") from error


def _picture(
    session: History,
    suffix: str,
    step: int | None = None,
    diff: bool | int = False,
    group: str | None = None,
    depth: int | None = None,
    theme: Theme = "light",
    overlay: str | bool | None = True,
    left_to_right: bool = False,
    fold_qdq: bool = False,
) -> bytes:
    if theme not in ("light", "dark"):
        raise ExplorerError(f"there is no theme '{theme}': choose light or dark")
    expect(step, Integral | None, "step is an index")
    expect(diff, Integral, "diff is True, False or the index of a step")
    expect(group, str | None, "a group is named by text")
    expect(overlay, str | bool | None, "an overlay is named by text")
    depth = None if depth is None else whole_number(depth, "depth")
    index = session.index if step is None else step
    base = index if diff is False else diff
    change = session.step_at(index).diff if diff is True else session.diff(base, index)
    frame = Frame(change.after, change.before, folds=bool(fold_qdq))
    palette = Palette(theme, step_overlay(session.steps[index], overlay))
    top = frame.root if group is None else find_group(frame, group)
    if depth is not None or suffix == ".dot":
        return picture_bytes(
            session, frame, top, open_groups(frame, top, depth), suffix, palette, left_to_right
        )
    draw = partial(
        draw_svg, frame, top, state=held_state(session, frame), palette=palette, sideways=left_to_right
    )
    drawing = draw(opened) if (opened := all_open(frame, top, _ALL_OPEN_UP_TO)) else None
    if drawing is None or (suffix == ".png" and png_zoom(drawing) < _READABLE_ZOOM):
        drawing = draw(first_scenes(frame, top))
    return _saved(drawing, suffix)


def picture_bytes(
    session: History,
    frame: Frame,
    top: Group,
    opened: Collection[str],
    suffix: str,
    palette: Palette,
    sideways: bool,
) -> bytes:
    if suffix == ".dot":
        return str(draw_dot(frame, top, opened, palette, sideways).source).encode()
    return _saved(draw_svg(frame, top, opened, held_state(session, frame), palette, sideways), suffix)


def _saved(drawing: Drawing, suffix: str) -> bytes:
    return png_bytes(drawing) if suffix == ".png" else drawing.svg.encode()
