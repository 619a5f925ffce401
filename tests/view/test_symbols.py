import random
import re

import numpy as np
import pytest

import explorer
from explorer import examples
from explorer.ir import dims
from explorer.ir.types import Shape
from explorer.view.frame import Frame
from explorer.view.layout.scenes import all_groups, build_scene
from tests.helpers.language_models import HEAD, HEADS, onnx_decoder, stateful_decoder


def with_inputs(*shapes):
    b = explorer.GraphBuilder()
    for at, shape in enumerate(shapes):
        b.output(b.op("Neg", b.input(f"x{at}", "f32", shape)), f"y{at}")
    return b.build()


def labels(graph):
    frame = Frame(graph.ir)
    return {net.label for group in all_groups(frame) for net in build_scene(frame, group).nets}


def test_symbols_get_letters_and_a_stored_sum_reads_as_the_inferred_one():
    past, new = "past_sequence_length", "sequence_length"
    graph = with_inputs(["batch_size", new], ["batch_size", past], ["batch_size", f"{past} + {new}"])
    assert labels(graph) - {""} == labels(graph.infer_shapes()) == {"B×S", "B×P", "B×(P+S)"}
    assert dict(graph.symbols) == {"B": "batch_size", "S": new, "P": past}


def test_sizes_with_one_initial_differ_and_a_name_that_is_short_stays():
    graph = with_inputs(["batch", "beams", "B", "n", "batch-size"])
    assert graph.symbols.short("y0") == "B2×B3×B×n×B4"
    later = graph.infer_shapes(inputs={"x0": ["batch", "B2", 1, 1, 1]})
    assert dict(later.symbols) == {"B2": "batch", "B5": "B2"}


@pytest.mark.parametrize("seed", range(5))
def test_the_legend_gives_each_short_text_the_value_of_its_dim(seed):
    """Python evaluates what is written, so two different sizes cannot read alike."""
    chance, names = random.Random(seed), ["height", "heads", "width", "H2"]
    steps = [
        *(lambda a, b: a + b, lambda a, b: a * b, lambda a, b: a - b, dims.minimum, dims.maximum),
        *(lambda a, b: dims.floor_divide(a, chance.choice([2, 3])), lambda a, b: dims.choose(a - 3, a, b)),
    ]
    sizes = [*map(dims.symbol, names), 2, 7]
    for _ in range(60):
        sizes.append(chance.choice(steps)(chance.choice(sizes), chance.choice(sizes)))
    sizes = [size for size in sizes if dims.symbols(size) and dims.lowest(size) >= 0]
    symbols = with_inputs(names, *([size] for size in sizes)).symbols
    given = {name: chance.randrange(1, 40) for name in names}
    known = {}
    for name, meaning in symbols.items():
        known[name] = given[meaning] if meaning in names else eval(meaning.replace("·", "*"), dict(known))
    for size in sizes:
        text = symbols.short(Shape([size]))
        assert len(text) < 10 and eval(text.replace("·", "*"), dict(known)) == dims.evaluate(size, given)


def test_names_stay_through_steps_and_branches():
    session = explorer.explore(examples.keypoint_detector())
    first = dict(session.graph.symbols)
    session.run().goto(0)
    (image,) = session.graph.inputs
    session.apply("infer_shapes", inputs={image.name: [1, image.shape[1], "hops", "width"]})
    now = dict(session.graph.symbols)
    assert "hops" in now.values() and all(
        first.get(name, meaning) == meaning for name, meaning in now.items()
    )
    assert dict(session.branches[0][-1].graph.symbols) == first and first["H"] == "height"


def test_renaming_reaches_labels_and_meanings_and_can_be_taken_back():
    graph = with_inputs(["height", "width", "(height + 31) // 32"]).infer_shapes()
    graph.symbols.rename(H="rows", width="H")
    assert labels(graph) == {"rows×H×H2"} and graph.symbols["H2"] == "(rows+31)//32"
    graph.symbols.rename({"rows": "", "H": ""})
    assert labels(graph) == {"H×W×H2"}


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"H": "W"}, "'W' already stands for width"),
        ({"H": "N", "W": "N"}, "'N' already stands for height"),
        ({"H": "width"}, "full name of another size"),
        ({"H": "a+b"}, "cannot name a size"),
        ({"H": "64"}, "cannot name a size"),
        ({"H": "min"}, "cannot name a size"),
        ({"Q": "N"}, "no size is called 'Q'; the names are: H, W"),
        ({"H": 3}, "are text"),
    ],
)
def test_a_name_that_would_mislead_is_refused(names, message):
    symbols = with_inputs(["height", "width"]).symbols
    with pytest.raises(explorer.ExplorerError, match=re.escape(message)):
        symbols.rename(names)
    assert list(symbols) == ["H", "W"]


