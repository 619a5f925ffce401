"""Time Netron and Model Explorer, from opening their page until it shows the graph.

They run from the interpreter that is given, which needs
`pip install netron ai-edge-model-explorer model-explorer-onnx`.
"""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from playwright.sync_api import Browser, Error
from playwright.sync_api import TimeoutError as PageTimeout

from tests.helpers.browser import NEXT_FRAMES, new_page

PATIENCE_SECONDS = 60
# Playwright needs eval, which Netron forbids by policy and then replaces.
_PAGE = {"noting_texts": False, "bypass_csp": True}
_KEEP_EVAL = "(real => Object.defineProperty(window, 'eval', { get: () => real, set() {} }))(eval)"
_PRESENT = "(selector) => document.querySelector(selector)"


class Peer(NamedTuple):
    server: str  # Python that takes the model and a port as its arguments.
    query: Callable[[Path], dict[str, str]]
    graph: str  # A selector that matches once the graph is there.


_NETRON = """
import sys, netron
netron.start(sys.argv[1], ("127.0.0.1", int(sys.argv[2])), browse=False)
netron.wait()
"""
_MODEL_EXPLORER = """
import sys
from model_explorer import server
assert hasattr(server, "_check_new_version"), "its update check has moved, and would contact the network"
server._check_new_version = lambda *_: {"version": "", "runningVersion": ""}
server.start("127.0.0.1", int(sys.argv[2]), no_open_in_browser=True, extensions=["model_explorer_onnx"])
"""
PEERS = {
    "netron": Peer(_NETRON, lambda _: {}, "body.default .graph-node"),
    "model_explorer": Peer(
        _MODEL_EXPLORER,
        lambda path: {"data": json.dumps({"models": [{"url": str(path), "adapterId": "onnx_adapter"}]})},
        "webgl-renderer canvas",
    ),
}


def opening_seconds(browser: Browser, python: str, peer: Peer, model: Path) -> float:
    """Infinite if the peer takes longer than our patience, or crashes its tab."""
    with _serving(python, peer, model) as address, closing(new_page(browser, height=900, **_PAGE)) as page:
        page.context.add_cookies([{"name": "consent", "value": "yes", "url": address}])  # Or Netron asks.
        page.add_init_script(_KEEP_EVAL)
        started = time.perf_counter()
        try:
            page.goto(f"{address}/?{urlencode(peer.query(model))}", wait_until="commit")
            page.wait_for_function(_PRESENT, arg=peer.graph, timeout=PATIENCE_SECONDS * 1000)
        except Error as error:
            if isinstance(error, PageTimeout) or "crashed" in error.message:
                return float("inf")
            raise
        page.evaluate(NEXT_FRAMES)
        return time.perf_counter() - started


@contextmanager
def _serving(python: str, peer: Peer, model: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [python, "-c", peer.server, str(model.resolve()), str(address[1])]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_listening(address):
                if server.poll() is not None:
                    raise RuntimeError(f"{python} could not run this:{peer.server}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{address[1]}"
        finally:
            server.kill()


def _is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0
