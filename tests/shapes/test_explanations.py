import json

import pytest

from explorer.shapes.report import ranked_origins, report_json, report_text, type_rows
from explorer.shapes.why import why
from explorer.support.errors import ExplorerError
from tests.helpers.shape_truth import inferred

MODEL = """g (float[n, 6] x, float[m] z) => (float[?, ?] y)
        <int64[1] rest = {-1}, float[n, 6] same, float[9] bad> {
    [find] at = NonZero(z)  [twice] both = Concat<axis=1>(at, at)  [measure] size = Shape<start=1>(both)
    [target] target = Concat<axis=0>(size, rest)  [shape] y = Reshape(x, target)
    same = Relu(x)  bad = Relu(x)  [loose] loose = Squeeze(x)  later = Relu(loose) }"""


@pytest.fixture(scope="module")
def graph():
    return inferred(MODEL)


def explained(graph, name, axis=None):
    return why(graph, graph.find_value(name).id, axis)


def test_a_chain_runs_from_the_origin_through_shape_arithmetic(graph):
    chain = explained(graph, "y", 0)
    assert [graph.nodes[node].name for node in chain.nodes] == ["find", "twice", "measure", "target", "shape"]
    assert "NonZero 'find': axis 1 is nonzero_1, because it depends on the data" in repr(chain)
    assert "Concat 'twice': axis 1 is 2*nonzero_1, from nonzero_1" in repr(chain)


def test_a_static_dim_is_traced_to_the_input_that_gave_it():
    graph = inferred("""g (float[4, 4] a, float[4, 4] b) => (float[] y) {
        [left] p = Relu(a)  [right] q = Transpose(b)  [product] y = MatMul(p, q) }""")
    assert [(graph.values[link.value].name, link.axis) for link in explained(graph, "y", -1).links] == [
        ("b", 0),
        ("q", 1),
        ("y", 1),
    ]


def test_an_unknown_rank_is_traced_too(graph):
    assert graph.nodes[explained(graph, "later").nodes[0]].name == "loose"
    with pytest.raises(ExplorerError, match="no axis 2"):
        explained(graph, "y", 2)


def test_origins_are_ranked_by_reach(graph):
    found = [(unknown.kind, unknown.name, len(unknown.affected)) for unknown in ranked_origins(graph)]
    assert found == [
        ("input", "n", 4),
        ("size", "nonzero_1", 3),
        ("rank", "rank of loose", 2),
        ("input", "m", 1),
    ]


def test_the_table_compares_and_filters(graph):
    statuses = {row.name: row.status for row in type_rows(graph)}
    assert [statuses[name] for name in ("same", "at", "y", "bad", "later")] == [
        "same",
        "new",
        "refined",
        "conflict",
        "unknown",
    ]
    assert [row.name for row in type_rows(graph, "RELU", {"same", "unknown"})] == ["same", "later"]
    assert [row.name for row in type_rows(graph, "2*nonzero")] == ["both", "y"]


def test_reports(graph):
    data = json.loads(json.dumps(report_json(graph)))
    assert data["inputs"][0] == {"name": "x", "dtype": "f32", "shape": ["n", 6]}
    assert (data["resolved"], data["total"], len(data["problems"])) == (4, 9, 1)
    text = report_text(graph, everything=True)
    assert "4 of 9 tensors resolved (44.4%)" in text
    assert "NonZero 'find': it depends on the data" in text
