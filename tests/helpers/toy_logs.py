"""Logs of the toy plugin's compiler, with the plugin installed in this process."""

import json
import random
from importlib import import_module
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from explorer.plugins.backend import BACKENDS
from explorer.plugins.dialect import DIALECTS
from explorer.plugins.tracer import TRACERS

TOY = Path(__file__).parents[1] / "plugins" / "toy"


@pytest.fixture
def parsed(monkeypatch):
    return install_toy(monkeypatch)


def install_toy(monkeypatch):
    """Gives the list of the texts that have been parsed as dumps."""
    monkeypatch.syspath_prepend(TOY)
    plugins = (DIALECTS, "toy", "DIALECT"), (BACKENDS, "toyrun", "BACKEND"), (TRACERS, "toylog", "LOG_TRACER")
    for group, name, attribute in plugins:
        monkeypatch.setitem(group._entries, name, EntryPoint(name, f"explorer_toy:{attribute}", ""))
        monkeypatch.setitem(group._loaded, name, getattr(import_module("explorer_toy"), attribute))
    logs, texts = import_module("explorer_toy.logs"), []
    read = logs.read_dump
    monkeypatch.setattr(logs, "read_dump", lambda text, path: texts.append(text) or read(text, path))
    return texts


def chain(names, op):
    """Nodes in a row, between two that stay. Without an `op`, each is of a kind of its own."""
    results = ["first", *names, "y"]
    ops = ["minus", *(op or name for name in names), "ramp"]
    nodes = [[op, [source], name] for op, source, name in zip(ops, ["x", *results], results, strict=False)]
    return {"inputs": {"x": [2]}, "constants": {}, "nodes": nodes, "outputs": ["y"]}


def random_steps(count, seed=0):
    """For each dump, the names of its nodes. Each pass removes one, adds one, or does both far apart."""
    choose, names = random.Random(seed), [f"n{at}" for at in range(12)]
    steps = [names]
    for step in range(1, count):
        names = names.copy()
        if step % 3 == 1:
            del names[choose.randrange(len(names))]
        elif step % 3 == 2:
            names.insert(choose.randrange(len(names)), f"made{step}")
        else:
            names = [*names[1:], f"made{step}"]
        steps.append(names)
    return steps


def write_log(path, steps, ending="", op=None):
    """A step that is text is written as it is."""
    texts = (each if isinstance(each, str) else json.dumps(chain(each, op)) for each in steps)
    path.write_text("".join(f"toy after pass{at}: {text}\n" for at, text in enumerate(texts)) + ending)
    return path
