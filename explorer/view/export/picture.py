"""What a still picture shows: which group, and which of those inside it are open."""

from collections.abc import Collection, Iterator
from itertools import takewhile

from explorer.ir.provenance import Scope, name_scope, path_scope
from explorer.ops.places import place_of
from explorer.support.errors import ExplorerError
from explorer.view.frame import Frame
from explorer.view.layout.boxes import Box, group_box, item_box
from explorer.view.layout.groups import Group
from explorer.view.layout.modules import class_title
from explorer.view.layout.scenes import all_groups

_MOST_SUGGESTED = 6


def find_group(frame: Frame, name: str) -> Group:
    """By the end of its scope, as in `encoder/layer.0`, `encoder.layer.0` or `layer.0`, or by its class."""
    wanted = path_scope(name)
    titles, of_class = [], []
    for group in _needed_first(frame):
        if any(wanted and scope[-len(wanted) :] == wanted for scope in _scopes(group)):
            return group
        if group.key and group.title == name:
            return group
        if group.module and name in (group.module.class_name, class_title(group.module)):
            of_class.append(group)
        titles += ["/".join(scope) for scope in _scopes(group)[:1]]
    if of_class:
        return of_class[0]
    if inside := [
        n.id for n in frame.after.nodes if wanted and _holds(place_of(frame.after, n).scope, wanted)
    ]:
        # It has no frame of its own: it holds nearly everything or too little, or it is a list.
        return _innermost_around(frame.root, set(inside))
    known = f"it has {', '.join(titles[:_MOST_SUGGESTED])}" if titles else "its names give no groups"
    raise ExplorerError(f"{frame.after.header.title} has no group '{name}'; {known}")


def _needed_first(frame: Frame) -> Iterator[Group]:
    aside: list[Group] = []
    for group in all_groups(frame):
        if group.is_aside:
            aside.append(group)
        else:
            yield group
    yield from aside


def _scopes(group: Group) -> list[Scope]:
    """As it is drawn, and in full: the picture lacks the outer levels that hold nearly everything."""
    if group.kind != "scope":
        return []
    if group.module is not None:
        return [path_scope(group.module.path)]
    outline = group.outline
    drawn = outline.scopes[group.members[0]][: group.depth]
    spelt = {name_scope(outline.name(item)) or () for item in group.members if item >= 0}
    return [
        drawn,
        *(
            full[: at + 1]
            for full in spelt
            for at in range(len(full))
            if full[: at + 1][-len(drawn) :] == drawn
        ),
    ]


def _holds(scope: Scope, wanted: Scope) -> bool:
    """The last level that is wanted may be a list, as `layers` is of `layers.3`."""
    return any(
        scope[at - len(wanted) + 1 : at] == wanted[:-1] and f"{level}.".startswith(f"{wanted[-1]}.")
        for at, level in enumerate(scope)
        if at + 1 >= len(wanted)
    )


def _innermost_around(group: Group, nodes: set[int]) -> Group:
    outline = group.outline
    nodes = (nodes & outline.wiring.links.keys()) - outline.wiring.presentation.aside.keys()
    while nodes:
        around = (each for each in group.subgroups.values() if nodes.issubset(outline.contents(each.members)))
        if (inner := next(around, None)) is None:
            break
        group = inner
    return group


def all_open(frame: Frame, top: Group, most: int) -> set[str] | None:
    """The keys of all groups but those that are set aside. None if they hold more than `most` boxes."""
    if len(top.members) > most and not frame.outline.wiring.presentation.aside:
        return None
    groups, boxes = [top], 0
    for group in groups:
        if (boxes := boxes + len(group.children) - len(group.subgroups)) > most:
            return None
        groups += [each for each in group.subgroups.values() if top.is_aside or not each.is_aside]
    return {group.key for group in groups}


def closed_boxes(frame: Frame, top: Group, opened: Collection[str]) -> Iterator[Box]:
    groups = [top]
    for group in groups:
        groups += [inner for key, inner in group.subgroups.items() if key in opened]
        for child in group.children:
            if not isinstance(child, Group):
                yield item_box(frame, child, group.depth)
            elif child.key not in opened:
                yield group_box(frame, child)


def open_groups(frame: Frame, top: Group, depth: int | None = None) -> set[str]:
    """The keys of the groups at most `depth` levels below `top`, or of all."""
    groups = all_groups(frame, top)
    if depth is not None:
        groups = takewhile(lambda group: group.key.count("/") <= top.key.count("/") + depth, groups)
    return {group.key for group in groups}
