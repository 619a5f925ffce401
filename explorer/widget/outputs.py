"""Keeping a widget alive for as long as a notebook's output shows it, and no longer.

ipywidgets and IPython each hold on to whatever was ever shown. Here only the outputs do, so a widget and its
session go like any object once they are replaced and the user has no name for it.
"""

import asyncio
import gc
import inspect
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from IPython.core.getipython import get_ipython
from ipywidgets import Widget
from ipywidgets.widgets import widget as registry


def weakly(method: Callable[..., Any]) -> Callable[..., None]:
    """A callback that does not keep the method's object alive, and does nothing once that is gone."""
    reference = weakref.WeakMethod(method)

    def call(*arguments: Any) -> None:
        if (alive := reference()) is not None:
            alive(*arguments)

    return call


def hold_weakly(widget: Widget) -> None:
    """Stop ipywidgets from keeping it alive. It still answers its page, and survives a reload of that."""
    # Before version 8, the class held them.
    instances = registry._instances if hasattr(registry, "_instances") else Widget.widgets
    instances[widget.model_id] = weakref.proxy(widget)
    widget.comm.on_msg(weakly(widget._handle_msg))


class Outputs:
    """The widgets that each cell shows. A front end that gives its cells no ids has only the cell None."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells: dict[str | None, dict[Widget, object]] = {}  # Each widget with its history.
        self._replaced: dict[Widget, object] = {}
        # The cell that first shows a widget has begun by now.
        self._running: str | None = getattr(shell, "parent_header", {}).get("metadata", {}).get("cellId")
        if shell is not None:
            shell.events.register("pre_run_cell", self._before_cell)
            shell.events.register("post_run_cell", self._after_cell)

    def keep(self, widget: Widget, history: object) -> None:
        self._cells.setdefault(self._running, {})[widget] = history

    def drop(self, widget: Widget) -> None:
        """No output shows it any more."""
        for shown in list(self._cells.values()):
            if widget in shown:
                self._uncache(widget, shown.pop(widget))

    def collect_soon(self) -> None:
        """Once the message that is being handled, which holds the widget, is done with."""
        with suppress(RuntimeError):  # There is no event loop outside a kernel.
            asyncio.get_running_loop().call_later(0.1, gc.collect)

    def _before_cell(self, info: Any) -> None:
        self._running = getattr(info, "cell_id", None)
        if self._running is not None:
            self._replaced |= self._cells.pop(self._running, {})

    def _after_cell(self, _: object) -> None:
        """Not before it, since it may use `_` or `Out`."""
        self._running = None
        if self._forget_replaced():
            gc.collect()  # A widget is a cycle, and one that old would wait long for the collector.

    def _forget_replaced(self) -> bool:
        replaced, self._replaced = self._replaced, {}
        gone = [each for each in replaced if not any(each in shown for shown in self._cells.values())]
        for widget in gone:
            self._uncache(widget, replaced[widget])
        return bool(gone)

    def _uncache(self, widget: Widget, history: object) -> None:
        """Take the widget and its session out of `Out`, `_7`, `_`, `__` and `___`."""
        if (shell := self._shell) is None:
            return

        def is_ours(value: object) -> bool:
            return value is widget or inspect.getattr_static(value, "ir", None) is history

        results = shell.history_manager.output_hist
        for number in [number for number, value in results.items() if is_ours(value)]:
            del results[number]
            for names in shell.user_ns, shell.user_ns_hidden:
                if is_ours(names.get(f"_{number}")):
                    del names[f"_{number}"]
        for name in "_", "__", "___":
            if is_ours(value := getattr(shell.displayhook, name)):
                setattr(shell.displayhook, name, "")
                for names in shell.user_ns, shell.user_ns_hidden:
                    if names.get(name) is value:
                        names[name] = ""


def outputs() -> Outputs:
    return _of_shell(get_ipython())


_of_shell = cache(Outputs)
