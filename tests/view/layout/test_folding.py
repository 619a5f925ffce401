"""With its Q/DQ pairs folded, a quantised model is drawn as its float one is."""

import numpy as np
import pytest

import explorer
from explorer import GraphBuilder
from explorer.cli import main
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups, build_scene
from explorer.view.queries.details import node_details, value_details
from tests.helpers.half import parsed
from tests.helpers.quantized import float_model, quantized_model


def drawn(model, folds=True, before=None):
    frame = Frame(explorer.load(model).ir, before, folds=folds)
    scenes = [build_scene(frame, group) for group in all_groups(frame)]
    return [box for each in scenes for box in each.boxes], [net for each in scenes for net in each.nets]


def ops(boxes):
    return sorted(box.title for box in boxes if box.kind == "op")


def pair(scale="s", more=""):
    return parsed(f"""g (float[4] x) => (float[4] y) <float s = {{0.5}}, float t = {{2}}, uint8 z = {{10}}> {{
        q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, {scale}, z) {more} y = Sin(d) }}""")


def fake_quantized():
    b = GraphBuilder("openvino")

    def rounded(value, low, high, name):
        return b.op("FakeQuantize", value, low, high, low, high, levels=256, name=name)

    x = rounded(b.input("x", "f32", [1, 2]), np.float32(-1), np.float32(1.55), "xq")
    limits = np.float32([[1, 2]])
    b.output(b.op("MatMul", x, rounded(np.ones((2, 2), np.float32), -limits, limits, "wq")), "y")
    return b.build()


@pytest.mark.parametrize("name", ["conv", "attention"])
def test_the_boxes_are_those_of_the_float_model_and_no_node_is_lost(name):
    model = quantized_model(name, "QDQ")
    boxes, _ = drawn(model)
    assert ops(boxes) == [each for each in ops(drawn(float_model(name))[0]) if each != "Relu"]
    held = [
        each for box in boxes if box.kind != "group" for each in (box.item, *box.hosted) if each is not None
    ]
    assert sorted(each for each in held if each >= 0) == list(range(len(model.graph.node)))
    assert "QuantizeLinear" in ops(drawn(model, folds=False)[0])


@pytest.mark.parametrize("folds", [True, False])
def test_the_edge_says_what_a_code_stands_for(folds):
    assert [net.note for net in drawn(pair(), folds)[1] if net.note] == ["0.5·(q−10) ∈ [−5, 122]"]


def test_a_pair_that_changes_the_numbers_or_whose_codes_are_read_keeps_its_boxes():
    assert ops(drawn(pair())[0]) == ["Sin"]
    for model in pair("t"), pair(more="n = Cast<to = 1>(q)"):
        assert {"QuantizeLinear", "DequantizeLinear"} <= set(ops(drawn(model)[0]))


def test_fake_quantize_folds_into_edges_and_rows():
    boxes, nets = drawn(fake_quantized())
    assert ops(boxes) == ["MatMul"] and [row.text for box in boxes for row in box.rows] == ["2×2"]
    assert [net.note for net in nets if net.note] == ["0.01·(q−100) ∈ [−1, 1.55]"]


def test_a_comparison_marks_the_boxes_that_gained_a_pair():
    session = explorer.compare(float_model("attention"), quantized_model("attention", "QDQ"))
    boxes, _ = drawn(session.graph, before=session.steps[0].graph.ir)
    assert "QuantizeLinear" not in ops(boxes) and any(box.mark == "changed" for box in boxes)


def test_the_inspector_gives_the_grid_of_codes_and_of_what_they_become():
    graph = explorer.load(pair()).ir
    for name in "qd":
        grid = value_details(graph, graph.find_value(name).id).grid
        assert grid == ("u8", "0.5", "10", "−5 … 122", "per tensor")
    assert value_details(graph, graph.find_value("y").id).grid is None
    assert "0.5" in node_details(graph, graph.find_value("y").producer).inputs[0].grid


def test_the_table_in_python_and_in_the_command(tmp_path, capsys):
    graph = fake_quantized()
    rows = [" ".join(line.split()) for line in graph.quantization_report().splitlines()[1:]]
    assert rows == [
        "activation 256 levels 0.01 100 −1 … 1.55 per tensor xq",
        "weight 256 levels 0.00784 … 0.0157 127.5 −2 … 2 2 along axis -1 wq",
    ]
    graph.save(path := tmp_path / "m.xml")
    assert not main(["info", str(path), "--quantization"]) and "−1 … 1.55" in capsys.readouterr().out
    for suffix in ".svg", ".dot":
        assert not main(["export", str(path), "--fold-qdq", "-o", str(out := tmp_path / f"m{suffix}")])
        assert "FakeQuantize" not in out.read_text("utf-8") and "(q−100)" in out.read_text("utf-8")
