"""Folding, identities, duplicates and dead code."""

import numpy as np
import pytest

import explorer
from explorer import GraphBuilder
from tests.helpers.passes import check, normal, ops, reasons

both = pytest.mark.parametrize("dialect", ["onnx", "openvino"])


def start(dialect="onnx", shape=("n", 4), dtype="f32", **options):
    b = GraphBuilder(dialect, **options)
    return b, b.input("x", dtype, shape)


def test_folding_reads_as_text():
    b, x = start()
    b.output(b.op("Add", x, b.op("Sqrt", b.constant(np.float32(9), "nine"), name="root")), "y")
    step = check(b, "fold_constants")
    assert str(step.graph).splitlines() == [
        "graph(%x: f32[n, 4]):",
        "  %root = f32[] {3.0}",
        "  %y: f32[n, 4] = Add(%x, %root)",
        "  return %y",
    ]
    assert str(step.diff).splitlines()[0] == "- %root = Sqrt(%nine)"


@both
def test_ops_with_no_kernel_are_folded_by_the_runtime(dialect):
    b, x = start(dialect)
    b.output(b.op("Add", x, b.op("Sqrt", b.op("Cosh", b.op("Atan", normal(4))))), "y")
    assert ops(check(b, "fold_constants").graph) == ["Add"]


@both
def test_a_constant_output_keeps_its_name(dialect):
    b, x = start(dialect)
    b.output(b.op("Abs", x), "y")
    b.output(b.op("Abs", normal(4)), "fixed")
    assert ops(check(b, "fold_constants").graph) == ["Abs"]


def test_folding_keeps_to_its_budget():
    b, x = start(shape=[1])
    b.output(b.op("Add", x, b.op("Tile", normal(4), [10_000])), "y")
    assert "max_growth" in reasons(check(b, "fold_constants"))
    assert ops(check(b, "fold_constants", max_growth=1 << 20).graph) == ["Add"]


def test_a_large_transposed_weight_is_folded_and_a_compressed_one_is_not():
    b, x = start(shape=[2, 600])
    turned = b.op("MatMul", x, b.op("Transpose", normal(500, 600) / 25))
    b.output(b.op("MatMul", turned, b.op("Cast", normal(500, 8).astype(np.float16), to=1)), "y")
    step = check(b, "fold_constants")
    assert ops(step.graph) == ["MatMul", "Cast", "MatMul"]
    assert "compressed" in reasons(step)


