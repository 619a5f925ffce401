"""The kernel's half of seeing what a pass did."""

import gc

import numpy as np
import pytest

import explorer
from explorer import examples
from tests.helpers.chains import conv_chain


def pair(page, step):
    graphs = [each["graph"] for each in page.history["steps"]]
    return {"before": graphs[step - 1], "after": graphs[step]}


def text(page, before, after):
    """Each line with its mark, as the page would put them together."""
    runs = page.ask("text_outline", before=before, after=after)
    lines = [(kind, key, depth, mark) for kind, at, n, depth, mark in runs for key in range(at, at + n)]
    return [
        (mark, "  " * depth + page.ask("text_lines", graph=graph, lines=[(kind, key)])[0])
        for kind, key, depth, mark in lines
        for graph in [before if mark == "removed" else after]
    ]


@pytest.mark.parametrize("model", [examples.conv_net, examples.tiny_decoder, examples.tensorflow_net])
def test_the_text_of_a_diff_holds_both_graphs(model, page_of):
    session = explorer.explore(model()).run()
    page = page_of(session)
    for index, step in enumerate(session.steps[1:], 1):
        lines, before = text(page, **pair(page, index)), str(session.steps[index - 1].graph).splitlines()
        assert [line for mark, line in lines if mark != "removed"] == str(step.graph).splitlines()
        assert {line for mark, line in lines if mark == "removed"} <= set(before)
        assert sum(mark != "added" for mark, _ in lines) == len(before)
        assert any(mark for mark, _ in lines) == bool(step.diff)


def test_a_removed_line_stands_where_it_stood(page_of):
    session = explorer.explore(conv_chain(3).infer_shapes(), ["fuse_conv_batch_norm"]).run()
    page = page_of(session)
    ops = [(mark, line.split(" = ")[-1].split("(")[0]) for mark, line in text(page, **pair(page, 1))]
    layer = [("changed", "Conv"), ("removed", "BatchNormalization"), ("", "Relu")]
    assert ops[-11:-2] == layer * 3


def test_a_card_pictures_its_pattern_and_leads_to_every_place(page_of):
    session = explorer.explore(conv_chain(5).infer_shapes(), ["fuse_conv_batch_norm"]).run()
    page = page_of(session)
    (card,) = page.ask("pattern_cards", **pair(page, 1))["cards"]
    assert [box["text"] for box in card["before"]["boxes"]] == ["Conv", "BatchNormalization"]
    assert (card["before"]["links"], len(card["after"]["boxes"]), card["count"]) == ([[0, 1]], 1, 5)
    rows = page.ask("pattern_places", **pair(page, 1), pattern=0)["rows"]
    assert [row["name"] for row in rows] == [f"layer{n}/Conv" for n in range(5)]


def test_a_step_opens_on_its_first_rewrite_its_latest_or_the_one_at_fault(page_of):
    @explorer.rewrite("Relu(x)")
    def spoil(match, x):
        return match.op("Neg", x) if "layer2" in match.node.name else match.op("LeakyRelu", x, alpha=0.0)

    session = explorer.explore(conv_chain(4), [spoil]).run()
    page = page_of(session)

    def opening():
        row = page.ask("first_change", **pair(page, 1))["row"]
        return row["name"], row.get("mark")

    assert opening() == ("layer0/Relu", None)
    page.ask("goto_rewrite", index=1, rewrites=2)
    assert opening() == ("layer1/Relu", None)
    session.redo()
    session.verify()
    assert opening() == ("layer2/Relu", "conflict")


def test_a_change_behind_a_constants_row_marks_the_node_that_shows_it(page_of):
    b = explorer.GraphBuilder("onnx", "converted")
    b.output(b.op("Mul", b.input("x", "f32", [2]), b.op("Cast", np.int32([1, 2]), to=1)), "y")
    session = explorer.explore(b.build().infer_shapes(), ["fold_constants"]).run()
    page = page_of(session)
    boxes = page.ask("opening", **pair(page, 1))[""]["boxes"]
    assert {box["title"]: box["mark"] for box in boxes if "mark" in box} == {"Mul": "changed"}


def test_idle_passes_cost_no_click_in_either_direction(page_of):
    session = explorer.explore(examples.conv_net())
    page = page_of(session)
    page.ask("step_to_change")
    assert session.steps[1].skipped and session.steps[session.index].name == "infer_shapes"
    seen = [repr(session)]
    while page.ask("step_rewrite"):
        seen.append(repr(session))
    assert len(seen) == 1 + sum(len(step.rewrites) for step in session.steps[3:])
    for expected in seen[-2::-1]:
        page.ask("undo_rewrite")
        assert repr(session) == expected


def test_a_page_that_lags_behind_the_slider_still_gets_answers(page_of):
    page = page_of(explorer.explore(conv_chain(12), ["fuse_conv_batch_norm"]).run())
    seen = []
    for count in range(11, 0, -1):
        page.ask("goto_rewrite", index=1, rewrites=count)
        seen.append(pair(page, 1))
    gc.collect()
    assert [page.ask("pattern_cards", **each)["cards"][0]["count"] for each in seen] == [*range(11, 0, -1)]


def test_a_users_pass_that_does_nothing_is_not_gone_past(page_of):
    quiet = explorer.rewrite("Tanh(x)", name="quiet")(lambda match, x: x)
    session = explorer.explore(examples.conv_net(), ["merge_casts", quiet, "infer_shapes"])
    page_of(session).ask("step_to_change")
    assert session.steps[-1].name == "quiet"


def test_a_page_exported_inside_a_step_has_each_steps_own_diff(tmp_path):
    session = explorer.explore(conv_chain(3), ["fuse_conv_batch_norm", "infer_shapes"]).run()
    session.goto(1)
    session.export(tmp_path / "whole.html")
    session.undo_rewrite()
    session.export(tmp_path / "inside.html")
    assert (tmp_path / "whole.html").read_bytes() == (tmp_path / "inside.html").read_bytes()
    assert len(session.steps[1].rewrites) == 2
