"""The `profile` command."""

import argparse
import json

from explorer.api.opening import compare, explore
from explorer.cli.common import Commands, add_command, add_runtime_options, given_options


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "profile", profile)
    parser.add_argument("model")
    parser.add_argument("--inputs", nargs="+", metavar="FILE.npz", help="in place of generated ones")
    add_runtime_options(parser, optimizes=False)
    parser.add_argument("--device", help="such as CPU, GPU or CUDA")
    parser.add_argument("--precision", help="such as f32 or bf16; by default the runtime's own choice")
    parser.add_argument("--threads", type=int, help="by default the runtime's own choice")
    parser.add_argument("--repeats", type=int, help="by default as many as fit in a second or so")
    parser.add_argument("--against", metavar="MODEL", help="also time this one, and say which is faster")
    parser.add_argument("--from", dest="file", metavar="FILE", help="read a profile that was made elsewhere")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--trace", metavar="FILE.json", help="save a Chrome trace")
    parser.add_argument("-o", "--output", metavar="OUT", help="save a page or a picture, coloured by time")


def profile(options: argparse.Namespace) -> None:
    """Time a model as it is deployed, and say which of its nodes the time goes to."""
    session = compare(options.against, options.model) if options.against else explore(options.model)
    with session:
        if options.file:
            found = session.read_profile(options.file, options.inputs)
        else:
            chosen = given_options(options, "runtime", "python", "device", "precision", "threads", "repeats")
            last = len(session.steps) - 1
            found = session.profile(
                options.inputs, step=last, against=0 if options.against else None, **chosen
            )
        print(json.dumps(found.to_dict()) if options.json else found)
        if options.trace:
            found.export(options.trace)
        if options.output:
            session.export(options.output)
