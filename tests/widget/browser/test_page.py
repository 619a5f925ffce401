"""The front end, on exported pages."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.drawings import HOSTILE, QUERIES, drawing, hostile, layered, with_bodies

pytestmark = pytest.mark.browser


def conv_net(*passes):
    session = explorer.explore(examples.conv_net())
    for name in passes:
        session.apply(name)
    return session


def find(screen, query):
    box = screen.root.get_by_label("Search", exact=True)
    box.fill(query)
    screen.settle()
    box.press("Enter")
    return screen.settle().press()


def test_groups_open_and_close_in_place(show):
    screen = show(conv_net(), height=1300).click("Collapse all")
    assert {"image", "block1", "head", "scores"} <= set(screen.texts())
    _, top = screen.place("block1")
    screen.click_text("block1")
    assert "8×3×3×3" in screen.texts()
    assert screen.place("block1")[1] == pytest.approx(top, abs=8)
    assert "8×3×3×3" not in screen.click_text("block1").texts()
    assert "Sqrt" in screen.click("Expand all").texts()


def test_dragging_pans_and_ctrl_wheel_zooms_about_the_pointer(show):
    screen = show(conv_net()).click("Collapse all")
    box, mouse = screen.canvas.bounding_box(), screen.page.mouse
    x, y = screen.place("block1")
    mouse.move(box["x"] + x, box["y"] + y)
    mouse.down()
    mouse.move(box["x"] + x + 50, box["y"] + y + 30, steps=3)
    mouse.up()
    assert screen.settle().place("block1") == pytest.approx((x + 50, y + 30), abs=1)
    gap = screen.place("block2")[1] - y - 30
    screen.page.keyboard.down("Control")
    mouse.wheel(0, -100)
    assert screen.settle().place("block1") == pytest.approx((x + 50, y + 30), abs=2)
    assert screen.place("block2")[1] - y - 30 > 1.1 * gap


def test_stepping_keeps_the_selection_still_and_flipping_moves_nothing(show):
    session = conv_net("infer_shapes")
    session.run()
    fused = next(
        at
        for at, step in enumerate(session.steps)
        if "BatchNormalization" in {n.op for n in step.diff.removed}
    )
    session.goto(fused - 1)
    screen = find(show(session), "op:Relu block2").press("Escape")
    place = screen.place("Relu", -1)
    screen.click("Next pass").shows_step(fused)
    assert "−" in screen.texts()
    for key, present in ("d", True), ("a", False), ("b", True):
        assert screen.press(key).place("Relu", -1) == pytest.approx(place, abs=1)
        assert ("BatchNormalization" in screen.texts()) == present
    screen.click("Previous pass").shows_step(fused - 1)


def test_shapes_show_before_and_after_and_closed_groups_count_changes(show):
    screen = show(conv_net("infer_shapes")).click("Collapse all")
    assert {"◆ B×8×16×16", "◆5"} <= set(screen.texts())
    assert not any("8×16×16" in text for text in screen.press("b").texts())
    assert "B×8×16×16" in screen.press("a").texts()


def test_a_problem_is_marked_on_its_node_and_on_the_groups_around_it(show):
    nodes = [
        ("Relu", ["x"], "/a/Relu"),
        ("Add", ["/a/Relu_out", "w"], "/a/Add"),
        ("Neg", ["/a/Add_out"], "/Neg"),
    ]
    session = explorer.explore(drawing(nodes, initializers={"w": np.ones(5, np.float32)}))
    session.apply("infer_shapes")
    screen = show(session).click_text("Add")
    assert "!" in screen.texts()
    expect(screen.panel("Node").locator(".problem")).to_have_text(str(session.graph.problems[0]))
    assert "! 1" in screen.click("Collapse all").texts()


def test_a_graph_with_no_nodes(show):
    assert (
        show(explorer.explore(drawing([], outputs=["x"]))).press("e", "l", "f", "o").texts().count("x") == 2
    )


def test_search_lists_its_hits(show):
    screen = show(conv_net("infer_shapes"))
    for query in "op:Re*", "problem":
        screen.root.get_by_label("Search", exact=True).fill(query)
        hits = screen.settle().root.locator("[data-node]")
        assert sorted(hits.evaluate_all("all => all.map((hit) => hit.firstChild.data)")) == sorted(
            QUERIES[query]
        )


def test_the_inspector_shows_ports_documentation_and_constants(show):
    screen = find(show(conv_net(), export_options={"weights": True}), "op:Conv block2")
    panel = screen.panel("Node")
    expect(panel).to_contain_text(re.compile(r"kernel_shape\[3, 3\].*X.*W.*About Conv"))
    screen.click_text("16×8×3×3")
    expect(panel.get_by_label("Histogram")).to_be_visible()
    expect(panel).to_contain_text("1,152")
    expect(panel.locator("canvas").first).to_be_visible()


def test_tracing_and_overlays(show):
    session = conv_net()
    screen = find(show(session), "op:Conv block1").press("u")
    producers = session.graph.producers(session.graph.search("op:Conv")[0])
    expect(screen.root.locator(".chip")).to_have_text(f"{len(producers) - 1} producers")
    screen.press("Escape", "c", "o")
    expect(screen.root.get_by_label("Legend")).to_contain_text("Parameters: 11.7 k")
    assert "248" in screen.texts()  # block1: 8×3×3×3 weights, and 4×8 statistics.


def test_the_keyboard_reaches_into_groups(show):
    screen = show(conv_net()).press("c", "ArrowDown")
    screen.press(*["ArrowUp"] * 6, "ArrowDown", "ArrowDown", "Enter", "ArrowDown", "ArrowDown")
    expect(screen.panel("Node").locator("h3")).to_contain_text("Conv")
    assert "8×3×3×3" not in screen.press("Backspace").texts()
    expect(screen.press("?").root.get_by_label("Keys")).to_contain_text("Next pass")


def test_a_stub_leads_to_its_source(show):
    screen = find(show(explorer.explore(layered(30))), "layers.20/Add").press("Escape")
    assert "mask" in screen.click_text("↳ mask").texts()
    expect(screen.panel("Node")).to_contain_text("Inputmask")


def test_left_to_right_bodies_and_the_minimap(show):
    screen = show(explorer.explore(with_bodies())).press("e", "l", "f")
    assert screen.place("Sin")[0] < screen.place("Cos")[0] and "Exp" in screen.texts()
    expect(screen.root.locator(".minimap")).to_be_hidden()
    screen.press(*["+"] * 4)
    screen.root.locator(".minimap").click(position={"x": 8, "y": 20})
    assert "y" not in screen.settle().texts()


def test_theme_density_and_a_narrow_cell(show):
    screen = show(conv_net(), width=700, color_scheme="dark", device_scale_factor=2)
    corner = "canvas => canvas.getContext('2d').getImageData(0, 0, 1, 1).data[0]"
    assert screen.canvas.evaluate(corner) < 50
    assert screen.canvas.evaluate("canvas => canvas.width / canvas.clientWidth") == pytest.approx(2, 0.01)
    assert screen.canvas.bounding_box()["width"] > 500
    assert screen.root.locator("header").evaluate("bar => bar.scrollWidth <= bar.clientWidth")
    screen.page.evaluate("document.body.dataset.jpThemeLight = 'true'")
    assert screen.settle().canvas.evaluate(corner) == 255


def test_markup_in_names_stays_text_and_nothing_is_fetched(show):
    screen = find(show(explorer.explore(hostile())), "note=*")
    expect(screen.panel("Node")).to_contain_text(HOSTILE[:40])
    assert "<b>Op" in screen.texts() and screen.root.locator("img").count() == 0
    assert screen.page.evaluate("[window.hit, performance.getEntriesByType('resource')]") == [None, []]
