import itertools
import re

import pytest

import explorer
from explorer.api.config import config_entry, config_matches
from tests.passes.config.models import applied, blocks, config, points, scope, working


def found(graph, folder, entry):
    (only,) = config_matches(graph, config(folder, entry))
    return only


def names(values):
    return [value.name for value in values]


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
@pytest.mark.parametrize(
    "instance",
    ["b1", "b1/", "^b1", ".*b1", "(?i)B1", "b[01]", "b1|nothing", "b13?", ".1", r"b1\/", r"b\d(?<=1)"],
)
def test_a_scope_ends_at_a_boundary_and_its_ports_are_derived(dialect, instance, tmp_path):
    (match,) = found(blocks(dialect), tmp_path, scope(instance)).matches
    assert working(match.nodes) == ["b1/scale", "b1/act", "b1/out"]
    assert (match.label, names(match.inputs), names(match.outputs)) == ("b1", ["x"], ["b1/out"])


def test_listed_ports_come_first_and_the_rest_are_added(tmp_path):
    ports = {"inputs": [[{"node": "scale$", "port": 1}]], "outputs": [{"node": "act", "port": 0}]}
    (match,) = found(blocks(), tmp_path, scope("b10", **ports)).matches
    assert names(match.inputs) == ["b10/scale_in1", "b1/out"]
    assert names(match.outputs) == ["b10/act", "b10/out"]


@pytest.mark.parametrize(
    ("starts", "ends", "flags", "expected"),
    [
        (["b1/act", "b1/out"], ["b1/out"], (True, True), ["b1/act", "b1/out"]),
        (["b10/scale"], ["b10/act"], (True, True), ["b10/scale", "b10/act"]),
        (["b1/out"], ["b10/out"], (False, True), ["b10/scale", "b10/act", "b10/out"]),
        (["b10/scale"], ["b10/act"], (True, False), ["b10/scale"]),
        (["x"], ["b1/out"], (False, True), ["b1/scale", "b1/act", "b1/out"]),
    ],
)
@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_points(dialect, starts, ends, flags, expected, tmp_path):
    entry = points(starts, ends, include_inputs_to_sub_graph=flags[0], include_outputs_to_sub_graph=flags[1])
    (match,) = found(blocks(dialect), tmp_path, entry).matches
    assert working(match.nodes) == expected
    assert applied(blocks(dialect), tmp_path, entry | {"op": "Span"}).verify().verdict == "equal"


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        (scope("b"), "'b1/act' goes on"),
        (scope("act"), r"put '\.\*' in front"),
        (scope("b20"), "did you mean 'b2'"),
        (scope("b1", inputs=[[{"node": "conv", "port": 0}]]), "has no node 'conv'"),
        (
            points(["b1/scal"], ["b1/out"]),
            "start point 'b1/scal' is not in the graph; did you mean 'b1/scale'",
        ),
    ],
)
def test_an_entry_that_matches_nothing_says_why(entry, why, tmp_path):
    result = found(blocks(), tmp_path, entry)
    assert not result.matches
    assert re.search(why, result.misses[0])
    step = applied(blocks(), tmp_path, entry | {"op": "Block"}).steps[-1]
    assert not step.diff
    assert re.search(why, step.declined[0].reason)


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        (points(["b10/act"], ["b10/act", "b1/act"]), "cannot be reached"),
        (points(["b1/scale"], ["b1/out"]), "the input 'x' would be inside the match"),
        (points(["x"], ["b1/out"]), "is an input"),
        (scope("b1", outputs=[{"node": ".*t", "port": 0}]), "names both"),
        (scope("b1", outputs=[{"node": "out", "port": 3}]), "has no output 3"),
        (scope("b1", inputs=[[{"node": "act", "port": 0}]]), "comes from inside"),
    ],
)
def test_an_entry_that_contradicts_the_graph_is_an_error(entry, why, tmp_path):
    assert why in found(blocks(), tmp_path, entry).misses[0]
    with pytest.raises(explorer.ExplorerError, match=f"config.json.*{why}"):
        applied(blocks(), tmp_path, entry)


@pytest.mark.parametrize("dialect", ["onnx", "openvino"])
def test_every_selection_exports_as_an_entry_that_selects_it(dialect, tmp_path):
    graph = blocks(dialect, ("b(1)", "b(1)0"))
    listed, kinds = working(graph.nodes), set()
    for size in range(1, len(listed) + 1):
        for chosen in itertools.combinations(listed, size):
            entry = config_entry(graph, chosen)
            (match,) = found(graph, tmp_path, entry).matches
            assert working(match.nodes) == list(chosen)
            kinds.add(entry["match_kind"])
    assert kinds == {"scope", "points"}
