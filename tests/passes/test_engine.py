"""Ordering, phases and users' own passes."""

import numpy as np
import pytest

import explorer
from explorer import GraphBuilder, Phase, examples
from explorer.passes import registry
from explorer.plugins import discovery
from tests.helpers.passes import check, ops


def chain(*names):
    b = GraphBuilder()
    x = b.input("x", "f32", [4])
    for name in names:
        x = b.op(name, x)
    b.output(x, "y")
    return b


def idle(name, **declared):
    return explorer.rewrite("Nothing", name=name, **declared)(lambda match: None)


def order(pipeline=None):
    return [each.name for each in explorer.explore(examples.conv_net(), pipeline).pipeline]


def test_declared_order_places_a_pass_in_the_default_pipeline():
    idle("offered_only")
    idle("late", run_after="BackFinish")
    idle("next", run_after="fold_constants")
    idle("early", run_after="LoadFinish", run_before="FrontStart")
    names = order()
    assert "offered_only" not in names
    assert names[-1] == "late"
    assert names[names.index("fold_constants") + 1] == "next"
    assert names.index("early") < names.index("infer_shapes")
    assert (
        "fold_constants" in explorer.draw_order(explorer.explore(examples.conv_net()).pipeline)._repr_svg_()
    )


def test_a_listed_pipeline_stays_as_listed_but_for_users_declarations():
    assert order(["eliminate_dead_code", "infer_shapes"]) == ["eliminate_dead_code", "infer_shapes"]
    first = idle("first")
    assert order([idle("second", run_after=first), first]) == ["first", "second"]


def test_a_cycle_names_its_passes():
    idle("a", run_after="b")
    idle("b", run_after="a")
    with pytest.raises(explorer.ExplorerError, match=r"cycle: (a → b → a|b → a → b)"):
        order()


def test_a_condition_is_checked_when_the_pass_is_reached():
    def has_identity(graph):
        """The graph holds an Identity."""
        return "Identity" in ops(graph)

    checked = idle("checked", conditions=[has_identity])
    steps = explorer.explore(examples.conv_net(), [checked, "eliminate_identities", checked]).run().steps
    assert [step.skipped for step in steps[1::2]] == [
        None,
        "its condition does not hold: The graph holds an Identity.",
    ]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("once", "ab"), ("saturate", "ababab"), ("restart", "abab")],  # An idle repeat is no step.
)
def test_phases_repeat(mode, expected):
    phase = Phase("mine", mode)
    a = explorer.rewrite("Cos(x)", name="a", phase=phase)(lambda match, x: match.op("Tan", x))
    b = explorer.rewrite("Sin(x)", name="b", phase=phase)(lambda match, x: match.op("Cos", x))
    session = explorer.explore(chain("Sin").build(), [a, b]).run()
    assert "".join(step.name for step in session.steps[1:]) == expected


def test_a_phase_that_never_settles_stops_at_its_bound():
    grow = explorer.rewrite("Abs(x)", name="grow", phase=Phase("mine", "saturate", bound=3))(
        lambda match, x: match.op("Abs", match.op("Neg", x))
    )
    steps = explorer.explore(chain("Abs").build(), [grow]).run().steps
    assert len(steps) == 5
    assert "still changing after 3" in repr(steps[-1])


def test_a_user_pass_in_ten_lines():
    @explorer.rewrite("Div(x, c)")
    def multiply_instead(match, x, c, *, limit=100):
        """Multiplying is cheaper than dividing."""
        if c.constant is None or c.constant.max() > limit:
            match.decline("the divisor is no small constant")
        return match.op("Mul", x, 1 / c.constant)

    b = GraphBuilder()
    x = b.input("x", "f32", [4])
    b.output(b.op("Div", b.op("Div", x, 4.0), x), "y")
    step = check(b, "multiply_instead")
    assert ops(step.graph) == ["Mul", "Div"]
    assert (step.rewrites[0].reason, step.rewrites[0].source.file) == (
        "Multiplying is cheaper than dividing.",
        __file__,
    )
    assert [each.reason for each in step.declined] == ["the divisor is no small constant"]
    assert not check(b, multiply_instead, limit=1).diff


