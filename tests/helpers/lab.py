"""A real JupyterLab on the loopback interface, behind a base URL as JupyterHub would serve it."""

import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import nbformat

import explorer

HOST = "127.0.0.1"
BASE_URL = "/user/x/"
STARTUP_SECONDS = 120
DATA = Path(explorer.__file__).parent / "jupyter" / "data"

KERNEL_READY = """() => {
  const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
  return kernel?.status === "idle" && kernel.connectionStatus === "connected";
}"""
RUN_CELL = """async (source) => {
  const notebook = jupyterapp.shell.currentWidget.content;
  notebook.model.sharedModel.addCell({ cell_type: "code", source, metadata: { trusted: true } });
  notebook.activeCellIndex = notebook.widgets.length - 1;
  const cell = notebook.activeCell;
  await jupyterapp.commands.execute("notebook:run-cell");
  return cell.model.outputs.toJSON();
}"""
RUN_AGAIN = """async (back) => {
  const notebook = jupyterapp.shell.currentWidget.content;
  notebook.activeCellIndex = notebook.widgets.length - back;
  await jupyterapp.commands.execute("notebook:run-cell");
}"""
REFRESH = """async () => {
  await [...jupyterapp.shell.widgets("left")].find(({ id }) => id === "filebrowser").model.refresh();
  for (let frame = 0; frame < 2; frame++) await new Promise(requestAnimationFrame);
}"""
SESSIONS = """async (folder) => {
  const { sessions } = jupyterapp.serviceManager;
  await sessions.refreshRunning();
  return [...sessions.running()].filter(({ path }) => path.includes(folder + "/"));
}"""


@contextmanager
def jupyterlab(home: Path):
    """Serve a folder with fresh settings. Yields the address of an empty notebook in it."""
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
    kernel = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(nbformat.v4.new_notebook(metadata={"kernelspec": kernel}), home / "empty.ipynb")
    folders = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"
    environment = os.environ | {name: str(home / name) for name in folders}
    environment["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), environment["PATH"]])
    # The extension as it is here, and not as it was when the project was installed.
    environment |= {
        "JUPYTER_PATH": str(DATA / "share/jupyter"),
        "JUPYTER_CONFIG_PATH": str(DATA / "etc/jupyter"),
    }
    settings = {
        "apputils-extension/notification": '{"fetchNews": "false"}',
        "notebook-extension/tracker": '{"windowingMode": "none"}',
    }
    for plugin, text in settings.items():
        path = home / "JUPYTERLAB_SETTINGS_DIR" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    token = secrets.token_hex(16)
    command = [
        *(
            sys.executable,
            "-m",
            "jupyterlab",
            "--no-browser",
            "--allow-root",
            f"--ip={HOST}",
            f"--port={port}",
        ),
        f"--IdentityProvider.token={token}",
        f"--ServerApp.root_dir={home}",
        f"--ServerApp.base_url={BASE_URL}",
        "--LabApp.expose_app_in_browser=True",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while True:
            with suppress(OSError), socket.create_connection((HOST, port), 1):
                break
            assert server.poll() is None and time.monotonic() < deadline, (home / "server.log").read_text()
            time.sleep(0.1)
        yield f"http://{HOST}:{port}{BASE_URL}doc/tree/empty.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait(30)


class Notebook:
    def __init__(self, page, url=None):
        """Without an address, the one in the current tab."""
        self.page = page
        if url:
            page.goto(url)
        page.wait_for_function(KERNEL_READY)

    def outputs(self, source):
        """Run code in a new last cell."""
        outputs = self.page.evaluate(RUN_CELL, source)
        for output in outputs:
            assert output["output_type"] != "error", f"{output['ename']}: {output['evalue']}"
        return outputs

    def run(self, source):
        """What the code prints."""
        printed = (output for output in self.outputs(source) if output.get("name") == "stdout")
        return "".join("".join(output["text"]) for output in printed).strip()

    def run_again(self, back=1):
        """Run once more the cell that is this far from the end."""
        self.page.evaluate(RUN_AGAIN, back)

    def reload(self):
        self.page.evaluate("() => jupyterapp.commands.execute('docmanager:save')")
        self.page.reload()
        self.page.wait_for_function(KERNEL_READY)

    def clear(self):
        self.page.evaluate("() => jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        self.page.locator(".explorer").first.wait_for(state="detached")


class Workspace:
    """JupyterLab's full layout, with a file browser and tabs."""

    def __init__(self, page, home, url):
        self.page, self.home = page, home
        self.url = url.replace("doc/tree/empty.ipynb", f"lab/workspaces/{secrets.token_hex(4)}")
        page.goto(self.url)
        self._wait()

    def begin(self):
        self.folder = Path(tempfile.mkdtemp(dir=self.home))
        self.command("filebrowser:go-to-path", path=self.folder.name)

    def end(self):
        self.page.evaluate("() => [...jupyterapp.shell.widgets('main')].forEach((tab) => tab.dispose())")
        for session in self.sessions():
            self.page.evaluate(
                "id => jupyterapp.serviceManager.sessions.shutdown(id).catch(() => {})", session["id"]
            )
        # JupyterLab and its widget manager have errors of their own when a kernel is absent or restarts.
        errors = [each for each in self.page.errors if re.search("ir-explorer/|blob:", each.stack or "")]
        self.page.errors.clear()
        assert not errors, errors

    def command(self, command, **arguments):
        run = "async ([command, args]) => { await jupyterapp.commands.execute(command, args); }"
        self.page.evaluate(run, [command, arguments])

    def listed(self, name):
        """Its row in the file browser."""
        self.page.evaluate(REFRESH)
        return self.page.locator(".jp-DirListing-itemText").get_by_text(name, exact=True)

    def open_notebook(self, name):
        self.listed(name).dblclick()
        return Notebook(self.page)

    def sessions(self):
        return self.page.evaluate(SESSIONS, self.folder.name)

    def reload(self):
        with self.page.expect_response(
            lambda reply: reply.request.method == "PUT" and "workspaces" in reply.url
        ):
            self.page.evaluate("() => jupyterapp.shell.layoutModified.emit()")
        self.page.reload()
        self._wait()

    def _wait(self):
        self.page.wait_for_function("() => window.jupyterapp")
        self.page.evaluate("async () => { await jupyterapp.restored; }")
