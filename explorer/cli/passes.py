"""`explorer passes` and `explorer run`"""

import argparse

from explorer.api.opening import explore
from explorer.api.passes import list_passes
from explorer.cli.common import (
    EXIT_CODES,
    Commands,
    add_command,
    add_runtime_options,
    comma_list,
    print_table,
    runtime_options,
)
from explorer.ir.text import counted
from explorer.plugins.dialect import DIALECTS


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "passes", passes)
    parser.add_argument("--dialect", choices=DIALECTS, help="only the passes for this format")

    parser = add_command(commands, "run", run)
    parser.add_argument("model")
    parser.add_argument("--passes", type=comma_list, metavar="A,B", help="in place of the default pipeline")
    parser.add_argument("--transformations-config", metavar="FILE.json", help="a Model Optimizer config")
    parser.add_argument(
        "--equal", type=comma_list, metavar="A,B", help="names of dims that are one size wherever they stand"
    )
    parser.add_argument("--verify", action="store_true", help="check that results stay the same")
    parser.add_argument("--inputs", metavar="DATA.npz", help="verify on these inputs, not generated ones")
    add_runtime_options(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="save the result, unless it is found different")


def passes(options: argparse.Namespace) -> None:
    """List the passes and their options."""
    print(list_passes(options.dialect))


def run(options: argparse.Namespace) -> int:
    """Apply passes to a model, and optionally verify and save it."""
    config, settings = options.transformations_config, runtime_options(options)
    session = explore(options.model, options.passes, transformations_config=config, **settings)
    if options.equal:
        session.apply("infer_shapes", equal=options.equal)
    session.run()
    print_table([[step.name, f"{step.seconds:.2f} s", step.ir.summary] for step in session.steps])
    print(f"{counted(len(session.graph.nodes), 'node')} left")
    verdict = "equal"
    if options.verify or options.inputs is not None:
        report = session.verify(options.inputs)
        print(report)
        verdict = report.verdict
    if options.output is not None and verdict == "different":
        print(f"{options.output} was not written")
    elif options.output is not None:
        session.graph.save(options.output)
    return EXIT_CODES[verdict]
