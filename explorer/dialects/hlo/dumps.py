"""The folder that XLA fills when it is given `xla_dump_to`."""

import difflib
import filecmp
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from explorer.dialects.hlo.records import DIAGNOSTIC
from explorer.ir.graph import Graph
from explorer.ir.records import NodeId
from explorer.plugins.dumps import Dump, Dumps, Failure
from explorer.support.errors import ModelError
from explorer.support.grouping import grouped

_FILE = re.compile(
    r"(?P<module>(?:\d+\.)?module_\d+\..+)\.(?:"
    r"(?P<index>\d{4,})\.(?P<pipeline>[^.]+)\.after_(?P<name>[^.]+)(?:\.before_[^.]+)?"
    r"|(?P<first>before_optimizations)|[^.]*after_optimizations"
    r")\.(?P<form>txt|hlo\.pb)"
)
_CAPABILITY = re.compile(r"\.sm_\d+$")  # Of `sm_8.0_gpu_after_optimizations`, which has a dot of its own.
_NAMED = re.compile(r'%([\w.-]+)|loc\("([^"]+)"')
_HELPER = re.compile(r"\.jit__(?!lambda|unnamed)")  # JAX's own, such as for random numbers, can be large.
_START = "pipeline-start"
_MOST_LISTED = 5


class _File(NamedTuple):
    turn: float
    name: str
    pipeline: str
    path: Path


def find_dumps(path: Path) -> Dumps | None:
    """`path` is the folder, or the start of one module's file names in it, such as `dumps/module_0003`."""
    folder, start = (path, "") if path.is_dir() else (path.parent, path.name)
    if path.is_dir() and path.name.startswith("module_") and not _modules(path):
        folder, start = path.parent, path.name  # XLA gives some modules a folder, for their machine code.
    modules = {name: files for name, files in _modules(folder).items() if f"{name}.".startswith(start)}
    failure = _failure(folder / DIAGNOSTIC)
    if not modules:
        return None if failure is None or start else Dumps([], failure)
    chosen, *others = sorted(modules, key=lambda name: _interest(name, modules[name]), reverse=True)
    files = sorted(modules[chosen])
    if twice := [index for index, count in Counter(each.turn for each in files).items() if count > 1]:
        first, second = [each.path.name for each in files if each.turn == twice[0]][:2]
        raise ModelError(
            f"{folder}: it holds the dumps of more than one run ({first} and {second}); "
            "empty the folder, and compile again"
        )
    passes = list(_passes(files))
    passes[0] = passes[0]._replace(note=_advice(chosen, others, files, folder))
    return Dumps(passes, failure)


def _modules(folder: Path) -> dict[str, list[_File]]:
    """The files of each. Where XLA wrote both forms, the text is taken."""
    found = {}
    for path in sorted(folder.glob("*module_*")):
        if not (told := _FILE.fullmatch(path.name)):
            continue
        if told["index"]:
            name = f"start of {told['pipeline']}" if told["name"] == _START else told["name"]
            file = _File(int(told["index"]), name, told["pipeline"], path)
        elif told["first"]:
            file = _File(-1, "before optimizations", "", path)
        else:
            file = _File(float("inf"), "after optimizations", "", path)
        found[path.name.removesuffix(told["form"])] = _CAPABILITY.sub("", told["module"]), file
    return grouped(found.values())


def _interest(module: str, files: Sequence[_File]) -> tuple[bool, int]:
    return not _HELPER.search(module), min(files).path.stat().st_size


def _passes(files: Sequence[_File]) -> Iterator[Dump]:
    last = None
    for each in files:
        if last is None or not filecmp.cmp(last, each.path, shallow=False):
            lines = partial(_differing_lines, last or each.path, each.path)
            yield Dump(each.name, partial(_read, each.path), each.pipeline, differing_lines=lines)
            last = each.path
        elif each.pipeline and not each.name.startswith("start of "):
            yield Dump(each.name, None, each.pipeline)


def _read(path: Path) -> Graph:
    from explorer.dialects.hlo.files import read_file

    return read_file(path)


def _differing_lines(before: Path, after: Path) -> list[str]:
    if not before.suffix == after.suffix == ".txt":
        return []
    old, new = (each.read_text("utf-8", "replace").splitlines() for each in (before, after))
    return [line[:300] for line in list(difflib.unified_diff(old, new, n=0))[2:] if line[0] != "@"]


def _advice(chosen: str, others: Sequence[str], files: Sequence[_File], folder: Path) -> str:
    told = []
    if others:
        listed = ", ".join([*others[:_MOST_LISTED], *["…"] * (len(others) > _MOST_LISTED)])
        told.append(
            f"this is {chosen}, one of {len(others) + 1:,} modules. The others are {listed}; "
            f"to see the first, open {folder.name}/{others[0]}"
        )
    if not any(each.pipeline for each in files):
        told.append("for a step after each pass, also give XLA --xla_dump_hlo_pass_re=.*")
    return "; ".join(told)


def _failure(path: Path) -> Failure | None:
    if not path.is_file():
        return None
    cause = path.read_text("utf-8", "replace").strip()
    return Failure("", cause, partial(_culprit, cause))


def _culprit(cause: str, graph: Graph) -> NodeId | None:
    """The first instruction that the diagnostic names, or else a call of the target that it names."""
    named = grouped((node.name, node.id) for node in graph.nodes)
    for name in (first or second for first, second in _NAMED.findall(cause)):
        if len(named.get(name, ())) == 1:
            return named[name][0]
    words = set(re.findall(r"[\w$@.-]*\w", cause))
    return next((node.id for node in graph.nodes if node.attrs.get("custom_call_target") in words), None)
