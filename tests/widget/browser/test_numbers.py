"""The Numbers panel, in an exported page and with a kernel."""

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

import explorer
from tests.helpers.browser import Screen
from tests.helpers.quantized import faulty_conv, float_model, samples

pytestmark = pytest.mark.browser


def test_a_page_ranks_the_layers_and_shows_the_chosen_one(show):
    session = explorer.compare(float_model("conv"), faulty_conv())
    errors = session.errors(samples("conv"))
    screen = show(session, width=800)
    panel = screen.root.get_by_role("tabpanel", name="Numbers")
    card, rows = panel.get_by_label("Layer", exact=True), panel.get_by_role("option")
    expect(panel.locator("h3")).to_contain_text(f"Output error {errors.outputs['y']:.2g}")
    expect(rows.first).to_contain_text(f"r2{errors.ranked[0].local:.2g}")
    expect(card).to_contain_text("activations")
    expect(card).to_contain_text(f"quantised from 0 to {errors.histograms('r2').range[1]:.3g}")
    expect(card.get_by_role("button")).to_have_count(0)
    rows.first.press("ArrowDown")
    expect(card.locator("header")).to_contain_text(errors.ranked[1].tensor)
    panel.get_by_label("Error along").click(position={"x": 2, "y": 30})
    expect(card.locator("header")).to_contain_text("QuantizeLinearx")
    screen.click_button("Colour by own error")
    expect(screen.root.get_by_label("Legend")).to_contain_text("Own error")
    screen.press("p")
    expect(panel).to_contain_text("Not measured")
    screen.click_button("Go to the errors of step 1")
    expect(rows.first).to_contain_text("r2")


def test_measuring_from_a_file_and_restoring_a_layer(notebook, tmp_path):
    paths = [str(tmp_path / name) for name in ("float.onnx", "int8.onnx")]
    onnx.save(float_model("conv"), paths[0])
    onnx.save(faulty_conv(), paths[1])
    np.savez(tmp_path / "right.npz", **samples("conv")[0])
    np.savez(tmp_path / "wrong.npz", x=np.ones(3))
    notebook.run(f"session = explorer.compare(*{paths!r})\nsession")
    screen = Screen(notebook.page)
    panel = screen.panel("Numbers")
    panel.get_by_label("Inputs to measure on").set_input_files(tmp_path / "wrong.npz")
    expect(screen.root).to_contain_text("but was given [3]")
    screen.click_button("Measure")
    expect(panel).to_contain_text("on generated inputs")
    panel.get_by_label("Inputs to measure on").set_input_files(tmp_path / "right.npz")
    expect(panel).to_contain_text("Against float.onnx, on 1 input")
    expect(panel.get_by_label("Histograms")).to_be_visible()
    screen.click_button("Restore to float").shows_step(2)
    session = explorer.compare(*paths)
    session.errors(tmp_path / "right.npz")
    gain = session.apply("restore_float", node="C2").ir.note
    expect(panel.locator(".gain")).to_contain_text(gain[1:])
    expect(panel.get_by_role("option").first).not_to_contain_text("r2")
    screen.press("p")
    expect(panel.get_by_role("option").first).to_contain_text("r2")


@pytest.mark.framework("torch")
def test_errors_against_a_module_name_it_and_its_line(show):
    from tests.session.reference import models

    model, x = models.make("Transformer")
    with models.broken(model, "epsilon"):
        session = explorer.explore(model, args=(x,))
    session.errors({"x": x.numpy()}, reference=model)
    panel = show(session).panel("Numbers")
    expect(panel.get_by_role("option")).to_have_count(1)
    expect(panel.get_by_label("Layer", exact=True)).to_contain_text("blocks.0.norm")
    expect(panel.get_by_label("Layer", exact=True)).to_contain_text("At layer_norm, models.py:")
