"""The `explorer` command. It exits with 0 for success or equal, 1 different, 2 an error, 3 undecided."""

import argparse
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from explorer.cli import binder, lab, look, profile, steps
from explorer.support.errors import ExplorerError

_ERROR, _INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="explorer", description="A debugger for model compilers.")
    parser.add_argument("--version", action="version", version=f"IR Explorer {version('ir-explorer')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (lab, look, steps, profile, binder):
        module.add_commands(commands)
    options, others = parser.parse_known_args(arguments)
    if others and "passed_on" not in options:
        parser.error(f"unrecognized arguments: {' '.join(others)}")
    options.passed_on = others
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows cannot hold every name, nor "→".
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        code = int(options.command(options) or 0)
        sys.stdout.flush()
        return code
    except BrokenPipeError:  # As in `explorer run ... | head`. The work may be unfinished.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ExplorerError, OSError) as error:
        _say(str(error))
    except MemoryError:
        _say("there is not enough memory")
    except KeyboardInterrupt:
        return _INTERRUPTED
    except Exception:  # A fault of ours. Python would exit with 1, which means "different".
        traceback.print_exc()
    return _ERROR


def _say(message: str) -> None:
    print("explorer:", " ".join(message.splitlines()), file=sys.stderr)
