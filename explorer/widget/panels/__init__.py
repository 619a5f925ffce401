"""The kernel's half of each part of the page. Importing a module registers its requests."""

from explorer.widget.panels import (  # noqa: F401
    canvas,
    changes,
    checks,
    configs,
    constants,
    exporting,
    finding,
    history,
    inspector,
    model,
    numbers,
    origins,
    pipeline,
    quantized,
    shapes,
    state,
    steps,
    symbols,
    text,
    traces,
)
