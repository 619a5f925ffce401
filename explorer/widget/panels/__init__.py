"""The kernel's half of each part of the page. Importing a module registers its requests."""

from explorer.widget.panels import canvas, exporting, finding, history, inspector, model

__all__ = ["canvas", "exporting", "finding", "history", "inspector", "model"]
