"""Taking folders out of a saved model that is meant to be shared."""

import json
import re
from pathlib import Path

from explorer.ir.graph import Graph
from explorer.ops.places import provenance_of
from explorer.support.saving import replacing

_PATH = re.compile(r"""(?<![\w./\\:-])(?:/|[A-Za-z]:[/\\]|\\\\)(?:[^\s/\\"'<>|:,;]+[/\\])+""")
_FOLDER = re.compile(r"(?:/|[A-Za-z]:|\\\\).+[/\\]")


def mask_folders(graph: Graph, path: Path) -> None:
    """Each folder that the graph's notes name becomes as many dots, which is valid in any format."""
    notes, files = set(graph.header.properties.values()), set[str]()
    for node in graph.nodes:
        told = provenance_of(graph, node)
        notes.update(told.metadata.values())
        files.update(frame.file for frame in told.source)
    folders = {found[0] for file in files if (found := _FOLDER.match(file))}
    folders.update(folder for note in notes for folder in _PATH.findall(note))
    # Names look like paths too, and must stay.
    names = "\n".join(each.name for each in (*graph.nodes, *graph.values))
    spelt = {text for each in folders if each not in names for text in (each, json.dumps(each)[1:-1])}
    if not spelt:
        return
    data = path.read_bytes()
    for folder in sorted((each.encode(errors="replace") for each in spelt), key=len, reverse=True):
        data = data.replace(folder, b"/".rjust(len(folder), b"."))
    with replacing(path) as (file,):
        file.write(data)
