"""The widget needs nothing of the extension, nor of JupyterLab."""

import json

import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen, new_page
from tests.helpers.lab import Notebook

pytestmark = pytest.mark.browser

# As VS Code and Colab do: a frame with an origin of its own, so without storage, and anywidget's interface.
HOST = """<iframe sandbox="allow-scripts" style="width: 1200px; height: 700px"></iframe>"""
MOUNT = """async (state) => {
  const listeners = [];
  window.hear = (content, bodies) => listeners.forEach((listener) =>
    listener(content, bodies.map((body) => new DataView(new TextEncoder().encode(body).buffer))));
  window.sent = [];
  const model = {
    get: (name) => state[name], set() {}, save_changes() {}, send: (content) => sent.push(content),
    on: (event, listener) => event === "msg:custom" && listeners.push(listener),
  };
  const page = await import(URL.createObjectURL(new Blob([state._esm], { type: "text/javascript" })));
  const el = document.body.appendChild(document.createElement("div"));
  window.unmount = await page.default.render({ model, el });
}"""


def test_in_a_sandboxed_frame(browser):
    widget, replies = explorer.explore(examples.conv_net()).widget, []
    widget.send = lambda content, bodies: replies.append([content, [body.decode() for body in bodies]])
    with new_page(browser) as page:
        page.set_content(HOST)
        frame = page.frames[1]
        frame.evaluate(MOUNT, json.loads(json.dumps(widget.get_state())))
        frame.get_by_label("Search", exact=True).fill("op:Conv")
        while not frame.get_by_label("Search results").get_by_role("button").count():
            frame.wait_for_function("sent.length || document.querySelector('.results button')")
            for message in frame.evaluate("sent.splice(0)"):
                widget._handle_custom_msg(message, [])
                frame.evaluate("(reply) => hear(...reply)", replies.pop())
        expect(frame.locator(".explorer")).to_have_attribute("data-painted", "0")
        expect(frame.get_by_label("Search results").get_by_role("button")).to_have_count(2)
        frame.evaluate("unmount()")
        assert not page.errors


@pytest.mark.slow
def test_in_jupyterlab_without_the_extension(browser, server):
    home, url = server
    (home / "plain.ipynb").write_bytes((home / "empty.ipynb").read_bytes())
    with new_page(browser, height=1000) as page:
        page.route("**/ir-explorer/static/**", lambda route: route.abort())
        notebook = Notebook(page, url.replace("tree/empty", "workspaces/plain/tree/plain"))
        assert not page.evaluate("jupyterapp.hasPlugin('ir-explorer:pictures')")
        notebook.clear()
        notebook.run("import explorer\nexplorer.explore(explorer.examples.conv_net(), ['infer_shapes'])")
        Screen(page).click("Next pass").shows_step(1)
        notebook.reload()
        expect(Screen(page).shows_step(1).click_text("Conv").panel("Node")).to_contain_text("Conv")
