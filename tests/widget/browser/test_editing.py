"""Editing a model in the widget."""

from playwright.sync_api import expect

import explorer
from tests.helpers.browser import Screen

MODEL = """
b = explorer.GraphBuilder("onnx", "net")
x = b.op("Relu", b.input("x", "f32", [2, 4]), name="relu")
b.output(b.op("Softmax", b.op("Tanh", x, name="tanh"), axis=1, name="softmax"), "y")
s = explorer.explore(b.build(), pipeline=[])
s
"""


def right_click(screen, text):
    x, y = screen.place(text)
    screen.canvas.click(position={"x": x, "y": y}, button="right")
    return screen.settle()


def test_edits_are_steps_and_the_result_is_saved(notebook, tmp_path):
    notebook.outputs(MODEL)
    screen, keys = Screen(notebook.page), notebook.page.keyboard
    right_click(screen, "Tanh").click("Remove node").shows_step(1)
    assert not any("◆" in text for text in screen.texts())  # No type has changed, though all are now known.

    screen.click_text("Softmax").click("Edit axis")
    keys.type("last")
    keys.press("Enter")
    expect(screen.root).to_contain_text("is a whole number")
    screen.root.get_by_label("axis", exact=True).fill("0")
    keys.press("Enter")
    screen.shows_step(2).click("Edit the name")
    keys.type("never")
    keys.press("Escape")
    screen.click("Edit the name")
    keys.type("last")
    keys.press("Enter")

    screen.shows_step(3).click("Edits").click("Insert a node after")
    keys.type("Sqr")
    keys.press("Enter")
    expect(screen.root.get_by_role("dialog")).to_contain_text("did you mean 'Sqrt'")
    expect(screen.settle().root.locator(".message")).to_be_hidden()
    keys.type("t")
    keys.press("Enter")
    screen.shows_step(4).click("Export").click("Save model")
    screen.root.get_by_label("File to save the model in").fill(str(path := tmp_path / "edited.onnx"))
    expect(screen.click("Save").root.get_by_role("dialog")).to_contain_text("Saved")
    expect(screen.click("Save").root.get_by_role("dialog")).to_contain_text("exists already")
    expect(screen.click("Replace").root.get_by_role("dialog")).to_contain_text("Saved")
    saved = f"g = explorer.load({str(path)!r}); print([n.op for n in g.nodes], g.node('last').attrs['axis'])"
    assert notebook.run(saved) == "['Relu', 'Softmax', 'Sqrt'] 0"


def test_a_page_and_a_picture_of_a_first_edit_mark_only_what_it_changed(show, tmp_path):
    exec(MODEL, made := {"explorer": explorer})
    (session := made["s"]).apply("remove_node", node="tanh")
    session.export(picture := tmp_path / "edit.svg", diff=True)
    assert "Tanh" in picture.read_text("utf-8") and "→" not in picture.read_text("utf-8")
    screen = show(session).shows_step(1).click_text("Tanh")
    assert not any("◆" in text or "→" in text for text in screen.texts())
    expect(screen.root.locator("aside.right")).to_contain_text("tanh")


def test_an_edge_has_a_menu(notebook):
    notebook.outputs(MODEL)
    screen = Screen(notebook.page)
    (x, top), (_, bottom) = screen.place("Relu"), screen.place("Tanh")
    screen.canvas.click(position={"x": x, "y": (top + bottom) / 2}, button="right")
    screen.settle().click("Cut: end the model here").shows_step(1)
    assert notebook.run("print([each.name for each in s.graph.outputs])") == "['relu']"
    right_click(screen, "Relu").click("Undo cut").shows_step(0)


def test_a_long_line_of_the_script_is_shown_short_and_copied_whole(notebook):
    notebook.outputs(MODEL)
    notebook.run("s.apply('insert_node', tensor='y', op='Add', operands=[np.ones((9000, 2, 4))]);")
    screen = Screen(notebook.page).shows_step(1).press("y")
    assert len(screen.root.get_by_label("steps.py").input_value()) < 2000
    note = "root => { root.oncopy = (event) => { root.copied = event.clipboardData.getData('text') } }"
    screen.root.evaluate(note)
    copied = screen.click_button("Copy").root.evaluate("root => root.copied")
    assert str(len(copied)) == notebook.run("print(len(s.to_python()))")
