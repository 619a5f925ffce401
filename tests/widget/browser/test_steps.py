"""Seeing what a pass did: patterns, the first change, single rewrites, the text, and a pass's own output."""

import pytest
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen
from tests.helpers.chains import conv_chain

pytestmark = pytest.mark.browser

FUSED = "Conv + BatchNormalization → Conv"


@pytest.fixture
def fused():
    return explorer.explore(conv_chain(80).infer_shapes(), ["merge_casts", "fuse_conv_batch_norm"]).run()


def chosen_line(screen):
    return screen.root.locator('.text [aria-selected="true"]')


def test_a_step_shows_its_patterns_and_one_click_walks_them(show, fused):
    fused.goto(0)
    screen = show(fused).click("Next pass").shows_step(2)
    card = screen.root.locator(".pattern")
    expect(card).to_contain_text(f"{FUSED}×80")
    expect(card).to_contain_text("scaling the weights scales the result")
    expect(card.locator(".box")).to_have_text(["Conv", "BatchNormalization", "Conv"])
    for place in range(2):
        card.locator("button").first.click()
        expect(card.locator(".walk")).to_contain_text(f"layer{place}/Conv{place + 1} of 80")
    screen.click("Previous place").click("Previous place")
    expect(screen.root.locator(".chip")).to_have_text(f"80 of 80 · {FUSED}")
    assert "layer79" in screen.texts()
    screen.click_text("Relu")
    expect(screen.root.get_by_role("tab", name="Node")).to_have_attribute("aria-selected", "true")
    screen.click("Previous pass").shows_step(0)


def test_a_comparison_tells_its_pattern_in_a_narrow_page(show, fused):
    screen = show(explorer.compare(fused.steps[0].graph, fused.graph), width=600)
    expect(screen.root.locator(".glance")).to_contain_text(f"{FUSED} ×80")
    screen.panel("Changes")
    expect(screen.root.locator(".glance")).to_be_hidden()


def test_a_step_opens_on_its_change_unless_a_node_is_followed(show):
    @explorer.rewrite("Relu(x)")
    def negate_one(match, x):
        return match.op("Neg", x) if match.node.name == "layer61/Relu" else None

    session = explorer.explore(conv_chain(80).infer_shapes(), [negate_one]).run()
    session.goto(0)
    screen = show(session)
    assert "Neg" not in screen.texts()
    assert "Neg" in screen.press("n").texts()
    screen.press("p", "e", "0").click_text("Relu")
    place = screen.place("Relu")
    assert "Neg" not in screen.press("n").texts()
    assert screen.place("Relu") == pytest.approx(place, abs=1)


def test_a_finding_leads_to_the_rewrite_at_fault(show):
    @explorer.rewrite("Relu(x)")
    def spoil(match, x):
        return match.op("Neg", x) if "layer37/" in match.node.name else match.op("LeakyRelu", x, alpha=0.0)

    session = explorer.explore(conv_chain(60), [spoil]).run()
    session.verify()
    session.goto(0)
    screen = show(session).press("e", "0").click_text("Relu").press("v")
    screen.root.get_by_label("Findings").get_by_role("option").click()
    screen.shows_step(1).wait_for_text("Neg")
    expect(screen.root.locator(".chip")).to_have_text("At fault: spoil")
    expect(screen.root.get_by_role("dialog", name="Verify")).to_be_hidden()


def test_an_exported_page_tours_the_rewrites(show, fused):
    fused.goto(0)
    screen = show(fused).click("Next rewrite").shows_step(2).click("Next rewrite")
    expect(screen.root.get_by_label("Rewrites")).to_have_text("2 of 80")
    screen.root.get_by_label("Rewrite", exact=True).fill("55")
    screen.settle().click("Previous rewrite").wait_for_text("layer53")


