"""The commands about steps, ours or another tool's: `passes`, `run`, `diff` and `trace`."""

import argparse
import io
import json
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import Any

from explorer.api.graph import load
from explorer.api.opening import compare, explore
from explorer.api.passes import list_passes
from explorer.api.recorded import Trace
from explorer.api.session import Session
from explorer.api.trace import trace
from explorer.cli.common import (
    Commands,
    add_command,
    add_runtime_options,
    comma_list,
    given_options,
    named_shape,
    runtime_options,
)
from explorer.cli.pass_options import typed_passes, with_settings
from explorer.ir.text import aligned, counted
from explorer.passes.base import Pass
from explorer.passes.library.inference import infer_shapes
from explorer.plugins.dialect import DIALECTS
from explorer.plugins.tracer import TRACERS, Option
from explorer.runtime.inputs import read_arrays
from explorer.session.history import Progress
from explorer.session.matching.changes import list_changes
from explorer.session.patterns import pattern_lines
from explorer.session.step import Step
from explorer.session.tracing.recorded import TraceError
from explorer.support.arguments import user_path
from explorer.support.errors import ArgumentError

_EXIT_CODES = {"equal": 0, "different": 1, "undecided": 3}
_MOST_PATTERNS = 5


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "passes", passes)
    parser.add_argument("--dialect", choices=DIALECTS, help="only the passes for this format")

    parser = add_command(commands, "run", run)
    parser.add_argument("model")
    parser.add_argument(
        "--passes", action="append", metavar="A,B(X=1)", help="in place of the default pipeline, with options"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="PASS.OPTION=VALUE",
        help="an option of one of the passes",
    )
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        type=named_shape,
        metavar="NAME=SHAPE",
        help="an input's shape, as in x=1,3,n",
    )
    parser.add_argument("--transformations-config", metavar="FILE.json", help="a Model Optimizer config")
    parser.add_argument(
        "--equal", type=comma_list, metavar="A,B", help="names of dims that are one size wherever they stand"
    )
    parser.add_argument("--dtype", help="for convert_precision: f16 or bf16")
    parser.add_argument("--tolerance", type=float, help="for convert_precision: the relative error to hold")
    _add_verifying(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="save the result, unless it is found different")

    parser = add_command(commands, "diff", diff)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="two models, or a folder of dumps")
    parser.add_argument("--summary", action="store_true", help="count the changes without listing them")
    parser.add_argument("--errors", action="store_true", help="run both, and rank the layers by their error")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    _add_reporting(parser)

    parser = add_command(commands, "trace", trace_tool)
    parser.add_argument("model")
    parser.set_defaults(tool_options=[])
    parser.add_argument("tool", choices=TRACERS)
    parser.add_argument("--idle", action="store_true", help="also list the passes that changed nothing")
    _add_reporting(parser)
    for name, owners in _tool_options().items():
        default = next(iter(owners.values())).default
        reading: dict[str, Any] = {"type": type(default)}
        if default is None:
            reading = {"type": comma_list, "metavar": "A,B"}
        with suppress(argparse.ArgumentError):  # The command's own options keep their names.
            parser.add_argument(
                f"--{name.replace('_', '-')}",
                help="; ".join(f"{tool}: {each.help}" for tool, each in owners.items()).replace("%", "%%"),
                **({"action": argparse.BooleanOptionalAction} if isinstance(default, bool) else reading),
            )
            parser.get_default("tool_options").append(name)


def _tool_options() -> dict[str, dict[str, Option]]:
    """By name, and then by tool."""
    found: dict[str, dict[str, Option]] = {}
    for tracer in TRACERS.working():
        for name, option in tracer.options.items():
            found.setdefault(name, {})[tracer.name] = option
    return found


def _add_verifying(parser: argparse.ArgumentParser) -> None:
    add_runtime_options(parser)
    parser.add_argument("--verify", action="store_true", help="check that results stay the same")
    parser.add_argument(
        "--inputs",
        metavar="DATA.npz",
        action="append",
        help="run on these, not generated ones; may be repeated",
    )


def _add_reporting(parser: argparse.ArgumentParser) -> None:
    _add_verifying(parser)
    parser.add_argument(
        "--reduce", metavar="FOLDER", help="verify, and save a small case of the first bad step"
    )
    parser.add_argument("--export", metavar="PAGE.html", help="also save the session as a page or picture")


def passes(options: argparse.Namespace) -> None:
    """List the passes and their options."""
    print(list_passes(options.dialect))


