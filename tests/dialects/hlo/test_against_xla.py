"""XLA's real dumps of JAX programs."""

import shutil
from functools import cache

import pytest

import explorer
from explorer.ir.validate import validate
from explorer.ops.costs import flops
from explorer.ops.meaning import meaning
from explorer.session.matching.changes import move_text
from explorer.view.frame import Frame
from explorer.view.layout.groups import Group
from explorer.view.queries.costs import measure

pytestmark = pytest.mark.framework("mlir")

NAMES = "transformer", "convolutions", "convolutions_grad", "recurrence", "branches", "indexing"


@pytest.fixture(scope="module")
def programs():
    from tests.dialects.hlo import programs

    return programs


@pytest.fixture(scope="module")
def folder(programs, tmp_path_factory):
    @cache
    def of(name):
        programs.dump(path := tmp_path_factory.mktemp(name), *programs.PROGRAMS[name])
        return path

    return of


def step_named(session, name):
    return next(step for step in session.steps if step.name == name)


@pytest.mark.parametrize("name", NAMES)
def test_inference_agrees_with_every_type_in_every_dump(folder, name):
    for step in explorer.explore(folder(name)).steps:
        graph = step.graph.infer_shapes().ir
        validate(graph)
        assert not graph.problems, step.name
        assert all(graph.type(value.id) == value.declared for value in graph.values)
        assert {node.op for node in graph.nodes if meaning(node.kind).category == "unknown"} <= {
            "custom-call"
        }


@pytest.mark.parametrize("name", NAMES)
def test_every_op_that_is_fused_is_found_again(folder, name):
    diff = step_named(explorer.explore(folder(name)), "fusion").ir.diff
    assert diff.moved and not [key for key in diff.removed if diff.before.nodes[key].op != "constant"]
    assert all(diff.before.nodes[key].meta == diff.after.nodes[key].meta for key in diff.moved)


def test_the_summary_lists_the_ops_of_each_fusion(folder):
    step = step_named(explorer.explore(folder("transformer")), "fusion").ir
    graph, listed = (
        step.graph,
        [each for pattern in step.patterns for each in pattern.instances if each.after],
    )
    assert {each.after[0].id for each in listed} == {
        n for n in step.diff.added if graph.nodes[n].op == "fusion"
    }
    for each in listed:
        inside = {node.id for node in graph.order(each.after[0].bodies["body"]) if node.op != "constant"}
        assert {node.id for node in each.before} == inside


def test_an_op_that_is_fused_inside_a_loop_has_not_left_it(folder):
    diff = step_named(explorer.explore(folder("recurrence")), "fusion").ir.diff
    assert {move_text(diff, key).partition(" '")[0] for key in diff.moved} == {"into fusion"}


def test_the_transformer_reads_as_its_layers_before_and_after(folder):
    session = explorer.explore(folder("transformer"))
    for step in session.steps[0], session.steps[-1]:
        layers = [each for each in Frame(step.ir.graph).root.children if isinstance(each, Group)]
        assert [each.title for each in layers] == ["layer0", "layer1"]
        for layer in layers:
            assert [each.title for each in layer.children if isinstance(each, Group)] == ["attention", "mlp"]


def test_tuples_are_drawn_as_wires(folder):
    graph = explorer.explore(folder("recurrence")).graph.ir
    wiring = Frame(graph).outline.wiring
    (loop,) = (node for node in graph.nodes if node.op == "while")
    assert [[link[0] for link in wiring.links[item]] for item in wiring.members[0][-2:]] == [[loop.id]] * 2
    assert "get-tuple-element" not in {graph.nodes[item].op for item in wiring.links if item >= 0}
    hosted = {key for keys in wiring.hosted.values() for key in keys}
    assert {node.id for node in graph.nodes} <= hosted | wiring.links.keys()


def test_a_node_has_its_line_of_python(folder, programs):
    tanh = next(node for node in explorer.explore(folder("transformer")).graph.nodes if node.op == "tanh")
    with open(tanh.source[-1].file) as file:
        assert "gelu" in file.readlines()[tanh.source[-1].line - 1]


def test_costs_are_xlas_own(programs):
    jax, lax, spec = programs.jax, programs.lax, programs.spec
    for function, inputs in [
        (lambda a, b: jax.numpy.einsum("bij,bkj->bik", a, b), (spec(2, 3, 5), spec(2, 7, 5))),
        (
            lambda x, w: lax.conv_general_dilated(x, w, (2, 1), "VALID", feature_group_count=2),
            (spec(2, 4, 9, 9), spec(6, 2, 3, 3)),
        ),
    ]:
        lowered = jax.jit(function).lower(*inputs)
        amounts, unknown = measure(explorer.load(lowered.compiler_ir("hlo")).ir, flops, {}, repeats=True)
        assert (sum(amounts.values()), unknown) == (lowered.cost_analysis()["flops"], [])


def test_a_scans_body_counts_for_each_row(folder):
    session = explorer.explore(folder("recurrence"))
    for step in step_named(session, "call-inliner"), session.steps[-1]:
        graph = step.ir.graph
        amounts, unknown = measure(graph, flops, {}, repeats=True)
        assert [amounts[node.id] for node in graph.nodes if node.op == "dot"] == [5 * 2 * 2 * 8 * 8]
        assert not unknown


def test_a_compiled_function_is_the_last_dump(programs, tmp_path):
    compiled = programs.dump(tmp_path, *programs.PROGRAMS["recurrence"])
    last = explorer.explore(tmp_path).steps[-1].graph
    assert not explorer.compare(last, compiled).steps[1].diff


def test_a_dump_that_is_cut_off_spoils_only_its_step(folder, tmp_path):
    copy = shutil.copytree(folder("transformer"), tmp_path / "xla")
    (path,) = copy.glob("*after_fusion.before*")
    path.write_bytes(path.read_bytes()[:-500])
    session = explorer.explore(copy)
    with pytest.raises(explorer.ExplorerError, match=f"{path.name}: the file is cut off"):
        step_named(session, "fusion").graph.summary()
    assert not session.steps[-1].graph.problems
