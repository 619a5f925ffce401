"""The legends under the graph, types inferred on the side, and walking through a search."""

import re

import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen
from tests.helpers.drawings import drawing, twin_branches
from tests.helpers.language_models import stateful_decoder

pytestmark = pytest.mark.browser


def in_lab(notebook, source):
    notebook.run(f"{source}\nsession")
    return Screen(notebook.page)


def search(screen, query):
    screen.root.get_by_label("Search", exact=True).fill(query)
    return screen.settle().root.get_by_label("Search results")


def test_one_click_assumes_and_a_name_can_be_changed(notebook, tmp_path):
    stateful_decoder().save(tmp_path / "decoder.xml")
    screen = in_lab(notebook, f"session = explorer.explore({str(tmp_path / 'decoder.xml')!r})")
    strip = screen.root.get_by_role("group", name="Symbols")
    expect(strip).to_contain_text("? is a size that the file leaves open")
    screen.click_button("Assume one batch, one length").shows_step(2).click("Expand all").press("a", "f")
    screen.wait_for_text("B×3×(P+S)×4")
    expect(strip).to_contain_text("Assumed: one batch, one length")

    strip.get_by_role("button", name="P past").click()
    field = strip.get_by_label("Name of past")
    expect(field).to_be_focused()
    field.fill("S")
    field.press("Enter")
    expect(screen.root.get_by_role("alert")).to_contain_text("'S' already stands for b_1")
    expect(field).to_have_value("P")
    field.fill("old")
    field.press("Enter")
    screen.wait_for_text("B×3×(old+S)×4")
    assert notebook.run("print(session.graph.symbols['old'])") == "past"

    notebook.run("session.graph.symbols.rename(B='N')")
    screen.wait_for_text("N×3×(old+S)×4")
    screen.click("Stop assuming").wait_for_text("i32[B3]")
    expect(strip.get_by_role("button", name="Assume one batch, one length")).to_be_visible()


def test_a_page_keeps_names_assumption_and_overlay_and_its_legends_cover_nothing(show):
    session = explorer.explore(stateful_decoder(), ["infer_shapes"]).run()
    session.graph.symbols.assume().rename(P="old")
    session.widget.overlay("activations", sizes={"past": 7})
    screen = show(session, width=800).click("Expand all").press("a", "f")
    strips = [screen.root.get_by_role("group", name=name) for name in ("Symbols", "Legend")]
    expect(strips[0]).to_contain_text(re.compile("old past.*Assumed"))
    expect(strips[1]).to_contain_text(re.compile("Activation size.*past7"))
    canvas = screen.canvas.bounding_box()
    assert all(strip.bounding_box()["y"] >= canvas["y"] + canvas["height"] - 0.5 for strip in strips)
    x, y = screen.place("B×3×(old+S)×4")
    screen.canvas.hover(position={"x": x, "y": y})
    expect(screen.root.locator(".tooltip")).to_contain_text("old = past")
    search(screen, "B×3×(old+S)×4 op:Concat").get_by_role("button").click()
    expect(screen.settle().panel("Node")).to_contain_text("f32[B, 3, old+S, 4]assumed")


def test_a_size_applies_on_enter_and_the_choice_reaches_an_exported_page(notebook, tmp_path):
    screen = in_lab(notebook, "session = explorer.explore(examples.keypoint_detector())").press("o", "o", "o")
    legend = screen.root.get_by_label("Legend", exact=True)
    expect(legend.get_by_label("height")).to_have_value("224")
    before = legend.locator("b").text_content()
    legend.get_by_label("height").fill("448")
    legend.get_by_label("height").press("Enter")
    expect(legend.locator("b")).not_to_have_text(before)

    legend.get_by_role("button", name=re.compile(r"Not measured: .*NonZero")).click()
    legend.get_by_role("dialog").get_by_role("button", name="NonZero").click()
    expect(screen.settle().panel("Node").locator("h3")).to_contain_text("NonZero")

    notebook.run(f"session.export({str(tmp_path / 'page.html')!r})")
    page = notebook.page.context.browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_label("Legend", exact=True).locator("b")).to_have_text(
        legend.locator("b").text_content()
    )
    page.close()


def test_colours_span_the_boxes_on_screen_also_for_the_users_own_numbers(show):
    names = [f"/block/n{at}" for at in range(40)]
    chain = [
        ("Relu", [f"{before}_out" if before else "x"], name)
        for before, name in zip(["", *names], names, strict=False)
    ]
    session = explorer.explore(drawing(chain), [])
    session.widget.overlay({name: 100 + at for at, name in enumerate(names)}, "Mine")
    screen = show(session, height=500).click("Expand all")
    ends = screen.root.get_by_label("Legend", exact=True).locator(".scale > span")
    for query, end, amount in ("name:n0", ends.first, "100"), ("name:n39", ends.last, "139"):
        search(screen, query).get_by_role("button").click()
        expect(end).to_have_text(amount)
        low, high = map(int, ends.all_text_contents())
        assert high - low < 15 and {str(low + 1), str(high - 1)} <= set(screen.settle().texts())


def test_before_inference_search_and_the_inspector_have_types_marked_as_inferred(show):
    screen = show(explorer.explore(examples.conv_net(), []))
    results = search(screen, "dtype:f32 strides=[2, 2]")
    expect(results).to_contain_text(re.compile("2 nodes.*inferred on the side"))
    box = screen.root.get_by_label("Search", exact=True)
    for key, place in ("Enter", "1 of 2"), ("Enter", "2 of 2"), ("Shift+Enter", "1 of 2"):
        box.press(key)
        expect(screen.root.locator(".search")).to_have_text(place)
    expect(screen.settle().panel("Node")).to_contain_text("f32[batch, 8, 16, 16]inferred")


def test_hits_in_two_branches_are_listed_apart(show):
    hits = search(show(explorer.explore(twin_branches(), [])), "op:Neg").get_by_role("button")
    assert sorted(hits.all_text_contents()) == [f"Neg{way}_branch of if/m/Neg" for way in ("else", "then")]


def test_what_if_after_folding_offers_a_branch(notebook):
    fixing = "session.apply('infer_shapes', inputs={'image': [2, 3, 32, 32]})"
    screen = in_lab(notebook, f"session = explorer.explore(examples.conv_net())\n{fixing}\nsession.run()")
    panel = screen.panel("Shapes")
    screen.click_button("what if")
    expect(screen.root.get_by_role("group", name="Symbols")).to_have_text(re.compile("^No symbols"))
    expect(panel.get_by_role("note")).to_contain_text(re.compile("fixed by an earlier step.*image 2×3×32×32"))
    panel.get_by_label("Shape of image").fill("5, 3, 32, 32")
    screen.click_button("Branch from before it")
    expect(panel.get_by_role("note")).to_be_hidden()
    printed = notebook.run(
        "print(len(session.branches), session.graph.value('scores').shape, session.graph.problems)"
    )
    assert printed == "2 5×10 ()"