def run(options: argparse.Namespace) -> int:
    """Apply passes to a model, and optionally verify and save it."""
    config, settings = options.transformations_config, runtime_options(options)
    shapes, graph = dict(options.input), load(options.model) if options.passes else options.model
    listed = typed_passes(options.passes, graph.dialect) if options.passes else None
    session = explore(graph, listed, transformations_config=config, **settings)
    shared = given_options(options, "inputs", "dtype", "tolerance")
    takers = [each for each in session.pipeline if _takes_data(each)]
    for name in sorted(shared.keys() - {name for each in takers for name in each.defaults} - {"inputs"}):
        raise ArgumentError(f"--{name} is for convert_precision, which is not among the passes")
    pipeline = [
        each.with_options(
            **{name: shared[name] for name in shared if name in each.defaults and _takes_data(each)}
        )
        for each in with_settings(session.pipeline, options.set)
    ]
    for each in pipeline:
        each.check_complete()
    for path in options.inputs or ():
        read_arrays(user_path(path))
    session.pipeline = pipeline
    if start := {name: given for name, given in (("inputs", shapes), ("equal", options.equal)) if given}:
        session.apply("infer_shapes", **start)
    session.run()
    _print_table([([step.name, f"{step.seconds:.2f} s", step.summary], step) for step in session.ir.steps])
    print(f"{counted(len(session.graph.nodes), 'node')} left")
    verdict, steps = "equal", session.ir.steps[1:]
    # A pass that takes inputs has held itself to them, and its rewrites say how.
    checked = [
        step
        for step in steps
        if step.applied and _takes_data(step.applied) and "inputs" in step.applied.defaults
    ]
    for step in checked:
        for rewrite in step.rewrites:
            nodes = (step.graph.nodes[key].label for key in rewrite.matched if key in step.graph.nodes)
            print(": ".join([*nodes, rewrite.reason]))
    for step in steps:
        for missed in step.declined if step.applied and step.applied.is_edit else ():
            print(f"{step.name}: {missed!r}")
    if (options.verify or options.inputs is not None) and not (checked and checked == steps):
        report = session.verify(options.inputs)
        print(report)
        verdict = report.verdict
    if options.output is not None and verdict == "different":
        print(f"{options.output} was not written")
    elif options.output is not None:
        session.graph.save(options.output)
    return _EXIT_CODES[verdict]


def _takes_data(given: Pass) -> bool:
    """Others mean names or shapes by `inputs`, and an edit's `dtype` is its own."""
    return not given.is_edit and given.function is not infer_shapes.function


def diff(options: argparse.Namespace) -> int:
    """List what differs between models. Names and order count only for inputs and outputs."""
    session = compare(*options.models, **runtime_options(options))
    errors = session.errors(options.inputs, show=False) if options.errors else None
    found: dict[str, Any] = {"steps": []}
    with redirect_stdout(io.StringIO() if options.json else sys.stdout):
        for step in session.ir.steps[1:]:
            found["steps"].append(_print_changes(step, options.summary))
        if errors is not None:
            print(errors)
        code = _finish(session, options, bool(options.inputs) and not options.errors)
    if options.json:
        found |= errors.to_dict() if errors is not None else {}
        found |= {"verdict": report.verdict} if (report := session.ir.last_report) else {}
        print(json.dumps(found, indent=2))
    return int(any(step.diff for step in session.ir.steps)) if code is None else code


def _print_changes(step: Step, is_summary: bool) -> dict[str, Any]:
    """Returns the same for JSON."""
    changes, before = list_changes(step.diff), step.parent and step.parent.name
    kinds = Counter(each.kind for each in changes)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
    print(f"{before} → {step.name}: {counts or 'no change'}")
    patterns = pattern_lines(step.patterns, _MOST_PATTERNS)
    for line in (*filter(None, [step.note]), *patterns, *(() if is_summary else changes)):
        print(f"  {line}")
    listed = {} if is_summary else {"changes": [each._asdict() for each in changes]}
    return {"before": before, "after": step.name, "note": step.note, "counts": kinds, **listed}


def trace_tool(options: argparse.Namespace) -> int:
    """List what each of a real compiler's own passes does to a model."""
    chosen = given_options(options, *options.tool_options) | runtime_options(options)
    try:
        session = trace(options.model, options.tool, progress=_show_progress, **chosen)
    except TraceError as error:
        _print_passes(vars(error)["session"], options.idle)
        raise
    _print_passes(session, options.idle)
    return _finish(session, options, bool(options.inputs)) or 0


def _show_progress(progress: Progress | None) -> None:
    if sys.stderr.isatty():
        text = f"{progress.done}/{progress.total or '?'} {progress.label}" if progress else ""
        print(f"\r{text:70.70}\r", end="", file=sys.stderr, flush=True)


def _print_passes(session: Trace, idle: bool) -> None:
    _show_progress(None)
    numbers = {step: number for number, step in enumerate(session.ir.steps)}
    rows = [
        [
            numbers[each.step] if each.step else "",
            each.name,
            "" if each.seconds is None else f"{each.seconds * 1e3:,.1f} ms",
            "; ".join(filter(None, [each.step.summary, each.step.note])) if each.step else "idle",
        ]
        for each in session.ir.passes
        if each.step or idle
    ]
    steps = [each.step for each in session.ir.passes if each.step or idle]
    _print_table([([0, "load", "", session.ir.steps[0].summary], None), *zip(rows, steps, strict=True)])
    print(f"{len(session.idle):,} of {len(session.passes):,} passes were idle")


def _finish(session: Session, options: argparse.Namespace, verify: bool) -> int | None:
    """The exit code of verification, if that was asked for."""
    code = None
    if verify or options.verify or options.reduce:
        report = session.verify(options.inputs)
        print(report)
        if options.reduce and report.first_bad_step is not None:
            print(session.reduce(options.reduce, report.first_bad_step, options.inputs))
        code = _EXIT_CODES[report.verdict]
    if options.export:
        session.export(options.export)
    return code


def _print_table(rows: Sequence[tuple[Sequence[object], Step | None]]) -> None:
    """Under each row go the patterns of its step. Passes that share a step share them."""
    steps = [step for _, step in rows]
    lines = aligned([[str(cell) for cell in cells] for cells, _ in rows])
    for line, step, following in zip(lines, steps, [*steps[1:], None], strict=True):
        print(line)
        if step is not None and step is not following:
            for pattern in pattern_lines(step.patterns, _MOST_PATTERNS):
                print(f"      {pattern}")
