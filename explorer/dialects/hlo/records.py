"""What the reader keeps beside the graph."""

import weakref
from typing import NamedTuple

from explorer.ir.provenance import SourceFrame
from explorer.ir.records import Node
from explorer.ir.table import Table

NAME = "hlo"
CALL = "call"  # The domain of a call, whose op is the name of the computation that it calls.
# The parser would make up the elements of a constant that was printed as `{...}`. It gets this call instead.
LEFT_OUT = "explorer.left_out"
DIAGNOSTIC = "xla-error.log"  # Beside the dumps, if the tracer saw the compiler fail.


class Notes(NamedTuple):
    """A node's `meta`."""

    op_name: str
    op_type: str
    source: tuple[SourceFrame, ...]


class Original(NamedTuple):
    """The header's `meta`: the module as it was read, for handing to the compiler."""

    module: bytes  # An HloModuleProto.
    nodes: "weakref.ref[Table[Node]]"  # Of the graph that was made of it. An edit makes another table.
