"""What is kept of a pass that failed: the lines of the code that it was in, and what it had printed."""

import linecache
import sysconfig
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from explorer.ir.records import Node
from explorer.passes.journal import Source
from explorer.passes.printing import Printed
from explorer.support.errors import PassError

_MOST_CALLS = 3
_LINES_BEFORE = 3


class Call(NamedTuple):
    source: Source
    function: str
    lines: list[str]  # A few of the function's, ending with that of `source`.


class PassFailedError(PassError):
    """A pass raised, or left an invalid graph."""

    calls: Sequence[Call] = ()  # Innermost last.
    printed: Sequence[Printed] = ()
    node: Node | None = None


def calls_of(error: BaseException) -> list[Call]:
    """Those in the user's own files and cells. If the pass is an installed library's, those in that."""
    frames = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    own = Path(__file__).parents[1]
    installed = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    foreign = [(code, line) for code, line in frames if not Path(code.co_filename).is_relative_to(own)]
    users = [each for each in foreign if not any(map(Path(each[0].co_filename).is_relative_to, installed))]
    calls = []
    for code, line in (users or foreign)[-_MOST_CALLS:]:
        first = max(code.co_firstlineno, line - _LINES_BEFORE)
        lines = [each.rstrip() for each in linecache.getlines(code.co_filename)[first - 1 : line]]
        calls.append(Call(Source(code.co_filename, line), code.co_name, lines))
    return calls