NAMINGS = {
    "nameless": lambda name, axis: None,
    "numbered": lambda name, axis: f"s{ord(name[0])}{name[1:]}{axis}",
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_decoders_equalities_are_found_by_structure_and_hold_in_a_real_run(naming):
    graph = onnx_decoder(name=NAMINGS[naming])
    symbols = graph.symbols.assume()
    assert list(symbols) == ["B", "S", "P"]
    assert symbols.short("new_v1") == f"B×{HEADS}×(P+S)×{HEAD}" and symbols.short("a") == "B×(P+S)"
    sizes = {"B": 2, "S": 5, "P": 7}

    def numbers(value):
        return tuple(eval(each, dict(sizes)) for each in symbols.short(value).split("×"))

    computed = [value for node in graph.nodes for value in node.outputs]
    with explorer.Runner(graph) as runner:
        feed = {each.name: np.ones(numbers(each), each.dtype) for each in graph.inputs}
        got = runner.infer(feed, watch=[value.name for value in computed])
    assert [got[value.name].shape for value in computed] == list(map(numbers, computed))


def test_a_mask_that_no_op_ties_to_the_cache_is_as_long_as_the_keys():
    graph = stateful_decoder().infer_shapes()
    assert graph.symbols.likely == {"a_0": "b_0", "a_1": "b_1 + past", "c_0": "b_0", "batch": "b_0"}
    assert "assume() would state:\n  B = a_0 = c_0 = batch\n  P+S = a_1" in repr(graph.symbols)
    assert "Assumed, not proven:" in repr(graph.symbols.assume())
    assert {"B×3×P×4", "B×3×(P+S)×4", "i64[B×(P+S)]", "i32[B]"} <= labels(graph)
    assert not graph.symbols.assume(False).assumed and "i32[B]" not in labels(graph)


def test_nothing_is_offered_where_the_file_says_it_all_or_the_model_is_of_another_kind():
    def name(input_name, axis):
        return "batch" if not axis else {"a": "past + seq", "b": "seq", "c": "seq"}.get(input_name, "past")

    graph = onnx_decoder(name=name)
    assert graph.symbols.likely == {} and graph.symbols.short("new_k0") == "B×3×(P+S)×4"
    b = explorer.GraphBuilder()
    b.output(
        b.op("Softmax", b.op("Add", b.input("x", "f32", [None, 4]), b.input("z", "f32", [None, 4]))), "y"
    )
    assert b.build().symbols.likely == {}


def test_equalities_of_ones_own_are_checked():
    symbols = with_inputs(["new", "past"], ["total"]).symbols
    assert symbols.assume({"T": "P + new"}).short("y1") == "N+P"
    assert symbols.assume({"total": "N + P", "P": 0}).assumed == {"total": "new", "past": "0"}
    for wrong, message in ({"Q": "N"}, "no symbol"), ({"N": "Q"}, "no size"), ({"N": "N + 1"}, "itself"):
        with pytest.raises(explorer.ExplorerError, match=message):
            symbols.assume(wrong)


def test_an_assumption_never_reaches_a_pass_or_a_file(tmp_path):
    """The Expand does nothing only if the two batches are equal."""

    def saved(assumes):
        b = explorer.GraphBuilder()
        x, z = b.input("x", "f32", ["n", 4]), b.input("z", "f32", ["m", 4])
        b.output(b.op("Neg", b.op("Expand", x, b.op("Shape", z))), "y")
        session = explorer.explore(b.build())
        assert (session.graph.symbols.assume({"m": "n"} if assumes else False).short("y") == "n×4") == assumes
        assert str(session.run().graph.value("y").shape) == "(broadcast(m, n))×4"
        session.graph.save(tmp_path / "out.onnx")
        return (tmp_path / "out.onnx").read_bytes()

    assert saved(True) == saved(False)
