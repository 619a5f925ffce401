"""Looking into variables and weights, and taking them away."""

import numpy as np
import pytest
from playwright.sync_api import expect

import explorer
from tests.helpers.browser import Screen

pytestmark = pytest.mark.browser


def sums(shape, names="ab"):
    b = explorer.GraphBuilder("openvino")
    x = b.input("x", "f32", list(shape))
    for name in names:
        total = b.op("Add", b.read_value(name, dtype="f32", shape=list(shape)), x)
        b.assign(name, total)
    b.output(b.op("Log", b.op("Abs", total)), "y")
    return explorer.explore(b.build())


def test_the_nan_link_goes_to_the_element_and_its_zoom_stays_there(show):
    session, x = sums((3, 300, 200)), np.ones((3, 300, 200), "f4")
    session.runner.infer({"x": x})
    x[2, 290, 17] = np.nan
    session.runner.infer({"x": x})
    screen = show(session)
    panel = screen.panel("State")
    screen.click_button("a, inference 1")
    expect(panel.locator(".readout")).to_have_text("[2, 290, 17] = NaN")
    expect(panel.get_by_text("Zoom out")).to_be_visible()
    panel.get_by_role("option").nth(1).click()
    expect(panel.get_by_text("Zoom out")).to_have_count(0)
    expect(panel.get_by_label("Index on axis 0")).to_have_value("2")
    screen.click_button("a, inference 1")
    expect(panel.locator(".readout")).to_have_text("[2, 290, 17] = NaN")


def test_the_link_goes_into_an_output_too(show):
    session = sums((2, 3), "a")
    for x in [[1, 1, 1], [1, 1, 1]], [[1, 1, 1], [1, -1, 1]], [[1, 1, 1], [1, 1, 1]]:
        session.runner.infer({"x": np.float32(x)})
    screen = show(session)
    panel = screen.panel("State")
    screen.click_button("y, inference 1")
    expect(panel.locator(".readout").first).to_contain_text("[1, 1] = -")


@pytest.mark.parametrize(("rows", "left_out"), [(400, False), (2400, True)])
def test_a_page_keeps_the_state_or_says_what_it_left_out(show, rows, left_out):
    session = sums((rows, 1000))
    session.runner.infer({"x": np.ones((rows, 1000), "f4")})
    panel = show(session).panel("State")
    panel.get_by_role("option").nth(1).click()
    expect(panel.locator(".plane")).to_have_count(0 if left_out else 1)
    if left_out:
        expect(panel).to_contain_text("leaves out the values of 1 of 2 variables. Export with weights=True")
        panel = show(session, {"weights": True}).panel("State")
        panel.get_by_role("option").nth(1).click()
        expect(panel.locator(".plane")).to_have_count(1)


def test_a_compressed_weight_is_shown_and_saved(notebook):
    notebook.run(
        "b = explorer.GraphBuilder()\n"
        "w = b.op('DequantizeLinear', b.constant(np.int8([[2, -4]]), 'w/codes'), 0.25)\n"
        "b.output(b.op('Mul', b.input('x', 'f32', [1, 2]), w), 'y')\n"
        "session = explorer.explore(b.build())\nsession"
    )
    screen = Screen(notebook.page)
    row = next(text for text in screen.texts() if "1×2" in text and "i8" in text)
    panel = screen.click_text(row).panel("Node")
    for form, expected in ("real values", [[0.5, -1]]), ("as stored, i8", [[2, -4]]):
        screen.click_button(form)
        expect(panel.locator("pre").first).to_contain_text(str(expected[0][0]))
        with notebook.page.expect_download() as download:
            screen.click_button("Save as .npy")
        assert download.value.suggested_filename.endswith(".npy")
        assert np.load(download.value.path()).tolist() == expected
