"""Loading at import what every first picture needs, since that takes longer than drawing a small model."""

from contextlib import suppress

from explorer.passes.library import standard as standard
from explorer.plugins.dialect import DIALECTS
from explorer.widget import widget as widget


def warm_up() -> None:
    for dialect in DIALECTS.working():
        with suppress(Exception):  # The fault is met again by the user who opens one of its models.
            dialect.warm_up()