def test_an_initializer_that_can_be_overridden_is_no_constant():
    from onnx import parser

    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        g (float[1] w = {2}) => (float[1] y) { y = Neg(w) }""")
    assert ops(explorer.explore(model).run().graph) == ["Neg"]


@pytest.mark.parametrize(
    ("op", "extra", "attrs", "goes"),
    [
        ("Identity", [], {}, True),
        ("Cast", [], {"to": 1}, True),
        ("Reshape", [[0, 4]], {}, True),
        ("Reshape", [[4, -1]], {}, False),
        ("Expand", [[1, 4]], {}, True),
        ("Slice", [[0], [2**63 - 1], [0]], {}, True),
        ("Slice", [[0], [100], [0]], {}, False),
        ("Slice", [[-1], [-(2**62)], [1], [-1]], {}, False),
        ("Pad", [[0, 0, 0, 0]], {}, True),
        ("Pad", [[0, 1, 0, -1]], {}, False),
        ("Transpose", [], {"perm": [0, 1]}, True),
        ("Concat", [np.zeros((0, 4), np.float32)], {"axis": 0}, True),
        ("Mul", [1.0], {}, True),
        ("Mul", [np.ones((2, 1, 1), np.float32)], {}, False),
        ("Add", [0.0], {}, False),
        ("Div", [1.0], {}, True),
    ],
)
def test_only_proven_identities_go(op, extra, attrs, goes):
    b, x = start()
    b.output(b.op("Relu", b.op(op, x, *extra, **attrs)), "y")
    step = check(b, "eliminate_identities", sizes=[{"n": 1}, {"n": 4}, {"n": 200}])
    assert ops(step.graph) == (["Relu"] if goes else [op, "Relu"])


def test_outputs_keep_producers_of_their_own():
    b, x = start()
    inner = b.op("Relu", x)
    for name, source in ("a", inner), ("b", inner), ("c", x):
        b.output(b.op("Identity", source), name)
    step = check(b, "eliminate_identities")
    assert ops(step.graph) == ["Relu", "Identity", "Identity"]
    assert "output" in reasons(step)


def test_dropout_goes_unless_it_trains():
    b, x = start()
    passed, mask = b.op("Dropout", x, 0.5, outputs=2)
    b.output(b.op("Where", mask, passed, -1.0), "y")
    assert ops(check(b, "eliminate_dropout").graph) == ["Shape", "Expand", "Where"]
    b.output(b.op("Dropout", x, 0.5, np.array(True)), "noisy")
    assert ops(explorer.explore(b.build()).run().graph).count("Dropout") == 1


@both
def test_common_subexpressions_merge_through_equal_constants_and_swapped_operands(dialect):
    b, x = start(dialect)
    first, second = b.op("Abs", b.op("Add", x, 2.0)), b.op("Abs", b.op("Add", 2.0, x))
    b.output(b.op("Concat", first, second, axis=0), "y")
    assert ops(check(b, "eliminate_common_subexpressions").graph) == ["Add", "Abs", "Concat"]


def test_near_twins_stay_apart():
    b, x = start()
    twins = [b.op("LeakyRelu", x, alpha=alpha) for alpha in (0.1, 0.2)]
    twins += [b.op("Div", x, zero) for zero in (0.0, -0.0)]
    twins += [b.op("Sub", x, 1.0), b.op("Sub", 1.0, x)]
    twins += [b.op("RandomNormalLike", x) for _ in "ab"] + [b.op("Mine", x, domain="vendor") for _ in "ab"]
    b.output(b.op("Concat", *twins, axis=0), "y")
    assert not explorer.explore(b.build()).apply("eliminate_common_subexpressions").diff


@both
def test_duplicate_constants_merge_only_if_equal_throughout(dialect):
    b, x = start(dialect, [2, 64])
    weight = normal(64, 64) / 8
    other = weight.copy()
    other[-1, -1] += 1
    for each in weight, weight, other:
        x = b.op("MatMul", x, each)
    b.output(x, "y")
    products = [node for node in check(b, "merge_duplicate_constants").graph.nodes if node.op == "MatMul"]
    assert products[0].inputs[1] == products[1].inputs[1] != products[2].inputs[1]


def test_dead_code_spares_inputs_state_and_unknown_ops():
    b, x = start("openvino", [1])
    b.input("unused", "f32", [1])
    b.op("Abs", b.op("Sin", x))
    b.op("Mine", b.op("Cos", x), domain="vendor")
    b.assign("v", b.op("Add", b.read_value("v", x), x))
    b.output(b.op("Exp", x), "y")
    graph = explorer.explore(b.build()).apply("eliminate_dead_code").graph
    assert ops(graph) == ["Cos", "Mine", "ReadValue", "Add", "Assign", "Exp"]
    assert [value.name for value in graph.inputs] == ["x", "unused"]


def test_dead_code_reaches_into_bodies_and_keeps_what_they_capture():
    b, x = start()
    captured, then, otherwise = b.op("Sin", x), b.body(), b.body()
    then.op("Abs", b.op("Cos", x))
    then.output(then.op("Neg", captured), dtype="f32")
    otherwise.output(otherwise.op("Exp", x), dtype="f32")
    b.output(b.op("If", b.input("c", "bool", []), then_branch=then, else_branch=otherwise), "y")
    graph = check(b, "eliminate_dead_code").graph
    assert ops(graph) == ["Sin", "If"]
    assert ops(graph.nodes[1].bodies["then_branch"]) == ["Neg"]


def test_a_very_wide_reader_is_rewired_once():
    b, x = start()
    b.output(b.op("Concat", *(b.op("Identity", b.op("Abs", x)) for _ in range(300)), axis=0), "y")
    step = check(b, "eliminate_identities", "eliminate_common_subexpressions")
    assert (ops(step.graph), len(step.rewrites)) == (["Abs", "Concat"], 1)


def test_merging_constants_copes_with_dead_readers():
    b, x = start()
    for _ in range(3):
        b.op("Clip", x, 1.0, 1.0)
    b.output(b.op("Add", x, 1.0), "y")
    assert ops(check(b, "merge_duplicate_constants").graph)[-1] == "Add"


@pytest.mark.parametrize("parts", [3, 300])
def test_every_output_of_a_split_is_edited_at_once(parts):
    b = GraphBuilder()
    x = b.input("x", "f32", [parts])
    pieces = b.op("Split", x, outputs=parts, num_outputs=parts)
    numbers = b.op("Split", normal(parts), outputs=parts, num_outputs=parts)
    for at, piece in enumerate(pieces):
        b.output(b.op("Identity", piece), f"piece{at}")
    b.output(b.op("Identity", pieces[0]), "again")
    b.output(b.op("Sum", *pieces, *numbers), "total")
    step = check(b, "fold_constants", "eliminate_identities")
    assert sorted(ops(step.graph)) == ["Identity", "Split", "Sum"]
    assert len(step.rewrites) <= 3
