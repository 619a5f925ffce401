import random
import re
from dataclasses import replace

import pytest

from explorer.dialects.files import read_model
from explorer.ir.draft import Draft
from explorer.ir.table import Table
from explorer.ir.tensor import Tensor
from explorer.shapes.infer import infer
from explorer.shapes.walker import Walker
from tests.helpers.random_graphs import random_graph
from tests.helpers.shape_truth import inferred, parsed, type_of


def edited(graph, name, **changes):
    draft, node = Draft(graph), graph.producer(graph.find_value(name).id)
    draft.put_node(node.id, node._replace(**changes))
    return draft.freeze()


def test_only_what_an_edit_reaches_is_visited(monkeypatch):
    chain = " ".join(f"v{at + 1} = Relu(v{at})" for at in range(200))
    graph = inferred(f"""g (float[n, 3] v0) => (float[] y) {{ {chain}
        turned = Transpose<perm=[0, 1]>(v9)  after = Relu(turned)  y = ReduceSum<keepdims=0>(after)
        z = Relu(y) }}""")
    visited, visit = [], Walker.visit
    monkeypatch.setattr(Walker, "visit", lambda self, nodes: (visited.extend(nodes), visit(self, nodes)))
    result = infer(edited(graph, "turned", attrs={"perm": (1, 0)}))
    assert [node.op for node in visited] == ["Transpose", "Relu", "ReduceSum"]
    assert [graph.values[key].name for key in graph.facts.changed_keys(result.facts)] == ["turned", "after"]
    assert infer(result).facts is result.facts


def test_data_dependent_symbols_keep_their_names():
    graph = inferred("g (float[n] x) => (int64[] b) { a = NonZero(x)  b = NonZero(x) }")
    kind = graph.order()[0].kind._replace(name="Shape")
    for result in infer(edited(graph, "a", kind=kind)), infer(edited(graph, "a", kind=kind), {"x": ["m"]}):
        assert type_of(result, "b") == "i64[1, nonzero_2]"
        assert list(result.inference.origins) == [graph.find_value("b").id]


def test_a_cycle_is_tolerated():
    graph = read_model(parsed("g (float[n] x) => (float[] b) { a = Add(x, x)  b = Relu(a)  c = Relu(x) }"))
    result = infer(edited(graph, "a", inputs=(graph.main.inputs[0], graph.find_value("b").id)))
    assert (type_of(result, "b"), type_of(result, "c")) == ("f32[...]", "f32[n]")


def described(graph):
    """Each computed type, with made-up names and the order of terms left out."""
    texts = [repr(graph.type(value)) for node in graph.walk() for value in node.outputs]
    return ["made up" if re.search(r"[a-z]_\d", text) else text for text in texts], sorted(
        p.node for p in graph.problems
    )


@pytest.mark.parametrize("seed", range(40))
def test_after_random_edits_it_agrees_with_a_fresh_start(seed):
    graph, choose = infer(read_model(random_graph(seed).model)), random.Random(seed).choice
    for _ in range(6):
        draft = Draft(graph)
        for _ in range(choose([1, 3])):
            node = choose([node for node in graph.nodes if node.inputs])
            source = graph.values[choose(node.inputs)]
            if source.tensor is not None and source.tensor.dtype.kind == "i":
                draft.put_value(source.id, source._replace(tensor=Tensor.of(abs(source.tensor.array()) // 2)))
            else:
                draft.put_node(node.id, node._replace(inputs=(choose(graph.main.inputs), *node.inputs[1:])))
        graph = infer(draft.freeze())
        assert described(graph) == described(
            infer(replace(graph, facts=Table(), inference=None, problems=()))
        )
