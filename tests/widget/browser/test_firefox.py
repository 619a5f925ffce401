"""A smoke test in Firefox: an exported page, a notebook and a model's tab."""

import json

import nbformat
import pytest

import explorer
from explorer import examples
from tests.helpers.firefox import CONTROL, firefox
from tests.helpers.lab import KERNEL_READY, RUN_CELL

pytestmark = [pytest.mark.browser, pytest.mark.slow]

PASSES = ["infer_shapes", "fuse_pad_conv"]
ROOT = "[...document.querySelectorAll('.explorer')].find((root) => root.checkVisibility())"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    with firefox(tmp_path_factory.mktemp("firefox")) as opened:
        yield opened


def wait_for_step(tab, index):
    tab.wait_for(f"{ROOT}?.matches('[data-painted=\"{index}\"][aria-busy=false]')")


def click_button(tab, label):
    box = tab.evaluate(f"{ROOT}.querySelector('[aria-label=\"{label}\"]').getBoundingClientRect()")
    tab.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def inspect_node(tab, op):
    _, x, y = tab.wait_for(f"{ROOT}.querySelector('canvas').texts.find(([text]) => text === '{op}')")
    box = tab.evaluate(f"{ROOT}.querySelector('canvas').getBoundingClientRect()")
    tab.click(box["x"] + x, box["y"] + y)
    tab.wait_for(f"{ROOT}.querySelector('.panel.node h3')?.innerText.includes('{op}')")


def test_an_exported_page(tab, tmp_path):
    session = explorer.explore(examples.conv_net(), PASSES).run()
    session.goto(0)
    session.export(tmp_path / "page.html")
    tab.goto((tmp_path / "page.html").as_uri())
    wait_for_step(tab, 0)
    inspect_node(tab, "Conv")
    click_button(tab, "Next pass")
    wait_for_step(tab, 1)
    for key in "n/relu":
        tab.press(key)
    tab.wait_for(f"{ROOT}.querySelector('.results button')?.innerText.includes('Relu')")
    assert tab.evaluate("errors") == []
    tab.goto((tmp_path / "page.html").as_uri())
    wait_for_step(tab, 2)
    assert tab.evaluate(f"{ROOT}.querySelector('.search input').value") == "relu"


def test_a_notebook_and_a_models_tab(tab, server):
    home, url = server
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(metadata=kernel), home / "firefox.ipynb")
    examples.conv_net().save(home / "firefox.onnx")
    tab.goto(url.replace("tree/empty", "workspaces/firefox/tree/firefox"))
    tab.wait_for(f"({KERNEL_READY})()")
    source = f"import explorer\nexplorer.explore('firefox.onnx', {PASSES})"
    tab.evaluate(f"({RUN_CELL})({json.dumps(source)})")
    wait_for_step(tab, 0)
    click_button(tab, "Next pass")
    wait_for_step(tab, 1)
    tab.press(CONTROL, "s")
    tab.wait_for("!jupyterapp.shell.currentWidget.context.model.dirty")
    (output,) = nbformat.read(home / "firefox.ipynb", 4).cells[-1].outputs
    assert "infer_shapes" in output.data["text/html"] and "image/png" in output.data

    tab.evaluate("jupyterapp.commands.execute('docmanager:open', { path: 'firefox.onnx' }).then(() => {})")
    wait_for_step(tab, 0)
    inspect_node(tab, "Conv")
    assert tab.evaluate("errors") == []
