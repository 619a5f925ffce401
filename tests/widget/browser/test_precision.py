"""Quantisation on the screen, ranges, and a conversion's reasons."""

import numpy as np
from playwright.sync_api import expect

import explorer
from explorer import examples
from tests.helpers.browser import Screen
from tests.helpers.half import parsed
from tests.helpers.quantized import quantized_model

FOLD = "Fold Q/DQ into edges"
NORM = """g (float[2] x) => (float[2] y) {
    n = Neg(x) [square] s = Mul(n, n) [root] r = Sqrt(s) y = Log(r) }"""


def test_pairs_fold_into_edges_and_out_again(show):
    screen = show(explorer.explore(quantized_model("conv", "QDQ"), pipeline=[]))
    screen.wait_for_text("QuantizeLinear")
    screen.click(FOLD).press("e", "f").wait_for_text("MaxPool")
    assert not any("QuantizeLinear" in text for text in screen.texts())
    screen.click_text(next(text for text in screen.texts() if "∈" in text))
    expect(screen.panel("Node")).to_contain_text("zero point")
    screen.press("q").wait_for_text("QuantizeLinear")
    expect(screen.root.get_by_label(FOLD)).to_have_attribute("aria-pressed", "false")


def test_the_table_is_filtered_and_leads_to_the_graph(show):
    screen = show(explorer.explore(quantized_model("conv", "QDQ"), pipeline=[]))
    panel = screen.panel("Node")
    panel.get_by_text("Quantised tensors (").click()
    panel.get_by_label("Filter quantised tensors").fill("w4")
    expect(panel.locator(".quantized .row")).to_have_count(1)
    panel.locator(".quantized .row").click()
    screen.wait_for_text("MatMul")


def test_a_float_model_has_neither(show):
    screen = show(explorer.explore(examples.conv_net(), pipeline=[]))
    expect(screen.panel("Node")).to_contain_text("Inputs")
    expect(screen.root.get_by_label(FOLD)).to_have_count(0)
    expect(screen.panel("Node")).not_to_contain_text("Quantised")


def test_ranges_and_the_reasons_of_a_conversion_are_shown(show):
    session, inputs = explorer.explore(parsed(NORM), pipeline=[]), {"x": np.float32([3, 300])}
    session.ranges(inputs)
    session.apply("convert_precision", inputs=inputs)
    screen = show(session)
    expect(screen.panel("Changes")).to_contain_text("it stays in f32: its result 's' reaches 9e+04")
    screen.press("p").shows_step(0)
    expect(screen.panel("Changes")).to_contain_text("Overflows f16")
    expect(screen.root).to_contain_text("Largest magnitude")


def test_folding_holds_through_a_step_in_a_notebook(notebook, tmp_path):
    explorer.load(quantized_model("conv", "QDQ")).save(path := tmp_path / "int8.onnx")
    notebook.run(f"explorer.explore({str(path)!r}, pipeline=['infer_shapes'])")
    screen = Screen(notebook.page)
    screen.click(FOLD).click("Next pass").shows_step(1)
    screen.press("e", "f").wait_for_text("MaxPool")
    assert not any("QuantizeLinear" in text for text in screen.texts())
