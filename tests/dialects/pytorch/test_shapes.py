"""Rules, held against the types that torch stored in its archives."""

import pytest

import explorer
from explorer.ir import dims
from explorer.ops.meaning import UNKNOWN_OP, meaning
from explorer.shapes.infer import infer
from tests.dialects.pytorch.archives import Archive
from tests.dialects.pytorch.stored import FOLDER, NAMES, without_stored_types


@pytest.mark.parametrize("name", [*NAMES, "old"])
def test_rules_alone_give_the_stored_types(name):
    stored = explorer.load(FOLDER / f"{name}.pt2").ir
    graph = infer(without_stored_types(stored))
    assert {node.op for node in graph.nodes if meaning(node.kind) is UNKNOWN_OP} == set()
    assert {each.kind for each in (*graph.problems, *infer(stored).problems)} <= {"weights"}
    every = (dim for value in stored.values for dim in value.declared.shape or ())
    symbols = sorted({str(dim) for dim in every if str(dim).isidentifier() and str(dim)[0] == "s"} | {"s0"})
    for size in 13, 16, 21:
        sizes = {symbol: size + 2 * index for index, symbol in enumerate(symbols)}
        for value in filter(lambda value: stored.is_used(value.id), stored.values):
            found, wanted = graph.type(value.id), value.declared
            assert found.dtype == wanted.dtype, value.name
            # torch's formulas with floats in them are not read.
            pairs = zip(found.shape.evaluate(sizes), wanted.shape.evaluate(sizes), strict=True)
            assert all(b in (a, None) for a, b in pairs), value.name
            assert name.startswith("data_dependent") or all(map(dims.is_resolved, found.shape)), value.name


def test_a_size_is_explained_through_pythons_arithmetic():
    graph = explorer.load(FOLDER / "movement.pt2").infer_shapes()
    halved = next(node for node in graph.nodes if node.op == "slice.Tensor" and len(node.inputs) == 2)
    chain = [graph.ir.nodes[key].op for key in halved.outputs[0].why(1).nodes]
    assert chain == ["sym_size.int", "floordiv", "slice.Tensor"]


def test_a_size_that_follows_the_data_says_so():
    graph = explorer.load(FOLDER / "data_dependent.pt2").infer_shapes()
    reasons = [str(output.why(0)) for output in graph.outputs[:6]]
    assert ["depends on the data" in each for each in reasons] == [True, False, False, True, False, True]
    assert ["known only at run time" in each for each in reasons] == [False, True, True, False, True, False]


def test_other_input_sizes_are_followed_and_a_misfit_is_named():
    graph = explorer.load(FOLDER / "images.pt2")
    assert graph.infer_shapes({"x": [1, 4, 9, 11]}).outputs[0].shape == (1, 6, 5, 6)
    problems = graph.infer_shapes({"x": [1, 3, 9, 11]}).problems
    assert any("conv2d 'conv2d' needs the channels" in str(each) for each in problems)


def test_an_op_without_a_row_keeps_its_stored_type_at_any_size(tmp_path):
    a = Archive()
    doubled = "Mul(Integer(2), Symbol('n', positive=True, integer=True))"
    a.output(a.op("torch.ops.vendor.twice.default", "y", [doubled, 3], x=a.input("x", "n", 3)))
    graph = explorer.load(a.save(tmp_path / "a.pt2"))
    assert (graph.nodes[0].domain, graph.nodes[0].op) == ("vendor", "twice")
    assert str(graph.infer_shapes().outputs[0].shape) == "2*n×3"
    assert graph.infer_shapes({"x": [5, 3]}).outputs[0].shape == (10, 3)
