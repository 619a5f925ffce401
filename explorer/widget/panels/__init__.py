"""The kernel's half of each part of the page. Importing a module registers its requests."""

from explorer.widget.panels import canvas, history, inspector

__all__ = ["canvas", "history", "inspector"]
