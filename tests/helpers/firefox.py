"""Driving a stock Firefox over WebDriver BiDi. Playwright needs a build of its own."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import closing, contextmanager
from itertools import count

import pytest
from websocket import create_connection

from tests.helpers.browser import NOTE_TEXTS

NO_FIREFOX = "no Firefox found: put `firefox-esr` or `firefox` on PATH"
PATIENCE_SECONDS = 90
CONTROL = "\ue009"
PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "toolkit.telemetry.server": "",
    "toolkit.telemetry.unified": False,
    "ui.prefersReducedMotion": 1,
}
NOTE_ERRORS = "window.errors = []; addEventListener('error', ({ message }) => errors.push(message));"


def _until(found, describe):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (answer := found()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.1)
    return answer


@contextmanager
def firefox(profile):
    program = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_FIREFOX)
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    environment = os.environ | {"HOME": str(profile), "MOZ_CRASHREPORTER_DISABLE": "1"}
    log = profile / "firefox.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        address = _until(lambda: re.search(r"listening on (ws://\S+)\s", log.read_text()), log.read_text)[1]
        socket = create_connection(f"{address}/session", PATIENCE_SECONDS, suppress_origin=True)
        with closing(socket):
            yield Tab(socket)
    finally:
        process.terminate()
        process.wait(30)


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, count()
        self._call("session.new", capabilities={})
        # In the first tab, the address bar has the focus.
        self._context = self._call("browsingContext.create", type="tab")["context"]
        self._call("script.addPreloadScript", functionDeclaration=f"() => {{ {NOTE_TEXTS} {NOTE_ERRORS} }}")
        self._call(
            "browsingContext.setViewport", context=self._context, viewport={"width": 1300, "height": 900}
        )

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def evaluate(self, expression):
        """Its value, through JSON."""
        wrapped = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        target = {"context": self._context}
        done = self._call("script.evaluate", expression=wrapped, target=target, awaitPromise=True)
        assert done["type"] == "success", done["exceptionDetails"]["text"]
        return json.loads(done["result"]["value"])

    def wait_for(self, expression):
        return _until(lambda: self.evaluate(expression), lambda: f"never true: {expression}")

    def click(self, x, y):
        moves = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        self._perform("pointer", moves + [{"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")])

    def press(self, *keys):
        """Together."""
        downs = [{"type": "keyDown", "value": key} for key in keys]
        self._perform("key", downs + [{"type": "keyUp", "value": key} for key in reversed(keys)])

    def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        reply = json.loads(self._socket.recv())  # No event has been subscribed to.
        assert reply["type"] == "success", reply
        return reply["result"]
