"""What the commands share."""

import argparse
import os
from collections.abc import Callable
from typing import Any, TypeAlias

from explorer.plugins.backend import BACKENDS
from explorer.support.arguments import user_path

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(
    commands: Commands, name: str, run: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """The function's docstring is the command's help."""
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, allow_abbrev=False)
    parser.set_defaults(command=run)
    return parser


def add_runtime_options(parser: argparse.ArgumentParser, optimizes: bool = True) -> None:
    parser.add_argument("--runtime", help=f"what runs the model: {', '.join(BACKENDS)}")
    if optimizes:
        parser.add_argument(
            "--optimize", action="store_true", default=None, help="run it optimised, as deployed"
        )
    parser.add_argument("--python", type=_interpreter, help="the interpreter that has the runtime or tool")


def _interpreter(text: str) -> str:
    return str(user_path(text)) if os.path.dirname(text) else text  # A bare name is looked for on the PATH.


def runtime_options(options: argparse.Namespace) -> dict[str, Any]:
    return given_options(options, "runtime", "optimize", "python")


def given_options(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that were typed, so that the callee's own defaults stand for the rest."""
    return {name: given for name in names if (given := getattr(options, name)) is not None}


def comma_list(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(","))))


def named_shape(text: str) -> tuple[str, str]:
    name, equals, shape = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not NAME=SHAPE, as in x=1,3,224,224")
    return name, shape
