"""Taking the folders out of the absolute paths in a page, which gets shared.

Paths come in any message, option or line of source, so the page is searched as a whole. The names of nodes
look like paths too (`/encoder/layer.0/Add`), and must stay.
"""

import os
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from explorer.ir.graph import Graph
from explorer.ir.records import Node
from explorer.ops.places import provenance_of
from explorer.session.history import History
from explorer.widget.protocol import encode

# Where the files of other machines usually are: a model's properties can tell where it was made.
_USUAL_ROOTS = ("home", "Users", "root", "tmp", "var", "private", "mnt", "content", "data", "workspace")
_NAME = r"""[^\s/\\"'<>|:,;]+"""
_SEPARATOR = r"(?:/|(?:\\\\)+)"  # JSON doubles a backslash, and so did any repr before it.
# Each pattern starts with a fixed character, which makes the search quick, and only then looks back.
_STARTS_A_WORD = r"(?:(?<![\w.+/\\-]{0})|(?<=\\[nt]{0})|(?<=file://{0}))"
_DRIVE = rf":(?<=[A-Za-z]:){_STARTS_A_WORD.format('.:')}(?:(?:\\\\)+|/(?={_NAME}/))"
_SHARE = rf"\\(?<=[\s\"'=(]\\)(?:\\){{3}}{_NAME}\\\\(?={_NAME}\\\\)"  # As in \\server\share\a.py.
# After a bracket, as in `jit(f)/layer0/add`, it is a scope.
_ROOT = re.compile(rf"/{_STARTS_A_WORD.format('/')}(?<![)\]]/)({_NAME})/")
# A stack says where its paths end, so their folders may have any name.
_STACK_FOLDERS = re.compile(r'File \\+"((?:/|\w:|\\\\)[^"]*(?:/|\\\\))[^"/\\]+\\+"')
_MORE = re.compile(rf"{_NAME}{_SEPARATOR}")
_MORE_WITH_SPACES = re.compile(rf'[^/\\"\n]{{1,255}}{_SEPARATOR}')


def without_folders(text: str, session: History) -> str:
    """JSON text, with `…/model.onnx` for `/home/me/models/model.onnx`."""
    notes, files = _notes(session)
    text = _STACK_FOLDERS.sub(lambda found: found[0].replace(found[1], "…/", 1), _without(text, files))
    if told := {root for note in notes for root in _ROOT.findall(note)}:
        told -= {_start(name, 0)[0] for name in _names(session) if name.startswith("/")}
    roots = "|".join(map(re.escape, {*_USUAL_ROOTS, *_roots(session), *told}))
    rooted = re.compile(rf"/{_STARTS_A_WORD.format('/')}(?:{roots})/")
    spans = [found.span() for found in rooted.finditer(text)]
    own = {_start(name, 0) for name in _names(session) if rooted.match(name)} if spans else set()
    spans = [span for span in spans if _start(text, span[0]) not in own]
    spans += [(found.start() - 1, found.end()) for found in re.finditer(_DRIVE, text)]
    spans += [found.span() for found in re.finditer(_SHARE, text)]
    parts, done = list[str](), 0
    for start, end in sorted(spans):
        if start >= done:
            parts += text[done:start], "…/"
            done = _end_of_folders(text, start, end)
    return "".join([*parts, text[done:]])


def _notes(session: History) -> tuple[set[str], set[str]]:
    """The free text of the models, which may name another machine's folders, and their source files."""
    notes = {text for step in session.steps for text in step.graph.header.properties.values()}
    files: set[str] = set()
    for graph, node in _nodes(session):
        notes.update(each for each in node.attrs.values() if isinstance(each, str))
        if node.meta is not None or node.inherited:
            told = provenance_of(graph, node)
            notes.update(told.metadata.values())
            files.update(frame.file for frame in told.source)
    return notes | files, files


def _without(text: str, files: set[str]) -> str:
    """For the folders of source files, whatever they are called."""
    absolute = (found[0] for file in files if (found := re.match(r"(?:/|\w:|\\\\).+[/\\]", file)))
    # The patterns find the others, and tell them from names.
    odd = {folder for folder in absolute if re.search(r"""[\s"'<>|:,;]""", folder[2:])}
    for folder in sorted(odd, key=len, reverse=True):
        text = text.replace(encode(folder)[1:-1], "…/")
    return text


def _start(text: str, at: int) -> tuple[str, ...]:
    """The first two parts of a path, or of a name that looks like one."""
    return tuple(re.split(r"[^\w.-]", text[at + 1 : at + 200], maxsplit=2)[:2])


def _end_of_folders(text: str, start: int, end: int) -> int:
    """A space ends a path, unless it is in the name of a folder that exists."""
    while found := _MORE.match(text, end) or _MORE_WITH_SPACES.match(text, end):
        if found.re is _MORE_WITH_SPACES and not os.path.isdir(text[start : found.end()]):
            break
        end = found.end()
    return end


def _roots(session: History) -> Iterator[str]:
    """The first folders of this machine's paths, and of those that the session was given."""
    yield from os.listdir(os.sep)
    passes = [*(step.applied for step in session.steps if step.applied), *session.upcoming]
    for value in (value for each in passes for value in each.options.values()):
        if isinstance(value, os.PathLike) or (isinstance(value, str) and os.path.splitext(value)[1]):
            yield from Path(value).parts[1:2] if Path(value).is_absolute() else ()


def _nodes(session: History) -> Iterator[tuple[Graph, Node]]:
    graphs = [step.graph for step in session.steps]
    yield from ((graphs[0], node) for node in graphs[0].nodes)
    for before, after in pairwise(graphs):
        yield from ((after, new) for _, _, new in before.nodes.changes(after.nodes) if new)


def _names(session: History) -> Iterator[str]:
    graphs = [step.graph for step in session.steps]
    yield from (node.name for _, node in _nodes(session))
    yield from (each.name for each in graphs[0].values)
    for before, after in pairwise(graphs):
        yield from (new.name for _, _, new in before.values.changes(after.values) if new)
