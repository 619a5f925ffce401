"""Histories made of models that were saved apart: two versions, or a folder of dumps."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from explorer.dialects.files import model_files
from explorer.ir.graph import Graph
from explorer.session.history import History
from explorer.session.matching import align
from explorer.session.step import Step
from explorer.support.arguments import user_path

# OpenVINO's dumps: the model's name changes along the way, and the counter after it does not restart.
_COUNTED = re.compile(r"\D+\d+_(\d{3,})_.+")


def append_model(history: History, model: Graph) -> Step:
    before = history.graph
    graph = align(before, model)
    lacking = any(problem.kind == "weights" for problem in (*before.problems, *graph.problems))
    note = "weights are missing, so their values are not compared" if lacking else None
    return history.record(Step(model.header.title, graph, history.current, note=note))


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
