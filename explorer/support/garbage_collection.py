"""Making many records at once."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Records form no cycles, yet allocating them by the thousand sets off full collections."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def made_to_last() -> Iterator[None]:
    """For importing. What is made joins the oldest objects at once, without being searched for garbage."""
    with collector_paused():
        yield
        if not gc.get_freeze_count():  # What a program has frozen must stay so.
            gc.freeze()
            gc.unfreeze()
