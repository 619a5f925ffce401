"""A notebook that was saved shows each viewer's picture as it was last seen."""

import base64

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook
from playwright.sync_api import expect

from explorer.cli.lab import copy_tutorials
from tests.helpers.browser import Screen
from tests.helpers.lab import Notebook

pytestmark = [pytest.mark.browser, pytest.mark.slow]

WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
OPEN = (
    "import explorer, ipywidgets\n"
    "session = explorer.explore(explorer.examples.conv_net(), ['infer_shapes', 'fuse_pad_conv'])\n"
)


def new(workspace):
    nbformat.write(new_notebook(metadata=KERNEL), workspace.folder / "a.ipynb")
    return workspace.open_notebook("a.ipynb")


def save_and_close(workspace):
    workspace.command("docmanager:save")
    workspace.end()


def on_screen(screen):
    return screen.canvas.evaluate("canvas => canvas.toDataURL()")


def assert_shows(page, *pictures):
    images = page.locator(".jp-OutputArea img")
    expect(images).to_have_count(len(pictures))
    assert [image.get_attribute("src") for image in images.all()] == list(pictures)
    expect(page.get_by_text("model not found")).to_have_count(0)
    expect(page.locator(".explorer")).to_have_count(0)


def test_it_reopens_as_last_seen_trusted_or_not_with_a_new_kernel_or_none(workspace):
    notebook, page = new(workspace), workspace.page
    notebook.run(f"{OPEN}session")
    screen = Screen(page).press("n", "n", "o", "+")
    root, seen = screen.root.element_handle(), on_screen(screen)
    workspace.command("docmanager:save")
    assert root.evaluate("root => root.contains(document.activeElement)")  # Saving disturbs nothing.
    workspace.end()

    saved = nbformat.read(workspace.folder / "a.ipynb", 4)
    nbformat.validate(saved)
    (output,) = saved.cells[-1].outputs
    assert WIDGET not in output.data and base64.b64decode(output.data["image/png"]).startswith(b"\x89PNG")
    saved.cells[-1].source += " "  # No longer as it was signed.
    nbformat.write(saved, workspace.folder / "untrusted.ipynb")

    is_trusted = "() => jupyterapp.shell.currentWidget.content.widgets.at(-1).model.trusted"
    for name in "a.ipynb", "untrusted.ipynb":
        workspace.open_notebook(name).run_again(2)
        assert page.evaluate(is_trusted) == (name == "a.ipynb")
        assert_shows(page, seen)
        expect(page.locator(".jp-OutputArea p")).to_contain_text(["fuse_pad_conv"])
        workspace.end()
    path = f"{workspace.folder.name}/a.ipynb"
    workspace.command("docmanager:open", path=path, kernelPreference={"shouldStart": False})
    assert_shows(page, seen)


def test_a_restart_or_closing_leaves_the_picture_and_other_widgets_are_as_ever(workspace):
    notebook, page = new(workspace), workspace.page
    notebook.run(f"{OPEN}session")
    notebook.run("other = session.new_widget()\nipywidgets.VBox([ipywidgets.Label('Mine'), other])")
    Screen(page).press("n")
    Screen(page, 1).shows_step(1)
    notebook.run("ipywidgets.IntSlider(description='Theirs')")
    workspace.command("docmanager:save")
    outputs = [cell.outputs[0] for cell in nbformat.read(workspace.folder / "a.ipynb", 4).cells[-3:]]
    assert [WIDGET in each.data for each in outputs] == [False, False, True] and not outputs[2].metadata

    workspace.reload()
    expect(page.get_by_text("Theirs", exact=True)).to_be_visible()
    expect(page.locator(".explorer")).to_have_count(2)
    first, second = on_screen(Screen(page).press("n").shows_step(2)), on_screen(Screen(page, 1).shows_step(2))
    Notebook(page).run("session.widget.close()")
    expect(page.locator(".jp-OutputArea img")).to_have_attribute("src", first)
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    assert_shows(page, first, second)
    expect(page.get_by_text("Theirs", exact=True)).to_be_visible()


@pytest.mark.parametrize("is_marked", [True, False])
def test_one_that_was_run_without_a_browser_shows_the_kernels_picture(workspace, is_marked):
    notebook = new_notebook(cells=[new_code_cell(f"{OPEN}session")], metadata=KERNEL)
    NotebookClient(notebook, store_widget_state=is_marked).execute()
    (output,) = notebook.cells[0].outputs
    if not is_marked:
        output.metadata = {}
    nbformat.write(notebook, workspace.folder / "a.ipynb")
    opened, page = workspace.open_notebook("a.ipynb"), workspace.page
    page.evaluate("() => { jupyterapp.shell.currentWidget.content.widgets[0].model.trusted = true; }")
    opened.run("pass")
    assert_shows(page, output.data["text/html"].split('src="')[1].split('"')[0])
    opened.run_again(2)
    Screen(page).click("Next pass").shows_step(1)


def test_a_tutorial_keeps_its_pictures_once_run(workspace):
    tour, page = copy_tutorials(workspace.folder)[0], workspace.page
    workspace.open_notebook(tour.name)
    pictures = page.locator(".jp-OutputArea img")
    expect(pictures.first).to_be_visible()
    count = pictures.count()
    workspace.command("notebook:run-all-cells")
    Screen(page)
    save_and_close(workspace)
    workspace.open_notebook(tour.name).run("pass")
    expect(pictures).to_have_count(count)
    expect(page.get_by_text("model not found")).to_have_count(0)
