"""Histories made of models that were saved apart: two versions, or a folder of dumps."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from explorer.dialects.files import model_files
from explorer.ir.arguments import user_path
from explorer.ir.draft import Draft
from explorer.ir.graph import Graph
from explorer.ir.records import MAIN
from explorer.session.history import History
from explorer.session.matching import align
from explorer.session.step import Step

# OpenVINO's dumps: the model's name changes along the way, and the counter after it does not restart.
_COUNTED = re.compile(r"\D+\d+_(\d{3,})_.+")


def append_model(history: History, model: Graph) -> Step:
    before, notes = history.graph, []
    graph = align(before, model)
    if (ordered := _with_ports_as_in(before, graph)) is not graph:
        notes.append("the file lists its inputs or outputs in another order")
    if any(problem.kind == "weights" for problem in (*before.problems, *graph.problems)):
        notes.append("weights are missing, so their values are not compared")
    return history.record(Step(model.header.title, ordered, history.current, note="; ".join(notes) or None))


def _with_ports_as_in(before: Graph, after: Graph) -> Graph:
    """Where inputs and outputs are nodes, their order is that of the nodes, which is no change."""
    old, new = before.main, after.main
    ordered = new._replace(inputs=old.inputs, outputs=old.outputs)
    same_ports = (sorted(old.inputs), sorted(old.outputs)) == (sorted(new.inputs), sorted(new.outputs))
    if ordered == new or not same_ports or not all(map(after.producer, new.inputs)):
        return after
    draft = Draft(after)
    draft.put_block(MAIN, ordered)
    return draft.freeze()


def step_names(graphs: Sequence[Graph]) -> list[str]:
    """As short as tells the models apart."""
    titles = [graph.header.title for graph in graphs]
    paths = [graph.header.path for graph in graphs]
    folders = [f"{path.parent.name}/{path.name}" if path else "model" for path in paths]
    numbered = [f"{title} ({number})" for number, title in enumerate(titles, 1)]
    return next(names for names in (titles, folders, numbered) if len(set(names)) == len(names))


def models_in(folder: Path) -> list[Path]:
    """In natural order: 9 comes before 10."""
    paths = sorted(model_files(folder), key=_natural)
    counted = {path: int(found[1]) for path in paths if (found := _COUNTED.fullmatch(path.stem))}
    return sorted(paths, key=counted.__getitem__) if len(set(counted.values())) == len(paths) else paths


def is_dump_folder(source: object) -> bool:
    """Whether it holds a numbered series of models, and not a model with its tokenizer, say."""
    if not isinstance(source, str | os.PathLike) or not os.path.isdir(folder := user_path(source)):
        return False
    paths = models_in(folder)
    return len(paths) > 1 and sum(not re.search(r"\d", path.stem) for path in paths) <= 1


def _natural(path: Path) -> list[Any]:
    parts = re.split(r"([0-9]+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