def test_the_text_is_the_graphs_and_is_linked_both_ways(show):
    session = explorer.explore(examples.conv_net()).run()
    session.goto(fused := [step.name for step in session.steps].index("fuse_matmul_add"))
    screen = show(session, height=1800).press("T")
    lines = screen.root.locator(".text .line")
    expect(lines.and_(screen.page.locator(".is-added"))).to_contain_text(["Gemm("])
    expect(lines.and_(screen.page.locator(".is-removed"))).to_contain_text(["MatMul(", "Add("])
    for key, step in ("a", fused), ("b", fused - 1):
        screen.press(key)
        assert lines.all_text_contents() == str(session.steps[step].graph).splitlines()
    screen.press("d").click_text("Softmax")
    expect(chosen_line(screen)).to_contain_text("Softmax(")
    lines.filter(has_text="Gemm(").click()
    expect(screen.panel("Node").locator("h3")).to_contain_text("Gemm")


def test_a_long_text_draws_only_what_is_in_view(show):
    screen = show(explorer.explore(conv_chain(400), [])).press("T")
    sheet = screen.root.get_by_label("Lines")
    sheet.evaluate("sheet => { sheet.scrollTop = sheet.scrollHeight; }")
    sheet.locator(".line", has_text="= Abs(").click()
    screen.settle().wait_for_text("Abs")
    assert sheet.locator(".line").count() < 100
    screen.page.keyboard.press("ArrowUp")
    expect(chosen_line(screen)).to_contain_text("%layer399/Relu")
    screen.press("0", "e", "0").click_text("Conv")
    expect(chosen_line(screen)).to_be_in_viewport()


def opened(notebook, source):
    notebook.run(f"session = {source}\nsession")
    return Screen(notebook.page)


def test_the_first_click_shows_something_and_rewrites_scrub_without_branches(notebook):
    screen = opened(notebook, "explorer.explore(examples.conv_net())").click("Next pass").shows_step(2)
    expect(screen.root.locator(".pattern").first).to_contain_text("unknown type → symbolic shape")
    screen.click("Previous pass").shows_step(0).press("End")
    final = notebook.run("print(session.graph)")
    screen.root.locator(".pass", has_text="fuse_conv_batch_norm").click()
    count = screen.root.get_by_label("Rewrites", exact=True)
    expect(count).to_have_text("2 of 2")
    norms = "print(len(session.graph.search('op:BatchNormalization')), len(session.branches))"
    for label, left in ("Previous", 1), ("Previous", 2), ("Next", 1):
        screen.click(f"{label} rewrite")
        assert notebook.run(norms) == f"{left} 1"
    expect(count).to_have_text("1 of 2")
    screen.root.get_by_label("Rewrite", exact=True).fill("2")
    screen.settle()
    assert notebook.run(norms) == "0 1"
    screen.click("Previous rewrite").press("End")
    assert notebook.run("print(session.graph)") == final


def test_what_a_pass_prints_and_where_it_raises_are_shown(notebook):
    notebook.run(
        "@explorer.rewrite('Relu(x)')\ndef chatty(match, x):\n    print('<b>at</b>', match.node.name)\n"
        "@explorer.rewrite('Relu(x)')\ndef broken(match, x):\n    print('nearly')\n    return 1 / 0"
    )
    screen = opened(notebook, "explorer.explore(examples.conv_net(), [chatty, broken])").click("Next pass")
    printed = screen.panel("Changes").get_by_label("Printed").locator("button")
    expect(printed).to_have_text(["<b>at</b> block1/Relu", "<b>at</b> block2/Relu"])
    alert = screen.root.get_by_role("alert")
    in_a_cell = "try: session.step()\nexcept explorer.ExplorerError: pass"
    for fail in (lambda: screen.click("Next pass")), (lambda: notebook.run(in_a_cell)):
        fail()
        expect(alert.locator(".raised")).to_have_text("    return 1 / 0")
        for part in "ZeroDivisionError", "a cell, line 7, in broken", "nearly":
            expect(alert).to_contain_text(part)
        screen.click("Dismiss")
        expect(alert).to_be_hidden()
    notebook.run("explorer.remove_pass(chatty), explorer.remove_pass(broken)")
