"""The `explorer` command. It exits with 0 for success or equal, 1 different, 2 an error, 3 undecided."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version

from explorer.cli import binder, compare, lab, look, passes
from explorer.ir.errors import ExplorerError

_ERROR, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="explorer", description="A debugger for model compilers.")
    parser.add_argument("--version", action="version", version=f"IR Explorer {version('ir-explorer')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (lab, look, passes, compare, binder):
        module.add_commands(commands)
    options, others = parser.parse_known_args(arguments)
    if others and "passed_on" not in options:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    options.passed_on = others
    try:
        return int(options.command(options) or 0)
    except BrokenPipeError:  # As in `explorer shapes model.onnx | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ExplorerError, OSError) as error:
        print("explorer:", " ".join(str(error).splitlines()), file=sys.stderr)
        return _ERROR
    except KeyboardInterrupt:
        return _INTERRUPTED
