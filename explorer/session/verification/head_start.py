"""Compiling the last graph in a second worker, while the first is busy with the baseline."""

import os
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property

from explorer.ir.graph import Graph
from explorer.runtime.executor import Executor
from explorer.runtime.program import Settings
from explorer.runtime.slots import Slot
from explorer.runtime.worker import Worker
from explorer.support.cancelling import cancellable, check_cancelled
from explorer.support.closing import Closing

LEAST_NODES = 2000  # Fewer compile sooner than a worker starts.
_MOST_WEIGHTS = 1 << 30  # Bytes. Both workers hold them at once.
_POLL_SECONDS = 0.05


class _Apart(Settings):
    @cached_property
    def worker(self) -> Worker:
        return Worker(self.python)


class HeadStart(Closing):
    def __init__(self, graph: Graph, settings: Settings, carried: Mapping[str, Slot]) -> None:
        self._settings, self._unwanted = _Apart(**vars(settings)), threading.Event()
        self._pool, self._executor = ThreadPoolExecutor(1), None
        if _is_worth_it(graph, settings):
            self._executor = Executor(graph, self._settings, carried)
            self._compiling = self._pool.submit(self._compile, self._executor)

    def take(self, graph: Graph) -> Executor | None:
        """None for another graph, and after a failure, which the first worker will meet and report."""
        if self._executor is None or self._executor.graph is not graph:
            return None
        executor, self._executor = self._executor, None
        while not wait([self._compiling], _POLL_SECONDS).done:
            check_cancelled()
        return None if self._compiling.exception() else executor

    def close(self) -> None:
        self._unwanted.set()
        self._pool.shutdown()
        self._settings.worker.close()

    def _compile(self, executor: Executor) -> None:
        with cancellable(self._unwanted):
            executor.prepare()


def _is_worth_it(graph: Graph, settings: Settings) -> bool:
    return (
        sum(1 for _ in graph.nodes) >= LEAST_NODES
        and settings.is_cpu
        and (os.cpu_count() or 1) > 1
        and sum(value.tensor.nbytes for value in graph.values if value.tensor) <= _MOST_WEIGHTS
    )