@pytest.mark.parametrize(
    ("pattern", "rule", "left"),
    [
        ("Neg(Neg(x))", lambda match, x: x, ["Abs"]),
        ("Abs(Neg(x) | Sin(x))", lambda match, x: match.op("Abs", x), ["Neg", "Abs"]),
        ("Abs", lambda match: match.op("Relu", match.node.outputs[0]), ["Neg", "Neg", "Abs", "Relu"]),
        ("Neg(x)", lambda match, x: match.op("Mul", x, -1), ["Mul", "Mul", "Abs"]),
        ("Abs((inner := Neg(x)))", lambda match, x: match.update(x), ["Neg", "Abs"]),
        ("abs(x)", lambda match, x: match.op("Sin", x) and None, ["Neg", "Neg", "Abs"]),
    ],
)
def test_the_ways_to_replace_a_match(pattern, rule, left):
    assert ops(check(chain("Neg", "Neg", "Abs"), explorer.rewrite(pattern, name="mine")(rule)).graph) == left


def test_a_rule_with_no_pattern_sees_every_node():
    @explorer.rewrite
    def zeros(match):
        return np.zeros(4, np.float32) if match.node.op == "Sin" else None

    assert ops(explorer.explore(chain("Abs", "Sin", "Cos").build()).apply(zeros).graph) == ["Cos"]


def test_defining_a_pass_again_replaces_it_in_open_sessions():
    session = explorer.explore(chain("Sin").build(), [idle("mine")])
    explorer.rewrite("Sin(x)", name="mine")(lambda match, x: match.op("Cos", x))
    assert ops(session.step().graph) == ["Cos"]


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda match, x: 1 / 0, "pass 'mine' failed at Sin 'Sin': ZeroDivisionError"),
        (lambda match, x: match.node.outputs[0].consumers[0].outputs[0], "form a cycle"),
        (lambda match, x: match.update(match.node.outputs[0].consumers[0].outputs[0]), "form a cycle"),
        (lambda match, x: examples.conv_net().inputs[0], "not a value of this graph"),
        (lambda match, x: object(), "neither a value"),
        (lambda match, x: (x, x), "2 values for 1 outputs"),
        (lambda match, x: match.op("Sine", x), "no op named 'Sine'"),
        (lambda match, x: match.op("Add", match.op("Concat", x, x, axis=0), x), "invalid graph"),
    ],
)
def test_a_broken_pass_changes_nothing_and_is_reported(rule, message):
    session = explorer.explore(chain("Abs", "Sin", "Cos", "Tan").build())
    with pytest.raises(explorer.ExplorerError, match=message):
        session.apply(explorer.rewrite("Sin(x)", name="mine")(rule))
    assert len(session.steps) == 1


@pytest.mark.parametrize("pattern", ["Add(x", "x + y", "Add(x, print('a'))", "Add(x, axis=y)", "3"])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(explorer.ExplorerError, match="pattern"):
        explorer.rewrite(pattern)


def test_packages_add_passes_through_entry_points(tmp_path, monkeypatch):
    (tmp_path / "vendor_passes.py").write_text(
        "import explorer\n@explorer.rewrite('Sin(x)')\ndef vendor(match, x):\n    return match.op('Cos', x)\n"
    )
    (info := tmp_path / "vendor-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: vendor\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[explorer.passes]\nvendor = vendor_passes:vendor\n")
    monkeypatch.syspath_prepend(tmp_path)
    discovery._selector.cache_clear()
    registry._load_entry_points.cache_clear()
    assert ops(explorer.explore(chain("Sin").build()).apply("vendor").graph) == ["Cos"]


def test_the_list_of_passes_prints_as_a_table():
    lines = repr(explorer.list_passes("onnx")).splitlines()
    at = next(at for at, line in enumerate(lines) if line.startswith("fold_constants "))
    assert "Replace nodes whose results" in lines[at]
    assert lines[at + 1].strip() == "max_growth=65536"
