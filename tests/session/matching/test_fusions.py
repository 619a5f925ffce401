"""Ops that move into a fusion, out of one or between two, in a format that has fusions."""

import pytest

import explorer
from explorer.ir.validate import validate
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups, build_scene
from explorer.view.layout.wiring import AFTER, BEFORE
from explorer.view.queries.changes import node_events
from tests.dialects.hlo.modules import Module


def chain(path, *stages):
    """Each stage is an op, or a list of ops in a fusion. Every file numbers its ops anew, as XLA does."""
    m, bodies = Module(), {}

    def ops(names, value):
        for name in names:
            value = m.op(name, f"{name}.{path.name[0]}", [4], value)
        return value

    for at, stage in enumerate(stages):
        if isinstance(stage, list):
            bodies[at] = m.begin(f"fused.{at}")
            ops(stage, m.parameter(f"param.{at}", [4]))
    m.begin("main")
    value = m.parameter("x", [4])
    for at, stage in enumerate(stages):
        if at in bodies:
            value = m.op("fusion", f"{stage[-1]}_fusion", [4], value, called_computation_ids=[bodies[at]])
        else:
            value = ops([stage], value)
    m.op("copy", "y", [4], value)
    return m.save(path)


@pytest.fixture
def session(tmp_path):
    return explorer.compare(
        chain(tmp_path / "0.hlo.pb", "sine", "tanh", "negate", "abs"),
        chain(tmp_path / "1.hlo.pb", ["sine", "tanh"], "negate", ["abs"]),
        chain(tmp_path / "2.hlo.pb", ["sine", "tanh", "negate", "abs"]),
        chain(tmp_path / "3.hlo.pb", "sine", "tanh", "negate", "abs"),
    )


def ids(graph):
    return {node.op: node.id for node in graph.nodes if node.op != "fusion"}


def test_an_op_stays_itself_wherever_it_moves(session):
    for step in session.steps:
        validate(step.ir.graph)
        assert ids(step.ir.graph) == ids(session.steps[0].ir.graph)
    fused = session.steps[1].ir.diff
    assert sorted(fused.after.nodes[key].op for key in fused.changed) == ["abs", "sine", "tanh"]
    assert fused.moved == list(fused.changed) and len(fused.added) == 2 and not fused.removed


def test_the_summary_lists_what_went_into_each_fusion(session):
    assert [list(map(repr, step.ir.patterns)) for step in session.steps[1:]] == [
        ["sine + tanh → fusion, ×1: moved into its body", "abs → fusion, ×1: moved into its body"],
        ["2 fusion + sine + tanh + negate → fusion, ×1: moved into its body"],
        ["fusion → sine + tanh + negate + abs, ×1: moved out of a body"],
    ]


def test_its_history_names_the_fusions(session):
    key = ids(session.graph.ir)["tanh"]
    assert [each.row.title for each in node_events(session.ir.steps, key)[key]] == [
        "moved into fusion 'tanh_fusion'",
        "moved out of fusion 'tanh_fusion' and into fusion 'abs_fusion'",
        "moved out of fusion 'abs_fusion'",
    ]


def test_it_is_drawn_where_it_was_and_where_it_is(session, tmp_path):
    for index, step in enumerate(session.steps[1:], 1):
        frame = Frame(step.ir.graph, step.ir.diff.before)
        scenes = {group.key: build_scene(frame, group) for group in all_groups(frame)}
        boxes = [(key, box) for key, scene in scenes.items() for box in scene.boxes]
        places = {box.sides: key for key, box in boxes if box.item == ids(step.ir.graph)["tanh"]}
        assert places.keys() == {BEFORE, AFTER} and places[BEFORE] != places[AFTER]
        assert not [box for _, box in boxes if box.kind in ("in", "out")]  # No wire leaves a body.
        session.goto(index)
        session.export(tmp_path / "step.dot")


def test_a_fusion_that_hands_on_its_input_is_matched_whole(tmp_path):
    m = Module()
    body = m.begin("fused")
    m.parameter("param", [4])
    m.begin("main")
    m.op("fusion", "y", [4], m.parameter("x", [4]), called_computation_ids=[body])
    path = m.save(tmp_path / "a.hlo.pb")
    assert not explorer.compare(path, path).steps[1].diff
