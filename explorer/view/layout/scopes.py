"""The scope that each box of a block is drawn in."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import chain, islice

from explorer.ir.provenance import Place, Scope, name_scope
from explorer.support.grouping import grouped
from explorer.view.layout.wiring import Item, Link

_WRAPPER_SHARE = 0.85
_TOLD_SHARE = 8  # Modules decide once one node in so many has them.
_FAMILY = 5  # The fewest like-named items that make a group.
_CROWD = 64
_LONG_LIST = 16
_SMALLEST_BLOCK = 3
_AFTER_NUMBER = re.compile(r"(?:(?<=\d)|(?<=\d[a-z]))_(?=(?:\d{1,9}_)?[A-Za-z])")
_LEADING_WORD = re.compile(r"[^\d./:\[]*")


def shared_scope(scopes: Collection[Scope]) -> Scope:
    first, last = min(scopes, default=()), max(scopes, default=())
    while last[: len(first)] != first:
        first = first[:-1]
    return first


def block_scopes(
    names: Mapping[Item, str],
    told: Mapping[Item, Place],
    terminals: Mapping[Item, str],
    links: Mapping[Item, list[Link]],
) -> dict[Item, Scope]:
    """A scope for each node and terminal of a block. `names` is in dataflow order."""
    families = _terminal_families(terminals)
    sizes = Counter(families.values())
    # Hundreds of like-named inputs are weights, and belong with their readers.
    crowd = [
        item for item in terminals if families[item] and sizes[families[item]] > _CROWD and not links[item]
    ]
    # So do the parts of one nested argument, such as `params['dense']['kernel']`, if those share a scope.
    parts = [item for item, name in terminals.items() if "[" in name and sizes[families[item]] >= _FAMILY]
    parts = [item for item in parts if not links[item]]
    # Among modules, a name such as `node_view` or `conv/WithoutBiases` tells nothing.
    by_modules = sum(bool(place.modules) for place in told.values()) * _TOLD_SHARE > len(names)
    found = dict.fromkeys(crowd + parts) | (dict.fromkeys(names) if by_modules else _named_scopes(names))
    found |= {item: place.scope for item, place in told.items()}
    scopes = {item: scope for item, scope in found.items() if scope is not None}
    if nameless := [item for item, scope in found.items() if scope is None]:
        if scopes:
            _adopt(nameless, scopes, terminals, links)
        scopes = dict.fromkeys(nameless, ()) | scopes
    for item in parts:
        if not scopes[item]:
            del scopes[item]
    kept = {item: (f"{word}*",) if word and sizes[word] >= _FAMILY else () for item, word in families.items()}
    return kept | (_unwrapped(scopes, 1) if by_modules else _by_prefix(_unwrapped(scopes, _WRAPPER_SHARE)))


def _named_scopes(names: Mapping[Item, str]) -> dict[Item, Scope | None]:
    """Dots alone are weak evidence: `present.0.key` and `conv2d_0.tmp_1` name outputs, not modules."""
    found = {item: name_scope(name) for item, name in names.items()}
    dotted = {item: scope[0] for item, scope in found.items() if scope and "/" not in names[item]}
    if dotted:
        among_paths = len(dotted) * 4 < sum("/" in name for name in names.values())
        sizes = Counter(dotted.values())
        found |= {item: None for item, top in dotted.items() if among_paths or sizes[top] < _FAMILY}
    return found


def _unwrapped(scopes: dict[Item, Scope], share: float) -> dict[Item, Scope]:
    """Drop outer levels that hold nearly everything, such as `model`: a frame round it all says nothing."""
    inside = distinct = Counter(scopes.values())
    wrapper: Scope = ()
    while True:
        depth, sizes = len(wrapper), Counter[str]()
        for scope, count in inside.items():
            if len(scope) > depth:
                sizes[scope[depth]] += count
        if max(sizes.values(), default=0) < max(share * len(scopes), 1):
            break
        wrapper += (sizes.most_common(1)[0][0],)
        inside = Counter({scope: count for scope, count in inside.items() if scope[: depth + 1] == wrapper})
    if not wrapper:
        return scopes
    stripped = {
        scope: scope[len(wrapper if scope in inside else shared_scope((scope, wrapper))) :]
        for scope in distinct
    }
    return {item: stripped[scope] for item, scope in scopes.items()}


def _by_prefix(scopes: dict[Item, Scope]) -> dict[Item, Scope]:
    """Keras names its layers `block_3_expand` and `block_3_project`, in one long list. That is a level."""
    distinct = set(scopes.values())
    marked = set(filter(_AFTER_NUMBER.search, set(chain.from_iterable(distinct))))
    if len(marked) <= _LONG_LIST:
        return scopes
    levels = {scope[: at + 1] for scope in distinct for at, name in enumerate(scope) if name in marked}
    added: dict[Scope, Scope] = {}
    for siblings in grouped((level[:-1], level) for level in levels).values():
        prefixes = {each: _prefixes(each[-1]) for each in siblings} if len(siblings) > _LONG_LIST else {}
        sizes = Counter(chain(*prefixes.values()))
        for each, found in prefixes.items():
            # Of two prefixes of the same layers, the longer says more.
            by_size = {sizes[prefix]: prefix for prefix in found if sizes[prefix] >= _SMALLEST_BLOCK}
            added[each] = tuple(by_size.values())
    nested = {
        scope: tuple(
            name for at in range(len(scope)) for name in (*added.get(scope[: at + 1], ()), scope[at])
        )
        for scope in distinct
    }
    return {item: nested[scope] for item, scope in scopes.items()}


def _prefixes(name: str) -> list[str]:
    return [name[: end.start()] for end in islice(_AFTER_NUMBER.finditer(name), 2)]


def _adopt(
    nameless: list[Item],
    scopes: dict[Item, Scope],
    terminals: Mapping[Item, str],
    links: Mapping[Item, list[Link]],
) -> None:
    """A nameless node joins its consumers or, with none (Assign), its producers."""
    readers: dict[Item, list[Item]] = {item: [] for item in nameless}
    for item in chain(scopes, nameless, terminals):
        for source, _, _ in links[item]:
            if source in readers:
                readers[source].append(item)
    for item in reversed(nameless):
        if near := [scopes[reader] for reader in readers[item] if reader in scopes]:
            scopes[item] = shared_scope(near)
    for item in nameless:
        if item not in scopes:
            near = [scopes[source] for source, _, _ in links[item] if source in scopes]
            returned = any(reader in terminals for reader in readers[item])
            if near and not returned:
                scopes[item] = shared_scope(near)


def _terminal_families(terminals: Mapping[Item, str]) -> dict[Item, str]:
    """Inputs and outputs stay in view, except long families such as `past_key_values.N.key`."""
    return {item: _LEADING_WORD.findall(name)[0].rstrip("_") for item, name in terminals.items()}
