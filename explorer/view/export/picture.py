"""What a still picture shows: which group, and which of those inside it are open."""

from itertools import takewhile

from explorer.ir.provenance import Scope, name_scope, path_scope
from explorer.support.errors import ExplorerError
from explorer.view.frame import Frame
from explorer.view.layout.groups import Group
from explorer.view.layout.scenes import all_groups

_MOST_SUGGESTED = 6


def find_group(frame: Frame, name: str) -> Group:
    """By the end of its scope, as in `encoder/layer.0` or `layer.0`."""
    wanted = path_scope(name)
    titles = []
    for group in all_groups(frame):
        scope = frame.outline.scopes[group.members[0]][: group.depth] if group.kind == "scope" else ()
        if (group.key and group.title == name) or (scope and wanted and _is_named(group, scope, wanted)):
            return group
        titles += ["/".join(scope)] if scope else []
    scopes = (name_scope(node.name) or () for node in frame.after.nodes)
    if wanted and any(scope[: len(wanted)] == wanted for scope in scopes):
        return frame.root  # It holds nearly everything, or too little, to have a frame of its own.
    known = f"it has {', '.join(titles[:_MOST_SUGGESTED])}" if titles else "its names give no groups"
    raise ExplorerError(f"{frame.after.header.title} has no group '{name}'; {known}")


def _is_named(group: Group, scope: Scope, wanted: Scope) -> bool:
    if len(wanted) <= len(scope):
        return scope[-len(wanted) :] == wanted
    if wanted[-len(scope) :] != scope:
        return False
    # Scopes lack the outer levels that hold nearly everything, which the nodes' own names still have.
    spelt = (name_scope(group.outline.name(item)) or () for item in group.members if item >= 0)
    return any(full[at : at + len(wanted)] == wanted for full in spelt for at in range(len(full)))


def open_groups(frame: Frame, top: Group, depth: int | None = None) -> set[str]:
    """The keys of the groups at most `depth` levels below `top`, or of all."""
    groups = all_groups(frame, top)
    if depth is not None:
        groups = takewhile(lambda group: group.key.count("/") <= top.key.count("/") + depth, groups)
    return {group.key for group in groups}
