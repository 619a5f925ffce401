"""Writing files so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(*targets: Path) -> Iterator[list[BinaryIO]]:
    """Open files beside the targets, and rename them into place once all are written."""
    partials = [target.with_name(f".{secrets.token_hex(6)}.partial") for target in targets]
    try:
        with ExitStack() as stack:
            yield [stack.enter_context(partial.open("xb")) for partial in partials]
        for partial, target in zip(partials, targets, strict=True):
            if target.is_file():
                shutil.copymode(target, partial)
            os.replace(partial, target)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)
